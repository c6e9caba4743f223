"""A model and its trials as an ordinary PyMC model."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.distributions.shape_utils import change_dist_size

from bayesrc.engine.binding import BoundModel
from bayesrc.engine.likelihood import Tapes
from bayesrc.engine.op import LogLikelihood
from bayesrc.engine.priors import Prior
from bayesrc.hierarchy.approximation import approximate
from bayesrc.hierarchy.population import Population, bind_or_pool
from bayesrc.hierarchy.variables import Draws, correlation_factor, group_variables, slot_columns
from bayesrc.modeling import Model
from bayesrc.trials.structure import Trials

if find_spec("jax"):
    import_module("bayesrc.engine.op_jax")


def build(
    model: Model,
    trials: Trials,
    *,
    hierarchical: bool = False,
    formula: Mapping[str, str] | None = None,
    correlated: bool = False,
) -> Any:
    """A `pm.Model` with the posterior that `fit` samples, to extend or sample as you like.

    Each free parameter is a variable with the dimension "subject", and those of its lags and its
    condition if it has any. The potential "choices" holds each subject's log-likelihood.

    A hierarchy also has the group variables of `fit`. The data container "centred" holds, for each
    thing that varies by subject, 1 or 0 as the trials favour the centred or the non-centred form.
    """
    bound, population = bind_or_pool(model, trials, hierarchical, formula, correlated)
    tapes = Tapes.record(bound, bound.fixed_values)
    coords = {"subject": trials.subjects}
    coords |= {dim: labels for at in bound.layouts.values() for dim, labels in at.axes.items()}
    with pm.Model(coords=coords) as built:
        if population is None:
            columns = [_parameter(built, bound, name) for name in bound.layouts]
            slots = pt.concatenate(columns or [pt.zeros((len(trials.subjects), 0))], axis=1)
        else:
            slots = _hierarchy(built, population, approximate(population, tapes).centring > 0.5)
        # Shared, because constants would enter the key of PyTensor's cache.
        data = [pytensor.shared(array, f"tape_{name}") for name, array in vars(tapes).items()]
        totals, _ = LogLikelihood(bound.program.source)(slots, *data)
        pm.Potential("choices", totals, dims="subject")
    return built


def _parameter(built: Any, bound: BoundModel, name: str) -> Any:
    """A parameter's values, with shape (subject, slot)."""
    layout, n_subjects = bound.layouts[name], len(bound.trials.subjects)
    slots = bound.slots[layout.slots]
    if all(slot.fixed is None and slot.prior is slots[0].prior for slot in slots):
        values = _random(built, name, slots[0].prior, ("subject", *layout.axes))
        return values.reshape((n_subjects, -1))
    columns = [
        _random(built, slot.name, slot.prior, ("subject",))
        if slot.fixed is None
        else pt.full((n_subjects,), slot.fixed, dtype="float64")
        for slot in slots
    ]
    values = pt.stack(columns, axis=1)
    if name in bound.free_parameters:
        _report(bound, name, values)
    return values


def _hierarchy(built: Any, population: Population, centred_spreads: Any) -> Any:
    """Declare the population, and return the subjects' values with shape (subject, slot)."""
    bound = population.bound
    built.add_coords({"spread": population.spreads, "deviation": population.deviation_names})
    parts = []
    for predictor in population.predictors:
        mean = _random(built, f"{predictor.name}_typical", predictor.prior, ())
        parts.append(predictor.prior.standardise(mean, pt)[None])
        if n_effects := len(predictor.design.effects):
            parts.append(pm.Normal(f"{predictor.name}_standard_effect", shape=n_effects))
    coefficients = pt.concatenate(parts)
    spreads = pm.HalfNormal("standard_spread", dims="spread")
    centred = pm.Data("centred", 1.0 * centred_spreads[population.spread_of], dims="deviation")

    # Centred, a variable is a subject's own value. Otherwise it is their deviation in SDs.
    absorbed = np.linalg.pinv(population.varying) @ population.common
    location = centred * (absorbed * coefficients).sum(-1)
    sd, dims = spreads[population.spread_of], ("subject", "deviation")
    if len(shapes := population.pair_shapes):
        partials = 2 * pm.Beta("partial_correlation", shapes, shapes) - 1
        factor = correlation_factor(population, partials, pt)
        raw = pm.MvNormal("subjects", location, chol=(sd**centred)[:, None] * factor, dims=dims)
    else:
        factor, raw = None, pm.Normal("subjects", location, sd**centred, dims=dims)
    draws = Draws(coefficients, spreads, factor, (raw - location) * sd ** (1 - centred))

    for name, found in group_variables(population, draws, pt).items():
        built.add_coords({dim: at for dim, at in found.axes.items() if dim not in built.coords})
        pm.Deterministic(name, found.values, dims=tuple(found.axes))
    slots = pt.stack(slot_columns(population, draws, pt), axis=1)
    for name in bound.free_parameters:
        own = bound.layouts[name].slots
        _report(bound, name, pt.where(bound.met[:, own], slots[:, own], np.nan))
    return slots


def _report(bound: BoundModel, name: str, values: Any) -> None:
    layout = bound.layouts[name]
    shaped = values.reshape((len(bound.trials.subjects), *layout.shape))
    pm.Deterministic(name, shaped, dims=("subject", *layout.axes))


def _random(built: Any, name: str, prior: Prior, dims: tuple[str, ...]) -> Any:
    size = tuple(len(built.coords[dim]) for dim in dims)
    distribution = change_dist_size(prior.pymc_distribution(), size)
    return built.register_rv(distribution, name, dims=dims, default_transform=_transform(prior))


def _transform(prior: Prior) -> Any:
    """Stated for every prior, since PyMC gives some, such as the logit-normal, none."""
    usual = {(-np.inf, np.inf): None, (0, np.inf): transforms.log, (0, 1): transforms.logodds}
    if (prior.lower, prior.upper) in usual:
        return usual[prior.lower, prior.upper]
    return transforms.Interval(
        *(end if np.isfinite(end) else None for end in (prior.lower, prior.upper))
    )
