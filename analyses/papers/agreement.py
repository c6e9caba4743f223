"""How far the author's way, as recomputed here, lies from his stored result for each subject."""

import xarray as xr

import bayesrc as brc

from . import published, ways
from .authors_fits import TAUS, authors_model, with_centred_window
from .page import Page
from .run import Run

# The largest error allowed for any subject.
LIMITS = {
    "Complexity": 1e-6,
    "Reward": 1e-6,
    "Bias": 1e-6,
    "Log-likelihood at his estimates": 1e-6,
    "Shortfall of our maximum log-likelihood": 1e-3,
}


def write(run: Run, page: Page) -> None:
    """The table of errors. Stops if one is above its limit."""
    if run.reduced:
        return
    found = {
        study: largest_errors(
            study,
            trials,
            ways.tradeoffs(run, study)[ways.AUTHORS],
            ways.fits(run, study)[ways.AUTHORS],
        )
        for study, trials in run.studies.items()
    }
    rows = {
        name: {study: f"{errors[name]:.1e}" for study, errors in found.items()}
        | {"Limit": f"{limit:.0e}"}
        for name, limit in LIMITS.items()
    }
    page.table("agreement", rows, "Largest error over all subjects")
    if not all(errors[name] <= LIMITS[name] for errors in found.values() for name in LIMITS):
        raise SystemExit("The author's way no longer gives his stored results.")


def largest_errors(
    study: str, trials: brc.Trials, tradeoff: xr.Dataset, fits: xr.Dataset
) -> dict[str, float]:
    """By the names in `LIMITS`, for the subjects that each result has. NaN if one lacks a value."""
    stored = published.fits(study, trials.subjects).loglik
    centred = with_centred_window(trials.select(fits.subject.to_numpy()))
    at_his_estimates = [
        brc.loglik(authors_model(trials.task, TAUS[model]), centred, params)
        - stored.sel(model=model)
        for model, params in published.estimates(study, trials.subjects).items()
    ]
    points = abs(tradeoff - published.tradeoff(study, trials.subjects))
    errors = (
        points.complexity,
        points.reward,
        points.bias,
        abs(xr.concat(at_his_estimates, "model")),
        (stored - fits.loglik).clip(min=0),
    )
    return {name: e.max(skipna=False).item() for name, e in zip(LIMITS, errors, strict=True)}
