"""Taking a column's label apart into a name and a unit."""

import re
import unicodedata

import numpy as np


def _spelled(*units: tuple[str, float]) -> dict[str, float]:
    return {word: size for words, size in units for word in words.split()}


def _per_time(amounts: dict[str, float]) -> dict[str, float]:
    times = _spelled(("s sec second с 秒", 1), ("min", 60), ("h", 3600))
    return {f"{a} {t}": size / span for a, size in amounts.items() for t, span in times.items()}


_ANGLES = _spelled(("rad radian radians рад", 1), ("deg degree degrees", np.pi / 180))
_LENGTHS = _spelled(
    ("m metre metres meter meters", 1),
    ("cm centimetre centimetres centimeter centimeters", 1e-2),
    ("mm millimetre millimetres millimeter millimeters", 1e-3),
    ("km", 1e3),
    ("ft feet", 0.3048),
    ("in inch inches", 0.0254),
)
# The size of each unit in seconds, radians and metres.
UNITS = {
    "time": _spelled(
        ("s sec secs sek seg second seconds с 秒", 1),
        ("ms msec millis millisecond milliseconds", 1e-3),
        ("us μs usec micros microsecond microseconds", 1e-6),
        ("ns nsec nanos nanosecond nanoseconds", 1e-9),
        ("min minutes", 60),
    ),
    "angle": _ANGLES,
    "length": _LENGTHS,
    "angular rate": _per_time(_ANGLES) | {"dps": np.pi / 180, "rpm": np.pi / 30},
    "speed": _per_time(_LENGTHS),
}
_KNOWN = sorted({unit for units in UNITS.values() for unit in units}, key=len, reverse=True)
_FACTOR = re.compile(r"\s*(\d*\.?\d+(?:e[-+]?\d+)?)(?:\s*/\s*(\d*\.?\d*[1-9][\d.]*))?(.*)")
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]\s*$")
# A unit without brackets ends the name, as in time_ms, unless it is too long to be anything else.
_BARE = re.compile(
    rf" (?:in )?({'|'.join(unit + ('' if len(unit) > 2 else '$') for unit in _KNOWN)})(?= |$)"
)


def words(text: str) -> str:
    """Lower-case words: 'gyroX_°/s' is 'gyro x deg s'."""
    text = unicodedata.normalize("NFKC", text).replace("°", " deg ").replace("\ufffd", " unknown ")
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    text = re.sub(r"(?<=s)\^?[-−]1\b|\bper\b|_per_", " ", text)
    return " ".join(re.findall(r"[^\W_]+", text))


def split_label(label: str) -> tuple[str, str]:
    """The name without spaces or punctuation, and the unit ('' if the label gives none)."""
    label = unicodedata.normalize("NFKC", label)
    brackets = _BRACKETS.search(label)
    if brackets and not re.fullmatch(r"[wxyz\d]", words(brackets[1])):
        name, unit = words(label[: brackets.start()]), unit_words(brackets[1])
    elif bare := _BARE.search(name := words(label)):
        name, unit = name[: bare.start()] + name[bare.end() :], bare[1]
    else:
        unit = ""
    return name.replace(" ", ""), unit


def unit_words(text: str) -> str:
    """A unit in words, after its factor if it has one: '1/16 °/s' is '0.0625 deg s'."""
    if scaled := _FACTOR.fullmatch(text):
        return f"{float(scaled[1]) / float(scaled[2] or 1)} {words(scaled[3].casefold())}"
    return words(text.casefold())


def size_of(unit: str, measure: str) -> float | None:
    """The size of a unit from `unit_words`, or None if it is no unit of this measure."""
    factor, name = unit.split(" ", 1) if re.match(r"\d[\d.e+-]* ", unit) else ("1", unit)
    return float(factor) * UNITS[measure].get(name, 0) or None


def is_unit(text: str) -> bool:
    return words(text) in _KNOWN
