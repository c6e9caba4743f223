"""Put rows in the order in which they were played, and refuse an order that is ambiguous."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.errors import InputError, listing
from bayesrc.trials.columns import Roles, role_labels
from bayesrc.trials.labels import BLANK
from bayesrc.trials.names import bare, option
from bayesrc.trials.screening import is_jspsych
from bayesrc.trials.table import Table

_SEVERAL_COLUMNS = "If block labels repeat between phases, give the block option both columns."


@dataclass(frozen=True)
class Played:
    """A table in playing order, with its subjects, blocks and trial numbers as in `Trials`."""

    table: Table
    subjects: pd.Index
    blocks: pd.Index
    subject: Ints
    block: Ints
    trial: Any


def in_playing_order(table: Table, roles: Roles, given: Collection[str]) -> Played:
    """Sort the table. `given` holds the roles whose columns the user named."""
    by_file = table.origins is not None and len(table.origins.names) > 1
    subject, subjects = role_labels(table, roles.get("subject", []), not by_file, as_typed=True)
    if (nobody := subject == BLANK).any():
        raise InputError(
            f"The column {roles['subject'][0]!r} is empty in {table.where(nobody)}. Fill it in "
            f"or, if each file is a subject, use {option('subject', 'file')}."
        )
    guessed = "subject" not in given and roles.get("subject") != ["subject"]
    if guessed and len(subjects) == len(subject) > 10:
        raise InputError(
            f"The column {roles['subject'][0]!r} differs on every row, so it does not look like "
            "the subject. Name the right one with the subject option."
        )
    block, blocks = role_labels(table, roles.get("block", []))
    time = None
    if counters := [table.numbers(name) for name in roles.get("trial", [])]:
        time = counters[0] if len(counters) == 1 else _ranks(counters)
    if guessed and bare("".join(roles.get("subject", []))) == "id":
        _refuse_ids_of_items(roles["subject"][0], subject, time)
    if time is None and "subject" not in given and is_jspsych(table):
        _refuse_merged_sessions(table, subject, block)
    try:
        order = _playing_order(table, subject, block, time, subjects)
    except InputError:
        _refuse_blocks_across_files(table, roles, subject, block, subjects)
        raise
    if time is None and "block" not in given:
        _refuse_blocks_across_files(table, roles, subject, block, subjects)

    if not isinstance(order, slice):
        table, subject, block = table.take(order), subject[order], block[order]
        time = None if time is None else time[order]
    starts = ~(_repeats(subject) & _repeats(block))
    position = np.cumsum(starts, dtype=np.int32) - 1
    if time is None or len(counters) > 1:
        trial = np.arange(len(block)) - np.flatnonzero(starts)[position] + 1
    else:
        is_whole = (time == time.round()).all() and np.abs(time).max() < 2**53
        trial = time.astype(np.int64) if is_whole else time
    return Played(table, subjects, blocks[block[starts]], subject, position, trial)


def _ranks(counters: list[Floats]) -> Floats:
    """One number that sorts as several do, first counter first."""
    order = _sort(*counters)
    ranks = np.empty(len(order))
    ranks[order] = np.cumsum(~np.all([_repeats(counter[order]) for counter in counters], axis=0))
    return ranks


def _refuse_ids_of_items(name: str, subject: Ints, time: Floats | None) -> None:
    """Subjects take turns only in a table sorted by trial, where they share trial numbers."""
    if (~_repeats(subject)).sum() > max(len(subject) / 2, 2 * (subject.max() + 1), 10) and (
        time is None or len(pd.unique(time)) == len(time)
    ):
        raise InputError(
            f"The column {name!r} changes from row to row, like the id of a stimulus. Name the "
            f"subject's column, even if it is this one: {option('subject', name)}. If all rows "
            f"are one subject, use {option('subject', '')}."
        )


def _refuse_merged_sessions(table: Table, subject: Ints, block: Ints) -> None:
    """jsPsych counts each session's screens upwards."""
    order, index = _sort(subject, block), table.numbers("trial_index", needed=False)
    together = _repeats(subject[order]) & _repeats(block[order])
    if table.origins is not None:
        together &= _repeats(table.origins.piece_of(table.rows)[order])
    if (falls := together & (np.diff(index[order], prepend=0) <= 0)).any():
        raise InputError(
            f"The column 'trial_index' does not rise in {table.take(order).where(falls)}. If "
            "another session starts there, name the subject or the block column. If the rows are "
            f"out of order, use {option('trial', 'trial_index')}. {table.contents()}"
        )


