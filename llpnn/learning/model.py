"""A fitted LLPNN."""

import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from jaxtyping import Float

from llpnn.arguments import require_choice
from llpnn.data.consistency import check_consistent
from llpnn.data.noise import Noise
from llpnn.data.trajectories import Series, Trajectories, pack
from llpnn.geometry.group import Group, Vector
from llpnn.learning import tiles
from llpnn.learning.bands import velocity_deviation
from llpnn.learning.diagnosis import Report
from llpnn.learning.directions import Directions, describe
from llpnn.learning.forecast import Forecast, Schedule, roll_out
from llpnn.learning.gauge import align
from llpnn.learning.laws import HamiltonianLaw, Law
from llpnn.learning.observability import Observability, check_window, observability
from llpnn.learning.recipe import Recipe
from llpnn.learning.window import ESTIMATORS, estimate
from llpnn.parallel import single_threaded_blas
from llpnn.storage import Storable

Matrix = Float[np.ndarray, "active active"]
RANGE_MARGIN = 1.3
MAX_HORIZON = 100_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Model(Storable, kind="LLPNN"):
    """What `fit` returns. Momenta, `inertia` and energies share one arbitrary scale (the gauge)."""

    group: Group
    law: Law
    recipe: Recipe
    report: Report
    inertia: Matrix  # the inverse of the active Hessian of h, averaged over the training data
    offset: Float[np.ndarray, " active"]  # with it, μ ≈ inertia ξ + offset
    noise: Noise
    excess: Matrix  # the covariance of the residual beyond the noise
    momentum_spread: Vector
    reach: Matrix  # the training data's active momenta have ‖reach μ‖ ≤ 1
    weight_draws: Float[np.ndarray, "draw weights"]
    drift_error: Vector
    step: float  # the usual time between training samples
    through_dynamics: bool = False  # whether noisy windows are refined by a rollout
    memory: float = np.inf  # the age at which a sample in a window has lost most of its weight
    wander: float = 0.0  # the growth per unit time of the relative error that the law omits

    @property
    def method(self) -> str:
        return "hamiltonian" if isinstance(self.law, HamiltonianLaw) else "lagrangian"

    @property
    def directions(self) -> Directions:
        return self.law.directions

    @property
    def moments(self) -> Float[np.ndarray, " active"]:
        """The principal moments of `inertia`, smallest first, as shares of the largest."""
        values = np.linalg.eigvalsh(self.inertia)
        return values / np.abs(values).max()

    def forecast(
        self,
        window: Trajectories,
        times: Any,
        *,
        estimator: str = "auto",
        integrator: str | None = None,
    ) -> Forecast:
        """Find each trajectory's Noether constant from `window`, and follow it to `times`.

        `times` are on the window's clock: one vector, or one for each trajectory. `estimator` may
        force "noether" (least squares on equation (24) or (33)) or "dynamics" (a rollout through
        the window). `integrator` replaces the recipe's.
        """
        require_choice("estimator", estimator, ESTIMATORS)
        schedule = Schedule.of(self.group, window, times)
        if (farthest := np.abs(schedule.elapsed).max()) > MAX_HORIZON * self.step:
            raise ValueError(
                f"A time is {farthest:.4g} from its window's end, over the limit of "
                f"{MAX_HORIZON:,} steps of {self.step:.4g}. Give times on the window's clock."
            )
        check_consistent(window)
        check_window(self.group, self.law, self.noise, window)
        options: dict[str, Any] = {"integrator": integrator or self.recipe.integrator}
        options["tolerance"] = self.law.tolerance
        if options["integrator"] != "munthe-kaas":
            options["longest_step"] = self.step
        with single_threaded_blas():
            start, fit = estimate(self, window, estimator)
            states = roll_out(self.group, self.law, start, schedule.elapsed, **options)

        @cache
        def deviation() -> Series:
            with single_threaded_blas():
                rollout = fit, start, schedule.elapsed, states.velocity, options
                return schedule.trim(velocity_deviation(self, *rollout))

        distance = np.linalg.norm(states.momentum @ (self.reach @ self.directions.active).T, axis=2)
        outside = ~(distance.max(axis=1) <= RANGE_MARGIN)
        if outside.any():
            lost = "" if np.isfinite(distance).all() else " The law fails there, which gives NaN."
            warnings.warn(
                f"The forecast of trajectories {np.flatnonzero(outside).tolist()} leaves the range "
                f"of the training data, so it is an extrapolation.{lost} Train on motion that is "
                "as fast and as varied.",
                stacklevel=2,
            )
        poses, velocities, momenta = map(schedule.trim, states)
        clocks = pack(schedule.times)
        return Forecast(self.group, clocks, poses, velocities, momenta, outside, deviation)

    def observability(self, window: Trajectories, *, estimator: str = "auto") -> Observability:
        """How well each window determines each direction of the momentum, given its noise."""
        require_choice("estimator", estimator, ESTIMATORS)
        Schedule.of(self.group, window, 0.0)
        with single_threaded_blas():
            return observability(estimate(self, window, estimator)[1])

    def hamiltonian(self, momenta: Any) -> np.ndarray:
        """The learned h(μ), equation (20), for momenta (..., dim), with h(0) = 0."""
        if self.method != "hamiltonian":
            raise ValueError("A Lagrangian model has no Hamiltonian network. Use model.energy.")
        momenta = self._vectors(momenta)
        return self._potential(momenta) + momenta @ self.directions.drift

    def lagrangian(self, velocities: Any) -> np.ndarray:
        """The learned pseudo-Lagrangian ℓ(ξ), for velocities (..., dim), with ℓ(0) = 0."""
        if self.method != "lagrangian":
            raise ValueError("A Hamiltonian model has no Lagrangian. Use model.hamiltonian.")
        return self._potential(self._vectors(velocities))

    def energy(self, motion: Forecast) -> Series:
        """The learned energy along a forecast: h(μ), or the Legendre energy of equation (39)."""
        if self.method == "hamiltonian":
            return pack([self.hamiltonian(momenta) for momenta in motion.momenta])
        if len(self.directions.passive):
            raise ValueError(
                "The Legendre energy needs a regular system, and this one has passive directions. "
                'Fit with method="hamiltonian", whose energy always exists.'
            )
        slopes = [tiles.slopes(self.law, xi) for xi in motion.velocities]
        pairs = zip(motion.velocities, slopes, strict=True)
        return pack([np.sum(xi * mu, axis=-1) - self.lagrangian(xi) for xi, mu in pairs])

    def align(self, momenta: Any, known: Any, *, using: Any = slice(None)) -> np.ndarray:
        """Learned momenta (trajectory, time, dim) in the gauge of `known` ones (Remark 2.1).

        One change of gauge serves all trajectories. It is fitted on the times `using`.
        """
        momenta, known = self._vectors(momenta), self._vectors(known)
        if momenta.shape != known.shape or momenta.ndim < 2:
            raise ValueError(
                f"Give arrays (..., time, dim) of one shape, not {momenta.shape}, {known.shape}."
            )
        return align(self.group, self.directions, self.inertia, momenta, known, using)

    def __repr__(self) -> str:
        report, law = self.report, self.law
        network = f"quadratic + {law.activation} network {law.widths}"
        where = (
            f"{report.held_out} held-out trajectories" if report.held_out else "the training data"
        )
        status = "converged" if report.converged else "not converged"
        lines = [
            f"{self.method.capitalize()} LLPNN on {self.group!r}: "
            + (network if law.widths else "quadratic")
            + (", with drag" if len(law.drag) else ""),
            f"active:    {', '.join(describe(self.group, self.directions.active))}",
            f"passive:   {self._describe_passive() or 'none'}",
            f"residual:  {report.residual:.1e} of the RMS velocity, on {where}"
            + (f" (noise {report.noise:.1e})" if report.noise > 1e-7 else ""),
            f"optimiser: {status} at step {report.history[-1, 0]:.0f}",
            *(f"note:      {note}" for note in report.notes),
        ]
        return "\n  ".join(lines)

    def _describe_passive(self) -> str:
        passive = self.directions.passive
        pairs = zip(describe(self.group, passive), passive @ self.directions.drift, strict=True)
        tiny = 3 * self.drift_error.max()
        return ", ".join(f"{name} = {x if abs(x) > tiny else 0:.4g}" for name, x in pairs)

    def _potential(self, vectors: np.ndarray) -> np.ndarray:
        active = vectors @ self.directions.active.T
        return tiles.values(self.law, active) - tiles.values(self.law, 0 * self.law.speeds)

    def _vectors(self, values: Any) -> np.ndarray:
        values = np.asarray(values, dtype=float)
        if values.shape[-1:] != (self.group.dim,):
            raise ValueError(f"Expected shape (..., {self.group.dim}), not {values.shape}.")
        return values
