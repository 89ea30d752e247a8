"""Simulated instruments with known faults, on Euler's top."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import llpnn
from llpnn import SO3, Trajectories, measures
from llpnn.data.holes import complete
from llpnn.learning.kinematics import find_sensor

NOISE = 0.005
TRUTH = {
    "bias": np.array([0.02, -0.01, 0.015]),
    "scale": np.array([1.02, 0.98, 1.01]),
    "mounting": np.radians([1.2, 0, -1.6]),
    "delay": 0.075,
}


def record(top, faults=(), count=20, length=81, seed=0, noise=NOISE):
    """Times, measured poses and rates, and the true motion."""
    fine = top.sample(count, 4 * length + 1, dt=0.025, seed=seed)
    true, rng = fine[:, 4::4], np.random.default_rng(seed)
    rates = fine.velocities[:, 1::4] if "delay" in faults else true.velocities
    if "mounting" in faults:
        rates = rates @ Rotation.from_rotvec(TRUTH["mounting"]).as_matrix()
    rates = rates * TRUTH["scale"] ** ("scale" in faults) + TRUTH["bias"] * ("bias" in faults)
    rates = rates + noise * rng.normal(size=rates.shape)
    poses = true.poses @ SO3().exp(noise * rng.normal(size=rates.shape))
    return true.times, poses, rates, true


def observed(times, poses, rates, _=None):
    return Trajectories(SO3(), times, poses=poses, velocities=rates)


def scores(model, window, truth):
    future = model.forecast(window, truth.times, warn=False)
    lower, upper = future.velocity_band(0.9)
    inside = (lower <= truth.velocities) & (truth.velocities <= upper)
    return measures.e10(future, truth, median=True), inside.mean()


def trial(top, faults, spoil=observed, noise=NOISE):
    model = llpnn.fit(spoil(*record(top, faults, noise=noise)))
    test = record(top, faults, 16, 120, seed=1, noise=noise)
    return model, *scores(model, spoil(*test)[:, :50], test[3][:, 50:])


@pytest.fixture(scope="module")
def ideal(top):
    return trial(top, ())


def test_an_ideal_sensor_has_no_fault_and_a_bound_on_each(ideal):
    sensor = ideal[0].sensor
    assert sensor.found == () and "sensor" not in repr(ideal[0]) and not ideal[0].report.notes
    assert_allclose(sensor.scale, 1, rtol=0)
    assert 0 < sensor.bias_error.max() < 1e-3


@pytest.mark.parametrize("faults", [*((fault,) for fault in TRUTH), tuple(TRUTH)], ids="+".join)
def test_a_fault_is_found_within_its_error_and_costs_little(top, ideal, faults):
    model, error, coverage = trial(top, faults)
    assert model.sensor.found == faults and faults[0] in repr(model)
    for fault in faults:
        miss = getattr(model.sensor, fault) - TRUTH[fault]
        assert np.all(np.abs(miss) < 4 * getattr(model.sensor, f"{fault}_error"))
    assert error < 2 * ideal[1] and 0.75 < coverage < 0.99


def test_without_noise_the_faults_are_exact_and_are_saved(top, tmp_path):
    llpnn.fit(observed(*record(top, ("bias", "delay"), noise=0))).save(tmp_path / "model.npz")
    sensor = llpnn.load(tmp_path / "model.npz").sensor
    assert sensor.found == ("bias", "delay") and sensor.biases is None
    assert_allclose([*sensor.bias, sensor.delay], [*TRUTH["bias"], TRUTH["delay"]], rtol=1e-5)


def test_rates_alone_show_a_bias_but_no_scale(top):
    times, _, rates, _ = record(top, ("bias",), count=10)
    model = llpnn.fit(observed(times, None, rates))
    assert model.sensor.found == ("bias",) and not model.offset.any()
    assert_allclose(model.sensor.bias, TRUTH["bias"], atol=1e-3)
    assert np.isinf(model.sensor.scale_error).all()


def test_each_recording_and_each_window_may_have_its_own_bias(top, ideal):
    biases = 0.02 * np.random.default_rng(5).normal(size=(20, 1, 3))

    def spoil(times, poses, rates, _):
        return observed(times, poses, rates + biases[: len(rates)])

    model, error, _ = trial(top, (), spoil)
    assert_allclose(model.sensor.biases, biases[:, 0], atol=3e-3)
    test = record(top, (), 16, 120, seed=1)
    surprised = scores(ideal[0], spoil(*test)[:, :50], test[3][:, 50:])[0]
    assert max(error, surprised) < 2 * ideal[1]


def test_spikes_do_not_drag_the_fit(top, ideal):
    def spoil(times, poses, rates, _):
        rng = np.random.default_rng(2)
        turns, jumps = rng.normal(size=(2, *rates.shape)) * (
            rng.random((2, *times.shape, 1)) < 0.01
        )
        return observed(times, poses @ SO3().exp(0.3 * turns), rates + jumps)

    model, error, coverage = trial(top, (), spoil)
    assert error < 1.5 * ideal[1] and coverage > 0.75 and not model.sensor.found


def test_bands_hold_under_heavy_noise(top):
    assert 0.8 < trial(top, (), noise=0.08)[2] < 0.98


def test_the_option_forces_or_forbids(top):
    data = observed(*record(top, ("bias",), count=8))
    assert llpnn.fit(data, sensor=False, widths=()).sensor.found == ()
    assert llpnn.fit(data, sensor=True).sensor.found == tuple(TRUTH)
    with pytest.raises(ValueError, match="sensor=True would have no effect"):
        llpnn.fit(Trajectories(SO3(), data.times, poses=data.poses), sensor=True)


def test_a_slow_tracker_on_its_own_clock_is_merged_with_a_biased_gyroscope():
    moments, rng = np.array([0.035, 0.042, 0.012]), np.random.default_rng(1)
    body = llpnn.systems.rigid_body(moments, 0.0)
    true = llpnn.simulate(
        SO3(), body.hamiltonian, moments * [0.05, 0.03, 0.07], np.arange(1801) / 2
    )
    fast, slow = true[:, :1201:2], true[:, 7:1201:20]
    rates = fast.velocities + 2e-3 + 1e-4 * rng.normal(size=fast.velocities.shape)
    stars = slow.poses @ SO3().exp(1e-4 * rng.normal(size=slow.velocities.shape))
    data = Trajectories.merge(
        poses=Trajectories(SO3(), slow.times, poses=stars),
        velocities=Trajectories(SO3(), fast.times, velocities=rates),
    )
    assert np.isnan(data.velocities[0, :, 0]).sum() == 60 and data.times.shape == (1, 661)
    model = llpnn.fit(data)
    assert_allclose(model.sensor.bias, 2e-3, atol=2e-5)
    miss = model.forecast(data, [900.0]).poses[0, 0].T @ true.poses[0, -1]
    assert np.degrees(Rotation.from_matrix(miss).magnitude()) < 0.03


def test_a_window_of_another_body_is_reported_and_covered(ideal):
    other = llpnn.systems.rigid_body((1, 2.4, 3), 0.0).sample(8, 120, spread=0.7)
    window = llpnn.add_noise(other[:, :50], NOISE)
    with pytest.warns(UserWarning, match="another body"):
        ideal[0].forecast(window, [6.0])
    assert scores(ideal[0], window, other[:, 50:])[1] > 0.75


def test_a_faint_drag_is_noted_and_covered(top):
    def tosses(length, seed):
        momenta = np.random.default_rng(seed).normal(size=(20, 3))
        times = np.arange(length) / 10
        return llpnn.simulate(SO3(), top.hamiltonian, momenta, times, torque=lambda w: -0.002 * w)

    model, test = llpnn.fit(llpnn.add_noise(tosses(50, 0), 0.01)), tosses(300, 1)
    assert "bands are wider" in repr(model)
    assert scores(model, llpnn.add_noise(test[:, :50], 0.01), test[:, 50:])[1] > 0.75


@pytest.mark.parametrize("system", [llpnn.systems.rigid_body(), llpnn.systems.vehicles()])
@pytest.mark.parametrize("noise", [0, NOISE])
def test_quick_motion_is_not_taken_for_spikes(system, noise):
    data = system.sample(noise=noise)
    assert complete(data) is data


def test_motion_too_quick_for_its_samples_is_not_blamed_on_the_sensor():
    data = llpnn.systems.kirchhoff().sample(seed=1)
    assert find_sensor(data, llpnn.estimate_noise(data)).found == ()


def test_gusts_are_not_taken_for_biases(top):
    rng = np.random.default_rng(0)
    momenta, times = rng.normal(size=(12, 3)) + [0, 2, 0], np.arange(101) / 20

    def gusts(omega):
        return 0.05 * jnp.sin(4 * omega[::-1]) - 0.03 * omega

    rates = llpnn.simulate(SO3(), top.hamiltonian, momenta, times, torque=gusts).velocities
    model = llpnn.fit(observed(times, None, rates + 1e-3 * rng.normal(size=rates.shape)), widths=())
    assert model.sensor.found == () and model.report.notes


def on_two_clocks(top):
    fine = top.sample(8, 601, dt=0.01)
    first, second = llpnn.add_noise(fine[:, ::10], NOISE), llpnn.add_noise(fine[:, 1::10], NOISE)
    rates = observed(second.times, None, second.velocities + TRUTH["bias"])
    return Trajectories.merge(poses=first, velocities=rates)


def with_dropouts(top):
    times, poses, rates, _ = record(top, ("bias",), count=8)
    rates[:2], rates[:, 20:45] = np.nan, np.nan
    return observed(times, poses, rates)


def of_three_kinds(top):
    times, poses, rates, _ = record(top, ("bias",), count=8)
    both = observed(times[2:], poses[2:], rates[2:])
    return observed(times[0], poses[0], None) + observed(times[1], None, rates[1]) + both


@pytest.mark.parametrize("make", [on_two_clocks, with_dropouts, of_three_kinds])
def test_a_bias_is_found_in_patchy_data(top, make):
    model = llpnn.fit(make(top))
    assert model.sensor.found == ("bias",) and model.sensor.biases is None
    assert_allclose(model.sensor.bias, TRUTH["bias"], atol=1.5e-3)
    assert_allclose(model.moments, [1 / 3, 2 / 3, 1], rtol=3e-3)


def test_a_trusted_sensor_is_trusted_in_a_window_too(top):
    model = llpnn.fit(observed(*record(top, count=8)), sensor=False)
    *seen, true = record(top, ("bias",), 4, seed=1)
    assert scores(model, observed(*seen)[:, :50], true[:, 50:])[0] > 5e-3
