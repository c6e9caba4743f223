"""Backward induction over a graph of beliefs, for several values of α at once.

Each α has a lane of a vector register, so that they share one walk over the graph.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit

from bayesrc.arrays import Floats, Ints
from bayesrc.planning.beliefs import mean_rewards
from bayesrc.planning.graph import Layer
from bayesrc.planning.lanes import larger, load, pack, smaller, store
from bayesrc.planning.size import LANES


def solve(
    kinds: Ints, layers: Sequence[Layer], n_kept: Sequence[int], rewards: Floats, alphas: Floats
) -> list[Floats]:
    """Q by belief, place and α, for the first `n_kept` beliefs of each layer.

    The last of these layers is taken to have two choices left.
    """
    n_arms, widest = layers[0].beliefs.shape[1], max(len(layer.beliefs) for layer in layers)
    n_lanes = LANES if len(alphas) > 1 else 1
    q = [np.empty((count, n_arms, len(alphas))) for count in n_kept]
    pulls = kinds.sum(axis=1).astype(float)
    # Neighbouring layers take turns in two buffers.
    buffers = np.empty((2, widest, n_lanes))
    for first in range(0, len(alphas), n_lanes):
        block = alphas[first : first + n_lanes]
        lanes = np.resize(block, n_lanes)
        arms = kinds, pulls, mean_rewards(kinds, rewards, lanes)
        later = np.empty((0, n_lanes))
        for turn, (layer, wanted) in enumerate(zip(layers[::-1], q[::-1], strict=True)):
            values = buffers[turn % 2, : len(layer.beliefs)]
            kept = np.empty((len(wanted), n_arms, n_lanes))
            graph = layer.beliefs, layer.successors
            _back_up(*graph, *arms, rewards, tuple(lanes.tolist()), later, values, kept)
            wanted[..., first : first + n_lanes], later = kept[..., : len(block)], values
    return q


@njit(cache=True, nogil=True, error_model="numpy")
def _back_up(
    beliefs: Ints,
    successors: Ints,
    kinds: Ints,
    pulls: Floats,
    means: Floats,
    rewards: Floats,
    alphas: tuple[float, ...],
    later: Floats,
    values: Floats,
    kept: Floats,
) -> None:
    """Fill in one layer's values from `later`, or in closed form if that is empty."""
    n_arms, n_outcomes, alpha = beliefs.shape[1], len(rewards), pack(alphas)
    zero, move = 0.0 * alpha, 0
    lowest = zero + rewards.min()
    for belief in range(len(beliefs)):
        best = second = lowest
        for place in range(0 if len(later) else n_arms):
            mean = load(means, beliefs[belief, place], alpha)
            best, second = larger(best, mean), larger(second, smaller(best, mean))

        value = q = zero - np.inf
        for place in range(n_arms):
            kind = beliefs[belief, place]
            if place == 0 or kind != beliefs[belief, place - 1]:
                mean, weight = load(means, kind, alpha), pulls[kind] + n_outcomes * alpha
                total = zero
                if len(later):
                    for outcome in range(n_outcomes):
                        after = load(later, successors[move, outcome], alpha)
                        total = total + (kinds[kind, outcome] + alpha) * after
                    q, move = mean + total / weight, move + 1
                else:
                    # `par` is the reward that would bring this arm's mean level with its best
                    # rival's. The last choice is worth what the mean would be after the larger
                    # of `par` and the actual reward.
                    rival = best - (larger(mean, second) - second)
                    par = mean + (rival - mean) * (weight + 1)
                    for outcome in range(n_outcomes):
                        after = larger(rewards[outcome], par)
                        total = total + (kinds[kind, outcome] + alpha) * after
                    q = 2 * mean + (total - mean * weight) / (weight * (weight + 1))
                value = larger(value, q)
            if belief < len(kept):
                store(kept, belief * n_arms + place, q)
        store(values, belief, value)
