"""What the lines above a table's header state: its units and its sampling rate."""

import re

from llpnn.data.logs.units import is_unit, words

# These are also everyday words or initials, so they count only after "in", "unit" or a bracket.
_EVERYDAY = {"s", "m", "in", "us", "min", "minutes", "second", "seconds", "feet", "MS", "NS", "CM"}
_RATE = re.compile(
    r"(?:(?P<kind>sampl\w*|export frame|frame|update|data|output)[ _]?(?:rate|freq\w*)"
    r"|(?:sampled|recorded|logged) at|^\W*(?:rate|frequency|fs))"
    r"(?:[\s,;:=|\"(\[\])]|hz)*(?P<number>\d+(?:\.\d+|,\d+(?= ?k?hz))?) ?(?P<unit>[a-z/]*)",
    re.IGNORECASE | re.MULTILINE,
)


def stated_units(title: str) -> set[str]:
    """The units in 'Length Units,Millimeters' or 'time in ms', but not in 'dropped from 50 cm'."""
    text = re.sub(r"[(\[]", " in ", title.replace(" per ", "/"))
    tokens = re.findall(r'[^\s,;|=)\]"]+', re.sub(r"(?<=[^\W\d]{3}):", " ", text))
    return {
        words(token.casefold())
        for before, token in zip(["", *tokens], tokens, strict=False)
        if is_unit(token.casefold())
        and not before[-1:].isdigit()
        and (before.lower() in ("in", "unit", "units") or not {token, token.lower()} & _EVERYDAY)
    }


def stated_rate(title: str) -> float | None:
    """The rate in Hz, if there is just one. Motive gives two, and its export's is the table's."""
    found = [m for m in _RATE.finditer(title) if m["unit"].lower() in ("", "hz", "khz", "fps")]
    found = [m for m in found if (m["kind"] or "").lower() == "export frame"] or found
    rates = {
        float(m["number"].replace(",", ".")) * (1000 if m["unit"].lower() == "khz" else 1)
        for m in found
    }
    if vicon := re.match(r"\W*(?:segments|objects)\W+(\d+(?:\.\d+)?)", title, re.IGNORECASE):
        rates = {float(vicon[1])}
    return rates.pop() if len(rates) == 1 else None
