import numpy as np
import pytest

from llpnn.runge_kutta import rk4_step


def test_a_step_of_a_linear_equation_is_its_taylor_series_to_fourth_order():
    after, _ = rk4_step(lambda t, z: z, 0.0, 1.0, 0.5)
    assert after == pytest.approx(1 + 1 / 2 + 1 / 8 + 1 / 48 + 1 / 384, rel=1e-15)


def test_the_error_of_a_step_is_of_fifth_order_and_its_roughness_of_third():
    def errors(h):  # z = exp(sin t)
        after, roughness = rk4_step(lambda t, z: np.cos(t) * z, 1.0, np.exp(np.sin(1.0)), h)
        return np.array([after - np.exp(np.sin(1 + h)), roughness])

    np.testing.assert_allclose(np.log2(errors(0.02) / errors(0.01)), [5, 3], atol=0.1)
