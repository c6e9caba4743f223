"""The manual's page on the papers, whose tables and figures the scripts write."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

DOCS = Path(__file__).parents[2] / "docs"
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": matplotlib.cycler(color=COLOURS),
    "legend.frameon": False,
    "lines.markersize": 4,
}


class Page:
    """`papers.md` in a folder. A folder without one gets the manual's text, with empty tables."""

    def __init__(self, folder: Path) -> None:
        self.path, self.figures = folder / "papers.md", folder / "figures" / "papers"
        self.figures.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.write_text(
                _filled((DOCS / "papers.md").read_text("utf-8"), ".*?", ""), "utf-8"
            )

    def table(self, name: str, rows: Mapping[str, Mapping[str, str]], corner: str = "") -> None:
        """Replace the named table with these rows of cells by column, and print it."""
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        cells = [[label, *(row.get(at, "") for at in columns)] for label, row in rows.items()]
        head, *body = (f"| {' | '.join(line)} |\n" for line in ([corner, *columns], *cells))
        table = "".join([head, "|---" * (len(columns) + 1) + "|\n", *body])
        text = _filled(self.path.read_text("utf-8"), re.escape(name), table)
        self.path.write_text(text, "utf-8")
        print(f"{name}\n{table}", flush=True)

    @contextmanager
    def figure(self, name: str, rows: int, columns: int, **sharing: Any) -> Iterator[np.ndarray]:
        """A grid of axes, saved on leaving as a PNG with few colours."""
        with matplotlib.rc_context(_STYLE):
            size = min(3.6 * columns, 9.6), 0.3 + 2.6 * rows
            figure, image = Figure(size, layout="constrained"), io.BytesIO()
            yield figure.subplots(rows, columns, squeeze=False, **sharing)
            figure.savefig(image, format="png", dpi=110)
        few_colours = Image.open(image).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
        few_colours.save(self.figures / f"{name}.png", optimize=True)


def _filled(text: str, name: str, table: str) -> str:
    between = re.compile(rf"(<!-- table: {name} -->\n).*?(<!-- end -->)", re.S)
    text, found = between.subn(lambda marks: f"{marks[1]}\n{table}\n{marks[2]}", text)
    if not found:
        raise LookupError(f"The page has no marker <!-- table: {name} -->.")
    return text


def number(value: Any, digits: int = 2) -> str:
    """Rounded, with a true minus sign and no negative zero."""
    return f"{float(value):z,.{digits}f}".replace("-", "−")


def percent(flags: Any) -> str:
    """The share that is true."""
    return f"{float(np.mean(flags)):.0%}"


def probability(value: Any) -> str:
    """To two digits, without claiming certainty."""
    return "> 0.99" if value > 0.99 else "< 0.01" if value < 0.01 else number(value)


def correlation(first: Any, second: Any) -> str:
    """Pearson's r between two arrays of the same shape."""
    return number(np.corrcoef(np.ravel(first), np.ravel(second))[0, 1])


def legend_above(ax: Axes) -> None:
    """One legend for the whole figure, from these axes' labels."""
    handles, labels = ax.get_legend_handles_labels()
    ax.figure.legend(
        handles, labels, loc="outside upper center", ncols=len(labels), fontsize="small"
    )


def against_alpha(ax: Axes) -> None:
    """Label an axis of α, and add the legend."""
    ax.set(xscale="log", xlabel="α (higher is less control)")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.legend(fontsize="small")
