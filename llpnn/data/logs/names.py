"""What the name of a column says it holds."""

import re
from typing import NamedTuple

from llpnn.data.logs.units import UNITS, size_of, split_label, words

# The roles that a column can play, by channel, and what each channel is measured in.
CHANNELS = {
    "time": ["time"],
    "frame": ["frame"],
    "packet": ["packet"],
    "rates": ["wx", "wy", "wz"],
    "quaternion": ["qx", "qy", "qz", "qw"],
    "rotation": [f"r{i}{j}" for i in "123" for j in "123"],
    "euler": ["roll", "pitch", "yaw"],
    "rotation_vector": ["rx", "ry", "rz"],
    "heading": ["heading"],
    "compass": ["compass"],
    "position": ["x", "y", "z"],
    "velocity": ["vx", "vy", "vz"],
}
MEASURES = {
    "time": "time",
    "rates": "angular rate",
    "euler": "angle",
    "rotation_vector": "angle",
    "heading": "angle",
    "compass": "angle",
    "position": "length",
    "velocity": "speed",
}
CHANNEL_OF = {role: channel for channel, roles in CHANNELS.items() for role in roles}
CLOCKS = ("time", "frame", "packet")  # what can give a row its time, the best first

RATES = r"w|ω|omega|g|gyr|g[yi]ro[sc]*[ck]?(?:op[a-z]*)?|(?:body|rotation)?rates?|" + (
    r"(?:body)?ang(?:ular)?(?:vel|velocity|velocities|rates?|speed)"
)
QUATERNION = r"q|quat|quaternions?|(?:pose)?orientation"
POSITION = r"|p|t|pos|(?:pose)?positions?|translation"
_PREFIXES = {"w": RATES + "|wrss", "q": QUATERNION + "|qrs", "": POSITION + "|prsr", "v": "v"}
_TIME = r"t|(?:elapsed)?time(?:stamps?|elapsed)?|times|stamp|(?:seconds)?elapsed|zeit|temps|tiempo"
_OTHER_NAMES = {
    "heading": r"theta|θ|psi|ψ|angle",
    "x": r"east(?:ing)?",
    "y": r"north(?:ing)?",
    "frame": r"frame(?:number|no|index)?",
    "packet": r"(?:packet|sample)(?:number|no|index|count(?:er)?)?|counter|seq",
}
_ROS_PREFIX = re.compile(r"^field(?:pose|transforms?0?)*")
COMPASS = re.compile(
    r"^(?!.*(?:anti|counter|ccw)).*\b(?:compass|bearing|azimuth|from n(?:orth)?)\b"
)
_NOT_A_SPIN = re.compile(
    r"\b(?:b|bias|drift|offset|error|std|sigma|world|earth|global|wheel|cmd)\b"
)
_OTHER_SENSOR = re.compile(r"acceler|gravity|magnet|\bacc|m/s(\^?2|²)|[µμu]t\b", re.IGNORECASE)


class Column(NamedTuple):
    place: int
    unit: str


def role_of(label: str) -> str | None:
    """The role that a label names, such as 'wx' for 'Gyroscope x (rad/s)'."""
    name, unit = split_label(label)
    name = _ROS_PREFIX.sub("", name)
    if re.fullmatch(_TIME, name) or (len(name) > 1 and name in UNITS["time"]):
        return "time"
    is_rate = size_of(unit, "angular rate")
    if is_rate and (match := re.fullmatch(r"(?:r|rot|rotation)?([xyz])", name)):
        return "w" + match[1]
    for letter, prefix in _PREFIXES.items():
        match = re.fullmatch(rf"(?:{prefix})([wxyz])|([wxyz])(?:{prefix})", name)
        if match and (role := letter + (match[1] or match[2])) in CHANNEL_OF:
            return role
    if match := re.fullmatch(r"(?:w|ω|omega)([123])", name):
        return "w" + "xyz"[int(match[1]) - 1]
    if match := re.fullmatch(r"gyro(?:adc|raw)([012xyz])", name):
        return "w" + dict(zip("012", "xyz", strict=True)).get(match[1], match[1])
    if COMPASS.search(words(label)):
        return "compass"
    role = next((role for role, names in _OTHER_NAMES.items() if re.fullmatch(names, name)), name)
    return role if role in CHANNEL_OF else None


def unit_of(label: str) -> str:
    name, unit = split_label(label)
    if COMPASS.search(words(label)):  # as in "Heading (deg, clockwise from north)"
        return next((word for word in words(label).split() if word in UNITS["angle"]), "")
    if not unit and re.match("gyro(?:adc|raw)", name):
        return "counts"
    return unit or (name if name in UNITS["time"] else "")


def recognise(header: list[str], file_name: str) -> dict[str, list[Column]]:
    """The columns that claim each role."""
    names = [_ROS_PREFIX.sub("", split_label(label)[0]) for label in header]
    units, roles = [unit_of(label) for label in header], [role_of(label) for label in header]

    def assign(labels: list[str], new_roles: list[str]) -> None:
        if set(labels) <= set(names):
            for label, role in zip(labels, new_roles, strict=True):
                for place in (i for i, name in enumerate(names) if name == label):
                    roles[place] = role

    if "qw" not in roles:  # only a quaternion has a w beside its x, y and z
        for prefix in ("", "r", "rot", "rotation"):
            assign([prefix + axis for axis in "xyzw"], CHANNELS["quaternion"])
    # Sensor Logger's sensors all write x, y and z, so only the file's name tells them apart.
    is_gyroscope = "gyro" in file_name.lower() and not _OTHER_SENSOR.search(file_name)
    if "secondselapsed" in names and is_gyroscope:
        assign(["x", "y", "z"], CHANNELS["rates"])

    found: dict[str, list[Column]] = {}
    for place, role in enumerate(roles):
        if role:
            found.setdefault(role, []).append(Column(place, units[place]))
    if "secondselapsed" in names:
        found["time"] = [Column(names.index("secondselapsed"), "s")]
    if "headerstamp" in names:  # ROS: when it was measured, and not when the message arrived
        found["time"] = [Column(names.index("headerstamp"), "ns")]
    if {"qrsw", "wrssx"} & set(names):  # EuRoC counts nanoseconds
        found["time"] = [Column(place, unit or "ns") for place, unit in found.get("time", [])]
    unknown = {i: header[i] for i, role in enumerate(roles) if not role}
    return _by_unit(unknown, has_pose=bool({"qw", "r11", "heading"} & set(found))) | found


def _by_unit(labels: dict[int, str], *, has_pose: bool) -> dict[str, list[Column]]:
    """Names in any language: a clock is known by its unit, and a rate by its unit and its axis."""
    found: dict[str, list[Column]] = {}
    for place, label in labels.items():
        unit, axes = unit_of(label), re.findall(r"(?<![a-z])[xyz](?![a-z])", words(label))
        # Beside a pose, a rate of unknown name may as well be in the world frame.
        doubtful = has_pose or _NOT_A_SPIN.search(words(label))
        if size_of(unit, "time") or re.fullmatch(
            r"(?:iso|utc)? ?date ?(?:time)?|utc", words(label)
        ):
            found.setdefault("time", []).append(Column(place, unit))
        elif size_of(unit, "angular rate") and len(axes) == 1 and not doubtful:
            found.setdefault("w" + axes[0], []).append(Column(place, unit))
    return found


def other_sensor(label: str) -> bool:
    """Whether a label, or a file's name, speaks of an accelerometer or a magnetometer."""
    return bool(_OTHER_SENSOR.search(label)) and "gyro" not in label.lower()
