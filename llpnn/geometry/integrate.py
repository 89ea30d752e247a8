"""Following many trajectories through their requested times."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from llpnn.arguments import require_choice
from llpnn.geometry.group import Group, Pose, Vector
from llpnn.geometry.steps import Dynamics, Step, magnus_step, midpoint_step, munthe_kaas_step
from llpnn.parallel import each
from llpnn.progress import progress

FIXED_STEPS: dict[str, Callable[..., Step]] = {"magnus": magnus_step, "midpoint": midpoint_step}
INTEGRATORS = ("munthe-kaas", *FIXED_STEPS)

# Work is cut into tiles of this many trajectories and times, so that one compilation serves all.
LANES, TILE = 16, 128
MAX_STEPS_PER_INTERVAL = 1_000_000


class State(NamedTuple):
    pose: Pose
    velocity: Vector
    momentum: Vector


def integrate(
    group: Group,
    law: Dynamics,
    start: State,
    elapsed: Float[np.ndarray, "trajectory time"],
    *,
    integrator: str = "munthe-kaas",
    tolerance: float = 1e-12,
    longest_step: float = np.inf,
) -> State:
    """The states at the `elapsed` times after `start`, which run forwards or backwards from 0.

    The default integrator keeps each step's relative error under `tolerance`. The paper's two cut
    each interval into equal steps no longer than `longest_step`. The starting velocity is only a
    first guess. A trajectory that blows up is NaN from then on.
    """
    require_choice("integrator", integrator, INTEGRATORS)
    count, length = elapsed.shape
    # A first step of length zero finds the starting velocity.
    intervals = np.diff(elapsed, prepend=np.zeros((count, 2)))
    length += 1
    intervals = np.pad(intervals, ((0, 0), (0, -length % TILE)))
    result = State(*(np.empty((count, length, *np.shape(part)[1:])) for part in start))
    # Lanes wait for the one that needs most steps, so trajectories of like speed go together.
    order = np.argsort(-np.linalg.norm(start.velocity, axis=-1))

    def follow(members: np.ndarray) -> None:
        lanes = np.resize(members, LANES)
        here = np.stack([group.identity] * LANES)
        carry = State(here, start.velocity[lanes], start.momentum[lanes]), np.full(LANES, np.nan)
        for first in range(0, length, TILE):
            tile = intervals[lanes, first : first + TILE].T
            carry, states = _advance(group, integrator, law, carry, tile, tolerance, longest_step)
            for whole, part in zip(result, states, strict=True):
                part = np.asarray(part).swapaxes(0, 1)
                whole[members, first : first + TILE] = part[: len(members), : length - first]
            bar.update(len(members) * min(TILE, length - first))

    with progress("Integrating", total=count * length) as bar:
        list(each(follow, [order[i : i + LANES] for i in range(0, count, LANES)]))
    poses, velocities, momenta = (part[:, 1:] for part in result)
    return State(group.compose(start.pose[:, None], poses), velocities, momenta)


@partial(jax.jit, static_argnums=(0, 1))
def _advance(
    group: Group,
    integrator: str,
    law: Dynamics,
    carry: tuple[State, Array],
    intervals: Float[Array, "time lane"],
    tolerance: float,
    longest_step: float,
) -> tuple[tuple[State, Array], State]:
    def attempt(loop: tuple[State, Array, Array, Array]) -> tuple[State, Array, Array, Array]:
        state, size, remaining, count = loop
        size = jnp.where(jnp.isnan(size), jnp.inf, size)
        pieces = jnp.ceil(jnp.abs(remaining) / jnp.minimum(size, longest_step) - 1e-6)
        h = remaining / jnp.maximum(pieces, 1)
        arguments = group, law, state.momentum, state.velocity, h
        if integrator in FIXED_STEPS:
            increment, momentum, velocity = FIXED_STEPS[integrator](*arguments)
            accept = jnp.array(True)
        else:
            (increment, momentum, velocity), error = munthe_kaas_step(*arguments)
            error = jnp.where(jnp.isfinite(error + velocity.sum()), error / tolerance, jnp.inf)
            accept = error <= 1
            proposal = jnp.abs(h) * jnp.clip(0.9 * error ** (-1 / 8), 0.1, 5)
            # A step cut short by a requested time says nothing against longer ones.
            size = jnp.where(accept & (jnp.abs(h) < size / 3), size, proposal)
        moved = State(group.compose(state.pose, group.exp(increment)), velocity, momentum)
        state = jax.tree.map(lambda new, old: jnp.where(accept, new, old), moved, state)
        return state, size, jnp.where(accept, remaining - h, remaining), count + 1

    def cross(carry: tuple[State, Array], interval: Array) -> tuple[tuple[State, Array], State]:
        def going(loop: tuple[State, Array, Array, Array]) -> Array:
            state, size, remaining, count = loop
            alive = jnp.isfinite(state.velocity.sum()) & (size > 1e-9 * jnp.abs(interval))
            unstarted = jnp.isnan(size)
            return unstarted | (alive & (remaining != 0) & (count < MAX_STEPS_PER_INTERVAL))

        first = (*carry, interval, jnp.array(0))
        state, size, remaining, _ = jax.lax.while_loop(going, attempt, first)
        arrived = (remaining == 0) & (size > 0)
        state = jax.tree.map(lambda part: jnp.where(arrived, part, jnp.nan), state)
        return (state, size), state

    return jax.lax.scan(jax.vmap(cross), carry, intervals)
