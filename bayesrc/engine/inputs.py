"""A model's inputs on some trials, as a number for each trial and action."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.arrays import Floats
from bayesrc.engine.planned import outcome_values
from bayesrc.errors import InputError, ModelError, listing
from bayesrc.modeling import Column, Feedback, FromTask, Model, OutcomeCount, StateCount
from bayesrc.modeling.model import setting_value
from bayesrc.modeling.parameters import Declaration
from bayesrc.trials.labels import label_key
from bayesrc.trials.payoffs import Payoffs, complete_payoffs
from bayesrc.trials.structure import Trials

# With fewer trials, a column may follow the outcomes by chance.
_ENOUGH_TO_TELL = 30


def read_input(model: Model, declaration: Declaration, trials: Trials, for_all: bool) -> Payoffs:
    """Rows of values by action, and each trial's row. `for_all` includes actions not on offer."""
    ones, everyone = np.ones((1, len(trials.task.actions))), np.broadcast_to(0, len(trials))
    match declaration:
        case OutcomeCount():
            bins = setting_value(model, declaration.bins)
            return Payoffs(ones * len(outcome_values(trials.task, bins)), everyone)
        case FromTask():
            try:
                return Payoffs(ones * float(declaration.rule(trials.task)), everyone)
            except (AttributeError, TypeError, ValueError, ZeroDivisionError) as error:
                raise ModelError(
                    f"A FromTask of {type(model).__name__} failed: {error}."
                ) from error
        case StateCount():
            states = pd.Series(trials.state).where(trials.state >= 0).groupby(trials.block)
            return Payoffs(ones * states.nunique().to_numpy()[:, None], trials.block)
        case Column():
            return Payoffs(_columns(model, declaration, trials, for_all), np.arange(len(trials)))
    if not trials.task.rewards_declared:
        raise InputError(
            f"{type(model).__name__} needs the task's rewards. Name the column of correct actions "
            "with the correct option, or give a reward table. An estimate from the observed "
            "rewards will not do, as each prediction would then see its own outcome."
        )
    return complete_payoffs(trials)


def _columns(model: Model, declaration: Column, trials: Trials, for_all: bool) -> Floats:
    who, given = type(model).__name__, setting_value(model, declaration.name)
    keys = [label_key(action) for action in trials.task.actions]
    if isinstance(given, Mapping):
        by_action = {label_key(action): name for action, name in given.items()}
        if lacking := [key for key in keys if key not in by_action]:
            raise ModelError(f"{who} names no column for the action {listing(lacking)}.")
        names = [by_action[key] for key in keys]
    else:
        names = [str(given).replace("{action}", key) for key in keys]
    needed = trials.answered[:, None] & (
        True if trials.available is None or for_all else trials.available
    )
    needed = np.broadcast_to(needed, (len(trials), len(keys)))
    values = np.column_stack(
        [_numbers(who, name, trials, rows) for name, rows in zip(names, needed.T, strict=True)]
    )

    chosen = values[trials.answered, trials.action[trials.answered]]
    if not isinstance(declaration, Feedback):
        if not declaration.shown and (outcome := _recoded(values, trials)):
            raise ModelError(
                f"{who} reads {listing(map(repr, dict.fromkeys(names)))} before the choice, but "
                f"that only recodes that trial's {outcome}, so every prediction would look ahead. "
                "In learn, use trial.reward or Feedback. If it was seen first, give shown=True."
            )
    elif (differs := ~np.isclose(chosen, trials.reward[trials.answered])).any():
        raise InputError(
            f"{who} takes {listing(dict.fromkeys(names))} for what each action paid, but the "
            "chosen action's differs from the reward for subject "
            f"{_owners(trials, trials.answered, differs)}."
        )
    return values


def _numbers(who: str, name: str, trials: Trials, needed: Any) -> Floats:
    role = trials.columns.get(name)
    if role in ("action", "reward"):
        raise ModelError(
            f"{who} cannot read {name!r}: it is the outcome of the trial to be predicted."
        )
    if role != "trial" and name not in trials.covariates:
        raise InputError(
            f"{who} needs the column {name!r}. The trials' other columns are: "
            f"{listing(trials.covariates, most=30) or 'none'}."
        )
    column = pd.Series(trials.trial) if role == "trial" else trials.covariates[name]
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (faulty := ~np.isfinite(values[needed])).any():
        raise InputError(
            f"{who} needs a number in {name!r} on every answered trial, and subject "
            f"{_owners(trials, needed, faulty)} lacks one. To pass over actions that are not on "
            "offer, use where(trial.offered, ...)."
        )
    return np.nan_to_num(values)


def _recoded(values: Floats, trials: Trials) -> str:
    """Which outcome of the trial some columns merely restate, as accuracy does the reward."""
    values, action = values[trials.answered], trials.action[trials.answered]
    if len(action) < _ENOUGH_TO_TELL:
        return ""
    taken = np.arange(values.shape[1]) == action[:, None]
    if _same_pattern(values.ravel(), taken.ravel()) or _same_pattern(values[:, 0], action):
        return "choice"
    return "reward" if _same_pattern(values[taken], trials.reward[trials.answered]) else ""


def _same_pattern(first: Any, second: Any) -> bool:
    """Equal up to relabelling where values repeat, or else in the same or the opposite order."""
    (own, labels), other = pd.factorize(first), pd.factorize(second)[0]
    if len(labels) < 2 or (own != other).any():
        return False
    steps = np.diff(np.asarray(second, float)[np.argsort(first)])
    return 4 * len(labels) <= len(own) or bool((steps >= 0).all() or (steps <= 0).all())


def _owners(trials: Trials, rows: Any, faulty: Any) -> str:
    return listing(trials.subjects[np.unique(trials.subject[rows][faulty])])
