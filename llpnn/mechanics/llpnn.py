"""The Latent Lie-Poisson Neural Network: an energy and some torques, on a group."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Float

from llpnn.geometry.group import Group, Vector
from llpnn.mechanics.energies import Hamiltonian, Lagrangian
from llpnn.storage import Storable


class LLPNN(nnx.Module, Storable, kind="Law"):
    """The law μ̇ = ad*_ξ μ + F(ξ), ġ = gξ, in which `energy` ties ξ to μ and F sums the `torques`.

    `energy` is a `Hamiltonian` or a `Lagrangian` of the components along the orthonormal rows of
    `active`: by default, of all. The rest of the velocity is the constant `drift`, equation (20).
    """

    def __init__(
        self,
        group: Group,
        energy: Hamiltonian | Lagrangian,
        torques: Sequence[Any] = (),
        active: Float[Any, "active dim"] | None = None,
        drift: Vector | None = None,
    ) -> None:
        self.group, self.energy, self.torques = group, energy, nnx.List(torques)
        self.active: Any = nnx.data(jnp.eye(group.dim) if active is None else active)
        self.drift: Any = nnx.data(jnp.zeros(group.dim) if drift is None else drift)

    def velocity(self, momentum: Vector, guess: Vector) -> Vector:
        """ξ(μ). `guess` is a velocity nearby, from which a Lagrangian's search starts."""
        moving = self.energy.velocity(jnp.dot(self.active, momentum), jnp.dot(self.active, guess))
        return self.drift + jnp.dot(moving, self.active)

    def torque(self, velocity: Vector) -> Vector | None:
        """F(ξ); None for a conservative law."""
        return total_torque(self.torques, velocity) if len(self.torques) else None


def total_torque(torques: Sequence[Any], velocity: Vector) -> Vector:
    return sum(torque(velocity) for torque in torques)
