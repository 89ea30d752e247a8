"""Adam, and the compiled loop in which every network of the package is trained by gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from llpnn.progress import progress

CHUNK = 50
"""Steps in one compiled call. Between calls the progress bar moves and the loss is checked."""

Steps = Float[np.ndarray, " steps"]


class Divergence(RuntimeError, ValueError):
    """The loss is no longer finite: by bad luck, or because a given learning rate is too high."""


@dataclass(frozen=True)
class Adam:
    """The update of Kingma and Ba. A gradient longer than `clip` is first shortened to it."""

    b1: float = 0.9
    b2: float = 0.999
    clip: float | None = None

    @partial(jax.jit, static_argnums=0)
    def start(self, weights: Any) -> Any:
        """The running moments of the gradient, before the first step."""
        return self._direction().init(weights)

    def update(self, weights: Any, moments: Any, gradient: Any, rate: Array) -> tuple[Any, Any]:
        """The weights and the moments, one step later."""
        direction, moments = self._direction().update(gradient, moments)
        return jax.tree.map(lambda w, d: w - rate.astype(w.dtype) * d, weights, direction), moments

    def minimise(
        self, loss_and_gradient: Callable, weights: Any, fixed: tuple, rates: Steps, **options: Any
    ) -> tuple[Any, Steps]:
        """The weights after one step for each of the `rates`, and the loss before each step.

        A step calls `loss_and_gradient(weights, *fixed)`, with a batch as one more argument if
        there is a `draw`. `run` explains that and the other `options`.
        """
        state = weights, self.start(weights)
        state, losses = run(_descend, state, (self, loss_and_gradient, *fixed), rates, **options)
        return jax.device_get(state[0]), losses

    def _direction(self) -> optax.GradientTransformation:
        clip = optax.identity() if self.clip is None else optax.clip_by_global_norm(self.clip)
        # One long vector compiles and runs faster than many small arrays.
        return optax.flatten(optax.chain(clip, optax.scale_by_adam(self.b1, self.b2)))


def _descend(
    state: Any, rate: Array, adam: Adam, loss_and_gradient: Callable, *arguments: Any
) -> tuple[Any, Array]:
    weights, moments = state
    loss, gradient = loss_and_gradient(weights, *arguments)
    return adam.update(weights, moments, gradient, rate), loss


def run(
    step: Callable,
    state: Any,
    fixed: tuple,
    schedule: Steps,
    *,
    draw: Callable[[], Any] | None = None,
    review: Callable[[Any, Steps], Any] | None = None,
    chunk: int = CHUNK,
    label: str = "Adam",
    remedy: str = "Try another seed.",
) -> tuple[Any, Steps]:
    """Repeat `state, loss = step(state, x, *fixed)` for each x of the schedule; keep every loss.

    Args:
        step: is compiled once for each shape of its arguments, so define it at module level.
        state: a pytree of arrays.
        fixed: what stays the same throughout. Its arrays and floats go to the device once. Anything
            else, such as a function or a count, must be hashable and is compiled in.
        schedule: one number for each step, such as its learning rate.
        draw: returns the batches of one chunk, stacked. Each step then gets its own, after `fixed`.
        review: is shown the state and the losses after each chunk, and returns the state to go on
            from.
        chunk: steps in one compiled call.
        label: of the progress bar.
        remedy: what the error advises if the loss stops being finite.
    """
    fixed = jax.device_put(jax.tree.map(_hide_from_tracing, fixed))
    padded, losses = np.pad(schedule, (0, chunk)), np.empty(len(schedule))
    with progress(label, total=len(schedule)) as bar:
        for start in range(0, len(schedule), chunk):
            count = min(chunk, len(schedule) - start)
            inputs = padded[start : start + chunk], *([draw()] if draw else [])
            state, latest = _chunk(step, state, fixed, inputs, count)
            end = start + count
            losses[start:end] = np.asarray(latest)[:count]
            if not np.isfinite(losses[start:end]).all():
                raise Divergence(
                    f"Training diverged by step {end}: the loss is not finite. {remedy}"
                )
            if review:
                state = review(state, losses[:end])
            bar.update(count)
    return state, losses


@partial(jax.jit, static_argnums=0)
def _chunk(
    step: Callable, state: Any, fixed: tuple, inputs: tuple, count: int
) -> tuple[Any, Array]:
    """The first `count` steps of a chunk. A short last chunk thus needs no program of its own."""
    fixed = jax.tree.map(lambda x: x.value if _is_static(x) else x, fixed, is_leaf=_is_static)

    def one(i: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
        state, losses = carry
        x, *batch = jax.tree.map(lambda stack: stack[i], inputs)
        state, loss = step(state, x, *fixed, *batch)
        return state, losses.at[i].set(loss)

    return jax.lax.fori_loop(0, count, one, (state, jnp.zeros(len(inputs[0]))))


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Static:
    """A value that `jax.jit` compares, to find its compiled program, and does not trace."""

    value: Any


def _hide_from_tracing(leaf: Any) -> Any:
    return leaf if isinstance(leaf, jax.Array | np.ndarray | np.number | float) else _Static(leaf)


def _is_static(node: Any) -> bool:
    return isinstance(node, _Static)
