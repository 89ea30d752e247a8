import warnings
from concurrent.futures import ThreadPoolExecutor

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from threadpoolctl import threadpool_info, threadpool_limits

import llpnn
from llpnn import SO3, Trajectories, measures, systems
from llpnn.learning import weights

MOMENTS = np.array([1, 2, 3]) / 3


def forecast_error(model, system, **sampling):
    test = system.sample(6, 120, seed=7, **({"spread": 0.5} | sampling))
    return measures.e10(model.forecast(test[:, :20], test.times[0, 20:]), test[:, 20:])


def test_the_default_learns_the_rigid_body(body):
    _, model, window, truth = body
    forecast = model.forecast(window, truth.times)
    assert model.report.converged and "network" in model.architecture
    assert measures.e10(forecast, truth) < 1e-7
    assert measures.valid_time(forecast, truth) == pytest.approx(10)
    assert measures.momentum_error(model, forecast, truth).max() < 1e-6
    assert measures.casimir_drift(forecast).max() < 1e-12
    assert measures.energy_drift(model, forecast).max() < 1e-8
    assert_allclose(forecast.poses, truth.poses, atol=1e-6)
    scale = np.linalg.norm(truth.momenta[0, 0]) / np.linalg.norm(forecast.momenta[0, 0])
    true_energy = float(systems.rigid_body().hamiltonian(truth.momenta[0, 0]))
    assert scale * model.hamiltonian(forecast.momenta[0, 0]) == pytest.approx(true_energy, rel=1e-6)


def test_learning_never_reads_the_momenta_and_is_repeatable(body):
    train, model, _, _ = body
    blind = train[:]
    blind.momenta = np.full_like(train.momenta, np.nan)
    assert_allclose(weights.flat(llpnn.fit(blind).law), weights.flat(model.law), rtol=1e-12)


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_the_unit_of_time_does_not_matter(body, unit):
    train, _, window, truth = body
    train, window = (
        Trajectories(SO3(), x.times * unit, poses=x.poses, velocities=x.velocities / unit)
        for x in (train, window)
    )
    forecast = llpnn.fit(train).forecast(window, truth.times * unit)
    assert_allclose(forecast.velocities * unit, truth.velocities, atol=1e-6)


def test_poses_alone_are_enough(body):
    train, _, window, truth = body
    train, window = (Trajectories(SO3(), x.times, poses=x.poses) for x in (train, window))
    assert measures.e10(llpnn.fit(train).forecast(window, truth.times), truth) < 1e-5


@pytest.mark.parametrize("method", ["hamiltonian", "lagrangian"])
def test_one_trajectory_of_rates_gives_the_quadratic_model(top, method):
    data = top.sample(1, 120)
    model = llpnn.fit(Trajectories(SO3(), data.times, velocities=data.velocities), method)
    assert model.architecture == "quadratic"
    assert_allclose(model.moments, MOMENTS, rtol=1e-6)


def test_one_short_trajectory_never_gets_a_network(body):
    assert llpnn.fit(body[0][3]).architecture == "quadratic"


def test_noise_does_not_earn_a_network(top):
    model = llpnn.fit(top.sample(40, noise=0.01))
    assert model.architecture == "quadratic"
    assert_allclose(model.moments, MOMENTS, rtol=2e-3)


def test_a_wheel_inside_the_body_is_learned():
    gyrostat = systems.System(
        SO3(), lambda m: jnp.sum((m - jnp.array([0.5, 0, 0.3])) ** 2 / MOMENTS) / 6
    )
    model = llpnn.fit(gyrostat.sample(10))
    assert model.architecture == "quadratic"
    assert forecast_error(model, gyrostat) < 1e-7
    assert_allclose(model.offset / model.inertia[2, 2], np.array([0.5, 0, 0.3]) / 3, atol=1e-6)
    assert "wheel:" in repr(model)


def test_factors_that_do_not_interact_each_keep_a_scale():
    inverse = block_diag(np.diag([1, 0.5, 0.3]), np.diag([0.2, 0.9, 0.4]))
    pair = systems.System(llpnn.Product(SO3(), 2), lambda m: m @ inverse @ m / 2)
    model, test = llpnn.fit(pair.sample(12)), pair.sample(3, 60, spread=0.5, seed=3)
    forecast = model.forecast(test[:, :20], test.times[0, 20:])
    assert measures.momentum_error(model, forecast, test[:, 20:]).max() < 1e-7


