"""A fit's parameters by subject and group, and the contrasts between them."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayesrc.arrays import Bools
from bayesrc.errors import InputError
from bayesrc.plots.estimates import (
    CI_PROB,
    Estimates,
    Interval,
    capitalised,
    groups_of,
    hierarchy_of,
    in_words,
    is_dimension_of,
    parameter_estimates,
    sound_subjects,
    typical_values,
)
from bayesrc.plots.strips import Strip, draw_intervals, draw_strips, mark_value, strips_of
from bayesrc.plots.style import axes_or_new, logarithmic

_LONGEST_LINEAR_RATIO = 30
_LEAST_FOR_QUARTILES = 3


def plot_parameter(result: xr.DataTree, name: str, ax: Axes | None = None) -> Axes:
    """Each subject's estimate and 90% interval, in a row for each level and group.

    `result` comes from `fit` or `analyze`. Under each row is a typical subject's value, if there
    is a hierarchy that passed its checks, or else the subjects' median and quartiles. A subject
    whose fit failed a check is a cross, and is in no median.
    """
    estimates, sound = parameter_estimates(result, name), sound_subjects(result)
    column, groups = groups_of(result)
    pooled = hierarchy_of(result)
    trusted = pooled is not None and pooled.attrs["trusted"]
    dims, typical = typical_values(pooled, name) if pooled is not None and trusted else ((), {})
    if typical and not (dims[:-1] == estimates.dims and dims and is_dimension_of(dims[-1], column)):
        column, groups = "", {}

    unplaced = dict(typical)

    def summary(at: int, group: Any, members: Bools) -> Interval | None:
        if typical:
            return unplaced.pop(estimates.levels[at] + ((group,) if groups else ()), None)
        return quartiles(estimates, at, members)

    strips = strips_of(estimates, groups, sound, summary)
    # Groups that the subjects' rows do not show, as with two factors, get rows of their own.
    if unplaced:
        strips = [replace(strip, label=strip.label or "All subjects") for strip in strips]
    strips += [Strip(", ".join(map(str, cell)), 0, value) for cell, value in unplaced.items()]
    meaning = f"Typical subject, {CI_PROB:.0%} interval" if typical else "Median and quartiles"

    ax = axes_or_new(ax)
    heading = ", ".join(dims or filter(None, [*estimates.dims, column]))
    subject = (
        f"Subject, {CI_PROB:.0%} interval" if np.isfinite(estimates.lower).any() else "Subject"
    )
    draw_strips(ax, strips, heading, subject, meaning)
    words, unit = in_words(result, name)
    ax.set_xlabel(capitalised(words, name) + (f" ({unit})" if unit else ""), parse_math=False)
    values = np.concatenate([estimates.centre, estimates.lower, estimates.upper])
    values = values[np.isfinite(values)]
    priors = json.loads(result.attrs["priors"]).items()
    own = [str(prior) for slot, prior in priors if slot.partition("[")[0] == name]
    # One that has no prior is a rescaled parameter, such as β beside κ.
    is_log_normal = not own or any(prior.startswith("LogNormal") for prior in own)
    if name == "tau" and unit:
        mark_value(ax, 0)
        mark_value(ax, 1)
    elif values.size and values.min() <= 0:
        mark_value(ax, 0)
    elif values.size and is_log_normal and values.max() > _LONGEST_LINEAR_RATIO * values.min():
        logarithmic(ax, values.max() / values.min())
    return ax


def quartiles(estimates: Estimates, level: int, members: Bools) -> Interval | None:
    """The median of these subjects' estimates between their quartiles, unless they are too few."""
    values = estimates.centre[level, members & np.isfinite(estimates.centre[level])]
    enough = len(values) >= _LEAST_FOR_QUARTILES
    return Interval(*np.quantile(values, [0.5, 0.25, 0.75])) if enough else None


def plot_contrasts(result: xr.DataTree, name: str, ax: Axes | None = None) -> Axes:
    """A parameter's main contrasts in a hierarchy, on its natural scale, with 90% intervals.

    For all parameters on one axis, use ArviZ: `plot_forest(result, group="contrasts")`.
    """
    pooled = hierarchy_of(result) if isinstance(result, xr.DataTree) else None
    if pooled is None or not (found := main_contrasts(pooled).get(name)):
        raise InputError(f"Expected a hierarchical fit that has contrasts of {name!r}.")
    ax = axes_or_new(ax)
    draw_intervals(ax, {label.removeprefix(f"{name}: "): value for label, value in found.items()})
    mark_value(ax, 0)
    ax.locator_params(axis="x", nbins=5)
    words, unit = in_words(pooled, name)
    ax.set_xlabel(f"Difference in {words}" + (f"\n({unit})" if unit else ""), parse_math=False)
    if not pooled.attrs["trusted"]:
        ax.set_title("This fit failed its checks")
    return ax


def main_contrasts(pooled: xr.DataTree) -> dict[str, dict[str, Interval]]:
    """By parameter, those that are neither within a level of another factor nor an interaction."""
    found: dict[str, dict[str, Interval]] = {}
    if "contrasts" in pooled.children:
        draws = pooled["contrasts"].dataset.natural
        rows = zip(draws.contrast.values, draws.main.values, draws.values.T, strict=True)
        for label, main, values in rows:
            if main:
                name = label.partition(":")[0].partition("[")[0]
                found.setdefault(name, {})[str(label)] = Interval.of_draws(values)
    return found
