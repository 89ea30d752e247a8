"""Finding the free flights in a gyroscope recording.

In flight ω̇ = I⁻¹(Iω × ω), Euler's equations, up to a little drag. One inertia I is fitted to the
whole recording with a loss that ignores outliers, and the flights are where it leaves no torque.
Torques are measured as angular accelerations in units of |ω|², the size of Euler's own term.

A motor inside the body can be as gentle as the air. But air takes energy out in step with its
torque, and a wheel that trades momentum with the body hardly does.
"""

from dataclasses import dataclass
from itertools import compress

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import least_squares

from llpnn.data.clipping import runs
from llpnn.data.trajectories import Trajectories, missing
from llpnn.data.validate import present
from llpnn.geometry import SO3
from llpnn.white_noise import noise_level

SMOOTHING = 0.01  # seconds
CONTACT = 0.2  # a torque above this is a hand or the ground
DRAG = 0.06  # the median torque of a flight is below this
FITTED_STEPS = 3000  # plenty for six numbers
PEAK = 0.9  # the quantile of a flight's torque that is judged, since a motor may run in bursts
GUSTS = 6  # air's peak torque is below this many times the part of it that brakes
CALIBRATION = 0.015  # the torque that a gyroscope's errors of scale and alignment can mimic


def find_flights(
    data: Trajectories, *, min_duration: float = 0.2, min_rate: float = 3.0
) -> Trajectories:
    """The free flights of one rigid body, one trajectory each, on the recording's clock.

    A flight lasts at least `min_duration` seconds and spins faster than `min_rate` rad/s. These
    are proposals: a steady spin on a turntable obeys the same equations, so plot them. A stretch
    is left out if a torque acts on it that air cannot explain, such as a motor's.
    """
    if not isinstance(data, Trajectories) or data.group != SO3():
        raise ValueError(f"Flights are found in a gyroscope recording, on SO3, not in {data!r}.")
    if not (min_duration > 0 and min_rate > 0):
        raise ValueError(f"min_duration and min_rate must be positive: {min_duration}, {min_rate}.")
    whole = data
    if missing(data):  # flights are found in the rates that were read, and then cut from it all
        whole = data[[j for j, xi in enumerate(data.velocities) if present(xi).any()]]
        data = whole.select([(j, present(xi)) for j, xi in enumerate(whole.velocities)])
    spins = [spin for j in range(len(data)) for spin in _spins(data, j, min_duration, min_rate)]
    flights = []
    if spins:
        body = _fit_body(spins)
        flights = [(s, cut) for s in spins for cut in _untouched(s, body, min_duration)]
    if not flights:
        fastest = max(np.linalg.norm(rates, axis=1).max() for rates in data.velocities)
        raise ValueError(
            f"No free flight was found: nowhere does the body obey Euler's equations for "
            f"{min_duration:g} s while spinning faster than {min_rate:g} rad/s (its fastest spin "
            f"is {fastest:.3g} rad/s). Toss it higher, with spin but within the gyroscope's range, "
            "lower min_duration= or min_rate=, or cut the flights out with `between`."
        )
    # No wrist makes a full turn, so something else drove a longer spin that holds no flight.
    driven = sum(s.angle > 2 * np.pi and not any(s is other for other, _ in flights) for s in spins)
    free = _undriven(flights, body, driven)
    if not free.any():
        spin, cut = flights[0]
        raise ValueError(
            f"No free flight was found. {len(flights)} stretch(es) come close, the first from "
            f"{spin.times[cut.start]:.3f} s, but a torque acts on them that air cannot explain. "
            "Likely causes: a motor or a wheel inside the body, a loose part, or a gyroscope that "
            "is far out of calibration. To use them all the same, cut them out with `between`."
        )
    parts = []
    for spin, cut in compress(flights, free):
        j, samples = spin.samples(cut)
        first, last = np.searchsorted(whole.times[j], data.times[j][samples][[0, -1]])
        parts.append((j, slice(first, last + 1)))
    return whole.select(parts)


@dataclass(frozen=True)
class _Spin:
    """A stretch that could be a flight. Arrays have a row for each step, in units of |ω|²."""

    trajectory: int
    start: int
    angle: float  # radians turned
    times: Float[np.ndarray, " steps+1"]
    acceleration: Float[np.ndarray, "steps 3"]
    products: Float[np.ndarray, "steps 3 3"]  # ωωᵀ
    drag: Float[np.ndarray, "steps 3"]  # |ω|ω
    noise: Float[np.ndarray, " steps"]  # what the sensor's noise adds to the acceleration

    def samples(self, steps: slice) -> tuple[int, slice]:
        """The trajectory, and its samples that these steps span."""
        return self.trajectory, slice(self.start + steps.start, self.start + steps.stop + 1)


