"""Users' log evidence, checked and matched by label."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Ints
from bayesrc.errors import InputError, listing
from bayesrc.trials.labels import BLANK, match, positions


def labelled_evidence(log_evidence: Any) -> xr.DataArray:
    """A DataArray, a DataFrame or an array as finite numbers by subject and model."""
    dims = ("subject", "model")
    if np.ndim(log_evidence) != 2 or not np.size(log_evidence):
        raise InputError(
            "The log evidence needs a row for each subject and a column for each model."
        )
    if isinstance(log_evidence, xr.DataArray):
        if set(log_evidence.dims) != set(dims):
            raise InputError(
                f"The log evidence needs the dimensions {dims}, not {log_evidence.dims}."
            )
        labelled = log_evidence.transpose(*dims).astype(float)
    else:
        table = pd.DataFrame(log_evidence)
        labels = table.index.to_numpy(), table.columns.to_numpy()
        labelled = xr.DataArray(table.to_numpy(float), list(zip(dims, labels, strict=True)))
    if labelled.sizes["model"] < 2:
        raise InputError("Selection needs at least two models.")
    if (faulty := ~np.isfinite(labelled.to_numpy()).all(axis=1)).any():
        raise InputError(
            f"The log evidence is missing or infinite for subject "
            f"{listing(labelled.subject.to_numpy()[faulty])}. Refit or leave out those subjects."
        )
    if "scored" in labelled.coords and "model" in labelled.scored.dims:
        scored = labelled.scored.broadcast_like(labelled).to_numpy()
        if (faulty := (scored != scored[:, :1]).any(axis=1)).any():
            raise InputError(
                "The models were scored on different trials or choice sets for subject "
                f"{listing(labelled.subject.to_numpy()[faulty])}, so they cannot be compared."
            )
    return labelled


def locate(labels: Iterable[Any], among: Iterable[Any], what: str) -> Ints:
    """Where each label stands in `among`, or `BLANK`. `what` names the labels of `among`."""
    texts, typed = [str(label) for label in labels], [str(label) for label in among]
    if repeated := [label for label, count in Counter(typed).items() if count > 1]:
        raise InputError(f"{listing(repeated)} occurs more than once among {what}.")
    # As typed first, since "1" and "1.0" can be two subjects.
    exact = positions(texts, typed)
    return np.where(exact == BLANK, match(texts, typed), exact)
