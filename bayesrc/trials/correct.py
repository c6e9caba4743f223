"""The column of best actions, which lab files easily confuse with accuracy."""

from collections.abc import Collection, Sequence
from typing import Any

import pandas as pd

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.errors import InputError, listing
from bayesrc.trials import limits
from bayesrc.trials.labels import BLANK, match, take_codes
from bayesrc.trials.names import usual_columns
from bayesrc.trials.table import Table

_REMEDY = "It must name the best action, not say whether the choice was right."


def find_correct(
    table: Table,
    given: str | None,
    taken: Collection[str],
    situation: Ints,
    action: Ints,
    reward: Floats,
    actions: Sequence[Any],
) -> tuple[Ints | None, str | None, list[str]]:
    """The best actions, their column, and a note on each likely column that does not hold them."""
    if given == "":
        return None, None, []
    usual = usual_columns("correct", [name for name in table.cells if name not in taken])
    notes: list[str] = []
    for name in [name for group in usual for name in group] if given is None else [given]:
        try:
            column = table.require(name, "correct")
            return _read_correct(table, column, situation, action, reward, actions), column, notes
        except InputError as error:
            if given is not None:
                raise
            notes.append(f"{name!r} is kept as a covariate. {error}")
    return None, None, notes


def _read_correct(
    table: Table, column: str, situation: Ints, action: Ints, reward: Floats, actions: Sequence[Any]
) -> Ints:
    """The code of each trial's best action. `situation` is a code for each state in each block."""
    answered = action != BLANK
    codes, labels = table.labels(column, answered, limits.MOST_ACTIONS)
    correct = take_codes(match(labels, actions), codes)
    if (faulty := answered & (correct == BLANK)).any():
        raise InputError(
            f"The column {column!r} has {str(labels[codes[faulty][0]])!r} in "
            f"{table.where(faulty)}, which is not an action ({listing(actions)}). {_REMEDY}"
        )

    named, paid, situation = correct[answered], reward[answered], situation[answered]
    agrees = named == action[answered]
    # With two values, accuracy can pass for an action. It changes where the best action would
    # not, and explains the rewards better than agreeing with it does.
    if len(pd.unique(named)) == 2 and _changes(named, situation):
        follows_reward = _explained(paid, named == named[0]) > _explained(paid, agrees)
        if follows_reward or (agrees.any() > agrees.all() and not _changes(agrees, situation)):
            raise InputError(f"The column {column!r} behaves like accuracy. {_REMEDY}")
    if _explained(paid, agrees) > 10 * paid.var() > 0 and paid[agrees].mean() < paid.mean():
        raise InputError(
            f"The actions in the column {column!r} pay less than the others. {_REMEDY}"
        )
    return correct


def _changes(values: Ints | Bools, situation: Ints) -> bool:
    return bool((pd.Series(values).groupby(situation).transform("first") != values).any())


def _explained(values: Floats, split: Bools) -> float:
    """The sum of squares between the two sides of a split."""
    sides = (values[split], values[~split])
    return float(sum(len(side) * (side.mean() - values.mean()) ** 2 for side in sides if len(side)))
