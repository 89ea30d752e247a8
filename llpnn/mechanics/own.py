"""Any `nnx.Module` as the function of a Hamiltonian or a Lagrangian."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Float

from llpnn.mechanics.energies import Active, Scalar
from llpnn.storage import Storable


class OwnNetwork(nnx.Module, Storable, kind="OwnNetwork"):
    """A copy of `network` with weights in float64, which sees a whole vector with no passive part.

    It is kept split into its graph and its state, so that weights which it shares stay shared.
    """

    def __init__(self, network: nnx.Module, active: Float[Any, "active dim"]) -> None:
        network = nnx.clone(network)
        network.eval()
        self.graph, *states = nnx.split(network, nnx.Param, ...)
        weights = jax.tree.map(lambda weight: jnp.asarray(weight, float), states[0])
        self.state, self.active = nnx.data((weights, states[1])), nnx.data(active)

    @property
    def network(self) -> Any:
        return nnx.merge(self.graph, *self.state, copy=True)

    def __call__(self, x: Active) -> Scalar:
        return jnp.reshape(self.network(jnp.dot(x, self.active)), ())
