"""The data against a model's replicates."""

import textwrap
from typing import Any, Literal

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from bayesrc.arrays import Bools, Ints
from bayesrc.checks.cells import cell_name, each_cell, require_check
from bayesrc.errors import InputError, listing
from bayesrc.plots.style import (
    DASHES,
    PLAIN_TEXT,
    Keys,
    axes_or_new,
    key,
    legend_below,
    logarithmic,
    series_style,
)
from bayesrc.results import part_of
from bayesrc.trials.labels import BLANK, match

_REWARD = "Mean reward per trial"
_CURVES = {"reward": _REWARD, "best_choice": "Share of best choices"}
_REPEATS = {
    "previous_trial": "Previous\ntrial's",
    "after_good": "State's last,\nif good",
    "after_poor": "State's last,\nif poor",
}
_MOST_IN_LEGEND = 12
_LONGEST_LINEAR_AXIS = 30
_SHADE = 0.25

type _Series = list[tuple[str, xr.Dataset]]


def plot_learning_check(
    check: xr.DataTree,
    ax: Axes | None = None,
    *,
    group: Any = None,
    measure: Literal["reward", "best_choice"] = "reward",
    legend: bool = True,
) -> Axes:
    """The data's learning curve over the band of the replicates', for one `group` or for all.

    A point is hollow if fewer than half of the subjects reach it.
    """
    if measure not in _CURVES:
        raise InputError(f"The measure must be 'reward' or 'best_choice', not {measure!r}.")
    series = _series(check, "learning", group)
    if not _has(check, measure):
        raise InputError("No action is known to be best. Give a correct column or a reward table.")
    ax = axes_or_new(ax)
    for index, (_, cell) in enumerate(series):
        curve, style = cell.sel(measure=measure), series_style(index)
        if not (known := ~np.isnan(curve.observed.to_numpy())).any():
            continue
        visit, observed, lower, upper, count = (
            curve[name].to_numpy()[known]
            for name in ("mean_visit", "observed", "lower", "upper", "n_subjects")
        )
        ax.fill_between(visit, lower, upper, color=style["color"], alpha=_SHADE, lw=0)
        if visit.size == 1:
            ax.vlines(visit, lower, upper, style["color"], alpha=_SHADE, linewidth=9)
        ax.plot(visit, observed, markersize=4, linewidth=1, **style)
        if (few := _few_reach(count)).any():
            ax.plot(visit[few], observed[few], markersize=4, mfc="white", linestyle="", **style)
    if (last := check["learning"]["mean_visit"].to_numpy().max()) > _LONGEST_LINEAR_AXIS:
        logarithmic(ax, last)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Visit to the state within the block", ylabel=_CURVES[measure])
    if legend:
        legend_below(ax, _keys(series) | _interval_key(check) | _hollow_key(check))
    return ax


def plot_repeat_check(
    check: xr.DataTree, ax: Axes | None = None, *, group: Any = None, legend: bool = True
) -> Axes:
    """The data's repeat rates over the replicates' intervals, for one `group` or for all."""
    series = _series(check, "repeats", group)
    ax = axes_or_new(ax)
    width = 0.7 / len(series)
    for index, (_, cell) in enumerate(series):
        style, rates = series_style(index), cell.sel(measure=list(_REPEATS))
        x = np.arange(len(_REPEATS)) + width * (index - (len(series) - 1) / 2)
        lower, upper = rates.lower.to_numpy(), rates.upper.to_numpy()
        ax.bar(x, upper - lower, 0.9 * width, lower, color=style["color"], alpha=1.6 * _SHADE)
        ax.plot(x, rates.observed, markersize=4, linestyle="", **style)
    ax.use_sticky_edges = False
    ax.set_xticks(range(len(_REPEATS)), list(_REPEATS.values()))
    ax.set(xlabel="Action repeated, and its outcome", ylabel="Share of choices")
    if legend:
        legend_below(ax, _keys(series) | _interval_key(check), lines_of_text=3)
    return ax


