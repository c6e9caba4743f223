"""A model's likelihood and predictions at given parameter values."""

import numpy as np
import xarray as xr
from scipy.special import softmax

from bayesrc.engine.history import replay
from bayesrc.engine.likelihood import Tapes
from bayesrc.engine.values import Params, bind_values
from bayesrc.modeling import Model
from bayesrc.trials.structure import Trials


def loglik(model: Model, trials: Trials, params: Params) -> xr.DataArray:
    """Each subject's log-likelihood, summed over answered trials.

    Parameters
    ----------
    params
        A value for each free parameter: one number, one for each subject (a Series, a dict, or
        an array in the order of `trials.subjects`), a dict by level for a parameter that varies
        by a condition, or a labelled DataArray. A point estimate's `posterior` serves as it is.
    """
    bound, values = bind_values(model, trials, params)
    known = np.where((values == bound.fixed_values).all(0), values[0], np.nan)
    # A plan is exact only where its α is known.
    tapes = Tapes.record(bound, known if bound.planner is None else values)
    totals, _ = tapes.loglik(bound.run_steps, values)
    return xr.DataArray(totals, {"subject": trials.subjects}, "subject", name="loglik")


def choice_probabilities(model: Model, trials: Trials, params: Params) -> xr.DataArray:
    """The probability of each action on each trial, given the trials before it.

    Rows are those of `trials.to_dataframe()`. Missed trials are NaN. For `params` see `loglik`.
    """
    bound, values = bind_values(model, trials, params)
    logits = np.concatenate([replay(bound, s, row).logits() for s, row in enumerate(values)])
    probabilities = np.full(logits.shape, np.nan)
    probabilities[trials.answered] = softmax(logits[trials.answered], axis=1)
    coords = {
        "subject": ("row", trials.subjects[trials.subject]),
        "block": ("row", trials.blocks[trials.block]),
        "trial": ("row", trials.trial),
        "action": list(trials.task.actions),
    }
    return xr.DataArray(probabilities, coords, ("row", "action"), name="probability")
