"""Finding single samples that no smooth motion passes through."""

from collections.abc import Sequence

import numpy as np

from llpnn.white_noise import noise_level

NEIGHBOURS, DEGREE = 14, 7  # of the polynomial that predicts a sample
FAR = 5.5  # standard deviations, which normal noise passes once in 30 million samples
LEAST = 1e-4  # of a column's spread: the noise that even exact data is allowed
ORDER = 6  # of the differences that say where to look


def find_spikes(times: Sequence[np.ndarray], series: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Which samples of each array (time, ...) are spikes."""
    spikes = [np.zeros(len(clock), bool) for clock in times]
    long = [j for j, clock in enumerate(times) if len(clock) > 2 * NEIGHBOURS]
    if not long:
        return spikes
    clocks, values = [times[j] for j in long], [series[j].reshape(len(times[j]), -1) for j in long]
    noise = noise_level(values, ORDER + 2, times=clocks, robust=True)
    noise *= series[0].ndim - 1  # the noise in a matrix's entry peaks at twice its usual size
    spread = np.sqrt(np.mean([x.var(axis=0) for x in values], axis=0))
    scale = np.maximum(noise, LEAST * np.maximum(spread, LEAST * spread.max())) + 1e-300

    clock, joined = np.concatenate(clocks), np.concatenate(values) / scale
    owners = np.repeat(long, [len(t) for t in clocks])
    suspects = np.concatenate(
        [_rough(t, x / scale) for t, x in zip(clocks, values, strict=True)]
    ).nonzero()[0]
    found = np.zeros(len(clock), bool)
    for _ in range(4):  # a spike spoils the prediction of its neighbours, so the worst go first
        misses = np.zeros(len(clock))
        # Two spikes in a row hide each other, so each neighbour is also left out in turn.
        tries = [_misses(clock, joined, owners, found, suspects, k)[0] for k in (-1, 0, 1)]
        misses[suspects] = np.max(tries, axis=0)
        nearby = np.lib.stride_tricks.sliding_window_view(np.pad(misses, ORDER), 2 * ORDER + 1)
        worst = (misses[suspects] > FAR) & (misses[suspects] == nearby[suspects].max(axis=1))
        found[suspects[worst]] = True
        suspects = suspects[~worst & (nearby[suspects].max(axis=1) > FAR)]
    # Motion that is too quick for the polynomial misses it too, but so do the samples around it.
    misses, others, converged = _misses(clock, joined, owners, found, found.nonzero()[0])
    found[found] = converged & (misses > FAR) & ((others < 2) | (misses > 50 * others))
    for j, part in zip(long, np.split(found, np.cumsum([len(t) for t in clocks])), strict=False):
        spikes[j] = part
    return spikes


def _rough(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The samples that a difference above the noise draws on. It barely feels the outermost."""
    for order in range(1, ORDER + 1):
        values = np.diff(values, axis=0) * order / (times[order:] - times[:-order])[:, None]
    sizes = np.abs(values).max(axis=1) * ((times[ORDER:] - times[:-ORDER]) / ORDER) ** ORDER
    rough = np.convolve(sizes > 4 * 924**0.5, np.ones(ORDER + 1)) > 0  # 924 = Σ binomials²
    rough[[0, 1, -2, -1]] = True
    return rough


def _misses(
    times: np.ndarray,
    values: np.ndarray,
    owners: np.ndarray,
    skip: np.ndarray,
    at: np.ndarray,
    also: int = 0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How far each sample is from its neighbours' polynomial, and how far they are, in noises.

    Also whether the miss is well above the polynomial's last terms, and so above its own error.
    """
    kept = np.flatnonzero(~skip)
    first, last = (np.searchsorted(owners[kept], owners[at], side) for side in ("left", "right"))
    start = np.clip(np.searchsorted(kept, at) - NEIGHBOURS // 2, first, last - NEIGHBOURS - 1)
    around = kept[start[:, None] + np.arange(NEIGHBOURS + 1)]
    lags = times[around] - times[at, None]
    powers = np.polynomial.legendre.legvander
    middle, half = lags.mean(axis=1, keepdims=True), np.ptp(lags, axis=1, keepdims=True) / 2
    others = ((around != at[:, None]) & (around != at[:, None] + also))[..., None]
    q, r = np.linalg.qr(powers((lags - middle) / half, DEGREE) * others)
    shares = np.linalg.solve(r.mT, powers(-middle / half, DEGREE).mT).mT
    seen = (values[around] - values[at, None]) * others
    terms = shares.mT * (q.mT @ seen)  # of the prediction, by degree
    misses = np.abs(terms.sum(axis=1)).max(axis=1)
    converged = misses > 2 * np.abs(terms[:, -2:]).sum(axis=1).max(axis=1)
    left = np.sum((seen - q @ (q.mT @ seen)) ** 2, axis=1).max(axis=1)
    spread = np.sqrt(1 + np.sum(shares**2, axis=(1, 2)))
    return misses / spread, np.sqrt(left / (NEIGHBOURS - DEGREE - 1)), converged
