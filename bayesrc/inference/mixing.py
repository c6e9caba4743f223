"""Rank-normalised R-hat and bulk ESS (Vehtari et al. 2021), for many variables at once.

The numbers are ArviZ's. It takes one variable at a time, which here costs as much as the sampling.
"""

from functools import cache

import numpy as np
from scipy import fft
from scipy.special import ndtri

from bayesrc.arrays import Floats
from bayesrc.parallel import Workers, map_subjects

# Few enough variables for their draws to stay in the processor's cache.
_AT_ONCE = 16


def mixing(draws: Floats, workers: Workers = 1) -> tuple[Floats, Floats]:
    """The R-hat and bulk ESS of each variable, for shape (chain, draw, variable)."""

    def some(batch: int) -> Floats:
        return _measure(draws[..., batch * _AT_ONCE : (batch + 1) * _AT_ONCE])

    batches = map_subjects(some, -(-draws.shape[2] // _AT_ONCE), "", workers)
    r_hat, ess = np.hstack([np.empty((2, 0)), *batches])
    return r_hat, ess


def _measure(draws: Floats) -> Floats:
    half = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :half], draws[:, -half:]])
    flat = np.ascontiguousarray(halves.reshape(-1, halves.shape[2]).T)
    bulk, median = _normal_scores(flat)
    tail, _ = _normal_scores(np.abs(flat - median))
    bulk, tail = (scores.reshape(len(flat), -1, half) for scores in (bulk, tail))
    with np.errstate(all="ignore"):
        measures = np.array([np.fmax(_r_hat(bulk), _r_hat(tail)), _ess(bulk)])
    return np.where(np.isnan(draws).any(axis=(0, 1)), np.nan, measures)


def _normal_scores(values: Floats) -> tuple[Floats, Floats]:
    """The normal quantile of each value's rank within its row, and the rows' medians."""
    size = values.shape[1]
    order = (values.argsort(axis=1) + size * np.arange(len(values))[:, None]).ravel()
    ordered = values.ravel()[order]
    # Equal values share their mean rank.
    starts_run = np.append(True, ordered[1:] != ordered[:-1])
    starts_run[::size] = True
    first = np.flatnonzero(starts_run)
    length = np.diff(first, append=len(order))
    scores = np.empty(len(order))
    scores[order] = np.repeat(_quantiles(size)[2 * (first % size) + length - 1], length)
    middle = ordered.reshape(-1, size)[:, size // 2 - 1 : size // 2 + 1]
    return scores.reshape(values.shape), middle.mean(axis=1, keepdims=True)


@cache
def _quantiles(size: int) -> Floats:
    """For the ranks 1, 1.5, 2, ..."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


def _r_hat(chains: Floats) -> Floats:
    length = chains.shape[2]
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt(chains.mean(axis=2).var(axis=1, ddof=1) / within + (length - 1) / length)


def _ess(chains: Floats) -> Floats:
    """Geyer's initial monotone sequence, over pairs of autocorrelations."""
    length, total = chains.shape[2], chains[0].size
    means, padded = chains.mean(axis=2, keepdims=True), fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(chains - means, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariance = fft.irfft(power, padded)[:, :length] / length
    variance = covariance[:, :1] + means.var(axis=1, ddof=1)
    correlation = 1 - (covariance[:, :1] * length / (length - 1) - covariance) / variance
    correlation[:, 0] = 1

    n_pairs = max((length - 1) // 2, 1)
    even = correlation[:, : 2 * n_pairs : 2]
    pairs = even + correlation[:, 1 : 2 * n_pairs : 2]
    counts = np.logical_and.accumulate(pairs[:, :-1] > 0, axis=1)
    time = 2 * (np.minimum.accumulate(pairs[:, :-1], axis=1) * counts).sum(axis=1) - 1
    last = np.arange(len(chains)), counts.sum(axis=1)
    time += np.where((even[last] > 0) | (pairs[last] >= 0), even[last], 0)
    return np.where(variance[:, 0] > 0, total / np.maximum(time, 1 / np.log10(total)), total)
