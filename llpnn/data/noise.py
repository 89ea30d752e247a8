"""Measurement noise: adding it to simulations, and estimating it from data."""

from dataclasses import dataclass

import numpy as np

from llpnn.data.roughness import pool, white_noise
from llpnn.data.trajectories import Trajectories, require_trajectories
from llpnn.geometry.group import Vector
from llpnn.storage import Storable


@dataclass(frozen=True, eq=False)
class Noise(Storable, kind="Noise"):
    """Standard deviations of each velocity component, and of δ in a measured pose g exp(δ)."""

    velocity: Vector
    pose: Vector


def add_noise(data: Trajectories, level: float, *, seed: int = 0) -> Trajectories:
    """The paper's noise model, equation (69).

    Velocities get normal noise of standard deviation `level`. Poses are turned about their own
    axes by `level`/√2 and keep their positions. In a MatrixGroup every direction is disturbed.
    """
    require_trajectories(data)
    if not 0 <= level < np.inf:
        raise ValueError(f"The noise level is a standard deviation, so it cannot be {level}.")
    group, rng = data.group, np.random.default_rng([seed, 1])
    turns = level / np.sqrt(2) * (np.array(group.kinds) != "translation")
    velocities = [xi + level * rng.normal(size=xi.shape) for xi in data.velocities]
    poses = [g @ group.exp(turns * rng.normal(size=(len(g), group.dim))) for g in data.poses]
    return Trajectories(group, data.times, poses=poses, velocities=velocities)


def estimate_noise(data: Trajectories) -> Noise:
    """The white noise in each kind of channel; zero where none shows above the motion itself."""
    require_trajectories(data)
    levels = np.stack(
        [
            white_noise(data.group, data.times, data.velocities),
            white_noise(data.group, data.times, data.poses),
        ]
    )
    if data.derived == "velocities":
        levels[0] = pool(data.group, np.median(data.velocity_error, axis=0))
    if data.derived == "poses":
        levels[1] = 0.0
    return Noise(*levels)
