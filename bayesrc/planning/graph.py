"""The beliefs that planning can reach, and which follows which. None of it depends on α.

An arm's *kind* is the number given to its vector of counts. Arms are interchangeable, so a
canonical belief is a row of kinds in ascending order.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numba import njit

from bayesrc.arrays import Bools, Ints
from bayesrc.planning.rows import RowIndex
from bayesrc.planning.size import require_search

UNTRIED = 0
# Successors are made this many integers at a time, to bound the scratch memory.
_BLOCK = 1 << 20


@dataclass(frozen=True)
class Layer:
    """The beliefs with some number of choices left.

    `successors` has a row for each true entry of `moves(beliefs)` and a column for each outcome,
    and holds positions in the next layer. The last layer, with two choices left, has none.
    """

    beliefs: Ints
    successors: Ints


@dataclass(frozen=True)
class Graph:
    """The counts of each kind of arm, and the layers from the most choices left down to two."""

    kinds: RowIndex
    layers: list[Layer]


def moves(beliefs: Ints) -> Bools:
    """The first arm of each kind in each belief. Pulling another of that kind is the same."""
    first = np.ones(beliefs.shape, bool)
    first[:, 1:] = beliefs[:, 1:] != beliefs[:, :-1]
    return first


def canonical(kind: Ints) -> tuple[Ints, Ints]:
    """Rows of kinds in canonical order, and the place that each arm takes there."""
    order = np.argsort(kind, axis=-1)
    return np.take_along_axis(kind, order, -1), np.argsort(order, axis=-1)


def build_graph(counts: Ints, depth: Ints) -> tuple[Graph, Ints, Ints]:
    """The graph below these beliefs, and for each its position in its layer and its arms' places.

    Every depth is at least 2. The given beliefs come first in their layers.
    """
    _, n_arms, n_outcomes = counts.shape
    kinds = RowIndex(n_outcomes)
    kinds.add(np.zeros((1, n_outcomes), np.int32))
    roots, places = canonical(kinds.add(counts))
    positions = np.empty(len(roots), np.int32)

    def start_layer(choices_left: int) -> RowIndex:
        index, here = RowIndex(n_arms), depth == choices_left
        positions[here] = index.add(roots[here])
        return index

    layers, index = [], start_layer(int(depth.max()))
    for choices_left in range(depth.max() - 1, 1, -1):
        beliefs, index = index.rows.copy(), start_layer(choices_left)
        layers.append(Layer(beliefs, _expand(beliefs, _kinds_after(beliefs, kinds), index)))
    layers.append(Layer(index.rows.copy(), np.empty((0, n_outcomes), np.int32)))
    return Graph(kinds, layers), positions, places


def new_game_graph(n_arms: int, n_outcomes: int, horizon: int) -> Graph:
    """The graph of a whole game. Layer n holds every belief after n pulls."""
    require_search(n_arms, n_arms, n_outcomes, horizon)
    return build_graph(np.zeros((1, n_arms, n_outcomes), np.int32), np.array([horizon]))[0]


game_graph = lru_cache(maxsize=2)(new_game_graph)


def _kinds_after(beliefs: Ints, kinds: RowIndex) -> Ints:
    """What each kind in these beliefs becomes after each outcome."""
    counts = kinds.rows
    after, outcomes = np.empty_like(counts), np.eye(counts.shape[1], dtype=np.int32)
    present = np.flatnonzero(np.bincount(beliefs.ravel()))
    for block in _blocks(present, outcomes.size):
        after[block] = kinds.add(counts[block, None] + outcomes)
    return after


def _expand(beliefs: Ints, kinds_after: Ints, following: RowIndex) -> Ints:
    n_arms, n_outcomes = beliefs.shape[1], kinds_after.shape[1]
    successors = []
    for block in _blocks(beliefs, n_arms * n_arms * n_outcomes):
        is_move = moves(block)
        updated = np.empty((is_move.sum(), n_outcomes, n_arms), np.int32)
        _update(block, is_move, kinds_after, updated)
        successors.append(following.add(updated))
    return np.concatenate(successors)


def _blocks(array: Ints, scratch_per_entry: int) -> list[Ints]:
    step = max(_BLOCK // scratch_per_entry, 1)
    return [array[start : start + step] for start in range(0, len(array), step)]


@njit(cache=True, nogil=True)
def _update(beliefs: Ints, is_move: Bools, kinds_after: Ints, updated: Ints) -> None:
    """Write the canonical belief after each move and outcome."""
    n_arms, move = beliefs.shape[1], 0
    for belief in range(len(beliefs)):
        for pulled in range(n_arms):
            if not is_move[belief, pulled]:
                continue
            for outcome in range(kinds_after.shape[1]):
                # The other arms are in order already, so one pass merges the new kind in.
                held = kinds_after[beliefs[belief, pulled], outcome]
                for place in range(n_arms - 1):
                    other = beliefs[belief, place + (place >= pulled)]
                    updated[move, outcome, place], held = min(held, other), max(held, other)
                updated[move, outcome, n_arms - 1] = held
            move += 1
