"""The jobs of `bayesrc fit` and `bayesrc compare`, each gathered into one result."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
import xarray as xr

from bayesrc.checks.predictive import predictive_check
from bayesrc.comparison.compare import compare
from bayesrc.comparison.cross_validation import cross_validate
from bayesrc.engine.binding import bind
from bayesrc.errors import InputError, warn
from bayesrc.fitting.fit import fit
from bayesrc.fitting.latents import latents as trial_latents
from bayesrc.fitting.prior import sample_prior
from bayesrc.fitting.subjects import group_summary
from bayesrc.information.groups import subject_groups
from bayesrc.modeling import Model
from bayesrc.parallel import Workers
from bayesrc.planning.repeats import repeat_modulation
from bayesrc.results import stored
from bayesrc.trials.labels import dimension_name
from bayesrc.trials.structure import Trials


def fit_and_check(
    model: Model,
    trials: Trials,
    hierarchy: dict[str, Any],
    fitting: dict[str, Any],
    *,
    prior_check: bool = False,
    posterior_check: bool = False,
    latents: bool = False,
    group: str | None = None,
    condition: str | None = None,
    seed: int = 0,
    workers: Workers = None,
) -> xr.DataTree:
    """The groups of `fit`, any checks and latents, and for separate fits a `group_summary`."""
    # The columns are tried first, so that a misspelt one costs no fit.
    groups = None
    if group is not None:
        groups = pd.Series(subject_groups(*trials.groups(group)), trials.subjects, name=group)
    if condition is not None:
        trials.levels(condition)
    running: dict[str, Any] = {"seed": seed, "workers": workers}
    results = fit(model, trials, **hierarchy, **fitting, **running)

    split: dict[str, Any] = {"group": group, "condition": condition, **running}
    if prior_check:
        with check_if_possible(results, "prior"):
            prior = sample_prior(model, trials, **hierarchy, draws=100, seed=seed)
            results["prior_check"] = predictive_check(model, trials, prior, **split)
    if posterior_check:
        with check_if_possible(results, "posterior"):
            results["posterior_check"] = predictive_check(model, trials, results, **split)
    if latents:
        table = trial_latents(model, trials, results, **running)
        # netCDF cannot store a slash in a name, so the columns' names are data.
        numbers = table.drop(columns=["subject", "block", "trial"]).rename_axis(columns="latent")
        keys = {name: ("row", table[name].to_numpy()) for name in ("subject", "block", "trial")}
        results["latents"] = xr.DataTree(xr.Dataset({"estimate": xr.DataArray(numbers)}, keys))
    if not hierarchy["hierarchical"]:
        results["group_summary"] = xr.DataTree(group_summary(results, groups))
    add_context(results, model, trials, group or _formula_group(results, trials))
    results.attrs |= stored(trials)
    return results


@contextlib.contextmanager
def check_if_possible(results: xr.DataTree, kind: str) -> Iterator[None]:
    """A check that cannot be made is noted in the results, and costs them nothing."""
    try:
        yield
    except InputError as error:
        warn(note := f"There is no {kind} predictive check. {error}")
        results.attrs["unchecked"] = f"{results.attrs.get('unchecked', '')} {note}".strip()


def add_context(results: xr.DataTree, model: Model, trials: Trials, group: str | None) -> None:
    """Store what a report needs of the trials: groups, and a bandit's repeats."""
    if group is not None:
        results["groups"] = xr.DataTree(membership(trials, group))
    if (planner := bind(model, trials).planner) is not None:
        results["repeat_modulation"] = xr.DataTree(repeat_modulation(trials, planner.bins))


def membership(trials: Trials, group: str) -> xr.Dataset:
    """Each subject's group, and the groups in their order."""
    codes, labels = trials.groups(group)
    return xr.Dataset(
        {"subject_group": ("subject", subject_groups(codes, labels))},
        {"subject": trials.subjects, "label": labels.to_numpy()},
        {"group": group, "group_dimension": "label"},
    )


def _formula_group(results: xr.DataTree, trials: Trials) -> str | None:
    """The first factor of a hierarchy's formulas that divides the subjects."""
    if results.attrs["hierarchical"]:
        for column in trials.subject_covariates:
            if dimension_name(column, ()) in results["posterior"].dims:
                with contextlib.suppress(InputError):
                    trials.groups(column)
                    return column
    return None


def compare_and_validate(
    models: Mapping[str, Model],
    trials: Trials,
    comparing: dict[str, Any],
    validating: dict[str, Any] | None,
    **running: Any,
) -> xr.DataTree:
    """The groups `comparison` and `cross_validation`, as asked for.

    Hierarchies are only cross-validated, unless some option of the evidence is given too.
    """
    groups = {}
    if not (validating and validating["hierarchical"]) or any(comparing.values()):
        groups["comparison"] = compare(models, trials, **comparing, **running)
    if validating:
        groups["cross_validation"] = cross_validate(models, trials, **validating, **running)
    results = xr.DataTree.from_dict(groups)
    results.attrs = stored(trials)
    return results
