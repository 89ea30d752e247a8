"""From trajectories to a model."""

from dataclasses import replace

import numpy as np

from llpnn.arguments import require_choice, require_count
from llpnn.data.clipping import check_not_clipped
from llpnn.data.consistency import check_consistent
from llpnn.data.noise import estimate_noise
from llpnn.data.trajectories import Trajectories, require_trajectories
from llpnn.learning import residual
from llpnn.learning.calibration import assemble, inertia_error
from llpnn.learning.diagnosis import check_conservation, diagnose, notes
from llpnn.learning.directions import find_directions
from llpnn.learning.laws import LAWS
from llpnn.learning.model import Model
from llpnn.learning.recipe import choose_recipe
from llpnn.learning.rehearsal import Rehearsal
from llpnn.learning.samples import pieces, stretches
from llpnn.learning.selection import climb, train_as_told, train_quadratic
from llpnn.learning.training import EXACT, Candidate, Task, hold_out
from llpnn.parallel import single_threaded_blas


def fit(
    data: Trajectories,
    method: str = "hamiltonian",
    *,
    recipe: str = "default",
    drag: bool = False,
    seed: int = 0,
    check: bool = True,
    widths: tuple[int, ...] | None = None,
    activation: str | None = None,
    optimiser: str | None = None,
    epochs: int | None = None,
    learning_rate: float | None = None,
    integrator: str | None = None,
) -> Model:
    """Learn the hidden Lie-Poisson dynamics of observed poses and velocities.

    `method` is "hamiltonian" (section 3.1) or "lagrangian" (section 3.2). `drag` adds a torque that
    can only take energy out. With `check`, data that breaks the conservation law is refused.

    `recipe` is "default" or "paper", and each later option replaces one of its choices: the hidden
    layers' `widths` (`()` for no network) and `activation`, the `optimiser` ("levenberg-marquardt"
    or "adam"), its most `epochs`, Adam's first `learning_rate`, and the forecast's `integrator`.
    """
    require_choice("method", method, LAWS)
    chosen = choose_recipe(
        recipe,
        widths=widths,
        activation=activation,
        optimiser=optimiser,
        epochs=epochs,
        learning_rate=learning_rate,
        integrator=integrator,
    )
    require_trajectories(data)
    require_count("seed", seed, least=0)
    if check:
        check_not_clipped(data)
        check_consistent(data)
    with single_threaded_blas():
        noise = estimate_noise(data)
        directions = find_directions(data, noise)
        cut = data if chosen.literal else data.select(pieces(data))
        whole = Task(cut, np.ones(len(cut), bool), directions, noise, drag, chosen.epochs)
        _check_enough(whole)
        trial = whole if chosen.optimiser == "adam" else whole.on(*hold_out(cut, directions))

        as_told = chosen.literal or chosen.optimiser == "adam"
        if as_told:
            final, scale_change = train_as_told(trial, method, chosen, seed)
            report = replace(diagnose(trial, final, trial, final), scale_change=scale_change)
            whole = trial
        else:
            best = climb(trial, method, chosen, seed, networks=len(cut) > 2)
            if check and method == "lagrangian":
                _check_legendre(trial, best, networks=len(cut) > 2)
            # The choices are made, so the held-out trajectories may teach too.
            same = trial.data is cut
            final = whole.polish(best) if same else train_quadratic(whole, method, best.offset)
            report = diagnose(trial, best, whole, final)
        if check:
            check_conservation(whole, final, report, as_told=as_told)

        model = assemble(whole, final, chosen, report, seed)
        report = replace(report, notes=notes(whole, report, len(data), inertia_error(model)))
        model = replace(model, report=report)
        return model if chosen.literal else _rehearse(model, trial, whole, final, seed)


def _rehearse(model: Model, trial: Task, whole: Task, final: Candidate, seed: int) -> Model:
    """Let trial forecasts settle how windows are read, and how fast the bands must widen."""
    held_out_first = np.argsort(trial.trains, kind="stable")
    data = whole.data[held_out_first] if trial.data is whole.data else whole.data
    rehearsal = Rehearsal.of(data, len(whole.speeds))
    if whole.size(final) < 10 * EXACT or rehearsal is None:
        return replace(model, through_dynamics=model.report.unexplained < 0.01)
    if whole.size(final) < 1.5 * whole.noise_size(final):
        return rehearsal.choose_estimator(model)
    models = [model]
    if not final.law.widths and model.report.unexplained > 0.01:
        local = whole.on(data.select(stretches(data)))
        candidate = train_quadratic(local, model.method, final.offset)
        models.append(assemble(local, candidate, model.recipe, model.report, seed))
    return rehearsal.choose_memory(models)


def _check_enough(task: Task) -> None:
    size, dim = len(task.speeds), task.data.group.dim
    equations = sum(max(0, len(clock) * size - dim) for clock in task.data.times)
    needed = size * (size + 1) // 2 + size
    if equations < needed:
        raise ValueError(
            f"Too few samples: once each trajectory's Noether constant is found, {equations} "
            f"equations are left, and even a quadratic law needs {needed}. Record for longer."
        )


def _check_legendre(task: Task, best: Candidate, *, networks: bool) -> None:
    """Equation (29): the active velocity must determine the active momentum."""
    if task.size(best) < max(3e-3, 1.5 * task.noise_size(best)):
        return
    # A poor fit is the fault of the Lagrangian form only if the Hessian of h turns singular.
    other = climb(task, "hamiltonian", choose_recipe("default"), 0, networks=networks)
    samples = other.weighting.samples
    hessians = residual.response(other.law, samples, other.constants).compliance[samples.used]
    signatures = np.sum(np.linalg.eigvalsh(hessians) < 0, axis=1)
    folds = np.mean(signatures != np.median(signatures)) > 0.002
    if task.better(best, other) is other and (folds or task.size(best) > 0.03):
        raise ValueError(
            "The active Legendre map is not invertible on this data, or nearly so: one velocity "
            "belongs to several momenta, so no pseudo-Lagrangian fits it. "
            'Use the Hamiltonian form, method="hamiltonian".'
        )
