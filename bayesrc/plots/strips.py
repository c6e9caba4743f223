"""Subjects' estimates in rows, each row in order of size, with a summary under it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayesrc.arrays import Bools, Floats
from bayesrc.plots.estimates import EVERYONE, Estimates, Interval
from bayesrc.plots.style import GREY, Keys, key, label_rows, legend_below, series_style

_SUMMARY: dict[str, Any] = {"marker": "D", "markersize": 5, "color": "black", "mec": "white"}
_CROWD = 150


@dataclass(frozen=True)
class Strip:
    """`values` has the rows centre, lower and upper, and a column for each subject."""

    label: str
    series: int
    summary: Interval | None
    values: Floats = field(default_factory=lambda: np.empty((3, 0)))
    sound: Bools = field(default_factory=lambda: np.empty(0, bool))


def strips_of(
    estimates: Estimates,
    groups: dict[Any, Bools],
    sound: Bools,
    summary: Callable[[int, Any, Bools], Interval | None],
) -> list[Strip]:
    """One for each level and group, whose `summary` is found from them and their sound members."""
    strips = []
    for at, level in enumerate(estimates.levels):
        values = np.stack([estimates.centre[at], estimates.lower[at], estimates.upper[at]])
        for index, (group, members) in enumerate((groups or EVERYONE).items()):
            if (shown := members & np.isfinite(values[0])).any():
                label = ", ".join(map(str, (*level, group) if groups else level))
                summarised = summary(at, group, shown & sound)
                series = index if groups else at
                strips.append(Strip(label, series, summarised, values[:, shown], sound[shown]))
    return strips


def draw_strips(
    ax: Axes, strips: Sequence[Strip], heading: str, subject: str, summary: str
) -> None:
    """`subject` and `summary` say in the legend what the two kinds of mark are."""
    summarised = [(at, strip.summary) for at, strip in enumerate(strips) if strip.summary]
    top, bottom = (-0.4, 0.18) if summarised else (-0.4, 0.4)
    for at, strip in enumerate(strips):
        order = np.argsort(-strip.values[0])
        (centre, lower, upper), sound, n = strip.values[:, order], strip.sound[order], len(order)
        y = at + top + (bottom - top) * (np.arange(n) + 0.5) / max(n, 1)
        colour = series_style(strip.series)["color"]
        crowding = n * min(len(strips), 5) / _CROWD
        size, width = (
            np.clip(3 / np.sqrt(crowding + 0.3), 1.6, 5),
            np.clip(0.7 / (crowding + 0.3), 0.3, 1.4),
        )
        ax.plot(*segments(lower[sound], upper[sound], y[sound]), color=colour, alpha=0.35, lw=width)
        ax.plot(centre[sound], y[sound], "o", color=colour, markersize=size, markeredgewidth=0)
        if not sound.all():
            ax.plot(centre[~sound], y[~sound], "x", color=GREY, markersize=4)
    keys: Keys = {}
    if any(strip.sound.any() for strip in strips):
        keys[subject] = key(marker="o", markersize=3, linestyle="-", linewidth=0.6)
    if summarised:
        y = np.array([at + 0.32 * bool(len(strips[at].sound)) for at, _ in summarised])
        centre, lower, upper = np.array([interval for _, interval in summarised]).T
        ax.plot(*segments(lower, upper, y), color="black", linewidth=1.6)
        ax.plot(centre, y, linestyle="", markeredgewidth=0.6, **_SUMMARY)
        keys[summary] = key(linestyle="-", **_SUMMARY)
    if not all(strip.sound.all() for strip in strips):
        keys["Failed a check"] = key(marker="x", markersize=4)
    heading = heading or "Subjects, in order" * any(len(strip.sound) > 1 for strip in strips)
    label_rows(ax, [strip.label for strip in strips] or [""], heading)
    if keys:
        legend_below(ax, keys)


def segments(lower: Floats, upper: Floats, at: Floats) -> tuple[Floats, Floats]:
    """The points of one line that is broken into these intervals, which keeps a file small."""
    return np.column_stack([lower, upper, at * np.nan]).ravel(), np.repeat(at, 3)


def draw_intervals(ax: Axes, rows: dict[str, Interval], heading: str = "") -> None:
    """A labelled row for each estimate."""
    (centre, lower, upper), y = np.array(list(rows.values())).T, np.arange(len(rows), dtype=float)
    colour = series_style(0)["color"]
    ax.plot(*segments(lower, upper, y), color=colour, linewidth=1.6)
    ax.plot(centre, y, "o", color=colour, markersize=5.5)
    label_rows(ax, list(rows), heading)


def mark_value(ax: Axes, value: float) -> None:
    """A faint vertical line at a value that means something, such as zero."""
    ax.axvline(value, color="0.7", linewidth=0.8, linestyle="--", zorder=0)
