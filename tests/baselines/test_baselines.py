"""The baselines, against simulations of Euler's top."""

import numpy as np
import pytest

import llpnn
from llpnn import baselines, measures, systems
from llpnn.baselines.grid import Grid

NAMES = ["neural_ode", "history", "deeponet", "lpnet"]
TOP = systems.rigid_body(nonlinearity=0.0)


@pytest.fixture(scope="module")
def train():
    return TOP.sample(60, 41)


@pytest.fixture(scope="module")
def test():
    return TOP.test_set(6, 41)


@pytest.fixture(scope="module")
def models(train):
    return {
        "neural_ode": baselines.fit_neural_ode(train, epochs=15),
        "history": baselines.fit_neural_ode(train, history=2, epochs=10),
        "deeponet": baselines.fit_deeponet(train, epochs=20),
        "lpnet": baselines.fit_lpnet(llpnn.fit(train, widths=()), train, epochs=5),
    }


@pytest.mark.parametrize("name", NAMES)
def test_forecasts_far_better_than_holding_the_last_velocity(models, test, name):
    window, truth = test[:, :20], test[:, 20:]
    future = models[name].forecast(window, truth.times)
    held = np.abs(truth.velocities - window.velocities[:, -1:]).mean()
    assert measures.e10(future, truth) < held / 3
    assert np.abs(future.poses - truth.poses).mean() < 0.02
    assert (future.momenta is None) == (name != "lpnet")


@pytest.mark.parametrize("name", NAMES)
def test_times_may_be_off_the_grid_unordered_and_of_unequal_length(models, test, name):
    window = test[:, :20]
    times = [[2.03, 1.9, 1.94][: 1 + j % 3] for j in range(len(test))]
    future = models[name].forecast(window, times)
    start = {"momenta": window.momenta[:, -1], "poses": window.poses[:, -1]}
    truth = llpnn.simulate(TOP.group, TOP.hamiltonian, times=[1.9, 1.94, 2.03], **start)
    assert [len(xi) for xi in future.velocities] == [1, 2, 3, 1, 2, 3]
    np.testing.assert_allclose(future.velocities[2], truth.velocities[2, [2, 0, 1]], atol=5e-3)
    np.testing.assert_allclose(future.poses[2], truth.poses[2, [2, 0, 1]], atol=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_a_reloaded_baseline_forecasts_identically(models, test, name, tmp_path):
    models[name].save(tmp_path / "model.npz")
    again = llpnn.load(tmp_path / "model.npz")
    first, second = (m.forecast(test[:, :20], [2.5, 4.0]) for m in (models[name], again))
    np.testing.assert_array_equal(first.velocities, second.velocities)
    assert repr(again) == repr(models[name])
    assert "SO3()" in repr(again)
    assert (tmp_path / "model.npz").stat().st_size < 120_000


def test_lpnet_keeps_the_casimir_and_offers_its_models_gauge_and_energy(models, test):
    lpnet, window, truth = models["lpnet"], test[:, :20], test[:, 20:]
    assert measures.casimir_drift(lpnet.forecast(window, 2 + 0.37 * np.arange(99))).max() < 1e-12
    future = lpnet.forecast(window, truth.times)
    assert measures.momentum_error(lpnet, future, truth).mean() < 0.01
    assert 0 < measures.energy_drift(lpnet, future).max() < 0.05


@pytest.mark.parametrize("name", NAMES[:3])
def test_a_window_far_outside_the_data_gives_a_finite_forecast(models, test, name):
    fast = llpnn.Trajectories(TOP.group, test.times[0], velocities=30 * test.velocities)
    future = models[name].forecast(fast, np.arange(5.0, 40))
    assert np.isfinite(future.velocities).all() and np.isfinite(future.poses).all()


def test_the_grid_evens_out_the_samples_and_keeps_passive_directions():
    def drive(t):
        return np.stack([1 + 0 * t, 0 * t, np.sin(t)], axis=-1)

    even = 0.1 * np.arange(60)
    uneven = np.delete(even, [3, 20, 41])
    data = llpnn.Trajectories(llpnn.SE2(), uneven, velocities=drive(uneven))
    grid = Grid.of(data)
    (encoded,) = grid.encode(data)
    assert encoded.shape == (60, 1)
    np.testing.assert_allclose(grid.decode(encoded), drive(even), atol=1e-4)


def test_bad_input_is_refused_with_its_cause(models, train):
    refusals = {
        "history must be": lambda: baselines.fit_neural_ode(train, history=0),
        "epochs must be": lambda: baselines.fit_deeponet(train, epochs=0),
        r"must be a Trajectories, such as \S+\(.+\), not ndarray": lambda: baselines.fit_neural_ode(
            train.velocities
        ),
        "Record longer": lambda: baselines.fit_neural_ode(train, history=50),
        "Hamiltonian LLPNN": lambda: baselines.fit_lpnet(models["deeponet"], train),
        "longer window": lambda: models["history"].forecast(train[:2, :1], [1.0]),
        "only runs forwards": lambda: models["lpnet"].forecast(train[:2], [1.0]),
        "over the limit": lambda: models["neural_ode"].forecast(train[:2], [1e9]),
    }
    for cause, call in refusals.items():
        with pytest.raises(ValueError, match=cause):
            call()
