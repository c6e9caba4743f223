"""Plots as the bytes of an image, cut to fit whatever labels they have."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

_INK, _FAINT = "#24292f", "#8c959f"
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "axes.linewidth": 0.7,
    "axes.edgecolor": _FAINT,
    "axes.labelcolor": _INK,
    "axes.formatter.useoffset": False,
    "legend.fontsize": 8.5,
    "text.color": _INK,
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    **{f"{axis}tick.color": _FAINT for axis in "xy"},
    **{f"{axis}tick.labelcolor": _INK for axis in "xy"},
    **{f"{axis}tick.labelsize": 8.5 for axis in "xy"},
    # Text stays text, so the reader's own fonts supply any script.
    "svg.fonttype": "none",
}
_MARGIN = 0.08
_POINTS_PER_INCH, _PIXELS_PER_INCH = 72, 200


@contextmanager
def house_style() -> Iterator[None]:
    """Draw and save within this, so that an image is the same whatever the user's settings."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        defaults: Any = matplotlib.rcParamsDefault
        changed = {
            name: value
            for name, value in dict.items(defaults)
            if name != "backend" and dict.get(matplotlib.rcParams, name) != value
        }
        matplotlib.rcParams.update(changed | _STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def bare_axes(width: float, height: float) -> Axes:
    """Axes of this size in inches. Their labels lie outside the figure until `image` cuts it."""
    return Figure((width, height), _POINTS_PER_INCH).add_axes((0, 0, 1, 1))


def image(figure: Figure, name: str) -> bytes:
    """The contents of the SVG or PNG file of this name. The same plot gives the same bytes.

    One measurement takes the place of a layout engine, which would draw everything again.
    """
    kind, file = name.rpartition(".")[2], io.BytesIO()
    box = figure.get_tightbbox(FigureCanvasAgg(figure).get_renderer()).padded(_MARGIN)
    plain = dict.fromkeys(["Date", "Creator", "Format", "Type"]) if kind == "svg" else None
    with matplotlib.rc_context({"svg.hashsalt": name}):
        figure.savefig(file, format=kind, dpi=_PIXELS_PER_INCH, bbox_inches=box, metadata=plain)
    return file.getvalue()
