import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import llpnn
from llpnn import Trajectories, measures, systems

VEHICLE = systems.vehicles(1, nonlinearity=0.0)


@pytest.fixture(scope="module")
def vehicle():
    return llpnn.fit(VEHICLE.sample(30)), VEHICLE.sample(4, 120, spread=0.7, seed=5)


def test_times_may_come_in_any_order_and_lie_inside_the_window(body):
    _, model, window, truth = body
    whole = np.concatenate([window.velocities, truth.velocities], axis=1)
    picks = np.array([120, 3, 49, 60, 60, 0])
    assert_allclose(model.forecast(window, 0.1 * picks).velocities, whole[:, picks], atol=1e-6)
    ragged = model.forecast(window[:2], [truth.times[0, :5], truth.times[1, :9]])
    assert_allclose(ragged.velocities[1], truth.velocities[1, :9], atol=1e-6)


def test_a_far_origin_and_an_epoch_clock_change_nothing(vehicle):
    model, test = vehicle
    shift = test.group.exp(np.array([5e6, -3e6, 0]))
    far = Trajectories(
        test.group, test.times + 1.7e9, poses=shift @ test.poses, velocities=test.velocities
    )
    forecast = model.forecast(far[:, :50], far.times[0, 50:])
    assert_allclose(forecast.poses, far.poses[:, 50:], atol=1e-4, rtol=0)


def test_one_sample_is_enough_for_a_body_but_not_for_a_vehicle(body, vehicle):
    _, model, window, truth = body
    assert measures.e10(model.forecast(window[:, -1:], truth.times), truth) < 1e-6
    model, test = vehicle
    assert "v₁[1] = 1" in repr(model)
    with pytest.raises(ValueError, match="fix only 1 of the 3"):
        model.forecast(test[:, :1], [1.0])
    assert np.isinf(model.observability(test[:, :1]).deviations[:, 1:]).all()


def test_a_weak_window_gets_wide_bands():
    model = llpnn.fit(VEHICLE.sample(30, noise=0.005))
    test = llpnn.add_noise(VEHICLE.sample(4, 80, spread=0.5, seed=5), 0.005)

    def width(samples):
        window = test[:, 50 - samples : 50]
        lower, upper = model.forecast(window, test.times[0, 50:]).velocity_band(0.9)
        return np.mean(upper - lower), np.median(model.observability(window).deviations[:, -1])

    assert np.all(np.divide(width(6), width(50)) > 10)


def test_bands_hold_the_truth_about_as_often_as_they_say():
    system = systems.rigid_body()
    model, test = llpnn.fit(system.sample(60, noise=0.005)), system.test_set(48, 150)
    window, truth = llpnn.add_noise(test[:, :50], 0.005, seed=3), test[:, 50:]
    forecast = model.forecast(window, truth.times)
    lower, upper = forecast.velocity_band(0.9)
    assert 0.8 < np.mean((lower <= truth.velocities) & (truth.velocities <= upper)) < 0.98
    plain = model.forecast(window, truth.times, estimator="noether")
    assert measures.e10(forecast, truth, median=True) < 0.8 * measures.e10(
        plain, truth, median=True
    )


def test_leaving_the_training_range_is_reported(body):
    fast = systems.rigid_body().sample(1, 30, dt=0.002, spread=8)
    with pytest.warns(UserWarning, match="leaves the range"):
        forecast = body[1].forecast(fast, [0.07])
    assert forecast.extrapolates[0] and "outside the range" in repr(forecast)


def test_a_window_of_another_kind_is_refused(body, vehicle):
    with pytest.raises(ValueError, match="the window is on"):
        body[1].forecast(vehicle[1], [1.0])
    with pytest.raises(ValueError, match="NaN"):
        body[1].forecast(body[2], [np.nan])


def test_the_legendre_energy_needs_a_regular_system():
    model, test = llpnn.fit(VEHICLE.sample(10), "lagrangian"), VEHICLE.sample(2, 60, spread=0.3)
    forecast = model.forecast(test[:, :30], test.times[0, 30:])
    assert measures.e10(forecast, test[:, 30:]) < 1e-6
    with pytest.raises(ValueError, match="regular"):
        model.energy(forecast)


def test_measures_of_a_known_error(body):
    truth = body[3]
    late = np.where(np.arange(100) >= 40, 10.0, 0.0)[:, None]
    forecast = llpnn.Forecast(truth.group, truth.times, None, truth.velocities + late, None)
    assert measures.e10(forecast, truth) == pytest.approx(6.0)
    assert measures.valid_time(forecast, truth) == pytest.approx(4.1)


def test_a_forecast_is_indexed_and_pickled_with_its_bands(body):
    _, model, window, truth = body
    future = model.forecast(window, truth.times)
    lower = future.velocity_band()[0]
    for part in (future[3, 10:20], pickle.loads(pickle.dumps(future[3]))[:, 10:20]):
        assert isinstance(part, llpnn.Forecast) and part.extrapolates.shape == (1,)
        assert_allclose(part.momenta, future.momenta[3:4, 10:20], rtol=0)
        assert_allclose(part.velocity_band()[0], lower[3:4, 10:20], rtol=0)
    assert len(list(future)) == len(window)


def test_a_forecast_is_the_window_of_the_next(vehicle):
    model, test = vehicle
    first = model.forecast(test[:, :30], test.times[0, 30:90])
    second = model.forecast(first[:, -50:], test.times[0, 90:])
    assert_allclose(second.poses, test.poses[:, 90:], atol=1e-6)
    with pytest.raises(ValueError, match="must increase"):
        model.forecast(first[:, ::-1], [20.0])


def test_bands_are_as_wide_as_the_scatter_of_forecasts_from_noisy_copies(top):
    model, one = llpnn.fit(top.sample(12)), top.sample(1, 300, seed=4)
    copies = llpnn.add_noise(one[[0] * 300, :30], 0.002)
    future = model.forecast(copies, one.times[0, 30::30])
    lower, upper = future.velocity_band(0.6827)
    widths = np.sqrt(np.mean((upper - lower) ** 2, axis=0)) / 2
    assert_allclose(widths, future.velocities.std(axis=0), rtol=0.2)