def test_a_hamiltonian_that_is_no_polynomial():
    car = systems.System(llpnn.SE2(), lambda m: m[0] + jnp.sqrt(1 + m[2] ** 2) + m[2] ** 2 / 10)
    assert forecast_error(llpnn.fit(car.sample(60)), car) < 3e-4


def test_a_non_compact_group_of_ones_own_with_an_indefinite_hamiltonian():
    sl2 = llpnn.MatrixGroup([[[1, 0], [0, -1]], [[0, 1], [1, 0]], [[0, 1], [-1, 0]]])
    system = systems.System(sl2, lambda m: jnp.dot(jnp.array([0.1, 0.2, -0.4]), m**2) / 2)
    model = llpnn.fit(system.sample(12, 41))
    assert_allclose(np.sort(np.abs(model.moments)), [0.25, 0.5, 1], rtol=1e-6)
    assert forecast_error(model, system, spread=0.3) < 1e-6


def test_passive_combinations_are_found_under_noise():
    rng = np.random.default_rng(0)
    times = np.arange(300) / 10
    velocities = (
        np.outer(np.sin(times), [0.6, 0.8, 0]) + [0, 0, 2] + 0.01 * rng.normal(size=(300, 3))
    )
    found = llpnn.find_directions(Trajectories(SO3(), times, velocities=velocities))
    assert_allclose(found.active, [[0.6, 0.8, 0]], atol=3e-3)
    assert_allclose(found.drift, [0, 0, 2], atol=3e-3)


def test_one_toss_of_a_symmetric_top_says_what_it_cannot_know():
    data = systems.rigid_body((1, 1, 2), 0.0).sample(2)
    model = llpnn.fit(data[0])
    assert "not identifiable" in repr(model)
    with pytest.raises(ValueError, match="knows nothing of other values"):
        model.forecast(data[1], [11.0])
    assert_allclose(llpnn.fit(data).moments, [0.5, 0.5, 1], rtol=1e-6)


def test_the_lagrangian_form_learns_the_rigid_body(body):
    train, _, window, truth = body
    model = llpnn.fit(train, "lagrangian", widths=(12, 6), epochs=30)
    forecast = model.forecast(window, truth.times)
    assert measures.e10(forecast, truth) < 1e-2
    assert measures.energy_drift(model, forecast).max() < 1e-6
    assert measures.casimir_drift(forecast).max() < 1e-12


def test_a_folded_legendre_map_sends_the_user_to_the_hamiltonian_form():
    folded = systems.System(llpnn.SE2(), lambda m: m[0] + m[2] ** 4 / 8 - m[2] ** 2 / 4)
    with pytest.raises(ValueError, match="Use the Hamiltonian form"):
        llpnn.fit(folded.sample(40, 61), "lagrangian")


@pytest.mark.parametrize("method", ["hamiltonian", "lagrangian"])
def test_the_papers_recipe_descends(body, method):
    train, _, window, truth = body
    model = llpnn.fit(train[:16], method, recipe="paper", epochs=600, widths=(8, 8))
    assert model.report.history[-1, 1] < model.report.history[0, 1] / 2
    assert measures.e10(model.forecast(window[:2], truth.times[0]), truth[:2]) < 0.2
    if method == "lagrangian":
        assert model.report.scale_change < 0.9  # loss (32) as printed rewards shrinking


@pytest.mark.parametrize(
    "option", ["method", "recipe", "optimiser", "activation", "widths", "epochs"]
)
def test_an_unknown_option_is_named(body, option):
    with pytest.raises(ValueError, match=option):
        llpnn.fit(body[0], **{option: "other"})


def test_data_that_teaches_nothing_is_refused(body):
    with pytest.raises(ValueError, match="never varies"):
        llpnn.fit(Trajectories(SO3(), np.arange(50.0), velocities=np.full((50, 3), 0.1)))
    with pytest.raises(ValueError, match="Too few samples"):
        llpnn.fit(body[0][0, :3])


