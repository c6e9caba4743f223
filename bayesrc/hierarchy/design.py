"""A formula's design matrices, in the basis on which priors are stated.

In that basis the first coefficient is the mean, with groups weighted equally and covariates at
their means. Each other one is a difference between levels, or the effect of one SD of a
covariate. So neither the order of a factor's labels nor a covariate's unit changes the model.
"""

from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from formulae.environment import Environment
from formulae.matrices import DesignMatrices
from formulae.terms import Model
from scipy.linalg import helmert

from bayesrc.arrays import Floats, Ints
from bayesrc.errors import listing
from bayesrc.hierarchy.formula import Formula
from bayesrc.trials.structure import Trials

_FUNCTIONS = {"np": np, "log": np.log, "exp": np.exp, "sqrt": np.sqrt}
_MOST_GROUPS = 1000


@dataclass(frozen=True)
class Design:
    """The rows of a cell, one subject under one level, are zero if it has no answered trial.

    Attributes
    ----------
    common, varying
        Shape (subject, level, column): for the coefficients, and for each subject's deviations.
    varying_terms
        The term of each varying column. A term's columns share one spread.
    varying_units
        For each varying term, what turns its spread into one per unit of its covariates.
    effects
        A row for each of the formula's own coefficients but the intercept, as R would name it.
    factors, groups
        Each factor's levels, and the row of each combination, with covariates at their means.
    references
        The level against which a factor's effects are stated, where it has one.
    steps
        For each covariate: its SD, and the rows of `groups` half an SD below and above its mean.
    """

    common: Floats
    varying: Floats
    varying_terms: list[str]
    varying_units: Floats
    effects: pd.DataFrame
    factors: dict[str, pd.Index]
    references: dict[str, Any]
    groups: Floats
    steps: dict[str, tuple[float, Floats, Floats]]


def design(formula: Formula, trials: Trials, level: Ints | None, n_levels: int) -> Design:
    """`level` is each trial's level of the formula's conditions."""
    owner = trials.subject[trials.answered] * np.int64(n_levels)
    cells, first = np.unique(
        owner if level is None else owner + level[trials.answered], return_index=True
    )
    frame = formula.columns.iloc[first].reset_index(drop=True)
    for name, column in frame.items():
        if column.nunique() == 1:
            raise formula.refuse(f"uses {name!r}, which is {column[0]} for everyone.")
    evaluated, common, _ = _evaluate(formula, formula.common, frame)
    slopes, varying, varying_terms = _evaluate(formula, formula.varying, frame)
    units = np.array([_unit(term) for term in slopes.terms.values()])
    stated = evaluated.as_dataframe()
    to_stated = np.linalg.lstsq(_unit_columns(stated.to_numpy(float)), common)[0]
    to_stated /= np.linalg.norm(stated.to_numpy(float), axis=0)[:, None]

    factors = {name: _levels(frame[name]) for name in frame if _is_factor(name, frame, evaluated)}
    shape = [len(levels) for levels in factors.values()]
    if np.prod(shape, dtype=float) > _MOST_GROUPS:
        raise formula.refuse(f"crosses {listing(factors)} into more than {_MOST_GROUPS} groups.")
    grid = pd.DataFrame(index=range(np.prod(shape, dtype=int)))
    for (name, levels), at in zip(factors.items(), np.indices(shape), strict=True):
        grid[name] = levels[at.ravel()]
    covariates = frame.drop(columns=list(factors))
    _require_smooth(formula, evaluated, frame, list(covariates))
    for name, column in covariates.items():
        grid[name] = column.mean()

    def rows(name: str | None = None, shift: float = 0.0) -> Floats:
        points = grid if name is None else grid.assign(**{name: grid[name] + shift})
        with np.errstate(all="ignore"):
            return (evaluated.evaluate_new_data(points).design_matrix @ to_stated).reshape(
                *shape, -1
            )

    def by_cell(matrix: Floats) -> Floats:
        full = np.zeros((len(trials.subjects) * n_levels, matrix.shape[1]))
        full[cells] = matrix
        return full.reshape(len(trials.subjects), n_levels, -1)

    steps = {}
    for name, column in covariates.items():
        # Within the observed range, so that a logarithm stays defined.
        half = min(column.std() / 2, column.mean() - column.min(), column.max() - column.mean())
        steps[name] = 2 * half, rows(name, -half), rows(name, half)
    effects = pd.DataFrame(to_stated, stated.columns).iloc[1:]
    return Design(
        by_cell(common),
        by_cell(varying),
        varying_terms,
        units,
        effects,
        factors,
        _references(evaluated),
        rows(),
        steps,
    )


