"""The generator and the discriminator for motions given as positions."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from llpnn.networks import Weights
from llpnn.spsgan.adversarial import Views
from llpnn.spsgan.dynamics import LatentDynamics, Request, along, sparsity
from llpnn.spsgan.layers import MLP32, JointHead, WaveNetwork
from llpnn.spsgan.settings import Settings

_HEAD_WIDTHS = {"motion": 128, "frame": 64}

Positions = Float[Array, "batch frames columns"]


class Batch(NamedTuple):
    """One training step's real motions, in standard units, and what to generate beside them."""

    request: Request
    positions: Positions
    system: Float[Array, "batch systems"]
    """One-hot."""
    gains: Float[Array, "batch 3 columns"]
    """Bring positions and their first and second differences to size 1; 0 for unused columns."""
    circles: Float[Array, ""]
    """1 if any system keeps a fairly steady speed, as in going round a ring; otherwise 0."""
    shell: Float[Array, "batch 2 3"] | None
    """For data in a thin shell: the mean lengths of those three vectors, and a gain for each."""
    noise: Positions
    """Added to generated positions, so that the data's measurement noise does not give it away."""
    frames: Int[Array, " shown"]
    """The frames that the single-frame head sees."""


@dataclass(frozen=True)
class TrajectoryGame:
    """Latent dynamics and a decoder, against one head for whole motions and one for frames."""

    settings: Settings
    columns: int
    systems: int

    @property
    def dynamics(self) -> LatentDynamics:
        return LatentDynamics(self.settings)

    @property
    def _decoder(self) -> WaveNetwork:
        return WaveNetwork(self.settings.width, self.columns)

    def _head(self, name: str) -> nn.Module:
        width = _HEAD_WIDTHS[name]
        return MLP32((width, width)) if self.systems == 1 else JointHead(width, self.systems)

    def init(self, key: PRNGKeyArray, batch: Batch) -> tuple[Weights, Weights]:
        latent_key, decoder_key, *head_keys = jax.random.split(key, 2 + len(_HEAD_WIDTHS))
        condition = batch.request.condition
        q = jnp.zeros((len(condition), self.settings.pairs), jnp.float32)
        generator = {
            "dynamics": self.dynamics.init(latent_key, batch.request),
            "decoder": self._decoder.init(decoder_key, q, condition),
        }
        views = self.real(batch).items()
        heads = {
            h: self._head(h).init(k, view) for k, (h, view) in zip(head_keys, views, strict=True)
        }
        return generator, heads

    def decode(self, weights: Weights, q: Array, condition: Array) -> Positions:
        """Positions from latent coordinates alone: the decoder never sees the momenta."""
        return jnp.asarray(self._decoder.apply(weights["decoder"], q, along(condition, q)))

    def system(self, batch: Batch) -> Array:
        return batch.system

    def real(self, batch: Batch) -> Views:
        return _views(batch.positions, batch)

    def fake(self, weights: Weights, batch: Batch, elapsed: Array) -> tuple[Views, Array]:
        rollout = self.dynamics.rollout(weights["dynamics"], batch.request)
        positions = self.decode(weights, rollout.q, batch.request.condition)
        readout = weights["decoder"]["params"]["first"]["kernel"][: self.settings.pairs]
        crowding = sparsity(rollout.q, readout, batch.system, elapsed, batch.circles)
        penalty = self.dynamics.penalty(rollout) + self.settings.sparsity_weight * crowding
        return _views(positions + batch.noise, batch), penalty

    def judge(self, head: str, weights: Weights, view: Array) -> Array:
        return jnp.asarray(self._head(head).apply(weights, view))


def differences(x: Any) -> list[Any]:
    """Positions with their first and second differences: a law of motion relates those three."""
    before, now, after = x[:, :-2], x[:, 1:-1], x[:, 2:]
    return [now, after - before, after - 2 * now + before]


def length(vectors: Any) -> Any:
    """The length along the last axis, rounded off near zero so that it has a slope everywhere."""
    return ((vectors**2).sum(-1) + 0.25) ** 0.5


def fade_in(steps: int) -> Iterator[float]:
    """The gain of the lengths at each step. Seen from the start, they reward standing still."""
    return (min(max(5 * (step / steps - 0.15), 0), 1) for step in itertools.count())


def _views(x: Positions, batch: Batch) -> Views:
    """The differences and, for data in a thin shell, their lengths in standard units."""
    parts = [part * batch.gains[:, None, order] for order, part in enumerate(differences(x))]
    if batch.shell is not None:
        lengths = jnp.stack([length(part) for part in parts], axis=-1)
        parts.append((lengths - batch.shell[:, :1]) * batch.shell[:, 1:])
    frames = jnp.concatenate([*parts, batch.request.inputs[:, 1:-1]], axis=-1)
    shown, condition = frames[:, batch.frames], batch.request.condition
    shown = jnp.concatenate([shown, along(condition, shown)], axis=-1)
    return {
        "motion": jnp.hstack([frames[:, ::3].reshape(len(x), -1), condition]),
        "frame": shown.reshape(-1, shown.shape[-1]),
    }
