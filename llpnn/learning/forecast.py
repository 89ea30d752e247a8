"""A forecast, and the integration that makes one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool
from scipy.special import ndtri

from llpnn.arguments import require_kind
from llpnn.data.trajectories import Series, Trajectories, pack
from llpnn.data.validate import as_times
from llpnn.geometry.group import Group
from llpnn.geometry.integrate import State, integrate
from llpnn.geometry.steps import Dynamics

MAX_FORECAST_SAMPLES = 50_000_000


@dataclass(frozen=True, repr=False)
class Forecast:
    """Predicted motion, as arrays (trajectory, time, ...), or lists where the lengths differ.

    `momenta` are in the model's own gauge. A model that has no poses or momenta leaves them None.
    `extrapolates[j]` says that trajectory j leaves the range of the training data.
    """

    group: Group
    times: Series
    poses: Series
    velocities: Series
    momenta: Series
    extrapolates: Bool[np.ndarray, " trajectory"] | None = None
    deviation: Callable[[], Series] | None = None  # of the velocities; computed when first asked

    def velocity_band(self, level: float = 0.9) -> tuple[Series, Series]:
        """Lower and upper bounds that hold each true velocity component with probability `level`.

        They cover what is uncertain in the window and in the model, not a new measurement's noise.
        """
        if not 0 < level < 1:
            raise ValueError(f"level is a probability between 0 and 1, such as 0.9, not {level}.")
        if self.deviation is None:
            raise ValueError("This model has no error bands. Use one made by llpnn.fit.")
        pairs, z = list(zip(self.velocities, self.deviation(), strict=True)), ndtri((1 + level) / 2)
        return pack([xi - z * sd for xi, sd in pairs]), pack([xi + z * sd for xi, sd in pairs])

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        first, last = min(t.min() for t in self.times), max(t.max() for t in self.times)
        outside = 0 if self.extrapolates is None else self.extrapolates.sum()
        note = f"; {outside} outside the range of the training data" if outside else ""
        return f"Forecast({len(self)} on {self.group!r}, times {first:.6g} to {last:.6g}{note})"


@dataclass(frozen=True)
class Schedule:
    """Requested times, and the time from each window's end to them, padded to one length."""

    times: list[np.ndarray]
    elapsed: np.ndarray

    @staticmethod
    def of(group: Group, window: Trajectories, times: Any) -> "Schedule":
        require_kind("The window", window, Trajectories, "data[:, :50]")
        if window.group != group:
            raise ValueError(f"The model is on {group!r}, but the window is on {window.group!r}.")
        times = as_times([times] if np.isscalar(times) else times, len(window))
        longest = max(map(len, times))
        if longest * len(window) > MAX_FORECAST_SAMPLES:
            raise ValueError(
                f"{len(window)} × {longest} forecast samples are over the limit of "
                f"{MAX_FORECAST_SAMPLES:,}. Ask for fewer times, or for a few windows at a time."
            )
        spans = [t - seen[-1] for t, seen in zip(times, window.times, strict=True)]
        return Schedule(times, np.stack([np.pad(s, (0, longest - len(s)), "edge") for s in spans]))

    def trim(self, array: np.ndarray) -> Series:
        """Take the padding off again."""
        if all(len(clock) == array.shape[1] for clock in self.times):
            return array
        return [row[: len(clock)] for row, clock in zip(array, self.times, strict=True)]


def roll_out(
    group: Group, law: Dynamics, start: State, elapsed: np.ndarray, **options: Any
) -> State:
    """`integrate` for times in any order, before the start or after it."""
    result = None
    for sign in (1, -1):
        wanted = elapsed >= 0 if sign == 1 else elapsed < 0
        if not wanted.any():
            continue
        distance = np.where(wanted, sign * elapsed, 0.0)
        order = np.argsort(distance, axis=1, kind="stable")
        states = integrate(group, law, start, sign * np.sort(distance, axis=1), **options)
        if (np.diff(order, axis=1) != 1).any():
            back = np.arange(len(order))[:, None], np.argsort(order, axis=1)
            states = State(*(part[back] for part in states))
        result = result or states
        if result is not states:
            for whole, part in zip(result, states, strict=True):
                whole[wanted] = part[wanted]
    assert result is not None
    return result
