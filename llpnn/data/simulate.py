"""Simulated trajectories of any Hamiltonian."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from llpnn.arguments import require_kind
from llpnn.data.trajectories import Trajectories, pack
from llpnn.data.validate import as_matrices, as_series, as_times, check_increasing, project_poses
from llpnn.geometry.group import Group, Vector
from llpnn.geometry.integrate import integrate
from llpnn.geometry.step_control import Control
from llpnn.geometry.steps import State


def simulate(
    group: Group,
    hamiltonian: Callable[[Vector], Array],
    momenta: Any,
    times: Any,
    *,
    poses: Any = None,
    torque: Callable[[Vector], Vector] | None = None,
    integrator: str = "munthe-kaas",
    tolerance: float = 1e-13,
    longest_step: float = np.inf,
) -> Trajectories:
    """Follow μ̇ = ad*_ξ μ + torque(ξ) and ġ = gξ, with ξ = ∇h(μ).

    `hamiltonian` maps one momentum to a number, in `jax.numpy`. `momenta` (trajectory, dim) and
    `poses` (the identity if left out) are the states at the first time. `integrator` may also be
    the paper's "midpoint" or "magnus", with steps no longer than `longest_step`. The result carries
    the true `momenta`, to score against.
    """
    require_kind("The first argument", group, Group, "llpnn.SO3()")
    (momenta,) = as_series("momenta", [np.atleast_2d(momenta)], (group.dim,))
    poses, shape = as_matrices(group, poses), (len(momenta), *group.identity.shape)
    if poses is not None and np.shape(poses) not in (shape, shape[1:]):
        raise ValueError(f"poses must have shape {shape} or {shape[1:]}, not {np.shape(poses)}.")
    poses = np.broadcast_to(group.identity if poses is None else np.asarray(poses, float), shape)
    times = as_times(times, len(momenta))
    for j, clock in enumerate(times):
        check_increasing(clock, j)
    longest = max(map(len, times))
    elapsed = np.stack([np.pad(t - t[0], (0, longest - len(t)), mode="edge") for t in times])

    try:
        law = _WrittenLaw(
            group,
            _Traced.of(jax.grad(hamiltonian), group.dim),
            None if torque is None else _Traced.of(torque, group.dim),
        )
    except TypeError as error:  # JAX's own errors of tracing are of this kind too
        raise ValueError(
            f"The Hamiltonian must turn {group.dim} numbers into one. Write it, and any torque, "
            "with jax.numpy in place of numpy or math, and with jnp.where in place of `if`. "
            f"JAX says: {str(error).splitlines()[0]}"
        ) from error
    start = State(project_poses(group, poses, 0), momenta, momenta)
    states = integrate(law, start, elapsed, Control(tolerance, longest_step), integrator)
    if len(lost := np.argwhere(~np.isfinite(states.velocity).all(axis=-1))):
        j, i = lost[0]
        raise ValueError(
            f"Trajectory {j} cannot be followed to time {times[j][i]}: it blows up, the "
            "Hamiltonian is not smooth there, or a fixed step is too long for it."
        )
    pose, velocity, momentum = (
        [row[: len(clock)] for row, clock in zip(part, times, strict=True)] for part in states
    )
    result = Trajectories(group, times, poses=pose, velocities=velocity)
    result.momenta = pack(momentum)
    return result


@dataclass(frozen=True)
class _Program:
    """A traced function, equal to another when it computes the same thing."""

    text: str
    run: Callable[..., Any] = field(compare=False)


@partial(jax.tree_util.register_dataclass, data_fields=["constants"], meta_fields=["program"])
@dataclass(frozen=True)
class _Traced:
    """A user's function, with the arrays it refers to taken out as data.

    It is traced anew at each call, so a changed global is never missed, and yet a new inertia or
    coupling needs no new compilation.
    """

    program: _Program
    constants: list[Any]

    @staticmethod
    def of(function: Callable[[Vector], Vector], dim: int) -> "_Traced":
        traced = jax.make_jaxpr(lambda x: function(x))(np.zeros(dim))

        def run(constants: list[Any], x: Vector) -> Vector:
            return jax.core.eval_jaxpr(traced.jaxpr, constants, x)[0]

        constants = [np.asarray(constant) for constant in traced.consts]
        text = jax.jit(run).lower(constants, np.zeros(dim)).as_text()
        return _Traced(_Program(text, run), constants)

    def __call__(self, x: Vector) -> Vector:
        return self.program.run(self.constants, x)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _WrittenLaw:
    group: Group = field(metadata={"static": True})
    gradient: _Traced
    outside_torque: _Traced | None

    def velocity(self, momentum: Vector, guess: Vector) -> Vector:
        return self.gradient(momentum)

    def torque(self, velocity: Vector) -> Vector | None:
        return None if self.outside_torque is None else self.outside_torque(velocity)