def plot_frontier_check(
    check: xr.DataTree, ax: Axes | None = None, *, group: Any = None, legend: bool = True
) -> Axes:
    """The data's mean complexity and reward among the replicates', under the mean frontier."""
    series = _series(check, "frontier", group)
    ax = axes_or_new(ax)
    for index, (_, cell) in enumerate(series):
        style = series_style(index)
        complexity, reward = cell.sel(measure="complexity"), cell.sel(measure="reward")
        ax.scatter(complexity.replicates, reward.replicates, 9, style["color"], alpha=_SHADE, lw=0)
        ax.plot(complexity.observed, reward.observed, markersize=7, mec="black", **style)

    # The means of many subjects lie close together, so show only the frontier's nearby stretch.
    everyone = check["frontier"].to_dataset().sel(measure="complexity")
    costs = np.append(everyone.replicates, everyone.observed)
    low, high = np.nanmin(costs), np.nanmax(costs)
    nearby = np.linspace(max(0, low - 0.2 * (high - low)), high + 0.2 * (high - low))
    curves = [np.interp(nearby, cell.curve_complexity, cell.curve_reward) for _, cell in series]
    for index, curve in enumerate(curves):
        ax.plot(
            nearby, curve, color=series_style(index)["color"], linestyle=DASHES[index % len(DASHES)]
        )
    if np.isnan(curves).all():
        reasons = filter(None, check["subjects"]["frontier_problem"].to_numpy())
        reason = next(reasons, "every subject is left out").partition(";")[0]
        ax.set_title(textwrap.fill(f"No frontier: {reason}", 42), fontsize="small")
    ax.locator_params(nbins=6)
    if high == 0:
        ax.set_xticks([0])
    ax.set(xlabel=f"Policy complexity ({check.attrs['units']})", ylabel=_REWARD)
    if legend:
        legend_below(ax, _keys(series) | _frontier_keys(check))
    return ax


def plot_check(check: xr.DataTree, figure: Figure | None = None) -> Figure:
    """All of a predictive check, with a row for each group, in this empty figure or a new one."""
    check = part_of(check, "posterior_check")
    require_check(check)
    grouped = "group" in check.attrs
    groups = check["learning"][check.attrs["group"]].to_numpy() if grouped else [None]
    curves: list[Any] = [measure for measure in _CURVES if _has(check, measure)]
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_layout_engine("constrained")
    figure.set_size_inches(3.8 * (len(curves) + 2), 3.1 * len(groups) + 0.8)
    axes = figure.subplots(len(groups), len(curves) + 2, sharex="col", sharey="col", squeeze=False)
    for group, row in zip(groups, axes, strict=True):
        for measure, ax in zip(curves, row, strict=False):
            plot_learning_check(check, ax, group=group, measure=measure, legend=False)
        plot_repeat_check(check, row[-2], group=group, legend=False)
        plot_frontier_check(check, row[-1], group=group, legend=False)
        for ax in row:
            ax.tick_params(labelbottom=True)
        if grouped:
            name = cell_name({check.attrs["group"]: group})
            row[0].set_title(name, loc="left", fontweight="bold", parse_math=False)

    keys = _keys(_series(check, "learning", groups[0]))
    keys |= _interval_key(check) | _hollow_key(check) | _frontier_keys(check)
    with matplotlib.rc_context(PLAIN_TEXT):
        figure.suptitle(f"{check.attrs['kind'].capitalize()} check of {check.attrs['model']}")
        figure.legend(keys.values(), keys, loc="outside lower center", ncols=6, frameon=False)
    return figure


def _series(check: xr.DataTree, part: str, group: Any) -> _Series:
    """Every cell, or every condition of one group, under the name that tells them apart."""
    cells = each_cell(check, part)
    if group is not None:
        if (dimension := check.attrs.get("group")) is None:
            raise InputError("This check has no groups. Give predictive_check a group column.")
        groups = check[part][dimension].to_numpy()
        if (at := match([group], groups)[0]) == BLANK:
            raise InputError(f"There is no group {group!r}. The check has: {listing(groups)}.")
        cells = [(labels, cell) for labels, cell in cells if labels[dimension] == groups[at]]
        for labels, _ in cells:
            del labels[dimension]
    return [(cell_name(labels), cell) for labels, cell in cells]


def _has(check: xr.DataTree, measure: str) -> bool:
    return bool(check["learning"]["n_subjects"].sel(measure=measure).any())


def _few_reach(n_subjects: Ints) -> Bools:
    return (n_subjects > 0) & (n_subjects < n_subjects.max(axis=-1, keepdims=True) / 2)


def _keys(series: _Series) -> Keys:
    if len(series) > _MOST_IN_LEGEND:
        return {"Data": key(marker="o")}
    return {
        f"Data, {name}" if name else "Data": key(**series_style(index))
        for index, (name, _) in enumerate(series)
    }


def _interval_key(check: xr.DataTree) -> Keys:
    name = f"{100 * check.attrs['ci_prob']:g}% of replicates"
    return {name: Patch(color="0.2", alpha=_SHADE, linewidth=0)}


def _hollow_key(check: xr.DataTree) -> Keys:
    hollow = key(marker="o", mfc="white")
    needed = _few_reach(check["learning"]["n_subjects"].to_numpy()).any()
    return {"Under half of the subjects": hollow} if needed else {}


def _frontier_keys(check: xr.DataTree) -> Keys:
    keys: Keys = {"One replicate": key(color="0.6", marker=".")}
    if check["frontier"]["curve_reward"].notnull().any():
        keys["Mean frontier"] = key(linestyle="-")
    return keys
