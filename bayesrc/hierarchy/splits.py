"""Where to cut the likelihood of a subject that no single normal describes.

The sampler lays the two pieces over each other, so that it has no valley to cross between modes.
"""

from dataclasses import replace

import numpy as np

from bayesrc.arrays import Floats
from bayesrc.engine.likelihood import Tapes
from bayesrc.hierarchy.approximation import Approximation, Split
from bayesrc.hierarchy.population import Population
from bayesrc.inference.density import Density, Target, log_density
from bayesrc.inference.optimise import climb

_STARTS = 6
# A mode with less mass than the largest by this many nats is left to the sampler.
_NEGLIGIBLE = 8.0


def between_modes(
    population: Population,
    tapes: Tapes,
    near: Approximation,
    subject: int,
    rng: np.random.Generator,
) -> Split | None:
    """Search for modes under the population's margins as a prior, and part the two largest."""
    bound = population.bound
    mean = population.common[subject] @ near.coefficients
    sd = np.linalg.norm(population.varying[subject] * near.spreads[population.spread_of], axis=1)
    sd = sd.clip(1e-3)
    priors = [slot.default_prior for slot in bound.slots]
    for slot, prior, at, width in zip(population.free, population.priors, mean, sd, strict=True):
        centre, scale = prior.centre + prior.scale * at, prior.scale * width
        priors[slot] = replace(prior, centre=centre, scale=scale, distribution=None)
    own = [0] * len(priors)
    density = Density(bound, Target.POSTERIOR, priors, own, log_density().address, subject, tapes)
    met = np.searchsorted(population.free, density.free)

    # Half of the starts come from the wider prior of the population's mean.
    starts = rng.normal(0, 1.5, (2 * _STARTS, density.size))
    starts[_STARTS:] = ((starts[_STARTS:] - mean[met]) / sd[met]).clip(-6, 6)
    modes = [mode for mode in climb(density, starts, 2 * _NEGLIGIBLE) if mode.converged]
    masses = np.array(
        [mode.height - np.log(mode.curvatures.clip(0.25)).sum() / 2 for mode in modes]
    )
    if len(modes) < 2 or np.diff(np.sort(masses))[-1] > _NEGLIGIBLE:
        return None
    centres, covariances = np.tile(mean, (2, 1)), np.zeros((2, len(mean), len(mean)))
    for piece, at in enumerate(np.argsort(-masses)[:2]):
        axes = sd[met, None] * modes[at].axes
        centres[piece, met] += sd[met] * modes[at].x
        covariances[piece][np.ix_(met, met)] = axes / modes[at].curvatures.clip(0.25) @ axes.T
    return _between(centres, covariances)


def across_slowest(x: Floats) -> Split | None:
    """Part a subject's draws, of shape (chain, draw, x), in the direction that mixed worst."""
    pooled = x.reshape(-1, x.shape[2])
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(pooled.T)))
    spanned = variances > 1e-10 * variances.max()
    white = (x - pooled.mean(axis=0)) @ (axes[:, spanned] / np.sqrt(variances[spanned]))
    lagged = np.einsum("cni,cnj->ij", white[:, 2:], white[:, :-2])
    along = (white @ np.linalg.eigh(lagged + lagged.T)[1][:, -1]).ravel()
    side = along > 0
    for _ in range(20):
        side = along > (along[side].mean() + along[~side].mean()) / 2
    pieces = pooled[side], pooled[~side]
    if min(map(len, pieces)) < 10:
        return None
    covariances = np.array([np.atleast_2d(np.cov(piece.T)) for piece in pieces])
    return _between(np.array([piece.mean(axis=0) for piece in pieces]), covariances)


def _between(centres: Floats, covariances: Floats) -> Split | None:
    """Fisher's discriminant, with its threshold equally many SDs from both centres."""
    gate = np.linalg.pinv(covariances.mean(axis=0), hermitian=True) @ (centres[0] - centres[1])
    if not ((variances := covariances @ gate @ gate) > 0).all():
        return None
    widths = np.sqrt(variances)
    return Split(gate, float(-(centres @ gate) @ widths[::-1] / widths.sum()), centres)
