import numpy as np
import pytest
from numpy.testing import assert_allclose

import llpnn
from llpnn import mechanics, systems
from llpnn.data.noise import Noise
from llpnn.learning import weights
from llpnn.learning.likelihood import NoiseModel
from llpnn.learning.samples import Samples
from llpnn.learning.shooting import Shooting, start_from


@pytest.mark.parametrize("system", [systems.kirchhoff(), systems.vehicles(1)], ids=["SE3", "SE2"])
def test_the_derivatives_of_a_rollout_agree_with_differences(system):
    rng, data = np.random.default_rng(0), system.sample(2, 30, dt=0.05, spread=0.5)
    data = data.select([(0, slice(None)), (1, slice(20))])
    found = llpnn.find_directions(data)
    size, dim = found.active.shape
    energy = mechanics.Hamiltonian(mechanics.Quadratic(np.diag(rng.uniform(0.3, 1, size))))
    drag = mechanics.Drag(0.3 * rng.normal(size=(2, size, size)), found.active, np.ones(size))
    law = mechanics.LLPNN(data.group, energy, [drag], found.active, found.drift)
    noise = NoiseModel(Noise(np.ones(dim), np.ones(dim)), np.ones(size), np.zeros((size, size)))
    unknowns = start_from(law, np.stack([momenta[-1] for momenta in data.momenta]))
    shooting = Shooting.of(law, Samples.of(data, law, np.ones(size), 30), noise)
    # The derivatives are those at zero residual, so the data becomes the law's own rollout.
    motion = shooting.shoot(law, unknowns).motion
    path = shooting.samples.path
    path.poses[:], path.velocities[:] = motion.pose, motion.velocity @ found.active.T
    shot = shooting.shoot(law, unknowns)

    nudge = 1e-6 * rng.normal(size=unknowns.shape[1])
    change = shooting.shoot(law, unknowns + nudge).rows - shot.rows
    assert_allclose(shot.by_unknowns() @ nudge, change, atol=1e-3 * np.abs(change).max())
    nudge = 1e-6 * rng.normal(size=len(weights.flat(law)))
    other = weights.with_flat(law, weights.flat(law) + nudge)
    change = shooting.shoot(other, unknowns).rows - shot.rows
    assert_allclose(shot.by_weights() @ nudge, change, atol=1e-3 * np.abs(change).max())
