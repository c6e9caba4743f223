"""The posterior of model frequencies, on arrays of log evidence with shape (subject, model)."""

from typing import NamedTuple

import numpy as np
from scipy import integrate, special

from bayesrc.arrays import Floats, Ints

_MOST_ITERATIONS = 100_000
_DRAWS_EACH, _TEMPERINGS = 4000, (0, 0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 1)


class Frequencies(NamedTuple):
    """See `group_selection`."""

    posterior_count: Floats
    frequency: Floats
    xp: Floats
    bor: float
    pxp: Floats
    probability: Floats


def infer_frequencies(log_evidence: Floats, prior_count: float) -> Frequencies:
    """The variational scheme of Stephan et al. (2009), protected as by Rigoux et al. (2014)."""
    # A subject's overall level cancels everywhere, so remove it before it costs precision.
    logs = log_evidence - log_evidence.max(axis=1, keepdims=True)
    n_models = logs.shape[1]
    prior = np.full(n_models, float(prior_count))

    counts = prior
    for _ in range(_MOST_ITERATIONS):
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
    pxp = (1 - bor) * xp + bor / n_models
    return Frequencies(counts, counts / counts.sum(), xp, bor, pxp, probability)


def log_marginal(log_evidence: Floats, prior_count: float) -> float:
    """The evidence integrated over frequencies, less each subject's highest log evidence.

    The free energy falls short of this by an amount that grows as subjects' evidence weakens, and
    would then find that groups share frequencies where there is no evidence at all. So this uses
    importance sampling, from Dirichlets between the prior and the variational posterior.
    """
    likelihood = np.exp(log_evidence - log_evidence.max(axis=1, keepdims=True))
    assigned = infer_frequencies(log_evidence, prior_count).posterior_count - prior_count
    counts = prior_count + np.outer(_TEMPERINGS, assigned)
    rng = np.random.default_rng(0)
    draws = np.vstack([rng.dirichlet(row, _DRAWS_EACH) for row in counts]).clip(1e-300)
    densities = np.log(draws) @ (counts - 1).T - [_log_beta(row) for row in counts]
    log_weights = densities[:, 0] - special.logsumexp(densities, axis=1)
    for subjects in np.array_split(likelihood, 1 + len(likelihood) // 100):
        log_weights += np.log(draws @ subjects.T).sum(axis=1)
    return float(special.logsumexp(log_weights) - np.log(_DRAWS_EACH))


def family_evidence(log_evidence: Floats, family: Ints, prior_count: float) -> Floats:
    """Shape (subject, family): the evidence of a family's models, averaged by their frequencies.

    The models of a family share one `prior_count`. The variational scheme cannot take counts so
    small: given no evidence at all, it hands nearly every subject to the smallest family. So each
    subject's weights here are the prior plus what the other subjects are expected to use.
    """
    prior = prior_count / np.bincount(family)[family]
    evidence = np.exp(log_evidence - log_evidence.max(axis=1, keepdims=True))
    probability = np.zeros(evidence.shape)
    counts = probability.sum(axis=0)
    for _ in range(_MOST_ITERATIONS):
        weights = prior + (counts - probability)
        joint = evidence * weights
        # Half steps, or subjects who follow each other could swap models for ever.
        probability = (probability + joint / joint.sum(axis=1, keepdims=True)) / 2
        previous, counts = counts, probability.sum(axis=0)
        if np.abs(counts - previous).max() < 1e-8 * len(evidence):
            break
    averages = [
        special.logsumexp(log_evidence[:, members], axis=1, b=weights[:, members])
        - np.log(weights[:, members].sum(axis=1))
        for members in family == np.unique(family)[:, None]
    ]
    return np.stack(averages, axis=1)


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
