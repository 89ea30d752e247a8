import jax
import numpy as np
import pytest
from jax.test_util import check_grads
from numpy.testing import assert_allclose

from llpnn import SE2, mechanics
from llpnn.mechanics import LLPNN, Drag, Hamiltonian, Lagrangian, Quadratic


def test_a_rollout_is_the_forecast_under_jit_and_vmap(body):
    _, model, window, truth = body
    future = model.forecast(window, truth.times)
    times = truth.times[0, [0, 1, 99]]
    motion = jax.jit(jax.vmap(model.rollout, (0, 0, None)))(
        future.poses[:, 0], future.momenta[:, 0], times
    )
    assert_allclose(motion.poses, truth.poses[:, [0, 1, 99]], atol=1e-6)
    assert_allclose(motion.velocities, truth.velocities[:, [0, 1, 99]], atol=1e-6)
    with pytest.raises(ValueError, match="use jax.vmap"):
        model.rollout(future.poses[:, 0], future.momenta[:, 0], times)


def test_the_gradient_of_the_hamiltonian_is_the_velocity(body):
    _, model, window, truth = body
    momenta = model.forecast(window, truth.times).momenta[:, 0]
    velocities = jax.jit(jax.vmap(jax.grad(model.hamiltonian)))(momenta)
    assert_allclose(velocities, truth.velocities[:, 0], atol=1e-7)
    assert isinstance(model.hamiltonian(momenta), np.ndarray)
    check_grads(lambda mu: model.hamiltonian(jax.numpy.asarray(mu)), (momenta,), order=2)


@pytest.mark.parametrize("form", [Hamiltonian, Lagrangian])
def test_gradients_by_the_state_the_times_and_the_weights_agree_with_differences(form):
    @jax.jit
    def end(matrix, roots, pose, momentum, times):
        drag = Drag(roots, np.eye(3), np.ones(3))
        motion = mechanics.rollout(
            LLPNN(SE2(), form(Quadratic(matrix)), [drag]), pose, momentum, times
        )
        return motion.poses.sum() + (motion.velocities**2).sum()

    rng = np.random.default_rng(0)
    point = [np.diag([1.0, 2, 3]), rng.normal(size=(2, 3, 3)) / 10, SE2().random(rng, 1)[0]]
    point += [rng.normal(size=3), np.array([1.0, 1.2, 4.0])]
    for k, gradient in enumerate(jax.jit(jax.grad(end, range(5)))(*point)):
        nudge = 1e-5 * rng.normal(size=point[k].shape)
        ahead, behind = (end(*point[:k], point[k] + x, *point[k + 1 :]) for x in (nudge, -nudge))
        assert float(np.sum(gradient * nudge)) == pytest.approx(float(ahead - behind) / 2, rel=1e-5)
