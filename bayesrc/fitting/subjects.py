"""`group_summary`: the mean over subjects who were fitted separately."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.errors import InputError, listing, warn
from bayesrc.results import name_problems
from bayesrc.trials.labels import BLANK, dimension_name, encode, match


def group_summary(result: xr.DataTree, groups: Any = None) -> xr.Dataset:
    """Average subjects' estimates or posterior means, leaving out those with a `problem`.

    One diverged maximum likelihood would swamp a plain mean. A warning and the attribute
    `left_out` name those subjects. They are seldom typical, so prefer a hierarchical fit.

    Parameters
    ----------
    groups
        Each subject's group, as a dict or a Series such as `trials.subject_covariates["group"]`.

    Returns
    -------
    Dataset
        Each parameter by `statistic`: the "mean", its standard error "se", and the count "n".
    """
    if not isinstance(result, xr.DataTree) or not {"posterior", "diagnostics"} <= {
        *result.children
    }:
        raise InputError("Expected the result of fit.")
    if result.attrs.get("hierarchical"):
        raise InputError(
            "In a hierarchy subjects' estimates are pooled, so their standard error would be too "
            "small. Read the group variables, such as tau_group, or use contrasts."
        )
    problem = result["diagnostics"].to_dataset().problem
    estimates = result["posterior"].to_dataset().mean(("chain", "draw")).where(problem == "")
    if groups is None:
        summary = _statistics(estimates)
    else:
        given = _by_subject(groups, problem.subject.to_numpy())
        codes, labels = encode(given)
        own = np.append(codes, BLANK)[match(problem.subject.to_numpy(), given.index)]
        if (own == BLANK).any():
            lacking = listing(problem.subject[own == BLANK].to_numpy())
            raise InputError(f"groups gives no group for subject {lacking}.")
        present = np.unique(own)
        name = dimension_name(
            str(given.name or "group"), [*map(str, estimates.variables), "statistic"]
        )
        parts = [_statistics(estimates.isel(subject=own == code)) for code in present]
        summary = xr.concat(parts, labels[present].rename(name))
    if left_out := name_problems(problem):
        warn(f"The group summary leaves out {left_out}.")
    return summary.assign_attrs(left_out=left_out)


def _by_subject(groups: Any, subjects: Any) -> pd.Series:
    given = groups.to_series() if isinstance(groups, xr.DataArray) else groups
    if isinstance(given, Mapping):
        return pd.Series(given)
    # A column of the trials' table has row numbers, which could pass for subjects' ids.
    is_series = isinstance(given, pd.Series) and given.index.is_unique
    if is_series and (given.index.name or (match(given.index, subjects) != BLANK).all()):
        return given
    raise InputError(
        "groups must have one entry for each subject, under their label: a dict, or a Series such "
        "as trials.subject_covariates['diagnosis']."
    )


def _statistics(estimates: xr.Dataset) -> xr.Dataset:
    count = estimates.count("subject")
    mean = estimates.sum("subject") / count.where(count > 0)
    variance = ((estimates - mean) ** 2).sum("subject") / (count - 1).where(count > 1)
    labels = pd.Index(["mean", "se", "n"], dtype=object, name="statistic")
    return xr.concat([mean, (variance / count) ** 0.5, count], labels).transpose(..., "statistic")
