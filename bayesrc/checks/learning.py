"""The learning curve: reward and best choices, by visit to the state within the block."""

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.checks.averages import Statistic, cell_means
from bayesrc.trials.payoffs import Payoffs
from bayesrc.trials.structure import Trials

MEASURES = "reward", "best_choice"
MOST_BINS = 20


class LearningCurve:
    """Bins of visits that all subjects share, and each subject's means within them.

    A missed trial is a visit, but is not scored. Only the `included` subjects shape the bins.

    Attributes
    ----------
    first_visit, last_visit, mean_visit
        Of each bin, counting from 1.
    """

    def __init__(
        self, trials: Trials, expected: Payoffs, level: Ints, n_levels: int, included: Bools
    ) -> None:
        self._trials, self._expected, self._n_levels = trials, expected, n_levels
        visit = pd.Series(trials.state).groupby([trials.block, trials.state]).cumcount() + 1
        scored = trials.answered & included[trials.subject]
        latest = visit[scored].groupby([level[scored], trials.subject[scored]]).max()
        # The latest visit that half of the subjects reach, in the condition that goes furthest.
        usual = latest.groupby(level=0).quantile(0.5, interpolation="higher").max()
        starts = _bin_starts(int(usual))
        bins = np.searchsorted(starts, visit, side="right") - 1
        spans = visit[scored].groupby(bins[scored]).agg(["min", "max", "mean"])
        self.first_visit, self.last_visit, self.mean_visit = (
            spans[end].to_numpy() for end in spans
        )
        # A bin that holds only misses is no point on the curve.
        self._cell = level * len(spans) + np.searchsorted(spans.index, bins)

    def statistic(self, rows: slice) -> Statistic:
        """For the subject who has these rows. Its last axis is the bin."""
        cell, shape = self._cell[rows], (self._n_levels, len(self.first_visit))
        answered, is_best = self._trials.answered[rows], self._best_actions(rows)
        trial, has_best = np.arange(len(cell)), answered & is_best.any(axis=1)

        def measure(action: Ints, reward: Floats) -> Floats:
            means = [
                cell_means(reward, answered, cell, shape[0] * shape[1]),
                cell_means(is_best[trial, action], has_best, cell, shape[0] * shape[1]),
            ]
            return np.stack([mean.reshape(-1, *shape) for mean in means], axis=2)

        return measure

    def _best_actions(self, rows: slice) -> Bools:
        """Shape (trial, action). None is best where that is unknown, or where all pay alike."""
        trials, values = self._trials, self._expected.on(rows)
        if trials.correct is not None:
            return trials.correct[rows, None] == np.arange(values.shape[1])
        if not trials.task.rewards_declared:
            # The action that happened to pay most in the data would favour the data.
            return np.zeros(values.shape, bool)
        offered = True if trials.available is None else trials.available[rows]
        highest = values.max(axis=1, keepdims=True, where=offered, initial=-np.inf)
        lowest = values.min(axis=1, keepdims=True, where=offered, initial=np.inf)
        return (values == highest) & (highest > lowest)


def _bin_starts(usual: int) -> Ints:
    """Single visits at first, where learning is fast, then ever wider bins up to the usual end.

    One more bin pools all later visits, which few subjects reach.
    """
    single = np.arange(1, min(usual, MOST_BINS) + 2)
    return np.maximum(single, np.geomspace(1, usual + 1, len(single)).round().astype(int))
