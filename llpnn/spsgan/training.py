"""`fit`: from positions to a trained SPS-GAN."""

import dataclasses
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from llpnn.arguments import require_count
from llpnn.spsgan.adversarial import train
from llpnn.spsgan.dynamics import Request
from llpnn.spsgan.model import SPSGAN, Context, Subject, conditions, widest
from llpnn.spsgan.observations import NOISE_ORDER, Motions, Observations, Units, observe
from llpnn.spsgan.settings import Settings
from llpnn.spsgan.trajectory_game import Batch, TrajectoryGame, differences, fade_in, length
from llpnn.white_noise import noise_level

STEPS, JOINT_STEPS = 12_000, 21_000
_FRAMES_SHOWN = 6
_EXAMPLES = 512


def fit(
    positions: Any,
    dt: float,
    *,
    parameters: Any = None,
    inputs: Any = None,
    steps: int | None = None,
    settings: Settings | None = None,
    seed: int = 0,
) -> SPSGAN:
    """Learn to generate motions like `positions`, through as few latent coordinates as will do.

    Args:
        positions: an array (trajectories, frames, coordinates) in any units, or a list of arrays
            (frames, coordinates). Trajectories of unequal length or of over 64 frames are cut into
            windows of 30, thinned if the frames are very close. A dict of such data, by name,
            trains one conditional model of all its systems.
        dt: the time between frames.
        parameters: a physical parameter, or a row of them, for each trajectory.
        inputs: the input u that drove each trajectory, (trajectories, frames, inputs).
        steps: training steps, rounded up to a multiple of 50. By default 12,000, or 21,000
            for several systems; a run that fails is then made once more, from new weights.
        settings: sizes and weights other than the defaults.
        seed: decides the initial weights and the batches.

    Raises:
        ValueError: for data that cannot be learned from.
        RuntimeError: if training diverges.

    Warns:
        RuntimeWarning: if the result has collapsed or does not match the data; see `status`.
    """
    if np.ndim(dt) or np.asarray(dt).dtype.kind not in "iuf" or not 0 < dt < math.inf:
        raise ValueError(f"dt={dt!r}: give the time between frames, a positive number.")
    require_count("seed", seed, least=0)
    seen = _observe_all(positions, inputs, parameters)
    joint = len(seen) > 1
    attempts = 2 if steps is None else 1
    steps = (JOINT_STEPS if joint else STEPS) if steps is None else steps
    require_count("steps", steps)
    settings = settings or (Settings(width=64, batch=96) if joint else Settings())

    first = next(iter(seen.values()))
    subjects = {name: _subject(data, float(dt)) for name, data in seen.items()}
    examples = np.random.default_rng(seed).permutation(len(first.positions))[:_EXAMPLES]
    drives, constants = (
        Context(Units.of(x), x[examples]) for x in (first.inputs, first.parameters)
    )
    game = TrajectoryGame(settings, widest(subjects), len(seen))
    runs = []
    for attempt in range(attempts):
        sampler = _Sampler(game, seen, subjects, drives.units, constants.units, steps)
        weights, losses = train(game, sampler.draw, steps=steps, seed=seed + 1_000_000 * attempt)
        runs.append(
            _diagnosed(SPSGAN(settings, weights, subjects, drives, constants, losses), seen)
        )
        if runs[-1].status == "converged":
            return runs[-1]
    gan = min(runs, key=lambda run: run.mismatch)
    fault = "vary too little" if gan.status == "collapsed" else "are not like the data's"
    warnings.warn(
        f"The SPS-GAN is {gan.status}: its motions {fault}, and their distribution is "
        f"{gan.mismatch:.2f} standard deviations off. Do not trust its samples or its dimension; "
        "train for more steps or from another seed.",
        RuntimeWarning,
        stacklevel=2,
    )
    return gan


def _observe_all(positions: Any, inputs: Any, parameters: Any) -> dict[str, Observations]:
    if not isinstance(positions, Mapping):
        return {"motion": observe(positions, inputs, parameters)}
    if not positions or not all(isinstance(name, str) for name in positions):
        raise ValueError("positions is a dict: give at least one system, and name each in text.")
    if len(positions) > 1 and (inputs is not None or parameters is not None):
        raise ValueError("A joint model takes no inputs or parameters. Fit that system alone.")
    seen = {k: observe(x, inputs, parameters, f"positions[{k!r}]") for k, x in positions.items()}
    frames = {name: (data.positions.shape[1], data.stride) for name, data in seen.items()}
    if len(set(frames.values())) > 1:
        raise ValueError(
            f"The systems of a joint model need the same (frames, stride), not {frames}. "
            "Cut their trajectories to one length, of at most 64 frames."
        )
    return seen


def _subject(data: Observations, dt: float) -> Subject:
    """Latent time is scaled so that the typical speed is 1, whatever the unit of `dt`."""
    units = Units.of(data.positions)
    x = units.remove(data.positions)[..., units.spread > 0]
    moves = np.mean(np.diff(x, axis=1) ** 2)
    without_noise = max(moves - 2 * np.mean(noise_level(x, NOISE_ORDER) ** 2), moves / 100)
    return Subject(units, float(np.sqrt(without_noise)), x.shape[1], dt * data.stride)


