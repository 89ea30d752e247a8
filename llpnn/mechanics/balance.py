"""The balance law along an observed path, and the one loss that every LLPNN is trained on.

    μ(t) = Ad*_g(t) (p₀ + ∫ Ad*_g⁻¹ F dt),    ξ = ∂h/∂μ

Without a torque F this is Noether's theorem, equation (21). The integral runs along the observed
path, so training solves no differential equation.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from llpnn.arguments import require_choice
from llpnn.geometry.group import apply, namespace
from llpnn.mechanics.energies import Active
from llpnn.mechanics.llpnn import LLPNN, total_torque
from llpnn.mechanics.path import Nodes, Path

Constants = Float[Any, "trajectory dim"]
PerSample = Float[Any, "trajectory sample active"]
Each = Callable[..., Any]


def each_sample(function: Callable[..., Any], module: Any, *arrays: Any) -> Any:
    """`function(module, ...)` at every (trajectory, sample) of some arrays."""
    return jax.vmap(jax.vmap(partial(function, module)))(*map(jnp.asarray, arrays))


def loss(model: LLPNN, constants: Constants, path: Path, compare: str = "velocities") -> Array:
    """The mean square of the `residuals`, given each trajectory's Noether constant p₀."""
    squares = residuals(model, constants, path, compare) ** 2
    return jnp.sum(squares) / (path.used.sum() * squares.shape[-1])


def residuals(
    model: LLPNN,
    constants: Constants,
    path: Path,
    compare: str = "velocities",
    each: Each = each_sample,
) -> PerSample:
    """How far each sample is from the balance law, on the active directions; zero for padding.

    Comparing "velocities" gives ξ(μ) − ξ, equation (23). Comparing "momenta" gives μ − μ(ξ),
    equation (32). `each` may be replaced by a quicker way to visit the samples.
    """
    require_choice("compare", compare, MISSES)
    balanced = momenta(model, constants, path, each)
    return each(MISSES[compare], model.energy, balanced, path.velocities) * path.used[..., None]


def momenta(model: LLPNN, constants: Constants, path: Path, each: Each = each_sample) -> PerSample:
    """The active momentum at each sample, according to the balance law."""
    world = constants[:, None]
    if path.nodes is not None:
        torques = each(total_torque, model.torques, path.nodes.velocities)
        world = world + impulses(path.nodes, torques[..., None])[..., 0]
    if path.impulses is not None:
        world = world + apply(path.impulses, coefficients(model.torques))
    return apply(path.coadjoint, world)


def integrated(model: LLPNN, path: Path) -> Path:
    """The path with the impulse of each of the torques' features, in place of its nodes."""
    if path.nodes is None:
        return path
    parts = [
        impulses(path.nodes, torque.features(path.nodes.velocities)) for torque in model.torques
    ]
    return path._replace(nodes=None, impulses=namespace(*parts).concatenate(parts, axis=-1))


def coefficients(torques: Any) -> Float[Any, " term"]:
    parts = [torque.coefficients for torque in torques]
    return namespace(*parts).concatenate(parts)


def impulses(nodes: Nodes, torques: Float[Any, "trajectory node dim column"]) -> Any:
    """∫ Ad*_g⁻¹ F dt from the last sample to each sample, for every column of body torques F."""
    running = nodes.quadrature.from_end(nodes.to_world @ torques)
    return running[namespace(running).arange(len(running))[:, None], nodes.picks]


def velocity_miss(energy: Any, momentum: Active, velocity: Active) -> Active:
    return energy.velocity(momentum, velocity) - velocity


def momentum_miss(energy: Any, momentum: Active, velocity: Active) -> Active:
    return momentum - energy.momentum(velocity, momentum)


MISSES = {"velocities": velocity_miss, "momenta": momentum_miss}
