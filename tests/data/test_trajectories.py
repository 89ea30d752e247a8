import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import llpnn
from llpnn import SE3, SO3, Trajectories

FIRST, SECOND = np.array([0.3, -1.0, 0.5, 1, 0, 0.2]), np.array([0.9, 0.2, -0.4, 0, 0.5, 0])


def coning(times, group=None):
    """g = exp(ta) exp(tb), whose body velocity is Ad_exp(−tb) a + b."""
    group = group or SE3()
    a, b, t = FIRST[: group.dim], SECOND[: group.dim], times[:, None]
    return group.exp(t * a) @ group.exp(t * b), group.Ad(group.exp(-t * b), a) + b


UNEVEN = np.cumsum(np.r_[0, np.random.default_rng(0).uniform(0.02, 0.15, 80)])


def test_each_channel_is_derived_from_the_other():
    poses, velocities = coning(UNEVEN)
    assert_allclose(Trajectories(SE3(), UNEVEN, poses=poses).velocities[0], velocities, atol=1e-5)
    assert_allclose(Trajectories(SE3(), UNEVEN, velocities=velocities).poses[0], poses, atol=1e-7)


def test_map_coordinates_and_epoch_times_change_nothing():
    times = np.arange(200) / 16
    poses, velocities = coning(times)
    far = SE3().exp(np.array([0, 0, 0, 5e6, -4e6, 0])) @ poses
    assert_allclose(
        Trajectories(SE3(), times + 1.7e9, poses=far).velocities[0], velocities, atol=1e-5
    )


def test_noisy_poses_are_smoothed_before_they_are_differentiated():
    times = np.arange(2000) / 200
    poses, velocities = coning(times, SO3())
    noisy = poses @ SO3().exp(1e-3 * np.random.default_rng(0).normal(size=(2000, 3)))
    error = Trajectories(SO3(), times, poses=noisy).velocities[0] - velocities
    assert np.sqrt(np.mean(error**2)) < 5e-3  # a plain difference would give 0.14


def test_ragged_sets_slice_and_join():
    poses, velocities = coning(UNEVEN)
    data = Trajectories(SE3(), [UNEVEN, UNEVEN[:30]], poses=[poses, poses[:30].astype("f4")])
    assert [len(t) for t in data.times] == [81, 30]
    assert data[:, :20].poses.shape == (2, 20, 4, 4)
    assert_array_equal((data[1] + data[0]).times[1], UNEVEN)
    assert_array_equal(data.between(UNEVEN[40], None).times, [UNEVEN[40:]])
    rotations = data.poses[1][:, :3, :3]
    assert_allclose(rotations @ rotations.swapaxes(1, 2) - np.eye(3), 0, atol=1e-14)


@pytest.mark.parametrize(
    ("times", "options", "cause"),
    [
        ([0, 1, 2], {}, "Nothing was observed"),
        ([0, 1, 1], {"velocities": np.ones((3, 3))}, "sample 2"),
        ([0, 1], {"velocities": np.ones((3, 3))}, "2 times but 3"),
        ([0, 1], {"velocities": np.ones((2, 4))}, "shape"),
        ([0, 1], {"velocities": [[0, 0, 0], [0, np.inf, 0]]}, "infinity.*sample 1"),
        ([0, 1], {"poses": [np.eye(3), -np.eye(3)]}, "sample 1, is not in"),
        ([0, 1, 2, 3, 500], {"velocities": np.ones((5, 3))}, "gap"),
        ([], {"velocities": []}, "not empty"),
    ],
)
def test_bad_input_names_its_cause(times, options, cause):
    with pytest.raises(ValueError, match=cause):
        Trajectories(SO3(), times, **options)


def test_noise_is_estimated_for_each_kind_of_channel():
    times = np.arange(3000) / 10
    poses, velocities = coning(times)
    clean = Trajectories(SE3(), times, poses=poses, velocities=velocities)
    noise = llpnn.estimate_noise(llpnn.add_noise(clean, 0.01))
    assert_allclose(noise.velocity, 0.01, rtol=0.1)
    assert_allclose(noise.pose, [0.01 / 2**0.5] * 3 + [0] * 3, rtol=0.1, atol=1e-9)
    assert llpnn.estimate_noise(clean).velocity.max() < 1e-12
