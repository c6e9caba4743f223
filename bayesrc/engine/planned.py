"""A model's `PlannedAdvantage` on a study's trials: exact at a known α, or else tabulated."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.engine.curves import Curves, Grid
from bayesrc.errors import ModelError
from bayesrc.modeling import By
from bayesrc.planning.repeats import outcome_bins, outcome_codes
from bayesrc.planning.values import action_value_table
from bayesrc.trials.labels import as_list
from bayesrc.trials.structure import Trials
from bayesrc.trials.task import Task

DEPTH_WITHOUT_HORIZON = 2
# Q has a kink wherever the best plan changes, mostly where M·α is near this. A deep search has
# many kinks, and needs many knots.
_KINKS_NEAR = 0.8
_SHALLOW_KNOTS, _DEEP_KNOTS = 112, 448
# The planner keeps a game's openings for a grid only if their table is small enough.
_KNOTS_AT_ONCE = 112


def outcome_values(task: Task, bins: Any) -> Floats:
    """What each outcome is worth. A bin is worth its midpoint."""
    return outcome_codes(np.array(task.reward_range), task.outcomes, outcome_bins(task, bins))[1]


@dataclass(frozen=True)
class Planner:
    """A game is one state's trials within a block. `depth` is by trial."""

    trials: Trials
    depth: Ints
    bins: Any
    limits: tuple[float, float]

    @classmethod
    def of(cls, trials: Trials, depth: Any, bins: Any, limits: tuple[float, float]) -> "Planner":
        outcome_values(trials.task, bins)  # refuses bins that do not cover the task
        codes, given = np.zeros(len(trials), int), [depth]
        if isinstance(depth, By):
            codes, levels = trials.combinations(as_list(depth.condition))
            given = depth.by_level("depth", levels)
        horizon = trials.task.horizon
        for value in given:
            if value is not None and (not isinstance(value, Integral) or int(value) < 1):
                raise ModelError(
                    f"depth must be a whole number of choices from 1 up, not {value!r}."
                )
        depths = np.array([value or horizon or DEPTH_WITHOUT_HORIZON for value in given])[codes]
        if horizon is not None:
            depths = np.minimum(depths, horizon - trials.earlier_visits)
        return cls(trials, depths, outcome_bins(trials.task, bins), limits)

    def exact(self, rows: slice, choices: tuple[Ints, Floats, Bools], alpha: Floats) -> Floats:
        """Shape (trial, action), at each trial's α, and zero where that is unknown."""
        if (alpha <= 0).any():
            raise ModelError("alpha must be above 0.")
        advantage = np.zeros(choices[2].shape)
        for value in np.unique(alpha[np.isfinite(alpha)]):
            wanted = (alpha == value) & (choices[0] >= 0)
            advantage[wanted] = self._advantages(rows, choices, wanted, np.array([value]))[..., 0]
        return advantage

    def curves(self, rows: slice, choices: tuple[Ints, Floats, Bools], wanted: Bools) -> Curves:
        """The `wanted` trials' advantages against α. The other trials have the index -1."""
        n_outcomes = len(outcome_values(self.trials.task, self.bins))
        size = _DEEP_KNOTS if self.depth[rows].max() > 2 else _SHALLOW_KNOTS
        grid = Grid(*self.limits, _KINKS_NEAR / n_outcomes, size)
        values = self._advantages(rows, choices, wanted, grid.knots)[choices[2][wanted]]
        # Curves that agree at this many knots are the same curve.
        probes = np.ascontiguousarray(values[:, :: size // 16].round(11) + 0.0)
        _, first, which = np.unique(
            probes.view(f"V{probes.strides[0]}").ravel(), return_index=True, return_inverse=True
        )
        index = np.full(choices[2].shape, -1, np.int32)
        index[choices[2] & wanted[:, None]] = which
        return Curves(grid, values[first], index)

    def _advantages(
        self, rows: slice, choices: tuple[Ints, Floats, Bools], wanted: Bools, alphas: Floats
    ) -> Floats:
        """(Q − its mean over the arms on offer)·(1 + M·α), by wanted trial, action and α."""
        trials, (action, reward, available) = self.trials, choices
        game = trials.block[rows] * np.int64(len(trials.states) + 1) + trials.state[rows]
        answered = np.flatnonzero(action >= 0)
        # A simulated reward may lie beyond the task's range, and then counts in the last bin.
        paid = reward[answered].clip(*trials.task.reward_range)
        outcome, values = outcome_codes(paid, trials.task.outcomes, self.bins)
        seen = np.zeros((*available.shape, len(values)), np.int32)
        seen[answered, action[answered], outcome] = 1
        counts = (_running_sums(seen, game) - seen)[wanted]
        # Later offers may depend on later choices, so only the arms shown so far enter a plan.
        shown = _running_sums(available & (action >= 0)[:, None], game) > 0
        in_play = None if trials.task.visible == "one_new" else shown[wanted]
        offered, depth = available[wanted], self.depth[rows][wanted]
        q = np.concatenate(
            [
                action_value_table(
                    counts, values, alphas[at : at + _KNOTS_AT_ONCE], depth, offered, in_play
                )
                for at in range(0, len(alphas), _KNOTS_AT_ONCE)
            ],
            axis=2,
        )
        q[~offered] = 0
        q -= q.sum(axis=1, keepdims=True) / offered.sum(axis=1)[:, None, None]
        return q * (1 + len(values) * alphas)


def _running_sums(values: Any, game: Ints) -> Ints:
    """Over each game's trials so far, this one included."""
    order = np.argsort(game, kind="stable")
    sums = values[order].cumsum(axis=0, dtype=np.int32)
    start = np.searchsorted(game[order], game[order])
    result = np.empty_like(sums)
    result[order] = sums - (sums - values[order])[start]
    return result
