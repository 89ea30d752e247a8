"""Levenberg-Marquardt on the balance law's residual, with the constants p₀ eliminated.

Each p₀ touches only its own trajectory, so it is projected out (a Schur complement) and the cost
of a step is linear in the number of trajectories. Held-out trajectories ride along: their
constants are fitted, but they have no say in the weights.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import count

import numpy as np
from jaxtyping import Bool, Float
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from llpnn import parallel
from llpnn.geometry.group import apply
from llpnn.learning import jacobian, tiles, weights
from llpnn.learning.constants import restart
from llpnn.learning.gauss_newton import Rows, costs, factor
from llpnn.learning.samples import Samples
from llpnn.learning.weights import Flat
from llpnn.mechanics import LLPNN
from llpnn.mechanics.balance import Constants

Mask = Bool[np.ndarray, " trajectory"]
MOST_KEPT = 40_000_000  # entries of a Jacobian that is kept in memory, to bend the step with


@dataclass(frozen=True)
class Point:
    """A law and Noether constants, with their weighted residuals on some samples."""

    law: LLPNN
    samples: Samples
    constants: Constants
    rows: Rows

    @staticmethod
    def at(law: LLPNN, samples: Samples, constants: Constants) -> "Point":
        return Point(law, samples, constants, jacobian.residuals(law, samples, constants))

    def moved(self, step: Flat, shift: Constants) -> "Point":
        law = weights.with_flat(self.law, weights.flat(self.law) + step)
        return Point.at(law, self.samples, self.constants + shift)

    @property
    def misfits(self) -> Float[np.ndarray, " trajectory"]:
        """The RMS weighted residual of each trajectory."""
        return np.sqrt(costs(self.rows) / self.samples.used.sum(axis=1) / len(self.law.active))


@dataclass(frozen=True)
class Linearisation:
    """The Gauss-Newton model at a point. J is the Jacobian by the weights, QR that by p₀."""

    normal: Float[np.ndarray, "weights weights"]  # JᵀJ, less what the constants can absorb
    gradient: Flat
    basis: Float[np.ndarray, "trajectory row dim"]  # Q
    inverse: Float[np.ndarray, "trajectory dim dim"]  # R⁻¹
    coupling: Float[np.ndarray, "trajectory dim weights"]  # QᵀJ
    blocks: list[tuple[slice, np.ndarray]]  # some trajectories and their J; none if J is too large

    def explained(self, rows: Rows) -> Float[np.ndarray, "trajectory dim"]:
        """The part of some residuals that the constants could take away."""
        return apply(self.basis.swapaxes(1, 2), np.nan_to_num(rows, posinf=0.0, neginf=0.0))


def linearise(point: Point, trains: Mask, brakes: np.ndarray | float = 0.0) -> Linearisation:
    law, samples, size = point.law, point.samples, len(weights.flat(point.law))
    momenta = jacobian.momenta(law, samples, point.constants)
    compliances = jacobian.compliance(law, momenta, samples.path.velocities)
    basis, inverse = factor(jacobian.by_constant(samples, compliances), brakes)
    left = (point.rows - apply(basis, apply(basis.swapaxes(1, 2), point.rows))) * trains[:, None]
    coupling, blocks = np.empty((*inverse.shape[:2], size)), []

    def accumulate(batches: list[slice]) -> tuple[np.ndarray, Flat]:
        normal, gradient = np.zeros((size, size)), np.zeros(size)
        for some in batches:
            rows = jacobian.by_weights(law, samples[some], momenta[some], compliances[some])
            if left.size * size <= MOST_KEPT:
                blocks.append((some, rows))
            coupling[some] = basis[some].swapaxes(1, 2) @ rows
            gradient += left[some].ravel() @ rows.reshape(-1, size)
            rows = (rows - basis[some] @ coupling[some])[trains[some]].reshape(-1, size)
            normal += rows.T @ rows
            if (held := (trains & (brakes > 0))[some]).any():  # a brake leaves some unabsorbed
                q, c = basis[some][held], coupling[some][held]
                normal += c.reshape(-1, size).T @ (c - q.mT @ q @ c).reshape(-1, size)
        return normal, gradient

    # Adding up JᵀJ is quick only if a batch has about as many rows as J has columns.
    batch = max(tiles.size(len(law.active)), 2 * size // len(law.active)) // samples.used.shape[1]
    batch = max(1, batch)
    batches = [slice(first, first + batch) for first in range(0, len(samples), batch)]
    shares = parallel.each(
        accumulate, [batches[k :: parallel.THREADS] for k in range(parallel.THREADS)]
    )
    normal, gradient = (reduce(np.add, parts) for parts in zip(*shares, strict=True))
    blocks.sort(key=lambda block: block[0].start)  # sums then come out the same in every run
    return Linearisation(normal, gradient, basis, inverse, coupling, blocks)


def descend(point: Point, trains: Mask, damping: float, brake: float = 0.0) -> Iterator[Point]:
    """Yield ever better points, until no step helps.

    `damping` is the first step's, as a share of the typical curvature. Each constant has a damping
    of its own, its brake, which comes on when its steps overshoot: near a singular Hessian of h,
    one trajectory would otherwise spoil the step of all. No brake falls below `brake`.
    """
    path, whitening = point.samples.path, point.samples.whitening[trains]
    speeds = np.sqrt(np.mean(path.velocities[path.used] ** 2, axis=0))
    curvature = np.sum((whitening * speeds) ** 2) / len(speeds) ** 2
    brakes = np.zeros(len(trains))
    for iteration in count(1):
        model = linearise(point, trains, brakes + brake)
        for _ in range(14):
            trial, overshot = _step(point, model, trains, damping * curvature)
            if costs(trial.rows)[trains].sum() < costs(point.rows)[trains].sum():
                break
            damping *= 3
        else:
            return
        del model  # or two of them would be in memory at once
        quick = costs(trial.rows)[trains].sum() < costs(point.rows)[trains].sum() / 4
        damping = max(damping / (10 if quick else 3), 1e-16)
        brakes = np.where(overshot, np.clip(10 * brakes, 1e-3, 1), brakes / 2 * (brakes > 1e-6))
        point = _restart_worst(trial) if iteration % 10 == 0 and not brake else trial
        yield point


def _step(point: Point, model: Linearisation, trains: Mask, damping: float) -> tuple[Point, Mask]:
    """One damped step, bent to follow its valley (geodesic acceleration), and who overshot."""
    matrix = model.normal + damping * np.eye(len(model.normal))
    try:
        cholesky = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    except LinAlgError:  # the damping has sunk below the rounding of JᵀJ
        return point, np.zeros_like(trains)

    def solve(gradient: Flat, own: np.ndarray | float) -> tuple[Flat, Constants]:
        step = -cho_solve(cholesky, gradient, check_finite=False)
        return step, -apply(model.inverse, own + model.coupling @ step)

    with np.errstate(all="ignore"):  # a step that overflows is rejected like any other bad one
        step, shift = solve(model.gradient, 0.0)
        if model.blocks:
            ahead, behind = (point.moved(h * step, h * shift).rows for h in (0.1, -0.1))
            bend = (ahead + behind - 2 * point.rows) / 0.1**2
            own = model.explained(bend)
            left = np.where(trains[:, None], bend - apply(model.basis, own), 0.0)
            pull = np.sum([np.tensordot(left[some], rows) for some, rows in model.blocks], axis=0)
            turn, twist = solve(pull, own)
            step, shift = step + turn / 2, shift + twist / 2
        trial = point.moved(step, shift)
        # Then a Gauss-Newton step on each constant alone, kept where it helps.
        own = model.explained(trial.rows)
        settled = Point.at(trial.law, trial.samples, trial.constants - apply(model.inverse, own))
        before, after = costs(trial.rows), costs(settled.rows)
        overshot = (after > before - costs(own) / 4) & (costs(own) > 1e-3 * before)
    better = (after < before)[:, None]
    constants = np.where(better, settled.constants, trial.constants)
    rows = np.where(better, settled.rows, trial.rows)
    return Point(trial.law, trial.samples, constants, rows), overshot


def _restart_worst(point: Point) -> Point:
    """Give the worst few trajectories, if they stand far out, a new search for their constants."""
    worst = np.argsort(-point.misfits)[:8]
    stuck = worst[point.misfits[worst] > 6 * np.median(point.misfits)]
    spread = np.median(np.abs(point.constants), axis=0)
    constants = restart(point.law, point.samples, point.constants, stuck, spread)
    return Point.at(point.law, point.samples, constants)
