"""Each analysis in three ways: as published, recomputed the author's way, and by our defaults."""

import xarray as xr

from . import published
from .authors_fits import authors_fits
from .authors_tradeoff import authors_tradeoff
from .defaults import default_fits, default_tradeoff
from .run import Run

PUBLISHED, AUTHORS, DEFAULTS = "As published", "The author's way", "Our defaults"
TRADEOFFS = {AUTHORS: authors_tradeoff, DEFAULTS: default_tradeoff}
FITS = {AUTHORS: authors_fits, DEFAULTS: default_fits}


def tradeoffs(run: Run, study: str) -> dict[str, xr.Dataset]:
    """Complexity, reward, bias and the curve, by way."""
    trials = run.studies[study]
    stored = {} if run.reduced else {PUBLISHED: published.tradeoff(study, trials.subjects)}
    return stored | {
        way: run.result(f"{study} {f.__name__}", f, trials) for way, f in TRADEOFFS.items()
    }


def fits(run: Run, study: str) -> dict[str, xr.Dataset]:
    """τ and the models' evidence, by way."""
    trials = run.studies[study]
    stored = {} if run.reduced else {PUBLISHED: published.fits(study, trials.subjects)}
    return stored | {way: run.result(f"{study} {f.__name__}", f, trials) for way, f in FITS.items()}
