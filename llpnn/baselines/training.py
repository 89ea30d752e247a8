"""The training loop of every baseline: minibatch Adam with a decaying rate, in single precision."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from llpnn.arguments import require_count
from llpnn.networks import Weights
from llpnn.progress import progress
from llpnn.storage import Storable

BATCH = 64
STRETCH = 250  # updates between reports to the progress bar
Miss = Callable[[Weights, Weights, Array], Array]


@dataclass(frozen=True)
class Training(Storable, kind="BaselineTraining"):
    """How a baseline was trained. `error` is the last value of the loss."""

    parameters: int
    epochs: int
    error: float

    def __str__(self) -> str:
        return f"{self.parameters} weights, {self.epochs} epochs, training error {self.error:.1e}"


def train(
    miss: Miss,
    weights: Weights,
    fixed: Weights,
    examples: Float[np.ndarray, "example step size"],
    *,
    epochs: int | None,
    updates: int,
    rate: float,
    seed: int,
) -> tuple[Weights, Training]:
    """Make the rows of `miss(weights, fixed, example)` small, by changing `weights`.

    With no `epochs`, take about `updates`. An example is a run of consecutive states. The loss is
    the mean size of the miss, relative to how fast the example moves: a plain mean square would
    heed only the few fastest trajectories.
    """
    batches = -(-len(examples) // BATCH)
    if epochs is None:
        epochs = -(-updates // batches)
    require_count("epochs", epochs)
    stretches = -(-epochs * batches // STRETCH)
    length = -(-epochs * batches // stretches)
    total = stretches * length

    paces = np.sqrt(np.mean(np.diff(examples, axis=1) ** 2, axis=(1, 2)))
    shares = single(1 / (0.3 + paces / np.median(paces[paces > 0])))

    weights, fixed, examples = single((weights, fixed, examples))
    carry = weights, _start_optimiser(weights, rate, total)
    rng = np.random.default_rng(seed)
    for _ in progress("Adam", range(stretches)):
        order = rng.permutation(np.resize(rng.permutation(len(examples)), length * BATCH))
        chosen = order.reshape(length, BATCH)
        batch = examples[chosen], shares[chosen]
        carry, losses = _stretch(miss, carry, fixed, batch, rate, total)
        error = float(np.mean(losses))
    size = sum(leaf.size for leaf in jax.tree.leaves(weights))
    return jax.device_get(carry[0]), Training(size, int(epochs), error)


def _optimiser(rate: float, total: int) -> optax.GradientTransformation:
    schedule = optax.warmup_cosine_decay_schedule(rate / 100, rate, total // 50, total, rate / 1000)
    return optax.chain(optax.clip_by_global_norm(1.0), optax.adam(schedule, b2=0.99))


@partial(jax.jit, static_argnums=(1, 2))
def _start_optimiser(weights: Weights, rate: float, total: int) -> Any:
    return _optimiser(rate, total).init(weights)


@partial(jax.jit, static_argnums=(0, 4, 5))
def _stretch(
    miss: Miss, carry: Any, fixed: Weights, batches: Any, rate: float, total: int
) -> tuple[Any, Array]:
    def loss(weights: Weights, batch: tuple[Array, Array]) -> Array:
        misses = jax.vmap(miss, (None, None, 0))(weights, fixed, batch[0])
        sizes = jnp.sqrt(jnp.mean(misses**2, axis=2) + 1e-10)
        return jnp.mean(batch[1] * sizes.mean(axis=1))

    def update(carry: tuple[Weights, Any], batch: Any) -> tuple[tuple[Weights, Any], Array]:
        weights, state = carry
        value, gradient = jax.value_and_grad(loss)(weights, batch)
        change, state = _optimiser(rate, total).update(gradient, state)
        return (optax.apply_updates(weights, change), state), value

    return jax.lax.scan(update, carry, batches)


@partial(jax.jit, static_argnums=0)
def first_weights(network: nn.Module, key: Array, example: Array) -> Any:
    """`network.init`, compiled once for each network."""
    return network.init(key, example)


def single(arrays: Any) -> Any:
    """Every array of a pytree in single precision, which halves the time and the file."""
    return jax.tree.map(lambda array: np.asarray(array, np.float32), arrays)
