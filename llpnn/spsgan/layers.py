"""The kinds of network inside SPS-GAN, in float32."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from llpnn.networks import MLP

MLP32 = partial(MLP, dtype=jnp.float32)


def wave(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """sin x to within 0.05, from a polynomial: a CPU computes it several times faster.

    It has period 2π and three continuous derivatives.
    """
    u = x / jnp.pi
    u = u - 2 * jnp.round(u / 2)
    return 0.43 * u * (1 - u * u) * (7 - 3 * u * u)


class WaveNetwork(nn.Module):
    """An MLP whose first layer is periodic, since many mechanical coordinates are angles.

    The condition ξ enters both hidden layers.
    """

    width: int
    outputs: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "*batch inputs"], condition: Float[Array, "*batch conditions"]
    ) -> Float[Array, "*batch outputs"]:
        first = nn.Dense(self.width, bias_init=nn.initializers.normal(2.0), name="first")
        hidden = wave(first(jnp.concatenate([x, condition], axis=-1)))
        return MLP32((self.width,), self.outputs)(jnp.concatenate([hidden, condition], axis=-1))


class JointHead(nn.Module):
    """A head of a discriminator of several systems, whose input ends in their one-hot label.

    The label scales and shifts every hidden unit, and picks the output. As one more input it
    would only shift the first layer, which leaves the systems to be judged too much alike.
    """

    width: int
    systems: int

    @nn.compact
    def __call__(self, x: Float[Array, "examples inputs"]) -> Float[Array, "examples 1"]:
        x, label = x[:, : -self.systems], jax.lax.stop_gradient(x[:, -self.systems :])
        own = partial(nn.Dense, self.width, False, kernel_init=nn.initializers.normal(0.5))
        for _ in range(2):
            x = nn.silu(nn.Dense(self.width)(x) * (1 + own()(label)) + own()(label))
        return (nn.Dense(self.systems)(x) * label).sum(-1, keepdims=True)
