"""Telling white noise from smooth motion on a group.

Differences of any order keep white noise at full size. Whatever still shrinks as the order rises is
signal.
"""

from collections.abc import Sequence

import numpy as np

from llpnn.geometry.group import Group, Vector
from llpnn.white_noise import noise_level


def white_noise(group: Group, times: Sequence[np.ndarray], series: Sequence[np.ndarray]) -> Vector:
    """The noise level of each component of a series of poses, or of vectors, pooled by kind."""
    order = min(14, int(np.median([len(clock) for clock in times])) - 1)
    if order < 8:  # fewer samples cannot tell quick motion from noise
        return np.zeros(group.dim)

    def components(samples: np.ndarray, changes: np.ndarray) -> Vector:
        """The change of a pose is measured in the body frame."""
        return group.vee(group.relative(samples, changes)) if changes.ndim > 2 else changes

    coarse, fine = (
        pool(group, noise_level(series, k, times=times, robust=True, components=components))
        for k in (order - order // 3, order)
    )
    return np.where(fine > 0.7 * coarse, fine, 0.0)


def pool(group: Group, levels: Vector) -> Vector:
    """The RMS level over the components of each kind."""
    kinds = np.array(group.kinds)
    same = kinds[:, None] == kinds
    return np.sqrt(levels**2 @ same / same.sum(axis=0))
