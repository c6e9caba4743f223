"""exp and log without branches or library calls, so that loops over them use vector lanes.

numba calls libm for one number at a time, which would be most of a gradient's cost. Both
functions here are accurate to a few units in the last place.
"""

import math

from numba import njit

from bayesrc.engine.native import bits_of, from_bits

# Fusing a multiply with an add is safe. Reordering sums would break the range reductions.
EXACT_ORDER = {"contract"}
SMALLEST_EXPONENT = -700.0

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(21, 0, -2))
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


@njit(cache=True, fastmath=EXACT_ORDER, error_model="numpy", forceinline=True)
def exp(x: float) -> float:
    """For x < 709. Anything below `SMALLEST_EXPONENT` is treated as that."""
    x = x if x > SMALLEST_EXPONENT else SMALLEST_EXPONENT
    shifted = x * math.log2(math.e) + _ROUNDER
    power = shifted - _ROUNDER
    rest = x - power * _LN2_HIGH - power * _LN2_LOW
    series = 0.0
    for k in range(len(_EXP_SERIES)):
        series = series * rest + _EXP_SERIES[k]
    return series * from_bits((bits_of(shifted) + 1023) << 52)


@njit(cache=True, fastmath=EXACT_ORDER, error_model="numpy", forceinline=True)
def log(x: float) -> float:
    """For positive normal numbers."""
    power = (bits_of(x) - _ROOT_HALF_BITS) >> 52
    mantissa = from_bits(bits_of(x) - (power << 52))
    ratio = (mantissa - 1) / (mantissa + 1)
    series = 0.0
    for k in range(len(_ATANH_SERIES)):
        series = series * (ratio * ratio) + _ATANH_SERIES[k]
    return power * math.log(2) + ratio * series


@njit(cache=True, fastmath=EXACT_ORDER, error_model="numpy", forceinline=True)
def any_exp(x: float) -> float:
    """For any number. Results that would be below 1e-304 are 0."""
    result = exp(x) if x < 709.0 else x * math.inf
    return 0.0 if x <= SMALLEST_EXPONENT else result


@njit(cache=True, fastmath=EXACT_ORDER, error_model="numpy", forceinline=True)
def any_log(x: float) -> float:
    """For any number."""
    tiny = x < 1e-300
    result = log(x * (2.0**100 if tiny else 1.0)) - (100 * math.log(2) if tiny else 0.0)
    result = result if x > 0 else -math.inf if x == 0 else math.nan
    return x if x == math.inf else result
