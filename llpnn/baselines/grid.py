"""The baselines advance by one fixed step. This takes data onto that grid and forecasts off it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float
from numpy.lib.stride_tricks import sliding_window_view
from scipy.interpolate import CubicSpline

from llpnn.data.derive import poses_from_velocities
from llpnn.data.trajectories import Trajectories, pack, require_trajectories
from llpnn.geometry.group import Group, Vector
from llpnn.geometry.steps import magnus_increment
from llpnn.learning.directions import Directions, describe, find_directions
from llpnn.learning.forecast import MAX_FORECAST_SAMPLES, Forecast, Schedule
from llpnn.storage import Storable

TILE = 128  # steps in one call of the compiled loop, so that it serves every horizon
Path = Float[np.ndarray, "trajectory step size"]


@dataclass(frozen=True, eq=False)
class Grid(Storable, kind="BaselineGrid"):
    """Evenly spaced, standardised active velocities: all that the unstructured baselines see.

    A forecast is held within `limit`, so one that runs away is poor but finite.
    """

    group: Group
    directions: Directions
    step: float
    mean: Float[np.ndarray, " active"]
    spread: Float[np.ndarray, " active"]
    limit: Float[np.ndarray, " active"]

    @staticmethod
    def of(data: Trajectories) -> "Grid":
        require_trajectories(data)
        directions = find_directions(data)
        active = np.concatenate(list(data.velocities)) @ directions.active.T
        mean, spread = active.mean(axis=0), active.std(axis=0)
        step = float(np.median(np.concatenate([np.diff(clock) for clock in data.times])))
        limit = 1.5 * np.abs(active - mean).max(axis=0) / spread
        return Grid(data.group, directions, step, mean, spread, limit)

    def encode(self, data: Trajectories) -> list[Float[np.ndarray, "step active"]]:
        """Each trajectory on a grid that ends at its last sample."""
        series = []
        for clock, velocities in zip(data.times, data.velocities, strict=True):
            values = (velocities @ self.directions.active.T - self.mean) / self.spread
            if len(clock) > 1:
                values = CubicSpline(clock - clock[-1], values)(-ticks(clock, self.step)[::-1])
            series.append(values)
        return series

    def decode(self, values: Path) -> Vector:
        return self.directions.drift + (self.mean + self.spread * values) @ self.directions.active

    def __str__(self) -> str:
        active = ", ".join(describe(self.group, self.directions.active))
        return f"{active}, in steps of {self.step:.4g}"


def ticks(clock: np.ndarray, step: float) -> np.ndarray:
    """0, step, 2 step, ... for as long as the clock runs."""
    return step * np.arange(int((clock[-1] - clock[0]) / step + 1e-3) + 1)


def runs(series: Any, length: int) -> Path:
    """Every run of `length` consecutive steps in any trajectory."""
    found = [sliding_window_view(x, length, axis=0) for x in series if len(x) >= length]
    if not found:
        raise ValueError(
            f"This baseline learns from runs of {length} samples, and the longest trajectory has "
            f"{max(map(len, series))}. Record longer trajectories."
        )
    return np.concatenate(found).swapaxes(1, 2)


def count_steps(schedule: Schedule, step: float) -> int:
    """Enough steps to pass every requested time, and three more to hold the spline's end."""
    if (early := schedule.elapsed.min(axis=1) < -1e-6 * step).any():
        raise ValueError(
            f"A baseline only runs forwards, but a time of trajectory {early.argmax()} is before "
            "its window's end. Ask for later times."
        )
    count = int(schedule.elapsed.max() / step) + 4
    if count * len(schedule.times) > MAX_FORECAST_SAMPLES:
        raise ValueError(
            f"Reaching these times takes {count:,} steps for each window, over the limit of "
            f"{MAX_FORECAST_SAMPLES:,} in all. Give times on the window's clock, and nearer to it."
        )
    return count


def march(advance: Callable[[Any, Array], Array], law: Any, states: np.ndarray, count: int) -> Any:
    """Each state, then `count` times `state = advance(law, state)`, along a new second axis."""
    tiles = [states[:, None]]
    for _ in range(0, count, TILE):
        tiles.append(np.asarray(_march_tile(advance, law, tiles[-1][:, -1])))
    return np.concatenate(tiles, axis=1)[:, : count + 1]


@partial(jax.jit, static_argnums=0)
def _march_tile(advance: Callable[[Any, Array], Array], law: Any, states: Array) -> Array:
    def follow(state: Array) -> Array:
        return jax.lax.scan(lambda x, _: (advance(law, x),) * 2, state, length=TILE)[1]

    return jax.vmap(follow)(states)


def read_off(
    window: Trajectories,
    schedule: Schedule,
    step: float,
    velocities: Path,
    momenta: Path | None = None,
) -> Forecast:
    """From steps that start at the window's end to the requested times. Poses follow ġ = gξ."""
    group, clock = window.group, step * np.arange(velocities.shape[1])
    poses, between, carried = [], [], []
    for j, times in enumerate(schedule.times):
        elapsed, xi = schedule.elapsed[j, : len(times)], velocities[j]
        nearest = np.rint(elapsed / step).astype(int)
        between.append(CubicSpline(clock, xi)(elapsed))
        remainder: Any = (elapsed - clock[nearest])[:, None]
        rest = group.exp(magnus_increment(group, xi[nearest], between[-1], remainder))
        travelled = group.compose(poses_from_velocities(group, clock, xi)[nearest], rest)
        poses.append(group.compose(window.poses[j][-1], travelled))
        if momenta is not None:
            carried.append(group.Ad_star(rest, momenta[j, nearest]))
    parts = map(pack, (schedule.times, poses, between))
    return Forecast(group, *parts, pack(carried) if carried else None)  # type: ignore[call-arg]
