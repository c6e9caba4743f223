"""The sampler's density, against the hierarchy written plainly."""

import numpy as np
import pymc as pm
import pytest
from oracles import loop_loglik, two_group_table
from scipy import special, stats

import bayesrc as brc
from bayesrc.engine.likelihood import Tapes
from bayesrc.hierarchy.approximation import Split, approximate, with_splits
from bayesrc.hierarchy.density import JointDensity
from bayesrc.hierarchy.population import bind_or_pool
from bayesrc.models import DeltaRule

TABLE = two_group_table(4)


def density_of(model, formula=None, correlated=False, split=()):
    bound, population = bind_or_pool(model, brc.read_trials(TABLE), True, formula, correlated)
    tapes, rng = Tapes.record(bound, bound.fixed_values), np.random.default_rng(0)
    size = len(population.free)
    splits = {s: Split(rng.normal(size=size), 0.3, rng.normal(0, 0.3, (2, size))) for s in split}
    near = with_splits(population, tapes, approximate(population, tapes), splits)
    return JointDensity(population, tapes, near)


def slopes(function, x):
    return np.array([(function(x + e) - function(x - e)) / 2e-6 for e in 1e-6 * np.eye(len(x))])


@pytest.mark.parametrize(
    ("model", "formula", "correlated", "split"),
    [
        (DeltaRule(), None, False, ()),
        (DeltaRule(), {"tau": "~ group * drug", "beta": "~ age"}, True, (2, 0)),
        (DeltaRule(beta=brc.By("drug"), learning_rate=pm.Beta.dist(2, 3)), None, False, (1,)),
        (DeltaRule(tau=0), {"beta": "~ C(block) + (1 | subject)"}, False, ()),
    ],
)
def test_the_gradient_equals_finite_differences(model, formula, correlated, split):
    density = density_of(model, formula, correlated, split)
    x = density.start(np.random.default_rng(1))
    np.testing.assert_allclose(density(x)[1], slopes(lambda at: density(at)[0], x), atol=1e-5)


@pytest.mark.parametrize("correlated", [False, True])
def test_it_is_the_stated_posterior_after_a_change_of_variables(correlated):
    density, rng = density_of(DeltaRule(), {"tau": "~ group"}, correlated), np.random.default_rng(2)

    def stated(position):
        """Coefficients, spreads, any correlations and deviations, in one vector."""
        draws = density.draws(position[None, None], rng)
        factor = draws.factor[0, 0]
        correlations = (factor @ factor.T)[np.tril_indices(3, -1)] if correlated else []
        parts = draws.coefficients, draws.spreads, correlations, draws.deviations
        return np.concatenate([np.ravel(part) for part in parts])

    def by_hand(position):
        values = stated(position)
        coefficients, spreads, deviations = values[:4], values[4:7], values[-12:].reshape(4, 3)
        correlation = np.eye(3)
        if correlated:
            correlation[np.tril_indices(3, -1)] = correlation[np.triu_indices(3, 1)] = values[7:10]
        covariance = correlation * np.outer(spreads, spreads)
        total = stats.norm.logpdf(values[:7]).sum() + np.linalg.slogdet(correlation)[1]
        total += stats.multivariate_normal(cov=covariance).logpdf(deviations).sum()
        for subject, rows in TABLE.groupby("subject"):
            x = coefficients[:3] + deviations[subject]
            tau = 0.5 + x[2] + coefficients[3] * (0.5 if subject % 2 == 0 else -0.5)
            total += loop_loglik(rows, [1, 2, 3], np.exp(1 + x[0]), tau, special.expit(1.5 * x[1]))
        return total + np.linalg.slogdet(slopes(stated, position))[1]

    gaps = [density(x)[0] - by_hand(x) for x in (density.start(rng) for _ in range(3))]
    assert np.ptp(gaps) < 1e-6