def _refuse_blocks_across_files(
    table: Table, roles: Roles, subject: Ints, block: Ints, subjects: pd.Index
) -> None:
    """Only the user knows whether learning goes on from one of a subject's files to the next."""
    if table.origins is None or len(table.origins.names) < 2:
        return
    piece, names = table.origins.piece_of(table.rows), table.origins.names
    first = pd.Series(piece).groupby([subject, block]).transform("first").to_numpy()
    if not (later := piece != first).any():
        return
    at = later.argmax()
    units = ["file", "part"] if table.origins.has_parts else ["file"]
    if "trial" in roles:
        counters = [name for name in ("session", "run") if name in table.cells] or ["run"]
        going_on = (
            "number the trials straight through, or order them by several columns, as in "
            + option("trial", [*counters, *roles["trial"]])
        )
    else:
        going_on = f"use {option('block', roles.get('block') or roles.get('subject', []))}"
    raise InputError(
        f"Subject {subjects[subject[at]]} has trials in both {names[first[at]]} and "
        f"{names[piece[at]]}. If learning restarts in each, use "
        f"{option('block', [*units, *roles.get('block', [])])}. If it goes on, {going_on}. If they "
        f"are different people, use {option('subject', units[-1])}. If one is a copy or a false "
        "start, leave it out with the files option."
    )


def _playing_order(
    table: Table, subject: Ints, block: Ints, trial: Floats | None, subjects: pd.Index
) -> Ints | slice:
    """What sorts rows by subject, block and trial."""

    def count(rows: Ints | slice, chosen: Bools) -> Ints:
        return np.bincount(subject[rows][chosen], minlength=len(subjects))

    time = np.arange(len(subject)) if trial is None else trial
    order = _order(subject, block, time)
    same_subject = _repeats(subject[order])
    same_block = same_subject & _repeats(block[order])

    if (repeated := same_block & _repeats(time[order])).any():
        rows = table.take(_sort(subject, block, time)).where(repeated)
        raise InputError(
            f"Subject {listing(subjects[np.unique(subject[order][repeated])])} has the same trial "
            f"number twice in one block: see {rows}. Remove rows that "
            "are duplicates. If numbering restarts in each block, name the block column with the "
            f"block option. {_SEVERAL_COLUMNS}"
        )

    # Where a subject's trials are numbered straight through, a block must be one unbroken run.
    timeline = _order(subject, time)
    continues = _repeats(subject[timeline])
    restarts = count(timeline, continues & _repeats(time[timeline])) > 0
    runs = count(timeline, ~(continues & _repeats(block[timeline])))
    n_blocks = count(order, ~same_block)
    broken = ~restarts & (runs > n_blocks)

    # Nor may it come in several stretches of rows that, being in order, were not shuffled.
    if not isinstance(order, slice):
        listed = _order(subject)
        stretches = count(listed, ~(_repeats(subject[listed]) & _repeats(block[listed])))
        shuffled = count(order, same_block & (np.diff(order, prepend=0) < 0)) > 0
        broken |= ~shuffled & (stretches > n_blocks) & (np.bincount(subject) >= 4 * stretches)
    if broken.any():
        hint = " If the rows are out of order, name the trial column." if trial is None else ""
        raise InputError(
            f"Subject {listing(subjects[broken])} returns to a block after starting another. "
            f"{_SEVERAL_COLUMNS}{hint}"
        )
    return order


def _sort(*keys: Ints | Floats) -> Ints:
    return np.arange(len(keys[0]))[_order(*keys)]


def _order(*keys: Ints | Floats) -> Ints | slice:
    """By the keys, first key first. Most tables are in order already, and then need no copy."""
    tied = np.ones(len(keys[0]) - 1, dtype=bool)
    for key in keys:
        if (tied & (key[1:] < key[:-1])).any():
            return np.lexsort(keys[::-1])
        tied &= key[1:] == key[:-1]
    return slice(None)


def _repeats(values: Ints | Floats) -> Bools:
    return np.concatenate([[False], values[1:] == values[:-1]])
