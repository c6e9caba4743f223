"""`analyze`: the trade-off, the posteriors and the comparison, in one result."""

import json
from typing import Any, Literal

import xarray as xr

from bayesrc.comparison.compare import compare
from bayesrc.engine.binding import bind
from bayesrc.errors import InputError
from bayesrc.inference.fit import fit
from bayesrc.information.tradeoff import tradeoff
from bayesrc.information.units import Units
from bayesrc.modeling import By
from bayesrc.models import DeltaRule, KnownValues
from bayesrc.trials.structure import Trials, require_trials

FORMAT_VERSION = 1
_POLICIES = {"delta-rule": DeltaRule, "known-values": KnownValues}


def analyze(
    trials: Trials,
    *,
    model: Literal["delta-rule", "known-values"] | None = None,
    condition: str | None = None,
    one_beta: bool = False,
    units: Units = "nats",
    seed: int = 0,
    workers: int | None = None,
    progress: bool = True,
) -> xr.DataTree:
    """The main job: how close each subject is to the frontier, and which policy explains them.

    It compares M0 (τ = 0), M1 (τ free) and M2 (τ = 1), and samples the posterior of M1, which
    contains the other two.

    Parameters
    ----------
    model
        By default, known values if the task is declared practised, else the delta rule.
    condition
        The trade-off is split by it, and β varies by it. By default, the one the task declares.
    one_beta
        Fit a single β even though there is a condition.
    seed, workers
        See `fit`.

    Returns
    -------
    DataTree
        The groups of `fit`, with `tradeoff` and `comparison` beside them.
    """
    require_trials(trials)
    why = "as requested"
    if model is None:
        model = "known-values" if trials.task.practised else "delta-rule"
        why = f"because the task is {'' if trials.task.practised else 'not '}declared practised"
    if model not in _POLICIES:
        raise InputError(f"The model must be 'delta-rule' or 'known-values', not {model!r}.")
    condition = condition or trials.task.condition
    options: dict[str, Any] = {"beta": By(condition)} if condition and not one_beta else {}
    policy = _POLICIES[model]
    models = {
        "M0": policy(**options, tau=0),
        "M1": policy(**options),
        "M2": policy(**options, tau=1),
    }
    bind(models["M1"], trials)  # so that a model that cannot be used fails before any work

    shared: dict[str, Any] = {"seed": seed, "workers": workers, "progress": progress}
    placed = tradeoff(trials, condition, units=units, **shared)
    compared = compare(models, trials, **shared)
    results = fit(models["M1"], trials, **shared)
    results["tradeoff"], results["comparison"] = xr.DataTree(placed), xr.DataTree(compared)
    results.attrs |= {
        "format_version": FORMAT_VERSION,
        "trials": trials.describe(),
        "notes": json.dumps(trials.notes),
        "policy": model,
        "policy_reason": why,
    }
    return results
