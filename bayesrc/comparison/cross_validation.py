"""`cross_validate`: compare models by how they predict blocks or subjects they have not seen."""

import json
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import xarray as xr

from bayesrc.comparison.leave_out import LeaveOut
from bayesrc.engine.binding import bind
from bayesrc.errors import InputError, listing, warn
from bayesrc.fitting.log_likelihood import describe_points, points
from bayesrc.hierarchy.population import bind_or_pool
from bayesrc.inference.convergence import Sampling
from bayesrc.modeling import Model
from bayesrc.parallel import Workers
from bayesrc.results import provenance, warn_of_problems
from bayesrc.trials.structure import Trials, require_trials


def cross_validate(
    models: Mapping[str, Model],
    trials: Trials,
    *,
    leave_out: Literal["block", "subject"] = "block",
    hierarchical: bool = False,
    formula: Mapping[str, Any] | None = None,
    correlated: bool = False,
    largest_k: float = 0.7,
    draws: int = Sampling.draws,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = True,
) -> xr.Dataset:
    """Leave out each block, or each subject, and score its choices under a fit to the rest.

    Later trials learn from earlier ones, so a single trial cannot be left out, and a block is the
    smallest part that can. Each model is fitted once, and importance sampling stands in for the
    other fits wherever it is reliable.

    Parameters
    ----------
    models
        One or more, by name.
    leave_out
        "block" asks how well a person's other blocks predict a new one. "subject" asks how well the
        other people predict a new person; without a hierarchy, that is the marginal likelihood.
    hierarchical, correlated, draws, seed, workers
        See `fit`.
    formula
        As in `fit`, for every model in which the parameter is free. Or by model, as in
        `{"with groups": {"tau": "~ diagnosis"}}`.
    largest_k
        A block or subject whose Pareto k is above this is refitted.

    Returns
    -------
    Dataset
        By model, best first: `elpd`, the expected log predictive density, and `elpd_diff` from the
        best, with standard errors `se` and `dse` that treat subjects as the independent units. By
        point and model: `pointwise`, `pareto_k`, `refitted` and `problem`.
    """
    require_trials(trials)
    if not isinstance(models, Mapping) or not models:
        raise InputError("Give the models by name: {'M0': DeltaRule(tau=0), 'M1': DeltaRule()}.")
    if leave_out not in ("block", "subject"):
        raise InputError(f"leave_out must be 'block' or 'subject', not {leave_out!r}.")
    if not trials.answered.any():
        raise InputError("No trial was answered, so there is nothing to predict.")
    formulas = _by_model(models, trials, formula)
    bound = {
        name: bind_or_pool(model, trials, hierarchical, formulas[name], correlated)
        if bind(model, trials).free_parameters
        else (bind(model, trials), None)
        for name, model in models.items()
    }
    point = points(trials, leave_out, 0)
    scoring = LeaveOut(point, Sampling(draws), largest_k, seed, workers, progress)
    scores = [
        scoring.separately(alone) if population is None else scoring.pooled(population)
        for alone, population in bound.values()
    ]

    names = {"elpd": "pointwise", **{name: name for name in ("pareto_k", "refitted", "problem")}}
    result = xr.Dataset(
        {
            name: (("point", "model"), np.column_stack([getattr(s, field) for s in scores]))
            for field, name in names.items()
        },
        describe_points(trials, point) | {"model": list(models)},
    )
    attrs = {
        "models": json.dumps({str(name): repr(model) for name, model in models.items()}),
        "formula": json.dumps({str(name): given for name, given in formulas.items()}),
        "leave_out": leave_out,
        "hierarchical": int(hierarchical),
        "seed": seed,
    }
    for name in models:
        warn_of_problems(f"The cross-validation of {name}", problems_by_subject(result, name))
    return _with_totals(result).assign_attrs(provenance(trials) | attrs)


def problems_by_subject(result: xr.Dataset, model: Any) -> xr.DataArray:
    """The first thing amiss with each subject's points under a model, or an empty string."""
    problems = result.problem.sel(model=model).to_series()
    first = problems.where(problems != "").groupby(result.subject.to_numpy(), sort=False).first()
    return xr.DataArray(first.fillna("").rename_axis("subject"))


def _by_model(
    models: Mapping[str, Model], trials: Trials, formula: Mapping[str, Any] | None
) -> dict[str, dict[str, str]]:
    if not isinstance(formula, Mapping | None):
        raise InputError(
            f"formula must be a dict such as {{'tau': '~ diagnosis'}}, not {formula!r}."
        )
    formulas: dict[str, dict[str, str]] = {name: {} for name in models}
    for key, given in (formula or {}).items():
        if isinstance(given, Mapping):
            if key not in models:
                raise InputError(
                    f"There are formulas for {key!r}, but the models are {listing(models)}."
                )
            formulas[key] |= given
            continue
        having = [n for n, model in models.items() if key in bind(model, trials).free_parameters]
        if not having:
            raise InputError(
                f"There is a formula for {key!r}, which is free in none of the models."
            )
        for name in having:
            formulas[name].setdefault(key, given)
    return formulas


def _with_totals(result: xr.Dataset) -> xr.Dataset:
    table = result.pointwise.to_pandas()
    if (lacking := table.isna().any(axis=1).to_numpy()).any():
        subjects = listing(dict.fromkeys(result.subject.to_numpy()[lacking]))
        if lacking.all():
            raise InputError(f"Some model's likelihood is not finite for subject {subjects}.")
        warn(f"The totals leave out what some model could not score, of subject {subjects}.")
    table, subject = table[~lacking], result.subject.to_numpy()[~lacking]
    # One subject's blocks are all that there is to vary if they are the whole study.
    units = table.groupby(subject).sum() if len(set(subject)) > 1 else table
    differences = units.sub(units[units.sum().idxmax()], axis=0)
    totals = {
        "elpd": units.sum(),
        "se": units.sem() * len(units),
        "elpd_diff": differences.sum(),
        "dse": differences.sem() * len(units),
    }
    result = result.assign({name: ("model", values.to_numpy()) for name, values in totals.items()})
    return result.isel(model=np.argsort(-result.elpd.to_numpy(), kind="stable"))
