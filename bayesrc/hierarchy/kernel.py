"""The hierarchy's log posterior and its gradient, in coordinates that are close to independent.

A position holds (coefficients, spreads, correlations, z). Given the first three, the
`Approximation` makes a subject's deviations normal with precision A = Σ⁻¹ + their own. With
T the inverse of A's Cholesky factor,

    deviations = Tᵀ·(T·(pull − coupling·coefficients) + z).

This is the centred form where a subject's data outweigh the population, the non-centred form
where they do not, and the best blend in between. The two pieces of a split subject each have
their own T but share z, and the density of z is the sum of theirs. Arrays have subjects in the
last axis, and then those second pieces, so that the loops use vector lanes.
"""

from typing import Any

import numpy as np
from numba import njit

from bayesrc.arrays import Floats, Ints
from bayesrc.engine import vector_math
from bayesrc.engine.likelihood import study_loglik
from bayesrc.engine.native import onwards
from bayesrc.inference.scales import constrain, log_prior

kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})


@njit(cache=True, nogil=True, error_model="numpy")
def log_posterior(position: Floats, gradient: Floats, kept: Floats, arrays: Any) -> float:
    """Write the gradient. Or, if `kept` is not empty, write what the position stands for there.

    That is the coefficients, the spreads, the correlations' Cholesky factor, the deviations, and
    the probability of each piece.
    """
    model, code, numbers, starts, free, scales, own, spread_of, entries, design = arrays[:10]
    centre, root, spread_units, precision, pull, coupling, split, gates, pairs, shapes = arrays[10:]
    n_deviations, n_coefficients, n_pieces = coupling.shape
    n_subjects = n_pieces - len(split)
    n_spreads = len(spread_units)
    first_z = len(position) - n_deviations * n_subjects
    z = np.empty((n_deviations, n_pieces))
    for i in range(n_deviations):
        for s in range(n_subjects):
            z[i, s] = position[first_z + i * n_subjects + s]
        for k in range(len(split)):
            z[i, n_subjects + k] = z[i, split[k]]
    partials = np.tanh(position[n_coefficients + n_spreads : first_z])

    coefficients, spreads = centre.copy(), np.empty(n_spreads)
    for i in range(n_coefficients):
        for j in range(i + 1):
            coefficients[i] += root[i, j] * position[j]
    for i in range(n_spreads):
        spreads[i] = spread_units[i] * np.logaddexp(0.0, position[n_coefficients + i])
    factor = _correlation_factor(partials, pairs, n_deviations)
    inverse = _inverse_root(factor, spreads, spread_of)
    shared = _product(inverse.T.copy(), inverse)

    whitening, terms = _whitening(precision, shared)
    drawn = pull.copy()
    for i in range(n_deviations):
        for j in range(n_coefficients):
            _add(drawn[i], -coefficients[j], coupling[i, j])
    mean = _times(whitening, drawn, False)
    deviations = _times(whitening, mean + z, True)
    prior_pull = np.zeros(z.shape)
    for i in range(n_deviations):
        for j in range(n_deviations):
            if shared[i, j]:
                _add(prior_pull[i], -0.5 * shared[i, j], deviations[j])
        _add_product(terms, prior_pull[i], deviations[i])

    x = np.zeros((len(free), n_pieces))
    for e in range(len(entries)):
        row, column = entries[e, 0], entries[e, 1]
        if column < n_coefficients:
            _add(x[row], coefficients[column], design[e])
        else:
            _add_product(x[row], design[e], deviations[column - n_coefficients])
    # What is kept needs the likelihood only to weigh the pieces of split subjects.
    on_x = x
    if len(split) or not len(kept):
        logliks, on_x = _likelihood(x, model, code, numbers, starts, free, scales)
        _add(terms, 1.0, logliks)
    weights = _join_pieces(terms, on_x, x, split, gates)
    total = terms[:n_subjects].sum()
    if len(kept):
        at = 0
        for part in (coefficients, spreads, factor.ravel(), deviations.ravel(), weights):
            for value in part:
                kept[at] = value
                at += 1
        return total

    on_coefficients, on_deviations = np.zeros(n_coefficients), np.zeros(z.shape)
    for e in range(len(entries)):
        row, column = entries[e, 0], entries[e, 1]
        if column < n_coefficients:
            on_coefficients[column] += _dot(on_x[row], design[e])
        else:
            _add_product(on_deviations[column - n_coefficients], design[e], on_x[row])
    for i in range(n_deviations):
        for s in range(n_pieces):
            on_deviations[i, s] += 2 * weights[s] * prior_pull[i, s]
    on_z = _times(whitening, on_deviations, False)
    on_drawn = _times(whitening, on_z, True)
    on_shared = _on_shared(whitening, z, on_z, deviations, on_drawn, weights)
    for i in range(n_deviations):
        for k in range(len(split)):
            on_z[i, split[k]] += on_z[i, n_subjects + k]
        for s in range(n_subjects):
            gradient[first_z + i * n_subjects + s] = on_z[i, s]

    pair = np.empty(2)
    for j in range(n_coefficients):
        for i in range(n_deviations):
            on_coefficients[j] -= _dot(on_drawn[i], coupling[i, j])
        scaling = onwards(scales, 5 * own[j, 1])
        height, slope = log_prior(coefficients[j], scaling, own[j, 0], True, pair)
        total += height
        gradient[j] = 0.0
        for i in range(j + 1):
            gradient[i] += root[j, i] * (on_coefficients[j] + slope)

    # Σ⁻¹ = L⁻ᵀ·L⁻¹, where L is the factor with its rows scaled by the spreads.
    on_root = _product(_product(shared, on_shared), inverse.T.copy())
    on_spreads, at = -spreads, 0
    for i in range(n_deviations):
        spread = spreads[spread_of[i]]
        total -= n_subjects * np.log(spread * factor[i, i])
        on_root[i, i] += n_subjects / (spread * factor[i, i])
        later = -_dot(on_root[i], factor[i])
        on_spreads[spread_of[i]] += later
        rest = 1.0
        while at < len(pairs) and pairs[at, 0] == i:
            j, partial, shape = pairs[at, 1], partials[at], shapes[at]
            later += on_root[i, j] * factor[i, j]
            total += shape * np.log1p(-partial * partial)
            through = -on_root[i, j] * rest * (1 - partial * partial) - partial * later
            gradient[n_coefficients + n_spreads + at] = spread * through - 2 * shape * partial
            rest *= np.sqrt(1 - partial * partial)
            at += 1
    for i in range(n_spreads):
        share = 1 / (1 + np.exp(-position[n_coefficients + i]))
        total += np.log(share) - 0.5 * spreads[i] ** 2
        gradient[n_coefficients + i] = on_spreads[i] * spread_units[i] * share + 1 - share
    return total


