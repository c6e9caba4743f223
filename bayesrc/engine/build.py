"""A model and its trials as an ordinary PyMC model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.distributions.shape_utils import change_dist_size

from bayesrc.engine.binding import BoundModel, bind
from bayesrc.engine.likelihood import Tapes
from bayesrc.engine.op import LogLikelihood
from bayesrc.engine.priors import Prior
from bayesrc.modeling import Model
from bayesrc.trials.structure import Trials


def build(model: Model, trials: Trials) -> Any:
    """A `pm.Model` with independent parameters for each subject, to extend or sample as you like.

    Each free parameter is a variable with the dimension "subject", and that of its condition if
    it varies by one. The potential "choices" holds each subject's log-likelihood.
    """
    bound = bind(model, trials)
    tapes = Tapes.record(bound, bound.fixed_values)
    coords = {"subject": trials.subjects}
    coords |= {dim: labels for at in bound.layouts.values() for dim, labels in at.axes.items()}
    with pm.Model(coords=coords) as built:
        columns = [_parameter(built, bound, name) for name in bound.layouts]
        slots = pt.concatenate(columns or [pt.zeros((len(trials.subjects), 0))], axis=1)
        # Shared, because constants would enter the key of PyTensor's cache.
        data = [pytensor.shared(array, f"tape_{name}") for name, array in vars(tapes).items()]
        totals, _ = LogLikelihood(bound.program.source)(slots, *data)
        pm.Potential("choices", totals, dims="subject")
    return built


def _parameter(built: Any, bound: BoundModel, name: str) -> Any:
    """A parameter's values, with shape (subject, level)."""
    layout, n_subjects = bound.layouts[name], len(bound.trials.subjects)
    slots = bound.slots[layout.slots]
    dims = "subject", *layout.axes

    def variable(label: str, slot: Any, dims: tuple[str, ...]) -> Any:
        size = tuple(len(built.coords[dim]) for dim in dims)
        distribution = change_dist_size(slot.prior.pymc_distribution(), size)
        return built.register_rv(
            distribution, label, dims=dims, default_transform=_transform(slot.prior)
        )

    if all(slot.fixed is None and slot.prior is slots[0].prior for slot in slots):
        return variable(name, slots[0], dims).reshape((n_subjects, -1))
    levels = [
        variable(slot.name, slot, ("subject",))
        if slot.fixed is None
        else pt.full((n_subjects,), slot.fixed, dtype="float64")
        for slot in slots
    ]
    values = pt.stack(levels, axis=1)
    if name in bound.free_parameters:
        pm.Deterministic(name, values.reshape((n_subjects, *layout.shape)), dims=dims)
    return values


def _transform(prior: Prior) -> Any:
    """Stated for every prior, since PyMC gives some, such as the logit-normal, none."""
    usual = {(-np.inf, np.inf): None, (0, np.inf): transforms.log, (0, 1): transforms.logodds}
    if (prior.lower, prior.upper) in usual:
        return usual[prior.lower, prior.upper]
    return transforms.Interval(
        *(end if np.isfinite(end) else None for end in (prior.lower, prior.upper))
    )
