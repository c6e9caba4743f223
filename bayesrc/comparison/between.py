"""Whether groups or conditions share a model (Rigoux et al. 2014)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from bayesrc.arrays import Floats
from bayesrc.comparison.frequencies import (
    Frequencies,
    family_evidence,
    infer_frequencies,
    log_marginal,
)
from bayesrc.comparison.labelled import labelled_evidence, locate
from bayesrc.comparison.selection import require_prior_count
from bayesrc.errors import InputError, listing
from bayesrc.trials.labels import BLANK, encode

MOST_TUPLES = 2500


def selection_between_groups(
    log_evidence: Any, groups: Any, *, prior_count: float = 1.0
) -> xr.Dataset:
    """Whether groups of subjects have the same frequencies of models.

    The marginal likelihood of all subjects pooled is set against the product of the groups' own.

    Parameters
    ----------
    log_evidence, prior_count
        See `group_selection`.
    groups
        Each subject's group, by the subject's label: a dict, a Series or a DataArray.

    Returns
    -------
    Dataset
        `groups_share_probability`, from even odds, and `groups_share_log_bayes_factor`. By group:
        `group_size`, and the `group_frequency`, `group_xp`, `group_bor` and `group_pxp` of a
        selection within it. `subject_group` is each subject's group.

    Examples
    --------
    >>> selection_between_groups(evidence, trials.subject_covariates["diagnosis"])
    """
    labelled = labelled_evidence(log_evidence)
    require_prior_count(prior_count)
    subjects, logs = labelled.subject.to_numpy(), labelled.to_numpy()
    group, labels = encode(_groups_of(subjects, groups))
    if (group == BLANK).any():
        raise InputError(f"No group is given for subject {listing(subjects[group == BLANK])}.")
    if len(labels) < 2:
        raise InputError(
            f"Every subject with evidence is in the group {labels[0]}, so none can be compared."
        )
    within = [infer_frequencies(logs[group == at], prior_count) for at in range(len(labels))]
    apart = sum(log_marginal(logs[group == at], prior_count) for at in range(len(labels)))
    log_bayes_factor = log_marginal(logs, prior_count) - apart
    return xr.Dataset(
        {
            "groups_share_probability": special.expit(log_bayes_factor),
            "groups_share_log_bayes_factor": log_bayes_factor,
            "subject_group": ("subject", labels.to_numpy()[group]),
            "group_size": ("group", np.bincount(group)),
            **_stacked("group", within),
        },
        {"subject": subjects, "model": labelled.model.to_numpy(), "group": labels.to_numpy()},
        {"prior_count": prior_count},
    )


def selection_between_conditions(log_evidence: Any, *, prior_count: float = 1.0) -> xr.Dataset:
    """Whether each subject uses the same model in every condition.

    A subject uses a tuple of models, one for each condition. The family of tuples whose models
    are all equal is set against the family of the rest.

    Parameters
    ----------
    log_evidence
        A dict from each condition to its log evidence (see `group_selection`), or a DataArray by
        subject, model and a third dimension. Subjects and models are matched by label.
    prior_count
        See `group_selection`.

    Returns
    -------
    Dataset
        `same_model_frequency` is the expected share of people who keep one model, and
        `same_model_xp` the probability that most do. `same_model_pxp` allows that exactly half do,
        which has the probability `same_model_bor`. `same_model_probability` is each subject's.
        By condition: the `condition_frequency`, `condition_xp`, `condition_bor` and
        `condition_pxp` of a selection within it.

    Examples
    --------
    >>> selection_between_conditions({"placebo": on_placebo, "drug": on_drug})
    """
    tables = _by_condition(log_evidence)
    require_prior_count(prior_count)
    first = next(iter(tables.values()))
    n_models = first.sizes["model"]
    require_few_tuples(n_models, len(tables))
    logs = _aligned(tables)

    tuples = np.indices([n_models] * len(logs)).reshape(len(logs), -1)
    joint = np.zeros((first.sizes["subject"], tuples.shape[1]))
    for evidence, model in zip(logs, tuples, strict=True):
        joint += evidence[:, model]
    unequal = (tuples != tuples[0]).any(axis=0).astype(int)
    found = infer_frequencies(family_evidence(joint, unequal, prior_count), prior_count)
    return xr.Dataset(
        {
            "same_model_frequency": found.frequency[0],
            "same_model_xp": found.xp[0],
            "same_model_bor": found.bor,
            "same_model_pxp": found.pxp[0],
            "same_model_probability": ("subject", found.probability[:, 0]),
            **_stacked("condition", [infer_frequencies(each, prior_count) for each in logs]),
        },
        {
            "subject": first.subject.to_numpy(),
            "model": first.model.to_numpy(),
            "condition": list(tables),
        },
        {"prior_count": prior_count},
    )


def require_few_tuples(n_models: int, n_conditions: int) -> None:
    """Refuse more ways of giving a model to each condition than can be listed."""
    if n_models**n_conditions > MOST_TUPLES:
        raise InputError(
            f"{n_models} models in {n_conditions} conditions make {n_models}^{n_conditions} tuples "
            f"of models, and the limit is {MOST_TUPLES:,}. Compare fewer models, or merge levels."
        )


def _stacked(dimension: str, selections: list[Frequencies]) -> dict[str, Any]:
    return {
        f"{dimension}_{name}": (
            dimension if name == "bor" else (dimension, "model"),
            np.array([getattr(found, name) for found in selections]),
        )
        for name in ("frequency", "xp", "bor", "pxp")
    }


def _groups_of(subjects: Any, groups: Any) -> pd.Series:
    """The subjects' groups in their order, with None where there is none."""
    if isinstance(groups, xr.DataArray) and groups.ndim == 1:
        groups = groups.to_series()
    if not isinstance(groups, Mapping | pd.Series):
        raise InputError(
            "Give the groups by subject, as a dict or a Series: {'p1': 'control', ...}. "
            f"A {type(groups).__name__} does not say whose they are."
        )
    at = locate(subjects, groups.keys(), "the subjects of the groups")
    given = [group for _, group in groups.items()]
    return pd.Series([None if i == BLANK else given[i] for i in at], dtype=object)


