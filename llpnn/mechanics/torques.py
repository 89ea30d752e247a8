"""Outside torques. Each is an `nnx.Module` from the body velocity to a body torque."""

from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Float

from llpnn.geometry.group import Vector
from llpnn.storage import Storable


class Drag(nnx.Module, Storable, kind="Drag"):
    """F = −unit × Sᵀ(D₁ + ‖ξ‖ D₂) Sξ, with each D = LLᵀ. As ξ·F ≤ 0, no L can add energy.

    `roots` are the two L. The rows of `axes` are the directions that feel the drag, and `speeds`
    their typical velocities: S takes ξ to components in those units, and ‖ξ‖ is in units of their
    length.
    """

    def __init__(
        self,
        roots: Float[Any, "2 axis axis"],
        axes: Float[Any, "axis dim"],
        speeds: Float[Any, " axis"],
        unit: Any = 1.0,
    ) -> None:
        self.roots = nnx.Param(roots)
        self.axes, self.speeds, self.unit = nnx.data(axes), nnx.data(speeds), nnx.data(unit)

    def __call__(self, velocity: Vector) -> Vector:
        moving = jnp.dot(self.axes, velocity)
        speed = jnp.sqrt(jnp.sum(moving**2) / jnp.sum(self.speeds**2) + 1e-30)
        viscous, aerodynamic = self.roots[...] @ self.roots[...].swapaxes(1, 2)
        resistance = jnp.dot(viscous + speed * aerodynamic, moving / self.speeds)
        return -self.unit * jnp.dot(resistance / self.speeds, self.axes)
