"""Subjects against the frontier."""

from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bayesrc.plots.style import COLOURS, DASHES, MARKERS, axes_or_new

_MOST_IN_LEGEND = 14


def plot_tradeoff(tradeoff: xr.Dataset | xr.DataTree, ax: Axes | None = None) -> Axes:
    """Each subject's reward against policy complexity, under the mean frontier.

    `tradeoff` is the result of `tradeoff`, or that group of the result of `analyze`.
    """
    ax = axes_or_new(ax)
    placed = tradeoff.to_dataset() if isinstance(tradeoff, xr.DataTree) else tradeoff
    condition = next((dim for dim in placed.complexity.dims if dim != "subject"), None)
    levels = (
        [placed]
        if condition is None
        else [placed.isel({condition: i}) for i in range(placed.sizes[condition])]
    )
    crowded = placed.complexity.size > 600

    handles, labels = [], []
    for index, level in enumerate(levels):
        style: dict[str, Any] = {
            "color": COLOURS[index % len(COLOURS)],
            "marker": MARKERS[index % len(MARKERS)],
        }
        # Each level has its own dashes, since frontiers often coincide.
        line = {"color": style["color"], "linestyle": DASHES[index % len(DASHES)]}
        ax.plot(level.curve_complexity, level.curve_reward, linewidth=1.6, **line)
        size, alpha = (10, 0.45) if crowded else (24, 0.75)
        ax.scatter(level.complexity, level.reward, size, alpha=alpha, linewidths=0, **style)
        if condition is not None and len(levels) <= _MOST_IN_LEGEND:
            handles.append(Line2D([], [], **style | line))
            labels.append(f"{condition} = {level[condition].item()}")

    handles.append(Line2D([], [], color="0.4", marker="o", linestyle=""))
    labels.append("One subject")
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
