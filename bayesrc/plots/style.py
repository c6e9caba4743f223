"""What all plots share."""

from matplotlib.axes import Axes

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"
MARKERS = "osD^vP"
DASHES = "-", "--", "-.", ":"


def axes_or_new(ax: Axes | None) -> Axes:
    """The given axes, or those of a new figure, without the top and right spines."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax
