"""Fitting through the dynamics: integrate back from each trajectory's end, and compare everything.

Noether's law passes each pose's noise straight into the momentum. A rollout ties the samples
together, so it averages that noise away, but only as far as the law can be trusted.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy
from jaxtyping import Float

from llpnn.data.sensor import effects
from llpnn.geometry.group import Vector, apply
from llpnn.geometry.integrate import integrate
from llpnn.geometry.quadrature import Quadrature
from llpnn.geometry.steps import State
from llpnn.learning import jacobian
from llpnn.learning.gauss_newton import Rows, Unknowns
from llpnn.learning.likelihood import PRECISION, NoiseModel
from llpnn.learning.samples import Columns, Samples
from llpnn.mechanics import LLPNN, Path
from llpnn.mechanics.balance import integrated
from llpnn.mechanics.rollout import step_control

BLOWN = 30  # times the fastest observed velocity: a rollout that has left its data for good


@dataclass(frozen=True)
class Shooting:
    """What a rollout is compared with. A sample's channels are its active velocities and its pose.

    The unknowns of each trajectory are its last momentum, δ in its true last pose g exp(δ), and a
    bias of its own on the active velocities.
    """

    samples: Samples
    weights: Float[np.ndarray, "trajectory sample channel"]
    noise: Float[np.ndarray, " channel"]  # the instruments' standard deviations

    @staticmethod
    def of(law: LLPNN, samples: Samples, model: NoiseModel, slack: float = 0.0) -> "Shooting":
        """No position is trusted beyond `slack`."""
        active, noise, floor = law.active, model.instruments, PRECISION * model.speeds
        white = np.sqrt(active**2 @ noise.velocity**2)
        velocity = np.sqrt(white**2 + np.diag(model.law_error) + floor**2)
        # Even exact positions are matched only as well as the velocities that lead to them.
        step = np.max(-samples.elapsed[:, 0] / np.maximum(samples.used.sum(axis=1) - 1, 1))
        pose = np.maximum(noise.pose, (step or 1.0) * np.maximum(noise.velocity, velocity.min()))
        pose = np.maximum(pose, slack * (np.array(law.group.kinds) == "translation"))
        # What was derived or filled in repeats a measurement, and must not be counted twice.
        posed, seen = np.split(samples.measured & samples.used[..., None], 2, axis=2)
        weights = np.dstack([seen / velocity, posed / pose])
        return Shooting(samples, weights, np.append(white, noise.pose))

    def shoot(self, law: LLPNN, unknowns: Unknowns) -> "Shot":
        group, path = law.group, self.samples.path
        momenta, offsets, biases = np.split(unknowns, [group.dim, 2 * group.dim], axis=1)
        guess = law.drift + path.velocities[:, -1] @ law.active
        with np.errstate(all="ignore"):  # a trial step may overflow; its cost then rules it out
            start = State(group.exp(offsets), guess, momenta)
            motion = integrate(law, start, self.samples.elapsed, step_control(law))
            velocity_miss = motion.velocity @ law.active.T + biases[:, None] - path.velocities
            pose_miss = group.vee(group.relative(path.poses, motion.pose) - group.identity)
            misses = np.dstack([velocity_miss, pose_miss]) * self.weights
            lost = ~(np.abs(velocity_miss) < BLOWN * np.abs(path.velocities).max()).all(axis=(1, 2))
        misses[lost] = np.inf
        for part, at_rest in zip(motion, (group.identity, 0, 0), strict=True):
            part[lost] = at_rest  # which keeps the derivatives finite
        return Shot(law, self, motion, misses)


@dataclass(frozen=True)
class Shot:
    """One rollout of each trajectory, its weighted misses, and their derivatives.

    Any change first moves the velocity as the balance law says along the unchanged path. The
    equations of motion, linearised, then say how the path gives way.
    """

    law: LLPNN
    shooting: Shooting
    motion: State
    misses: Float[np.ndarray, "trajectory sample channel"]

    def __getitem__(self, members: Any) -> "Shot":
        old = self.shooting
        shooting = replace(old, samples=old.samples[members], weights=old.weights[members])
        motion = State(*(part[members] for part in self.motion))
        return Shot(self.law, shooting, motion, self.misses[members])

    @property
    def rows(self) -> Rows:
        return self.misses.reshape(len(self.misses), -1)

    def by_unknowns(self) -> jacobian.Jacobian:
        group, size = self.law.group, len(self.law.active)
        by_momentum = self._respond(self._compliances @ self._along.path.coadjoint)
        others = np.zeros((*self.misses.shape, group.dim + size))
        others[:, :, size:, : group.dim] = self._from_end
        others[:, :, :size, group.dim :] = np.eye(size)
        return self._weighted(np.concatenate([by_momentum, others], axis=3))

    def by_weights(self, directions: np.ndarray | None = None) -> jacobian.Jacobian:
        """By each weight of the law, or along each row of `directions`."""
        momenta = self.motion.momentum @ self.law.active.T
        direct = jacobian.by_weights(self.law, self._along, momenta, self._compliances)
        direct = direct if directions is None else direct @ directions.T
        return self._weighted(self._respond(direct.reshape(*momenta.shape, -1)))

    def by_sensor(self) -> jacobian.Jacobian:
        no_pose = (0, 0), (0, 0), (0, self.law.group.dim), (0, 0)
        return self._weighted(np.pad(self.sensor_effects(), no_pose))

    def sensor_effects(self) -> Columns:
        """How each fault would change the active velocities that are read."""
        law, (_, velocity, momentum) = self.law, self.motion
        rate = law.group.ad_star(velocity, momentum)
        if len(law.torques):
            rate = rate + jacobian.torques(law, velocity)
        return law.active @ effects(law.group, velocity, apply(self._full_compliances, rate))

    def by_ageing(self) -> jacobian.Jacobian:
        """By B, if the velocity that belongs to a momentum changed in time as ξ + tBξ."""
        late = self._along.elapsed[..., None] * self._along.path.velocities
        direct = np.einsum("ab,jic->jiabc", np.eye(late.shape[-1]), late)
        return self._weighted(self._respond(direct.reshape(*late.shape, -1)))

    def _weighted(self, columns: np.ndarray) -> jacobian.Jacobian:
        return (self.shooting.weights[..., None] * columns).reshape(*self.rows.shape, -1)

    def _respond(self, direct: Columns) -> np.ndarray:
        """The changes of the velocity and the pose, given δξ along the unchanged path.

        δξ = direct + Hν, where the momentum gives way by ν̇ = ad*_ξ ν + M δξ, and ν ends at zero.
        """
        flow, push = self._flow
        velocities = direct + (self._compliances @ self.law.active @ flow) @ self._running(
            push @ direct
        )
        to_end = self._along.path.coadjoint.mT
        return np.dstack([velocities, self._from_end @ self._running(to_end @ velocities)])

    @cached_property
    def _along(self) -> Samples:
        """The rollout as if it had been observed."""
        samples, (poses, velocities, _) = self.shooting.samples, self.motion
        path = integrated(self.law, Path.of(self.law, samples.elapsed, poses, velocities))
        return replace(samples, path=path).weighted(np.eye(len(self.law.active)))

    @cached_property
    def _from_end(self) -> np.ndarray:
        group = self.law.group
        return group.Ad_matrix(group.inverse(self._along.path.poses))

    @cached_property
    def _compliances(self) -> jacobian.Compliance:
        momenta = self.motion.momentum @ self.law.active.T
        return jacobian.compliance(self.law, momenta, self._along.path.velocities)

    @property
    def _full_compliances(self) -> np.ndarray:
        return self.law.active.T @ self._compliances @ self.law.active

    @cached_property
    def _flow(self) -> tuple[np.ndarray, np.ndarray]:
        """Φ, which solves the equation of ν from the end when `direct` is zero, and Φ⁻¹M."""
        law, (_, velocity, momentum) = self.law, self.motion
        push = law.group.poisson_tensor(momentum)
        if len(law.torques):
            push = push + jacobian.torques(law, velocity, slopes=True)
        rates = law.group.ad_matrix(velocity).mT + push @ self._full_compliances
        early, late = rates[:, :-1], rates[:, 1:]
        h = np.diff(self.shooting.samples.elapsed)[..., None, None]
        magnus = np.diff(self._running(rates), axis=1) + h**2 / 12 * (late @ early - early @ late)
        even = np.eye(law.group.dim) + magnus @ magnus / 12  # Padé's form of the exponential
        steps = np.linalg.solve(even + magnus / 2, even - magnus / 2)
        flow = np.broadcast_to(np.eye(law.group.dim), rates.shape).copy()
        for i in reversed(range(steps.shape[1])):
            flow[:, i] = steps[:, i] @ flow[:, i + 1]
        # Chaos can squeeze Φ flat; that trajectory's derivative is then wrong, but it is finite.
        flow += 1e-14 * np.abs(flow).max(axis=(2, 3), keepdims=True) * np.eye(law.group.dim)
        return flow, np.linalg.solve(flow, push @ law.active.T)

    def _running(self, values: np.ndarray) -> np.ndarray:
        """`Quadrature.from_end` as a sparse product, which is far quicker on many columns."""
        intervals = self._rule @ values.reshape(self._rule.shape[1], -1)
        totals = intervals.reshape(values.shape)
        for i in reversed(range(totals.shape[1] - 1)):
            totals[:, i] += totals[:, i + 1]
        return totals

    @cached_property
    def _rule(self) -> Any:
        around, weights = Quadrature.of(self.shooting.samples.elapsed)
        count, length, points = around.shape
        columns = around + length * np.arange(count)[:, None, None]
        starts = np.arange(0, around.size + 1, points)
        shape = (count * length,) * 2
        return scipy.sparse.csr_array((-weights.ravel(), columns.ravel(), starts), shape)


def start_from(law: LLPNN, momenta: Vector) -> Unknowns:
    return np.pad(momenta, ((0, 0), (0, law.group.dim + len(law.active))))