class _Sampler:
    """Draws batches from all systems alike, in standard units and padded to one width."""

    def __init__(
        self,
        game: TrajectoryGame,
        seen: dict[str, Observations],
        subjects: dict[str, Subject],
        input_units: Units,
        parameter_units: Units,
        steps: int,
    ) -> None:
        def padded(x: np.ndarray) -> np.ndarray:
            return np.pad(x, ((0, 0), (0, 0), (0, game.columns - x.shape[-1])))

        motions = [padded(subjects[name].units.remove(x.positions)) for name, x in seen.items()]
        self.game = game
        self.fade = fade_in(steps)
        self.counts = np.array([len(x) for x in motions])
        self.positions = np.concatenate(motions)
        self.inputs = input_units.remove(np.concatenate([x.inputs for x in seen.values()]))
        self.parameters = parameter_units.remove(np.vstack([x.parameters for x in seen.values()]))
        self.steps = np.array([[subject.step] for subject in subjects.values()], np.float32)
        self.gains = np.stack([_gains(x, h) for x, h in zip(motions, self.steps, strict=True)])
        lengths = [_lengths(x, g) for x, g in zip(motions, self.gains, strict=True)]
        self.shells = np.stack([_shell(x) for x in lengths])
        self.circles = np.float32(any(_steady(speeds) for _, speeds, _ in lengths))
        self.noise = np.stack([noise_level(x, NOISE_ORDER) for x in motions])

    def draw(self, rng: np.random.Generator) -> Batch:
        size, systems = self.game.settings.batch, len(self.counts)
        index = rng.integers(systems, size=size)
        rows = (self.counts.cumsum() - self.counts)[index] + rng.integers(self.counts[index])
        real = self.positions[rows]
        code = rng.standard_normal((size, self.game.dynamics.code_size), np.float32)
        condition = conditions(index, systems, self.parameters[rows])
        request = Request._make([code, condition, self.inputs[rows], self.steps[index]])
        noise = self.noise[index, None] * rng.standard_normal(real.shape, np.float32)
        frames = rng.integers(real.shape[1] - 2, size=_FRAMES_SHOWN)
        label = np.eye(systems, dtype=np.float32)[index]
        shells = self.shells[index]
        shells[:, 1] *= next(self.fade)
        shell = shells if self.shells[:, 1].any() else None
        return Batch._make(
            [request, real, label, self.gains[index], self.circles, shell, noise, frames]
        )


def _gains(x: Motions, step: np.ndarray) -> np.ndarray:
    """The floors keep a coordinate that hardly moves or accelerates from being blown up."""
    sizes = np.stack([np.sqrt((part**2).mean((0, 1))) for part in differences(x)])
    floors = 0.1 * np.stack([step**0, 2 * step, step**2])
    return (sizes[:1] > 0) / np.maximum(sizes, floors)


def _lengths(x: Motions, gains: np.ndarray) -> np.ndarray:
    """Three rows: the lengths of position, velocity and acceleration in every frame."""
    parts = zip(differences(x), gains, strict=True)
    return np.stack([length(part * gain[None, None]).ravel() for part, gain in parts])


def _steady(lengths: np.ndarray) -> np.ndarray:
    return lengths.std(-1) < lengths.mean(-1) / 4


def _shell(lengths: np.ndarray) -> np.ndarray:
    """The mean lengths of position, velocity and acceleration, and gains if all three vary little.

    Steady circling fills a thin shell. Its thickness, which sets the energies, is too fine for a
    discriminator to find among the components, and is plain in the lengths. Other data gets gains
    of 0, since there the lengths only unsettle the training.
    """
    mean, spread = lengths.mean(1), lengths.std(1)
    return np.stack([mean, _steady(lengths).all() / np.maximum(spread, mean / 10)])


def _diagnosed(gan: SPSGAN, seen: dict[str, Observations]) -> SPSGAN:
    """Compare samples with the data, since a GAN's own loss does not say whether it has worked."""
    mismatch, variety = 0.0, 1.0
    for name, data in seen.items():
        units = gan.subjects[name].units
        real, fake = (
            units.remove(x)[..., units.spread > 0]
            for x in (data.positions, gan.sample(2048, system=name))
        )
        noise = np.random.default_rng(0).standard_normal(fake.shape)
        real, fake = _states(real), _states(fake + noise_level(real, NOISE_ORDER) * noise)
        if not np.isfinite(fake).all():
            raise RuntimeError("Training diverged: its samples are not finite. Try another seed.")
        levels = np.linspace(0.01, 0.99, 50)
        gaps = np.quantile(real, levels, axis=(0, 1)) - np.quantile(fake, levels, axis=(0, 1))
        # Velocities are measured together, since one of them may be all but constant.
        sizes = np.sqrt((real**2).mean((0, 1, 3)))
        mismatch = max(mismatch, float((np.abs(gaps).mean(0) / sizes[:, None]).max()))
        between = [np.sqrt((x[:, :, 0] - x[:1, :, 0]).var(0).mean()) for x in (fake, real)]
        variety = min(variety, between[0] / between[1]) if between[1] else variety
    status = "collapsed" if variety < 0.5 else "unconverged" if mismatch > 0.3 else "converged"
    return dataclasses.replace(gan, mismatch=mismatch, status=status)


def _states(x: Motions) -> np.ndarray:
    """Positions, and their changes over four frames, a span that noise hardly affects."""
    return np.stack([x[:, 2:-2], x[:, 4:] - x[:, :-4]], axis=2)
