"""What the header leaves open: the numbers must settle it, or the file is refused."""

import numpy as np

from llpnn.data.logs.layout import Source
from llpnn.data.logs.motion import Values
from llpnn.data.logs.names import CHANNEL_OF, CHANNELS, MEASURES
from llpnn.data.logs.units import words

FASTEST_RATE = 40  # rad/s. Most gyroscopes stop at 2000 deg/s, which is 35.
SMALLEST_COUNT = 10  # whole numbers up to this may be typed examples, and not raw counts
LARGEST_ANGLE = 7  # radians: a little over one turn
FORWARD = 0.95  # the mean cosine between the heading and the track of a body that drives forwards


def in_si_units(sources: dict[str, Source], columns: Values) -> Values:
    """Radians and metres, with any heading anticlockwise from the x axis."""
    for role, source in sources.items():
        if source.scale is None:
            _check_radians(role, source.label, columns[role])
    values = {role: columns[role] * (source.scale or 1.0) for role, source in sources.items()}
    if "heading" in values and _is_compass(sources, values):
        values["compass"] = values.pop("heading")
    if "compass" in values:
        values["heading"] = np.pi / 2 - values.pop("compass")
    if "rx" in values and not sources["rx"].certain:
        _check_one_axis(sources, values)
    return values


def _check_radians(role: str, label: str, column: np.ndarray) -> None:
    """With no unit stated, refuse values that look like degrees or a sensor's raw counts."""
    channel, largest = CHANNEL_OF[role], np.abs(column).max()
    if channel == "rates":
        whole = largest > SMALLEST_COUNT and np.ptp(column) > 0 and (column == column.round()).all()
        doubtful, unit = largest > FASTEST_RATE or whole, "deg/s"
    elif MEASURES.get(channel) == "angle":
        steps = np.abs(np.diff(column))
        counts_turns = steps.max() < LARGEST_ANGLE and 0 < np.median(steps) < 0.5
        starts_small = abs(column[0]) < LARGEST_ANGLE
        doubtful = role == "compass" or (
            largest > LARGEST_ANGLE and not (counts_turns and starts_small)
        )
        unit = "deg"
    else:
        return
    if doubtful:
        counts = ' Raw counts take their scale, such as "1/16.4 deg/s".' * (channel == "rates")
        raise ValueError(
            f"The column {label!r} states no unit and reaches {largest:.4g}, which may be degrees "
            f'or radians. State it, as in columns={{"{channel}_unit": "{unit}"}}.{counts}'
        )


def _is_compass(sources: dict[str, Source], values: Values) -> bool:
    """Navigators count a "heading" in degrees clockwise from north. The track can tell."""
    source, angle = sources["heading"], values["heading"]
    on_map = "east" in sources["x"].label.lower()
    in_degrees = source.scale != 1 if source.scale else np.abs(angle).max() > LARGEST_ANGLE
    if source.certain or not (on_map or (in_degrees and "heading" in words(source.label))):
        return False
    moves = np.diff(values["x"] + 1j * values["y"])
    anticlockwise, compass = (
        np.sum(moves * np.exp(-1j * heading[1:])).real for heading in (angle, np.pi / 2 - angle)
    )
    forward = max(anticlockwise, compass) > FORWARD * np.abs(moves).sum()
    if forward and (anticlockwise >= compass or on_map):
        return bool(compass > anticlockwise)
    raise ValueError(
        f"The column {source.label!r} may count anticlockwise from the x axis, or clockwise from "
        f'north (y). Say which, and in what unit: columns={{"heading [deg]": {source.label!r}}} '
        f'for the first, or columns={{"compass [deg]": {source.label!r}}}.'
    )


def _check_one_axis(sources: dict[str, Source], values: Values) -> None:
    """Rotation vectors and all kinds of Euler angles agree only on a turn about one axis."""
    roles = CHANNELS["rotation_vector"]
    if sum(values[role].any() for role in roles) > 1:
        labels = [sources[role].label for role in roles]
        raise ValueError(
            f"{labels} may be a rotation vector (helical angles) or Euler angles. For the first, "
            f'give columns={{"rotation_vector": {labels}}}; otherwise export quaternions.'
        )