def test_a_product_of_two_quadratic_forms_is_found_exactly():
    model = llpnn.fit(systems.vehicles(8).sample(100, 61))
    assert "square" in model.architecture and model.report.residual < 1e-7


@pytest.mark.parametrize(
    ("spread", "noise", "error"), [(0.5, 0, 1e-6), (1.5, 0, 1e-6), (1, 0.005, 0.02)]
)
def test_the_inertia_is_that_at_rest_however_the_body_was_sampled(spread, noise, error):
    model = llpnn.fit(systems.rigid_body().sample(40, 61, dt=0.05, spread=spread, noise=noise))
    assert_allclose(model.moments, MOMENTS, rtol=error)
    assert model.at_rest and "at rest" in repr(model) and "wheel" not in repr(model)


def test_where_rest_is_singular_the_inertia_is_an_average():
    quartic = systems.System(SO3(), lambda m: jnp.dot(1 / MOMENTS, m**4) / 24)
    model = llpnn.fit(quartic.sample(40, 61))
    assert not model.at_rest and "averaged over the training data" in repr(model)
    assert model.moments.min() > 0


def test_a_law_that_is_no_polynomial_is_learned_in_three_dimensions():
    soft = systems.System(SO3(), lambda m: jnp.sqrt(1 + jnp.dot(1 / MOMENTS, m**2)) + m[1] ** 2 / 8)
    model, test = llpnn.fit(soft.sample()), soft.test_set(50, 150)
    future = model.forecast(test[:, :50], test.times[0, 50:], warn=False)
    assert measures.e10(future, test[:, 50:]) < 2e-5 * np.sqrt(np.mean(test.velocities**2))


@pytest.mark.parametrize("count", [1, 12])
def test_a_network_that_is_asked_for_is_used(top, count):
    model = llpnn.fit(top.sample(count), widths=(4, 3), activation="tanh", epochs=2)
    assert model.architecture == "quadratic + tanh network (4, 3)"


@pytest.mark.parametrize(
    ("idle", "options"),
    [
        ("learning_rate", {"learning_rate": 0.1}),
        (
            "learning_rate",
            {"learning_rate": 1, "recipe": "paper", "optimiser": "levenberg-marquardt"},
        ),
        ("activation", {"widths": (), "activation": "tanh"}),
        ("widths", {"widths": (3,), "network": llpnn.mechanics.Quadratic(np.eye(3))}),
    ],
)
def test_an_option_that_could_have_no_effect_is_refused(body, idle, options):
    with pytest.raises(ValueError, match=f"{idle} would have no effect"):
        llpnn.fit(body[0], **options)


def test_the_default_lagrangian_is_the_legendre_transform_of_the_true_hamiltonian(body):
    train, _, window, truth = body
    model = llpnn.fit(train, "lagrangian")
    forecast = model.forecast(window, truth.times)
    assert measures.e10(forecast, truth) < 1e-7
    xi, mu = truth.velocities[:, 0], truth.momenta[:, 0]
    true = np.sum(xi * mu, axis=1) - [float(systems.rigid_body().hamiltonian(m)) for m in mu]
    assert_allclose(model.lagrangian(xi) / model.inertia[0, 0], true, rtol=1e-6)


def test_a_network_of_the_velocity_gives_no_nan_far_beyond_its_data(body):
    model = llpnn.fit(body[0], "lagrangian", widths=(12, 6), epochs=30)
    fast = systems.rigid_body().sample(8, 30, dt=0.002, spread=5)
    forecast = model.forecast(fast, np.linspace(0.1, 0.3, 5), warn=False)
    assert np.isfinite(forecast.velocities).all() and forecast.extrapolates.any()


def test_fits_in_several_threads_leave_the_process_as_it_was(top):
    sets = [top.sample(6 + 20 * k, noise=0.01, seed=k) for k in range(3)]
    sets = [Trajectories(SO3(), x.times, velocities=x.velocities) for x in sets]
    with threadpool_limits(2, user_api="blas"):
        before = list(warnings.filters), threadpool_info()
        with ThreadPoolExecutor(3) as pool:
            models = list(pool.map(llpnn.fit, sets))
        assert (warnings.filters, threadpool_info()) == before
    assert_allclose([model.moments for model in models], [MOMENTS] * 3, rtol=0.02)
