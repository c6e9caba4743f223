"""What each action would pay on each trial, for simulations."""

import numpy as np
import pandas as pd

from bayesrc.arrays import Floats, Ints
from bayesrc.errors import InputError, warn
from bayesrc.trials.payoffs import payoffs, situations
from bayesrc.trials.structure import Trials


class Environment:
    """Draws rewards for chosen and unchosen actions alike.

    With declared rewards, a task of two outcomes pays them at the declared rates, and any other
    adds to each mean the scatter observed around it. Without, it resamples observed rewards.
    """

    def __init__(self, trials: Trials) -> None:
        self._outcomes = trials.task.outcomes
        self._means: Floats | None = None
        n_actions = len(trials.task.actions)
        answered = trials.answered
        if trials.task.rewards_declared:
            expected = payoffs(trials)
            self._means, self._situation = expected.values, expected.index
            if np.isnan(self._means).any(axis=1)[self._situation[answered]].any():
                raise InputError(
                    "Some actions' rewards are not known, so they cannot be simulated. "
                    "Declare correct_pays or a reward table."
                )
            pool_of = pd.factorize(self._means.ravel(), use_na_sentinel=False)[0]
            ladder = [pool_of.reshape(self._means.shape)]
        else:
            self._situation, size = situations(trials, trials.task.reward_source)
            state = np.zeros(size, np.int64)
            state[self._situation] = trials.state + 1
            ladder = [
                np.arange(size * n_actions).reshape(size, n_actions),
                state[:, None] * n_actions + np.arange(n_actions),
                np.zeros((size, n_actions), np.int64),
            ]
        observed = self._situation[answered], trials.action[answered]
        self._fill_pools(ladder, observed, trials.reward[answered])
        if self._means is None:
            unseen = ~np.isin(ladder[0], ladder[0][observed])[self._situation[answered]]
            if (unseen if trials.available is None else unseen & trials.available[answered]).any():
                warn(
                    "The task declares no rewards, and some actions were never taken in their "
                    "state. They pay what that state and action paid elsewhere in the study or, "
                    "failing that, any observed reward. Give a correct column or a reward table "
                    "to simulate the real task."
                )

    def outcomes(self, rows: slice, rng: np.random.Generator) -> Floats:
        """Shape (trial, action)."""
        situation = self._situation[rows]
        uniform = rng.random((len(situation), self._size.shape[1]))
        drawn = self._pools[self._start[situation] + (uniform * self._size[situation]).astype(int)]
        if self._means is None:
            return drawn
        means = self._means[situation]
        if self._outcomes is not None and len(self._outcomes) == 2:
            low, high = self._outcomes
            if low <= np.nanmin(self._means) and np.nanmax(self._means) <= high:
                return np.where(uniform < (means - low) / (high - low), high, low)
        shift = means - self._pool_mean[situation]
        return np.where(np.abs(shift) <= 1e-9 * np.abs(means), drawn, drawn + shift)

    def _fill_pools(self, ladder: list[Ints], observed: tuple[Ints, Ints], rewards: Floats) -> None:
        """Give each situation and action the first pool in the ladder that holds any reward."""
        # An empty pool points at a single zero.
        pools = [np.zeros(1)]
        self._start = np.zeros(ladder[0].shape, np.int64)
        self._size = np.zeros(ladder[0].shape, np.int64)
        self._pool_mean = np.zeros(ladder[0].shape)
        for pool_of in ladder:
            pool = pool_of[observed]
            sizes = np.bincount(pool, minlength=pool_of.max() + 1)
            starts = sum(map(len, pools)) + sizes.cumsum() - sizes
            means = np.bincount(pool, rewards, len(sizes)) / sizes.clip(1)
            fill = (self._size == 0) & (sizes[pool_of] > 0)
            self._start[fill], self._size[fill] = starts[pool_of[fill]], sizes[pool_of[fill]]
            self._pool_mean[fill] = means[pool_of[fill]]
            pools.append(rewards[np.argsort(pool, kind="stable")])
        self._pools = np.concatenate(pools)
