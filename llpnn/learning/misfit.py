"""What a rollout's misses say about the forces that the law omits.

White noise averages out over a few samples. What does not is the law's own error, which shows long
before it raises the total misfit.
"""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from llpnn.learning.gauss_newton import significant
from llpnn.learning.shooting import Shot

BLOCK = 8  # samples
CHANCE = 1e-3  # that noise alone widens a band
# An omitted torque makes an error a t². A fit over a time T takes up all but a T²/√180 of it.
BEND = 180**0.5
Each = Float[np.ndarray, " trajectory"]


@dataclass(frozen=True)
class Misfit:
    """Sums of squares of each trajectory's weighted misses, and what noise would make them."""

    total: Each
    expected: Each
    smooth: Each  # of the means over blocks
    freedom: Each  # its expected value
    relative: Each  # the mean square of the smooth part beyond the noise, as a share of the motion
    durations: Each
    unit: Each  # the mean square of the noise, as a share of the motion, over the count of rows

    @staticmethod
    def of(shot: Shot, speeds: np.ndarray) -> "Misfit":
        group, shooting = shot.law.group, shot.shooting
        # Exact positions have no noise to be compared with, and feel the passive velocities' error.
        noisy = np.append(np.ones(len(speeds), bool), shooting.noise[len(speeds) :] > 0)
        counted = (shooting.weights > 0) & noisy
        misses = np.nan_to_num(shot.misses, nan=1e6).clip(-1e9, 1e9) * counted
        starts = np.arange(0, misses.shape[1], BLOCK)
        sums, counts = (np.add.reduceat(x, starts, axis=1) for x in (misses, counted * 1.0))
        smooth, blocks = np.sum(sums**2 / np.maximum(counts, 1), axis=1), np.sum(counts > 0, axis=1)
        total, rows = np.sum(misses**2, axis=1), counts.sum(axis=1)
        fitted = group.dim * (1 + counted[:, :, len(speeds) :].any(axis=(1, 2)))
        fitted *= (counted == (shooting.weights > 0)).all(axis=(1, 2))  # else positions fix them
        left = np.maximum(1 - fitted / np.maximum(blocks.sum(axis=1), 1), 0.1)[:, None]
        # The noise level is itself an estimate, which the scatter within the blocks corrects.
        within = (total - smooth).sum(axis=0) / np.maximum((rows - blocks).sum(axis=0), 1)
        variance = np.clip(within, 1, 1.25)[None]

        weights = shooting.weights.max(axis=1)
        turning = np.array(group.kinds) != "translation"
        units = np.append(1 / speeds, turning) / np.where(weights > 0, weights, np.inf)
        beyond = (smooth - variance * left * blocks) / np.maximum(rows, 1) * units**2
        relative = beyond.sum(axis=1) / np.maximum(np.sum(rows * units > 0, axis=1), 1)
        shares = np.sum(counted * (shooting.noise * shooting.weights) ** 2, axis=(1, 2))
        return Misfit(
            total.sum(axis=1),
            shares * np.maximum(1 - fitted / np.maximum(rows.sum(axis=1), 1), 0),
            np.sum(smooth / variance, axis=1),
            np.sum(left * blocks, axis=1),
            relative,
            -shooting.samples.elapsed[:, 0],
            np.sum(rows * units**2, axis=1) / np.maximum(rows.sum(axis=1), 1) ** 2,
        )

    def pooled(self, members: np.ndarray) -> "Misfit":
        """Some of the trajectories, as one."""
        fields = {name: np.sum(x[members], keepdims=True) for name, x in vars(self).items()}
        for name, power in [("relative", 1), ("durations", 1), ("unit", 2)]:
            fields[name] = fields[name] / max(1, members.sum()) ** power
        return Misfit(**fields)

    @property
    def shows(self) -> np.ndarray:
        """Whether there is more in the smooth part than noise."""
        return significant(self.smooth, self.freedom, CHANCE)

    def mended_by(self, other: "Misfit") -> np.ndarray:
        """Whether `other` leaves only noise, or under half of the error that is beyond it here."""
        return ~other.shows | (other.smooth - other.freedom < (self.smooth - self.freedom) / 4)

    @property
    def bend(self) -> Each:
        return bend(np.sqrt(np.maximum(self.relative, 0)) * self.shows, self.durations)


def bend(errors: np.ndarray, durations: np.ndarray) -> np.ndarray:
    """The relative error of a forecast per squared time, given what is left in a fit."""
    return BEND * errors / np.where(durations > 0, durations, np.inf) ** 2
