"""Opening an LLPNN from a file of format 1, whose law was a dictionary of Flax Linen weights."""

from types import SimpleNamespace
from typing import Any

import jax
import numpy as np

from llpnn.learning import weights
from llpnn.learning.candidates import FORMS, describe_energy
from llpnn.learning.extent import Extent
from llpnn.learning.likelihood import NoiseModel
from llpnn.learning.model import Model
from llpnn.learning.uncertainty import Uncertainty
from llpnn.mechanics import LLPNN, Drag, Network, Quadratic, Sum
from llpnn.mechanics.networks import Anchored, Compressed
from llpnn.storage import register


def _model(**fields: Any) -> Model:
    old = SimpleNamespace(**fields)
    law, method = _law(old, old.law.weights), old.law.method
    leaves, structure = jax.tree.flatten(old.law.weights)
    ends = np.cumsum([leaf.size for leaf in leaves])[:-1]

    def reordered(draw: np.ndarray) -> np.ndarray:
        parts = [x.reshape(y.shape) for x, y in zip(np.split(draw, ends), leaves, strict=True)]
        return weights.flat(_law(old, jax.tree.unflatten(structure, parts)))

    draws = np.stack([reordered(draw) for draw in old.weight_draws])
    at_rest = not old.law.widths  # the file has the average inertia, which a quadratic has anywhere
    return Model(
        law,
        method,
        describe_energy(law.energy, method),
        old.law.directions,
        old.inertia,
        old.offset * (not at_rest or old.law.weights["potential"]["linear"].any()),
        at_rest,
        old.report,
        old.through_dynamics,
        old.recipe,
        NoiseModel(old.noise, old.law.speeds, old.excess, memory=old.memory),
        Extent(old.inertia, old.offset, old.momentum_spread, old.reach, old.step),
        Uncertainty(draws, old.drift_error, old.wander),
    )


def _law(model: Any, values: dict[str, Any]) -> LLPNN:
    old, potential = model.law, values["potential"]
    active, matrix = old.directions.active, np.zeros((len(old.speeds),) * 2)
    matrix[np.triu_indices(len(matrix))] = potential["quadratic"]
    terms: list[Any] = [Quadratic(matrix, potential["linear"])]
    if old.widths:
        *hidden, last = (potential["network"][f"Dense_{i}"] for i in range(len(old.widths) + 1))
        kernels, biases = ([layer[part] for layer in hidden] for part in ("kernel", "bias"))
        terms.append(Network(kernels, biases, last["kernel"][:, 0], old.activation))
        if old.anchored:
            terms[1] = Anchored(terms[1])
        elif "stretch" in potential:
            terms[1] = Compressed(terms[1], potential["stretch"], potential["power"])
    energy = FORMS[old.method](Sum(terms, old.spread, np.asarray(old.unit)))
    torques = []
    if "drag" in values:
        torques.append(Drag(values["drag"], active, old.speeds, np.asarray(old.drag_unit)))
    return LLPNN(model.group, energy, torques, active, old.directions.drift)


register("LLPNN", _model)
register("HamiltonianLaw", lambda **fields: SimpleNamespace(method="hamiltonian", **fields))
register("LagrangianLaw", lambda **fields: SimpleNamespace(method="lagrangian", **fields))
