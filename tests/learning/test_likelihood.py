import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import llpnn
from llpnn import mechanics
from llpnn.learning import jacobian, weights
from llpnn.learning.likelihood import with_random_walk
from llpnn.learning.samples import Samples
from llpnn.mechanics import LLPNN, Drag, Hamiltonian, Lagrangian, Network, Quadratic, Sum


@pytest.mark.parametrize("form", [Hamiltonian, Lagrangian])
def test_the_assembled_jacobians_are_those_of_the_whole_residual(top, form):
    rng, data = np.random.default_rng(0), top.sample(2, 12).select([(0, slice(9)), (1, slice(12))])
    terms = [Quadratic(np.eye(3)), Network.start(3, (3,), "tanh", rng.standard_normal)]
    law = LLPNN(top.group, form(Sum(terms)), [Drag(np.ones((2, 3, 3)) / 9, np.eye(3), np.ones(3))])
    flat = weights.flat(law) + 0.05 * rng.normal(size=weights.flat(law).shape)
    law, constants = weights.with_flat(law, flat), rng.normal(size=(2, 3))
    samples = Samples.of(data, law, np.ones(3), 10)

    def rows(flat, constants):
        errors = mechanics.residuals(weights.with_flat(law, flat), constants, samples.path)
        return (samples.whitening @ errors[..., None]).reshape(2, -1)

    by_weights, by_constants = jax.jit(jax.jacfwd(rows, (0, 1)))(flat, constants)
    momenta = jacobian.momenta(law, samples, constants)
    compliances = jacobian.compliances(law, samples, constants)
    assert_allclose(jacobian.by_weights(law, samples, momenta, compliances), by_weights, atol=1e-10)
    assert_allclose(jacobian.by_constant(samples, compliances), by_constants.sum(2), atol=1e-10)


def test_the_kalman_filter_whitens_a_random_walk(top):
    data, kick = top.sample(1, 7), 0.8
    law = LLPNN(llpnn.SO3(), Hamiltonian(Quadratic(np.diag([1.0, 2, 3]))))
    samples = Samples.of(data, law, np.ones(3), 7).weighted(np.eye(3))
    compliances = np.broadcast_to(np.diag([1.0, 2, 3]), samples.whitening.shape)
    filtered = with_random_walk(law, samples, compliances, np.full(3, kick))

    # Equal kicks on every axis are the same in every frame, so the covariance has a closed form.
    design, age = (compliances @ samples.path.coadjoint)[0], -samples.elapsed[0]
    walk = np.einsum("iak,ij,jbk->iajb", design, kick**2 * np.minimum.outer(age, age), design)
    whitener = filtered.rows(filtered.whitening @ np.eye(21).reshape(1, 7, 3, 21))[0]
    assert_allclose(
        whitener @ (np.eye(21) + walk.reshape(21, 21)) @ whitener.T, np.eye(21), atol=1e-9
    )
