"""From trajectories to a model."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
from flax import nnx

from llpnn.arguments import require_choice, require_count, require_kind
from llpnn.data.clipping import check_not_clipped
from llpnn.data.consistency import check_consistent
from llpnn.data.noise import estimate_noise
from llpnn.data.trajectories import Trajectories, require_trajectories
from llpnn.learning import jacobian, weights
from llpnn.learning.calibration import calibrate
from llpnn.learning.candidates import FORMS, Family, describe_energy, faint_drag
from llpnn.learning.diagnosis import check_conservation, check_legendre, diagnose, notes
from llpnn.learning.directions import Directions, find_directions, free_offsets
from llpnn.learning.extent import Extent
from llpnn.learning.inertia import find_rest
from llpnn.learning.likelihood import NoiseModel
from llpnn.learning.model import Model
from llpnn.learning.paper import train_one_network
from llpnn.learning.recipe import Recipe, choose_recipe
from llpnn.learning.report import Report
from llpnn.learning.samples import pieces
from llpnn.learning.selection import hold_out, own_start, select
from llpnn.learning.training import EXACT, NETWORK, Candidate, Task
from llpnn.learning.uncertainty import Uncertainty
from llpnn.mechanics.own import OwnNetwork
from llpnn.parallel import single_threaded_blas

LEAST_WALK = 0.002  # unexplained. Less is a network's own error, and no sign of a torque


def fit(
    data: Trajectories,
    method: str = "hamiltonian",
    *,
    recipe: str = "default",
    network: nnx.Module | None = None,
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

    An option that could have no effect, such as `learning_rate` without Adam, is an error.

    Args:
        data: the trajectories of one body.
        method: "hamiltonian" (section 3.1) or "lagrangian" (section 3.2).
        recipe: "default" or "paper". Each option from `widths` on replaces one of its choices.
        network: your own `nnx.Module` for h, or for ℓ: from one momentum, or one velocity, to a
            number. Passive components reach it as zeros. A copy is trained, `model.network`.
        drag: adds a torque that can only take energy out.
        seed: draws the first weights, and the errors behind the bands.
        check: refuses data that is clipped, contradicts itself or breaks the conservation law.
        widths: the hidden layers of a perceptron, which is then used whatever held-out data says;
            `()` for no network. By default held-out data chooses among several networks, or none.
        activation: that perceptron's: "conic" (the default), "square", "silu" or "tanh".
        optimiser: "levenberg-marquardt" or "adam".
        epochs: the optimiser's most steps.
        learning_rate: Adam's first.
        integrator: the forecast's: "munthe-kaas", "magnus" or "midpoint".
    """
    require_choice("method", method, FORMS)
    chosen = choose_recipe(
        recipe,
        own_network=network is not None,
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
        whole, directions = _task(data, chosen)
        family = Family(data.group, directions, (faint_drag,) if drag else ())
        own = None if network is None else _own(network, directions)
        adam = chosen.optimiser == "adam"
        trial = whole if adam else whole.on(*hold_out(whole.data, directions))
        selected = own is None and not (
            chosen.literal or adam or chosen.widths or chosen.activation
        )

        if chosen.literal or adam:
            final, scale_change = train_one_network(trial, family, method, chosen, seed, own)
            report = replace(diagnose(trial, final, trial, final), scale_change=scale_change)
            whole = trial
        else:
            if own is None:
                best = select(trial, family, method, chosen, seed)
            else:
                start = own_start(trial, family, method, own)
                best = trial.train(start.law, start.constants, NETWORK)
            if check and method == "lagrangian":
                check_legendre(trial, family, best, selected=selected)
            final = whole.resume(best)  # the choices are made, so held-out trajectories may teach
            report = diagnose(trial, best, whole, final)
        if check:
            check_conservation(
                trial, whole, family, final, report, selected=selected or widths == ()
            )

        # What is left beyond the noise is taken for a torque that the law lacks.
        imperfect = whole.size(final) > max(10 * EXACT, 1.5 * whole.noise_size(final))
        if imperfect and report.unexplained > LEAST_WALK and not (chosen.literal or adam):
            whole = replace(whole, walk=True)
            final = whole.resume(final, reweigh=True)
        model = _assemble(whole, family, final, method, chosen, report, seed, len(data))
        # Poses integrated from noisy rates drift, which white noise does not account for.
        drifting = data.derived == "poses" and whole.size(final) > 10 * EXACT
        if (whole.walk or drifting or (imperfect and adam)) and not chosen.literal:
            held_out_first = np.argsort(trial.trains[-len(whole.data) :], kind="stable")
            model = calibrate(model, whole.data[held_out_first])
        return model


def _task(data: Trajectories, recipe: Recipe) -> tuple[Task, Directions]:
    noise = estimate_noise(data)
    directions = find_directions(data, noise)
    cut = data if recipe.literal else data.select(pieces(data))
    size, dim = len(directions.active), data.group.dim
    equations = sum(max(0, len(clock) * size - dim) for clock in cut.times)
    needed = size * (size + 1) // 2 + size
    if equations < needed:
        raise ValueError(
            f"Too few samples: once each trajectory's Noether constant is found, {equations} "
            f"equations are left, and even a quadratic law needs {needed}. Record for longer."
        )
    velocities = np.concatenate(list(data.velocities)) @ directions.active.T
    errors = NoiseModel(noise, np.sqrt(np.mean(velocities**2, axis=0)), np.zeros((size, size)))
    return Task(cut, np.ones(len(cut), bool), errors, recipe.epochs), directions


def _own(network: Any, directions: Directions) -> OwnNetwork:
    require_kind("network", network, nnx.Module, "an instance of your own subclass of nnx.Module")
    own, (size, dim) = OwnNetwork(network, directions.active), directions.active.shape
    try:
        jax.eval_shape(jax.grad(own), np.zeros(size))
    except (TypeError, ValueError, IndexError, AssertionError) as error:
        raise ValueError(
            f"The network must turn {dim} numbers into one. Write it with jax.numpy in place of "
            f"numpy or math, and with jnp.where in place of `if`. It says: {error}".splitlines()[0]
        ) from error
    if not len(weights.flat(own)):
        raise ValueError("The network has nothing to learn. Wrap its constants in nnx.Param.")
    return own


def _assemble(
    task: Task,
    family: Family,
    final: Candidate,
    method: str,
    recipe: Recipe,
    report: Report,
    seed: int,
    trajectories: int,
) -> Model:
    law, noise = final.law, final.evidence.noise
    extent, uncertainty = Extent.of(task, final), Uncertainty.of(task, final, seed)
    rest = find_rest(law, extent.inertia, extent.offset, uncertainty.weight_draws)
    inertia, offset, at_rest = extent.inertia, extent.offset, False
    if rest is not None:
        momenta = jacobian.momenta(law, final.evidence.samples, final.constants)
        distances = extent.distance(momenta - rest.momentum)[final.evidence.samples.used]
        near = distances.min() < np.median(distances) / 2 or task.size(final) < 100 * EXACT
        constant = np.allclose(rest.inertia, inertia, rtol=0, atol=1e-9 * np.abs(inertia).max())
        if at_rest := bool(constant or (near and rest.inertia_error < 0.05)):
            physical = free_offsets(law.group, family.directions)
            inertia, offset = rest.inertia, rest.momentum @ physical.T @ physical
            scale = np.abs(law.active) @ extent.momentum_spread
            if (
                np.abs(offset) < 4 * rest.momentum_error + (1e-6 + report.unexplained) * scale
            ).all():
                offset = 0 * offset
    doubt = rest.inertia_error if rest and at_rest else 0.0
    return Model(
        law,
        method,
        describe_energy(law.energy, method),
        family.directions,
        inertia,
        offset,
        at_rest,
        replace(report, notes=notes(family, report, trajectories, doubt)),
        through_dynamics=noise.process_noise is None and not recipe.literal,
        recipe=recipe,
        noise_model=noise,
        extent=extent,
        uncertainty=uncertainty,
    )
