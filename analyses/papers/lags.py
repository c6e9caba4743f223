"""Gershman's Fig. 6: lagged regression, for the less and the more accurate half of the subjects."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from scipy import stats

import bayesrc as brc
from bayesrc.models import LaggedRegression

from . import ways
from .page import COLOURS, Page, legend_above, number
from .run import Run

METHODS = {ways.AUTHORS: "mle", ways.DEFAULTS: "map"}
WEIGHTS = {"reward_weight": "Visits to the state back", "choice_weight": "Trials back"}


def write(run: Run, page: Page) -> None:
    """A figure of all weights, and a table of those of earlier choices."""
    rows = {}
    with page.figure("lags", len(run.studies), len(WEIGHTS)) as axes:
        for row, (study, trials) in zip(axes, run.studies.items(), strict=True):
            for way, method in METHODS.items():
                weights = run.result(f"{study} lags {method}", lagged_weights, trials, method)
                halves = by_accuracy(weights)
                for ax, name in zip(row, WEIGHTS, strict=True):
                    _plot(ax, halves[name], way)
                for half in halves.half.to_numpy():
                    rows[f"{study}, {half}, {way.lower()}"] = _cells(halves.sel(half=half))
            for ax, (name, lag) in zip(row, WEIGHTS.items(), strict=True):
                ax.axhline(0, color="0.7", linewidth=0.8, zorder=0)
                ax.set(title=study, xlabel=lag, ylabel=name.replace("_", " ").capitalize())
        legend_above(axes[0, 0])
    page.table("lags", rows, "Mean choice weight")


def lagged_weights(trials: brc.Trials, method: str) -> xr.Dataset:
    """Each subject's weights and `accuracy`, and whether they have a `proper` maximum."""
    # The log-likelihood is concave, so one start is enough.
    fit = brc.fit(LaggedRegression(), trials, method=method, restarts=1, progress=False)
    weights = fit["posterior"].to_dataset().isel(chain=0, draw=0, drop=True)
    accuracy = trials.to_dataframe().groupby("subject").reward.mean()
    return weights.assign(accuracy=accuracy, proper=fit["diagnostics"]["problem"] == "")


def by_accuracy(weights: xr.Dataset) -> xr.Dataset:
    """By `half`: the mean weights of its `n` subjects with a proper maximum, and a 95% `margin`."""
    higher, halves = weights.accuracy > weights.accuracy.median(), []
    for half in ~higher, higher:
        own = weights[list(WEIGHTS)].isel(subject=(half & weights.proper).to_numpy())
        n = own.sizes["subject"]
        margin = stats.t.ppf(0.975, n - 1) * own.std("subject", ddof=1) / np.sqrt(n)
        halves.append(xr.concat([own.mean("subject"), margin], "statistic").assign(n=n))
    coords = {"half": ["less accurate", "more accurate"], "statistic": ["mean", "margin"]}
    return xr.concat(halves, "half", data_vars="all").assign_coords(coords)


def _cells(half: xr.Dataset) -> dict[str, str]:
    cells = {"Subjects": str(half.n.item())}
    for lag, (mean, margin) in enumerate(half.choice_weight.to_numpy().T, 1):
        cells[f"Lag {lag}"] = f"**{number(mean)}**" if abs(mean) > margin else number(mean)
    return cells


def _plot(ax: Axes, weights: xr.DataArray, way: str) -> None:
    ours = way == ways.DEFAULTS
    for colour, half in zip(COLOURS, weights.half.to_numpy(), strict=False):
        mean, margin = weights.sel(half=half).to_numpy()
        lag = np.arange(len(mean)) + (1.06 if ours else 0.94)
        style = {"color": colour, "markerfacecolor": "white" if ours else colour, "linewidth": 1}
        label = f"{half.capitalize()}, {METHODS[way].upper()}"
        ax.errorbar(lag, mean, margin, fmt="s--" if ours else "o-", label=label, **style)
