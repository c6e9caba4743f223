"""Gershman's Fig. 5: the recovery of τ on the Steyvers design, with β and τ uniform on 0 to 5."""

import numpy as np
import xarray as xr

import bayesrc as brc

from . import published, ways
from .authors_fits import authors_model, maximum_likelihood, with_centred_window
from .defaults import default_model, mode
from .page import Page, correlation
from .run import Run

N_AGENTS, N_TRIALS, HIGHEST = 100, 200, 5


def write(run: Run, page: Page) -> None:
    """A table and a figure."""
    trials = run.studies["Steyvers"]
    found, rows = {}, {}
    if not run.reduced:
        simulated, found[ways.PUBLISHED] = published.recovery(trials.task)
        rows["The author's simulated choices"] = {
            ways.PUBLISHED: published.PRINTED_RECOVERY,
            ways.AUTHORS: correlation(found[ways.PUBLISHED].true_tau, _authors_tau(simulated)),
        }
    new = recover(trials)
    rows["New simulations"] = {way: correlation(f.true_tau, f.tau) for way, f in new.items()}
    page.table("recovery", rows, "r(true, fitted τ)")

    found |= new
    with page.figure("recovery", 1, len(found), sharex=True, sharey=True) as axes:
        for ax, (way, result) in zip(axes[0], found.items(), strict=True):
            ax.axline((0, 0), slope=1, color="0.3", linestyle=":")
            ax.plot(result.true_tau, result.tau, "o", alpha=0.7)
            ax.set(title=way, xlabel="True τ")
        axes[0, 0].set_ylabel("Fitted τ")


def recover(trials: brc.Trials) -> dict[str, xr.Dataset]:
    """By way, `true_tau` and `tau`. Only in ours do the simulated choices move P(a)."""
    table = with_centred_window(trials.select(trials.subjects[:N_AGENTS])).to_dataframe()
    design = brc.read_trials(table.groupby("subject").head(N_TRIALS), task=trials.task)
    beta, tau = np.random.default_rng(0).uniform(0, HIGHEST, (2, len(design.subjects)))
    theirs, ours = authors_model(trials.task, None), default_model(trials.task)
    params = {"beta": beta, "tau": tau}
    fitted = {
        ways.AUTHORS: _authors_tau(brc.simulate(theirs, design, params)),
        ways.DEFAULTS: mode(ours, brc.simulate(ours, design, params)).tau,
    }
    return {way: xr.Dataset({"true_tau": ("subject", tau), "tau": f}) for way, f in fitted.items()}


def _authors_tau(trials: brc.Trials) -> xr.DataArray:
    return maximum_likelihood({"M1": authors_model(trials.task, None)}, trials).tau
