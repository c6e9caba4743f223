"""Tasks in which each stimulus has a correct action."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesrc.errors import InputError, require_count
from bayesrc.tasks.generated import (
    Block,
    GeneratedTask,
    paid_by_correct,
    require_correct_pays,
    require_numbers,
    require_rates,
    task_with_correct,
)
from bayesrc.trials.task import Task


@dataclass(frozen=True, kw_only=True)
class SetSizeLearning(GeneratedTask):
    """Each block has new stimuli, whose correct actions are learnt from rewards of 1 or 0.

    Attributes
    ----------
    set_sizes
        The numbers of stimuli, which the blocks take in turn. The condition is "set_size".
    visits
        How often each stimulus is shown. Each round shows all of them, in a random order.
    actions
        How many there are. The stimuli share them out as evenly as they can.
    correct_pays
        The chance of a reward for the correct action, and for any other.
    """

    set_sizes: Sequence[int] = (3, 6)
    visits: int = 10
    actions: int = 3
    correct_pays: Sequence[float] = (1, 0)
    blocks: int = 6

    def __post_init__(self) -> None:
        super().__post_init__()
        require_numbers("set_sizes", self.set_sizes)
        for size in self.set_sizes:
            require_count("Each of set_sizes", size)
        require_count("visits", self.visits)
        require_count("actions", self.actions, least=2)
        require_correct_pays(self.correct_pays)
        if self.blocks < len(self.set_sizes):
            raise InputError(
                f"{len(self.set_sizes)} set sizes need at least as many blocks, not {self.blocks}."
            )

    @property
    def task(self) -> Task:
        return task_with_correct(
            self.actions, self.correct_pays, sorted(self.set_sizes), condition="set_size"
        )

    def draw_block(self, number: int, rng: np.random.Generator) -> Block:
        size = self.set_sizes[number % len(self.set_sizes)]
        best = rng.permutation(np.resize(rng.permutation(self.actions), size))
        state = rng.permuted(np.tile(np.arange(size), (self.visits, 1)), axis=1).ravel()
        payouts = paid_by_correct(best[state], self.actions, self.correct_pays, rng)
        return Block(state, payouts, best[state], {"set_size": size})


@dataclass(frozen=True, kw_only=True)
class TaskSwitching(GeneratedTask):
    """A stimulus has two features, and a rule says which of them names the correct action.

    The task is practised, so the rewards are known from the start. A state is a rule with both
    features. The columns "rule" and "switched" say which rule held, and whether it was new.

    Attributes
    ----------
    trials
        In each block.
    actions
        How many there are, and so how many values each feature has.
    switch_rate
        The chance that the rule changes before a trial.
    correct_pays
        The chance of a reward for the correct action, and for any other.
    """

    trials: int = 400
    actions: int = 4
    switch_rate: float = 0.25
    correct_pays: Sequence[float] = (1, 0)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("trials", self.trials)
        require_count("actions", self.actions, least=2)
        require_rates("switch_rate", [self.switch_rate])
        require_correct_pays(self.correct_pays)

    @property
    def task(self) -> Task:
        return task_with_correct(self.actions, self.correct_pays, practised=True)

    def draw_block(self, number: int, rng: np.random.Generator) -> Block:
        switched = np.append(False, rng.random(self.trials - 1) < self.switch_rate)
        rule = (rng.integers(2) + switched.cumsum()) % 2
        first, second = rng.integers(self.actions, size=(2, self.trials))
        state = (rule * self.actions + second) * self.actions + first
        correct = np.where(rule == 0, first, second)
        payouts = paid_by_correct(correct, self.actions, self.correct_pays, rng)
        return Block(state, payouts, correct, {"rule": rule + 1, "switched": switched.astype(int)})
