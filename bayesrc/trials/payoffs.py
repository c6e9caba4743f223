"""The expected reward Q(s, a) of every action on every trial: declared, or estimated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc, rel_entr

from bayesrc.arrays import Floats, Ints
from bayesrc.errors import InputError, listing
from bayesrc.trials.labels import BLANK, label_key, match
from bayesrc.trials.structure import Trials
from bayesrc.trials.table import Source, Table
from bayesrc.trials.task import RewardSource, Task

# A mean of fewer noisy rewards would let luck pick the best action and lift the frontier.
FEWEST_NOISY_REWARDS = 5
# Blocks are pooled unless their rewards differ at this level of significance.
_POOLING_LEVEL = 1e-3

type RewardTable = Source | Mapping[Any, Mapping[Any, float] | Sequence[float]]


@dataclass(frozen=True)
class Payoffs:
    """Q(s, ·) on trial t is `values[index[t]]`, with NaN where it is not known."""

    values: Floats
    index: Ints

    def on(self, rows: slice | Ints) -> Floats:
        """Shape (trial, action)."""
        return self.values[self.index[rows]]


def payoffs(trials: Trials) -> Payoffs:
    """The expected rewards, from the source that the task names."""
    task = trials.task
    n_actions = len(task.actions)
    unknown = np.full((1, n_actions), np.nan)
    if task.reward_table is not None:
        table = np.vstack([*task.reward_table.values(), unknown])
        values, index = table[match(trials.states, task.reward_table)], trials.state
    elif task.correct_pays is not None and trials.correct is not None:
        level, levels = condition_levels(trials)
        pays = np.array([task.correct_pays.get(key, (np.nan, np.nan)) for key in levels])
        is_best = np.eye(n_actions, dtype=bool)
        values = np.where(is_best, pays[:, 0, None, None], pays[:, 1, None, None])
        index = np.where(trials.correct == BLANK, BLANK, level * n_actions + trials.correct)
    else:
        return _estimate(trials, task.reward_source)
    return Payoffs(np.vstack([values.reshape(-1, n_actions), unknown]), index)


def complete_payoffs(trials: Trials) -> Payoffs:
    """The declared rewards, for uses that need every action's on every answered trial."""
    expected = payoffs(trials)
    if np.isnan(expected.values).any(axis=1)[expected.index[trials.answered]].any():
        raise InputError(
            "Some actions' rewards are not known: correct or incorrect choices never occur in "
            "some condition, or a state is new. Declare correct_pays or a reward table."
        )
    return expected


def declared_table(
    table: RewardTable, states: pd.Index, actions: Sequence[Any], ordered: bool
) -> dict[str, tuple[float, ...]]:
    """Check a user's table, with a row for each state and a column for each action.

    Rows without labels need actions that are `ordered`, as declared ones and numbers are.
    """
    if not isinstance(table, pd.DataFrame | Mapping):
        cells = Table.load(table).cells
        table = cells.set_index(cells.columns[0])
    checked = {}
    for state, row in table.iterrows() if isinstance(table, pd.DataFrame) else table.items():
        if isinstance(row, Mapping | pd.Series):
            by_action = {label_key(action): value for action, value in row.items()}
            row = [by_action.get(label_key(action)) for action in actions]
        elif not ordered and any(isinstance(action, str) for action in actions):
            raise InputError(
                "The reward table's rows do not say which action each number is for. Give each row "
                "as a dict, or give their order with the actions option."
            )
        values = pd.to_numeric(pd.Series(row, dtype=object), errors="coerce").to_numpy(float)
        if len(values) != len(actions) or not np.isfinite(values).all():
            raise InputError(
                f"The reward table's row for state {state} needs a number for each action "
                f"({listing(actions)})."
            )
        if label_key(state) in checked:
            raise InputError(f"The reward table has two rows for state {state}.")
        checked[label_key(state)] = tuple(values.tolist())
    if (lacking := match(states, checked) == BLANK).any():
        raise InputError(f"The reward table has no row for state {listing(states[lacking])}.")
    return checked


def mean_correct_pays(
    trials: Trials, declared: tuple[float, float] | None
) -> dict[str, tuple[float, float]]:
    """By level of the condition, the mean reward of correct and of incorrect choices."""
    level, levels = condition_levels(trials)
    if declared is not None:
        return dict.fromkeys(levels, declared)
    cell = 2 * level + (trials.action != trials.correct)
    means, _ = _cell_means(trials, cell, 2 * len(levels))
    return {key: (float(means[2 * at]), float(means[2 * at + 1])) for at, key in enumerate(levels)}


