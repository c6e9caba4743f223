"""The trade-off by group: mean complexity and bias, and the differences between groups."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Ints
from bayesrc.errors import listing, warn
from bayesrc.information.group_mean import Mean, group_mean
from bayesrc.trials.labels import BLANK, dimension_name

MEASURES = "complexity", "bias", "excess_bias"
_SUFFIXES = "", "_lower", "_upper", "_p_positive"
GROUP_NAMES = (
    "contrast",
    "subject_group",
    "excess_bias",
    *(f"group_{measure}{suffix}" for measure in MEASURES for suffix in (*_SUFFIXES, "_n")),
    *(f"{measure}_difference{suffix}" for measure in MEASURES for suffix in _SUFFIXES),
)


def with_groups(placed: xr.Dataset, column: str, group: Ints, labels: pd.Index) -> xr.Dataset:
    """Add to the subjects' results those of their groups. See `tradeoff` for the variables."""
    # The estimator gives optimal agents a bias that depends on their accuracy, so groups can differ
    # in bias only because they differ in accuracy.
    placed = placed.assign(excess_bias=placed.bias - placed.optimal_bias)
    dimension = unused_dimension(
        column, [*map(str, (*placed.variables, *placed.dims)), *GROUP_NAMES]
    )
    pairs = list(combinations(range(len(labels)), 2))
    result = placed.assign_coords(
        {
            dimension: labels.to_numpy(),
            "contrast": [f"{labels[later]} - {labels[earlier]}" for earlier, later in pairs],
        }
    )
    result.attrs = placed.attrs | {"group": column, "group_dimension": dimension}
    result["subject_group"] = "subject", subject_groups(group, labels)
    member = group == np.arange(len(labels))[:, None]
    ci_prob = placed.attrs["ci_prob"]

    for measure in MEASURES:
        estimate = placed[measure]
        values, errors = (
            placed[name].to_numpy().reshape(len(group), -1).T
            for name in (measure, f"{measure.removeprefix('excess_')}_sd")
        )
        counted = member[:, None] & ~np.isnan(values)
        means = [
            [group_mean(v[has], e[has]) for v, e, has in zip(values, errors, row, strict=True)]
            for row in counted
        ]
        differences = (
            [b - a for a, b in zip(means[earlier], means[later], strict=True)]
            for earlier, later in pairs
        )
        result.update(_summaries(f"group_{measure}", dimension, means, estimate, ci_prob))
        result.update(
            _summaries(f"{measure}_difference", "contrast", differences, estimate, ci_prob)
        )
        result[f"group_{measure}_n"] = _shaped(counted.sum(axis=2), dimension, estimate)
    for gap in gaps(result):
        warn(gap)
    return result


def gaps(grouped: xr.Dataset) -> list[str]:
    """Sentences that name the subjects left out of a mean, and the means without an interval."""
    dimension, found = grouped.attrs["group_dimension"], []
    for measure in MEASURES[:2]:
        lacking = grouped[measure].isnull()
        if lacking.all():
            continue  # `problem` says why
        levels = [dim for dim in lacking.dims if dim != "subject"]
        if len(subjects := grouped.subject[lacking.any(levels)].to_numpy()):
            found.append(
                f"The groups' mean {measure} leaves out subject {listing(subjects)}"
                f"{' at the levels where they have none' if levels else ', who has none'}."
            )
        too_few = (grouped[f"group_{measure}_n"] < 2).any(levels)
        if len(groups := grouped[dimension][too_few].to_numpy()):
            found.append(
                f"The mean {measure} of group {listing(groups)} has no interval"
                f"{' at some level' if levels else ''}: that takes two subjects."
            )
    return found


def subject_groups(group: Ints, labels: pd.Index) -> Any:
    """Each subject's label, with a blank that netCDF can store for those without one."""
    if not (group == BLANK).any():
        return labels.to_numpy()[group]
    return np.append(labels.to_numpy(), np.nan if labels.dtype.kind in "if" else "")[group]


def unused_dimension(column: str, taken: list[str]) -> str:
    """As `dimension_name`, where another column may have been given the substitute already."""
    return dimension_name(dimension_name(column, taken), taken)


def _summaries(
    name: str, dimension: str, means: Iterable[list[Mean]], like: xr.DataArray, ci_prob: float
) -> dict[str, Any]:
    numbers = np.array(
        [[(m.centre, *m.interval(ci_prob), m.p_positive()) for m in row] for row in means]
    )
    variables = {}
    for index, suffix in enumerate(_SUFFIXES):
        variables[name + suffix] = variable = _shaped(numbers[..., index], dimension, like)
        variable.attrs = {} if suffix == "_p_positive" else like.attrs
    return variables


def _shaped(values: Any, dimension: str, like: xr.DataArray) -> Any:
    """Values by `dimension` and level, with a dimension for levels only if `like` has one."""
    return xr.Variable((dimension, *like.dims[1:]), values.reshape(-1, *like.shape[1:]))
