"""The part of a tape that runs whole trials in lanes."""

from dataclasses import dataclass, replace

import numpy as np

from bayesrc.arrays import Ints
from bayesrc.engine.history import History
from bayesrc.engine.interning import merge_rows
from bayesrc.engine.lanes import LANES, connect, schedule
from bayesrc.engine.program import LaneStep


@dataclass(frozen=True)
class LaneTrials:
    """A subject's answered trials. `actions` has each one's actions, with the chosen one first."""

    step: LaneStep
    actions: Ints
    block: Ints
    state: Ints
    operands: Ints

    @classmethod
    def of(cls, step: LaneStep, history: History, block: Ints, state: Ints) -> "LaneTrials":
        """Every operand starts as the walk's node for it."""
        answered = np.flatnonzero(history.action >= 0)
        others = np.arange(history.logit.shape[1]) != history.action[answered, None]
        actions = np.argsort(others, axis=1, kind="stable")
        watched, position = step.reads.T
        operands = history.watched[answered[:, None], watched, actions[:, position]]
        return cls(step, actions, block[answered], state[answered], operands)

    def distinct(self) -> tuple["LaneTrials", Ints]:
        """If no memory is passed on, each distinct trial as a block. Also which each trial is."""
        if len(self.step.writes):
            return self, np.arange(len(self.block))
        operands, which = merge_rows(self.operands.copy())
        count = np.arange(len(operands))
        return replace(
            self, actions=self.actions[count], block=count, state=0 * count, operands=operands
        ), which

    def connected(self, memories: Ints) -> tuple[Ints, Ints]:
        """Each trial's operands, and where among the lanes' values its own start.

        An operand that an earlier trial wrote is that place. Any other is -1.
        """
        place = schedule(self.block)
        outputs = place // LANES * LANES * self.step.size + place % LANES
        n_actions, n_states = self.actions.shape[1], self.state.max(initial=0) + 1
        per_state, per_action = memories[:, 0, None], memories[:, 1, None]
        row = np.arange(len(memories))[:, None] * n_states + self.state[:, None, None] * per_state
        cell = row * n_actions + self.actions[:, None] * per_action
        written, starts = np.full(self.operands.shape, -1), np.diff(self.block, prepend=-1) != 0
        latest = np.empty(len(memories) * n_states * n_actions, np.int64)
        connect(written, outputs, starts, cell, self.step.memory_reads, self.step.writes, latest)
        return written, outputs

    def in_lanes(self, operands: Ints) -> Ints:
        """Shape (step, input, lane). An idle lane repeats the first trial, to no effect."""
        place = schedule(self.block)
        padded = np.tile(operands[0], ((place.max() // LANES + 1) * LANES, 1))
        padded[place] = operands
        return padded.reshape(-1, LANES, operands.shape[1]).swapaxes(1, 2)
