"""Repeat rates: how often a choice is the same as an earlier one of the block."""

import numpy as np

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.checks.averages import Statistic, cell_means
from bayesrc.trials.structure import Trials

MEASURES = "previous_trial", "after_good", "after_poor"
_NONE = -1


class RepeatRates:
    """Repeats of the previous trial's action, and of the one last taken in the same state.

    A trial counts only if the earlier action is on offer. The trial after a miss has no previous
    action.

    Attributes
    ----------
    good_above
        By level, the reward above which an outcome is good: halfway between a task's two
        outcomes, or else the mean that the `included` subjects earned.
    """

    def __init__(self, trials: Trials, level: Ints, n_levels: int, included: Bools) -> None:
        self._trials, self._level, self._n_levels = trials, level, n_levels
        outcomes = trials.task.outcomes
        if outcomes is not None and len(outcomes) == 2:
            self.good_above = np.full(n_levels, np.mean(outcomes))
        else:
            scored = trials.answered & included[trials.subject]
            self.good_above = cell_means(trials.reward[None], scored, level, n_levels)[0]

    def statistic(self, rows: slice) -> Statistic:
        """For the subject who has these rows."""
        trials, level = self._trials, self._level[rows]
        block, answered = trials.block[rows], trials.answered[rows]
        trial = np.arange(len(block))
        previous = _last_answered(block, answered)
        previous[previous != trial - 1] = _NONE
        in_state = _last_answered(
            block * np.int64(len(trials.states)) + trials.state[rows], answered
        )

        def rate(action: Ints, earlier: Ints, counted: Bools) -> Floats:
            before, counted = action[:, earlier], counted & (earlier != _NONE)
            # Where one new arm is shown at a time, those tried stay on offer in every replicate.
            if trials.available is not None and trials.task.visible == "all":
                counted = counted & trials.available[rows][trial, before]
            return cell_means(action == before, counted, level, self._n_levels)

        def measure(action: Ints, reward: Floats) -> Floats:
            was_good = (reward > self.good_above[level])[:, in_state]
            rates = [
                rate(action, previous, answered),
                rate(action, in_state, was_good),
                rate(action, in_state, ~was_good),
            ]
            return np.stack(rates, axis=2)

        return measure


def _last_answered(key: Ints, answered: Bools) -> Ints:
    """For each answered trial, the latest answered one before it that has the same key."""
    ordered = np.flatnonzero(answered)[np.argsort(key[answered], kind="stable")]
    follows = np.diff(key[ordered]) == 0
    last = np.full(len(key), _NONE)
    last[ordered[1:][follows]] = ordered[:-1][follows]
    return last
