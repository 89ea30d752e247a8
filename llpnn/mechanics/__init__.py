"""The LLPNN as Flax NNX modules, with its loss. All of it can be jitted and differentiated."""

from llpnn.mechanics.balance import loss, momenta, residuals
from llpnn.mechanics.energies import Hamiltonian, Lagrangian, Quadratic, Sum
from llpnn.mechanics.llpnn import LLPNN
from llpnn.mechanics.networks import Network
from llpnn.mechanics.path import Path
from llpnn.mechanics.rollout import Motion, rollout
from llpnn.mechanics.torques import Drag

__all__ = [
    "LLPNN",
    "Drag",
    "Hamiltonian",
    "Lagrangian",
    "Motion",
    "Network",
    "Path",
    "Quadratic",
    "Sum",
    "loss",
    "momenta",
    "residuals",
    "rollout",
]
