"""The inertia of a learned law, and the changes of momentum that no observation can see."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from jaxtyping import Float

from llpnn.geometry.group import Group
from llpnn.learning import jacobian, tiles, weights
from llpnn.learning.directions import free_shifts
from llpnn.learning.gauss_newton import minimise
from llpnn.learning.samples import Samples
from llpnn.mechanics import LLPNN
from llpnn.mechanics.balance import Constants, velocity_miss

Matrix = Float[np.ndarray, "active active"]
Active = Float[np.ndarray, " active"]
MOST_CHANGE = 100  # between a moment at rest and its average. Beyond that, rest is singular


def average_inertia(law: LLPNN, samples: Samples, constants: Constants) -> tuple[Matrix, Active]:
    """The inverse of the samples' mean Hessian of h; and with it, μ ≈ inertia ξ + offset."""
    momenta = jacobian.momenta(law, samples, constants)[samples.used]
    velocities = samples.path.velocities[samples.used]
    inertia = _symmetric(np.linalg.inv(jacobian.compliance(law, momenta, velocities).mean(axis=0)))
    return inertia, np.mean(momenta - velocities @ inertia, axis=0)


@dataclass(frozen=True)
class Rest:
    """Where the active velocity is zero: the inertia there, and the momentum, with their errors."""

    inertia: Matrix
    momentum: Active
    inertia_error: float  # relative, and apart from the scales that are free
    momentum_error: Active


def find_rest(law: LLPNN, average: Matrix, guess: Active, draws: np.ndarray) -> Rest | None:
    """None if no momentum near `guess` is at rest, or if the Hessian of h is singular there."""
    still = np.zeros((1, len(guess)))

    def velocity(law: LLPNN, momentum: np.ndarray) -> np.ndarray:
        return tiles.each(velocity_miss, law.energy, momentum, still)

    momentum = minimise(
        lambda mu: velocity(law, mu), lambda mu: jacobian.compliance(law, mu, still), guess[None]
    )
    compliance = jacobian.compliance(law, momentum, still)[0]
    ratios = np.linalg.eigvals(np.nan_to_num(average @ compliance, posinf=0, neginf=0)).real
    if not ((ratios > 1 / MOST_CHANGE) & (ratios < MOST_CHANGE)).all():
        return None
    inertia, shifts, changes = _symmetric(np.linalg.inv(compliance)), [], []
    if np.abs(velocity(law, momentum)).max() > 1e-6 * np.abs(velocity(law, momentum + 1)).max():
        return None
    tiny = min(1, 1e-6 / np.abs(draws).max())  # keeps the response linear
    for draw in draws:
        other = weights.with_flat(law, weights.flat(law) + tiny * draw)
        shifts.append((velocity(law, momentum) - velocity(other, momentum))[0] @ inertia)
        changed = jacobian.compliance(other, momentum + shifts[-1], still)[0]
        changes.append((inertia @ (changed - compliance)).diagonal())
    scales = independent_parts(law.group, law.active, inertia) @ (law.active**2).T
    shapes = changes - changes @ np.linalg.pinv(scales) @ scales
    errors = [np.sqrt(np.mean(np.square(x), axis=0)) / tiny for x in (shapes, shifts)]
    return Rest(inertia, momentum[0], float(errors[0].max()), errors[1])


def align(
    group: Group,
    active: np.ndarray,
    inertia: Matrix,
    momenta: np.ndarray,
    known: np.ndarray,
    using: Any,
) -> np.ndarray:
    """Fit one scale for each part that interacts with no other, and the shifts that are free."""
    parts, shifts = independent_parts(group, active, inertia), free_shifts(group)

    def design(values: np.ndarray) -> np.ndarray:
        flat = values.reshape(-1, group.dim, 1)
        shifted = np.broadcast_to(shifts.T, (len(flat), *shifts.T.shape))
        return np.concatenate([flat * parts.T, shifted], axis=2)

    learned, target = momenta[..., using, :], known[..., using, :].reshape(-1, group.dim)
    finite = np.isfinite(learned).all(axis=-1).ravel()
    keep = np.flatnonzero(finite)[:: 1 + len(finite) // 5000]
    rows = design(learned.reshape(-1, group.dim)[keep])
    change = np.linalg.lstsq(rows.reshape(-1, rows.shape[-1]), target[keep].ravel())[0]
    return momenta * (change[: len(parts)] @ parts) + change[len(parts) :] @ shifts


def independent_parts(group: Group, active: np.ndarray, inertia: Matrix) -> np.ndarray:
    """One row of zeros and ones for each set of components that has a scale of its own."""
    bracketed = np.abs(group.structure_constants) > 1e-9
    coupling = np.abs(active.T @ inertia @ active)
    sizes = np.sqrt(np.diag(coupling))
    links = (
        bracketed.any(axis=0) | bracketed.any(axis=2) | (coupling > 0.02 * np.outer(sizes, sizes))
    )
    count, labels = scipy.sparse.csgraph.connected_components(links, directed=False)
    return (labels == np.arange(count)[:, None]).astype(float)


def _symmetric(matrix: Matrix) -> Matrix:
    return (matrix + matrix.T) / 2
