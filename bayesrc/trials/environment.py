"""What each action would pay on each of a subject's trials, for simulations."""

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.trials.payoffs import complete_payoffs, payoffs
from bayesrc.trials.structure import Trials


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

    def outcomes(self, rows: slice, rng: np.random.Generator) -> Floats:
        """Shape (trial, action)."""
        action, reward = self._trials.action[rows], self._trials.reward[rows]
        n_actions = len(self._trials.task.actions)
        if self._task_has_means:
            return self._around(np.nan_to_num(self._expected.on(rows)), action, reward, rng)

        drawn = np.full((len(action), n_actions), np.nan)
        for situation in self._expected.index[rows], self._trials.state[rows]:
            pools = situation[:, None] * np.int64(n_actions) + np.arange(n_actions)
            drawn = np.where(np.isnan(drawn), _resample(pools, action, reward, rng)[0], drawn)
            self.guessed |= bool((np.isnan(drawn) & self._playable(rows)).any())
        return np.where(np.isnan(drawn), _resample(0 * pools, action, reward, rng)[0], drawn)

    def _around(
        self, means: Floats, action: Ints, reward: Floats, rng: np.random.Generator
    ) -> Floats:
        """Rewards that the subject got where Q was the same, adjusted to have Q as their mean."""
        drawn, pool_mean = _resample(means, action, reward, rng)
        outcomes = self._trials.task.outcomes
        if outcomes is None or means.min() < outcomes[0] or means.max() > outcomes[-1]:
            return np.where(np.isnan(drawn), means, drawn + (means - pool_mean))
        # To stay among the task's outcomes, sometimes pay the highest or the lowest instead.
        unobserved = np.where(np.isin(means, outcomes), means, outcomes[0])
        drawn, pool_mean = np.where(np.isnan(drawn), unobserved, (drawn, pool_mean))
        extreme = np.where(means > pool_mean, outcomes[-1], outcomes[0])
        swapped = rng.random(means.shape) * np.abs(extreme - pool_mean) < np.abs(means - pool_mean)
        return np.where(swapped, extreme, drawn)

    def _playable(self, rows: slice) -> Bools:
        answered, available = self._trials.answered[rows, None], self._trials.available
        return answered if available is None else answered & available[rows]


def _resample(
    keys: Floats | Ints, action: Ints, reward: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """For each trial and action, a draw from the rewards observed under its key, and their mean."""
    codes, distinct = pd.factorize(keys.ravel())
    pool, answered = codes.reshape(keys.shape), np.flatnonzero(action >= 0)
    observed = pool[answered, action[answered]]
    sizes = np.bincount(observed, minlength=len(distinct))
    # An empty pool points at the NaN on the end.
    pools = np.append(reward[answered][np.argsort(observed, kind="stable")], np.nan)
    starts = np.where(sizes > 0, sizes.cumsum() - sizes, -1)
    sums = np.bincount(observed, reward[answered], len(distinct))
    means = np.where(sizes > 0, sums / sizes.clip(1), np.nan)
    return pools[starts[pool] + (rng.random(pool.shape) * sizes[pool]).astype(int)], means[pool]
