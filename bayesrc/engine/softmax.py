"""The log-likelihood of a tape's merged rows of logits, and its gradient in those logits."""

from typing import Any

import numpy as np
from numba import njit

from bayesrc.engine import vector_math
from bayesrc.engine.native import onwards

# Below this, a softmax's terms may have been clipped by `vector_math.exp`.
_SMALLEST_SUM = 1e-280
# Stands in for a logit of -inf, which a count of zero choices would turn into NaN.
_IMPOSSIBLE = -1e300
_MOST_CANCELLED = 1e12


@njit(cache=True, nogil=True, fastmath=vector_math.EXACT_ORDER, error_model="numpy")
def softmax_loglik(
    rows: Any,
    weight: Any,
    chosen: Any,
    logit: Any,
    pull: Any,
    work: Any,
    sizes: tuple[int, int, int],
    with_gradient: bool,
) -> float:
    """The arguments are pointers into a tape and its scratch space.

    The logits are left shifted, with the rows' log normalisers on that scale at the end of `work`.
    """
    n_logits, n_rows, n_actions = sizes
    odds, total = work, onwards(work, n_logits + 1)
    term = onwards(total, n_rows)

    # One shift serves all rows, so each distinct logit is exponentiated once.
    top = _largest(logit, n_logits)
    for k in range(n_logits):
        logit[k] = _IMPOSSIBLE if logit[k] - top < _IMPOSSIBLE else logit[k] - top
        odds[k] = vector_math.exp(logit[k])
    logit[n_logits], odds[n_logits] = -np.inf, 0.0
    for r in range(n_rows):
        total[r] = odds[rows[r]] + odds[rows[n_rows + r]]
    for a in range(2, n_actions):
        for r in range(n_rows):
            total[r] += odds[rows[a * n_rows + r]]
    far_below = False
    for r in range(n_rows):
        term[r] = vector_math.log(total[r])
        far_below |= total[r] < _SMALLEST_SUM
    if far_below:
        for r in range(n_rows):
            if total[r] < _SMALLEST_SUM:
                term[r] = -np.inf
                for a in range(n_actions):
                    term[r] = np.logaddexp(term[r], logit[rows[a * n_rows + r]])
                total[r] = np.inf
    normalisers = dot(weight, term, n_rows)
    loglik = dot(chosen, logit, n_logits) - normalisers
    # With absurd logits the difference is rounding error, whose peaks would trap a sampler.
    if abs(normalisers) > _MOST_CANCELLED * max(1.0, abs(loglik)):
        loglik = np.nan
    loglik = -np.inf if loglik <= _IMPOSSIBLE else loglik
    if not with_gradient:
        return loglik

    for r in range(n_rows):
        total[r] = weight[r] / total[r]
    uses = onwards(rows, n_actions * n_rows)
    at = n_logits
    for k in range(n_logits):
        share, end = 0.0, at + uses[k]
        while at < end:
            share += total[uses[at]]
            at += 1
        pull[k] = chosen[k] - odds[k] * share
    if far_below:
        for r in range(n_rows):
            if total[r] == 0:
                for a in range(n_actions):
                    k = rows[a * n_rows + r]
                    pull[k] -= weight[r] * np.exp(logit[k] - term[r])
    return loglik


@njit(cache=True, nogil=True, fastmath={"nnan", "nsz"})
def _largest(values: Any, size: int) -> float:
    """A NaN may be passed over here. It still reaches the log-likelihood."""
    result = -np.inf
    for i in range(size):
        result = values[i] if values[i] > result else result
    return result


@njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def dot(left: Any, right: Any, size: int) -> float:
    result = 0.0
    for i in range(size):
        result += left[i] * right[i]
    return result
