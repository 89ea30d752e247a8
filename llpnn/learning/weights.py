"""A module's trainable weights as one vector, which is all that an optimiser knows of it."""

from collections.abc import Iterable
from typing import Any, TypeVar

import jax
import numpy as np
from flax import nnx
from jaxtyping import Float

Flat = Float[np.ndarray, " weights"]
Module = TypeVar("Module")


def arrays(module: Any) -> list[Any]:
    """The value of each `nnx.Param`."""
    return [leaf[...] for leaf in jax.tree.leaves(module, _is_weight) if _is_weight(leaf)]


def with_arrays(module: Module, values: Iterable[Any]) -> Module:
    """A copy of the module with other `arrays`."""
    values = iter(values)

    def swap(leaf: Any) -> Any:
        return jax.tree.map(lambda _: next(values), leaf) if _is_weight(leaf) else leaf

    return jax.tree.map(swap, module, is_leaf=_is_weight)


def flat(module: Any) -> Flat:
    return np.concatenate([np.zeros(0), *map(np.ravel, arrays(module))])


def with_flat(module: Module, vector: Any) -> Module:
    """A copy of the module with the weights in `vector`, of NumPy or of JAX."""
    parts, first = [], 0
    for array in arrays(module):
        parts.append(vector[first : first + array.size].reshape(array.shape))
        first += array.size
    return with_arrays(module, parts)


def _is_weight(node: Any) -> bool:
    return isinstance(node, nnx.Param)
