"""`analyze`: the trade-off, the posteriors and the comparison, in one result."""

from typing import Any, Literal

import xarray as xr

from bayesrc.checks.brief import brief_check
from bayesrc.comparison.compare import compare
from bayesrc.engine.binding import bind
from bayesrc.errors import InputError, listing
from bayesrc.fitting.fit import fit
from bayesrc.hierarchy.formula import by_groups
from bayesrc.hierarchy.population import bind_or_pool
from bayesrc.information.tradeoff import tradeoff
from bayesrc.information.units import Units
from bayesrc.modeling import By, Model
from bayesrc.models import DeltaRule, DirichletBelief, KnownValues
from bayesrc.parallel import Workers
from bayesrc.results import stored
from bayesrc.trials.structure import Trials, require_trials
from bayesrc.workflow.fitting import add_context, check_if_possible

_POLICIES = {"delta-rule": DeltaRule, "known-values": KnownValues}
_PLANNER = "dirichlet-belief"


def analyze(
    trials: Trials,
    *,
    model: Literal["delta-rule", "known-values", "dirichlet-belief"] | None = None,
    condition: str | None = None,
    group: str | None = None,
    one_beta: bool = False,
    bins: Any = None,
    units: Units = "nats",
    seed: int = 0,
    workers: Workers = None,
    progress: bool = True,
) -> xr.DataTree:
    """The main job: how close each subject is to the frontier, and which policy explains them.

    It compares M0 (τ = 0), M1 (τ free) and M2 (τ = 1), samples the posterior of M1, which contains
    the other two, and checks that against the data.

    Parameters
    ----------
    model
        By default, known values if the task is declared practised, else the delta rule.
        "dirichlet-belief" is for bandits. It fits `DirichletBelief` in M1's place, and compares
        that planner with a myopic one and with the delta rule.
    condition
        The trade-off is split by it, and β, or α and κ, vary by it.
        By default, the one the task declares.
    group
        A column that divides the subjects. The groups are compared in their trade-off, in their
        frequencies of models, and in every parameter of a hierarchical fit of M1.
    one_beta
        Fit a single β, or κ, even though there is a condition.
    bins
        See `DirichletBelief`.
    seed, workers
        See `fit`.

    Returns
    -------
    DataTree
        The groups of `fit`, with `tradeoff`, `comparison` and `posterior_check` beside them. With
        `group`, the hierarchical fit is under `hierarchy`. A planner adds `repeat_modulation`.
    """
    require_trials(trials)
    why = "as requested"
    if model is None:
        model = "known-values" if trials.task.practised else "delta-rule"
        why = f"because the task is {'' if trials.task.practised else 'not '}declared practised"
    # A condition that the task varies between people is taken up by their groups.
    condition = condition or trials.task.condition
    condition = None if condition == group else condition
    models, fitted = _models(model, condition, one_beta, bins)
    # Bound first, so that a model or a group that cannot be used fails before any work.
    free, formula = bind(fitted, trials).free_parameters, None
    if group is not None:
        formula = dict.fromkeys(free, by_groups(trials, group))
        bind_or_pool(fitted, trials, True, formula, False)

    shared: dict[str, Any] = {"seed": seed, "workers": workers, "progress": progress}
    placed = tradeoff(trials, condition, group=group, units=units, **shared)
    compared = compare(models, trials, group=group, **shared)
    results = fit(fitted, trials, **shared)
    results["tradeoff"], results["comparison"] = xr.DataTree(placed), xr.DataTree(compared)
    with check_if_possible(results, "posterior"):
        results["posterior_check"] = brief_check(
            fitted, trials, results, group, condition=condition, units=units, **shared
        )
    if group is not None:
        results["hierarchy"] = fit(fitted, trials, hierarchical=True, formula=formula, **shared)
    add_context(results, fitted, trials, group)
    results.attrs |= stored(trials)
    if model in _POLICIES:
        results.attrs |= {"policy": model, "policy_reason": why}
    return results


def _models(
    name: str, condition: str | None, one_beta: bool, bins: Any
) -> tuple[dict[str, Model], Model]:
    """The models to compare, and the one of them to fit."""
    varying = bool(condition and not one_beta)
    by: Any = By(condition) if condition else None
    options = {"beta": by} if varying else {}
    if name == _PLANNER:
        given = {"alpha": by, "kappa": by if varying else None, "bins": bins}
        beliefs = {key: value for key, value in given.items() if value is not None}
        planner, myopic = DirichletBelief(**beliefs), DirichletBelief(**beliefs, depth=1)
        return {"planner": planner, "myopic": myopic, "delta rule": DeltaRule(**options)}, planner
    if name not in _POLICIES:
        names = listing(map(repr, [*_POLICIES, _PLANNER]))
        raise InputError(f"The model must be one of {names}, not {name!r}.")
    if bins is not None:
        raise InputError(f"Only the model {_PLANNER!r} takes bins.")
    policy = _POLICIES[name]
    models = {
        "M0": policy(**options, tau=0),
        "M1": policy(**options),
        "M2": policy(**options, tau=1),
    }
    return models, models["M1"]
