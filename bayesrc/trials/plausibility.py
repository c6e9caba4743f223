"""Refuse a column that reads without fault, but cannot be what it was taken for."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.errors import InputError
from bayesrc.trials import limits
from bayesrc.trials.columns import role_labels
from bayesrc.trials.labels import BLANK, hashable
from bayesrc.trials.names import option
from bayesrc.trials.table import Table

_TIME = re.compile(r"(.*[._ ])?(rt|(reaction|response)[._ ]?time|latency)([._ ]?(ms|s))?", re.I)
_FEW_STATES = 20
# With fewer switches of choice than this, a reward can stay the same by chance.
_FEWEST_SWITCHES = 30
_SHORTEST_STRETCH = 10


def read_states(
    table: Table, columns: Sequence[str], answered: Bools, block: Ints, declared: bool
) -> tuple[Ints, pd.Index]:
    """The states' codes and labels, unless they are measurements.

    `declared` says that the task lists its states, so that only the limits apply.
    """

    def refusal(count: int, fault: str) -> InputError:
        return InputError(
            f"The state column {' + '.join(map(repr, columns))} has {count:,} different values, "
            f"{fault}. A state is a stimulus that is seen many times. Name another column with "
            f"the state option, put this one into bins, or do without: {option('state', '')}."
        )

    for name in () if declared else filter(_TIME.fullmatch, columns):
        if (count := hashable(table.cells[name]).nunique()) > _FEW_STATES:
            raise refusal(count, "and is named like a reaction time")
    state, states = role_labels(table, columns, answered, most=limits.MOST_STATES)
    if len(states) <= _FEW_STATES:
        return state, states

    shown = state != BLANK
    cell, cells = pd.factorize(block[shown] * np.int64(len(states)) + state[shown])
    in_block = int(np.bincount(cells // len(states)).max())
    if in_block > limits.MOST_STATES_IN_BLOCK:
        limit = limits.MOST_STATES_IN_BLOCK
        raise refusal(len(states), f"{in_block:,} in one block, where the limit is {limit:,}")
    if declared or in_block <= _FEW_STATES:
        return state, states
    visits, lone = np.bincount(state[shown]), (np.bincount(cell) == 1).mean()
    if states.dtype != object or states.str.fullmatch(r"[-0-9.,e]+").all():
        # Numbered stimuli are shown about equally often, even if only once in a block.
        balanced = 1 < visits.min() >= visits.max() / 2
        if not balanced and lone > (0.2 if in_block > 10 * _FEW_STATES else 0.5):
            raise refusal(len(states), "many of which never come back, like reaction times")
    elif (visits == 1).sum() > len(cell) / 2:
        raise refusal(len(states), "most of which never come back")
    return state, states


def check_guessed_reward(
    table: Table, name: str, reward: Floats, action: Ints, situation: Ints
) -> None:
    """Refuse a column such as "outcome" that describes the condition, whatever was chosen."""
    answered = action != BLANK
    reward, action, situation = reward[answered], action[answered], situation[answered]
    changes = np.flatnonzero(np.diff(reward))
    if not len(changes):
        return
    if np.diff(changes, prepend=-1, append=len(reward) - 1).min() < _SHORTEST_STRETCH:
        order = np.argsort(situation, kind="stable")
        reward, action, situation = reward[order], action[order], situation[order]
        if ((np.diff(situation) == 0) & (np.diff(reward) != 0)).any():
            return
    alike = (np.diff(situation) == 0) & (np.diff(reward) == 0)
    if (alike & (np.diff(action) != 0)).sum() >= _FEWEST_SWITCHES:
        raise InputError(
            f"The column {name!r} stays the same whatever is chosen, so it looks like a condition "
            f"and not the reward. Name the reward's column, even if it is this one: "
            f"{option('reward', name)}. {table.contents()}"
        )
