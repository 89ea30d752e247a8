import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal

import llpnn
from llpnn import SO3, measures, systems


class Stiffening(nnx.Module):
    def __init__(self, size=3):
        self.inverse = nnx.Param(jnp.ones(size, jnp.float32))
        self.weights = nnx.Param(jnp.zeros(size, jnp.float32))

    def __call__(self, mu):
        return jnp.dot(self.inverse[...], mu**2) / 2 * (1 + jnp.dot(self.weights[...], mu**2))


class Perceptron(nnx.Module):
    def __init__(self, seed):
        rngs = nnx.Rngs(seed)
        self.first, self.last = nnx.Linear(3, 8, rngs=rngs), nnx.Linear(8, 1, rngs=rngs)
        self.dropout, self.again = nnx.Dropout(0.5, rngs=rngs), self.first

    def __call__(self, mu):
        return self.last(self.dropout(self.first(mu)) * self.again(mu))


def relative_error(model, system, spread, dt=0.1):
    test = system.sample(6, 80, dt=dt, spread=spread, seed=9)
    future = model.forecast(test[:, :20], test.times[0, 20:], warn=False)
    return measures.e10(future, test[:, 20:]) / np.sqrt(np.mean(test.velocities**2))


@pytest.fixture(scope="module")
def stiffening():
    given = Stiffening()
    return given, llpnn.fit(systems.rigid_body().sample(12, 41, spread=0.5), network=given)


def test_a_module_of_the_right_form_forecasts_far_outside_its_data(stiffening):
    given, model = stiffening
    assert relative_error(model, systems.rigid_body(), spread=3, dt=0.02) < 1e-6
    inverse = model.network.inverse[...]
    assert_allclose(inverse[0] / inverse, [1, 2, 3], rtol=1e-7)
    assert_array_equal(given.inverse[...], np.ones(3))


def test_it_is_saved_and_opens_with_the_same_module_and_no_other(stiffening, body, tmp_path):
    model, path = stiffening[1], tmp_path / "own.npz"
    model.save(path)
    again = llpnn.load(path, network=Stiffening())
    assert_array_equal(again.hamiltonian(np.ones(3)), model.hamiltonian(np.ones(3)))
    assert repr(again) == repr(model) and "Stiffening" in repr(model)
    with pytest.raises(ValueError, match=r"Pass network=Stiffening"):
        llpnn.load(path)
    with pytest.raises(ValueError, match="as it was built"):
        llpnn.load(path, network=Stiffening(4))
    body[1].save(path)
    with pytest.raises(ValueError, match="Leave network= out"):
        llpnn.load(path, network=Stiffening())


def test_stock_layers_with_shared_weights_and_random_keys(top, tmp_path):
    model = llpnn.fit(top.sample(12, 41), network=Perceptron(0))
    assert relative_error(model, top, spread=1) < 1e-6
    model.save(tmp_path / "own.npz")
    again = llpnn.load(tmp_path / "own.npz", network=Perceptron(1))
    assert_array_equal(again.hamiltonian(np.ones(3)), model.hamiltonian(np.ones(3)))
    network = again.network
    assert network.again is network.first


def test_a_lagrangian_of_the_right_form():
    class Relativistic(nnx.Module):
        def __init__(self):
            self.roots = nnx.Param(jnp.full(3, 0.3))

        def __call__(self, xi):
            return -jnp.sqrt(1 - jnp.sum((self.roots[...] * xi) ** 2))

    system = systems.System(SO3(), lambda m: jnp.sqrt(1 + jnp.dot(np.array([1, 2, 3.0]), m**2)))
    model = llpnn.fit(system.sample(12, 41, spread=0.4), "lagrangian", network=Relativistic())
    assert relative_error(model, system, spread=2) < 1e-6


def test_a_module_sees_whole_momenta_where_some_directions_are_passive():
    class Steering(nnx.Module):
        def __init__(self):
            self.gain, self.stiffness = nnx.Param(1.0), nnx.Param(0.1)

        def __call__(self, mu):
            return mu[0] + self.gain[...] * mu[2] ** 2 + self.stiffness[...] * mu[2] ** 4

    car = systems.System(llpnn.SE2(), lambda m: m[0] + m[2] ** 2 / 2 + m[2] ** 4 / 50)
    model = llpnn.fit(car.sample(12, spread=0.5), network=Steering())
    assert relative_error(model, car, spread=2) < 1e-6


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (Stiffening, "not the class Stiffening"),
        (Stiffening(4), "turn 3 numbers into one"),
        (nnx.Linear(3, 2, rngs=nnx.Rngs(0)), "turn 3 numbers into one"),
        (nnx.Sequential(jnp.sum), "nothing to learn"),
    ],
)
def test_an_unfit_network_is_explained(body, network, message):
    with pytest.raises(ValueError, match=message):
        llpnn.fit(body[0], network=network)
