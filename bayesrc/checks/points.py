"""The values on which a check compares the data with the replicates, and how far apart they lie."""

from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Bools, Floats
from bayesrc.checks.cells import PARTS, cell_name, require_check

_NAMES = {
    ("learning", "reward"): "reward by visit",
    ("learning", "best_choice"): "best choice by visit",
    ("repeats", "previous_trial"): "repeat of previous trial",
    ("repeats", "after_good"): "repeat after good outcome",
    ("repeats", "after_poor"): "repeat after poor outcome",
}
_VALUES = "observed", "lower", "upper", "n_subjects"


def check_points(check: xr.DataTree) -> tuple[pd.DataFrame, Floats]:
    """A row for each point, and the replicates' values with shape (point, replicate).

    The columns are `measure`, `place`, `observed`, `lower`, `upper`, `n_subjects`, `below`,
    `above` and `gap`, which is positive where the data lie outside the interval.
    """
    require_check(check)
    dims = [check.attrs[role] for role in ("group", "condition") if role in check.attrs]
    labels, values, replicates = [], [], []
    for part in PARTS:
        found = check[part].to_dataset()
        cells = product(*(found[dim].to_numpy() for dim in dims))
        places = [cell_name(dict(zip(dims, cell, strict=True))) for cell in cells]
        names = [_NAMES.get((part, name), name) for name in found.measure.to_numpy().tolist()]
        names = [f"{n} ({check.attrs['units']})" if n == "complexity" else n for n in names]
        spans = [""]
        if part == "learning":
            spans = list(map(_visits, found.visit.to_numpy(), found.last_visit.to_numpy()))
        labels += [
            (name, ", ".join(filter(None, [place, span])))
            for place, name, span in product(places, names, spans)
        ]
        values.append([found[name].to_numpy().ravel() for name in _VALUES])
        replicates.append(found.replicates.to_numpy().reshape(found.sizes["draw"], -1))
    observed, lower, upper, _ = columns = np.hstack(values)
    points = pd.DataFrame(labels, columns=["measure", "place"]).assign(
        **dict(zip(_VALUES, columns, strict=True)),
        below=observed < lower,
        above=observed > upper,
        gap=np.maximum(lower - observed, observed - upper),
    )
    known = ~np.isnan(columns).any(axis=0)
    return points[known].reset_index(drop=True), np.hstack(replicates).T[known]


def departures(points: pd.DataFrame, replicates: Floats) -> Floats:
    """Shape (point, data and replicates): the squared distance from the mean of all, in their SDs.

    The data are treated as one more replicate, so if they are one, they are as likely as any other
    to lie furthest out. That allows for the points' correlations, which a count of them does not.
    """
    values = np.column_stack([points.observed, replicates])
    centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True))
    variance = (centred**2).mean(axis=1, keepdims=True)
    varies = variance > (1e-9 * np.nanmax(abs(values), axis=1, keepdims=True)) ** 2
    return np.divide(centred**2, variance, out=np.zeros(values.shape), where=varies)


def beyond_the_priors_pull(points: pd.DataFrame, replicates: Floats) -> Bools:
    """Where the data lie further outside the interval than a prior could have pulled it.

    Separate fits are all pulled towards one prior, so their error stays as the replicates' mean
    narrows with more subjects. In a normal model, values one prior SD from its centre are pulled by
    at most √2 − 1 of the SD of one subject's replicates, however many trials there are.
    """
    one_subject = np.nanstd(replicates, axis=1) * np.sqrt(points.n_subjects.to_numpy())
    return points.gap.to_numpy() > (np.sqrt(2) - 1) * one_subject


def _visits(first: int, last: int) -> str:
    return f"visit {first}" if first == last else f"visits {first} to {last}"