def coarsest_pooling(trials: Trials) -> RewardSource:
    """The widest scope within which all blocks appear to share one reward table (an F test)."""
    if not trials.answered.any():
        return "block"
    block_error, block_cells = _residuals(trials, "block")
    spare = trials.answered.sum() - block_cells
    scopes: tuple[RewardSource, ...] = ("study", "subject")
    for scope in scopes:
        error, cells = _residuals(trials, scope)
        if error <= block_error + _rounding(trials):
            return scope
        if block_error > _rounding(trials):
            ratio = (error - block_error) / (block_cells - cells) / (block_error / spare)
            if fdtrc(block_cells - cells, spare, ratio) > _POOLING_LEVEL:
                return scope
    return "block"


def estimated_table(trials: Trials) -> dict[str, tuple[float, ...]]:
    """One table for the whole study, from the observed rewards."""
    estimate = _estimate(trials, "study")
    states, first = np.unique(trials.state, return_index=True)
    return {
        label_key(trials.states[state]): tuple(row.tolist())
        for state, row in zip(states, estimate.on(first), strict=True)
        if state != BLANK
    }


def situations(trials: Trials, scope: RewardSource) -> tuple[Ints, int]:
    """A code for each state within each unit of the scope, and how many there are.

    Short of the whole study, each level of the condition is a unit of its own.
    """
    unit = {"subject": trials.subject, "block": trials.block}.get(scope, np.zeros(1, np.int64))
    if scope != "study":
        level, levels = condition_levels(trials)
        unit = unit * np.int64(len(levels)) + level
    codes, found = pd.factorize(unit * np.int64(len(trials.states) + 1) + trials.state + 1)
    return codes, len(found)


def contradicts(task: Task, expected: Floats, reward: Floats, groups: list[Ints]) -> bool:
    """Whether, within any of these groupings, choices paid far from the reward expected of them.

    This is a Chernoff bound, which holds however rewards are spread over the task's range: the
    chance of a false alarm is below one in a million for each group.
    """
    low, high = task.reward_range
    if low == high:
        return False
    value, values = pd.factorize(expected)
    for group in groups:
        cell = pd.factorize(group * np.int64(len(values)) + value)[0]
        size = np.bincount(cell)
        # Clipping forgives a few stray rewards where there should be none.
        seen, due = (
            ((np.bincount(cell, amount) / size - low) / (high - low)).clip(0.02, 0.98)
            for amount in (reward, expected)
        )
        if (size * (rel_entr(seen, due) + rel_entr(1 - seen, 1 - due)) > 15).any():
            return True
    return False


def _estimate(trials: Trials, scope: RewardSource) -> Payoffs:
    n_actions = len(trials.task.actions)
    situation, n_situations = situations(trials, scope)
    cell = situation * n_actions + trials.action
    means, counts = _cell_means(trials, cell, n_situations * n_actions)
    # Noise is judged within each subject unless all share a table, to keep subjects independent.
    judge = np.zeros_like(trials.subject) if scope == "study" else trials.subject
    varies = trials.answered & ~np.isclose(trials.reward, means[cell], rtol=1e-9, atol=0)
    noisy = np.unique(situation[np.isin(judge, np.unique(judge[varies]))])
    means, counts = means.reshape(-1, n_actions), counts.reshape(-1, n_actions)
    means[noisy] = np.where(counts[noisy] < FEWEST_NOISY_REWARDS, np.nan, means[noisy])
    return Payoffs(means, situation)


def _residuals(trials: Trials, scope: RewardSource) -> tuple[float, int]:
    """The sum of squares left by one mean for each state and action, and the number of means."""
    situation, _ = situations(trials, scope)
    cell, cells = pd.factorize(situation * len(trials.task.actions) + trials.action.clip(0))
    means, counts = _cell_means(trials, cell, len(cells))
    return float(np.nansum((trials.reward - means[cell]) ** 2)), int((counts > 0).sum())


def _rounding(trials: Trials) -> float:
    return 1e-12 * float(np.nanvar(trials.reward)) * len(trials) + 1e-24 * np.nansum(
        trials.reward**2
    )


def _cell_means(trials: Trials, cell: Ints, n_cells: int) -> tuple[Floats, Ints]:
    cell = cell[trials.answered]
    counts = np.bincount(cell, minlength=n_cells)
    sums = np.bincount(cell, trials.reward[trials.answered], n_cells)
    return np.divide(sums, counts, out=np.full(n_cells, np.nan), where=counts > 0), counts


def condition_levels(trials: Trials) -> tuple[Ints, list[str]]:
    """Each trial's level of the declared condition, and the levels' keys: "" if there is none."""
    if trials.task.condition is None:
        return np.zeros(len(trials), np.int32), [""]
    codes, labels = trials.levels(trials.task.condition)
    return codes, [label_key(label) for label in labels]
