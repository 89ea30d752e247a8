"""SciPy's rotations as poses. Steady turns about z give matrices and velocities in closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import transform
from scipy.spatial.transform import Rotation

from llpnn import SE2, SE3, SO3, Product, Trajectories

TIMES = np.arange(12) / 10


def turn(rate, times=TIMES):
    return Rotation.from_rotvec(np.multiply.outer(rate * times, [0, 0, 1]))


def test_one_rotation_of_many_or_many_single_ones_are_one_trajectory():
    for poses in (turn(2), list(turn(2))):
        data = Trajectories(SO3(), TIMES, poses=poses)
        assert data.poses.shape == (1, 12, 3, 3)
        assert_allclose(data.poses[0, :, 1, 0], np.sin(2 * TIMES), atol=1e-14)
        assert_allclose(data.velocities[0], np.tile([0, 0, 2], (12, 1)), atol=1e-9)


def test_a_list_of_rotations_may_have_different_lengths():
    data = Trajectories(SO3(), [TIMES, TIMES[:5]], poses=[turn(1), turn(-3, TIMES[:5])])
    assert_allclose(data.velocities[0][:, 2], np.ones(12), atol=1e-9)
    assert_allclose(data.velocities[1][:, 2], np.full(5, -3), atol=1e-9)


def test_on_a_product_each_sample_holds_a_rotation_for_each_factor():
    poses = [turn(np.array([1, 2]), t) for t in TIMES]
    data = Trajectories(Product(SO3(), 2), TIMES, poses=poses)
    assert_allclose(data.velocities[0], np.tile([0, 0, 1, 0, 0, 2], (12, 1)), atol=1e-9)


@pytest.mark.skipif(not hasattr(Rotation, "shape"), reason="needs SciPy 1.17")
def test_a_rotation_may_have_several_axes():
    two = Trajectories(SO3(), TIMES, poses=turn(np.array([[1], [2]])))
    pair = Trajectories(Product(SO3(), 2), TIMES, poses=turn(np.array([1, 2]), TIMES[:, None]))
    assert_allclose(two.velocities[:, 5], [[0, 0, 1], [0, 0, 2]], atol=1e-9)
    assert_allclose(pair.velocities[:, 5], [[0, 0, 1, 0, 0, 2]], atol=1e-9)


@pytest.mark.skipif(not hasattr(transform, "RigidTransform"), reason="needs SciPy 1.16")
def test_rigid_transforms_are_poses_on_se3():
    screw = transform.RigidTransform.from_components(np.outer(TIMES, [0, 0, 3]), turn(2))
    data = Trajectories(SE3(), TIMES, poses=screw)
    assert_allclose(data.velocities[0], np.tile([0, 0, 2, 0, 0, 3], (12, 1)), atol=1e-9)
    with pytest.raises(ValueError, match=r"RigidTransform, which is a pose on SE3\(\)"):
        Trajectories(SO3(), TIMES, poses=screw)


@pytest.mark.parametrize("group", [SE2(), SE3(), Product(SE2(), 2)])
def test_rotations_are_refused_on_other_groups(group):
    # A turn about z is also a matrix of SE2, so its shape alone would let it pass.
    with pytest.raises(ValueError, match=r"Rotation, which is a pose on SO3\(\).*not on"):
        Trajectories(group, TIMES, poses=[turn(1)])
