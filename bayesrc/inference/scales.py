"""From standardised coordinates x (see `Prior`) to parameters' values and prior densities."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit

from bayesrc.arrays import Floats
from bayesrc.engine.native import call, onwards
from bayesrc.engine.priors import Prior

_LOG_ROOT_2PI = 0.5 * np.log(2 * np.pi)
_TRUNCATED = -1


class Scales:
    """Some priors' bounds, centres and scales, as the rows that `constrain` reads.

    A log or a logit stops at `reach` from its prior's centre.
    """

    def __init__(self, priors: Sequence[Prior], reach: float = np.inf) -> None:
        rows = [(prior.lower, prior.upper, prior.centre, prior.scale, reach) for prior in priors]
        self.rows = np.array(rows, float).reshape(-1, 5)

    def constrain(self, x: Floats) -> tuple[Floats, Floats]:
        """For x of shape (..., prior): the values, and their slopes in x."""
        flat = np.array(x, float, order="C").reshape(np.prod(x.shape[:-1], dtype=int), x.shape[-1])
        slopes = np.empty(flat.shape)
        _constrain_rows(flat, self.rows, slopes)
        return flat.reshape(x.shape), slopes.reshape(x.shape)


def own_density(prior: Prior) -> int:
    """The address of a user's prior, or a code for a default one: 0 unless it is truncated.

    This compiles it, which PyTensor cannot do in several threads at once.
    """
    if prior.distribution is None:
        return _TRUNCATED if prior.truncated else 0
    return prior.compiled.address


@njit(cache=True, error_model="numpy")
def constrain(x: float, scaling: Any) -> tuple[float, float, float]:
    """The value at x, its slope, and the slope of the log of that slope."""
    lower, upper, centre, scale, reach = scaling[0], scaling[1], scaling[2], scaling[3], scaling[4]
    free = centre + scale * x
    if lower == -np.inf and upper == np.inf:
        return free, scale, 0.0
    if abs(scale * x) > reach:
        free, scale = centre + np.copysign(reach, x), 0.0
    if upper == np.inf:
        above = np.exp(free)
        return lower + above, scale * above, scale
    below = np.exp(-free)
    if lower == -np.inf:
        return upper - below, scale * below, -scale
    share = 1 / (1 + below)
    rest = below * share if share > 0.5 else 1 - share
    width = upper - lower
    return lower + width * share, scale * width * share * rest, scale * (rest - share)


@njit(cache=True, error_model="numpy")
def log_prior(x: float, scaling: Any, own: int, of_x: bool, pair: Any) -> tuple[float, float]:
    """A prior's log density and its slope in x. `own` is from `own_density`; `pair` is scratch.

    Unless `of_x`, any other prior is a density on the scale on which it is stated.
    """
    if not own:
        return -0.5 * x * x - _LOG_ROOT_2PI, -x
    value, slope, bend = constrain(x, scaling)
    if own == _TRUNCATED:
        lower, upper, scale = scaling[0], scaling[1], scaling[3]
        z = (np.log(value / upper) - scaling[2]) / scale
        ends = np.log(lower / upper) - scaling[2], -scaling[2]
        mass = (math.erf(ends[1] / scale / 2**0.5) - math.erf(ends[0] / scale / 2**0.5)) / 2
        # It is stated on the logarithm, which `of_x` first turns into a density of the value.
        pair[0] = -0.5 * z * z - _LOG_ROOT_2PI - np.log(scale * mass) - of_x * np.log(value)
        pair[1] = -(z / scale + of_x) / value
    else:
        pair[0] = pair[1] = np.nan
        call(own, (value, pair))
    if of_x:
        return pair[0] + np.log(slope), pair[1] * slope + bend
    return pair[0], pair[1] * slope


@njit(cache=True, nogil=True)
def _constrain_rows(x: Floats, scales: Floats, slopes: Floats) -> None:
    for row in range(len(x)):
        for i in range(len(scales)):
            x[row, i], slopes[row, i], _ = constrain(x[row, i], onwards(scales, 5 * i))
