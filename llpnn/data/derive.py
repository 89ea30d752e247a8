"""Velocities from poses, and poses from velocities, to sixth order."""

from collections.abc import Callable

import numpy as np
import scipy
from jaxtyping import Float

from llpnn.data.roughness import white_noise
from llpnn.geometry.group import Group, Pose, Vector

Times = Float[np.ndarray, " time"]


def poses_from_velocities(group: Group, times: Times, velocities: Vector) -> Pose:
    """Solve ġ = gξ from the identity, along a spline through ξ."""
    if len(times) == 1:
        return group.identity[None]
    times = times - times[0]
    return integrate_curve(group, times, smooth(group, times, velocities))


def smooth(group: Group, times: Times, values: Vector) -> Callable[..., Vector]:
    """The smoothest spline that misses only the noise."""
    return _curve(times, values, *_smoothing(group, times, values))


def integrate_curve(group: Group, times: Times, curve: Callable[..., Vector]) -> Pose:
    """The poses at `times` of the motion with ξ = curve(t), from the identity."""
    integrals, twists = _magnus(group, times, curve)
    return _running_product(np.concatenate([group.identity[None], group.exp(integrals + twists)]))


def velocities_from_poses(group: Group, times: Times, poses: Pose) -> tuple[Vector, Vector]:
    """ξ = g⁻¹ġ, and a cautious RMS error for each of its components.

    The logarithms of the steps would add up to ∫ξ dt if the group were commutative. Differentiate
    that sum, take off the Magnus terms that the result implies, and repeat.
    """
    times = times - times[0]
    steps = group.log(group.relative(poses[:-1], poses[1:]))
    if not np.isfinite(steps).all():
        raise ValueError(f"Consecutive poses are too far apart, or are not in {group!r}.")
    twists = np.zeros_like(steps)
    smoothing = None
    for _ in range(4):
        travelled = np.cumsum(np.pad(steps - twists, ((1, 0), (0, 0))), axis=0)
        stride, degree = smoothing = smoothing or _smoothing(group, times, travelled)
        curve = _curve(times, travelled, stride, degree).derivative()
        before, twists = twists, _magnus(group, times, curve)[1]
        if (np.abs(twists - before).max(axis=0) <= 1e-9 * np.abs(steps).max(axis=0)).all():
            break
    # A second curve, with closer knots or another degree, shows how far to trust the first.
    other = _curve(times, travelled, max(1, 2 * stride // 3), degree - 2).derivative()
    return curve(times), np.sqrt(np.mean((curve(times) - other(times)) ** 2, axis=0))


def _magnus(group: Group, times: Times, curve: Callable[..., Vector]) -> tuple[Vector, Vector]:
    """log(gᵢ⁻¹gᵢ₊₁) over each interval, in two parts: ∫ξ dt, and the commutator terms."""
    h = np.diff(times)[:, None]
    gauss_nodes = 0.5 + np.sqrt(0.15) * np.array([-1, 0, 1])
    early, middle, late = (h * curve(times[:-1] + node * h[:, 0]) for node in gauss_nodes)
    slope, bend = np.sqrt(15) / 3 * (late - early), 10 / 3 * (late - 2 * middle + early)
    inner = group.bracket(slope, middle)
    outer = group.bracket(middle, 2 * bend + inner) / 60
    return middle + bend / 12, group.bracket(slope + outer, inner - 20 * middle - bend) / 240


def _running_product(factors: Pose) -> Pose:
    """g₀, g₀g₁, g₀g₁g₂, ... by pairing neighbours, so that NumPy does the looping."""
    if len(factors) == 1:
        return factors
    products = factors.copy()
    products[1::2] = _running_product(factors[:-1:2] @ factors[1::2])
    products[2::2] = products[1:-1:2] @ factors[2::2]
    return products


def _curve(times: Times, values: Vector, stride: int, degree: int) -> "scipy.interpolate.BSpline":
    """A spline with a knot at every `stride`-th sample: it interpolates for 1, and else smooths."""
    if stride == 1:
        return scipy.interpolate.make_interp_spline(times, values, k=min(degree, len(times) - 1))
    pieces = max(1, (len(times) - degree) // stride)
    knots = times[np.linspace(0, len(times) - 1, pieces + 1).round().astype(int)]
    knots = np.pad(knots, degree, "edge")
    # SciPy's make_lsq_spline does the same, in a time that grows as the square of the length.
    design = scipy.interpolate.BSpline.design_matrix(times, knots, degree)
    weights = scipy.sparse.linalg.spsolve(
        design.T @ design, design.T @ values, permc_spec="NATURAL"
    )
    return scipy.interpolate.BSpline(knots, weights.reshape(len(weights), -1), degree)


def _smoothing(group: Group, times: Times, values: Vector) -> tuple[int, int]:
    """The knot spacing and degree of the smoothest spline that misses only the noise."""
    noise = white_noise(group, [times], [values])
    noisy = noise > 1e-12 * np.abs(values).max()
    if not noisy.any():
        return 1, 7
    # The longest recording is judged by stretches from all along it, so that none is blurred.
    starts = np.linspace(0, max(0, len(times) - 2000), min(10, 1 + len(times) // 2000)).astype(int)
    best = 1
    for stride in (2, 3, 4, 6, 9, 14, 20, 30, 45, 70, 100):
        for t, y in ((times[i : i + 2000], values[i : i + 2000]) for i in starts):
            if len(t) < stride + 12:
                return best, 5 if best > 1 else 3
            curve = _curve(t, y, stride, 5)
            miss = np.sqrt(np.sum((curve(t) - y) ** 2, axis=0) / (len(t) - len(curve.c)))
            if np.mean(miss[noisy] / noise[noisy]) > 1.25:
                return best, 5
        best = stride
    return best, 5
