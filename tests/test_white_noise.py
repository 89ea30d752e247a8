import numpy as np
import pytest
from numpy.testing import assert_allclose

from llpnn.white_noise import noise_level

LEVELS = np.array([0.01, 0.002])


def recordings(times):
    smooth = np.stack([np.sin(times), 5 + times**2], axis=-1)
    return smooth + LEVELS * np.random.default_rng(0).normal(size=smooth.shape)


@pytest.mark.parametrize("robust", [False, True])
def test_a_known_level_is_found_on_even_and_uneven_clocks(robust):
    even = np.tile(np.arange(200) / 10, (20, 1))
    uneven = np.random.default_rng(1).uniform(0.03, 0.17, even.shape).cumsum(axis=1)
    assert_allclose(noise_level(recordings(even), 6, robust=robust), LEVELS, rtol=0.06)
    found = noise_level(recordings(uneven), 6, times=uneven, robust=robust)
    assert_allclose(found, LEVELS, rtol=0.06)


@pytest.mark.parametrize("order", [3, 6])
def test_an_even_clock_may_be_left_out(order):
    times = [np.arange(length) / 10 for length in (40, 25, 3)]
    series = [recordings(clock) for clock in times]
    options = {"components": lambda samples, changes: samples * changes}
    expected = noise_level(series, order, times=times, **options)
    assert_allclose(noise_level(series, order, **options), expected, rtol=1e-9)


def test_bumps_move_only_the_plain_estimate():
    series = recordings(np.arange(4000)[None] / 100)
    series[:, ::500] += 1
    assert_allclose(noise_level(series, 6, robust=True), LEVELS, rtol=0.06)
    assert np.all(noise_level(series, 6) > 3 * LEVELS)