@njit(cache=True, nogil=True, error_model="numpy")
def _likelihood(
    x: Floats, model: Ints, code: Ints, numbers: Floats, starts: Ints, free: Ints, scales: Floats
) -> tuple[Floats, Floats]:
    """Each piece's log-likelihood, and its gradient in x."""
    slots, on_x = np.zeros((x.shape[1], model[1])), np.empty(x.shape)
    for i in range(len(free)):
        for s in range(x.shape[1]):
            slots[s, free[i]], on_x[i, s], _ = constrain(x[i, s], onwards(scales, 5 * i))
    logliks, on_slots = study_loglik(model[0], code, numbers, starts, slots)
    for i in range(len(free)):
        for s in range(x.shape[1]):
            on_x[i, s] *= on_slots[s, free[i]]
    return logliks, on_x


@njit(cache=True, nogil=True, error_model="numpy")
def _join_pieces(terms: Floats, on_x: Floats, x: Floats, split: Ints, gates: Floats) -> Floats:
    """Sum each split subject's terms, weight their gradients, and return the pieces' weights."""
    weights, size = np.ones(len(terms)), len(x)
    for k in range(len(split)):
        pieces = split[k], len(terms) - len(split) + k
        for side in range(2):
            s, sign, logit = pieces[side], 1 - 2 * side, gates[k, size]
            for i in range(size):
                logit += gates[k, i] * x[i, s]
            terms[s] -= np.logaddexp(0.0, -sign * logit)
            for i in range(size):
                on_x[i, s] += sign * gates[k, i] / (1 + np.exp(sign * logit))
        both = np.logaddexp(terms[pieces[0]], terms[pieces[1]])
        for s in pieces:
            weights[s] = np.exp(terms[s] - both)
            for i in range(size):
                on_x[i, s] = weights[s] * on_x[i, s] if weights[s] else 0.0
        terms[pieces[0]] = both
    return weights


