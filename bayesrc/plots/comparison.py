"""The results of `compare`, `cross_validate` and `compare_explanations`."""

import warnings
from typing import Any

import matplotlib
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy import special

from bayesrc.plots.estimates import CI_PROB, ENDS, Interval, dataset_of
from bayesrc.plots.strips import draw_intervals
from bayesrc.plots.style import COLOURS, PLAIN_TEXT, axes_or_new, label_rows, legend_below

# The models of `analyze`, and what sets each apart.
_POLICIES = {"M0": "τ = 0", "M1": "τ free", "M2": "τ = 1"}
_HATCHES = "", "////", "....", "xxxx"


def plot_model_frequencies(compared: xr.Dataset | xr.DataTree, ax: Axes | None = None) -> Axes:
    """The share of the population that each model explains, by group if there are any."""
    names, compared = model_names(compared), dataset_of(compared, "comparison", "pxp", "compare")
    rows = dict(zip(names, frequencies(compared), strict=True))
    if "group_frequency" in compared:
        labels = compared[compared.attrs["group_dimension"]].to_numpy()
        within = [frequencies(compared, at) for at in range(len(labels))]
        rows = {
            f"{name}, {label}": shares[model]
            for model, name in enumerate(names)
            for label, shares in zip(labels, within, strict=True)
        }
    ax = axes_or_new(ax)
    draw_intervals(ax, rows)
    ax.set(xlim=(-0.03, 1.03), xlabel=f"Share of the population, {CI_PROB:.0%} interval")
    return ax


def plot_model_probabilities(compared: xr.Dataset | xr.DataTree, ax: Axes | None = None) -> Axes:
    """Each subject's probability of each model, from even odds and their own choices alone."""
    names, compared = model_names(compared), dataset_of(compared, "comparison", "pxp", "compare")
    shares = special.softmax(compared.log_evidence.to_numpy()[compared.included], axis=1)
    ax = axes_or_new(ax)
    if len(shares) == 1:
        _bars(ax, names, shares[0])
        return ax
    shares = shares[np.argsort(shares @ np.arange(len(names)))]
    edges, tops = np.arange(len(shares) + 1), np.vstack([shares, shares[-1]]).cumsum(axis=1)
    keys: dict[str, Any] = {}
    for at, name in enumerate(names):
        hatch = _HATCHES[at // len(COLOURS) % len(_HATCHES)]
        style: dict[str, Any] = {
            "facecolor": COLOURS[at % len(COLOURS)],
            "hatch": hatch,
            "alpha": 0.75,
            "lw": 0,
        }
        ax.fill_between(edges, tops[:, at - 1] if at else 0, tops[:, at], step="post", **style)
        keys[name] = Patch(**style)
    ax.set(xlim=(0, len(shares)), ylim=(0, 1), xlabel="Subjects, in order", ylabel="Probability")
    ax.locator_params(axis="x", integer=True, nbins=6)
    legend_below(ax, keys)
    return ax


def plot_explanations(compared: xr.Dataset | xr.DataTree, ax: Axes | None = None) -> Axes:
    """The probability of each explanation of `compare_explanations`, from even odds."""
    compared = dataset_of(compared, "explanations", "variant_log_evidence", "compare_explanations")
    ax = axes_or_new(ax)
    _bars(ax, list(compared.explanation.to_numpy()), compared.probability.to_numpy())
    return ax


def cross_validation_figure(scored: xr.Dataset) -> Figure:
    """ArviZ's `plot_compare`."""
    import arviz as az
    from matplotlib import pyplot

    with (
        matplotlib.rc_context(PLAIN_TEXT),
        warnings.catch_warnings(action="ignore", category=FutureWarning),
    ):
        plotted = az.plot_compare(
            scored.drop_dims("point").to_dataframe(),
            backend="matplotlib",
            visuals={"title": False},
            figure_kwargs={"figsize": (3.6, 0.8 + 0.35 * scored.sizes["model"])},
        )
    pyplot.close(figure := plotted.viz["figure"].item())
    axes_or_new(figure.axes[0]).set(xlabel="ELPD less the best (nats)", ymargin=0.25)
    return figure


def model_names(result: xr.Dataset | xr.DataTree) -> list[str]:
    """The compared models' names. Those of `analyze` say what sets them apart."""
    names = map(str, dataset_of(result, "comparison", "pxp", "compare").model.to_numpy())
    return [f"{name} ({_POLICIES[name]})" if "policy" in result.attrs else name for name in names]


def frequencies(compared: xr.Dataset, group: int | None = None) -> list[Interval]:
    """Each model's frequency, in all or in one group, with its interval under the Dirichlet."""
    counts = compared.posterior_count.to_numpy()
    if group is not None:
        prior = compared.attrs["prior_count"] * len(counts)
        total = compared.group_size.to_numpy()[group] + prior
        counts = total * compared.group_frequency.to_numpy()[group]
    return [
        Interval(count / counts.sum(), *special.betaincinv(count, counts.sum() - count, ENDS))
        for count in counts
    ]


def _bars(ax: Axes, names: list[str], probabilities: Any) -> None:
    ax.barh(range(len(names)), probabilities, 0.55, color=COLOURS[0])
    label_rows(ax, names)
    ax.set(xlim=(0, 1), xlabel="Probability, from even odds")
