"""`read_trials`: from a table to validated trials."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Literal

import numpy as np

from bayesrc.errors import InputError
from bayesrc.trials import games, payoffs, plausibility
from bayesrc.trials.columns import roles_note, taken, usual_column
from bayesrc.trials.correct import find_correct
from bayesrc.trials.covariates import join_subjects, read_covariates
from bayesrc.trials.declaring import DeclaredRewards
from bayesrc.trials.labels import BLANK, as_list, label_key
from bayesrc.trials.loading import left_out_rows, load
from bayesrc.trials.names import Wanted, bare
from bayesrc.trials.offers import Offers, availability, read_offers
from bayesrc.trials.ordering import in_playing_order
from bayesrc.trials.responses import read_responses
from bayesrc.trials.structure import Trials
from bayesrc.trials.table import Source, Table, as_path
from bayesrc.trials.task import Task

type Columns = str | Sequence[str]


def read_trials(
    source: Source,
    *,
    subject: str | None = None,
    block: Columns | None = None,
    trial: Columns | None = None,
    state: Columns | None = None,
    action: str | None = None,
    reward: str | None = None,
    correct: str | None = None,
    available: Offers | None = None,
    missed: Iterable[Any] = (),
    rows: str | Sequence[str] = (),
    files: str | Sequence[str] = (),
    sheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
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
    """Read one row a trial from a file, a folder or a DataFrame.

    Parameters
    ----------
    source
        A DataFrame, or the path of delimited text, a workbook, Parquet, JSON, JSON Lines or MATLAB
        data, or of a folder or zip archive of these.
    subject, block, trial, state, action, reward
        Column names, where they are not the usual ones. Only an action and a reward are
        required. Learning restarts in each block. Several columns may together give the block, the
        state or the order of trials. "" keeps a column with a usual name from being taken.
    correct
        The column that names the best action.
    available
        The actions on offer: one or more columns of labels (several in a cell as "A|B"), or a
        dict from each action to a column of 0 and 1.
    missed
        Codes in the action column that mean no response. An empty cell needs no declaring.
    rows
        Conditions that a row must all meet, such as "phase = learning", "subject != 3|17" or
        "block > 1".
    files
        Patterns for the files of a folder, such as "*.csv". In "{subject}_run{block}.csv" the
        braces give columns, and "!pilot*" leaves files out.
    sheet
        The sheet, MATLAB variable or JSON key, where several hold trials; "*" takes them all.
    decimal
        The decimal mark, where nothing in the file shows what 1,250 means.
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

    named = {"subject": subject, "block": block, "trial": trial, "state": state}
    named |= {"action": action, "reward": reward, "correct": correct}
    given = _as_names(named)
    missed = as_list(missed)
    sheet = None if sheet is None else str(sheet)
    blanks_declared = "" in map(label_key, missed)
    others = [
        as_path(p) for p in (subject_covariates, reward_table) if isinstance(p, str | PathLike)
    ]
    loaded = load(
        source, given, as_list(rows), as_list(files), sheet, decimal, blanks_declared, others
    )
    roles, notes, participants = loaded.roles, loaded.notes, loaded.participants
    played = in_playing_order(loaded.table, roles, given)
    table = played.table
    del loaded

    if available is None:
        available = next(iter(usual_column(table, "available", taken(roles))), None)
    offers = {} if available is None else read_offers(table, available)
    action_codes, action_labels, rewards = read_responses(
        table,
        roles,
        None if actions is None else as_list(actions),
        [*missed, ""] if "missed" in roles else missed,
        also_named=list(offers),
    )
    declared = DeclaredRewards(outcomes, reward_range, reward_table, correct_pays)
    declared.check(table, rewards)
    tabled = reward_table is not None or task is not None
    state_codes, states = plausibility.read_states(
        table, roles.get("state", []), action_codes != BLANK, played.block, tabled
    )

    situation = played.block * np.int64(len(states)) + state_codes
    if reward is None and bare(roles["reward"][0]) != "reward":
        plausibility.check_guessed_reward(
            table, roles["reward"][0], rewards, action_codes, situation
        )
    best, column, doubts = find_correct(
        table, correct, taken(roles), situation, action_codes, rewards, action_labels
    )
    del situation
    roles = roles if column is None else roles | {"correct": [column]}

    # Columns that only together have a role stay covariates, so that each can be a condition.
    columns = {names[0]: role for role, names in reversed(roles.items()) if len(names) == 1}
    offered = [table.require(available, "available actions")] if isinstance(available, str) else []
    covariates = read_covariates(table, [*columns, *offered])
    trials = Trials(
        # What the task says of rewards is settled below, from the trials themselves.
        task=Task(action_labels, (0, 0), None, "block", condition=condition, practised=practised),
        subjects=played.subjects,
        blocks=played.blocks,
        states=states,
        subject=played.subject,
        block=played.block,
        state=state_codes,
        action=action_codes,
        reward=rewards,
        trial=played.trial,
        row=table.rows,
        available=availability(table, offers, action_codes, action_labels) if offers else None,
        correct=best,
        covariates=covariates,
        columns={name: role for name, role in reversed(columns.items()) if name not in covariates},
        notes=(roles_note(roles), *notes, *doubts),
        left_out=left_out_rows(table),
    )
    if participants is not None:
        trials = join_subjects(trials, participants, None)
    if subject_covariates is not None:
        key = roles.get("subject", [])
        listed = Table.load(subject_covariates, Wanted(("subject",), also=key))
        trials = join_subjects(trials, replace(listed, decimal=decimal), next(iter(key), None))
    if task is None:
        if visible not in (None, "one_new"):
            raise InputError(f"visible must be 'one_new' or None, not {visible!r}.")
        shown = visible or ("one_new" if games.shows_one_new(trials) else None)
        task = declared.complete(trials, actions_declared=actions is not None)
        task = replace(task, horizon=horizon, visible=shown or "all")
    elif task.reward_source == "correct" and best is None:
        raise InputError("The task takes its rewards from a correct column. Name it.")
    return _under_task(replace(trials, task=task))


def _under_task(trials: Trials) -> Trials:
    """Check the trials against their task, and add the offers that it implies."""
    task = trials.task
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


def _as_names(named: dict[str, Any]) -> dict[str, list[str]]:
    given = {
        role: [str(name).strip() for name in as_list(names)]
        for role, names in named.items()
        if names is not None and as_list(names)
    }
    for role in ("subject", "action", "reward", "correct"):
        if len(given.get(role, [])) > 1:
            raise InputError(f"The {role} option takes one column, not {named[role]!r}.")
    return given
