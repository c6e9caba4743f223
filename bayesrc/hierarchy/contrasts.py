"""Differences between groups and conditions, and covariates' slopes, draw by draw."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Floats
from bayesrc.engine.binding import Slot
from bayesrc.errors import InputError, require_probability
from bayesrc.hierarchy.population import Population, Predictor
from bayesrc.hierarchy.variables import Draws, gathered
from bayesrc.results import part_of

# A factor with more levels is compared with its first, not in every pair.
_MOST_PAIRED = 12


def contrasts(result: xr.DataTree, *, scale: str = "natural", ci_prob: float = 0.9) -> xr.Dataset:
    """The differences that a hierarchical fit's formulas and `By` conditions imply.

    There is one for each pair of a factor's levels and one for each covariate's slope, averaged
    over the other factors with equal weights. Where two terms interact, there is also one within
    each level, and their differences. All are for a typical subject at the covariates' means.

    Parameters
    ----------
    scale
        "natural", or "link" for the logarithm or logit on which the formula is linear.
    ci_prob
        The probability of the equal-tailed intervals.

    Returns
    -------
    Dataset
        By `contrast`: the `mean`, `sd`, `lower`, `upper`, and the probability `p_positive`. The
        draws are in the result's group `contrasts`.
    """
    if scale not in ("natural", "link"):
        raise InputError(f"The scale must be 'natural' or 'link', not {scale!r}.")
    require_probability("ci_prob", ci_prob)
    result = part_of(result, "hierarchy")
    if not isinstance(result, xr.DataTree) or "contrasts" not in result.children:
        raise InputError(
            "There are contrasts only in a hierarchical fit with a formula, such as "
            "fit(model, trials, hierarchical=True, formula={'tau': '~ diagnosis'})."
        )
    draws, over = result["contrasts"].to_dataset()[scale].drop_vars("main"), ("chain", "draw")
    lower, upper = draws.quantile([(1 - ci_prob) / 2, (1 + ci_prob) / 2], over).drop_vars(
        "quantile"
    )
    summaries = {"mean": draws.mean(over), "sd": draws.std(over), "lower": lower, "upper": upper}
    return xr.Dataset(
        summaries | {"p_positive": (draws > 0).mean(over).where(lower.notnull())},
        attrs={"scale": scale, "ci_prob": ci_prob},
    )


def contrast_draws(population: Population, draws: Draws) -> xr.Dataset:
    """`natural` and `link` by chain, draw and contrast. It is empty if there is no contrast.

    `main` marks those that are not within a level of another factor, nor an interaction.
    """
    found = {
        label: (values.to_numpy(), main)
        for name in population.formulas
        for label, main, values in _of_parameter(population, name, draws)
        if np.isfinite(values[0]).all()
        and np.ptp(values[0].to_numpy()) > 1e-12 * abs(values[0]).max()
    }
    if not found:
        return xr.Dataset()
    arrays, mains = zip(*found.values(), strict=True)
    natural, link = np.stack(arrays, axis=-1)
    dims = "chain", "draw", "contrast"
    labels = {"contrast": pd.Index(found, dtype=object), "main": ("contrast", list(mains))}
    return xr.Dataset({"natural": (dims, natural), "link": (dims, link)}, labels)


def _of_parameter(
    population: Population, name: str, draws: Draws
) -> Iterator[tuple[str, bool, Any]]:
    design, factors = population.design(name), population.factors(name)

    slots = population.bound.slots[population.bound.layouts[name].slots]

    def fixed(slot: Slot) -> Floats:
        with np.errstate(all="ignore"):
            link = slot.prior.origin + slot.prior.scale * slot.prior.standardise(slot.fixed)
        return np.reshape([slot.fixed, link if np.isfinite(link) else np.nan], (2, 1, 1, 1))

    def at(rows: Floats) -> xr.DataArray:
        def both_scales(predictor: Predictor) -> Floats:
            x = draws.coefficients[..., predictor.coefficients] @ rows.reshape(-1, rows.shape[-1]).T
            return np.stack(
                [predictor.prior.value(x), predictor.prior.origin + predictor.prior.scale * x]
            )

        found = gathered(population, name, factors, both_scales, np, fixed)
        # Levels whose priors have different bounds share no link.
        found.values[1] *= (
            1 if len({(s.prior.lower, s.prior.upper) for s in slots}) == 1 else np.nan
        )
        values = xr.DataArray(found.values, found.axes, ("/scale", "chain", "draw", *found.axes))
        # A reference level goes first, so that it is the one subtracted.
        for dim, column in zip(factors, design.factors, strict=True):
            later = factors[dim] != design.references.get(column)
            values = values.isel({dim: np.argsort(later, kind="stable")})
        return values

    outer = list(population.axes(name))
    lag = outer.pop(0) if name in population.bound.program.lags else None
    columns = dict(zip(factors, design.factors, strict=True))
    dims, groups = [*outer, *factors], at(design.groups)
    terms = [term.var_names for term in population.formulas[name].common]

    def interacts(column: str, dim: str) -> bool:
        # Each level of a `By` condition has a regression of its own.
        return column in outer or dim in outer or any({column, columns[dim]} <= t for t in terms)

    effects = [
        (label, difference, dims[:i], dims[i + 1 :], columns.get(dim, dim))
        for i, dim in enumerate(dims)
        for label, difference in _pairs(groups, dim)
    ]
    for column, (step, below, above) in design.steps.items():
        effects.append((f"per unit of {column}", (at(above) - at(below)) / step, [], dims, column))

    for label, difference, earlier, later, column in effects:
        found = {label: difference}
        for dim in filter(lambda dim: interacts(column, dim), [*earlier, *later]):
            for i, level in enumerate(difference[dim].to_numpy()):
                found[f"{label} at {dim} {level}"] = difference.isel({dim: i})
            for other, both in _pairs(difference, dim) if dim in later else ():
                found[f"({label}) by ({other})"] = both
        for text, values in found.items():
            mean = values.mean([dim for dim in dims if dim in values.dims], skipna=False)
            if lag is None:
                yield f"{name}: {text}", text == label, mean
            else:
                yield from (
                    (f"{name}[{k}]: {text}", text == label, mean.sel({lag: k}))
                    for k in mean[lag].values
                )


def _pairs(values: xr.DataArray, dim: str) -> Iterator[tuple[str, xr.DataArray]]:
    levels = values[dim].to_numpy()
    for first, second in combinations(range(len(levels)), 2):
        if first == 0 or len(levels) <= _MOST_PAIRED:
            later, earlier = (values.isel({dim: i}, drop=True) for i in (second, first))
            yield f"{dim} {levels[second]} - {levels[first]}", later - earlier
