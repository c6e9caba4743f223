"""Plots of a sampler's run: every subject's checks, and as much of ArviZ's as fits on a page."""

import warnings
from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayesrc.errors import InputError
from bayesrc.inference.convergence import LARGEST_R_HAT, LEAST_ESS
from bayesrc.plots.estimates import require_fit
from bayesrc.plots.style import COLOURS, PLAIN_TEXT, Keys, axes_or_new, key, legend_below
from bayesrc.results import flattened

_MOST = {"trace": 24, "rank": 24, "forest": 60}


def plot_convergence(result: xr.DataTree, ax: Axes | None = None) -> Axes:
    """Each subject's worst R-hat against their least bulk ESS, and the limits that they must meet.

    These are the values by which the fit was judged, so nothing is computed from the draws.
    """
    require_fit(result)
    if "r_hat" not in (diagnostics := result["diagnostics"].dataset):
        raise InputError("A point estimate has no R-hat. Fit with method='nuts'.")
    ax = axes_or_new(ax)
    ess, r_hat = diagnostics.ess_bulk.to_numpy(), diagnostics.r_hat.to_numpy()
    sound = diagnostics.problem.to_numpy() == ""
    marks = [
        ("Subject", ess[sound], r_hat[sound], "o", COLOURS[0]),
        ("Failed a check", ess[~sound], r_hat[~sound], "X", COLOURS[1]),
    ]
    if "group_r_hat" in diagnostics:
        values = diagnostics.group_ess_bulk.to_numpy(), diagnostics.group_r_hat.to_numpy()
        marks.append(("Group variable", *values, "D", "black"))
    keys: Keys = {}
    for label, x, y, marker, colour in marks:
        if np.isfinite(x + y).any():
            style: dict[str, Any] = {"marker": marker, "color": colour, "markeredgewidth": 0}
            ax.plot(x, y, linestyle="", markersize=3 if len(x) > 300 else 5, alpha=0.7, **style)
            keys[label] = key(**style)
    limit: dict[str, Any] = {"color": "0.6", "linestyle": "--", "linewidth": 0.9}
    ax.axvline(LEAST_ESS, **limit)
    ax.axhline(LARGEST_R_HAT, **limit)
    ax.set(xlabel="Least effective sample size (draws)", ylabel="Largest R-hat", xlim=(0, None))
    ax.locator_params(nbins=5)
    legend_below(ax, keys | {"Limit": key(**limit)})
    return ax


def plot_sampler(result: xr.DataTree, kind: str) -> Any:
    """The figure of ArviZ's "trace", "rank", "forest" or "energy" plot.

    It shows a hierarchy's group variables, or else the subjects whose ESS is lowest.
    """
    import arviz as az
    from matplotlib import pyplot

    posterior, stats = result["posterior"].to_dataset(), result["sample_stats"].to_dataset()
    if result.attrs.get("hierarchical"):
        parts = [posterior.drop_dims("subject")]
    else:
        order = np.argsort(result["diagnostics"].to_dataset().ess_bulk.to_numpy())
        parts = [posterior.isel(subject=[at]) for at in order[: max(_MOST.values())]]
    draws = {name: x for part in parts for name, x in flattened(part, ("chain", "draw")).items()}
    shown = [name for name, x in draws.items() if np.ptp(x) > 0][: _MOST.get(kind)]
    variables = {name.replace("/", "_"): (("chain", "draw"), draws[name]) for name in shown}
    diverging = stats.diverging.any([dim for dim in stats.diverging.dims if dim == "subject"])
    tree = xr.DataTree.from_dict(
        {
            "posterior": xr.Dataset(variables, posterior[["chain", "draw"]].coords),
            "sample_stats": stats[["energy"]].assign(diverging=diverging),
        }
    )
    options = {"combined": True} if kind == "forest" else {}
    style: Any = PLAIN_TEXT | {"figure.constrained_layout.use": True}
    with (
        matplotlib.rc_context(style),
        warnings.catch_warnings(action="ignore", category=FutureWarning),
    ):
        plotted = getattr(az, f"plot_{kind}")(tree, backend="matplotlib", **options)
    pyplot.close(figure := plotted.viz["figure"].item())
    return figure
