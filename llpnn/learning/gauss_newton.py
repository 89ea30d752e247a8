"""Many small, separate least-squares problems, solved side by side."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy
from jaxtyping import Float

from llpnn.geometry.group import apply

CHANCE = 1e-6  # that noise alone passes for a real effect
Unknowns = Float[np.ndarray, "problem unknown"]
Rows = Float[np.ndarray, "problem row"]


def costs(rows: Rows) -> Float[np.ndarray, " problem"]:
    """Each problem's sum of squares; infinite where it is not a number."""
    with np.errstate(over="ignore"):
        return np.nan_to_num(np.sum(rows**2, axis=1), nan=np.inf, posinf=np.inf)


def significant(
    gain: np.ndarray | float, unknowns: np.ndarray | int, chance: float = CHANCE
) -> np.ndarray:
    """Whether this fall of χ² is more than so many new unknowns would gain from noise."""
    return gain > scipy.special.chdtri(np.maximum(unknowns, 1), chance)


def factor(jacobian: np.ndarray, damping: Any = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Q and R⁻¹ of J = QR, with each problem's `damping` as a share of its curvature.

    There is always a trace of it, which leaves alone whatever J cannot determine.
    """
    jacobian = np.nan_to_num(jacobian, posinf=0.0, neginf=0.0)
    norms = np.linalg.norm(jacobian, axis=1, keepdims=True)
    share = np.sqrt(np.reshape(damping, (-1, 1, 1)) + 1e-18)
    ridge = share * (norms + 1e-3 * norms.max(axis=2, keepdims=True)) + 1e-100
    q, r = np.linalg.qr(np.concatenate([jacobian, ridge * np.eye(norms.shape[-1])], axis=1))
    return q[:, : jacobian.shape[1]], np.linalg.inv(r)


def minimise(
    residual: Callable[[Unknowns], Rows],
    jacobian: Callable[[Unknowns], np.ndarray],
    start: Unknowns,
    steps: int = 25,
) -> Unknowns:
    """Gauss-Newton, in which each problem shortens its own step until that step helps."""
    unknowns, rows = start, residual(start)
    length, settled = np.ones(len(start)), np.zeros(len(start), bool)
    for _ in range(steps):
        basis, inverse = factor(jacobian(unknowns))
        explained = apply(basis.swapaxes(1, 2), np.nan_to_num(rows, posinf=0.0, neginf=0.0))
        # A step that would remove a tiny share of the cost is far inside the estimate's own error.
        settled |= (costs(explained) <= 1e-5 * costs(rows)) | (length < 1e-3)
        if settled.all():
            break
        trial = unknowns - (length * ~settled)[:, None] * apply(inverse, explained)
        trial_rows = residual(trial)
        better = costs(trial_rows) < costs(rows)
        unknowns = np.where(better[:, None], trial, unknowns)
        rows = np.where(better[:, None], trial_rows, rows)
        length = np.where(better, np.minimum(1, 2 * length), length / 4)
    return unknowns
