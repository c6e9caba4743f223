"""What each action would pay on each of a subject's trials, for simulations."""

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Floats
from bayesrc.errors import warn
from bayesrc.trials.payoffs import complete_payoffs, condition_levels, payoffs
from bayesrc.trials.structure import Trials
from bayesrc.trials.task import REWARD_SOURCES
from bayesrc.trials.unknown_arms import Pools, draw_rewards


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
        level, keys = condition_levels(trials)
        self._weight = np.array([(trials.task.concentration or {}).get(key, 1) for key in keys])[
            level
        ]
        table = trials.task.reward_table
        self._task_has_means = trials.task.rewards_declared or (
            table is not None and not np.isnan([*table.values()]).any()
        )

    def outcomes(self, rows: slice, replicates: int, rng: np.random.Generator) -> Floats:
        """Shape (replicate, trial, action)."""
        action, reward = self._trials.action[rows], self._trials.reward[rows]
        n_actions = len(self._trials.task.actions)
        if self._task_has_means:
            means, answered = np.nan_to_num(self._expected.on(rows)), action >= 0
            codes, distinct = pd.factorize(means.ravel())
            pool = codes.reshape(means.shape)
            pools = Pools(pool[answered, action[answered]], reward[answered], len(distinct))
            drawn = pools.draw(pool, rng.random((replicates, *pool.shape)))
            return self._around(means, drawn, pools.means[pool], rng)

        situation, shape = self._expected.index[rows], (replicates, len(action), n_actions)
        arms = situation[:, None] * np.int64(n_actions) + np.arange(n_actions)
        pulls = np.array([situation, self._trials.block[rows], self._trials.state[rows], action])
        taken = arms[action >= 0, action[action >= 0]]
        self.guessed |= bool((~np.isin(arms, taken) & self._playable(rows)).any())
        return draw_rewards(pulls, reward, self._weight[rows], shape, rng)

    def describe(self) -> str:
        """One sentence on where the rewards drawn so far came from."""
        task = self._trials.task
        opening = "Every action, whether or not the subject took it, paid"
        if not self._task_has_means:
            where = " in the same block" if task.reward_source == "block" else ""
            if task.condition is not None and task.reward_source != "study":
                where += f" at the same level of {task.condition}"
            return (
                "The task declares no rewards, so misfit may come from this estimate of them. "
                f"{opening} a mix of what the subject got for that state and action{where}, and "
                "of what actions paid them when first tried."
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
                "They pay as other actions did when the subject first tried them. Give a correct "
                "column or a reward table to simulate the real task."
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
