"""What all plots share."""

import textwrap
from collections.abc import Sequence
from typing import Any, Literal

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter
from matplotlib.transforms import ScaledTranslation

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"
MARKERS = "osD^vP"
DASHES = "-", "--", "-.", ":"
GREY = "0.4"
# Users' labels are text, even with dollar signs in them.
PLAIN_TEXT: dict[Any, Any] = {"text.parse_math": False}

_LEGEND_WIDTH, _LABEL_WIDTH = 62, 26

type Keys = dict[str, Artist]


def axes_or_new(ax: Axes | None) -> Axes:
    """The given axes, or those of a new figure, without the top and right spines."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def series_style(index: int) -> dict[str, Any]:
    """A colour, and a marker that tells the series apart without it."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def key(**style: Any) -> Line2D:
    """A marker or a line for a legend."""
    plain: dict[str, Any] = {"color": GREY, "linestyle": ""}
    return Line2D([], [], **plain | style)


def legend_below(ax: Axes, keys: Keys, lines_of_text: int = 2) -> None:
    """Put a legend under the x axis, whose ticks and label take up these lines."""
    points = 10 + 1.35 * lines_of_text * matplotlib.rcParams["font.size"]
    drop = ScaledTranslation(0, -points / 72, ax.figure.dpi_scale_trans)
    labels = [textwrap.fill(label, _LEGEND_WIDTH) for label in keys]
    with matplotlib.rc_context(PLAIN_TEXT):
        ax.legend(
            list(keys.values()),
            labels,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=ax.transAxes + drop,
            ncols=max(
                1,
                min(
                    len(labels) if len(labels) < 4 else 2,
                    _LEGEND_WIDTH // (5 + max(map(len, labels))),
                ),
            ),
            frameon=False,
            columnspacing=1.2,
            handletextpad=0.5,
        )


def label_rows(ax: Axes, labels: Sequence[object], heading: str = "") -> None:
    """Name the rows at y = 0, 1, ..., from the top down."""
    texts = [textwrap.fill(str(label), _LABEL_WIDTH) for label in labels]
    ax.set_yticks(range(len(texts)), texts, parse_math=False)
    ax.set_ylim(len(texts) - 0.5, -0.5)
    ax.set_ylabel(textwrap.fill(heading, _LABEL_WIDTH + 8), parse_math=False)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def logarithmic(ax: Axes, ratio: float, axis: Literal["x", "y"] = "x") -> None:
    """A log scale with plain numbers, for values whose largest is `ratio` times their least."""
    getattr(ax, f"set_{axis}scale")("log")
    ticks = getattr(ax, f"{axis}axis")
    ticks.set_major_locator(LogLocator(subs=(1, 3)) if ratio < 2e3 else LogLocator(numticks=6))
    ticks.set_major_formatter(StrMethodFormatter("{x:g}"))
    ticks.set_minor_locator(NullLocator())
