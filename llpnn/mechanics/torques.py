"""Outside torques. Each is an `nnx.Module` from the body velocity to a body torque.

One that is its `features` times its `coefficients` can be integrated along a path once and for all.
"""

from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Float

from llpnn.geometry.group import Vector, namespace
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
        return jnp.dot(self.features(velocity), self.coefficients)

    def features(self, velocity: Vector) -> Float[Any, "*batch dim term"]:
        """The torque of each entry of D₁ and D₂. No weight enters it."""
        xp = namespace(velocity, self.axes)
        moving = xp.einsum("ad,...d->...a", self.axes, velocity)
        speed = xp.sqrt(xp.sum(moving**2, axis=-1, keepdims=True) + 1e-60)
        terms = xp.einsum("ad,...kb->...dkab", self.axes, xp.stack([moving, speed * moving], -2))
        return -terms.reshape(*velocity.shape, -1)

    @property
    def coefficients(self) -> Float[Any, " term"]:
        """Those entries, in the units of the velocity."""
        roots = self.roots[...] / self.speeds[None, :, None]
        viscous, aerodynamic = self.unit * roots @ roots.swapaxes(1, 2)
        terms = [viscous.ravel(), aerodynamic.ravel() / (self.speeds**2).sum() ** 0.5]
        return namespace(*terms).concatenate(terms)
