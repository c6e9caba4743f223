from itertools import product

import numpy as np
import pytest
from arviz_stats.ecdf_utils import ecdf_pit
from scipy import stats

from bayesrc.validation.uniformity import rank_test


def ecdfs(ranks, n_ranks):
    return np.array([np.bincount(row, minlength=n_ranks) for row in ranks]).cumsum(axis=1)[:, :-1]


def least_tails(ranks, n_ranks):
    counts, size = ecdfs(ranks, n_ranks), ranks.shape[1]
    reference = stats.binom(size, np.arange(1, n_ranks) / n_ranks)
    return np.minimum(reference.cdf(counts), reference.sf(counts - 1)).min(axis=1)


def leaves_band(ranks, n_ranks, level):
    band, found = rank_test(ranks[0], n_ranks, level), ecdfs(ranks, n_ranks) / ranks.shape[1]
    return ((found < band.lower) | (found > band.upper)).any(axis=1)


def test_p_values_equal_those_of_enumerating_every_sample():
    every = np.array(list(product(range(4), repeat=6)))
    tails = least_tails(every, 4).round(12)
    for at in np.unique(tails, return_index=True)[1]:
        assert rank_test(every[at], 4, 0.05).p_value == pytest.approx((tails <= tails[at]).mean())


@pytest.mark.parametrize(("size", "level"), [(500, 0.01), (100, 0.05)])
def test_false_alarms_are_as_frequent_as_stated(size, level):
    ranks = np.random.default_rng(0).integers(100, size=(20_000, size))
    alarms = leaves_band(ranks, 100, level)
    assert alarms.mean() == pytest.approx(level, abs=4 * (level / len(ranks)) ** 0.5)
    for at in [*np.flatnonzero(alarms)[:15], *np.flatnonzero(~alarms)[:15]]:
        assert (rank_test(ranks[at], 100, level).p_value <= level) == alarms[at]


@pytest.mark.parametrize(("shift", "width"), [(0.17, 1), (0, 0.88), (0, 1.17)])
def test_power_equals_that_of_a_simulated_threshold(shift, width):
    """The posterior is normal, and off by a shift or a factor in its width."""
    rng = np.random.default_rng(1)
    threshold = np.quantile(least_tails(rng.integers(20, size=(10_000, 500)), 20), 0.01)
    ranks = rng.binomial(19, stats.norm.cdf(rng.normal(size=(1000, 500)), shift, width))
    plain = (least_tails(ranks, 20) <= threshold).mean()
    assert 0.3 < plain < 0.97
    assert leaves_band(ranks, 20, 0.01).mean() == pytest.approx(plain, abs=0.06)


def test_the_band_is_arvizs():
    _, _, lower, upper = ecdf_pit(np.linspace(0, 1, 100), 0.9, 2000)
    ours = rank_test(np.arange(100), 100, 0.1)
    assert np.abs(ours.lower - lower[1:-1]).max() <= 0.0101
    assert np.abs(ours.upper - upper[1:-1]).max() <= 0.0101


def test_ranks_that_pile_up_have_a_tiny_p_value():
    assert 0 <= rank_test(np.zeros(2000, int), 100, 0.01).p_value < 1e-100