@kernel
def _correlation_factor(partials: Floats, pairs: Ints, size: int) -> Floats:
    """The Cholesky factor that has these partial correlations."""
    factor = np.eye(size)
    for at in range(len(pairs)):
        i, j = pairs[at, 0], pairs[at, 1]
        factor[i, j] = partials[at] * factor[i, i]
        factor[i, i] *= np.sqrt(1 - partials[at] ** 2)
    return factor


@kernel
def _inverse_root(factor: Floats, spreads: Floats, spread_of: Ints) -> Floats:
    inverse = np.zeros(factor.shape)
    for i in range(len(factor)):
        inverse[i, i] = 1 / spreads[spread_of[i]]
        for j in range(i + 1):
            for k in range(j, i):
                inverse[i, j] -= factor[i, k] * inverse[k, j]
            inverse[i, j] /= factor[i, i]
    return inverse


@kernel
def _whitening(precision: Floats, shared: Floats) -> tuple[Floats, Floats]:
    """Each piece's T, and its log determinant."""
    size, _, n_subjects = precision.shape
    root, inverse, total = (
        np.empty(precision.shape),
        np.zeros(precision.shape),
        np.zeros(n_subjects),
    )
    for i in range(size):
        for j in range(i + 1):
            for s in range(n_subjects):
                root[i, j, s] = precision[i, j, s] + shared[i, j]
            for k in range(j):
                for s in range(n_subjects):
                    root[i, j, s] -= root[i, k, s] * root[j, k, s]
            if j < i:
                for s in range(n_subjects):
                    root[i, j, s] *= inverse[j, j, s]
        for s in range(n_subjects):
            inverse[i, i, s] = 1 / np.sqrt(root[i, i, s])
        _add_logs(total, inverse[i, i])
        for j in range(i):
            for k in range(j, i):
                _add_product(inverse[i, j], root[i, k], inverse[k, j])
            for s in range(n_subjects):
                inverse[i, j, s] *= -inverse[i, i, s]
    return inverse, total


@kernel
def _on_shared(
    whitening: Floats,
    z: Floats,
    on_z: Floats,
    deviations: Floats,
    on_drawn: Floats,
    weights: Floats,
) -> Floats:
    """The gradient in Σ⁻¹, with its transpose added.

    A piece gives Tᵀ·(U − weight·I/2)·T − (on_drawn + weight·deviations/2)·deviationsᵀ, where U is
    the upper triangle of z·on_zᵀ with half its diagonal.
    """
    size, n_pieces = z.shape
    running, row, half = np.zeros(z.shape), np.empty(n_pieces), np.zeros((size, size))
    for k in range(size - 1, -1, -1):
        for j in range(size):
            for s in range(n_pieces):
                own = on_z[k, s] * whitening[k, j, s]
                row[s] = z[k, s] * (running[j, s] + own / 2) - weights[s] * whitening[k, j, s] / 2
                running[j, s] += own
            for i in range(k + 1):
                half[i, j] += _dot(whitening[k, i], row)
        for s in range(n_pieces):
            row[s] = on_drawn[k, s] + weights[s] * deviations[k, s] / 2
        for j in range(size):
            half[k, j] -= _dot(row, deviations[j])
    return half + half.T


@kernel
def _times(lower: Floats, vectors: Floats, transposed: bool) -> Floats:
    result = np.zeros(vectors.shape)
    for i in range(len(lower)):
        for j in range(i + 1):
            row, column = (j, i) if transposed else (i, j)
            _add_product(result[row], lower[i, j], vectors[column])
    return result


@kernel
def _product(left: Floats, right: Floats) -> Floats:
    result = np.zeros(left.shape)
    for i in range(len(left)):
        for k in range(len(left)):
            _add(result[i], left[i, k], right[k])
    return result


@njit(cache=True, nogil=True, error_model="numpy", fastmath=vector_math.EXACT_ORDER)
def _add_logs(target: Floats, values: Floats) -> None:
    for s in range(len(values)):
        target[s] += vector_math.log(values[s])


@kernel
def _add(target: Floats, scale: float, values: Floats) -> None:
    for s in range(len(target)):
        target[s] += scale * values[s]


@kernel
def _add_product(target: Floats, left: Floats, right: Floats) -> None:
    for s in range(len(target)):
        target[s] += left[s] * right[s]


@kernel
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for s in range(len(left)):
        total += left[s] * right[s]
    return total
