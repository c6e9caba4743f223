"""An exact test that ranks are uniform, with simultaneous bands for their ECDF.

At each rank, the number of ranks up to it is binomial. The statistic is the smallest two-sided
tail probability among these counts. Its distribution comes from following the counts as a Markov
chain, so nothing is simulated.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.stats import binom, poisson

from bayesrc.arrays import Floats, Ints

# Tails that differ by less than this share are equal, as those of mirrored counts are.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class RankTest:
    """The ECDF after each rank but the last, its band, and the p-value.

    The ECDF leaves the band exactly when the p-value is at most the level asked for.
    """

    ecdf: Floats
    lower: Floats
    upper: Floats
    p_value: float


def rank_test(ranks: Ints, n_ranks: int, level: float) -> RankTest:
    """Test ranks from 0 to `n_ranks` - 1."""
    size = len(ranks)
    counts = np.bincount(ranks, minlength=n_ranks).cumsum()[:-1]
    tails = _tails(size, n_ranks)
    least = float(tails[np.arange(n_ranks - 1), counts].min())
    lower, upper = _limits(tails, _critical(size, n_ranks, level))
    return RankTest(counts / size, lower / size, upper / size, _p_value(tails, least))


@lru_cache(maxsize=4)
def _tails(size: int, n_ranks: int) -> Floats:
    """Shape (rank, count): twice the smaller tail."""
    counts, share = np.arange(size + 1), np.arange(1, n_ranks)[:, None] / n_ranks
    return 2 * np.minimum(binom.cdf(counts, size, share), binom.sf(counts - 1, size, share))


def _limits(tails: Floats, least: float) -> tuple[Ints, Ints]:
    """For each rank, the lowest and highest count whose tail is above `least`."""
    inside = tails > least * (1 + _ROUNDING)
    lower = inside.argmax(axis=1)
    return lower, lower + inside.sum(axis=1) - 1


def _p_value(tails: Floats, least: float) -> float:
    """The chance that uniform ranks have a tail of `least` or less somewhere."""
    lower, upper = _limits(tails, least)
    if (upper < lower).any():
        return 1.0
    # Far out, subtracting from one leaves only rounding error, and the union bound is as good.
    if (bound := least * len(tails)) < 1e-10:
        return bound
    # Multinomial counts are independent Poisson ones, given their total.
    size = tails.shape[1] - 1
    step = poisson.pmf(np.arange(size + 1), size / (len(tails) + 1))
    chance, first = np.ones(1), 0
    for low, high in zip([*lower, size], [*upper, size], strict=True):
        chance = np.convolve(chance, step[: high - first + 1])[low - first : high - first + 1]
        first = low
    return float(np.clip(1 - chance[0] / poisson.pmf(size, size), least / 2, min(bound, 1)))


@lru_cache
def _critical(size: int, n_ranks: int, level: float) -> float:
    """The largest tail that is significant at this level."""
    tails = _tails(size, n_ranks)
    # A tail's p-value is between half of it and its union bound.
    sure = level / n_ranks
    candidates = np.unique(tails[(sure < tails) & (tails <= 2 * level)])
    low, high = 0, len(candidates)
    while low < high:
        middle = (low + high) // 2
        if _p_value(tails, candidates[middle]) <= level:
            low = middle + 1
        else:
            high = middle
    return float(candidates[low - 1]) if low else sure
