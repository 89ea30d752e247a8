"""A multiplicative extended Kalman filter for a free rigid body with a biased gyroscope.

It estimates the attitude g, the rates ω, the bias b and the inertia 𝕀 together, from

    ġ = g ω̂,    𝕀ω̇ = 𝕀ω × ω,    gyroscope = ω + b + noise,    tracker = g exp(noise).

Its 14 errors are δ in the true attitude g exp(δ), those of ω and b, and five of 𝕀: motion cannot
tell the scale of 𝕀, so its trace is held at 3.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float

from llpnn.data.trajectories import Trajectories, require_trajectories
from llpnn.data.validate import present
from llpnn.geometry import SO3
from llpnn.learning.forecast import Forecast
from llpnn.runge_kutta import rk4_step

Vector = Float[np.ndarray, " 3"]
Matrix = Float[np.ndarray, "3 3"]

GROUP = SO3()
ATTITUDE, RATES, BIAS, INERTIA = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 14)
# An orthonormal basis of the symmetric matrices with no trace, so that no axes are favoured.
SHAPES = np.array(
    [np.diag([1, -1, 0]), np.diag([1, 1, -2]) / 3**0.5, *np.abs(GROUP.basis)]
) / np.sqrt(2)
GYROSCOPE, TRACKER = np.eye(14)[RATES] + np.eye(14)[BIAS], np.eye(14)[ATTITUDE]
LONGEST_TURN = 0.15  # rad in one step of integration


@dataclass(frozen=True, eq=False, repr=False)
class KalmanFilter:
    """What the filter believes at one time.

    Attributes:
        time: that of the last sample.
        pose: the attitude.
        rates: the body's angular velocity.
        bias: what the gyroscope reads at rest.
        inertia: in the gyroscope's axes, scaled to a trace of 3.
        covariance: of the errors of these four, with five entries for the inertia.
        process_noise: how far each rate walks at random in one unit of time.
    """

    time: float
    pose: Matrix
    rates: Vector
    bias: Vector
    inertia: Matrix
    covariance: Float[np.ndarray, "14 14"]
    process_noise: float

    def forecast(self, times: Any) -> Forecast:
        """Predict with no more measurements, at a vector of increasing `times` from `time` on."""
        times = np.asarray(times, dtype=float)
        if times.ndim != 1 or not len(times) or not (np.diff(times, prepend=self.time) >= 0).all():
            raise ValueError(f"Give one vector of increasing times, from {self.time:g} on.")
        states = [self]
        for time in times:
            states.append(states[-1].predict(time))
        rows = [(s.pose, s.rates, s.inertia @ s.rates, s.covariance.diagonal()) for s in states[1:]]
        poses, rates, momenta, variances = (np.array([x]) for x in zip(*rows, strict=True))
        deviations = np.sqrt(variances[..., RATES])
        return Forecast(GROUP, times[None], poses, rates, momenta, None, lambda: deviations)

    def predict(self, time: float) -> "KalmanFilter":
        """Move the estimate by Euler's equations, and its errors by their linearisation."""
        pose, rates, covariance, inertia = self.pose, self.rates, self.covariance, self.inertia
        steps = 1 + int(np.linalg.norm(rates) * (time - self.time) / LONGEST_TURN)
        h, inverse = (time - self.time) / steps, np.linalg.inv(inertia)

        def euler(_: float, omega: Vector) -> Vector:
            return -inverse @ _hat(omega) @ inertia @ omega

        for _ in range(steps):
            end = rk4_step(euler, 0, rates, h)[0]
            bend = euler(0, rates) - euler(h, end)
            turn = h / 2 * (rates + end) + h**2 / 12 * (bend + _hat(rates) @ end)  # Magnus, order 4
            middle = (rates + end) / 2 + h / 8 * bend
            spin, slopes = _hat(middle), np.zeros((14, 14))
            slopes[ATTITUDE, ATTITUDE], slopes[ATTITUDE, RATES] = -spin, np.eye(3)
            slopes[RATES, RATES] = inverse @ (_hat(inertia @ middle) - spin @ inertia)
            slopes[RATES, INERTIA] = (
                -inverse @ (spin @ SHAPES @ middle + SHAPES @ euler(0, middle)).T
            )
            transition = _exp(h * slopes, 4)
            covariance = transition @ covariance @ transition.T
            covariance[RATES, RATES] += h * self.process_noise**2 * np.eye(3)
            pose, rates = pose @ _exp(_hat(turn)), end
        return replace(self, time=time, pose=pose, rates=rates, covariance=covariance)

    def update(self, miss: Vector, sees: np.ndarray, noise: float) -> "KalmanFilter":
        """Take in a measurement that differs from its prediction by `sees` @ errors + noise."""
        seen = sees @ self.covariance
        gain = np.linalg.solve(seen @ sees.T + noise**2 * np.eye(3), seen).T
        change, kept = gain @ miss, np.eye(14) - gain @ sees
        return replace(
            self,
            pose=self.pose @ GROUP.exp(change[ATTITUDE]),
            rates=self.rates + change[RATES],
            bias=self.bias + change[BIAS],
            inertia=self.inertia + SHAPES.T @ change[INERTIA],
            # Joseph's form, which rounding cannot make indefinite.
            covariance=kept @ self.covariance @ kept.T + noise**2 * gain @ gain.T,
        )

    def __repr__(self) -> str:
        bias, moments = ", ".join(f"{x:.4g}" for x in self.bias), np.linalg.eigvalsh(self.inertia)
        shares = " : ".join(f"{x:.3g}" for x in moments / moments.max())
        return f"KalmanFilter(time {self.time:.6g}, bias ({bias}), moments {shares})"


