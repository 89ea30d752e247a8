"""A trained SPS-GAN: sampling motions, and reading off the coordinates that it found."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from llpnn.arguments import require_count
from llpnn.networks import Weights
from llpnn.spsgan.directions import Directions, principal_directions
from llpnn.spsgan.dynamics import Request, Rollout, roll_out
from llpnn.spsgan.observations import Motions, Units, as_recordings, given_or_drawn
from llpnn.spsgan.settings import Settings
from llpnn.spsgan.trajectory_game import TrajectoryGame
from llpnn.storage import Storable

ROLLOUTS = 4096


@dataclass(frozen=True, eq=False)
class Subject(Storable, kind="spsgan_subject"):
    """What a model remembers of one system's data: its units, and the latent time of a frame."""

    units: Units
    step: float
    frames: int
    dt: float


@dataclass(frozen=True, eq=False)
class Context(Storable, kind="spsgan_context"):
    """The units of the inputs or the parameters, and examples to use when a call gives none."""

    units: Units
    examples: np.ndarray


class Generated(NamedTuple):
    """Generated motions in the data's units, with everything behind them.

    `positions` is (motions, frames, coordinates), decoded from the `Rollout` in `latent`. `inputs`
    and `parameters` are None if the model takes none. `condition` is the system information ξ, and
    `step` the latent time between frames.
    """

    positions: Motions
    inputs: Motions | None
    parameters: Float[np.ndarray, "motions parameters"] | None
    latent: Rollout
    condition: Float[np.ndarray, "motions conditions"]
    step: float


