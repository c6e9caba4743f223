"""What a fit records about itself: its model and priors, and whether it can be trusted."""

import json
from contextlib import suppress
from typing import Any

import pandas as pd
import xarray as xr

from bayesrc.engine.binding import BoundModel
from bayesrc.errors import InputError, counted, listing
from bayesrc.hierarchy.population import Population
from bayesrc.hierarchy.sampling import problem_of, worst
from bayesrc.inference.convergence import LARGEST_R_HAT, LEAST_ESS, faults
from bayesrc.results import NO_CHOICES, name_problems, provenance
from bayesrc.trials.labels import dimension_name
from bayesrc.trials.structure import Trials


def describe(bound: BoundModel, population: Population | None) -> dict[str, Any]:
    """Attributes that netCDF can store."""
    priors = {s.name: s.prior.describe() if s.fixed is None else s.fixed for s in bound.slots}
    attrs = {"model": repr(bound.model), "structure": bound.structure, "priors": json.dumps(priors)}
    hierarchy: dict[str, Any] = {"hierarchical": int(population is not None)}
    if population is not None:
        formulas = population.formulas.items()
        hierarchy |= {
            "formula": json.dumps({name: str(of) for name, of in formulas}),
            "conditions": json.dumps({n: of.conditions for n, of in formulas if of.conditions}),
            "links": json.dumps(population.links),
            "correlated": int(population.correlated),
        }
    return provenance(bound.trials) | attrs | hierarchy


def lone_levels(posterior: xr.Dataset, trials: Trials) -> dict[str, list[str]]:
    """By each column that a parameter varies with, the levels that only one subject has."""
    lone = {}
    for column in trials.covariates:
        name = dimension_name(column, ())
        if not {name, dimension_name(name, [name])} & {*posterior.dims}:
            continue
        # A column that is no factor may share its name with a dimension, such as "lag".
        with suppress(InputError):
            codes, labels = trials.levels(column)
            subjects = pd.Series(trials.subject[trials.answered]).groupby(codes[trials.answered])
            lone[column] = [str(labels[code]) for code, n in subjects.nunique().items() if n == 1]
    return {column: labels for column, labels in lone.items() if labels}


def judge(diagnostics: xr.Dataset, method: str) -> dict[str, Any]:
    """The attributes `trusted`, 1 or 0, and `verdict`, which says why in a sentence."""
    if "group_r_hat" in diagnostics:
        return _judge_hierarchy(diagnostics)
    passed = (
        f"R-hat is at most {LARGEST_R_HAT} and bulk ESS at least {LEAST_ESS}, with no divergence"
        if method == "nuts"
        else "a proper maximum was found"
    )
    if not (named := name_problems(diagnostics.problem)):
        return {"trusted": 1, "verdict": f"This fit can be trusted: for every subject, {passed}."}
    sound = int((diagnostics.problem == "").sum())
    others = f" For the other {counted(sound, 'subject')}, {passed}." if sound else ""
    return {"trusted": 0, "verdict": f"Do not trust this fit for {named}.{others}"}


def _judge_hierarchy(diagnostics: xr.Dataset) -> dict[str, Any]:
    r_hat, ess, _ = worst(diagnostics)
    silent = diagnostics.problem == NO_CHOICES
    aside = ""
    if silent.any():
        aside = f" Subject {listing(silent.subject[silent].to_numpy())} answered no trial."
    if not (problem := problem_of(diagnostics)):
        passed = (
            f"R-hat is at most {r_hat:.3f} and bulk ESS at least {ess:,.0f}, with no divergence"
        )
        return {"trusted": 1, "verdict": f"This fit can be trusted: {passed}.{aside}"}
    rows = zip(
        diagnostics.group_r_hat.to_numpy(), diagnostics.group_ess_bulk.to_numpy(), strict=True
    )
    where = list(diagnostics.quantity.to_numpy()[[bool(faults(*row)) for row in rows]])
    if (slow := (diagnostics.problem != "") & ~silent).any():
        where.append(f"subject {listing(slow.subject[slow].to_numpy())}")
    advice = (
        f" The chains mixed poorly for {listing(where)}. Try more draws, or a simpler model."
        if where
        else " Try a higher target_accept, or tighter priors."
    )
    if diagnostics.lost_mode:
        advice = " The data may not identify this model: look for two settings that act alike."
    return {"trusted": 0, "verdict": f"Do not trust this fit: {problem}.{advice}{aside}"}
