"""`analyze`: the trade-off, the posteriors and the comparison, in one result."""

from typing import Any, Literal

import xarray as xr

from bayesrc.comparison.compare import compare
from bayesrc.engine.binding import bind
from bayesrc.errors import InputError
from bayesrc.fitting.fit import fit
from bayesrc.hierarchy.formula import by_groups
from bayesrc.hierarchy.population import bind_or_pool
from bayesrc.information.tradeoff import tradeoff
from bayesrc.information.units import Units
from bayesrc.modeling import By
from bayesrc.models import DeltaRule, KnownValues
from bayesrc.results import stored
from bayesrc.trials.structure import Trials, require_trials

_POLICIES = {"delta-rule": DeltaRule, "known-values": KnownValues}


def analyze(
    trials: Trials,
    *,
    model: Literal["delta-rule", "known-values"] | None = None,
    condition: str | None = None,
    group: str | None = None,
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
    group
        A column that divides the subjects. The groups are compared in their trade-off, in their
        frequencies of models, and in every parameter of a hierarchical fit of M1.
    one_beta
        Fit a single β even though there is a condition.
    seed, workers
        See `fit`.

    Returns
    -------
    DataTree
        The groups of `fit`, with `tradeoff` and `comparison` beside them. With `group`, the
        hierarchical fit is under `hierarchy`.
    """
    require_trials(trials)
    why = "as requested"
    if model is None:
        model = "known-values" if trials.task.practised else "delta-rule"
        why = f"because the task is {'' if trials.task.practised else 'not '}declared practised"
    if model not in _POLICIES:
        raise InputError(f"The model must be 'delta-rule' or 'known-values', not {model!r}.")
    # A condition that the task varies between people is taken up by their groups.
    condition = condition or trials.task.condition
    condition = None if condition == group else condition
    options: dict[str, Any] = {"beta": By(condition)} if condition and not one_beta else {}
    policy = _POLICIES[model]
    models = {
        "M0": policy(**options, tau=0),
        "M1": policy(**options),
        "M2": policy(**options, tau=1),
    }
    # Bound first, so that a model or a group that cannot be used fails before any work.
    free, formula = bind(models["M1"], trials).free_parameters, None
    if group is not None:
        formula = dict.fromkeys(free, by_groups(trials, group))
        bind_or_pool(models["M1"], trials, True, formula, False)

    shared: dict[str, Any] = {"seed": seed, "workers": workers, "progress": progress}
    placed = tradeoff(trials, condition, group=group, units=units, **shared)
    compared = compare(models, trials, group=group, **shared)
    results = fit(models["M1"], trials, **shared)
    results["tradeoff"], results["comparison"] = xr.DataTree(placed), xr.DataTree(compared)
    if group is not None:
        results["hierarchy"] = fit(
            models["M1"], trials, hierarchical=True, formula=formula, **shared
        )
    results.attrs |= stored(trials) | {"policy": model, "policy_reason": why}
    return results
