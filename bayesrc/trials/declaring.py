"""Settle the task: take what the user declared, check it, and find the rest in the trials."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.arrays import Floats
from bayesrc.errors import InputError, listing
from bayesrc.trials import payoffs
from bayesrc.trials.labels import as_list
from bayesrc.trials.structure import Trials
from bayesrc.trials.table import Table
from bayesrc.trials.task import Task
from bayesrc.trials.unknown_arms import concentration

MOST_LISTED_OUTCOMES = 32


@dataclass(frozen=True)
class DeclaredRewards:
    """The options of `read_trials` that describe rewards, each None unless given."""

    outcomes: Any
    reward_range: Any
    reward_table: payoffs.RewardTable | None = None
    correct_pays: Any = None

    def check(self, table: Table, rewards: Floats) -> None:
        """Refuse rewards that the declarations rule out."""
        if self.outcomes is not None:
            outcomes = _finite("outcomes", self.outcomes)
            if (faulty := ~np.isnan(rewards) & ~np.isin(rewards, outcomes)).any():
                raise InputError(
                    f"The reward {rewards[faulty][0]:g} in {table.where(faulty)} is not among the "
                    f"declared outcomes ({listing(outcomes)})."
                )
        if self.reward_range is not None:
            low, high = _finite("reward_range", self.reward_range, size=2)
            if (faulty := (rewards < low) | (rewards > high)).any():
                raise InputError(
                    f"The reward {rewards[faulty][0]:g} in {table.where(faulty)} is outside the "
                    f"declared range, {low:g} to {high:g}."
                )

    def complete(self, trials: Trials, actions_declared: bool) -> Task:
        """The trials' task, with everything about its rewards filled in."""
        task = self._with_source(trials, actions_declared)
        seen = trials.reward[trials.answered]
        values = pd.unique(seen) if self.outcomes is None else _finite("outcomes", self.outcomes)
        limits = [values.min(), values.max()]
        if self.reward_range is not None:
            limits += _finite("reward_range", self.reward_range).tolist()
        if self.reward_table is not None or self.correct_pays is not None:
            limits += np.ravel([*(task.reward_table or task.correct_pays or {}).values()]).tolist()
        reward_range = float(min(limits)), float(max(limits))
        if self.outcomes is not None:
            return replace(
                task, reward_range=reward_range, outcomes=tuple(np.unique(values).tolist())
            )

        padded, values = not np.isin(reward_range, values).all(), np.union1d(values, reward_range)
        listed = tuple(values.tolist()) if len(values) <= MOST_LISTED_OUTCOMES else None
        task = replace(task, reward_range=reward_range, outcomes=listed, outcomes_padded=padded)
        # Graded rewards that hardly repeat are a sample from a continuum, not a list of outcomes.
        continuous = task.graded and len(values) > len(seen) / 2
        return replace(task, outcomes=None) if continuous else task

    def _with_source(self, trials: Trials, actions_declared: bool) -> Task:
        task, pays = trials.task, self.correct_pays
        if pays is not None and (trials.correct is None or self.reward_table is not None):
            raise InputError("correct_pays needs a correct column, and no reward table.")
        if self.reward_table is not None:
            checked = payoffs.declared_table(
                self.reward_table, trials.states, task.actions, actions_declared
            )
            return replace(task, reward_source="table", reward_table=checked)
        if trials.correct is not None:
            if pays is not None:
                pays = tuple(_finite("correct_pays", pays, size=2).tolist())
            rates = payoffs.mean_correct_pays(trials, pays)
            return replace(task, reward_source="correct", correct_pays=rates)
        scope = payoffs.coarsest_pooling(trials)
        estimate = payoffs.estimated_table(trials) if scope == "study" else None
        level, levels = payoffs.condition_levels(trials)
        pulls = np.array(
            [payoffs.situations(trials, scope)[0], trials.block, trials.state, trials.action]
        )
        alike = {
            key: concentration(pulls[:, level == at], trials.reward[level == at], len(task.actions))
            for at, key in enumerate(levels)
        }
        return replace(task, reward_source=scope, reward_table=estimate, concentration=alike)


def _finite(option: str, values: Any, size: int | None = None) -> Floats:
    numbers = pd.to_numeric(pd.Series(as_list(values)), errors="coerce").to_numpy(float)
    if not np.isfinite(numbers).all() or len(numbers) != (size or len(numbers) or 1):
        raise InputError(f"{option} must be {size or 'some'} finite numbers, not {values!r}.")
    return numbers
