import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation
from scipy.special import ellipj

import llpnn
from llpnn.data.clipping import check_not_clipped
from llpnn.data.flights import find_flights

PHONE = np.array([0.2, 0.81, 1.0])


def gyroscope(times, rates):
    return llpnn.Trajectories(llpnn.SO3(), times, velocities=rates)


def tumble(start, duration, moments=PHONE, drag=0.0):
    def euler(_, w):
        return np.cross(moments * w, w) / moments - drag * np.linalg.norm(w) * w

    return solve_ivp(euler, (0, duration), start, rtol=1e-8, atol=1e-8, dense_output=True).sol


def recording(seed, rate, count, *, noise=0.01, drag=0.002, moments=PHONE, speeds=(5, 35)):
    """Rest, waving, a throw, a flight and a catch, over and over, seen by a tilted sensor."""
    rng = np.random.default_rng(seed)
    times = np.arange(0, 4 * count + 4, 1 / rate)
    waves = np.sin(times[:, None, None] * rng.uniform(3, 14, (3, 3)) + rng.uniform(0, 6, (3, 3)))
    rates = 2.5 * waves.sum(axis=2) * (np.sin(np.pi * times / 2).clip(0) ** 2)[:, None]
    marks = []
    for k in range(count):
        start, duration = 4 * k + 2.5, rng.uniform(0.3, 1.0)
        spin = rng.normal(size=3)
        spin *= rng.uniform(*speeds) / np.linalg.norm(spin)
        flight, t = tumble(spin, duration, moments, drag), times - start
        throw, air = (t > -0.25) & (t < 0), (t >= 0) & (t <= duration)
        catch = (t > duration) & (t < duration + 0.4)
        rates[throw] = np.cos(2 * np.pi * t[throw, None]) ** 2 * spin
        rates[air] = flight(t[air]).T
        rates[catch] = np.exp(-(t[catch, None] - duration) / 0.05) * flight(duration)
        marks.append((start, start + duration))
    rates = Rotation.from_quat(rng.normal(size=4)).apply(rates)
    return gyroscope(times, rates + noise * rng.normal(size=rates.shape)), np.array(marks)


@pytest.mark.parametrize(
    ("rate", "count", "options"),
    [
        (100, 5, {}),
        (500, 3, {"noise": 0.03}),
        (200, 1, {"noise": 0.0, "drag": 0.0}),
        (100, 4, {"moments": np.array([0.07, 0.94, 1.0]), "drag": 0.02, "speeds": (7, 15)}),
    ],
)
def test_flights_are_found_and_hold_no_contact(rate, count, options):
    data, marks = recording(0, rate, count, **options)
    ends = np.array([(clock[0], clock[-1]) for clock in find_flights(data).times])
    assert ends.shape == marks.shape
    inside = (ends - marks) * [1, -1]
    assert inside.min() >= 0
    assert inside.max() < 0.06


def test_a_recording_that_is_all_flight_is_kept():
    times = np.arange(100) / 100
    found = find_flights(gyroscope(times, tumble([3, 15, 2], 1)(times).T))
    assert len(found) == 1
    assert len(found.times[0]) > 90


@pytest.mark.parametrize("seed", range(3))
def test_waving_is_no_flight(seed):
    with pytest.raises(ValueError, match="No free flight"):
        find_flights(recording(seed, 100, 0)[0])


def throws(wheel, axis=(0, 0, 1)):
    """Four throws of a body, inside which a wheel has the momentum `wheel(t)`."""
    moments, axis, times = np.array([0.6, 0.85, 1.0]), np.array(axis), np.arange(400) / 1000

    def euler(t, w):
        torque = (wheel(t + 1e-6) - wheel(t)) / 1e-6 * axis
        return (np.cross(moments * w + wheel(t) * axis, w) - torque) / moments

    starts = [[3, 25, 2], [-20, 4, 6], [5, -18, -9], [8, 3, 22]]
    rates = np.array([solve_ivp(euler, (0, 0.4), w, t_eval=times, rtol=1e-8).y.T for w in starts])
    return gyroscope(times, rates + 0.002 * np.random.default_rng(0).normal(size=rates.shape))


@pytest.mark.parametrize(
    "wheel", [lambda t: 12 * t, lambda t: 2 * np.sin(8 * t) ** 2], ids=["ramp", "burst"]
)
def test_what_a_motor_drives_is_no_flight(wheel):
    with pytest.raises(ValueError, match="motor"):
        find_flights(throws(wheel))


def test_free_throws_are_told_from_driven_ones():
    free = throws(lambda t: 0)
    found = find_flights(free + throws(lambda t: 12 * t)[:2])
    assert len(found) == 4
    for ours, theirs in zip(found.velocities, free.velocities, strict=True):
        assert np.isin(ours, theirs).all()


def test_an_ordinary_gyroscopes_errors_are_no_motor():
    data, marks = recording(1, 100, 6)
    rng = np.random.default_rng(1)
    rates = data.velocities[0] @ (1.02 * np.eye(3) + 0.005 * rng.normal(size=(3, 3))) + 0.03
    assert len(find_flights(gyroscope(data.times, rates))) == len(marks)


def test_only_gyroscope_recordings_are_searched():
    with pytest.raises(ValueError, match="SO3"):
        find_flights(llpnn.Trajectories(llpnn.SE2(), [0, 1], velocities=np.ones((2, 3))))


@pytest.mark.parametrize("rate", [100, 1000])
@pytest.mark.parametrize(("noise", "leak"), [(0, 0), (0.01, 0), (0, 1e-3)])
def test_a_clipped_axis_is_named(rate, noise, leak):
    times = np.arange(0, 0.6, 1 / rate)
    rates = tumble([15, -32, 15], 0.6)(times).T
    good, rates = gyroscope(times, rates / 2), rates.clip([-50, -31, -50], 50)
    rates += leak * rates[:, [1, 2, 0]] + noise * np.random.default_rng(0).normal(size=rates.shape)
    with pytest.raises(ValueError, match="clipped: in trajectory 1, ω₂ .* from time 0"):
        check_not_clipped(good + gyroscope(times, rates))


@pytest.mark.parametrize("step", [0.001, 0.03, 0.3, 1.0, 3.0])
@pytest.mark.parametrize("modulus", [0, 0.5, 1 - 1e-4, 1 - 1e-9])
def test_free_motion_is_never_called_clipped(step, modulus):
    """Jacobi's functions solve Euler's equations, from a symmetric top to the separatrix."""
    times = step * np.arange(min(1500, 100 / step))
    rates = 5 * np.stack(ellipj(times - 1, modulus)[:3], axis=1)
    noisy = rates + 0.01 * np.random.default_rng(0).normal(size=rates.shape)
    for values in (rates, noisy, rates.round(1), rates.round(3), noisy.round(2)):
        assert check_not_clipped(gyroscope(times, values)) is None
