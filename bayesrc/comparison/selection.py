"""Random-effects model selection (Stephan et al. 2009; Rigoux et al. 2014)."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import integrate, special

from bayesrc.arrays import Floats
from bayesrc.errors import InputError, listing


def group_selection(log_evidence: Any, *, prior_count: float = 1.0) -> xr.Dataset:
    """How often each model occurs in the population, if each subject uses one of them.

    Parameters
    ----------
    log_evidence
        Shape (subject, model): a DataArray, a DataFrame or an array.
    prior_count
        Each model's count in the Dirichlet prior on frequencies. VBA uses 1 / (number of models).

    Returns
    -------
    Dataset
        By model: the Dirichlet `posterior_count`, the expected `frequency`, the probability `xp`
        of being the most frequent, and `pxp`, which allows that all are equally frequent. `bor` is
        the probability of that. `probability` is each subject's, for each model.
    """
    labelled = _labelled(log_evidence)
    require_prior_count(prior_count)
    # A subject's overall level cancels everywhere, so remove it before it costs precision.
    logs = labelled.to_numpy() - labelled.to_numpy().max(axis=1, keepdims=True)
    n_models = logs.shape[1]
    prior = np.full(n_models, float(prior_count))

    counts = prior
    for _ in range(100_000):
        joint = logs + special.digamma(counts) - special.digamma(counts.sum())
        probability = special.softmax(joint, axis=1)
        previous, counts = counts, prior + probability.sum(axis=0)
        if np.abs(counts - previous).max() < 1e-12 * counts.sum():
            break

    expected_log = special.digamma(counts) - special.digamma(counts.sum())
    divergence = _log_beta(prior) - _log_beta(counts) + (counts - prior) @ expected_log
    free_energy = special.logsumexp(logs + expected_log, axis=1).sum() - divergence
    equal_frequencies = (special.logsumexp(logs, axis=1) - np.log(n_models)).sum()
    bor = special.expit(equal_frequencies - free_energy)
    xp = _exceedance(counts)
    return xr.Dataset(
        {
            "posterior_count": ("model", counts),
            "frequency": ("model", counts / counts.sum()),
            "xp": ("model", xp),
            "bor": bor,
            "pxp": ("model", (1 - bor) * xp + bor / n_models),
            "probability": (("subject", "model"), probability),
        },
        labelled.coords,
        {"prior_count": prior_count},
    )


def require_prior_count(prior_count: float) -> None:
    """Refuse a count that gives no Dirichlet distribution."""
    if not 0 < prior_count < np.inf:
        raise InputError(f"prior_count must be positive, not {prior_count}.")


def _exceedance(counts: Floats) -> Floats:
    """The chance that each of some independent gamma variables is the largest.

    Integrating over a variable's own quantiles finds its peak however narrow that is.
    """

    def others_below(quantile: float, model: int) -> float:
        level = special.gammaincinv(counts[model], quantile)
        return special.gammainc(np.delete(counts, model), level).prod()

    tails = 10.0 ** -np.arange(2, 11, 2)
    breaks = np.concatenate([tails, 1 - tails])
    xp = np.array(
        [
            integrate.quad(others_below, 0, 1, (model,), epsabs=1e-11, limit=200, points=breaks)[0]
            for model in range(len(counts))
        ]
    )
    return xp / xp.sum()


def _log_beta(counts: Floats) -> float:
    return special.gammaln(counts).sum() - special.gammaln(counts.sum())


def _labelled(log_evidence: Any) -> xr.DataArray:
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
