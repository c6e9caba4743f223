"""Backward induction over a graph of beliefs, for many values of α at once.

Each α has a lane, on the last axis. Lanes share the walk over the graph and fill the vector units.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit

from bayesrc.arrays import Floats, Ints
from bayesrc.planning.beliefs import mean_rewards
from bayesrc.planning.graph import Layer
from bayesrc.planning.size import LANES


def solve(
    kinds: Ints, layers: Sequence[Layer], n_kept: Sequence[int], rewards: Floats, alphas: Floats
) -> list[Floats]:
    """Q by belief, place and α, for the first `n_kept` beliefs of each layer.

    The last of these layers is taken to have two choices left.
    """
    n_arms, widest = layers[0].beliefs.shape[1], max(len(layer.beliefs) for layer in layers)
    q = [np.empty((count, n_arms, len(alphas))) for count in n_kept]
    # Neighbouring layers take turns in two buffers.
    buffers = np.empty((2, widest * min(LANES, len(alphas))))
    pulls = kinds.sum(axis=1).astype(float)
    for first in range(0, len(alphas), LANES):
        block = alphas[first : first + LANES].copy()
        # numba knows a tuple's length, and so compiles the loops over one lane away.
        lanes = (block[0],) if len(block) == 1 else block
        arms = kinds, pulls, mean_rewards(kinds, rewards, block)
        later = np.empty((0, len(block)))
        for turn, (layer, kept) in enumerate(zip(layers[::-1], q[::-1], strict=True)):
            values = buffers[turn % 2, : len(layer.beliefs) * len(block)].reshape(-1, len(block))
            graph = layer.beliefs, layer.successors
            _back_up(*graph, *arms, rewards, lanes, later, values, kept, first)
            later = values
    return q


@njit(cache=True, nogil=True, error_model="numpy")
def _back_up(
    beliefs: Ints,
    successors: Ints,
    kinds: Ints,
    pulls: Floats,
    means: Floats,
    rewards: Floats,
    alphas: Any,
    later: Floats,
    values: Floats,
    kept: Floats,
    first_lane: int,
) -> None:
    """Fill in one layer's values from `later`, or in closed form if that is empty."""
    n_lanes, n_arms, n_outcomes = len(alphas), beliefs.shape[1], len(rewards)
    best, second, par = np.empty(n_lanes), np.empty(n_lanes), np.empty(n_lanes)
    total, q = np.empty(n_lanes), np.empty(n_lanes)
    move = 0
    for belief in range(len(beliefs)):
        for lane in range(n_lanes):
            values[belief, lane] = best[lane] = second[lane] = -np.inf
        if not len(later):
            for place in range(n_arms):
                kind = np.uint32(beliefs[belief, place])
                for lane in range(n_lanes):
                    mean = means[kind, lane]
                    second[lane] = max(second[lane], min(best[lane], mean))
                    best[lane] = max(best[lane], mean)

        for place in range(n_arms):
            kind = np.uint32(beliefs[belief, place])
            n_pulls = pulls[kind]
            if place and kind == beliefs[belief, place - 1]:
                pass
            elif len(later):
                for lane in range(n_lanes):
                    total[lane] = 0.0
                for outcome in range(n_outcomes):
                    count, after = kinds[kind, outcome], np.uint32(successors[move, outcome])
                    for lane in range(n_lanes):
                        total[lane] += (count + alphas[lane]) * later[after, lane]
                for lane in range(n_lanes):
                    weight = n_pulls + n_outcomes * alphas[lane]
                    q[lane] = means[kind, lane] + total[lane] / weight
                    values[belief, lane] = max(values[belief, lane], q[lane])
                move += 1
            else:
                # `par` is the reward that would bring this arm's mean level with its best
                # rival's. The last choice is worth what the mean would be after the larger of
                # `par` and the actual reward.
                for lane in range(n_lanes):
                    mean, weight = means[kind, lane], n_pulls + n_outcomes * alphas[lane]
                    leader, runner_up = best[lane], second[lane]
                    rival = runner_up if mean == leader else leader
                    par[lane], total[lane] = (rival - mean) * (weight + 1) + mean, 0.0
                for outcome in range(n_outcomes):
                    count, reward = kinds[kind, outcome], rewards[outcome]
                    for lane in range(n_lanes):
                        total[lane] += (count + alphas[lane]) * max(reward, par[lane])
                for lane in range(n_lanes):
                    mean, weight = means[kind, lane], n_pulls + n_outcomes * alphas[lane]
                    q[lane] = 2 * mean + (total[lane] - mean * weight) / (weight * (weight + 1))
                    values[belief, lane] = max(values[belief, lane], q[lane])
            if belief < len(kept):
                for lane in range(n_lanes):
                    kept[belief, place, first_lane + lane] = q[lane]
