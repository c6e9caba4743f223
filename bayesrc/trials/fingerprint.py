"""A digest of trials that depends on what they say, and not on how they were stored."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.trials.labels import label_key
from bayesrc.trials.task import Task

_CHUNK = 1 << 18


def fingerprint(
    task: Task,
    labels: Mapping[str, pd.Index],
    arrays: Mapping[str, Any],
    covariates: pd.DataFrame,
) -> str:
    """The SHA-256 of all these, whatever the arrays' types and the order of the columns."""
    parts: dict[str, Any] = {
        "task": json.loads(task.to_json()),
        "labels": {name: [str(label) for label in index] for name, index in labels.items()},
        "arrays": {name: _digest(array) for name, array in arrays.items()},
        "covariates": {name: _column(values) for name, values in covariates.items()},
    }
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _column(values: pd.Series) -> Any:
    if pd.api.types.is_any_real_numeric_dtype(values):
        return _digest(values.to_numpy(np.float64, na_value=np.nan))
    codes, cells = pd.factorize(values)
    # The order of categories sets the reference level of a formula.
    order = values.cat.categories if isinstance(values.dtype, pd.CategoricalDtype) else ()
    return [_digest(codes), _keys(cells), _keys(order)]


def _keys(labels: Iterable[Any]) -> list[str]:
    return [label_key(label) for label in labels]


def _digest(array: Any) -> str:
    digest = hashlib.sha256()
    for chunk in _canonical(np.ravel(array)):
        digest.update(chunk)
    return digest.hexdigest()


def _canonical(values: Any) -> Iterator[Any]:
    """The values as little-endian doubles, with one spelling of NaN and of zero."""
    for start in range(0, len(values), _CHUNK):
        chunk = values[start : start + _CHUNK].astype("<f8")
        if values.dtype.kind == "f":
            chunk += 0.0
            chunk[np.isnan(chunk)] = np.nan
        yield chunk
