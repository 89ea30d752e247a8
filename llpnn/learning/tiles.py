"""A function of a module at many samples.

JAX sees only tiles of a fixed number of samples, so one compilation serves data of any shape.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np


def size(components: int) -> int:
    """Samples in a tile: few enough that their Jacobian stays in the processor's cache."""
    return max(32, 768 // components)


def each(function: Callable[..., Any], module: Any, *arrays: np.ndarray) -> np.ndarray:
    """`function(module, ...)` at every sample. The first array has the shape (*samples, n)."""
    *batch, components = arrays[0].shape
    count, step = int(np.prod(batch)), size(components)
    padded = []
    for array in arrays:
        array = array.reshape(count, *array.shape[len(batch) :])
        padded.append(np.concatenate([array, np.repeat(array[:1], -count % step, axis=0)]))
    leaves, structure = jax.tree.flatten(module)
    run = partial(_tile, function, structure, leaves)
    tiles = [run(*(x[i : i + step] for x in padded)) for i in range(0, count, step)]
    joined = np.concatenate(tiles) if len(tiles) > 1 else np.asarray(tiles[0])
    return joined[:count].reshape((*batch, *joined.shape[1:]))


@partial(jax.jit, static_argnums=(0, 1))
def _tile(function: Callable[..., Any], structure: Any, leaves: Any, *arrays: Any) -> Any:
    return jax.vmap(partial(function, structure.unflatten(leaves)))(*arrays)
