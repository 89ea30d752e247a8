"""The one training loop, against Adam written out in NumPy."""

import jax
import numpy as np
import pytest

from llpnn.adam import Adam, Divergence, run

MATRIX = np.random.default_rng(0).normal(size=(7, 3))
TARGET = np.arange(7.0)


@jax.value_and_grad
def squares(weights, matrix, target):
    return ((matrix @ weights["slopes"] + weights["level"] - target) ** 2).sum()


def start():
    return {"slopes": np.zeros(3), "level": np.zeros(())}


def textbook_adam(rates, targets, b1=0.9, b2=0.999, clip=np.inf):
    design = np.column_stack([MATRIX, np.ones(7)])
    (w, m, v), losses = np.zeros((3, 4)), []
    for t, (rate, target) in enumerate(zip(rates, targets, strict=True), start=1):
        miss = design @ w - target
        gradient = 2 * design.T @ miss
        gradient *= min(1, clip / np.linalg.norm(gradient))
        m, v = b1 * m + (1 - b1) * gradient, b2 * v + (1 - b2) * gradient**2
        w = w - rate * m / (1 - b1**t) / (np.sqrt(v / (1 - b2**t)) + 1e-8)
        losses.append(miss @ miss)
    return w, losses


@pytest.mark.parametrize("options", [{}, {"b1": 0.5, "b2": 0.99, "clip": 1.0}])
def test_full_batch_steps_are_the_textbooks_also_in_a_short_last_chunk(options):
    rates = np.geomspace(0.05, 0.01, 120)
    weights, losses = Adam(**options).minimise(squares, start(), (MATRIX, TARGET), rates)
    expected, expected_losses = textbook_adam(rates, [TARGET] * 120, **options)
    np.testing.assert_allclose([*weights["slopes"], weights["level"]], expected, rtol=1e-9)
    np.testing.assert_allclose(losses, expected_losses, rtol=1e-9)


def test_each_step_gets_its_own_batch():
    rates, targets = np.full(12, 0.1), np.random.default_rng(1).normal(size=(12, 7))
    draw = iter(targets.reshape(3, 4, 7)).__next__
    _, losses = Adam().minimise(squares, start(), (MATRIX,), rates, draw=draw, chunk=4)
    np.testing.assert_allclose(losses, textbook_adam(rates, targets)[1], rtol=1e-9)


def test_other_data_rates_and_lengths_are_not_traced_again():
    traces = []

    def loss_and_gradient(weights, name, scale, target):
        traces.append(name)
        return squares(weights, scale * MATRIX, target)

    for name, steps in [("first", 30), ("first", 170), ("second", 30)]:
        fixed = name, 1 / steps, steps * TARGET
        Adam().minimise(loss_and_gradient, start(), fixed, np.full(steps, 1 / steps))
    assert traces == ["first", "second"]


def add(total, x):
    return total + x, total


def test_a_review_chooses_the_state_to_go_on_from():
    def halve(total, losses):
        return total / 2

    total, seen = run(add, np.zeros(()), (), np.ones(4), chunk=2, review=halve)
    assert total == 1.5 and list(seen) == [0, 1, 1, 2]


def test_divergence_stops_the_run_and_names_the_step_and_the_remedy():
    schedule = np.where(np.arange(500) == 60, np.nan, 1.0)
    with pytest.raises(Divergence, match="by step 100.*Slow down"):
        run(add, np.zeros(()), (), schedule, remedy="Slow down.")
