"""A subject's answered trials, divided into the blocks that each have a frontier."""

from collections.abc import Iterator

import numpy as np

from bayesrc.arrays import Floats, Ints
from bayesrc.information.block import Block
from bayesrc.trials.payoffs import Payoffs, contradicts
from bayesrc.trials.structure import Trials

_CURVE_POINTS = 101


def blocks_of(
    trials: Trials, expected: Payoffs, level: Ints, span: slice
) -> Iterator[tuple[Ints, Block]]:
    """Each block and its rows. A condition whose `level` changes within a block divides it."""
    answered = span.start + np.flatnonzero(trials.answered[span])
    unusable = _unusable(trials, expected, answered, level)
    unit = trials.block[answered] * np.int64(level[answered].max() + 1) + level[answered]
    order = np.argsort(unit, kind="stable")
    for rows in np.split(answered[order], np.flatnonzero(np.diff(unit[order])) + 1):
        available = None if trials.available is None else trials.available[rows]
        yield rows, Block(trials.state[rows], expected.on(rows), available, unusable)


def complexity_grid(trials: Trials) -> Floats:
    """Up to the most that any policy can cost, and denser where a frontier is steep."""
    return np.log(len(trials.task.actions)) * np.linspace(0, 1, _CURVE_POINTS) ** 2


def _unusable(trials: Trials, expected: Payoffs, answered: Ints, level: Ints) -> str:
    """Why none of a subject's blocks can have a frontier, or an empty string."""
    if len(trials.states) == 1:
        return "the task has one state, so every policy has zero complexity"
    due = expected.values[expected.index[answered], trials.action[answered]]
    rows, due = answered[~np.isnan(due)], due[~np.isnan(due)]
    groups = [level[rows], trials.block[rows], trials.state[rows]]
    if not contradicts(trials.task, due, trials.reward[rows], groups):
        return ""
    return (
        "the rewards earned are far from those that the task expects; correct the reward table, or "
        "declare the condition on which they depend"
    )
