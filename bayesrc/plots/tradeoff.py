"""Subjects against the frontier."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from bayesrc.errors import InputError, listing
from bayesrc.plots.estimates import Interval, by_level, dataset_of, groups_of, measure_estimates
from bayesrc.plots.strips import draw_strips, mark_value, strips_of
from bayesrc.plots.style import DASHES, GREY, Keys, axes_or_new, key, legend_below, series_style
from bayesrc.trials.labels import BLANK, match

_MOST_IN_LEGEND = 14
_MEAN: dict[str, Any] = {"markersize": 6.5, "markeredgecolor": "black", "markeredgewidth": 0.9}


def plot_tradeoff(
    tradeoff: xr.Dataset | xr.DataTree, ax: Axes | None = None, *, level: Any = None
) -> Axes:
    """Each subject's reward against policy complexity, under the mean frontier.

    `tradeoff` is the result of `tradeoff` or of `analyze`. Where it has groups of subjects, these
    take the colours. Outlined markers are means, with their intervals. With `level`, only that
    level of the condition is shown.
    """
    placed = dataset_of(tradeoff, "tradeoff", "curve_reward", "tradeoff or of analyze")
    complexity, reward = (measure_estimates(placed, name) for name in ("complexity", "reward"))
    labels = [cell[0] for cell in complexity.levels if cell]
    shown = list(range(len(complexity.levels)))
    if level is not None and BLANK in (shown := list(match([level], np.array(labels)))):
        raise InputError(f"There is no level {level!r}. There are: {listing(labels) or 'none'}.")
    ax = axes_or_new(ax)
    column, groups = groups_of(placed)
    grid, curves = placed.curve_complexity.to_numpy(), by_level(placed.curve_reward, "point")[2]
    n_subjects = placed.sizes["subject"]
    size, alpha = (2.8, 0.35) if n_subjects * len(shown) > 300 else (4.5, 0.55)

    # Colours run out, so groups take the markers too unless levels need them.
    marked_by = ["color"] if len(shown) > 1 else ["color", "marker"]
    group_styles = [{k: series_style(at)[k] for k in marked_by} for at in range(len(groups))]

    keys: Keys = {}
    for index, at in enumerate(shown):
        style: dict[str, Any] = series_style(index) | ({"color": GREY} if groups else {})
        # Each level has its own dashes, since frontiers often coincide.
        line: dict[str, Any] = {"color": style["color"], "linestyle": DASHES[index % len(DASHES)]}
        curve = ax.plot(grid, curves[at], linewidth=1.4, **line)[0]
        if groups and len(shown) > 1:
            # Without colours of their own, frontiers need markers to be told apart.
            curve.set(marker=style["marker"], markersize=4, markevery=(55 + 4 * (index % 5), 20))
        if 1 < len(shown) <= _MOST_IN_LEGEND:
            keys[f"{complexity.dims[0]} = {labels[at]}"] = key(**style | line)
        for number, members in enumerate(groups.values() or [np.ones(n_subjects, bool)]):
            if groups:
                style = style | group_styles[number]
            members = members & np.isfinite(complexity.centre[at])
            x, y = complexity.centre[at, members], reward.centre[at, members]
            ax.scatter(x, y, size**2, alpha=alpha, linewidths=0, **style)
            if n_subjects == 1:
                _cross(ax, complexity.of_subject(at, 0), reward.of_subject(at, 0), style)
            elif members.sum() > 1:
                _cross(ax, complexity.mean(at, members), reward.mean(at, members), style)

    for group, own in list(zip(groups, group_styles, strict=True))[:_MOST_IN_LEGEND]:
        keys[f"{column} = {group}"] = key(**own) if "marker" in own else Patch(**own)
    if n_subjects > 1:
        keys["One subject"] = key(marker="o", markersize=size, alpha=0.7, markeredgewidth=0)
    marked = "Subject" if n_subjects == 1 else "Group mean" if groups else "Mean"
    keys[f"{marked}, {complexity.ci_prob:.0%} interval"] = key(marker="o", **_MEAN)
    if np.isfinite(curves[shown]).any():
        keys["Mean frontier"] = key(linestyle="-")
    else:
        ax.set_title("These data give no frontier")
    legend_below(ax, keys)
    # One level is shown on the scale of all, so that they can be compared.
    rewards = np.append(reward.centre, curves)
    ax.update_datalim([(0, np.nanmin(rewards)), (0, np.nanmax(rewards))])
    ax.set_xlim(-0.03 * grid.max(), 1.03 * grid.max())
    ax.set_xlabel(f"Policy complexity ({placed.complexity.attrs['units']})")
    ax.set_ylabel("Mean reward per trial")
    return ax


def plot_bias(tradeoff: xr.Dataset | xr.DataTree, ax: Axes | None = None) -> Axes:
    """Each subject's bias less that of an equally accurate optimal agent, by level and group."""
    placed = dataset_of(tradeoff, "tradeoff", "curve_reward", "tradeoff or of analyze")
    excess = measure_estimates(placed, "excess_bias")
    if np.isnan(excess.centre).all():
        raise InputError("These data give no frontier, so there is no bias to plot.")
    column, groups = groups_of(placed)
    strips = strips_of(
        excess,
        groups,
        np.ones(placed.sizes["subject"], bool),
        lambda at, _, members: excess.mean(at, members) if members.sum() > 1 else None,
    )
    ax, interval = axes_or_new(ax), f"{excess.ci_prob:.0%} interval"
    heading = ", ".join(filter(None, [*excess.dims, column]))
    draw_strips(ax, strips, heading, f"Subject, {interval}", f"Mean, {interval}")
    mark_value(ax, 0)
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel("Shortfall (reward per trial)")
    return ax


def _cross(ax: Axes, x: Interval, y: Interval, style: dict[str, Any]) -> None:
    across = [x.lower, x.upper, np.nan, x.centre, x.centre]
    ax.plot(across, [y.centre, y.centre, np.nan, y.lower, y.upper], "k", linewidth=1, zorder=3)
    ax.plot(x.centre, y.centre, zorder=4, **style | _MEAN)