def fit_kalman(
    data: Trajectories,
    *,
    gyroscope_noise: float,
    tracker_noise: float,
    bias_spread: float = 0.01,
    process_noise: Sequence[float] = (1e-5, 0.0),
    inertia_spread: Sequence[float] = (0.3, 0.01),
) -> KalmanFilter:
    """Run a multiplicative extended Kalman filter over one recording of a free rigid body.

    The filter makes one pass for each entry of `process_noise` and `inertia_spread`. The first
    starts from a sphere with no bias. Each later one starts from the inertia and bias that the last
    found, so it linearises nearer the truth. The defaults are tuned for the cubesat of Chapter 21.

    Args:
        data: one trajectory on SO3 with measured poses and velocities. A missing sample is NaN.
            The filter starts at the first pose.
        gyroscope_noise: the standard deviation of each measured rate.
        tracker_noise: that of each component of δ in a measured pose g exp(δ).
        bias_spread: the prior standard deviation of each component of the bias.
        process_noise: for each pass, how far each rate walks at random in one unit of time.
        inertia_spread: for each pass, the prior standard deviation of the inertia, as a share of
            the mean moment.
    """
    require_trajectories(data, holes=True)
    if data.group != GROUP or len(data) != 1 or data.derived:
        raise ValueError(f"Give one trajectory on SO3 with poses and velocities, not {data!r}.")
    if not 0 < np.size(process_noise) == np.size(inertia_spread):
        raise ValueError("Give process_noise and inertia_spread one entry for each pass.")
    passes = np.column_stack([process_noise, inertia_spread])
    if not (gyroscope_noise > 0 and tracker_noise > 0 and bias_spread >= 0 and passes.min() >= 0):
        raise ValueError("The instruments' noises must be positive, and no spread may be negative.")
    times, poses, readings = data.times[0], data.poses[0], data.velocities[0]
    posed, read = present(poses), present(readings)
    first = int(posed.argmax())
    if not (posed.any() and read[first:].any()):
        raise ValueError("The filter needs a pose, and a velocity at that time or later.")

    reading, bias, inertia = readings[first:][read[first:]][0], np.zeros(3), np.eye(3)
    fastest = 10 * (np.abs(readings[read]).max() + bias_spread + gyroscope_noise)
    for walk, spread in passes:
        # These two priors are wide, since the measurements that centre them are used again.
        spreads = [1e3 * tracker_noise, np.linalg.norm(reading) + bias_spread, bias_spread, spread]
        prior = np.diag(np.repeat(spreads, [3, 3, 3, 5]) ** 2)
        state = KalmanFilter(times[first], poses[first], reading - bias, bias, inertia, prior, walk)
        for i in range(first, len(times)):
            state = state.predict(times[i])
            if read[i]:
                miss = readings[i] - state.rates - state.bias
                state = state.update(miss, GYROSCOPE, gyroscope_noise)
            if posed[i]:
                state = state.update(GROUP.log(state.pose.T @ poses[i]), TRACKER, tracker_noise)
            if not np.linalg.norm(state.rates) < fastest:
                raise ValueError(
                    f"The filter diverged at time {times[i]:g}. Give it more process_noise or a "
                    "smaller inertia_spread."
                )
        bias, inertia = state.bias, state.inertia
    return state


# On arrays this small, these two are several times as quick as the group's and SciPy's.
def _hat(vector: Vector) -> Matrix:
    return GROUP.basis.transpose(1, 2, 0) @ vector


def _exp(matrix: np.ndarray, terms: int = 12) -> np.ndarray:
    """The exponential of a small matrix, by its series."""
    total = identity = np.eye(len(matrix))
    for k in range(terms, 0, -1):
        total = identity + matrix @ total / k
    return total
