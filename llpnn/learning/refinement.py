"""The last step of a noisy fit: maximum likelihood through the dynamics, for law and sensor.

The balance law reads the momentum off noisy poses, which costs it precision and biases it by the
square of the noise. From its answer, a few Gauss-Newton steps on rollouts remove both.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from llpnn import parallel
from llpnn.data.roughness import pool
from llpnn.data.sensor import Sensor
from llpnn.data.trajectories import Trajectories
from llpnn.geometry.group import apply
from llpnn.learning import weights
from llpnn.learning.gauss_newton import Unknowns, costs, factor
from llpnn.learning.kinematics import significant
from llpnn.learning.likelihood import OUTLYING, NoiseModel
from llpnn.learning.misfit import CHANCE, Misfit, bend
from llpnn.learning.samples import LONG, MOST_SAMPLES, Samples, pieces
from llpnn.learning.shooting import Shooting, Shot, start_from
from llpnn.learning.training import MOST_ROWS, Candidate
from llpnn.mechanics import LLPNN
from llpnn.progress import progress

MOST_STEPS = 12
MOST_WORK = 1e9  # entries of the Jacobian times dim. Larger fits keep the balance law's answer
BIAS_STEP = 0.03  # of the speed: about the most that one step changes a bias by on weak evidence
BATCH = 400_000  # entries of the Jacobian that are in memory at once


@dataclass(frozen=True)
class Trial:
    """A law, a sensor and each piece's unknowns, with the rollouts that they give."""

    shot: Shot
    unknowns: Unknowns
    sensor: Sensor
    owners: np.ndarray  # the trajectory that each piece is from
    noise: NoiseModel

    @property
    def law(self) -> LLPNN:
        return self.shot.law

    @property
    def free(self) -> np.ndarray:
        """Which of the weights and the faults are fitted. A piece's own bias holds the mean too."""
        found = [x for x in self.sensor.found if x != "bias" or self.sensor.biases is None]
        faults = np.pad(self.sensor.entries(*found), (0, len(self.law.active) ** 2))
        return np.append(np.ones(len(weights.flat(self.law)), bool), faults)

    @cached_property
    def misfit(self) -> Misfit:
        return Misfit.of(self.shot, self.noise.speeds)

    @property
    def sizes(self) -> np.ndarray:
        """The mean square of each piece's weighted misses."""
        return costs(self.shot.rows) / np.sum(self.shot.shooting.weights > 0, axis=(1, 2))

    @property
    def variance(self) -> float:
        return float(np.clip(np.median(self.sizes), 1, 1e30))

    @cached_property
    def trust(self) -> np.ndarray:
        """Huber's weight of each piece, so that one that chaos leads astray drags no other."""
        return np.minimum(1, OUTLYING * self.variance / (self.sizes + 1e-300)) ** 2

    @property
    def pooled(self) -> Misfit:
        return self.misfit.pooled(self.trust == 1)

    @cached_property
    def linear(self) -> "Linear":
        shot, own = self.shot, self.sensor.biases is not None
        size = max(1, BATCH // (shot.rows.shape[1] * len(self.free)))
        batches = [slice(first, first + size) for first in range(0, len(self.unknowns), size)]
        parts = list(
            parallel.each(
                lambda some: _linearise(shot[some], self.trust[some], own, self.noise.speeds),
                batches,
            )
        )
        shared = (reduce(np.add, [part[k] for part in parts]) for k in (0, 1))
        return Linear(*shared, *(np.concatenate([part[k] for part in parts]) for k in (2, 3, 4)))

    def step(self, damping: float, free: np.ndarray | None = None) -> np.ndarray:
        free, step = self.free if free is None else free, np.zeros(len(self.free))
        normal = self.linear.normal[np.ix_(free, free)]
        ridge = (
            damping * (np.flatnonzero(free) < len(weights.flat(self.law)))
            + 1e-10 * normal.diagonal()
        )
        step[free] = -np.linalg.solve(normal + np.diag(ridge + 1e-30), self.linear.gradient[free])
        return step

    def moved(self, step: np.ndarray, length: float = 1.0) -> "Trial":
        """The trial after a step of the weights and faults, which the pieces' unknowns follow."""
        shot, flat = self.shot, weights.flat(self.law)
        law, change = weights.with_flat(self.law, flat + step[: len(flat)]), step[len(flat) :]
        change = change[: len(self.sensor.values)]
        unknowns = self.unknowns - length * self.linear.own - self.linear.following @ step
        shooting, samples = shot.shooting, shot.shooting.samples
        if change.any():
            plain = replace(shot, shooting=replace(shooting, weights=np.ones_like(shot.misses)))
            shift = (plain.by_sensor() @ change).reshape(shot.misses.shape)[..., : len(law.active)]
            path = samples.path._replace(velocities=samples.path.velocities - shift)
            shooting = replace(shooting, samples=replace(samples, path=path))
        sensor = self.sensor.shifted(change)
        return replace(self, shot=shooting.shoot(law, unknowns), unknowns=unknowns, sensor=sensor)

    @property
    def bend(self) -> float:
        """How fast what the law omits will grow in a forecast.

        A change of the law in time is alike in all trajectories, so it has a keener test.
        """
        pooled, count = self.pooled, len(self.law.active) ** 2
        ageing = self.free | (np.arange(len(self.free)) >= len(self.free) - count)
        gain = self.linear.gradient @ (self.step(1.0) - self.step(1.0, ageing))
        errors = np.sqrt(pooled.unit * max(gain, 0)) * significant(
            gain / self.variance, count, CHANCE
        )
        return float(np.maximum(pooled.bend, bend(errors, pooled.durations))[0])

    def covariance(self) -> tuple[np.ndarray, Sensor]:
        """The Gauss-Newton matrix of the weights alone, and the sensor with its standard errors."""
        free, count = self.free, len(weights.flat(self.law))
        normal = self.linear.normal / self.variance
        free = free & ((np.arange(len(free)) < count) | (normal.diagonal() > 0))
        normal, faults = normal[np.ix_(free, free)], free[count:][: len(self.sensor.values)]
        errors, prior = self.sensor.errors.copy(), np.arange(len(normal)) < count
        variances = np.linalg.inv(normal + np.diag(prior + 1e-11 * normal.diagonal())).diagonal()
        errors[faults] = np.minimum(errors[faults], np.sqrt(np.abs(variances[count:])))
        sensor, both = replace(self.sensor, errors=errors), normal[count:, :count]
        if sensor.biases is not None:
            own = self.unknowns[:, 2 * self.law.group.dim :] @ self.law.active
            members = self.owners == np.arange(len(sensor.biases))[:, None]
            sensor = sensor.shifted(
                np.zeros_like(errors), members @ own / members.sum(axis=1, keepdims=True)
            )
            if not np.isfinite(sensor.bias_error).any():
                errors[sensor.entries("bias")] = sensor.bias_spread / len(members) ** 0.5
        explained = both.T @ np.linalg.lstsq(normal[count:, count:], both, rcond=1e-12)[0]
        return normal[:count, :count] - explained, sensor


@dataclass(frozen=True)
class Linear:
    """The Gauss-Newton model of a trial, with each piece's unknowns eliminated."""

    normal: (
        np.ndarray
    )  # of the weights, all the faults, and an ageing of the law that is never fitted
    gradient: np.ndarray
    own: Unknowns  # minus the step of each piece's unknowns, if nothing else moves
    following: np.ndarray  # minus its derivative by the shared step
    own_gains: np.ndarray  # what that step gains, and what a bias of its own would gain besides


def _linearise(
    shot: Shot, trust: np.ndarray, own_bias: bool, speeds: np.ndarray
) -> tuple[np.ndarray, ...]:
    states = 2 * shot.law.group.dim
    own = shot.by_unknowns()
    # A nearly steady spin cannot tell its bias from its momentum. These rows hold it back.
    brake = np.eye(own.shape[2])[states:] / (BIAS_STEP * speeds[:, None])
    basis, inverse = factor(np.hstack([own, np.broadcast_to(brake, (len(own), *brake.shape))]))
    basis = basis[:, : own.shape[1]]
    rows = np.nan_to_num(shot.rows, posinf=0, neginf=0)
    explained = apply(basis.mT, rows)
    kept = basis.shape[2] if own_bias else states
    gains = np.column_stack([costs(explained[:, :kept]), costs(explained[:, kept:])])
    basis, inverse, explained = basis[..., :kept], inverse[..., :kept], explained[:, :kept]
    shared = np.nan_to_num(
        np.dstack([shot.by_weights(), shot.by_sensor(), shot.by_ageing()]), copy=False
    )
    coupling, root = basis.mT @ shared, np.sqrt(trust)[:, None]
    shared -= basis @ coupling
    shared = (shared * root[..., None]).reshape(rows.size, -1)
    inverse[trust == 0] = 0  # a rollout that blew up says nothing
    steps = apply(inverse, explained), inverse @ coupling
    return shared.T @ shared, (rows * root).ravel() @ shared, *steps, gains * trust[:, None]


def refine(data: Trajectories, best: Candidate, sensor: Sensor, *, seek_bias: bool) -> Trial | None:
    """The best trial from a candidate of the `pieces` of `data`.

    None if that is too much work, or if the candidate's rollouts blow up.
    """
    law, noise, cuts = best.law, best.evidence.noise, pieces(data)
    rows = min(sum(map(len, data.times)), MOST_ROWS / len(law.active)) * (
        len(law.active) + law.group.dim
    )
    if (
        rows * (len(weights.flat(law)) + 5 * law.group.dim + len(law.active) ** 2) * law.group.dim
        > MOST_WORK
    ):
        return None
    trial = _trial(data, cuts, law, noise, sensor, start_from(law, best.constants))
    if not np.median(trial.sizes) < np.inf:
        return None
    trial = _descend(trial)
    for _ in range(3):
        if (noise := _tracker_noise(trial)) is trial.noise:
            break
        trial = _descend(_trial(data, cuts, trial.law, noise, sensor, trial.unknowns))
    if seek_bias and sensor.biases is None:
        trial = _with_bias(trial)
    if (
        (longer := pieces(data, LONG)) != cuts
        and follows(trial)
        and trial.sensor.found == sensor.found
    ):
        # Now that the law is close, rollouts stay near the data for longer, which adds precision.
        ends = [(j, cut.stop) for j, cut in cuts]
        unknowns = trial.unknowns[[ends.index((j, cut.stop)) for j, cut in longer]]
        whole = _descend(_trial(data, longer, trial.law, trial.noise, sensor, unknowns))
        trial = whole if follows(whole) and not whole.pooled.shows[0] else trial
    return trial


def follows(trial: Trial) -> bool:
    """Whether the typical rollout misses its data by little more than the noise."""
    return bool(np.median(trial.misfit.total / (trial.misfit.expected + 1e-300)) < 1.5**2)


def _tracker_noise(trial: Trial) -> NoiseModel:
    """A slow tracker's noise shows best in the misses, so its first estimate may need replacing."""
    shot, noise, size = trial.shot, trial.noise, len(trial.law.active)
    samples = shot.shooting.samples
    posed = samples.measured[..., 0] & samples.used
    if not (
        4 * len(samples) < posed.sum() < samples.used.sum() / 2 and np.isfinite(shot.rows).all()
    ):
        return noise
    misses = shot.misses[posed][:, size:] / shot.shooting.weights[posed][:, size:]
    level = (
        pool(trial.law.group, np.sum(misses**2, 0) ** 0.5) / (len(misses) - 2 * len(samples)) ** 0.5
    )
    if np.allclose(level, noise.instruments.pose, rtol=0.15, atol=0):
        return noise
    return replace(noise, instruments=replace(noise.instruments, pose=level))


def _trial(
    data: Trajectories,
    cuts: list[tuple[int, slice]],
    law: LLPNN,
    noise: NoiseModel,
    sensor: Sensor,
    unknowns: Unknowns,
) -> Trial:
    most = min(MOST_SAMPLES, max(5, MOST_ROWS // len(law.active) // len(cuts)))
    samples = Samples.of(data.select(cuts), law, noise.speeds, most)
    white = noise.instruments.velocity.any()  # then the balance law's misfit says nothing here
    shooting = Shooting.of(law, samples, replace(noise, law_error=noise.law_error * (not white)))
    owners = np.array([j for j, _ in cuts])
    return Trial(shooting.shoot(law, unknowns), unknowns, sensor, owners, noise)


def _descend(trial: Trial) -> Trial:
    """Levenberg-Marquardt, until a step would gain far less than the unknowns gain from noise."""
    count = len(weights.flat(trial.law))
    damping = 1e-7 * np.trace(trial.linear.normal[:count, :count]) / count + 1
    for _ in progress("Refining", range(MOST_STEPS)):
        alive = trial.trust > 0
        before = costs(trial.shot.rows)[alive] @ trial.trust[alive]
        variance = trial.variance
        gain = trial.linear.own_gains[:, 0].sum() - trial.linear.gradient @ trial.step(damping)
        if not gain > variance * max(count, len(trial.unknowns)) / 4 + 0.02 * before * (
            variance > 2
        ):
            break
        for length in (1, 1, 0.5, 0.1):
            moved = trial.moved(trial.step(damping), length)
            after = np.minimum(costs(moved.shot.rows), 2 * costs(trial.shot.rows))
            if after[alive] @ trial.trust[alive] < before:
                break
            damping *= 100
        else:
            break
        trial, damping = moved, max(1.0, damping / 10)
    return trial


def _with_bias(trial: Trial) -> Trial:
    """With rates alone only the dynamics show a bias: one for all recordings, or one for each."""
    sensor, size = trial.sensor, len(trial.law.active)
    shared = replace(sensor, found=("bias",))
    each = replace(shared, biases=np.tile(sensor.bias, (trial.owners.max() + 1, 1)))
    for rival in [shared] * (not sensor.found) + [each] * (len(each.biases) > 1):  # type: ignore
        if rival is shared:
            free = replace(trial, sensor=shared).free
            gain, unknowns = trial.linear.gradient @ (trial.step(1.0) - trial.step(1.0, free)), size
        else:
            gain, unknowns = trial.linear.own_gains[:, 1].sum(), size * len(trial.unknowns)
        if significant(gain / trial.variance, unknowns):
            biased = _descend(replace(trial, sensor=rival))
            # So many biases mimic some of any force. They are believed only if nothing is left.
            mended = trial.pooled.mended_by(biased.pooled)[0]
            if mended and (rival is shared or not biased.bend):
                trial = biased
    return trial
