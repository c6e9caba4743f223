"""Gershman's Figs. 2 to 4, and the figures in the text of his Results."""

import numpy as np
import xarray as xr
from scipy.special import digamma

import bayesrc as brc

from . import published, ways
from .page import COLOURS, Page, correlation, number, percent, probability
from .run import Run

MEANS = {
    "complexity": "Complexity, nats",
    "reward": "Reward",
    "bias": "Bias",
    "optimal_bias": "Optimal agent's bias",
    "marginal_distance": "Distance of P\\*(a) from uniform",
}


def write(run: Run, page: Page) -> None:
    """Two tables and four figures."""
    figures: dict[str, dict[str, str]] = {}
    means: dict[str, dict[str, str]] = {}
    for at, study in enumerate(run.studies):
        tradeoffs, fits = ways.tradeoffs(run, study), ways.fits(run, study)
        by_way = {way: summary(tradeoffs[way], fits[way]) for way in fits}
        if ways.PUBLISHED in by_way:
            by_way[ways.PUBLISHED] = {name: texts[at] for name, texts in published.PRINTED.items()}
        for way, column in by_way.items():
            for name, text in column.items():
                figures.setdefault(name, {})[f"{study}: {way.lower()}"] = text
        for name, label in MEANS.items():
            for level, mean in tradeoffs[ways.DEFAULTS][name].mean("subject").to_series().items():
                column = study if level == "all" else f"{study}, set size {level}"
                means.setdefault(label, {})[column] = number(mean, 3)
        _plot_tradeoffs(page, study, tradeoffs)
        _plot_fits(page, study, fits)
    page.table("results", figures)
    page.table("means", means, "Mean over subjects")


def summary(tradeoff: xr.Dataset, fits: xr.Dataset) -> dict[str, str]:
    """The paper's figures, and then those that it lacks."""
    bias = tradeoff.bias.mean("level")
    pair = brc.group_selection(fits.log_evidence.sel(model=["M1", "M2"]))
    found = (
        correlation(tradeoff.reward + tradeoff.bias, tradeoff.reward),
        correlation(tradeoff.bias, tradeoff.complexity),
        correlation(odds_of_m2(fits), bias),
        correlation(fits.tau, bias),
        percent((fits.tau > 0.5) & (fits.tau < 1.5)),
        probability(pair.pxp.sel(model="M2")),
    )
    return dict(zip(published.PRINTED, found, strict=True)) | {
        "Mean bias": number(bias.mean(), 3),
        "Median τ": number(fits.tau.median()),
        "Selected from M0, M1 and M2 (PXP)": selected(fits),
    }


def selected(fits: xr.Dataset) -> str:
    """The model that is most probably the most frequent, and that probability."""
    pxp = brc.group_selection(fits.log_evidence).pxp
    return f"{pxp.idxmax().item()} ({probability(pxp.max())})"


def odds_of_m2(fits: xr.Dataset) -> np.ndarray:
    """Each subject's log posterior odds of M2 against M1, in a selection between those two."""
    evidence = fits.log_evidence.sel(model=["M1", "M2"])
    counts = brc.group_selection(evidence).posterior_count.to_numpy()
    # The probabilities themselves can underflow to 0.
    return np.diff(evidence.to_numpy() + digamma(counts))[:, 0]


def _plot_tradeoffs(page: Page, study: str, tradeoffs: dict[str, xr.Dataset]) -> None:
    name = f"tradeoff-{study.lower()}"
    with page.figure(name, 1, len(tradeoffs), sharex=True, sharey=True) as axes:
        for ax, (way, result) in zip(axes[0], tradeoffs.items(), strict=True):
            for colour, level in zip(COLOURS, result.level.to_numpy(), strict=False):
                at = result.sel(level=level)
                label = "People" if level == "all" else f"Set size {level}"
                ax.plot(at.complexity, at.reward, ".", color=colour, alpha=0.6, label=label)
                ax.plot(at.curve_complexity, at.curve_reward, color=colour, linewidth=1.2)
            ax.set(title=way, xlabel="Policy complexity, nats")
        axes[0, 0].set_ylabel(f"Mean reward, {study}")
        axes[0, 0].legend(loc="lower right")


def _plot_fits(page: Page, study: str, fits: dict[str, xr.Dataset]) -> None:
    edges = np.histogram_bin_edges(np.concatenate([fit.tau for fit in fits.values()]), 40)
    with page.figure(f"fits-{study.lower()}", 2, len(fits), sharex="row") as axes:
        for (above, below), (way, fit) in zip(axes.T, fits.items(), strict=True):
            above.hist(fit.tau, edges)
            above.axvline(1, color="0.3", linestyle=":")
            above.set(title=way, xlabel="τ under M1")
            below.axhline(0, color="0.3", linestyle=":")
            below.plot(np.arange(len(fit.tau)) + 1, np.sort(odds_of_m2(fit)))
            below.set_xlabel("Subjects, sorted")
        axes[0, 0].set_ylabel(f"Subjects, {study}")
        axes[1, 0].set_ylabel("Log odds of M2 against M1")
