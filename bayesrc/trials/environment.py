"""What each action would pay on each of a subject's trials, for simulations."""

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.errors import warn
from bayesrc.trials.payoffs import complete_payoffs, payoffs
from bayesrc.trials.structure import Trials
from bayesrc.trials.task import REWARD_SOURCES


class Environment:
    """Draws rewards for chosen and unchosen actions alike, from the task and the subject's own.

    Attributes
    ----------
    guessed
        Whether any action has so far had to pay rewards that were observed for another.
    """

    def __init__(self, trials: Trials) -> None:
        self._trials, self.guessed = trials, False
        self._expected = (complete_payoffs if trials.task.rewards_declared else payoffs)(trials)
        table = trials.task.reward_table
        self._task_has_means = trials.task.rewards_declared or (
            table is not None and not np.isnan([*table.values()]).any()
        )

    def outcomes(self, rows: slice, replicates: int, rng: np.random.Generator) -> Floats:
        """Shape (replicate, trial, action)."""
        action, reward = self._trials.action[rows], self._trials.reward[rows]
        n_actions = len(self._trials.task.actions)

        def resample(keys: Floats | Ints) -> tuple[Floats, Floats]:
            return _resample(keys, action, reward, rng.random((replicates, *keys.shape)))

        if self._task_has_means:
            means = np.nan_to_num(self._expected.on(rows))
            return self._around(means, *resample(means), rng)

        drawn = np.full((replicates, len(action), n_actions), np.nan)
        for situation in self._expected.index[rows], self._trials.state[rows]:
            pools = situation[:, None] * np.int64(n_actions) + np.arange(n_actions)
            drawn = np.where(np.isnan(drawn), resample(pools)[0], drawn)
            if (np.isnan(drawn[0]) & self._playable(rows)).any():
                self.guessed = True
        return np.where(np.isnan(drawn), resample(0 * pools)[0], drawn)

    def describe(self) -> str:
        """One sentence on where the rewards drawn so far came from."""
        task = self._trials.task
        opening = "Every action, whether or not the subject took it, paid"
        if not self._task_has_means:
            where = " in the same block" if task.reward_source == "block" else ""
            if task.condition is not None and task.reward_source != "study":
                where += f" at the same level of {task.condition}"
            otherwise = ", or another of their rewards if there was none" if self.guessed else ""
            return (
                f"{opening} a random one of the rewards that the subject got for that state and "
                f"action{where}{otherwise}."
            )
        source = REWARD_SOURCES[task.reward_source]
        known = self._expected.values[~np.isnan(self._expected.values)]
        if task.outcomes is not None and len(task.outcomes) == 2 and _spans(task.outcomes, known):
            low, high = task.outcomes
            return (
                f"{opening} {low:g} or {high:g} at the rate that gives its expected reward, which "
                f"is {source}."
            )
        return (
            f"{opening} its expected reward on average, which is {source}, with the scatter of "
            "any rewards that the subject got where the same was expected."
        )

    def warn_of_guesses(self) -> None:
        """Say so if any action has had to pay rewards that were observed for another."""
        if self.guessed:
            warn(
                "The task declares no rewards, and some actions were never taken in their state. "
                "They pay what that state and action paid the subject in other blocks or, failing "
                "that, any reward of theirs. Give a correct column or a reward table to simulate "
                "the real task."
            )

    def _around(
        self, means: Floats, drawn: Floats, pool_mean: Floats, rng: np.random.Generator
    ) -> Floats:
        """Rewards that the subject got where Q was the same, adjusted to have Q as their mean."""
        outcomes, empty = self._trials.task.outcomes, np.isnan(pool_mean)
        if outcomes is None or not _spans(outcomes, means):
            return np.where(empty, means, drawn + (means - pool_mean))
        # To stay among the task's outcomes, sometimes pay the highest or the lowest instead.
        unobserved = np.where(np.isin(means, outcomes), means, outcomes[0])
        drawn, pool_mean = (np.where(empty, unobserved, seen) for seen in (drawn, pool_mean))
        extreme = np.where(means > pool_mean, outcomes[-1], outcomes[0])
        swapped = rng.random(drawn.shape) * np.abs(extreme - pool_mean) < np.abs(means - pool_mean)
        return np.where(swapped, extreme, drawn)

    def _playable(self, rows: slice) -> Bools:
        answered, available = self._trials.answered[rows, None], self._trials.available
        return answered if available is None else answered & available[rows]


def _spans(outcomes: tuple[float, ...], means: Floats) -> bool:
    return bool(((outcomes[0] <= means) & (means <= outcomes[-1])).all())


def _resample(
    keys: Floats | Ints, action: Ints, reward: Floats, uniform: Floats
) -> tuple[Floats, Floats]:
    """For each trial and action, draws from the rewards observed under its key, and their mean."""
    codes, distinct = pd.factorize(keys.ravel())
    pool, answered = codes.reshape(keys.shape), np.flatnonzero(action >= 0)
    observed = pool[answered, action[answered]]
    sizes = np.bincount(observed, minlength=len(distinct))
    # An empty pool points at the NaN on the end.
    pools = np.append(reward[answered][np.argsort(observed, kind="stable")], np.nan)
    starts = np.where(sizes > 0, sizes.cumsum() - sizes, -1)
    sums = np.bincount(observed, reward[answered], len(distinct))
    means = np.where(sizes > 0, sums / sizes.clip(1), np.nan)
    return pools[starts[pool] + (uniform * sizes[pool]).astype(int)], means[pool]
