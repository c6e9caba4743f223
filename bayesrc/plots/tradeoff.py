"""Subjects against the frontier."""

from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bayesrc.plots.style import COLOURS, DASHES, MARKERS, axes_or_new
from bayesrc.results import part_of

_MOST_IN_LEGEND = 14
_MEAN: dict[str, Any] = {"markersize": 10, "markeredgecolor": "black"}


def plot_tradeoff(tradeoff: xr.Dataset | xr.DataTree, ax: Axes | None = None) -> Axes:
    """Each subject's reward against policy complexity, under the mean frontier.

    `tradeoff` is the result of `tradeoff`, or that group of the result of `analyze`. Where it has
    groups of subjects, these take the colours, and large markers show their means.
    """
    ax = axes_or_new(ax)
    tradeoff = part_of(tradeoff, "tradeoff")
    placed = tradeoff.to_dataset() if isinstance(tradeoff, xr.DataTree) else tradeoff
    condition = next((dim for dim in placed.complexity.dims if dim != "subject"), None)
    levels = (
        [placed]
        if condition is None
        else [placed.isel({condition: i}) for i in range(placed.sizes[condition])]
    )
    crowded = placed.complexity.size > 600

    dimension = placed.attrs.get("group_dimension")
    groups = [] if dimension is None else placed[dimension].to_numpy().tolist()

    handles: list[Artist] = []
    labels = []
    for index, level in enumerate(levels):
        style: dict[str, Any] = {
            "color": "0.4" if groups else COLOURS[index % len(COLOURS)],
            "marker": MARKERS[index % len(MARKERS)],
        }
        # Each level has its own dashes, since frontiers often coincide.
        line = {"color": style["color"], "linestyle": DASHES[index % len(DASHES)]}
        curve = ax.plot(level.curve_complexity, level.curve_reward, linewidth=1.6, **line)[0]
        if groups and condition is not None:
            # Without colours of their own, frontiers need markers to be told apart.
            curve.set(marker=style["marker"], markersize=5, markevery=(55 + 4 * (index % 5), 20))
        size, alpha = (10, 0.45) if crowded else (24, 0.75)
        if groups:
            _draw_groups(ax, level, groups, size, style["marker"])
        else:
            ax.scatter(level.complexity, level.reward, size, alpha=alpha, linewidths=0, **style)
        if condition is not None and len(levels) <= _MOST_IN_LEGEND:
            handles.append(Line2D([], [], **style | line))
            labels.append(f"{condition} = {level[condition].item()}")

    for group, colour in zip(groups[:_MOST_IN_LEGEND], cycle(COLOURS)):
        handles.append(Patch(color=colour))
        labels.append(f"{placed.attrs['group']} = {group}")
    handles.append(Line2D([], [], color="0.4", marker="o", linestyle=""))
    labels.append("One subject")
    if groups:
        handles.append(Line2D([], [], color="0.4", marker="o", linestyle="", **_MEAN))
        labels.append("Group mean")
    if np.isfinite(placed.curve_reward).any():
        handles.append(Line2D([], [], color="0.4"))
        labels.append("Mean frontier")
    else:
        ax.set_title("These data give no frontier")
    # Users' labels are text, even with dollar signs in them.
    with matplotlib.rc_context({"text.parse_math": False}):
        ax.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    most = placed.curve_complexity.max().item()
    ax.set_xlim(-0.03 * most, 1.03 * most)
    ax.set_xlabel(f"Policy complexity ({placed.complexity.attrs['units']})")
    ax.set_ylabel("Mean reward per trial")
    return ax


def _draw_groups(ax: Axes, level: xr.Dataset, groups: list[Any], size: int, marker: str) -> None:
    for group, colour in zip(groups, cycle(COLOURS)):
        members = (level.subject_group == group) & level.complexity.notnull()
        complexity, reward = level.complexity[members], level.reward[members]
        style: dict[str, Any] = {"color": colour, "marker": marker}
        ax.scatter(complexity, reward, size, alpha=0.45, linewidths=0, **style)
        if members.any():
            ax.plot(complexity.mean(), reward.mean(), zorder=3, **style | _MEAN)
