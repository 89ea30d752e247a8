"""The size of the white noise on a smooth signal.

A high-order difference of neighbouring samples all but removes the signal. If the squares of its
weights sum to 1, it keeps white noise at full size.
"""

from collections.abc import Callable, Sequence
from math import comb, sqrt

import numpy as np

STENCILS = 4000  # as many uneven differences give a level to about 2%
TRIMMED_SQUARE = 0.4377  # the mean square of a standard normal sample without its largest fifth

Series = Sequence[np.ndarray] | np.ndarray


def noise_level(
    series: Series,
    order: int,
    *,
    times: Series | None = None,
    robust: bool = False,
    components: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None,
) -> np.ndarray:
    """The standard deviation of the noise in each column, from differences of one order.

    Args:
        series: one array (time, columns) for each recording.
        order: higher orders remove quicker motion, and need longer recordings.
        times: one clock for each recording, unless the samples are evenly spaced.
        robust: leave out the largest fifth of the differences, which holds bumps and the fastest
            motion.
        components: for samples that are not vectors. It takes samples and small changes of them,
            and returns the changes as columns.
    """
    centres, changes = _even(series, order) if times is None else _uneven(series, order, times)
    squares = (changes if components is None else components(centres, changes)) ** 2
    if robust:
        squares = np.sort(squares, axis=0)[: max(1, 4 * len(squares) // 5)] / TRIMMED_SQUARE
    return np.sqrt(squares.mean(axis=0))


def _even(series: Series, order: int) -> tuple[np.ndarray, np.ndarray]:
    """The middle sample and the difference of every stencil. The weights are binomial."""
    changes = [np.diff(x, order, axis=0) for x in series]
    centres = [x[order // 2 :][: len(d)] for x, d in zip(series, changes, strict=True)]
    return np.concatenate(centres), np.concatenate(changes) / sqrt(comb(2 * order, order))


def _uneven(series: Series, order: int, times: Series) -> tuple[np.ndarray, np.ndarray]:
    """The same with divided differences. Each stencil has its own weights, so fewer are taken."""
    stride = max(1, sum(map(len, times)) // STENCILS)
    stencils = [np.arange(0, len(t) - order, stride)[:, None] + np.arange(order + 1) for t in times]
    nodes, values = (
        np.concatenate([array[stencil] for array, stencil in zip(arrays, stencils, strict=True)])
        for arrays in (times, series)
    )
    gaps = (nodes[:, :, None] - nodes[:, None]) / np.ptp(nodes, axis=1)[:, None, None]
    weights = 1 / np.prod(gaps + np.eye(order + 1), axis=2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    centres = values[:, order // 2]
    return centres, np.einsum("sk,sk...->s...", weights, values - centres[:, None])
