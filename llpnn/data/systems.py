"""The paper's three benchmark systems, and its protocol for sampling them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from llpnn.arguments import require_count
from llpnn.data.noise import add_noise
from llpnn.data.simulate import simulate
from llpnn.data.trajectories import Trajectories
from llpnn.geometry import SE2, SE3, SO3, Group, Product
from llpnn.geometry.group import Vector

N_FIT = 50  # samples in the window of a test trajectory


@dataclass(frozen=True)
class System:
    """A group and a Hamiltonian on it. Test momenta have standard deviation `test_spread`."""

    group: Group
    hamiltonian: Callable[[Vector], Array]
    test_spread: float = 1.0

    def sample(
        self,
        count: int = 200,
        length: int = 101,
        *,
        dt: float = 0.1,
        spread: float = 1.0,
        noise: float = 0.0,
        seed: int = 0,
    ) -> Trajectories:
        """Trajectories from normal momenta and random poses. The defaults are the training set."""
        require_count("count", count)
        require_count("length", length)
        rng = np.random.default_rng(seed)
        momenta = spread * rng.normal(size=(count, self.group.dim))
        poses = self.group.random(rng, count)
        data = simulate(self.group, self.hamiltonian, momenta, dt * np.arange(length), poses=poses)
        return add_noise(data, noise, seed=seed) if noise else data

    def test_set(self, count: int = 50, length: int = 2001, *, seed: int = 0) -> Trajectories:
        """Long, noise-free trajectories, none of which is in a training set of a small seed."""
        return self.sample(count, length, spread=self.test_spread, seed=1_000_000 + seed)


def rigid_body(inertia: Any = (1.0, 2.0, 3.0), nonlinearity: float = 0.1) -> System:
    """The generalised rigid body on SO(3), equation (48). Nonlinearity 0 is Euler's top."""
    weights = nonlinearity * np.array([1.0, 1.0, 2.0])
    return System(SO3(), _stiffening(_inverse_diagonal(inertia, "inertia"), weights), 0.5)


def kirchhoff(
    inertia: Any = (1.0, 2.0, 3.0), mass: Any = (3.0, 2.0, 1.0), nonlinearity: float = 0.1
) -> System:
    """Kirchhoff's underwater vehicle on SE(3), equation (52). The paper gives no tensors."""
    inverse = np.zeros((6, 6))
    inverse[:3, :3] = _inverse_diagonal(inertia, "inertia")
    inverse[3:, 3:] = _inverse_diagonal(mass, "mass")
    return System(SE3(), _stiffening(inverse, np.full(6, float(nonlinearity))))


def vehicles(
    count: int = 3, *, graph: Any = None, coupling: float = 0.5, nonlinearity: float = 0.01
) -> System:
    """Vehicles at unit speed that steer together, on SE(2)ᴺ: equations (66) and (68).

    `graph` is a symmetric adjacency matrix. By default every vehicle watches every other.
    """
    group = Product(SE2(), count)
    graph = np.ones((count, count)) if graph is None else np.asarray(graph, dtype=float)
    if graph.shape != (count, count) or not np.allclose(graph, graph.T) or (graph < 0).any():
        raise ValueError(
            f"The graph of {count} vehicles must be a symmetric, non-negative {count}×{count} "
            f"adjacency matrix; this one has shape {graph.shape}."
        )
    laplacian = np.diag(graph.sum(axis=1)) - graph
    coordination = np.linalg.inv(np.eye(count) + 2 * coupling * laplacian)
    steering = _stiffening(coordination, np.full(count, float(nonlinearity)))
    return System(group, lambda momentum: jnp.sum(momentum[0::3]) + steering(momentum[2::3]))


def _stiffening(matrix: np.ndarray, weights: np.ndarray) -> Callable[[Vector], Array]:
    """½ μ·Kμ (1 + Σ wᵢμᵢ²), the shape that all three benchmarks share."""
    return lambda mu: jnp.dot(mu, jnp.dot(matrix, mu)) / 2 * (1 + jnp.dot(weights, mu**2))


def _inverse_diagonal(values: Any, name: str) -> np.ndarray:
    values = np.asarray(values, dtype=float)
    if values.shape != (3,) or not (values > 0).all():
        raise ValueError(f"{name} must be three positive numbers, not {values}.")
    return np.diag(1 / values)
