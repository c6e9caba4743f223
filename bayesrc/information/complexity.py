"""Policy complexity from a table of counts: the mutual information of states and actions."""

import numpy as np
from scipy.special import digamma

from bayesrc.arrays import Floats, Ints

PRIOR_COUNT = 0.1


def expected_complexity(counts: Ints) -> Floats:
    """The posterior mean under a Dirichlet prior (Hutter 2002), for shape (..., state, action)."""
    n_states, n_actions = counts.shape[-2:]
    if n_states == 1:
        return np.zeros(counts.shape[:-2])

    def summed(margin: Ints, cells: int) -> Floats:
        # Counts repeat, so evaluate n·ψ(n + 1) once for each that could occur.
        low = margin.min()
        n = np.arange(low, margin.max() + 1) + cells * PRIOR_COUNT
        return (n * digamma(n + 1))[margin - low].sum(axis=-1)

    joint = summed(counts.reshape(*counts.shape[:-2], -1), 1)
    margins = summed(counts.sum(axis=-1), n_actions) + summed(counts.sum(axis=-2), n_states)
    total = counts.sum(axis=(-2, -1)) + n_states * n_actions * PRIOR_COUNT
    return np.maximum((joint - margins) / total + digamma(total + 1), 0)


def posterior_draws(counts: Ints, draws: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Draws of the joint distribution, shape (state, action, draw), and of its complexity."""
    joint = rng.standard_gamma((counts + PRIOR_COUNT)[..., None], (*counts.shape, draws))
    joint /= joint.sum(axis=(0, 1))
    if len(counts) == 1:
        return joint, np.zeros(draws)
    entropies = _entropy(joint.sum(axis=0)) + _entropy(joint.sum(axis=1))
    return joint, np.maximum(entropies - _entropy(joint.reshape(-1, draws)), 0)


def _entropy(probabilities: Floats) -> Floats:
    return -np.einsum("in,in->n", probabilities, np.log(probabilities + 1e-300))
