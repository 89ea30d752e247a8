"""The best quadratic model, from linear algebra alone (section 3.3)."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy.linalg import eigh

from llpnn.geometry.casimirs import symmetric_basis
from llpnn.learning.constants import linear_constants
from llpnn.mechanics import Path
from llpnn.mechanics.balance import Constants

Matrix = Float[np.ndarray, "active active"]


@dataclass(frozen=True)
class WarmStart:
    """μ = inertia ξ + offset on the active components, and each trajectory's Noether constant."""

    inertia: Matrix
    offset: Float[np.ndarray, " active"] | None  # None where no offset is to be learned
    constants: Constants


def warm_start(
    path: Path, trains: np.ndarray, offsets: np.ndarray, *, trace: bool = False
) -> WarmStart:
    """Solve B ξᵢ + c = Ad*_gᵢ p₀ by least squares, with c in the span of the rows `offsets`.

    Only the trajectories marked in `trains` shape B and c.

    The equations are homogeneous, so something must fix the scale. The paper's tr B = 1 (`trace`)
    fixes one scale, but factors that do not interact have one each. The default rewards
    log |det B| instead, which keeps every one of them away from zero.
    """
    size = path.velocities.shape[-1]
    speeds = np.sqrt(np.mean(path.velocities[path.used] ** 2, axis=0))
    scale = np.ones(size) if trace else speeds
    basis = symmetric_basis(size)
    normal = np.zeros((len(basis) + len(offsets),) * 2)
    for used, velocities, coadjoint in zip(
        path.used[trains], path.velocities[trains], path.coadjoint[trains], strict=True
    ):
        shifts = np.broadcast_to(offsets.T * scale[:, None], (used.sum(), size, len(offsets)))
        design = np.concatenate(
            [np.tensordot(velocities[used] / scale, basis.T, 1), shifts], axis=2
        )
        design = design.reshape(-1, len(normal))
        explained = (coadjoint[used] * scale[:, None]).reshape(len(design), -1)
        left = design - explained @ np.linalg.lstsq(explained, design, rcond=1e-12)[0]
        normal += left.T @ left / path.used.sum()

    count = len(basis)
    to_offset = -np.linalg.pinv(normal[count:, count:], rcond=1e-9) @ normal[count:, :count]
    normal = normal[:count, :count] + normal[:count, count:] @ to_offset
    entries = _trace_one(normal, basis) if trace else _largest_determinant(normal, basis)
    inertia = np.tensordot(entries, basis, 1) / np.outer(scale, scale)
    offset = to_offset @ entries @ offsets
    if not trace:
        largest = np.abs(np.linalg.eigvalsh(inertia)).max()
        inertia, offset = inertia / largest, offset / largest
    momenta = path.velocities @ inertia + offset
    constants = linear_constants(path, momenta, scale)
    return WarmStart(inertia, offset if len(offsets) else None, constants)


def _trace_one(normal: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Minimise b·Nb subject to tr B = 1, by the Karush-Kuhn-Tucker system."""
    traces = np.trace(basis, axis1=1, axis2=2)[None]
    system = np.block([[normal, traces.T], [traces, np.zeros((1, 1))]])
    return np.linalg.lstsq(system, np.eye(len(system))[-1])[0][:-1]


def _largest_determinant(normal: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Minimise ½ b·Nb − log |det B| by Newton's method.

    No step crosses det B = 0, so the search starts from each likely signature: the identity, the
    KKT solution, and the direction of least residual.
    """
    size, norms = basis.shape[-1], np.sum(basis**2, axis=(1, 2))
    normal = normal + 1e-7 * np.diag(norms)
    identity = np.trace(basis, axis1=1, axis2=2)
    starts = [identity, _trace_one(normal, basis), eigh(normal, np.diag(norms))[1][:, 0]]

    def cost(entries: np.ndarray) -> float:
        return (
            entries @ normal @ entries / 2 - np.linalg.slogdet(np.tensordot(entries, basis, 1))[1]
        )

    def descend(entries: np.ndarray) -> np.ndarray:
        entries = entries * np.sqrt(size / (entries @ normal @ entries))
        for _ in range(100):
            values, axes = np.linalg.eigh(np.tensordot(entries, basis, 1))
            root = axes / np.sqrt(np.abs(values))
            turned = root.T @ basis @ root
            gradient = normal @ entries - np.diagonal(turned, axis1=1, axis2=2) @ np.sign(values)
            flat = turned.reshape(len(basis), -1)
            step = np.linalg.lstsq(normal + flat @ flat.T, gradient, rcond=1e-14)[0]
            decrement = np.sqrt(abs(gradient @ step))
            entries = entries - step / (1 + decrement)
            if decrement < 1e-6:
                break
        return entries

    def negatives(entries: np.ndarray) -> int:
        count = int(np.sum(np.linalg.eigvalsh(np.tensordot(entries, basis, 1)) < 0))
        return min(count, size - count)

    best = descend(identity)
    for start in starts[1:]:
        # An indefinite inertia has to earn its place: one toss often fits either sign of a part.
        if negatives(start) and np.isfinite(cost(start)):
            best = min(best, descend(start), key=lambda b: cost(b) + 0.5 * bool(negatives(b)))
    return best * np.sign(identity @ best) / np.abs(best).max()
