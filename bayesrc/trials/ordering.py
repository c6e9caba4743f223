"""Put rows in the order in which they were played, and refuse an order that is ambiguous."""

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.errors import InputError, listing
from bayesrc.trials.table import Table

_SEVERAL_COLUMNS = "If block labels repeat between phases, give the block option both columns."


def playing_order(
    table: Table, subject: Ints, block: Ints, trial: Floats | None, subjects: pd.Index
) -> Ints:
    """The permutation that sorts rows by subject, block and trial."""
    time = np.arange(len(subject)) if trial is None else trial
    order = _sort(subject, block, time)
    same_subject = _repeats(subject[order])
    same_block = same_subject & _repeats(block[order])

    if (repeated := same_block & _repeats(time[order])).any():
        raise InputError(
            f"Subject {listing(subjects[np.unique(subject[order][repeated])])} has the same trial "
            f"number twice in one block: see {table.take(order).where(repeated)}. Remove rows that "
            "are duplicates. If numbering restarts in each block, name the block column with the "
            f"block option. {_SEVERAL_COLUMNS}"
        )

    # Where a subject's trials are numbered straight through, a block must be one unbroken run.
    timeline = _sort(subject, time)
    continues = _repeats(subject[timeline])
    restarts = np.bincount(subject[timeline], continues & _repeats(time[timeline])) > 0
    runs = np.bincount(subject[timeline], ~(continues & _repeats(block[timeline])))
    n_blocks = np.bincount(subject[order], ~same_block)
    broken = ~restarts & (runs > n_blocks)

    # Nor may it come in several stretches of rows that, being in order, were not shuffled.
    listed = _sort(subject)
    stretches = np.bincount(subject[listed], ~(_repeats(subject[listed]) & _repeats(block[listed])))
    shuffled = np.bincount(subject[order], same_block & (np.diff(order, prepend=0) < 0)) > 0
    broken |= ~shuffled & (stretches > n_blocks) & (np.bincount(subject) >= 4 * stretches)
    if broken.any():
        hint = " If the rows are out of order, name the trial column." if trial is None else ""
        raise InputError(
            f"Subject {listing(subjects[broken])} returns to a block after starting another. "
            f"{_SEVERAL_COLUMNS}{hint}"
        )
    return order


def _sort(*keys: Ints | Floats) -> Ints:
    """Order by the keys, first key first. Most tables are in order already."""
    tied = np.ones(len(keys[0]) - 1, dtype=bool)
    for key in keys:
        if (tied & (key[1:] < key[:-1])).any():
            return np.lexsort(keys[::-1])
        tied &= key[1:] == key[:-1]
    return np.arange(len(keys[0]))


def _repeats(values: Ints | Floats) -> Bools:
    return np.concatenate([[False], values[1:] == values[:-1]])