def _by_condition(log_evidence: Any) -> dict[Any, xr.DataArray]:
    if isinstance(log_evidence, xr.DataArray):
        others = [dim for dim in log_evidence.dims if dim not in ("subject", "model")]
        if len(others) == 1:
            levels = log_evidence[others[0]].to_numpy().tolist()
            locate(levels, levels, "the conditions")
            log_evidence = dict(zip(levels, log_evidence.transpose(others[0], ...), strict=True))
    if not isinstance(log_evidence, Mapping) or len(log_evidence) < 2:
        raise InputError(
            "Give the log evidence of two or more conditions, as a dict from each to its table, "
            "or as a DataArray by subject, model and condition."
        )
    tables = {}
    for level, table in log_evidence.items():
        try:
            tables[level] = labelled_evidence(table)
        except InputError as error:
            raise InputError(f"In the condition {level!r}: {error}") from None
    return tables


def _aligned(tables: dict[Any, xr.DataArray]) -> list[Floats]:
    """Each condition's evidence, with subjects and models in the order of the first's."""

    def order(wanted: Any, level: Any, dim: str) -> Any:
        labels = tables[wanted][dim].to_numpy()
        at = locate(labels, tables[level][dim].to_numpy(), f"the {dim}s of the condition {level!r}")
        if (at == BLANK).any():
            raise InputError(
                f"The condition {level!r} lacks {dim} {listing(labels[at == BLANK])}, which "
                f"{wanted!r} has. Every condition needs the same {dim}s."
            )
        return at

    first, aligned = next(iter(tables)), []
    for level, table in tables.items():
        for dim in "subject", "model":
            order(level, first, dim)
        rows, columns = (order(first, level, dim) for dim in ("subject", "model"))
        aligned.append(table.to_numpy()[np.ix_(rows, columns)])
    return aligned
