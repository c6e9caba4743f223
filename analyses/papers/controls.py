"""Agents whose policy is known, put through the paper's analyses and through ours."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np
import xarray as xr

import bayesrc as brc

from . import agents, ways
from .authors_fits import maximum_likelihood
from .defaults import default_models
from .page import COLOURS, Page, correlation, legend_above, number, percent
from .results import selected
from .run import Run

PEOPLE, NO_PERSEVERATION, OPTIMAL = "people", "τ = 0 agents", "Eq. 6 agents"
KNOWN = "Eq. 6 agents, fitted with known values"
CENTRED, PREVIOUS = "Centred window", "Previous five trials"

type Results = dict[str, dict[str, dict[str, xr.Dataset]]]


def write(run: Run, page: Page) -> None:
    """The windows, the model comparison and the bias analysis, each for people and for agents."""
    fits: Results = {}
    tradeoffs: Results = {}
    for study in run.studies:
        fits[study], tradeoffs[study] = analyse(run, study)

    windows, selections, biases = {}, {}, {}
    for study in run.studies:
        for who, by_way in fits[study].items():
            pair = {CENTRED: by_way[ways.AUTHORS], PREVIOUS: by_way[PREVIOUS]}
            windows[f"{study}, {who}"] = {window: _tau_cell(fit) for window, fit in pair.items()}
            selections[f"{study}, {who}"] = {way: selected(by_way[way]) for way in ways.FITS}
        biases |= _bias_rows(study, tradeoffs[study])
    page.table("windows", windows, "Median τ (share for whom BIC prefers M2 to M1)")
    page.table("selections", selections, "Selected from M0, M1 and M2 (PXP)")
    page.table("bias", biases, "Mean bias (its correlation with complexity)")
    _plot_windows(page, fits)
    _plot_bias(page, tradeoffs)


def analyse(run: Run, study: str) -> tuple[dict[str, dict[str, xr.Dataset]], ...]:
    """The fits and the trade-offs, by who chose and by way."""
    people = run.studies[study]
    choosers = {
        PEOPLE: lambda: people,
        NO_PERSEVERATION: cache(partial(agents.without_perseveration, people)),
        OPTIMAL: cache(partial(agents.optimal, people)),
    }
    if not people.task.practised:
        # These agents do not learn, so the delta rule is the wrong model of their values.
        choosers[KNOWN] = lambda: _as_practised(choosers[OPTIMAL]())

    def results(
        who: str, analyses: Mapping[str, Callable[..., xr.Dataset]]
    ) -> dict[str, xr.Dataset]:
        name = study if who == PEOPLE else f"{study} {who}"
        return {
            way: run.result(f"{name} {f.__name__}", lambda f=f: f(choosers[who]()))
            for way, f in analyses.items()
        }

    fits = {who: results(who, ways.FITS | {PREVIOUS: previous_five}) for who in choosers}
    return fits, {who: results(who, ways.TRADEOFFS) for who in (PEOPLE, OPTIMAL)}


def previous_five(trials: brc.Trials) -> xr.Dataset:
    """The author's maximum likelihood and BIC, with the library's P(a) in place of his."""
    return maximum_likelihood(default_models(trials.task), trials)


def _as_practised(trials: brc.Trials) -> brc.Trials:
    return brc.read_trials(trials.to_dataframe(), task=replace(trials.task, practised=True))


def _tau_cell(fit: xr.Dataset) -> str:
    prefers = fit.log_evidence.sel(model="M2") > fit.log_evidence.sel(model="M1")
    return f"{number(fit.tau.median())} ({percent(prefers)})"


def _bias_rows(study: str, by_who: dict[str, dict[str, xr.Dataset]]) -> dict[str, dict[str, str]]:
    """All levels together, as in the paper, and then each, since pooling can hide a correlation."""
    levels = by_who[PEOPLE][ways.AUTHORS].level.to_numpy()
    parts = {study: levels}
    if len(levels) > 1:
        parts |= {f"{study}, set size {level}": level for level in levels}
    excess = {
        way: own.assign(bias=own.bias - by_who[OPTIMAL][way].bias)
        for way, own in by_who[PEOPLE].items()
    }
    return {
        f"{part}, {who}": {way: _bias_cell(found.sel(level=at)) for way, found in by_way.items()}
        for part, at in parts.items()
        for who, by_way in (by_who | {"people less agents": excess}).items()
    }


def _bias_cell(result: xr.Dataset) -> str:
    return f"{number(result.bias.mean(), 3)} ({correlation(result.bias, result.complexity)})"


def _plot_windows(page: Page, fits: Results) -> None:
    edges = np.linspace(-1, 2.5, 57)
    with page.figure("windows", len(fits), 2) as axes:
        for row, (study, by_who) in zip(axes, fits.items(), strict=True):
            for ax, way, window in zip(
                row, (ways.AUTHORS, PREVIOUS), (CENTRED, PREVIOUS), strict=True
            ):
                people, control = (
                    by_who[who][way].tau.clip(*edges[[0, -1]]) for who in (PEOPLE, NO_PERSEVERATION)
                )
                ax.hist(people, edges, alpha=0.6, label="People")
                ax.hist(control, edges, histtype="step", linewidth=1.3, label=NO_PERSEVERATION)
                ax.set(title=f"{study}, {window.lower()}", xlabel="Fitted τ", ylabel="Subjects")
        legend_above(axes[0, 0])


def _plot_bias(page: Page, tradeoffs: Results) -> None:
    with page.figure("bias", 1, len(tradeoffs)) as axes:
        for ax, (study, by_who) in zip(axes[0], tradeoffs.items(), strict=True):
            for colour, label, by_way in zip(
                COLOURS, ("People", OPTIMAL), by_who.values(), strict=False
            ):
                found = by_way[ways.AUTHORS]
                points = np.ravel(found.complexity), np.ravel(found.bias)
                ax.plot(*points, ".", color=colour, alpha=0.6, label=label)
            ax.axhline(0, color="0.3", linestyle=":")
            ax.set(title=study, xlabel="Policy complexity, nats", ylabel="Bias, the author's way")
        legend_above(axes[0, 0])
