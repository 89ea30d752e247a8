"""From a window of observations to the state at its end, and how well that state is known."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from llpnn.data.noise import Noise, estimate_noise
from llpnn.data.trajectories import Trajectories
from llpnn.geometry.group import Vector
from llpnn.geometry.steps import State
from llpnn.learning import jacobian
from llpnn.learning.constants import linear_constants, locate, restart
from llpnn.learning.extent import Extent
from llpnn.learning.gauss_newton import Rows, Unknowns, costs, minimise
from llpnn.learning.likelihood import NoiseModel
from llpnn.learning.samples import Samples, pieces
from llpnn.learning.shooting import Shooting
from llpnn.mechanics import LLPNN

ESTIMATORS = ("auto", "noether", "dynamics")
MOST_SAMPLES = 512
PRIOR_WIDTH = 3  # times the training momenta's spread; it matters only where a window says nothing


@dataclass(frozen=True)
class Solution:
    """A least-squares fit to each window. The first `dim` unknowns are the final momentum."""

    unknowns: Unknowns
    jacobian: Float[np.ndarray, "window row unknown"]  # of the data's rows, then the prior's
    misfit: Float[np.ndarray, " window"]  # the RMS residual over the expected one
    row_noise: np.ndarray | float = 1.0  # below 1 for rows that are cleaner than their weight says


@dataclass(frozen=True)
class Estimate:
    """The state at each window's end. It comes from `best`, which is `noether` or refines it."""

    state: State
    samples: Samples
    noether: Solution
    best: Solution


def estimate(
    law: LLPNN,
    noise: NoiseModel,
    extent: Extent,
    window: Trajectories,
    estimator: str,
    *,
    weighted: bool,
) -> Estimate:
    """Fit the balance law to each window, then the dynamics too where that helps.

    "auto" takes the dynamics if the window's noise exceeds the law's own error.
    """
    group = law.group
    window = window.select(list({j: (j, cut) for j, cut in pieces(window)}.values()))
    samples = Samples.of(window, law, noise.speeds, MOST_SAMPLES)
    noise = replace(noise, instruments=_window_noise(noise.instruments, estimate_noise(window)))
    samples, noether = _noether(law, noise, extent, samples, weighted)
    pose = np.stack([poses[-1] for poses in window.poses])
    guess = law.drift + samples.path.velocities[:, -1] @ law.active
    plain = Estimate(State(pose, guess, noether.unknowns), samples, noether, noether)
    noisy = np.sum((law.active * noise.instruments.velocity) ** 2) > np.trace(noise.law_error)
    if estimator == "noether" or (estimator == "auto" and not noisy):
        return plain

    shooting = Shooting.of(law, samples, guess, noise, window.derived)
    start = np.pad(noether.unknowns, ((0, 0), (0, group.dim)))
    refined = _solve(extent, shooting.residual, shooting.jacobian, start, 6)
    # A rollout that cannot follow its own window has nothing to add.
    sound = refined.misfit < 3 * np.maximum(noether.misfit, 1)
    if estimator == "auto" and sound.mean() < 0.5:
        return plain
    unknowns = np.where(sound[:, None], refined.unknowns, start)
    row_noise = np.append(shooting.row_noise, np.ones(group.dim))
    momenta, offsets = np.split(unknowns, 2, axis=1)
    state = State(group.compose(pose, group.exp(offsets)), guess, momenta)
    return Estimate(
        state, samples, noether, replace(refined, unknowns=unknowns, row_noise=row_noise)
    )


def _noether(
    law: LLPNN, noise: NoiseModel, extent: Extent, samples: Samples, weighted: bool
) -> tuple[Samples, Solution]:
    """Equation (24) or (33) over the whole window."""
    velocities = samples.path.velocities
    linear = linear_constants(
        samples.path, velocities @ extent.inertia + extent.offset, noise.speeds
    )
    constants = locate(law, samples, linear)

    def weigh(constants: np.ndarray) -> Samples:
        compliances = jacobian.compliances(law, samples, constants)
        expected = noise.from_instruments(law, samples, constants, compliances)
        return noise.weigh(law, samples, compliances, expected)

    if weighted:
        samples = weigh(constants)
        # A window that is plainly missed, and by ten times its noise, may be in a local minimum.
        worst = np.abs(jacobian.errors(law, samples, constants)).max(axis=(1, 2))
        missed = worst > 1e-3 * np.abs(velocities).max(axis=(1, 2))
        missed &= costs(jacobian.residuals(law, samples, constants)) > 100 * velocities[0].size
        constants = restart(law, samples, constants, np.flatnonzero(missed), extent.momentum_spread)
    else:
        level = np.mean(np.diag(noise.law_error)) + np.mean(noise.instruments.velocity**2)
        samples = samples.weighted(np.eye(len(law.active)) / np.sqrt(level + 1e-24))
    return samples, _solve(
        extent,
        lambda p: jacobian.residuals(law, samples, p),
        lambda p: jacobian.by_constant(samples, jacobian.compliances(law, samples, p)),
        constants,
        15,
    )


def _solve(
    extent: Extent,
    rows: Callable[[Unknowns], Rows],
    slopes: Callable[[Unknowns], np.ndarray],
    start: Unknowns,
    steps: int,
) -> Solution:
    """Least squares on some rows, and on a wide prior that keeps the momentum plausible."""
    dim = len(extent.momentum_spread)
    prior = np.eye(dim, start.shape[1]) / (PRIOR_WIDTH * extent.momentum_spread[:, None])

    def all_rows(unknowns: Unknowns) -> Rows:
        return np.concatenate([rows(unknowns), unknowns @ prior.T], axis=1)

    def all_slopes(unknowns: Unknowns) -> np.ndarray:
        tiled = np.broadcast_to(prior, (len(start), *prior.shape))
        return np.concatenate([slopes(unknowns), tiled], axis=1)

    unknowns = minimise(all_rows, all_slopes, start, steps)
    found = all_slopes(unknowns)
    freedom = np.maximum(np.any(found[:, :-dim] != 0, axis=2).sum(axis=1) - start.shape[1], 1)
    return Solution(unknowns, found, np.sqrt(costs(rows(unknowns)) / freedom))


def _window_noise(trained: Noise, seen: Noise) -> Noise:
    """The training data measures noise better than a window, unless the window has far more."""

    def larger(usual: Vector, here: Vector) -> Vector:
        return np.where(here > 2 * usual, here, usual)

    return Noise(larger(trained.velocity, seen.velocity), larger(trained.pose, seen.pose))
