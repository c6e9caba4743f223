"""The posterior of a group's mean, from estimates that each have an error.

An estimate is N(true, error²), and true values are N(mean, spread²). The prior is flat on the mean
and the reference prior on the spread, which gives the t interval as the errors vanish.

Every subject takes the group's root-mean-square error, and so has equal weight. A subject's own
error rises with their bias, so weighting by precision would pull the mean towards zero.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from bayesrc.arrays import Floats

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(96)
_TAIL = 1e-10


@dataclass(frozen=True)
class Mean:
    """A mixture of normal distributions about one centre."""

    centre: float
    variances: Floats
    weights: Floats

    def __sub__(self, other: "Mean") -> "Mean":
        """The difference from an independent mean."""
        return Mean(
            self.centre - other.centre,
            np.add.outer(self.variances, other.variances).ravel(),
            np.outer(self.weights, other.weights).ravel(),
        )

    def interval(self, probability: float) -> tuple[float, float]:
        """Equal-tailed."""
        if not (widest := np.sqrt(self.variances.max())) > 0:
            return self.centre - widest, self.centre + widest
        level = (1 + probability) / 2
        reach = optimize.brentq(
            lambda x: self._below(x) - level,
            0,
            2 * widest * special.ndtri(level),
            xtol=1e-12 * np.sqrt(self.variances.min()),
        )
        return self.centre - reach, self.centre + reach

    def p_positive(self) -> float:
        """The probability of lying above zero, or NaN for a mean that is zero by definition."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._below(self.centre)

    def _below(self, offset: float) -> float:
        return float((self.weights @ special.ndtr(offset / np.sqrt(self.variances))).clip(0, 1))


def group_mean(estimates: Floats, errors: Floats) -> Mean:
    """Integrate over spread² + error², the variance of an estimate. One subject gives no spread."""
    n = len(estimates)
    if n < 2:
        return Mean(estimates[0] if n else np.nan, np.array([np.nan]), np.ones(1))
    squares, floor = n * estimates.var(), (errors**2).mean()
    if not squares + floor:
        return Mean(estimates.mean(), np.zeros(1), np.ones(1))
    # The prior is flat in the log of that variance, which cannot be less than the error's. Without
    # that floor, squares / variance would be chi-squared, so its tails bound the grid.
    largest, smallest = special.chdtri(n - 1, [_TAIL, 1 - _TAIL])
    variances = max(floor, squares / largest) * (largest / smallest) ** ((_NODES + 1) / 2)
    log_density = -(n - 1) / 2 * np.log(variances) - squares / (2 * variances)
    return Mean(estimates.mean(), variances / n, special.softmax(log_density + np.log(_WEIGHTS)))
