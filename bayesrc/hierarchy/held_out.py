"""The likelihood of a subject's block, or of all their trials, with deviations integrated out.

Importance weights between posteriors then involve the population alone, which one subject moves
little, so Pareto smoothing is far more often reliable.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import gammaln, logsumexp

from bayesrc.arrays import Floats
from bayesrc.hierarchy.approximation import Approximation
from bayesrc.hierarchy.population import Population
from bayesrc.hierarchy.variables import Draws
from bayesrc.inference.scales import Scales

_PARTICLES = 12
_DEGREES = 6


def integrated(
    population: Population,
    draws: Draws,
    nears: list[Approximation],
    subject: int,
    pointwise: Callable[[Floats], Floats],
    rng: np.random.Generator,
    include_own: bool = True,
) -> tuple[Floats, Floats]:
    """For each draw: log p(subject's trials), and by point log p(point | their other points).

    Deviations are proposed from every piece of every approximation. With the draw's own deviations
    as one of the particles, the ratio that leads away from its posterior has no bias.
    """
    count, size = draws.spreads[..., 0].size, population.n_deviations
    coefficients = draws.coefficients.reshape(count, -1)
    sd = draws.spreads.reshape(count, -1)[:, population.spread_of]
    whitening = np.linalg.inv(sd[:, :, None] * draws.factor.reshape(count, size, size))

    centres, roots, parts = [], [], []
    for near in nears:
        for piece in np.flatnonzero(near.owners == subject):
            root = np.linalg.cholesky(whitening.mT @ whitening + near.precision[piece])
            inverse = np.linalg.inv(root)
            pull = near.pull[piece] - coefficients @ near.coupling[piece].T
            centres.append(pull[:, None] @ inverse.mT @ inverse)
            roots.append(root)
            stretch = np.sqrt(_DEGREES / rng.chisquare(_DEGREES, (count, _PARTICLES, 1)))
            parts.append(
                centres[-1] + stretch * rng.normal(size=(count, _PARTICLES, size)) @ inverse
            )
    particles = np.concatenate(parts, axis=1)
    if include_own:
        replaced = rng.integers(particles.shape[1], size=count)
        particles[np.arange(count), replaced] = draws.deviations[:, :, subject].reshape(count, size)

    student = gammaln((_DEGREES + size) / 2) - gammaln(_DEGREES / 2)
    student -= size / 2 * np.log(_DEGREES * np.pi)
    proposals = [
        _log_det(root)
        - (_DEGREES + size) / 2 * np.log1p(_squares((particles - at) @ root) / _DEGREES)
        for at, root in zip(centres, roots, strict=True)
    ]
    prior = (
        _log_det(whitening) - (_squares(particles @ whitening.mT) + size * np.log(2 * np.pi)) / 2
    )
    log_weights = prior - student - logsumexp(proposals, axis=0) - np.log(_PARTICLES)

    x = (coefficients @ population.common[subject].T)[:, None]
    x = x + particles @ population.varying[subject].T
    slots = np.zeros((log_weights.size, len(population.bound.slots)))
    slots[:, population.free] = Scales(population.priors).constrain(x)[0].reshape(len(slots), -1)
    # A particle far in a tail may overflow, and has no weight in any case.
    logliks = np.nan_to_num(pointwise(slots), nan=-1e12).clip(-1e12).reshape(*x.shape[:2], -1)
    log_weights += logliks.sum(axis=2)
    whole = logsumexp(log_weights, axis=1)
    return whole, whole[:, None] - logsumexp(log_weights[..., None] - logliks, axis=1)


def _log_det(triangular: Floats) -> Floats:
    return np.log(np.diagonal(triangular, axis1=1, axis2=2)).sum(axis=1, keepdims=True)


def _squares(vectors: Floats) -> Floats:
    return np.einsum("...i,...i->...", vectors, vectors)
