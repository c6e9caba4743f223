"""The cells of a check, one for each group and condition, and their labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Floats, Ints
from bayesrc.errors import InputError
from bayesrc.trials.labels import dimension_name
from bayesrc.trials.structure import Trials

PARTS = "learning", "repeats", "frontier"
_OWN_NAMES = (
    *PARTS,
    *("subjects", "observed", "replicates", "lower", "upper", "n_subjects", "measure"),
    *("visit", "last_visit", "mean_visit", "good_above"),
    *("point", "curve_complexity", "curve_reward"),
)


@dataclass(frozen=True)
class Factor:
    """A user's column as a dimension. Without a column, there is one level and no dimension."""

    dimension: str
    codes: Ints
    labels: pd.Index

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class Cells:
    """`group` has a code for each subject, and `condition` one for each trial."""

    group: Factor
    condition: Factor

    @classmethod
    def of(cls, trials: Trials, group: str | None, condition: str | None) -> "Cells":
        """The condition is by default the task's, unless that is what divides the groups."""
        if condition is None:
            condition = None if trials.task.condition == group else trials.task.condition
        elif condition == group:
            raise InputError(f"{group!r} cannot be both the group and the condition.")
        groups, levels = _absent(len(trials.subjects)), _absent(len(trials))
        if group is not None:
            codes, labels = trials.groups(group)
            groups = Factor(dimension_name(group, _OWN_NAMES), codes, labels)
        if condition is not None:
            codes, labels = trials.levels(condition)
            name = dimension_name(dimension_name(condition, _OWN_NAMES), [groups.dimension])
            levels = Factor(name, codes, labels)
        return cls(groups, levels)

    def label(self, values: Floats | Ints, *others: str) -> xr.DataArray:
        """An array of shape (group, level, *others), less the factors that are absent."""
        given = [factor for factor in (self.group, self.condition) if factor.dimension]
        return xr.DataArray(
            values.reshape((*map(len, given), *values.shape[2:])),
            {factor.dimension: (factor.dimension, factor.labels.to_numpy()) for factor in given},
            [*(factor.dimension for factor in given), *others],
        )


def each_cell(check: xr.DataTree, part: str) -> list[tuple[dict[str, Any], xr.Dataset]]:
    """Each cell of a part of a check, with its label on each of the user's dimensions."""
    require_check(check)
    dims = [check.attrs[role] for role in ("group", "condition") if role in check.attrs]
    whole = check[part].to_dataset()
    cells = []
    for at in np.ndindex(*(whole.sizes[dim] for dim in dims)):
        cell = whole.isel(dict(zip(dims, at, strict=True)))
        cells.append(({dim: cell[dim].item() for dim in dims}, cell))
    return cells


def require_check(check: object) -> None:
    """Refuse another kind of result where a check is expected."""
    if not isinstance(check, xr.DataTree) or not set(PARTS) <= set(check.children):
        raise InputError("Expected the result of predictive_check.")


def cell_name(labels: dict[str, Any]) -> str:
    """Such as "diagnosis = control, set_size = 3"."""
    return ", ".join(f"{dim} = {label}" for dim, label in labels.items())


def _absent(size: int) -> Factor:
    return Factor("", np.zeros(size, np.int32), pd.Index([0]))
