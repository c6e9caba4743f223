"""A whole hierarchy's marginal likelihood, by importance sampling over its population."""

from functools import partial

import numpy as np
from numba import njit
from scipy import stats

from bayesrc.arrays import Floats, Ints
from bayesrc.engine.likelihood import tape_loglik, work_size
from bayesrc.hierarchy.held_out import integrated
from bayesrc.hierarchy.population import Population
from bayesrc.hierarchy.sampling import Posterior
from bayesrc.hierarchy.variables import Draws, correlation_factor
from bayesrc.inference.evidence import Evidence
from bayesrc.inference.proposal import normalise
from bayesrc.inference.scales import Scales, log_prior, own_density
from bayesrc.parallel import Workers, map_subjects, subject_rng

_DEGREES = 6


def log_evidence(
    population: Population, posterior: Posterior, seed: int, workers: Workers
) -> Evidence:
    """The proposal is a Student-t around the posterior, and each subject is integrated out.

    The population's deviations must be uncorrelated.
    """
    bound, near, first_spread = population.bound, posterior.near, population.n_coefficients
    # Spreads enter through the inverse of a softplus, on which their posterior is nearly normal.
    unit = posterior.draws.spreads.mean(axis=(0, 1)) / 2
    ratio = posterior.draws.spreads / unit
    drawn = np.dstack([posterior.draws.coefficients, ratio + np.log(-np.expm1(-ratio))])
    drawn = drawn.reshape(-1, drawn.shape[2])
    # A short run is a rough look, so it gets a rough estimate.
    size = len(drawn) // 2
    proposal = stats.multivariate_t(drawn.mean(axis=0), np.cov(drawn.T), _DEGREES)
    points = proposal.rvs(size, random_state=subject_rng(seed, "", "evidence"))
    coefficients, spreads = (
        points[:, :first_spread],
        unit * np.logaddexp(0, points[:, first_spread:]),
    )

    log_weights = (stats.halfnorm.logpdf(spreads) + np.log(unit)).sum(axis=1)
    log_weights -= np.logaddexp(0, -points[:, first_spread:]).sum(axis=1) + proposal.logpdf(points)
    for predictor in population.predictors:
        means, effects = np.split(coefficients[:, predictor.coefficients], [1], axis=1)
        prior = Scales([predictor.prior]).rows[0], own_density(predictor.prior), True, np.empty(2)
        log_weights += [log_prior(mean, *prior)[0] for mean in means[:, 0]]
        log_weights += stats.norm.logpdf(effects).sum(axis=1)
    factor = correlation_factor(population, np.empty((size, 0)))
    draws = Draws(coefficients, spreads, factor, None)

    def loglik(subject: int, slots: Floats) -> Floats:
        tape = posterior.tapes.of(subject)
        return _logliks(bound.run_steps, tape.code, tape.numbers, slots)

    def marginal(subject: int) -> Floats:
        rng = subject_rng(seed, bound.trials.subjects[subject], "evidence")
        return integrated(population, draws, [near], subject, partial(loglik, subject), rng, False)[
            0
        ]

    log_weights += sum(map_subjects(marginal, len(bound.trials.subjects), "Evidence", workers))
    weights, log_total = normalise(log_weights)
    error = np.sqrt(max((weights**2).sum() - 1 / size, 0))
    return Evidence(float(log_total - np.log(size)), float(error))


@njit(cache=True, nogil=True)
def _logliks(run_steps: int, code: Ints, numbers: Floats, slots: Floats) -> Floats:
    """One subject's, at each row of `slots`, without the cost of gradients."""
    logliks, work = np.empty(len(slots)), np.empty(work_size(code, 0))
    for row in range(len(slots)):
        logliks[row] = tape_loglik(run_steps, code, numbers, slots[row], work[:0], work)
    return logliks
