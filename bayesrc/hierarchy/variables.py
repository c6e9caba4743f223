"""The variables that a hierarchy reports, from NumPy draws or as PyTensor expressions alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.hierarchy.population import Population, Predictor


@dataclass(frozen=True)
class Draws:
    """On the standardised scale, after any leading axes.

    `factor` is the Cholesky factor of the correlations, and `deviations` ends in (subject, kind).
    """

    coefficients: Any
    spreads: Any
    factor: Any
    deviations: Any


@dataclass(frozen=True)
class Variable:
    """Values whose last axes have these labels."""

    values: Any
    axes: dict[str, pd.Index]


def correlation_factor(population: Population, partials: Any, xp: Any = np) -> Any:
    """The Cholesky factor for these partial correlations of the population's pairs."""
    size, (rows, columns, _) = population.n_deviations, population.pairs.T
    places = 1.0 * ((rows * size + columns)[:, None] == np.arange(size * size))
    leading = (partials.shape[i] for i in range(partials.ndim - 1))
    lower = (partials @ places).reshape((*leading, size, size))
    left = xp.exp(xp.log1p(-(lower**2)) @ np.triu(np.ones((size, size)), 1) / 2)
    return (lower + np.eye(size)) * left


def standardised(predictor: Predictor, draws: Draws) -> list[Any]:
    """The x of each of a predictor's slots, with subjects in the last axis."""
    coefficients = draws.coefficients[..., predictor.coefficients]
    deviations, design = draws.deviations[..., predictor.deviations], predictor.design
    return [
        coefficients @ design.common[:, level].T + (deviations * design.varying[:, level]).sum(-1)
        for level in range(len(predictor.slots))
    ]


def slot_columns(population: Population, draws: Draws, xp: Any = np) -> list[Any]:
    """Every slot's values, fixed ones included, with subjects in the last axis."""
    columns = [
        xp.zeros_like(draws.deviations[..., 0]) + slot.fixed if slot.fixed is not None else None
        for slot in population.bound.slots
    ]
    for predictor in population.predictors:
        for slot, x in zip(predictor.slots, standardised(predictor, draws), strict=True):
            columns[slot] = predictor.prior.value(x, xp)
    return columns


def group_variables(population: Population, draws: Draws, xp: Any = np) -> dict[str, Variable]:
    """For each parameter its mean, spreads, effects and groups' values, then any correlations."""
    found: dict[str, Variable] = {}
    for name in population.formulas:
        found |= _of_parameter(population, name, draws, xp)
    if len(pairs := population.pairs[:, [1, 0]]):
        names = [" & ".join(population.deviation_names[i] for i in pair) for pair in pairs]
        rows = draws.factor[..., pairs[:, 0], :] * draws.factor[..., pairs[:, 1], :]
        found["correlation"] = Variable(rows.sum(-1), {"pair": pd.Index(names, dtype=object)})
    return found


def gathered(
    population: Population,
    name: str,
    inner: dict[str, pd.Index],
    of: Callable[[Predictor], Any],
    xp: Any = np,
    of_fixed: Callable[[Any], Any] = lambda slot: np.nan,
) -> Variable:
    """Join what each predictor of a parameter gives, flat in its last axis, or each fixed slot."""
    outer = population.axes(name)
    parts = {p.position: of(p) for p in population.predictors if p.parameter == name}
    like = next(iter(parts.values()))
    positions = np.ndindex(*map(len, outer.values()))
    slots = population.bound.slots[population.bound.layouts[name].slots]
    filled = [
        parts[at] if at in parts else xp.zeros_like(like) + of_fixed(slot)
        for at, slot in zip(positions, slots, strict=False)
    ]
    joined = xp.stack(filled, axis=-2)
    axes = outer | inner
    leading = (like.shape[i] for i in range(like.ndim - 1))
    return Variable(joined.reshape((*leading, *map(len, axes.values()))), axes)


def _of_parameter(population: Population, name: str, draws: Draws, xp: Any) -> dict[str, Variable]:
    design = population.design(name)
    terms = pd.Index(dict.fromkeys(design.varying_terms), dtype=object)
    groups = design.groups.reshape(-1, design.groups.shape[-1])

    def own(predictor: Predictor) -> Any:
        return draws.coefficients[..., predictor.coefficients]

    def spreads(predictor: Predictor) -> Any:
        return draws.spreads[..., np.unique(population.spread_of[predictor.deviations])]

    parts: dict[str, tuple[dict[str, pd.Index], Callable[[Predictor], Any]]] = {
        "mean": ({}, lambda p: p.prior.origin + p.prior.scale * own(p)[..., :1]),
        "sd": (
            {} if terms.tolist() == ["Intercept"] else {f"{name}_varying": terms},
            lambda p: p.prior.scale * design.varying_units * spreads(p),
        ),
        "group": (population.factors(name), lambda p: p.prior.value(own(p) @ groups.T, xp)),
    }
    if len(design.effects):
        parts["effect"] = (
            {f"{name}_term": design.effects.index.astype(object)},
            lambda p: p.prior.scale * (own(p) @ design.effects.to_numpy().T),
        )
    return {
        f"{name}_{suffix}": gathered(population, name, inner, of, xp, lambda slot: slot.fixed)
        if suffix == "group"
        else gathered(population, name, inner, of, xp)
        for suffix, (inner, of) in parts.items()
    }
