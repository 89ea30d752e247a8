"""The generator and the discriminators for motions given as pictures."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from llpnn.networks import Weights
from llpnn.spsgan.adversarial import Views
from llpnn.spsgan.dynamics import LatentDynamics, Request, along, sparsity
from llpnn.spsgan.layers import MLP32, WaveNetwork
from llpnn.spsgan.settings import Settings
from llpnn.spsgan.trajectory_game import differences, length
from llpnn.spsgan.video.spots import Shape, Spots, paint

CONTENT = 4
"""The length of the random content code."""
ORDER = 10
"""Of the moments that the image discriminator reads."""

_HEADS = {"image": MLP32((64, 64)), "step": MLP32((64, 64)), "video": MLP32((128, 128))}


class Scales(NamedTuple):
    """Statistics of the data that bring what the discriminators read to size 1."""

    mean_still: Float[Array, "order order 3"]
    still_gain: Float[Array, ""]
    centre: Float[Array, " 6"]
    gains: Float[Array, "3 6"]
    """For the coarse moments and their first and second differences."""
    mean_lengths: Float[Array, " 3"]
    length_gains: Float[Array, " 3"]
    """For the lengths of those three vectors; 0 while the lengths are hidden."""


class Batch(NamedTuple):
    """One training step's real clips, as moments, and what to generate beside them."""

    request: Request
    content: Float[Array, "batch content"]
    """The content code, then the colours if they are given."""
    clips: Float[Array, "batch frames 6"]
    stills: Float[Array, "batch 1 order order 3"]
    noise: Float[Array, "batch frames 6"]
    """Added to generated moments, so that the camera's noise does not give the data away."""
    frames: Int[Array, " shown"]
    """The frames that the step head sees. The image head sees the first of them."""
    scales: Scales
    first_guess: Weights
    """What the spots start from. The networks learn departures from it, and it stays fixed."""


@dataclass(frozen=True)
class VideoGame:
    """Latent dynamics that moves spots, against heads for stills, for steps and for whole clips."""

    settings: Settings
    spots: int
    shape: Shape

    @property
    def dynamics(self) -> LatentDynamics:
        return LatentDynamics(self.settings)

    @property
    def _placer(self) -> WaveNetwork:
        return WaveNetwork(self.settings.width, 2 * self.spots)

    @property
    def _stylist(self) -> Any:
        return MLP32((32,), 4 * self.spots, zero_output=True)

    def init(self, key: PRNGKeyArray, batch: Batch) -> tuple[Weights, Weights]:
        latent_key, place_key, look_key, *head_keys = jax.random.split(key, 3 + len(_HEADS))
        q = jnp.zeros((1, self.settings.pairs), jnp.float32)
        generator = {
            "dynamics": self.dynamics.init(latent_key, batch.request),
            "places": self._placer.init(place_key, q, q[:, :0]),
            "looks": self._stylist.init(look_key, batch.content),
            "first_guess": batch.first_guess,
        }
        views = self.real(batch).items()
        heads = {h: _HEADS[h].init(k, view) for k, (h, view) in zip(head_keys, views, strict=True)}
        return generator, heads

    def decode(self, weights: Weights, q: Array, content: Array) -> Spots:
        """The coordinates q alone say where the spots are, and the content alone how they look."""
        guess = jax.lax.stop_gradient(weights["first_guess"])
        moves = jnp.asarray(self._placer.apply(weights["places"], q, q[..., :0]))
        moves = moves.reshape(*q.shape[:2], self.spots, 2)
        places = guess["centre"][None, None] + guess["spread"][None, None] * moves
        change = self._stylist.apply(weights["looks"], content).reshape(len(q), self.spots, 4)
        # The small factor makes the looks learn slowly. They start close, and the places do not.
        looks = guess["looks"][None] + 0.05 * change
        return Spots(places, looks[..., :3], jnp.exp(looks[..., 3]))

    def system(self, batch: Batch) -> Array:
        return jnp.ones((len(batch.clips), 1), jnp.float32)

    def real(self, batch: Batch) -> Views:
        return _views(batch.clips, batch.stills, batch)

    def fake(self, weights: Weights, batch: Batch, elapsed: Array) -> tuple[Views, Array]:
        rollout = self.dynamics.rollout(weights["dynamics"], batch.request)
        spots = self.decode(weights, rollout.q, batch.content)
        # The moving heads teach only the places, or changes of colour would stand in for motions.
        moving = jax.lax.stop_gradient(spots)._replace(places=spots.places)
        clips = coarse(paint(moving, self.shape, 2)) + batch.noise
        # The image head teaches only once the places are close. Before that, fine detail is full
        # of dead ends, and its best advice to a misplaced spot is to fade away.
        stills = paint(spots._replace(places=spots.places[:, batch.frames[:1]]), self.shape, ORDER)
        stills = jnp.where(elapsed > 0.3, stills, jax.lax.stop_gradient(stills))

        readout = weights["places"]["params"]["first"]["kernel"]
        crowding = sparsity(rollout.q, readout, self.system(batch), elapsed)
        # At full weight, several spots lose their second coordinate before they find its use.
        crowding = crowding if self.spots == 1 else crowding / 3
        penalty = self.dynamics.penalty(rollout) + self.settings.sparsity_weight * crowding
        return _views(clips, stills, batch), penalty + 10 * self._straying(spots)

    def judge(self, head: str, weights: Weights, view: Array) -> Array:
        return jnp.asarray(_HEADS[head].apply(weights, view))

    def _straying(self, spots: Spots) -> Float[Array, ""]:
        """A penalty near the edges: no discriminator can call back a spot that it cannot see."""
        edges = jnp.array(self.shape[::-1], jnp.float32).reshape(1, 1, 1, 2) / max(self.shape)
        return jax.nn.relu(jnp.abs(spots.places) - 0.95 * edges).sum((2, 3)).mean()


def coarse(moments: Any) -> Any:
    """Where the red, green and blue light is: first moments over the total, in six columns.

    The division is softened for a channel that has next to no light.
    """
    total, first = moments[..., :1, 0, :], moments[..., [0, 1], [1, 0], :]
    softening = 1e-3 * (total**2).sum(-1, keepdims=True) + 1e-8
    return (first * total / (total**2 + softening)).reshape(*moments.shape[:-3], 6)


def wide_differences(x: Any) -> list[Any]:
    """Differences over two frames each way: four times the acceleration for the same noise."""
    pairs = x[:, : x.shape[1] // 2 * 2].reshape(len(x), -1, 2, x.shape[-1])
    return [part.reshape(len(x), -1, x.shape[-1]) for part in differences(pairs)]


def _views(clips: Array, stills: Array, batch: Batch) -> Views:
    """A still in detail, and coarse moving pictures with their differences in time."""
    size, scales = len(clips), batch.scales
    labels = jnp.hstack([batch.request.condition, batch.content[:, CONTENT:]])
    parts = jnp.stack(wide_differences(clips - scales.centre[None, None]), axis=2)
    parts = parts * scales.gains[None, None]
    lengths = (length(parts) - scales.mean_lengths[None, None]) * scales.length_gains[None, None]
    steps = jnp.concatenate([parts.reshape(*parts.shape[:2], -1), lengths], axis=-1)
    shown = steps[:, batch.frames]
    shown = jnp.concatenate([shown, along(labels, shown)], axis=-1)
    stills = scales.still_gain * (stills - scales.mean_still[None, None])
    return {
        "image": jnp.hstack([stills.reshape(size, -1), labels]),
        "step": shown.reshape(-1, shown.shape[-1]),
        "video": jnp.hstack([steps[:, ::3].reshape(size, -1), labels]),
    }
