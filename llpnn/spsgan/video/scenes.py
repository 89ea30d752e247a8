"""The renderer: simulated systems, filmed by a fixed camera against a black background."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, UInt8

from llpnn.arguments import require_count
from llpnn.spsgan.systems import SYSTEMS, Paths, System
from llpnn.spsgan.video.spots import Spots, paint

FRAMES = 16
DT = 0.1
"""The time between filmed frames."""
PIXELS = 32
RADIUS = 0.1
"""Of a body, as a share of half the picture's side: 1.6 pixels of 32."""
PALETTE = np.array([[1.0, 0.2, 0.1], [0.1, 0.9, 0.2], [0.2, 0.4, 1.0]], np.float32)
"""The colours of the first, second and third body."""

Clips = UInt8[np.ndarray, "clips frames height width 3"]


class Film(NamedTuple):
    """Simulated clips, and what a learner may be told about each.

    `clips` is 8-bit RGB, (clips, frames, height, width, 3). `colours` is (clips, bodies, 3), from 0
    to 1. `parameters` has a row for each clip, or is None if the system draws none.
    """

    clips: Clips
    parameters: Float[np.ndarray, "clips parameters"] | None
    colours: Float[np.ndarray, "clips bodies 3"]


@dataclass(frozen=True)
class Scene:
    """A system in front of a camera that sees `reach` of its units to each side of the origin.

    The system has x and y of each body as its `coordinates`, or x alone. The energy of a motion is
    counted from `rest_energy`.
    """

    system: System
    coordinates: int
    reach: float
    rest_energy: float = 0.0

    @property
    def bodies(self) -> int:
        return (self.coordinates + 1) // 2

    def film(
        self,
        count: int,
        *,
        frames: int = FRAMES,
        pixels: int = PIXELS,
        vary_looks: bool = False,
        seed: int = 0,
    ) -> Film:
        """Simulate and render `count` clips, with `DT` between frames.

        With `vary_looks`, every body of every clip gets a random colour and size.
        """
        require_count("count", count)
        require_count("frames", frames, least=2)
        positions, _, parameters = self.system.record(count, frames=frames, dt=DT, seed=seed)
        colours = np.tile(PALETTE[: self.bodies], (count, 1, 1))
        radii = np.full((count, self.bodies), RADIUS)
        if vary_looks:
            rng = np.random.default_rng([seed, 1])
            colours = rng.uniform(0.1, 1, colours.shape).astype(np.float32)
            colours /= colours.max(-1, keepdims=True)
            radii *= rng.uniform(0.8, 1.25, radii.shape)
        clips = self.render(positions, colours=colours, radii=radii, pixels=pixels)
        return Film(clips, parameters, colours)

    def render(
        self, positions: Paths, *, colours: Any = None, radii: Any = RADIUS, pixels: int = PIXELS
    ) -> Clips:
        """Clips of the given motions. `colours` and `radii` broadcast over clips and bodies."""
        require_count("pixels", pixels, least=PIXELS)
        if np.shape(positions)[2:] != (self.coordinates,):
            raise ValueError(
                f"positions has shape {np.shape(positions)}. Give (clips, frames, "
                f"{self.coordinates}), as the system's `record` does."
            )
        count, frames = np.shape(positions)[:2]
        positions = np.pad(positions, ((0, 0), (0, 0), (0, self.coordinates % 2)))
        colours = PALETTE[: self.bodies] if colours is None else colours
        parts = [
            np.reshape(positions, (count, frames, self.bodies, 2)) / self.reach,
            np.broadcast_to(colours, (count, self.bodies, 3)),
            np.broadcast_to(radii, (count, self.bodies)),
        ]
        spots = Spots._make(part.astype(np.float32) for part in parts)
        return develop(spots, np.zeros((pixels, pixels, 3), np.uint8))


def develop(spots: Spots, background: UInt8[np.ndarray, "height width 3"]) -> Clips:
    """8-bit clips of spots on a background, painted a few at a time to spare memory."""
    return np.array(_develop(spots, background))


@jax.jit
def _develop(spots: Spots, background: jax.Array) -> jax.Array:
    def one(clip: Spots) -> jax.Array:
        height, width, _ = background.shape
        light = paint(Spots._make(part[None] for part in clip), (height, width))[0]
        return (background[None] + 255 * light).round().clip(0, 255).astype(np.uint8)

    return jax.lax.map(one, spots)


SCENES = {
    scene.system.name: scene
    for scene in [
        Scene(SYSTEMS["mass_spring"], coordinates=1, reach=1.5),
        Scene(SYSTEMS["pendulum"], coordinates=2, reach=1.5),
        Scene(SYSTEMS["double_pendulum"], coordinates=4, reach=2.9, rest_energy=-9.0),
        Scene(SYSTEMS["two_body"], coordinates=4, reach=2.3),
        Scene(SYSTEMS["three_body"], coordinates=6, reach=2.0),
        Scene(SYSTEMS["pendulum_any_gravity"], coordinates=2, reach=1.5),
    ]
}
"""Every `Scene`, by the name of its system."""
