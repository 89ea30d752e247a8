"""Single steps of the Lie-Poisson equations μ̇ = ad*_ξ μ + F, ġ = g ξ, for one trajectory.

Each takes a state over a time h, and returns the new one with an estimate of its relative error,
or None if the rule has no such estimate.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array

from llpnn.geometry.dormand_prince import dormand_prince
from llpnn.geometry.group import Group, Pose, Vector


class State(NamedTuple):
    pose: Pose
    velocity: Vector
    momentum: Vector


class Dynamics(Protocol):
    """The law that turns a momentum into a velocity. It is a JAX pytree."""

    @property
    def group(self) -> Group: ...

    def velocity(self, momentum: Vector, guess: Vector) -> Vector:
        """ξ(μ). `guess` is a velocity nearby, for laws that must be solved for it."""

    def torque(self, velocity: Vector) -> Vector | None:
        """An outside torque, added to μ̇; None for a conservative system."""


def momentum_rate(law: Dynamics, momentum: Vector, velocity: Vector) -> Vector:
    """μ̇."""
    rate, torque = law.group.ad_star(velocity, momentum), law.torque(velocity)
    return rate if torque is None else rate + torque


def magnus_increment(group: Group, start: Vector, end: Vector, step: Array) -> Vector:
    """Θ in g ← g exp(Θ), to second order, from the velocities at both ends: equation (26)."""
    return step / 2 * (start + end) + step**2 / 12 * group.bracket(start, end)


def magnus_step(law: Dynamics, state: State, h: Array) -> tuple[State, None]:
    """The paper's forecast step, equations (26)-(28) and (35): implicit, second order."""
    group, (pose, velocity, momentum) = law.group, state

    def advance(next_velocity: Vector) -> State:
        move = group.exp(magnus_increment(group, velocity, next_velocity, h))
        start_torque, end_torque = law.torque(velocity), law.torque(next_velocity)
        if start_torque is None or end_torque is None:
            moved = group.Ad_star(move, momentum)
        else:
            moved = group.Ad_star(move, momentum + h / 2 * start_torque) + h / 2 * end_torque
        return State(group.compose(pose, move), next_velocity, moved)

    return advance(_newton(lambda xi: xi - law.velocity(advance(xi).momentum, xi), velocity)), None


def midpoint_step(law: Dynamics, state: State, h: Array) -> tuple[State, None]:
    """The paper's simulator, equations (40)-(42): the implicit midpoint rule, second order."""
    group, (pose, velocity, momentum) = law.group, state

    def defect(end: Vector) -> Vector:
        middle = (momentum + end) / 2
        return end - momentum - h * momentum_rate(law, middle, law.velocity(middle, velocity))

    end = _newton(defect, momentum)
    next_velocity = law.velocity(end, velocity)
    move = group.exp(magnus_increment(group, velocity, next_velocity, h))
    return State(group.compose(pose, move), next_velocity, end), None


def munthe_kaas_step(law: Dynamics, state: State, h: Array) -> tuple[State, Array]:
    """An eighth-order step.

    Dormand and Prince's Runge-Kutta rule advances the increment Θ, which lives in a vector space.
    The new momentum is then Ad*_exp(Θ) μ, so it stays on its orbit whatever the error of Θ.
    """
    group, (pose, velocity, momentum) = law.group, state

    def rate(point: Array, guess: Vector) -> tuple[Array, Vector]:
        increment, mu = point
        xi = law.velocity(mu, guess)
        return jnp.stack([_increment_rate(group, increment, xi), momentum_rate(law, mu, xi)]), xi

    start = jnp.stack([jnp.zeros_like(momentum), momentum])
    (increment, free), next_velocity, error = dormand_prince(rate, start, velocity, h)
    move = group.exp(increment)
    end = group.Ad_star(move, momentum) if law.torque(velocity) is None else free
    sizes = jnp.stack([1 + jnp.linalg.norm(increment), jnp.linalg.norm(momentum) + 1e-150])
    worst = jnp.maximum(error(sizes[:, None]), jnp.linalg.norm(end - free) / sizes[1])
    return State(group.compose(pose, move), next_velocity, end), worst


def _increment_rate(group: Group, increment: Vector, velocity: Vector) -> Vector:
    """Θ̇ for g = exp(Θ) with body velocity ξ: Bernoulli's series, as far as order eight needs."""
    rate = term = velocity
    for coefficient in (1 / 2, 1 / 12, 0, -1 / 720, 0, 1 / 30240):
        term = group.bracket(increment, term)
        rate = rate + coefficient * term
    return rate


def _newton(equation: Callable[[Vector], Vector], start: Vector) -> Vector:
    """A root near `start`, or NaN. The last step is under 1e-8, which leaves about its square."""

    def improve(state: tuple[Vector, Array, int]) -> tuple[Any, ...]:
        x, _, count = state
        slope, value = jax.jacfwd(lambda y: (equation(y),) * 2, has_aux=True)(x)
        step = jnp.linalg.solve(slope, value)
        return x - step, jnp.linalg.norm(step) > 1e-8 * jnp.linalg.norm(x), count + 1

    first = (start, jnp.array(True), 0)
    root, moving, _ = jax.lax.while_loop(lambda state: state[1] & (state[2] < 30), improve, first)
    return jnp.where(moving, jnp.nan, root)
