"""A newcomer's slips get an error that names the remedy."""

import numpy as np
import pytest

import llpnn
from llpnn import measures

GROUP, START, TIMES = llpnn.SO3(), [1.0, 2.0, 3.0], [0.0, 1.0]


@pytest.mark.parametrize(
    ("hamiltonian", "message"),
    [
        (lambda mu: np.sum(np.sin(mu)), "jax.numpy in place of numpy"),
        (lambda mu: mu[0] if mu[1] > 0 else mu[2], "jnp.where"),
        (lambda mu: mu**2 / 2, "3 numbers into one"),
    ],
)
def test_a_hamiltonian_that_jax_cannot_differentiate_is_explained(hamiltonian, message):
    with pytest.raises(ValueError, match=message):
        llpnn.simulate(GROUP, hamiltonian, START, TIMES)


def test_arguments_of_the_wrong_kind_are_named(body, top):
    train, model, window, truth = body
    slips = {
        "not the class SO3": lambda: llpnn.simulate(llpnn.SO3, top.hamiltonian, START, TIMES),
        "count must be a whole number": lambda: top.sample(2.5),
        "number of factors must be": lambda: llpnn.Product(GROUP, np.array(2.5)),
        "seed must be a whole number": lambda: llpnn.fit(train, seed=-1),
        "not ndarray": lambda: llpnn.find_directions(train.velocities),
        "not int": lambda: train + 1,
        "after the forecast": lambda: measures.e10(truth, model.forecast(window, truth.times)),
        "on the window's clock": lambda: model.forecast(window, [1.7e9]),
    }
    for message, slip in slips.items():
        with pytest.raises(ValueError, match=message):
            slip()


def test_a_model_is_saved_under_the_home_folder_but_not_as_a_folder(body, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    model = body[1]
    model.save("~/model.npz")
    np.testing.assert_array_equal(llpnn.load("~/model.npz").inertia, model.inertia)
    with pytest.raises(ValueError, match="is a folder"):
        model.save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["model.npz"]
