"""Filling in the samples that an instrument missed, or spoiled by a spike.

The balance law needs a pose and a velocity at every time. What is filled in is marked in
`measured`, so that a fit through the dynamics can leave it out.
"""

from collections.abc import Sequence

import numpy as np

from llpnn.data.derive import Times, poses_from_velocities, smooth, velocities_from_poses
from llpnn.data.spikes import find_spikes
from llpnn.data.trajectories import Trajectories, pack
from llpnn.data.validate import present
from llpnn.geometry.group import Group, Pose, Vector

BRIDGED = 4.5  # steps of the poses. A longer hole in the velocities is filled from the poses


def complete(data: Trajectories, *, spikes: bool = True) -> Trajectories:
    """The same trajectories with no NaN. A time at which nothing was measured is dropped."""
    channels = []
    for name in ("poses", "velocities"):
        series = getattr(data, name)
        seen = [present(x) & (data.derived != name) for x in series]
        if spikes and data.derived != name:
            times, values = (
                [x[s] for x, s in zip(y, seen, strict=True)] for y in (data.times, series)
            )
            for mask, spoiled in zip(seen, find_spikes(times, values), strict=True):
                mask[mask] = ~spoiled
        channels.append(seen)
    measured = [np.stack(pair, axis=1) for pair in zip(*channels, strict=True)]
    wanted = [data.derived != "poses", data.derived != "velocities"]
    if all((mask == wanted).all() for mask in measured):
        return data
    data = Trajectories.join([data])
    data.measured = measured
    data = data.select([(j, _usable(mask)) for j, mask in enumerate(measured)])
    parts = zip(data.times, data.poses, data.velocities, data.measured, strict=True)
    return with_velocities(data, [_velocities(data.group, *part) for part in parts])


def with_velocities(data: Trajectories, velocities: Sequence[Vector]) -> Trajectories:
    """Other velocities, and with them other poses wherever those were not measured."""
    parts = zip(data.times, data.poses, velocities, measured_samples(data), strict=True)
    data = Trajectories.join([data])
    data.poses = pack([_poses(data.group, t, g, xi, seen[:, 0]) for t, g, xi, seen in parts])
    data.velocities = pack(velocities)
    return data


def measured_samples(data: Trajectories) -> Sequence[np.ndarray]:
    """Whether the pose and the velocity of each sample were measured: arrays (time, 2)."""
    if data.measured is not None:
        return data.measured
    both = [data.derived != "poses", data.derived != "velocities"]
    return [np.broadcast_to(both, (len(clock), 2)) for clock in data.times]


def _usable(measured: np.ndarray) -> np.ndarray:
    """Where something was measured; but slow poses give no velocity beyond the last reading."""
    posed, seen = measured.T
    inside = np.maximum.accumulate(seen) & np.maximum.accumulate(seen[::-1])[::-1]
    return seen | (posed & (inside | (posed.sum() > seen.sum() / 2)))


def _velocities(
    group: Group, times: Times, poses: Pose, velocities: Vector, measured: np.ndarray
) -> Vector:
    posed, seen = measured.T
    if seen.all():
        return velocities
    if max(seen.sum(), posed.sum()) < 2:
        raise ValueError("A trajectory has fewer than two poses or two velocities. Leave it out.")
    filled = velocities.copy()
    holes = np.diff(times[seen], prepend=-np.inf, append=np.inf)[np.cumsum(seen)]
    if seen.sum() >= 2:
        filled[~seen] = smooth(group, times[seen], velocities[seen])(times[~seen])
    if posed.sum() >= 2:
        wide = ~seen & (holes > BRIDGED * np.median(np.diff(times[posed])))
        if wide.any():
            derived = velocities_from_poses(group, times[posed], poses[posed])[0]
            filled[wide] = smooth(group, times[posed], derived)(times[wide])
    return filled


def _poses(group: Group, times: Times, poses: Pose, velocities: Vector, seen: np.ndarray) -> Pose:
    """Integrate the velocities from the measured poses on either side, and blend the two."""
    if seen.all():
        return poses
    integrated = poses_from_velocities(group, times, velocities)
    if not seen.any():
        return integrated
    known, missing = np.flatnonzero(seen), np.flatnonzero(~seen)
    place = np.searchsorted(known, missing)
    before, after = known[np.maximum(place - 1, 0)], known[np.minimum(place, len(known) - 1)]
    forward, backward = (
        poses[k] @ group.relative(integrated[k], integrated[missing]) for k in (before, after)
    )
    # A step's error grows quickly with its length, so a gap takes nearly all of the mismatch.
    steps = np.diff(times, prepend=times[0])
    doubt = np.cumsum(steps * np.clip(steps / np.median(steps[1:]), 1, 10) ** 4)
    share = (doubt[missing] - doubt[before]) / np.where(
        after > before, doubt[after] - doubt[before], np.inf
    )
    filled = poses.copy()
    filled[missing] = forward @ group.exp(
        share[:, None] * group.log(group.relative(forward, backward))
    )
    return filled
