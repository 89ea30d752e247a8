"""The Kalman filter, against simulations of a tumbling cubesat."""

from dataclasses import replace

import numpy as np
import pytest

import llpnn
from llpnn import baselines
from llpnn.baselines.kalman import SHAPES

GROUP, NOISE, BIAS = llpnn.SO3(), 1e-4, np.array([1e-3, -1.5e-3, 0.8e-3])
NOISES = {"gyroscope_noise": NOISE, "tracker_noise": NOISE}
AXES = GROUP.exp(np.array([0.3, -0.5, 0.8]))  # the principal axes are not the gyroscope's
INERTIA = AXES @ np.diag([35.0, 42.0, 12.0]) @ AXES.T * 3 / 89


@pytest.fixture(scope="module")
def truth():
    inverse, momentum = np.linalg.inv(INERTIA), INERTIA @ [0.06, -0.03, 0.07]
    return llpnn.simulate(GROUP, lambda mu: mu @ inverse @ mu / 2, momentum, np.arange(401.0))


@pytest.fixture(scope="module")
def data(truth):
    """The tracker starts late, and the gyroscope misses some samples."""
    rng, past = np.random.default_rng(0), truth[:, :301]
    rates = past.velocities[0] + BIAS + NOISE * rng.normal(size=(301, 3))
    poses = past.poses[0] @ GROUP.exp(NOISE * rng.normal(size=(301, 3)))
    poses[np.arange(301) % 10 != 5] = rates[[5, 100, 101, 102]] = np.nan
    return llpnn.Trajectories(GROUP, past.times, poses=poses, velocities=rates)


@pytest.fixture(scope="module")
def fitted(data):
    return baselines.fit_kalman(data, **NOISES)


def exact(truth):
    pose, rates = truth.poses[0, 0], truth.velocities[0, 0]
    return baselines.KalmanFilter(0.0, pose, rates, BIAS, INERTIA, np.zeros((14, 14)), 0.0)


def difference(state, other):
    turn = GROUP.log(state.pose.T @ other.pose)
    shape = np.tensordot(SHAPES, other.inertia - state.inertia, 2)
    return np.concatenate([turn, other.rates - state.rates, other.bias - state.bias, shape])


def test_prediction_from_the_true_state_follows_the_simulation(truth):
    future = exact(truth).forecast([0.0, 1.0, 400.0])
    np.testing.assert_allclose(future.poses[0], truth.poses[0, [0, 1, 400]], atol=2e-5)
    np.testing.assert_allclose(future.momenta[0], truth.momenta[0, [0, 1, 400]], atol=2e-6)


def test_the_covariance_moves_as_a_small_error_does(truth):
    state, error = exact(truth), 1e-7 * np.random.default_rng(0).normal(size=14)
    other = replace(
        state,
        pose=state.pose @ GROUP.exp(error[:3]),
        rates=state.rates + error[3:6],
        bias=state.bias + error[6:9],
        inertia=state.inertia + np.tensordot(error[9:], SHAPES, 1),
    )
    later = replace(state, covariance=np.outer(error, error)).predict(20.0)
    grown = difference(later, other.predict(20.0))
    np.testing.assert_allclose(np.sqrt(later.covariance.diagonal()), np.abs(grown), rtol=0.03)


def test_it_finds_the_bias_and_a_tilted_inertia_within_its_own_errors(fitted, truth):
    true = replace(exact(truth), pose=truth.poses[0, 300], rates=truth.velocities[0, 300])
    error = difference(fitted, true)
    assert 3 < error @ np.linalg.solve(fitted.covariance, error) < 40  # χ² of 14 numbers
    np.testing.assert_allclose(fitted.bias, BIAS, atol=3e-5)
    np.testing.assert_allclose(fitted.inertia, INERTIA, atol=1e-3)


def test_a_second_pass_forecasts_far_better_than_one(fitted, data, truth):
    once = baselines.fit_kalman(data, **NOISES, process_noise=[1e-7], inertia_spread=[0.3])
    first, second = (
        np.abs(x.forecast([400.0]).poses[0, 0] - truth.poses[0, 400]).max() for x in (once, fitted)
    )
    assert second < min(3e-4, first / 3)


def test_a_wide_band_holds_the_truth(fitted, truth):
    lower, upper = fitted.forecast(truth.times[0, 301:]).velocity_band(0.9999)
    assert (lower < truth.velocities[:, 301:]).all() and (truth.velocities[:, 301:] < upper).all()
    assert (upper - lower).max() < NOISE


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tracker_noise": 0.0}, "must be positive"),
        ({"process_noise": [0.0]}, "one entry for each pass"),
        ({"inertia_spread": [0.3, -1.0]}, "negative"),
    ],
)
def test_bad_settings_are_refused(data, options, message):
    with pytest.raises(ValueError, match=message):
        baselines.fit_kalman(data, **NOISES | options)


def test_it_needs_one_trajectory_from_both_instruments(data, truth):
    rates_alone = llpnn.Trajectories(GROUP, truth.times, velocities=truth.velocities)
    for wrong in (data + data, rates_alone):
        with pytest.raises(ValueError, match="one trajectory on SO3"):
            baselines.fit_kalman(wrong, **NOISES)
    with pytest.raises(ValueError, match="needs a pose"):
        baselines.fit_kalman(data[:, :5], **NOISES)


@pytest.mark.parametrize("times", [[299.0], [310.0, 305.0], [], [np.nan]])
def test_a_forecast_runs_only_forwards(fitted, times):
    with pytest.raises(ValueError, match="increasing times"):
        fitted.forecast(times)