def _spins(data: Trajectories, j: int, min_duration: float, min_rate: float) -> list[_Spin]:
    """The stretches of fast spin with no more acceleration than some free body could have."""
    times, rates = data.times[j], data.velocities[j]
    if len(times) < 8:
        return []
    steps = np.diff(times)
    width = SMOOTHING / np.median(steps)

    def smooth(values: np.ndarray) -> np.ndarray:
        return gaussian_filter1d(values, width, axis=0, mode="nearest", truncate=2.0)

    def average(values: np.ndarray) -> np.ndarray:
        """Over the same span as the acceleration, so that smoothing keeps the equations true."""
        integrals = smooth((values[:-1] + values[1:]) / 2 * steps[:, None])
        return integrals / spans

    spans = smooth(steps)[:, None]
    products = average((rates[:, :, None] * rates[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    square = np.maximum(np.trace(products, axis1=1, axis2=2), min_rate**2 / 2)[:, None]
    acceleration = smooth(np.diff(rates, axis=0)) / spans / square
    drag = average(np.linalg.norm(rates, axis=1, keepdims=True) * rates) / square
    sigma = np.median(noise_level([rates], 4, robust=True))
    impulse = np.arange(-4 - int(3 * width), 5 + int(3 * width)) == 0
    gain = np.linalg.norm(smooth(np.diff(impulse.astype(float))))
    noise = (np.sqrt(3) * sigma * gain / spans / square)[:, 0]
    possible = (square[:, 0] > min_rate**2) & (np.linalg.norm(acceleration, axis=1) < 1 + 3 * noise)
    possible &= steps < min_duration
    arrays = acceleration, products / square[..., None], drag, noise
    angles = np.sqrt(square[:, 0]) * steps
    return [
        _Spin(j, a, angles[a:b].sum(), times[a : b + 1], *(array[a:b] for array in arrays))
        for a, b in runs(possible)
        if b - a >= 5 and times[b] - times[a] >= min_duration
    ]


def _inertia(body: np.ndarray) -> np.ndarray:
    root = np.array([[1, 0, 0], [*body[:2], 0], body[2:5]])
    return root @ root.T + 1e-3 * np.eye(3)


def _torque(
    body: np.ndarray, acceleration: np.ndarray, products: np.ndarray, drag: np.ndarray
) -> np.ndarray:
    """What Euler's equations leave over. `body` is a triangular root of I, then a drag constant."""
    inertia = _inertia(body)
    cross = np.tensordot(products @ inertia, SO3.basis, ((1, 2), (1, 2)))  # Iω × ω
    return acceleration - cross @ np.linalg.inv(inertia) + DRAG * np.tanh(body[5]) * drag


def _fit_body(spins: list[_Spin]) -> np.ndarray:
    """Start from a sphere, and tighten what counts as an outlier."""
    rows = [(s.acceleration, s.products, s.drag, s.noise) for s in spins]
    *terms, noise = (np.concatenate(arrays) for arrays in zip(*rows, strict=True))
    stride = 1 + len(noise) // FITTED_STEPS
    terms, noise = [term[::stride] for term in terms], noise[::stride, None]

    def residuals(body: np.ndarray, scale: float) -> np.ndarray:
        torque = _torque(body, *terms) / (scale + noise)
        return (torque / np.sqrt(1 + np.sum(torque**2, axis=1, keepdims=True))).ravel()

    body = np.array([0.0, 1.0, 0.0, 0.0, 1.0, 0.0])
    for scale in (0.3, 0.1, 0.03, 0.01):
        body = least_squares(residuals, body, args=(scale,), ftol=1e-4, max_nfev=30).x
    return body


def _untouched(spin: _Spin, body: np.ndarray, min_duration: float) -> list[slice]:
    """The parts of a spin without contact, as slices of its steps."""
    torque = np.linalg.norm(_torque(body, spin.acceleration, spin.products, spin.drag), axis=1)
    flights = []
    for a, b in runs(torque < CONTACT + 3 * spin.noise):
        usual = np.median(torque[a:b])
        if usual > DRAG + np.median(spin.noise[a:b]):
            continue
        # A hand lets go gradually, so the ends are where the torque leaves its usual level.
        quiet = runs(torque[a:b] < max(3 * usual, 0.005)) + a
        quiet = quiet[np.diff(spin.times[quiet])[:, 0] >= min_duration / 3]
        if not len(quiet):
            continue
        first, last = quiet[0, 0], quiet[-1, 1]
        margin = int(np.ceil(SMOOTHING / np.median(np.diff(spin.times[a : b + 1])) - 0.1))
        first, last = first + margin, last - margin
        if last - first >= 4 and spin.times[last] - spin.times[first] >= min_duration:
            flights.append(slice(first, last))
    return flights


def _undriven(flights: list[tuple[_Spin, slice]], body: np.ndarray, driven: int) -> np.ndarray:
    """Whether noise, air and the gyroscope's calibration can account for each flight's torque.

    `driven` counts the other stretches of the recording that are known to be driven.
    """
    inertia, peaks, losses = _inertia(body), [], []
    for spin, cut in flights:
        acceleration, along = spin.acceleration[cut], spin.drag[cut]  # `along` is ω / |ω|
        torque = _torque(body, acceleration, spin.products[cut], along)
        peaks.append(np.quantile(np.linalg.norm(torque, axis=1) - 3 * spin.noise[cut], PEAK))
        # The energy changes at the rate Iω·ω̇, so this is the share of speed lost in a radian.
        losses.append(-np.sum(along @ inertia * acceleration) / np.sum(along @ inertia * along))
    loss = max(0.0, float(np.median(losses)))
    free = np.array(peaks) < GUSTS * loss + CALIBRATION
    # Where a motor drives most of the spins, it may be what brakes the rest too.
    return free if free.sum() > (~free).sum() + driven else np.array(peaks) < CALIBRATION
