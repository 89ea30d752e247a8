"""`fit`: from frames to a trained video SPS-GAN."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from llpnn.arguments import require_count
from llpnn.spsgan.adversarial import train
from llpnn.spsgan.observations import NOISE_ORDER, Units, as_table
from llpnn.spsgan.settings import Settings
from llpnn.spsgan.trajectory_game import fade_in, length
from llpnn.spsgan.video.footage import Footage, first_guess, foreground, prepare
from llpnn.spsgan.video.game import (
    CONTENT,
    ORDER,
    Batch,
    Scales,
    VideoGame,
    coarse,
    wide_differences,
)
from llpnn.spsgan.video.model import Labels, VideoGAN, motion_request
from llpnn.spsgan.video.spots import moments
from llpnn.white_noise import noise_level

STEPS = 10_000
SETTINGS = Settings(conservative=True)
MAX_SPOTS = 3
"""One for each colour channel, which is all that the moving heads can tell apart."""
_FRAMES_SHOWN = 4
_EXAMPLES = 512


def fit(
    clips: Any,
    *,
    spots: int = 1,
    parameters: Any = None,
    colours: Any = None,
    stride: int = 1,
    steps: int = STEPS,
    settings: Settings = SETTINGS,
    seed: int = 0,
) -> VideoGAN:
    """Learn to generate clips like these, through as few latent coordinates as will do.

    The model draws round spots on a still background, so the camera and the light must be steady,
    and several moving things must differ in colour.

    Args:
        clips: 8-bit RGB, as an array (clips, frames, height, width, 3), a list of clips or one
            clip. Clips of over 16 frames are cut into windows. Each side may have 16 to 128
            pixels, and the whole at most 200,000 frames and 512 MiB.
        spots: how many things move, at most 3.
        parameters: a physical parameter, or a row of them, for each clip. They condition the law.
        colours: the colours in each clip, or any numbers about its looks. They condition the spots.
        stride: use frames this far apart. A swing should take 20 to 60 of those used.
        steps: training steps, rounded up to a multiple of 50.
        settings: sizes and weights, such as `dataclasses.replace(video.SETTINGS, law="gru")`.
        seed: decides the initial weights and the batches.

    Raises:
        ValueError: for clips that cannot be learned from.
        RuntimeError: if training diverges.

    Warns:
        RuntimeWarning: if the result does not match the data; see `mismatch`.
    """
    require_count("spots", spots)
    if spots > MAX_SPOTS:
        raise ValueError(f"spots={spots}: the limit is {MAX_SPOTS}. Film fewer moving things.")
    require_count("steps", steps)
    require_count("seed", seed, least=0)
    footage = prepare(clips, ORDER, stride)
    given = {"parameters": parameters, "colours": colours}
    count = footage.clip[-1] + 1
    tables = {name: as_table(x, count, name, most_axes=3) for name, x in given.items()}
    labels = _labels("parameters", tables["parameters"]), _labels("colours", tables["colours"])
    standard = [x.units.remove(tables[x.name])[footage.clip] for x in labels]

    height, width, _ = footage.background.shape
    game = VideoGame(settings, spots, (height, width))
    sampler = _Sampler(game, footage, standard, steps)
    weights, losses = train(game, sampler.draw, steps=steps, seed=seed)
    timing = footage.windows.shape[1], sampler.step
    gan = VideoGAN(settings, weights, spots, footage.background, *timing, *labels, losses)
    return _diagnosed(gan, sampler.examples)


def _labels(name: str, table: np.ndarray) -> Labels:
    examples = np.random.default_rng(0).permutation(table)[:_EXAMPLES]
    return Labels(name, Units.of(table), examples.astype(np.float32))


class _Sampler:
    """Draws windows of the footage, with the codes and labels of the clips to set against them."""

    def __init__(
        self, game: VideoGame, footage: Footage, labels: list[np.ndarray], steps: int
    ) -> None:
        self.game, self.footage, self.labels = game, footage, labels
        self.fade = fade_in(steps)
        self.first_guess = first_guess(footage, game.spots)
        self.coarse = coarse(footage.moments)
        self.examples = self.coarse[np.random.default_rng(0).permutation(footage.windows)[:4096]]
        self.scales = _scales(footage, self.examples)
        self.noise = noise_level(self.examples, NOISE_ORDER)
        # Latent time is scaled so that the typical speed is 1, whatever the frame rate.
        moves = np.diff(self.examples, axis=1).var((0, 1)).sum()
        self.step = float(np.sqrt(moves / self.examples.var((0, 1)).sum()))

    def draw(self, rng: np.random.Generator) -> Batch:
        size = self.game.settings.batch
        rows = rng.integers(len(self.footage.windows), size=size)
        windows = self.footage.windows[rows]
        parameters, colours = (table[rows] for table in self.labels)
        motion = rng.standard_normal((size, self.game.dynamics.code_size), np.float32)
        request = motion_request(motion, parameters, windows.shape[1], self.step)
        content = np.hstack([rng.standard_normal((size, CONTENT), np.float32), colours])
        frames = rng.integers(windows.shape[1] // 2 * 2 - 4, size=_FRAMES_SHOWN)
        clips, stills = self.coarse[windows], self.footage.moments[windows[:, frames[:1]]]
        # Fresh noise on both sides, or the heads learn each clip's own noise by heart.
        extra, noise = self.noise * rng.standard_normal((2, *clips.shape), np.float32)
        clips, noise = clips + extra, 2**0.5 * noise
        scales = self.scales._replace(length_gains=next(self.fade) * self.scales.length_gains)
        return Batch._make(
            [request, content, clips, stills, noise, frames, scales, self.first_guess]
        )


def _scales(footage: Footage, examples: np.ndarray) -> Scales:
    """The floors keep a moment or a length that hardly varies from being blown up."""
    mean_still, centre = footage.moments.mean(0, dtype=float), examples.mean((0, 1))
    still_gain = 1.5 / np.sqrt(footage.moments.var(0, dtype=float).sum())
    parts = np.stack(wide_differences(examples - centre), axis=2)
    sizes = np.sqrt((parts**2).mean((0, 1)))
    gains = 1 / np.maximum(sizes, 0.5 * sizes.max(1, keepdims=True))
    lengths = length(parts * gains).reshape(-1, 3)
    length_gains = 1 / np.maximum(lengths.std(0), 0.1 * lengths.mean(0))
    values = mean_still, still_gain, centre, gains, lengths.mean(0), length_gains
    return Scales._make(np.asarray(value, np.float32) for value in values)


def _diagnosed(gan: VideoGAN, real: np.ndarray) -> VideoGAN:
    """Compare samples with the data, since a GAN's own loss does not say whether it has worked."""
    fake = np.stack(
        [coarse(moments(foreground(clip, gan.background), 2)) for clip in gan.sample(512)]
    )
    levels, mismatch = np.linspace(0.01, 0.99, 50), 0.0
    for x, y in [(real, fake), (real[:, 4:] - real[:, :-4], fake[:, 4:] - fake[:, :-4])]:
        gaps = np.quantile(x, levels, axis=(0, 1)) - np.quantile(y, levels, axis=(0, 1))
        mismatch = max(mismatch, float(np.abs(gaps).mean(0).max() / x.std((0, 1)).max()))
    if not mismatch < 0.3:
        warnings.warn(
            f"The video SPS-GAN is {mismatch:.2f} standard deviations from its data. Do not trust "
            "its clips or its dimension; train for more steps, from another seed or with as many "
            "spots as there are moving things, and check that the camera and the light are steady.",
            RuntimeWarning,
            stacklevel=3,
        )
    return dataclasses.replace(gan, mismatch=mismatch)
