"""`read_trials`: from a table to validated trials."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.errors import InputError, counted, listing
from bayesrc.trials import games, payoffs
from bayesrc.trials.correct import read_correct
from bayesrc.trials.declaring import DeclaredRewards
from bayesrc.trials.labels import BLANK, as_list, encode, hashable, label_key
from bayesrc.trials.offers import Offers, availability, read_offers
from bayesrc.trials.ordering import playing_order
from bayesrc.trials.responses import read_actions
from bayesrc.trials.structure import Trials
from bayesrc.trials.table import Source, Table
from bayesrc.trials.task import Task

_WITHOUT = {
    "subject": "No subject column: all rows are one subject.",
    "block": "No block column: each subject has one block.",
    "state": "No state column: every trial has the same state.",
    "trial": "No trial column: trials are in the order of the rows.",
}


def read_trials(
    source: Source,
    *,
    subject: str | None = None,
    block: str | Sequence[str] | None = None,
    trial: str | None = None,
    state: str | None = None,
    action: str | None = None,
    reward: str | None = None,
    correct: str | None = None,
    available: Offers | None = None,
    missed: Iterable[Any] = (),
    subject_covariates: Source | None = None,
    actions: Iterable[Any] | None = None,
    outcomes: Iterable[float] | None = None,
    reward_range: tuple[float, float] | None = None,
    reward_table: payoffs.RewardTable | None = None,
    correct_pays: tuple[float, float] | None = None,
    condition: str | None = None,
    practised: bool = False,
    horizon: int | None = None,
    visible: Literal["one_new"] | None = None,
    task: Task | None = None,
) -> Trials:
    """Read one row a trial from a CSV file or a DataFrame.

    Parameters
    ----------
    source
        A path or a DataFrame.
    subject, block, trial, state, action, reward
        Column names, where they are not the usual ones. Only an action and a reward are
        required. Learning restarts in each block, which several columns may define together.
    correct
        The column that names the best action.
    available
        The actions on offer: one or more columns of labels (several in a cell as "A|B"), or a
        dict from each action to a column of 0 and 1.
    missed
        Codes in the action column that mean no response. An empty cell needs no declaring.
    subject_covariates
        A second table with a row for each subject.
    actions, outcomes, reward_range
        The task's actions, the values a reward can take, and their limits. By default, those seen.
    reward_table
        Expected rewards, with a row for each state and a column for each action: a DataFrame, a
        dict of rows, or a CSV file with the states in its first column.
    correct_pays
        The mean reward of a correct and of an incorrect choice. By default, as observed.
    condition
        The covariate that the task varies, such as set size.
    practised
        Whether subjects knew the rewards from the start.
    horizon
        The number of choices in a bandit game, if subjects knew it.
    visible
        "one_new" if the screen showed the arms tried in the game and one more, in the order of the
        actions. It is recognised without this if a column gives the available actions.
    task
        The task of trials read earlier, in place of the nine options above.

    Raises
    ------
    InputError
        If the table is faulty or ambiguous. The message names the rows and the remedy.
    """
    declarations = actions, outcomes, reward_range, reward_table, correct_pays, condition
    if task is not None:
        if practised or any(option is not None for option in (*declarations, horizon, visible)):
            raise InputError("Give either task, or the options that declare a task, not both.")
        actions, outcomes, reward_range = task.actions, task.outcomes, task.reward_range

    table = Table.load(source)
    block_columns = [] if block is None else as_list(block)
    given = {"subject": subject, "block": next(iter(block_columns), None), "trial": trial}
    given |= {"state": state, "action": action, "reward": reward, "correct": correct}
    names = _find_columns(table, given)
    block_columns = [table.require(name, "block") for name in block_columns or _of(names, "block")]
    table, notes = _trial_rows(table, names, blanks_declared="" in map(label_key, as_list(missed)))

    subject_codes, subjects = _labels(table, names.get("subject"), as_typed=True)
    if subject is None and len(subjects) == len(table.rows) > 10:
        raise InputError(
            f"The column {names['subject']!r} differs on every row, so it does not look like the "
            "subject. Name the right one with the subject option."
        )
    block_codes, block_labels = _blocks(table, block_columns)
    number = table.numbers(names["trial"]) if "trial" in names else None
    order = playing_order(table, subject_codes, block_codes, number, subjects)
    table, subject_codes, block_codes = table.take(order), subject_codes[order], block_codes[order]
    starts = (np.diff(subject_codes, prepend=-1) != 0) | (np.diff(block_codes, prepend=-1) != 0)
    block_index = np.cumsum(starts, dtype=np.int32) - 1

    if available is None:
        available = table.find("available", None, list(names.values()))
    offers = {} if available is None else read_offers(table, available)
    action_codes, action_labels = read_actions(
        table,
        names["action"],
        table.numbers(names["reward"], needed=False),
        None if actions is None else as_list(actions),
        as_list(missed),
        also_named=list(offers),
    )
    answered = action_codes != BLANK
    if (unpaid := answered & table.blank(names["reward"])).any():
        raise InputError(
            f"The column {names['reward']!r} is empty in {table.where(unpaid)}, where there is a "
            "choice. Fill in the reward if there was one. Trials with no feedback are unsupported."
        )
    rewards = np.where(answered, table.numbers(names["reward"], needed=answered), np.nan)
    declared = DeclaredRewards(outcomes, reward_range, reward_table, correct_pays)
    declared.check(table, rewards)
    state_codes, states = _labels(table, names.get("state"), needed=answered)

    best = None
    if "correct" in names:
        try:
            situation = block_index * np.int64(len(states)) + state_codes
            best = read_correct(
                table, names["correct"], situation, action_codes, rewards, action_labels
            )
        except InputError as error:
            if correct is not None:
                raise
            notes.append(f"{names.pop('correct')!r} is kept as a covariate. {error}")

    roles = {name: role for role, name in names.items()}
    if len(block_columns) > 1:
        del roles[block_columns[0]]
    taken = [*roles, *([available] if isinstance(available, str) else [])]
    covariates = pd.DataFrame(
        {name: table.covariate(name) for name in table.cells if name not in taken},
        index=table.cells.index,
    )
    trials = Trials(
        # What the task says of rewards is settled below, from the trials themselves.
        task=Task(action_labels, (0, 0), None, "block", condition=condition, practised=practised),
        subjects=subjects,
        blocks=block_labels[block_codes[starts]],
        states=states,
        subject=subject_codes,
        block=block_index,
        state=state_codes,
        action=action_codes,
        reward=rewards,
        trial=_trial_numbers(None if number is None else number[order], starts, block_index),
        row=table.rows,
        available=availability(table, offers, action_codes, action_labels) if offers else None,
        correct=best,
        covariates=covariates,
        columns=roles,
        notes=(_columns_note(names, block_columns), *notes),
    )
    if subject_covariates is not None:
        trials = _join_subjects(trials, Table.load(subject_covariates), names.get("subject"))
    if task is None:
        if visible not in (None, "one_new"):
            raise InputError(f"visible must be 'one_new' or None, not {visible!r}.")
        shown = visible or ("one_new" if games.shows_one_new(trials) else None)
        task = declared.complete(trials, actions_declared=actions is not None)
        task = replace(task, horizon=horizon, visible=shown or "all")
    elif task.reward_source == "correct" and best is None:
        raise InputError("The task takes its rewards from a correct column. Name it.")
    trials = replace(trials, task=task)
    if task.horizon is not None:
        trials = replace(trials, notes=(*trials.notes, *games.horizon_notes(trials, task.horizon)))
    if task.visible == "one_new":
        note = "Each trial offered the arms tried in its game, and one more."
        trials = replace(
            trials, available=games.one_new_offers(trials), notes=(*trials.notes, note)
        )
    if task.condition is not None:
        trials.levels(task.condition)
    return trials


def _find_columns(table: Table, given: dict[str, str | None]) -> dict[str, str]:
    taken = [name for name in given.values() if name is not None]
    found = {role: table.find(role, name, taken) for role, name in given.items()}
    names = {role: name for role, name in found.items() if name is not None}
    for role in ("action", "reward"):
        if role not in names:
            raise InputError(
                f"Found no {role} column. Name it with the {role} option. {table.contents()}"
            )
    for outcome in ("action", "reward"):
        for role, name in names.items():
            if name == names[outcome] and role != outcome:
                raise InputError(
                    f"The column {name!r} cannot be both the {outcome} and the {role}."
                )
    return names


def _trial_rows(
    table: Table, names: dict[str, str], blanks_declared: bool
) -> tuple[Table, list[str]]:
    """Leave out rows, such as instructions, that show no sign of being a trial."""
    marker = next((role for role in ("state", "trial", "block", "subject") if role in names), None)
    empty = table.blank(names["action"]) & table.blank(names["reward"])
    if marker is None:
        empty &= table.file is not None and _ends(empty)
    elif empty.any():
        shown = hashable(table.cells[names[marker]])
        unanswered = empty & ~shown.isin(shown[~empty].dropna()).to_numpy()
        empty = unanswered & table.blank(names[marker])
        # Instructions are often logged as stimuli, and look just like a miss on a rare one.
        doubtful = unanswered & ~empty
        if marker == "state" and "trial" not in names and not blanks_declared and doubtful.any():
            raise InputError(
                f"The state {str(shown[doubtful].iloc[0])[:40]!r} is never answered: see "
                f"{table.where(doubtful)}. If such rows are instructions or feedback, remove them, "
                "or name a state column that is empty there. If they are missed trials, name the "
                "trial column, or declare missed=[''] (--missed='')."
            )
    if empty.all():
        raise InputError(f"{table.file or 'The table'} holds no trials.")
    notes = [note for role, note in _WITHOUT.items() if role not in names]
    if not empty.any():
        return table, notes
    notes.append(
        f"Left out {counted(int(empty.sum()), 'row')} with no {f'{marker}, ' if marker else ''}"
        f"action or reward: {table.where(empty)}."
    )
    return table.take(~empty), notes


def _ends(empty: Bools) -> Bools:
    """The unbroken run of empty rows at the end of a file."""
    return np.logical_and.accumulate(empty[::-1])[::-1]


def _labels(table: Table, name: str | None, **how: Any) -> tuple[Ints, pd.Index]:
    if name is None:
        return np.zeros(len(table.rows), np.int32), pd.Index([1])
    return table.labels(name, **how)


def _blocks(table: Table, columns: list[str]) -> tuple[Ints, pd.Index]:
    if len(columns) < 2:
        return _labels(table, next(iter(columns), None))
    parts = [table.labels(name) for name in columns]
    combinations, codes = np.unique([codes for codes, _ in parts], axis=1, return_inverse=True)
    labels = [labels[at].astype(str) for (_, labels), at in zip(parts, combinations, strict=True)]
    return codes, pd.Index(["/".join(part) for part in zip(*labels, strict=True)], dtype=object)


def _trial_numbers(given: Floats | None, starts: Bools, block: Ints) -> Any:
    if given is None:
        return np.arange(len(block)) - np.flatnonzero(starts)[block] + 1
    return given.astype(np.int64) if (given == given.round()).all() else given


def _join_subjects(trials: Trials, table: Table, subject_column: str | None) -> Trials:
    """Add a table of subjects' covariates, matched by label."""
    key = subject_column if subject_column in table.cells else table.find("subject", None)
    if key is None:
        raise InputError(f"The subjects' covariates need a subject column. {table.contents()}")
    codes, labels = encode(table.cells[key], as_typed=True)
    listed = np.append(trials.subject_positions(labels), BLANK)[codes]
    times = np.bincount(listed[listed != BLANK], minlength=len(trials.subjects))
    if (times != 1).any():
        raise InputError(
            "The subjects' covariates need exactly one row for subject "
            f"{listing(trials.subjects[times != 1])}."
        )
    names = [name for name in table.cells if name != key]
    if clashing := [name for name in names if name in {*trials.covariates, *trials.columns}]:
        raise InputError(f"Both tables have the column {listing(clashing)}. Rename or drop one.")
    rows = np.argsort(listed)[(listed == BLANK).sum() :][trials.subject]
    added = {name: table.covariate(name).iloc[rows].reset_index(drop=True) for name in names}
    return replace(trials, covariates=pd.DataFrame({**trials.covariates, **added}))


def _columns_note(names: dict[str, str], block_columns: list[str]) -> str:
    taken = {role: block_columns if role == "block" else [name] for role, name in names.items()}
    pairs = (
        role if columns == [role] else f"{role} = {' + '.join(columns)}"
        for role, columns in taken.items()
    )
    return f"Columns: {', '.join(pairs)}."


def _of(names: dict[str, str], role: str) -> list[str]:
    return [names[role]] if role in names else []
