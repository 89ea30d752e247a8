"""What has been compiled once is not compiled again."""

import warnings

import jax
import numpy as np
import pytest

import llpnn
from llpnn import baselines, systems


@pytest.fixture
def compilations():
    """How many programs JAX compiles during a call."""

    def count(call):
        events = []

        def hear(event, seconds, **details):
            events.append(event)

        jax.monitoring.register_event_duration_secs_listener(hear)
        try:
            with warnings.catch_warnings(action="ignore"):  # of extrapolation
                call()
        finally:
            jax.monitoring.unregister_event_duration_listener(hear)
        return sum(event.endswith("backend_compile_duration") for event in events)

    return count


def test_the_count_sees_a_new_program(compilations):
    assert compilations(lambda: jax.jit(lambda x: x + 1)(np.ones(3))) == 1


def test_other_numbers_lengths_and_horizons_compile_nothing(compilations):
    def work(inertia, count, shortest, horizon):
        data = systems.rigid_body(inertia, nonlinearity=0).sample(count, 60)
        ragged = data.select([(j, slice(shortest + j)) for j in range(count)])
        future = llpnn.fit(ragged).forecast(ragged, 6 + 0.1 * np.arange(horizon))
        future.velocity_band()

    compilations(lambda: work((1, 2, 3), 6, 40, 10))
    assert compilations(lambda: work((1, 1.5, 2), 20, 30, 140)) == 0


@pytest.mark.parametrize("name", ["neural_ode", "deeponet", "lpnet"])
def test_a_second_baseline_of_one_shape_compiles_nothing(compilations, top, name):
    def work(seed):
        data = top.sample(6, 30, seed=seed)
        teacher = [llpnn.fit(data)] if name == "lpnet" else []
        model = getattr(baselines, f"fit_{name}")(*teacher, data, epochs=1, seed=seed)
        model.forecast(data, [4.0])

    compilations(lambda: work(0))
    assert compilations(lambda: work(1)) == 0
