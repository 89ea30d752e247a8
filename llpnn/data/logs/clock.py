"""The time of each row, from a clock, a calendar or a count of samples."""

from decimal import Decimal

import numpy as np
import pandas as pd

from llpnn.data.logs.layout import Source
from llpnn.data.logs.table import Table
from llpnn.data.logs.title import stated_rate

EPOCH = 1e7  # seconds. From here on a float blurs a time by more than a nanosecond.
UNIX_DATES = (0.9e9, 2.2e9)  # seconds from 1970 to 1998 and to 2039
LONGEST_BARE_STEP = 0.5  # with no unit, a longer step is as likely to be of milliseconds


def seconds(table: Table, source: Source, stamps: np.ndarray) -> np.ndarray:
    """Times on the file's clock, or from the earliest one if the clock is an epoch."""
    if table.holds_dates(source.place):
        return _from_calendar(table, source.place)
    known = ~np.isnan(stamps)
    per_second = 1 / source.scale if source.scale else _ticks_per_second(source, stamps[known])
    if np.isclose(per_second, round(per_second), rtol=1e-12):
        per_second = round(per_second)  # so that 10519 ms is exactly 10.519
    if np.abs(stamps[known]).max(initial=0) / per_second > EPOCH:
        exact = [Decimal(text) for text in table.digits(source.place)[known]]
        origin, stamps = min(exact), stamps.copy()
        stamps[known] = [float(stamp - origin) for stamp in exact]
    return stamps / per_second


def _ticks_per_second(source: Source, stamps: np.ndarray) -> float:
    """A clock with no unit is read only if it counts fractions of a second, or is a Unix date."""
    steps = np.abs(np.diff(stamps))
    if not steps.any():
        return 1
    step, middle = np.median(steps[steps > 0]), stamps[len(stamps) // 2]
    for ticks in (1, 1e3, 1e6, 1e9):
        if UNIX_DATES[0] < middle / ticks < UNIX_DATES[1] and step <= ticks:
            return ticks
    if step <= LONGEST_BARE_STEP:
        return 1
    raise ValueError(
        f"The clock {source.label!r} states no unit and moves in steps of {step:.4g}, which may be "
        'seconds, "ms", "us", "ns" or ticks such as "1/32768 s". State which, as in '
        'columns={"time_unit": "ms"}.'
    )


def _from_calendar(table: Table, place: int) -> np.ndarray:
    """Seconds from the earliest time. A date that never changes may be written in any way."""
    written = table.text(place)
    text = written.str.replace(r"(:\d\d:\d\d)[,:](?=\d)", r"\1.", regex=True)
    dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    if dates.isna().all():
        day, hour = (text.str.extract(r"^(.*?)(\d\d?:\d\d:[\d.]+)$")[i] for i in (0, 1))
        if day.nunique() == 1:
            dates = pd.to_timedelta(hour, errors="coerce")
    if len(wrong := np.flatnonzero(dates.isna() & written.str.match(r"[^#%]*\d:\d"))):
        raise ValueError(
            f"Line {table.line(wrong[0])} has the time {written.iat[wrong[0]]!r}. Write dates as "
            "in 2024-05-31 14:03:07.250, or give the time in seconds."
        )
    return (dates - dates.min()).to_numpy() / np.timedelta64(1, "s")


def counted(
    table: Table, counter: str, counts: np.ndarray, rate: float | None, notes: list[str]
) -> np.ndarray:
    """Times from 0 for a file with no clock, given the number of each frame, packet or row."""
    if not (rate := rate or stated_rate(table.title)):
        raise ValueError(
            f"No column is a clock ({table.description}), and no sampling rate is stated. Give it "
            'in Hz, as in rate=100, or name the clock, as in columns={"time [s]": 0}.'
        )
    rows = np.flatnonzero(~np.isnan(counts))
    steps = np.diff(counts[rows])
    if counter == "packet" and (steps > 0).any():
        # Other sensors' packets may take numbers too, so only an unusual jump is a loss.
        usual = steps[(steps > 0) & (steps <= 1.5 * long_step(steps[steps > 0]))]
        lost = steps > usual.max()
        steps = np.where(lost, np.round(steps / usual.mean()), steps != 0)
        if lost.any():
            line = table.line(rows[lost.argmax() + 1])
            notes.append(f"Took {lost.sum()} jump(s) of the count, from line {line}, as lost rows.")
    times = np.full(len(counts), np.nan)
    times[rows] = np.cumsum(np.r_[0, steps]) / rate
    return times


def long_step(steps: np.ndarray) -> float:
    """The longest of the ordinary steps."""
    return float(np.quantile(steps, 0.9, method="lower"))
