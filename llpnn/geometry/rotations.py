"""Closed forms shared by the groups that contain rotations, exact at zero angle."""

from math import factorial
from typing import Any

import numpy as np
from jaxtyping import Float

from llpnn.geometry.group import Pose, namespace


def rotation_series(spin: Pose, shift: int) -> Pose:
    """Σₖ Wᵏ/(k + shift)! for a skew 2×2 or 3×3 matrix W.

    Shift 0 is the rotation exp(W), by Rodrigues' formula. Shift 1 is its average along the way.
    """
    xp = namespace(spin)
    square = xp.sum(spin**2, axis=(-2, -1), keepdims=True) / 2
    small = square < 0.1
    # Both branches of `where` are differentiated, so each gets an argument that is safe for it.
    angle, tiny = xp.sqrt(xp.where(small, 1.0, square)), xp.where(small, square, 0.0)
    sinc = xp.sin(angle) / angle
    closed = [sinc, (1 - xp.cos(angle)) / angle**2, (1 - sinc) / angle**2]

    def series(i: int) -> Any:
        total: Any = 0
        for k in reversed(range(7)):  # Horner's rule
            total = 1 / factorial(2 * k + i + 1) - tiny * total
        return total

    first, second = (xp.where(small, series(i), closed[i]) for i in (shift, shift + 1))
    return xp.broadcast_to(xp.eye(spin.shape[-1]), spin.shape) + first * spin + second * spin @ spin


def nearest_rotation(matrix: Pose) -> tuple[Pose, Float[Any, "*batch"]]:
    """The rotation nearest to an almost orthogonal matrix, and the matrix's defect."""
    eye = np.eye(matrix.shape[-1])
    defect = np.abs(matrix.swapaxes(-1, -2) @ matrix - eye).max(axis=(-2, -1))
    defect = np.where(np.linalg.det(matrix) > 0, defect, np.inf)
    if 1e-14 < defect.max(initial=0) < 0.5:
        for _ in range(4):  # Newton-Schulz: each pass squares the defect
            matrix = matrix @ (3 * eye - matrix.swapaxes(-1, -2) @ matrix) / 2
    return matrix, defect
