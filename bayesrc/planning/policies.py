"""The myopic, blinkered and optimal meta-level policies, on arrays with actions last."""

from functools import lru_cache
from typing import Literal

import numpy as np

from bayesrc.arrays import Floats, Ints
from bayesrc.errors import InputError
from bayesrc.planning import stopping
from bayesrc.planning.inputs import require_option
from bayesrc.planning.stopping import Guide

type Policy = Literal["myopic", "blinkered", "optimal"]
POLICIES = "myopic", "blinkered", "optimal"

_MOST_STATES = 1_000_000
# Pairs of nodes to be weighed against each other, by a generous estimate.
_MOST_WORK = 1e10


def most_simulations(precision: Floats, sample_precision: Floats, cost: float) -> Ints:
    """How often an action can be simulated before no further simulation can repay its cost.

    A simulation adds at most s/√(2π), where s is the spread of the change in the mean, and s
    shrinks with each one. Precision grows to the point where that equals the cost.
    """
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        ratio = 2 / (np.pi * cost * cost * sample_precision)
        needed = ratio / (np.sqrt(1 + ratio) + 1) / 2 - precision / sample_precision
    if not (needed < 2**62).all():
        raise InputError(f"A cost of {cost:g} is too small for the simulations to be counted.")
    return np.ceil(np.maximum(needed, 0)).astype(np.int64)


def prepare(
    policy: Policy, precision: Floats, sample_precision: Floats, cost: float
) -> tuple[Guide, Ints, Ints]:
    """A policy's guide, and for each action its origin in it and its most simulations."""
    require_option("policy", policy, POLICIES)
    most = most_simulations(precision, sample_precision, cost)
    origin = np.zeros_like(most)
    if policy == "optimal":
        edges, nodes, _, _ = solve_pair(policy, precision, sample_precision, cost)
        return Guide(edges, nodes, int(most[1]) + 1), origin, most
    _require_states(int(most.max()), cost)
    if policy == "myopic":
        return _without_nodes(int(most.max())), origin, most

    pairs = np.stack([precision.ravel(), sample_precision.ravel()], axis=1)
    distinct, which = np.unique(pairs, axis=0, return_inverse=True)
    alone = [_against_certain_rival(*pair, cost) for pair in distinct.tolist()]
    sizes = [np.diff(edges) for edges, _ in alone]
    edges = np.cumsum(np.concatenate([[0], *sizes]))
    origin = np.cumsum([0, *map(len, sizes)])[which].reshape(most.shape)
    return Guide(edges, np.concatenate([nodes for _, nodes in alone]), 0), origin, most


def solve_pair(
    policy: Policy, precision: Floats, sample_precision: Floats, cost: float, gap: float = 0.0
) -> tuple[Ints, Floats, float, float]:
    """The states of a policy for two actions, and its net value and effort from this gap."""
    if precision.shape != (2,):
        raise InputError(
            f"The optimal policy and exact evaluation need two actions, not {precision.shape[-1]}. "
            "Simulate the blinkered or the myopic policy instead."
        )
    most = most_simulations(precision, sample_precision, cost)
    _require_pair(precision, sample_precision, most, cost)
    optimal = policy == "optimal"
    guide, origin, _ = prepare("myopic" if optimal else policy, precision, sample_precision, cost)
    return stopping.solve_pair(guide, origin, optimal, precision, sample_precision, most, cost, gap)


def deliberate(
    policy: Policy,
    mean: Floats,
    precision: Floats,
    sample_precision: Floats,
    truth: Floats,
    cost: float,
    rng: np.random.Generator,
) -> tuple[Floats, Ints]:
    """For each row of `truth`, the means on stopping and each action's number of simulations."""
    guide, origin, most = prepare(policy, precision, sample_precision, cost)
    origin, left = (np.broadcast_to(array, truth.shape).copy() for array in (origin, most))
    mean, precision, sample_precision = (
        np.broadcast_to(array, truth.shape).copy() for array in (mean, precision, sample_precision)
    )
    stopping.deliberate(guide, origin, mean, precision, sample_precision, left, truth, cost, rng)
    return mean, most - left


def _without_nodes(n_states: int) -> Guide:
    return Guide(np.zeros(n_states + 1, np.int64), np.empty((0, 3)), 0)


@lru_cache(maxsize=4096)
def _against_certain_rival(
    precision: float, sample_precision: float, cost: float
) -> tuple[Ints, Floats]:
    pair = np.array([precision, np.inf]), np.full(2, sample_precision)
    return solve_pair("optimal", *pair, cost)[:2]


def _require_pair(precision: Floats, sample_precision: Floats, most: Ints, cost: float) -> None:
    _require_states((int(most[0]) + 1) * (int(most[1]) + 1), cost)
    variance, finest = np.zeros(1), np.full(1, np.inf)
    for prior, gained, n in zip(precision, sample_precision, most, strict=True):
        if n:
            precisions = prior + gained * np.arange(n + 1)
            variance = np.add.outer(variance, 1 / precisions)
            finest = np.minimum.outer(finest, gained / (precisions + gained) / precisions)
    # The boundary is within about two standard deviations, and each step of it takes 8 nodes.
    if 16**2 * (variance / finest).sum() > _MOST_WORK:
        _refuse(cost)


def _require_states(n_states: int, cost: float) -> None:
    if n_states > _MOST_STATES:
        _refuse(cost)


def _refuse(cost: float) -> None:
    raise InputError(
        f"The meta-level problem is too large: at a cost of {cost:g}, too many simulations could "
        "be worth making. Raise the cost, or simulate a simpler policy."
    )
