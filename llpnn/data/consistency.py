"""Do the velocities describe the same motion as the poses, and if not, which slip was made?

Short windows of samples are compared: how the poses moved, against how the velocities say they
should have. Noise, and motion too fast for the sampling, also make the two differ, so a difference
counts only if it persists through a window, or if undoing a well-known slip removes it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from llpnn.data.trajectories import Trajectories
from llpnn.geometry import SE2, SE3, SO3, Group, Product
from llpnn.geometry.group import Pose, Vector

WINDOWS = 96
STEPS = 4  # in a window
STRIDES = (1, 4, 16, 64, 256, 1024)  # samples in a step: noisy poses show motion only over many
TOLERANCE = 0.1  # of the motion. Real sensors disagree by a few percent.


def check_consistent(data: Trajectories) -> None:
    """Raise ValueError, with the likely cause, if the velocities contradict the poses."""
    if data.derived:
        return
    with np.errstate(all="ignore"):  # absurd velocities may overflow; NaN then proves nothing
        samples = []
        for windows in _sample(data):
            if windows.miss < TOLERANCE:
                return
            samples.append(windows)
        persistent = [windows.miss for windows in samples if windows.persists]
        if not persistent and not all(windows.miss > 2 * TOLERANCE for windows in samples):
            return
        fits = [
            (miss, cause)
            for windows in samples
            for cause, fixed in _slips(windows)
            if (miss := fixed.miss_given(windows)) < min(0.4, windows.miss / 3)
        ]
    if fits:
        # Some motions, such as a spin about one axis, cannot tell two slips apart.
        best = min(fits)[0]
        causes = {cause.split(":")[0]: cause for m, cause in sorted(fits)[::-1] if m <= 1.2 * best}
        raise ValueError(
            f"The velocities contradict the poses. Most likely {'; or '.join(causes.values())}."
        )
    if persistent:
        raise ValueError(
            f"The velocities contradict the poses: the two motions differ by {persistent[0]:.0%}. "
            "Check that both use the same axes, units and clock, that poses map body to world, "
            f"and that velocities are ({', '.join(data.group.names)}) in the body frame. Or give "
            "only the one you trust, and the other is derived."
        )


@dataclass(frozen=True)
class _Windows:
    """Arrays are (window, sample, ...). A miss is relative, and that of the worse unit."""

    group: Group
    durations: np.ndarray  # (window, step, 1)
    poses: Pose
    velocities: Vector

    @cached_property
    def steps(self) -> Pose:
        return self.group.relative(self.poses[:, :-1], self.poses[:, 1:])

    @cached_property
    def increments(self) -> Vector:
        """The logarithm of each step according to the velocities, equation (26)."""
        h, start, end = self.durations, self.velocities[:, :-1], self.velocities[:, 1:]
        return h / 2 * (start + end) + h**2 / 12 * self.group.bracket(start, end)

    @cached_property
    def moved(self) -> Vector:
        """Each step as a vector. Unlike a logarithm, this exists for steps of any length."""
        return self.group.vee(self.steps - self.group.identity)

    @cached_property
    def errors(self) -> Vector:
        return self.group.vee(self.steps - self.group.exp(self.increments))

    @cached_property
    def relative_errors(self) -> np.ndarray:
        return self.size(self.errors.mean(axis=1)) / (self.size(self.moved) + self.rounding)

    @property
    def rounding(self) -> float:
        return 1e-13 * np.abs(self.poses).max()

    @property
    def miss(self) -> float:
        return float(self.relative_errors.max())

    @property
    def followed(self) -> bool:
        """Whether the steps turn by less than about a radian, so that none can hide a full turn."""
        turns = self.group.hat(self.increments * _turning(self.group))
        return bool(np.mean(np.abs(np.einsum("...ij,...ji", turns, turns))) < 2)

    @property
    def persists(self) -> bool:
        """Whether a large error keeps its direction through each window, as noise does not."""
        steady = self.durations * np.median(self.errors / self.durations, axis=1, keepdims=True)
        scatter = self.errors - steady
        wrong = (self.size(steady) > 2 * self.size(scatter)) & (self.relative_errors > TOLERANCE)
        return bool(wrong.any()) and self.followed

    def miss_given(self, original: "_Windows") -> float:
        """The miss of this correction of `original`, step by step so that nothing averages out."""
        moved = self.moved
        if not original.followed:
            # A steady spin seen once a turn looks like a slow one. Only its changes are evidence.
            moved = moved - moved.mean(axis=(0, 1)) * _turning(self.group)
        return float(np.max(self.size(self.errors) / (self.size(moved) + self.rounding)))

    def size(self, vectors: Vector) -> np.ndarray:
        """The RMS of the turning components, and of the rest, which have another unit."""
        squares = np.mean(vectors.reshape(-1, self.group.dim) ** 2, axis=0)
        return np.sqrt(np.bincount(_turning(self.group), squares, minlength=2))


def _turning(group: Group) -> np.ndarray:
    return np.array(group.kinds) != "translation"


def _sample(data: Trajectories) -> Iterator[_Windows]:
    """Windows from all over the data, with ever longer steps."""
    lengths = np.array([len(clock) for clock in data.times])
    rng = np.random.default_rng(0)
    for stride in STRIDES:
        room = np.maximum(lengths - STEPS * stride, 0)
        if room.sum() < 6 * stride:
            return
        ends = np.cumsum(room)
        picks = rng.choice(ends[-1], min(WINDOWS, ends[-1]), replace=False)
        members = np.searchsorted(ends, picks, side="right")
        starts = picks - (ends - room)[members]
        cuts = [slice(i, i + STEPS * stride + 1, stride) for i in starts]
        times, poses, velocities = (
            np.array([series[j][cut] for j, cut in zip(members, cuts, strict=True)])
            for series in (data.times, data.poses, data.velocities)
        )
        spans = times[:, -1] - times[:, 0]
        keep = spans < 3 * np.median(spans)  # the others hold a gap
        yield _Windows(data.group, np.diff(times[keep])[..., None], poses[keep], velocities[keep])


def _slips(windows: _Windows) -> Iterator[tuple[str, _Windows]]:
    """Each well-known slip, and the windows as they would be without it."""
    group, poses, velocities = windows.group, windows.poses, windows.velocities
    inverse, turning = group.inverse(poses), _turning(group)
    yield _rescaled(windows)
    world = "the velocities are in the world frame: turn them into the body frame"
    yield world, replace(windows, velocities=group.Ad(inverse, velocities))
    yield (
        "the poses are inverted or transposed: they must map body to world",
        replace(windows, poses=inverse),
    )
    factor = group.factor if isinstance(group, Product) else group
    if not isinstance(factor, SO3 | SE2 | SE3):
        return
    n = 2 if isinstance(factor, SE2) else 3
    rotations = poses[..., :n, :n]

    def turned(new: Pose, others: Pose = poses) -> Pose:
        result = np.broadcast_to(others, poses.shape).copy()
        result[..., :n, :n] = new
        return result

    if n == 3:
        Rotation = scipy.spatial.transform.Rotation
        quaternions = Rotation.from_matrix(rotations.reshape(-1, 3, 3)).as_quat()
        for shift, slip in ((-1, "wxyz were read as xyzw"), (1, "xyzw were read as wxyz")):
            mended = Rotation.from_quat(np.roll(quaternions, shift, axis=1)).as_matrix()
            yield (
                f"quaternions stored as {slip}: reorder them",
                replace(windows, poses=turned(mended.reshape(rotations.shape))),
            )
    if isinstance(factor, SO3):
        return
    back = rotations.swapaxes(-1, -2)
    yield (
        "the rotations are transposed: they must map body to world",
        replace(windows, poses=turned(back)),
    )
    in_body = group.Ad(turned(back, group.identity), velocities)
    yield (
        "the linear velocities are in the world frame: multiply them by Rᵀ",
        replace(windows, velocities=np.where(turning, velocities, in_body)),
    )
    if n == 3:
        yield world, replace(windows, velocities=in_body)
        yield (
            "the angular velocities are in the world frame: multiply them by Rᵀ",
            replace(windows, velocities=np.where(turning, in_body, velocities)),
        )
    swapped = np.roll(velocities.reshape(-1, factor.dim), n, axis=1).reshape(velocities.shape)
    given, wanted = ("(v, ω)", "(ω, v)") if n == 3 else ("(ω, v)", "(v, ω)")
    yield (
        f"the velocities are in the order {given}: reorder them to {wanted}",
        replace(windows, velocities=swapped),
    )


def _rescaled(windows: _Windows) -> tuple[str, _Windows]:
    """The slip of a constant factor, one for the angular and one for the linear velocities."""
    group, velocities = windows.group, windows.velocities
    turning = _turning(group)
    # This is the logarithm to third order, and never fails.
    near = windows.steps - group.identity
    seen = group.vee(near - near @ near / 2 + near @ near @ near / 3).sum(axis=1)
    said = np.sum(windows.durations * (velocities[:, :-1] + velocities[:, 1:]) / 2, axis=1)
    sums = (np.bincount(turning, np.sum(said * x, axis=0), minlength=2) for x in (said, seen))
    linear, angular = np.nan_to_num(np.divide(*sums), nan=1.0)
    fixed = replace(windows, velocities=velocities / np.where(turning, angular, linear))

    def near_to(value: float, target: float) -> bool:
        return abs(value / target - 1) < 0.15

    if near_to(angular, 180 / np.pi):
        return "the angular velocities are in degrees: convert them to radians", fixed
    if near_to(angular, np.pi / 180):
        return (
            "degrees were mixed up with radians: the angular velocities are 57 times too small, "
            "as if converted to radians twice"
        ), fixed
    if turning.all() or near_to(linear, angular):
        what, factor, unit = "velocities", angular, "time unit"
    elif abs(np.log(abs(linear))) + (linear < 0) > abs(np.log(abs(angular))) + (angular < 0):
        what, factor, unit = "linear velocities", linear, "length unit"
    else:
        what, factor, unit = "angular velocities", angular, "angle unit"
    if near_to(factor, -1):
        return f"the {what} have the wrong sign: negate them", fixed
    return (
        f"the {what} are off by a constant factor: they are {factor:.3g} times what the poses "
        f"show, so check the {unit}"
    ), fixed
