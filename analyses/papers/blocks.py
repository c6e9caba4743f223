"""A study's blocks as decision problems, and columns added to its trials."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import bayesrc as brc

type Floats = NDArray[np.float64]


def block_rows(trials: brc.Trials) -> Iterator[slice]:
    """Each block's trials."""
    starts = np.flatnonzero(np.diff(trials.block, prepend=-1))
    return map(slice, starts, [*starts[1:], len(trials)])


def decision_problem(trials: brc.Trials, rows: slice | np.ndarray) -> tuple[Floats, Floats]:
    """P(s) and Q(s, a) over all the study's states. Both papers' tasks pay 1 if correct, else 0."""
    state = trials.state[rows]
    values = np.zeros((len(trials.states), len(trials.task.actions)))
    values[state, trials.correct[rows]] = 1
    return np.bincount(state, minlength=len(values)) / len(state), values


def with_action_columns(trials: brc.Trials, pattern: str, values: Floats) -> brc.Trials:
    """The same trials with a column for each action, from values by trial and action."""
    names = [pattern.format(action=action) for action in trials.task.actions]
    table = trials.to_dataframe().assign(**dict(zip(names, values.T, strict=True)))
    return brc.read_trials(table, task=trials.task)
