"""A trained video SPS-GAN: sampling clips, and reading off the coordinates that it found."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, UInt8

from llpnn.arguments import require_count
from llpnn.networks import Weights
from llpnn.spsgan.directions import Directions, principal_directions
from llpnn.spsgan.dynamics import Request, Rollout, roll_out
from llpnn.spsgan.observations import Units, given_or_drawn
from llpnn.spsgan.settings import Settings
from llpnn.spsgan.video.footage import Frames, require_size
from llpnn.spsgan.video.game import CONTENT, VideoGame
from llpnn.spsgan.video.scenes import Clips, develop
from llpnn.spsgan.video.spots import Spots
from llpnn.storage import Storable

ROLLOUTS = 4096
_DECODED = 128
"""Of those rollouts, how many are painted for the check by decoding."""


@dataclass(frozen=True, eq=False)
class Labels(Storable, kind="spsgan_video_labels"):
    """One kind of fact about each clip: its units, and examples for a call that gives none."""

    name: str
    units: Units
    examples: Float[np.ndarray, "examples columns"]


class Generated(NamedTuple):
    """Generated clips, with everything behind them.

    `clips` is 8-bit RGB, (clips, frames, height, width, 3), painted from `spots`, which follow the
    `Rollout` in `latent`. `parameters` and `colours` are None if the model takes none.
    """

    clips: Clips
    parameters: Float[np.ndarray, "clips parameters"] | None
    colours: Float[np.ndarray, "clips columns"] | None
    latent: Rollout
    spots: Spots


@dataclass(frozen=True, eq=False, repr=False)
class VideoGAN(Storable, kind="spsgan_video"):
    """A generator of clips. Make one with `video.fit`, or open one with `llpnn.load`.

    Attributes:
        frames: the length of the windows that it was trained on.
        step: the latent time between frames.
        losses: the discriminator's loss every 50 steps; log 2 means that it cannot tell.
        mismatch: the largest Wasserstein distance, in standard deviations, between the coarse
            moments of real and generated frames, or between their changes.
    """

    settings: Settings
    weights: Weights
    spots: int
    background: UInt8[np.ndarray, "height width 3"]
    frames: int
    step: float
    parameters: Labels
    colours: Labels
    losses: Float[np.ndarray, " chunks"]
    mismatch: float = float("nan")

    @property
    def game(self) -> VideoGame:
        height, width, _ = self.background.shape
        return VideoGame(self.settings, self.spots, (height, width))

    def sample(self, count: int, *, seed: int = 0, **options: Any) -> Clips:
        """New 8-bit clips (count, frames, height, width, 3); options as `generate`."""
        return self.generate(count, seed=seed, **options).clips

    def generate(
        self,
        count: int,
        *,
        seed: int = 0,
        content_seed: int | None = None,
        frames: int | None = None,
        parameters: Any = None,
        colours: Any = None,
    ) -> Generated:
        """New clips, with their latent states.

        `seed` draws the motion codes, and the content codes too unless `content_seed` is given.
        `frames` defaults to the training length; past that, the law is extrapolated. `parameters`
        and `colours` are given once or for each clip, and default to examples from the data.
        """
        require_count("count", count)
        frames = self.frames if frames is None else frames
        require_count("frames", frames, least=2)
        require_size(count * frames, *self.game.shape)
        latent, constants = self._move(count, frames, seed, parameters)
        content, asked = self._dress(count, seed if content_seed is None else content_seed, colours)
        spots = jax.device_get(_decode(self.game, self.weights, latent.q, content))
        labels = (x if x.size else None for x in (constants, asked))
        return Generated(develop(spots, self.background), next(labels), next(labels), latent, spots)

    def decode(
        self, q: Float[np.ndarray, "*batch pairs"], *, content_seed: int = 0, colours: Any = None
    ) -> UInt8[np.ndarray, "*batch height width 3"]:
        """The frames that latent coordinates stand for, all with one content."""
        q = np.asarray(q, np.float32)
        if q.shape[-1:] != (self.settings.pairs,) or not np.isfinite(q).all():
            raise ValueError(
                f"q has shape {q.shape}: end it with {self.settings.pairs} finite coordinates."
            )
        rows = q.reshape(-1, 1, q.shape[-1])
        require_size(len(rows), *self.game.shape)
        content = np.repeat(self._dress(1, content_seed, colours)[0], len(rows), axis=0)
        frames = develop(_decode(self.game, self.weights, rows, content), self.background)
        return frames.reshape(*q.shape[:-1], *self.background.shape)

    def directions(self, *, seed: int = 0, parameters: Any = None) -> Directions:
        """The principal directions of q over 4,096 rollouts, checked by decoding to pixels."""
        q = np.asarray(self._move(ROLLOUTS, self.frames, seed, parameters)[0].q)
        return principal_directions(q, lambda q: self.decode(q[:_DECODED, ::4]).astype("f"))

    def active_dimension(self, **options: Any) -> int:
        """How many coordinates the motion takes: see `Directions.dimension`."""
        return self.directions(**options).dimension

    def sweep(self, direction: int, points: int = 25, **options: Any) -> Frames:
        """Frames along one principal direction of q (0 is the first); options as `decode`."""
        return self.decode(self.directions().line(direction, points), **options)

    def __repr__(self) -> str:
        height, width = self.game.shape
        return (
            f"VideoGAN: {self.mismatch:.2f} standard deviations from its data\n"
            f"  {self.frames} frames of {height} × {width} pixels, {self.spots} spot(s); "
            f"active dimension {self.active_dimension()} of {self.settings.pairs}"
        )

    def _move(
        self, count: int, frames: int, seed: int, parameters: Any
    ) -> tuple[Rollout, np.ndarray]:
        code, constants = _draw(
            self.parameters, parameters, (count, self.game.dynamics.code_size), seed, 0
        )
        request = motion_request(code, self.parameters.units.remove(constants), frames, self.step)
        latent = roll_out(self.game.dynamics, self.weights["dynamics"], request)
        return jax.device_get(latent), constants

    def _dress(self, count: int, seed: int, colours: Any) -> tuple[np.ndarray, np.ndarray]:
        code, asked = _draw(self.colours, colours, (count, CONTENT), seed, 1)
        return np.hstack([code, self.colours.units.remove(asked)]), asked


def motion_request(code: np.ndarray, condition: np.ndarray, frames: int, step: float) -> Request:
    """Motions with no input, `frames` long."""
    inputs, steps = np.zeros((len(code), frames, 0), "f"), np.full((len(code), 1), step, "f")
    return Request._make([code, condition, inputs, steps])


def _draw(
    labels: Labels, given: Any, shape: tuple[int, int], seed: int, stream: int
) -> tuple[np.ndarray, np.ndarray]:
    """Random codes and their labels. Motion and content draw from separate streams."""
    require_count("seed", seed, least=0)
    rng = np.random.default_rng([seed, stream])
    code = rng.standard_normal(shape, np.float32)
    drawn = labels.examples[rng.integers(len(labels.examples), size=len(code))]
    return code, given_or_drawn(given, drawn, labels.name)


_decode = jax.jit(VideoGame.decode, static_argnums=0)
