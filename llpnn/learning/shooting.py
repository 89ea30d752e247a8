"""Fitting a window through the dynamics: integrate back from its end, and compare everything.

Noether's law passes each pose's noise straight into the momentum. A rollout ties the samples
together, so it averages that noise away, but only as far as the law can be trusted.
"""

from dataclasses import dataclass

import numpy as np

from llpnn.geometry.group import Vector
from llpnn.geometry.integrate import integrate
from llpnn.geometry.steps import State
from llpnn.learning.gauss_newton import Rows, Unknowns
from llpnn.learning.likelihood import PRECISION, NoiseModel
from llpnn.learning.samples import Samples
from llpnn.mechanics import LLPNN
from llpnn.mechanics.rollout import step_control


@dataclass(frozen=True)
class Shooting:
    """The unknowns of each window are its last momentum, and δ in its true last pose g exp(δ)."""

    law: LLPNN
    samples: Samples
    guess: Vector  # the last observed velocities
    velocity_weights: np.ndarray
    pose_weights: np.ndarray
    row_noise: np.ndarray  # the standard deviation of each weighted residual

    @staticmethod
    def of(
        law: LLPNN, samples: Samples, guess: Vector, model: NoiseModel, derived: str | None
    ) -> "Shooting":
        active, noise, floor = law.active, model.instruments, PRECISION * model.speeds
        velocity = np.sqrt(active**2 @ noise.velocity**2 + np.diag(model.law_error) + floor**2)
        # Even exact positions are matched only as well as the velocities that lead to them.
        step = np.max(-samples.elapsed[:, 0] / np.maximum(samples.used.sum(axis=1) - 1, 1))
        pose = np.maximum(noise.pose, (step or 1.0) * np.maximum(noise.velocity, velocity.min()))
        # A derived channel repeats the measured one, and must not be counted twice.
        weights = (derived != "velocities") / velocity, (derived != "poses") / pose
        row_noise = np.tile(
            np.append(np.ones(len(active)), noise.pose / pose), samples.used.shape[1]
        )
        return Shooting(law, samples, guess, *weights, row_noise)

    def residual(self, unknowns: Unknowns) -> Rows:
        return self._compare(unknowns[:, None])[0][:, 0]

    def jacobian(self, unknowns: Unknowns) -> np.ndarray:
        """By the momentum from nudged rollouts, which need no new compilation; by δ exactly."""
        group, dim = self.law.group, self.law.group.dim
        nudge = 1e-6 * np.linalg.norm(unknowns[:, :dim], axis=1)[:, None, None] + 1e-30
        rows, poses = self._compare(unknowns[:, None] + nudge * np.eye(dim + 1, 2 * dim, -1))
        by_momentum = ((rows[:, 1:] - rows[:, :1]) / nudge).swapaxes(1, 2)
        by_pose = self.pose_weights[:, None] * group.Ad_matrix(group.inverse(poses[:, 0]))
        by_pose = np.pad(by_pose, ((0, 0), (0, 0), (len(self.law.active), 0), (0, 0)))
        by_pose = (by_pose * self.samples.used[..., None, None]).reshape(by_momentum.shape)
        return np.concatenate([by_momentum, by_pose], axis=2)

    def _compare(self, unknowns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Residuals and model poses for unknowns of shape (window, variant, 2 dim)."""
        law, samples, (count, variants, _) = self.law, self.samples, unknowns.shape
        group, path = law.group, samples.path
        momenta, offsets = np.split(unknowns.reshape(count * variants, -1), 2, axis=1)
        start = State(group.exp(offsets), np.repeat(self.guess, variants, axis=0), momenta)
        elapsed = np.repeat(samples.elapsed[:, ::-1], variants, axis=0)
        poses, velocities, _ = (
            part[:, ::-1].reshape(count, variants, *part.shape[1:])
            for part in integrate(law, start, elapsed, step_control(law))
        )
        velocity_miss = velocities @ law.active.T - path.velocities[:, None]
        pose_miss = group.vee(group.relative(path.poses[:, None], poses) - group.identity)
        rows = [velocity_miss * self.velocity_weights, pose_miss * self.pose_weights]
        used = samples.used[:, None, :, None]
        return (np.concatenate(rows, axis=-1) * used).reshape(count, variants, -1), poses
