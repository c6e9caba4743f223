"""When to stop simulating: the kernels of the meta-level MDP.

With two actions, a state is the gap between their means and the simulations that each has left.
Every policy here goes on while the gap is inside some boundary, and its net value is even in the
gap. So a solved state is a few Gauss-Legendre nodes between zero and the boundary, and a value at
any gap is a sum over the next state's nodes, with no grid and no interpolation.

The blinkered policy solves such a problem for each action, against a rival that is certain.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from bayesrc.arrays import Floats, Ints

STOP = -1
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_ROOT_TWO_PI = math.sqrt(2 * math.pi)
# Past this many standard deviations, the normal density is below 1e-14 of its peak.
_TAIL = 8.0


class Guide(NamedTuple):
    """The solved states that a policy looks ahead to.

    A state's nodes are `nodes[edges[state]:edges[state + 1]]`, each a gap, and the net value and
    the effort there times the node's weight. If `stride` is positive, two actions were solved
    together, and the state is `stride * left[0] + left[1]`. Otherwise each action has its own run
    of states. The myopic policy's states have no nodes.
    """

    edges: Ints
    nodes: Floats
    stride: int


@njit(cache=True, nogil=True, error_model="numpy")
def spread(precision: float, sample_precision: float) -> float:
    """The standard deviation of the change that one simulation makes to a mean."""
    return math.sqrt(sample_precision / (precision + sample_precision) / precision)


@njit(cache=True, nogil=True, error_model="numpy")
def gain(gap: float, step: float) -> float:
    """How much a change of standard deviation `step` adds to the larger of two means."""
    z = abs(gap) / step
    return step * (math.exp(-z * z / 2) / _ROOT_TWO_PI - z * math.erfc(z / math.sqrt(2)) / 2)


@njit(cache=True, nogil=True, error_model="numpy")
def look_ahead(
    guide: Guide, state: int, gap: float, step: float, cost: float
) -> tuple[float, float]:
    """The net value and the effort of simulating once, and then going on from `state`."""
    value, effort, nodes = gain(gap, step) - cost, 1.0, guide.nodes
    for node in range(guide.edges[state], guide.edges[state + 1]):
        for z in ((nodes[node, 0] - gap) / step, (nodes[node, 0] + gap) / step):
            if abs(z) < _TAIL:
                density = math.exp(-z * z / 2) / (step * _ROOT_TWO_PI)
                value += density * nodes[node, 1]
                effort += density * nodes[node, 2]
    return value, effort


@njit(cache=True, nogil=True, error_model="numpy")
def choose(
    guide: Guide, origin: Ints, mean: Floats, steps: Floats, left: Ints, cost: float
) -> tuple[int, float, float]:
    """The action to simulate, or `STOP`, with the net value and effort that the guide expects.

    `origin` is where each action's own run of states begins.
    """
    chosen, best, best_effort = STOP, 0.0, 0.0
    for action in range(len(mean)):
        rival = -np.inf
        for other in range(len(mean)):
            if other != action:
                rival = max(rival, mean[other])
        if left[action] and rival > -np.inf:
            state = origin[action] + left[action] - 1
            if guide.stride:
                state = _state_after(action, left, guide.stride)
            value, effort = look_ahead(guide, state, mean[action] - rival, steps[action], cost)
            if value > best:
                chosen, best, best_effort = action, value, effort
    return chosen, best, best_effort


@njit(cache=True, nogil=True)
def _state_after(action: int, left: Ints, stride: int) -> int:
    return stride * (left[0] - (action == 0)) + left[1] - (action == 1)


@njit(cache=True, nogil=True, error_model="numpy")
def solve_pair(
    policy: Guide,
    origin: Ints,
    optimal: bool,
    precision: Floats,
    sample_precision: Floats,
    most: Ints,
    cost: float,
    start_gap: float,
) -> tuple[Ints, Floats, float, float]:
    """Follow a policy for two actions, or with `optimal` the best one, backwards from the end.

    Returns the edges and nodes of every state, then the net value and the effort at the start.
    """
    stride = most[1] + 1
    n_states = (most[0] + 1) * stride
    edges, nodes = np.zeros(n_states + 1, np.int64), np.empty((64, 3))
    left, steps, mean = np.zeros(2, np.int64), np.empty(2), np.zeros(2)

    def follow(nodes: Floats, gap: float) -> tuple[float, float]:
        mean[0], own = gap, Guide(edges, nodes, stride)
        action, value, effort = choose(own if optimal else policy, origin, mean, steps, left, cost)
        if optimal or action == STOP:
            return value, effort
        return look_ahead(own, _state_after(action, left, stride), gap, steps[action], cost)

    for state in range(n_states):
        left[0], left[1] = divmod(state, stride)
        # Panels must resolve every step that leads into this state or out of it.
        width = np.inf
        for action in range(2):
            done, gained = most[action] - left[action], sample_precision[action]
            steps[action] = spread(precision[action] + done * gained, gained)
            if left[action]:
                width = min(width, steps[action])
            elif done:
                width = min(width, spread(precision[action] + (done - 1) * gained, gained))
        edges[state + 1] = edges[state]
        if state in (0, n_states - 1):
            continue

        inside, outside = 0.0, np.inf
        while outside - inside > 1e-7 * width:
            gap = 2 * inside + width if outside == np.inf else (inside + outside) / 2
            inside, outside = (gap, outside) if follow(nodes, gap)[1] else (inside, gap)
        n_panels = math.ceil(inside / width)
        while edges[state] + n_panels * len(_NODES) > len(nodes):
            nodes = np.concatenate((nodes, nodes))
        for panel in range(n_panels):
            for point in range(len(_NODES)):
                half, row = inside / n_panels / 2, edges[state + 1]
                gap, weight = half * (2 * panel + 1 + _NODES[point]), half * _WEIGHTS[point]
                value, effort = follow(nodes, gap)
                nodes[row, 0], nodes[row, 1], nodes[row, 2] = gap, weight * value, weight * effort
                edges[state + 1] += 1
    value, effort = follow(nodes, start_gap)
    return edges, nodes[: edges[-1]], value, effort


@njit(cache=True, nogil=True, error_model="numpy")
def deliberate(
    guide: Guide,
    origin: Ints,
    mean: Floats,
    precision: Floats,
    sample_precision: Floats,
    left: Ints,
    truth: Floats,
    cost: float,
    rng: np.random.Generator,
) -> None:
    """Simulate until the policy stops, for each row. Updates `mean`, `precision` and `left`."""
    steps = np.empty(mean.shape[1])
    for row in range(len(mean)):
        while True:
            for action in range(len(steps)):
                steps[action] = spread(precision[row, action], sample_precision[row, action])
            action, _, _ = choose(guide, origin[row], mean[row], steps, left[row], cost)
            if action == STOP:
                break
            gained = sample_precision[row, action]
            sample = truth[row, action] + rng.standard_normal() / math.sqrt(gained)
            precision[row, action] += gained
            mean[row, action] += (sample - mean[row, action]) * gained / precision[row, action]
            left[row, action] -= 1
