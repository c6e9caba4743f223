"""One point of the frontier (Gershman 2020, Eq. 6 and 8), with a bound on its error.

For an action marginal q, the best policy is π(a|s) ∝ q(a)·exp(βQ(s,a)). With
c(a) = Σₛ P(s)·π(a|s)/q(a), no policy beats its β·reward − complexity by more than log max c(a).
That is the duality gap.
"""

import numpy as np
from numba import njit

from bayesrc.arrays import Floats

_MOST_ITERATIONS = 200_000
# The gap is of second order in q, so the solver aims well below any guarantee it is asked for.
_POLISHED = 1e-14
_POLISHING_ITERATIONS = 200


def solve(p_state: Floats, reward: Floats, beta: float, tolerance: float) -> tuple[Floats, Floats]:
    """The optimal policy at β, which may be 0 or infinite, and its (complexity, reward, gap)."""
    n_states, n_actions = reward.shape
    if beta == 0:
        means = p_state @ reward
        best = means >= means.max() - 1e-14 * np.abs(reward).max()
        return np.tile(best / best.sum(), (n_states, 1)), np.array([0.0, means.max(), 0.0])
    policy, point = np.empty(reward.shape), np.empty(3)
    optimise(p_state, reward, beta, tolerance, policy, point, np.empty((3, n_states + n_actions)))
    return policy, point


@njit(cache=True, nogil=True, error_model="numpy")
def optimise(
    p_state: Floats,
    reward: Floats,
    beta: float,
    tolerance: float,
    policy: Floats,
    point: Floats,
    work: Floats,
) -> None:
    """Blahut-Arimoto for β > 0, writing `policy` and `point`.

    Alone it crawls wherever an action is about to enter or leave the support. So each update is
    followed by Newton steps that move probability between the most promising action and each
    other one, and that can empty an action outright.
    """
    n_states, n_actions = reward.shape
    marginal, gain, total = work[0], work[1], work[2]
    weight = policy
    for s in range(n_states):
        best = reward[s, 0]
        for a in range(n_actions):
            best = reward[s, a] if reward[s, a] > best else best
        for a in range(n_actions):
            weight[s, a] = np.exp(beta * (reward[s, a] - best)) if reward[s, a] < best else 1.0
    for a in range(n_actions):
        marginal[a] = 1 / n_actions

    gap, polishing = np.inf, 0
    for iteration in range(_MOST_ITERATIONS + 1):
        _totals(weight, marginal, total)
        top = 0
        for a in range(n_actions):
            gain[a] = 0.0
            for s in range(n_states):
                gain[a] += p_state[s] * weight[s, a] / total[s]
            top = a if gain[a] > gain[top] else top
        gap = np.log(gain[top]) if gain[top] > 1 else 0.0
        polishing += gap <= tolerance
        done = gap <= tolerance and (gap <= _POLISHED or polishing > _POLISHING_ITERATIONS)
        if done or iteration == _MOST_ITERATIONS:
            break
        for a in range(n_actions):
            marginal[a] *= gain[a]
        _totals(weight, marginal, total)
        for a in range(n_actions):
            if a != top and marginal[a] > 0:
                _exchange(p_state, weight, marginal, total, a, top)

    complexity = earned = 0.0
    for s in range(n_states):
        for a in range(n_actions):
            ratio = weight[s, a] / total[s]
            policy[s, a] = marginal[a] * ratio
            if policy[s, a] > 0:
                complexity += p_state[s] * policy[s, a] * np.log(ratio / gain[a])
                earned += p_state[s] * policy[s, a] * reward[s, a]
    point[0], point[1], point[2] = complexity if complexity > 0 else 0.0, earned, gap


@njit(cache=True, error_model="numpy")
def _totals(weight: Floats, marginal: Floats, total: Floats) -> None:
    for s in range(weight.shape[0]):
        total[s] = 0.0
        for a in range(weight.shape[1]):
            total[s] += weight[s, a] * marginal[a]


@njit(cache=True, error_model="numpy")
def _exchange(
    p_state: Floats, weight: Floats, marginal: Floats, total: Floats, a: int, b: int
) -> None:
    """Move probability from a to b, or back, to raise Σ P(s)·log total(s)."""
    slope = curvature = lowest = highest = 0.0
    for s in range(len(p_state)):
        rate = (weight[s, b] - weight[s, a]) / total[s]
        slope += p_state[s] * rate
        curvature += p_state[s] * rate * rate
        lowest = rate if rate < lowest else lowest
        highest = rate if rate > highest else highest
    if not curvature > 0:
        return
    # Damping by the fastest-falling total keeps every total positive and the step uphill.
    moved = slope / (curvature + slope * (-lowest if slope > 0 else -highest))
    moved = marginal[a] if moved > marginal[a] else -marginal[b] if moved < -marginal[b] else moved
    marginal[a] -= moved
    marginal[b] += moved
    for s in range(len(p_state)):
        total[s] += moved * (weight[s, b] - weight[s, a])