def _evaluate(
    formula: Formula, terms: list[Any], frame: pd.DataFrame
) -> tuple[Any, Floats, list[str]]:
    """formulae's own matrix, one of the same span in our basis, and each column's term."""
    try:
        with np.errstate(all="ignore"):
            evaluated = DesignMatrices(
                Model(*map(deepcopy, terms)), frame, Environment([_FUNCTIONS])
            ).common
        stated = evaluated.design_matrix.astype(float)
    except Exception as error:  # whatever the functions in the formula raise
        factors = (
            f"{k} has {listing(_levels(v))}" for k, v in frame.items() if v.dtype == "category"
        )
        hint = f" ({'; '.join(factors)})" if "level" in str(error) else ""
        raise formula.refuse(f"cannot be evaluated: {error}{hint}") from error

    for name, columns in evaluated.slices.items():
        if evaluated.terms[name].kind == "offset":
            raise formula.refuse(f"has {name}, but offsets are not supported.")
        if not np.isfinite(stated[:, columns]).all():
            raise formula.refuse(f"has the term {name}, which is not finite for some subjects.")
        if _rank(stated[:, : columns.stop]) < columns.stop:
            raise formula.refuse(_deficiency(name, evaluated, stated))

    def basis(centred: bool) -> Floats:
        parts = (getattr(term, "components", []) for term in evaluated.terms.values())
        ones = np.ones((len(frame), 1))
        return np.hstack([reduce(_cross, [_coded(c, centred) for c in of], ones) for of in parts])

    symmetric = basis(centred=True)
    if _rank(np.hstack([stated, symmetric])) > stated.shape[1]:
        # Centring a covariate changes an interaction whose main effects are left out.
        symmetric = basis(centred=False)
        if "Intercept" in evaluated.terms:
            symmetric[:, 1:] -= symmetric[:, 1:].mean(axis=0)
    if not _rank(np.hstack([stated, symmetric])) == _rank(symmetric) == stated.shape[1]:
        raise formula.refuse("has an interaction without its main effects. Add them, as in a * b.")
    names = [name for name, at in evaluated.slices.items() for _ in range(at.start, at.stop)]
    return evaluated, symmetric, names


def _require_smooth(
    formula: Formula, evaluated: Any, frame: pd.DataFrame, covariates: list[str]
) -> None:
    """Refuse terms for which a value at a covariate's mean, or a slope there, would mislead."""
    for term in evaluated.terms.values():
        for part in getattr(term, "components", []):
            steps = part.kind == "categoric" or len(np.unique(part.value, axis=0)) == 2
            if steps and (cut := part.var_names & set(covariates)):
                raise formula.refuse(
                    f"cuts {min(cut)!r} into groups with {part.name}. Add those as a column."
                )
            rows = {0, len(frame) // 2, len(frame) - 1} if part.kind == "numeric" else ()
            with np.errstate(all="ignore"):
                alone = {row: part.eval_new_data(frame.iloc[[row]])[0] for row in rows}
            if not all(np.allclose(value, part.value[row]) for row, value in alone.items()):
                raise formula.refuse(
                    f"has {part.name}, whose value for one subject depends on the others. Use "
                    "center() or scale(), or add it as a column."
                )


def _deficiency(name: str, evaluated: Any, stated: Floats) -> str:
    columns = evaluated.slices[name]
    upto = stated[:, : columns.stop]
    tied = [
        other
        for other, at in evaluated.slices.items()
        if other != "Intercept"
        and at.stop <= columns.start
        and _rank(np.delete(upto, at, axis=1)) > _rank(upto) - (at.stop - at.start)
    ]
    cause = f"cannot be told apart from {listing(tied)}" if tied else "cannot be estimated"
    return (
        f"is rank-deficient: {name} {cause}. One may follow from the others, some combination of "
        "levels may never occur, or there may be too few subjects."
    )


def _coded(component: Any, centred: bool) -> Floats:
    values = np.asarray(component.value, float).reshape(len(component.value), -1)
    distinct, level = np.unique(values, axis=0, return_inverse=True)
    if component.kind == "categoric":
        if component.spans_intercept:
            return np.eye(len(distinct))[level]
        # Any two rows of this lie a distance of 1 apart.
        return helmert(len(distinct)).T[level] / np.sqrt(2)
    # Groups coded 0 and 1 get the prior that they would have with names.
    centre = (distinct if len(distinct) == 2 else values).mean(axis=0)
    return (values - centre * centred) / _scale(values)


def _scale(values: Floats) -> Floats:
    two = len(np.unique(values, axis=0)) == 2
    scale = np.ptp(values, axis=0) if two else values.std(axis=0)
    return np.where(scale > 0, scale, 1)


def _unit(term: Any) -> float:
    numeric = (c.value for c in getattr(term, "components", []) if c.kind == "numeric")
    return 1 / np.prod([_scale(np.asarray(value, float)) for value in numeric if value.ndim == 1])


def _cross(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None]).reshape(len(left), -1)


def _is_factor(name: str, frame: pd.DataFrame, evaluated: Any) -> bool:
    if not any(name in term.var_names for term in evaluated.terms.values()):
        return frame[name].dtype == "category"
    parts = (c for term in evaluated.terms.values() for c in getattr(term, "components", []))
    counts = [len(c.levels) for c in parts if c.kind == "categoric" and name in c.var_names]
    return frame[name].dtype == "category" or frame[name].nunique() in (2, *counts)


def _references(evaluated: Any) -> dict[str, Any]:
    parts = (c for term in evaluated.terms.values() for c in getattr(term, "components", []))
    return {
        name: level
        for part in parts
        if part.kind == "categoric"
        for level, row in zip(part.levels, part.contrast_matrix.matrix, strict=True)
        for name in part.var_names
        if not row.any()
    }


def _levels(column: pd.Series) -> pd.Index:
    return column.cat.categories if column.dtype == "category" else pd.Index(np.unique(column))


def _unit_columns(matrix: Floats) -> Floats:
    lengths = np.linalg.norm(matrix, axis=0)
    return matrix / np.where(lengths > 0, lengths, 1)


def _rank(matrix: Floats) -> int:
    return int(np.linalg.matrix_rank(_unit_columns(matrix), tol=1e-9)) if matrix.size else 0