@dataclass(frozen=True, eq=False, repr=False)
class SPSGAN(Storable, kind="spsgan"):
    """A generator of motions. Make one with `spsgan.fit`, or open one with `llpnn.load`.

    The methods share three optional keywords. `system` names one of a joint model's systems.
    `parameters` is one value or row for all motions, or one for each. `inputs` is an array
    (motions, frames, inputs). The last two default to examples from the training data.

    Attributes:
        losses: the discriminator's loss every 50 steps; log 2 means that it cannot tell.
        mismatch: the largest Wasserstein distance, in standard deviations, between real and
            generated positions or velocities, coordinate by coordinate.
        status: "converged", "collapsed" or "unconverged".
    """

    settings: Settings
    weights: Weights
    subjects: dict[str, Subject]
    inputs: Context
    parameters: Context
    losses: Float[np.ndarray, " chunks"]
    mismatch: float = float("nan")
    status: str = "unconverged"

    @property
    def dt(self) -> float:
        """The time between generated frames, a multiple of the data's if those were thinned."""
        return next(iter(self.subjects.values())).dt

    @property
    def game(self) -> TrajectoryGame:
        return TrajectoryGame(self.settings, widest(self.subjects), len(self.subjects))

    def sample(self, count: int, *, seed: int = 0, **options: Any) -> Motions:
        """New motions (count, frames, coordinates) in the data's units; options as `generate`."""
        return self.generate(count, seed=seed, **options).positions

    def generate(
        self,
        count: int,
        *,
        seed: int = 0,
        frames: int | None = None,
        system: str | None = None,
        parameters: Any = None,
        inputs: Any = None,
    ) -> Generated:
        """New motions, free of measurement noise, with their latent states.

        `frames` defaults to the length of the training motions; past that, the law is extrapolated.
        """
        require_count("count", count)
        subject, rng = self._subject(system), np.random.default_rng(seed)
        code = rng.standard_normal((count, self.game.dynamics.code_size), np.float32)
        rows = rng.integers(len(self.parameters.examples), size=count)
        drives = self._inputs(inputs, rows, frames, subject)
        constants = given_or_drawn(parameters, self.parameters.examples[rows], "parameters")
        condition = self._condition(system, constants)
        step = np.full((count, 1), subject.step, np.float32)
        request: Any = Request._make([code, condition, self.inputs.units.remove(drives), step])
        latent = jax.device_get(roll_out(self.game.dynamics, self.weights["dynamics"], request))
        return Generated(
            subject.units.restore(self._decode(latent.q, condition, subject)),
            drives if drives.size else None,
            constants if constants.size else None,
            latent,
            condition,
            subject.step,
        )

    def latent_energy(self, motions: Generated) -> Float[np.ndarray, "motions frames"]:
        """The learned Hamiltonian along generated motions, in the model's own units."""
        if self.settings.law != "hamiltonian":
            raise ValueError(f"A {self.settings.law} has no energy. Train with law='hamiltonian'.")
        q, p = motions.latent.q, motions.latent.p
        condition = np.repeat(motions.condition[:, None], q.shape[1], axis=1)
        energy = jax.jit(self.game.dynamics.energy)
        return np.asarray(energy(self.weights["dynamics"], q, p, condition))

    def decode(
        self,
        q: Float[np.ndarray, "*batch pairs"],
        *,
        system: str | None = None,
        parameters: Any = None,
    ) -> Float[np.ndarray, "*batch coordinates"]:
        """The positions that latent coordinates stand for; by default at the mean parameters."""
        q, subject = np.asarray(q, np.float32), self._subject(system)
        if q.shape[-1:] != (self.settings.pairs,):
            raise ValueError(
                f"q has shape {q.shape}: end it with {self.settings.pairs} coordinates."
            )
        constants = given_or_drawn(parameters, self.parameters.units.centre[None], "parameters")
        condition = self._condition(system, constants)
        decoded = self._decode(q.reshape(1, -1, q.shape[-1]), condition, subject)
        return subject.units.restore(decoded.reshape(*q.shape[:-1], -1))

    def directions(self, *, seed: int = 0, system: str | None = None, **options: Any) -> Directions:
        """The principal directions of q over 4,096 rollouts, with the check by decoding."""
        made = self.generate(ROLLOUTS, seed=seed, system=system, **options)
        decode = partial(self._decode, condition=made.condition, subject=self._subject(system))
        return principal_directions(np.asarray(made.latent.q), decode)

    def active_dimension(self, **options: Any) -> int:
        """How many coordinates the motion takes: see `Directions.dimension`."""
        return self.directions(**options).dimension

    def sweep(
        self, direction: int, points: int = 25, *, system: str | None = None, parameters: Any = None
    ) -> Float[np.ndarray, "points coordinates"]:
        """Decoded positions along one principal direction of q (0 is the first), the rest fixed."""
        line = self.directions(system=system, parameters=parameters).line(direction, points)
        return self.decode(line, system=system, parameters=parameters)

    def __repr__(self) -> str:
        lines = [f"SPSGAN: {self.status}, {self.mismatch:.2f} standard deviations from its data"]
        for name, subject in self.subjects.items():
            lines.append(
                f"  {name}: {subject.frames} frames of {len(subject.units.centre)} coordinates, "
                f"dt = {subject.dt:g}; active dimension {self.active_dimension(system=name)} of "
                f"{self.settings.pairs}"
            )
        return "\n".join(lines)

    def _name(self, system: str | None) -> str:
        if system is None and len(self.subjects) == 1:
            return next(iter(self.subjects))
        if system is None or system not in self.subjects:
            raise ValueError(f"system={system!r}: choose one of {', '.join(self.subjects)}.")
        return system

    def _subject(self, system: str | None) -> Subject:
        return self.subjects[self._name(system)]

    def _condition(self, system: str | None, constants: np.ndarray) -> np.ndarray:
        index = np.full(len(constants), list(self.subjects).index(self._name(system)))
        return conditions(index, len(self.subjects), self.parameters.units.remove(constants))

    def _decode(self, q: Any, condition: np.ndarray, subject: Subject) -> np.ndarray:
        """Positions in standard units, with padding cut off and constant columns at zero."""
        varies = subject.units.spread > 0
        return (
            np.asarray(_decode(self.game, self.weights, q, condition))[..., : len(varies)] * varies
        )

    def _inputs(
        self, inputs: Any, rows: np.ndarray, frames: int | None, subject: Subject
    ) -> Motions:
        width = self.inputs.examples.shape[-1]
        if frames is not None:
            require_count("frames", frames, least=2)
        if inputs is None and not width:
            return np.zeros((len(rows), frames or subject.frames, 0))
        given = self.inputs.examples[rows] if inputs is None else as_recordings(inputs, "inputs")
        shape = (frames or max(2, len(given[0])), width)
        if len(given) != len(rows) or any(item.shape != shape for item in given):
            raise ValueError(
                f"This call needs inputs of shape {(len(rows), *shape)}, not "
                f"{(len(given), *given[0].shape)}. Give one row for every frame of every motion."
            )
        return np.stack(list(given))


def widest(subjects: dict[str, Subject]) -> int:
    """Systems with fewer coordinates are padded to this many."""
    return max(len(subject.units.centre) for subject in subjects.values())


def conditions(index: np.ndarray, systems: int, parameters: np.ndarray) -> np.ndarray:
    """The system information ξ: which system, if there are several, and its parameters."""
    label = np.eye(systems, systems if systems > 1 else 0, dtype=np.float32)[index]
    return np.hstack([label, parameters])


_decode = jax.jit(TrajectoryGame.decode, static_argnums=0)
