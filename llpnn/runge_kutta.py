"""The classical Runge-Kutta step, for NumPy and JAX arrays alike."""

from collections.abc import Callable
from typing import Any


def rk4_step(rate: Callable[[Any, Any], Any], t: Any, z: Any, h: Any) -> tuple[Any, Any]:
    """The solution of ż = rate(t, z) a time h later, to fourth order, and the step's roughness.

    The roughness is twice the gap between the trapezoidal and the midpoint rule. It is of order h³
    and costs nothing, so it can tell a caller where h is too long.
    """
    k1 = rate(t, z)
    k2 = rate(t + h / 2, z + h / 2 * k1)
    k3 = rate(t + h / 2, z + h / 2 * k2)
    k4 = rate(t + h, z + h * k3)
    return z + h * ((k1 + 2 * k2 + 2 * k3 + k4) / 6), h * (k1 - k2 - k3 + k4)
