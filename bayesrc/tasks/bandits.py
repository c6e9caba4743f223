"""Tasks with one state, whose arms pay at fixed, reversing or drawn rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from bayesrc.errors import InputError, require_count
from bayesrc.tasks.generated import (
    Block,
    GeneratedTask,
    numbered_actions,
    paid_by_correct,
    require_correct_pays,
    require_numbers,
    require_rates,
    task_with_correct,
)
from bayesrc.trials.task import Task

# Noise stops at this many SDs on both sides, so that rewards have a range and keep their mean.
_REACH = 4


@dataclass(frozen=True, kw_only=True)
class FixedBandit(GeneratedTask):
    """Each arm pays alike in every block.

    Attributes
    ----------
    means
        Each arm's mean reward. Without `sd`, this is its chance of paying 1 and not 0.
    sd
        Makes rewards normal around the means, clipped at 4 SDs.
    trials
        In each block.
    """

    means: Sequence[float] = (0.75, 0.25)
    sd: float | None = None
    trials: int = 50
    blocks: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        require_numbers("means", self.means, least=2)
        require_count("trials", self.trials)
        if self.sd is None:
            require_rates("Without an sd, means are chances of reward, and", self.means)
        else:
            _require_positive("sd", self.sd)

    @property
    def task(self) -> Task:
        actions, table = numbered_actions(len(self.means)), {"1": tuple(map(float, self.means))}
        if self.sd is None:
            return Task(actions, (0.0, 1.0), (0.0, 1.0), "table", table)
        reach = _REACH * self.sd
        limits = float(min(self.means) - reach), float(max(self.means) + reach)
        return Task(actions, limits, None, "table", table)

    def draw_block(self, number: int, rng: np.random.Generator) -> Block:
        shape, means = (self.trials, len(self.means)), np.array(self.means, float)
        if self.sd is None:
            payouts = (rng.random(shape) < means).astype(float)
        else:
            payouts = means + self.sd * rng.normal(size=shape).clip(-_REACH, _REACH)
        return Block(np.zeros(self.trials, int), payouts)


@dataclass(frozen=True, kw_only=True)
class ReversingBandit(GeneratedTask):
    """One arm is best, and another takes its place at regular intervals, unannounced.

    Attributes
    ----------
    arms
        How many there are. The first to be best, and each next one, is chosen at random.
    correct_pays
        The chance of a reward from the best arm, and from any other.
    reverse_every
        The number of trials between reversals.
    trials
        In each block.
    """

    arms: int = 2
    correct_pays: Sequence[float] = (0.8, 0.2)
    reverse_every: int = 20
    trials: int = 100
    blocks: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("arms", self.arms, least=2)
        require_correct_pays(self.correct_pays)
        require_count("reverse_every", self.reverse_every)
        require_count("trials", self.trials)

    @property
    def task(self) -> Task:
        return task_with_correct(self.arms, self.correct_pays)

    def draw_block(self, number: int, rng: np.random.Generator) -> Block:
        phase = np.arange(self.trials) // self.reverse_every
        moves = rng.integers(1, self.arms, size=phase[-1] + 1)
        correct = ((rng.integers(self.arms) + moves.cumsum()) % self.arms)[phase]
        payouts = paid_by_correct(correct, self.arms, self.correct_pays, rng)
        return Block(np.zeros(self.trials, int), payouts, correct)


@dataclass(frozen=True, kw_only=True)
class DrawnBandit(GeneratedTask):
    """In each game, every arm gets new chances of the outcomes, from a Dirichlet distribution.

    The defaults are the eight-armed task on which perceived control is measured.

    Attributes
    ----------
    arms, outcomes
        How many arms there are, and the values that a reward can take.
    alpha
        The Dirichlet's count for each outcome. The lower it is, the more reliable the arms.
    trials
        In each game, which is a block.
    horizon_known
        Whether players are told that number.
    visible
        "one_new" shows the arms tried in the game and one more, and "all" shows every arm.
    """

    arms: int = 8
    outcomes: Sequence[float] = tuple(range(10))
    alpha: float = 0.1
    trials: int = 8
    horizon_known: bool = True
    visible: Literal["one_new", "all"] = "one_new"
    blocks: int = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("arms", self.arms, least=2)
        require_numbers("outcomes", self.outcomes, least=2)
        if len(set(self.outcomes)) < len(self.outcomes):
            raise InputError(f"outcomes must all differ, and {self.outcomes!r} do not.")
        _require_positive("alpha", self.alpha)
        require_count("trials", self.trials)
        if self.visible not in ("one_new", "all"):
            raise InputError(f"visible must be 'one_new' or 'all', not {self.visible!r}.")

    @property
    def task(self) -> Task:
        outcomes = tuple(sorted(map(float, self.outcomes)))
        return Task(
            numbered_actions(self.arms),
            (outcomes[0], outcomes[-1]),
            outcomes,
            "block",
            concentration={"": len(outcomes) * self.alpha},
            horizon=self.trials if self.horizon_known else None,
            visible=self.visible,
        )

    def draw_block(self, number: int, rng: np.random.Generator) -> Block:
        outcomes = np.array(self.outcomes, float)
        chances = rng.dirichlet(np.full(len(outcomes), float(self.alpha)), self.arms)
        below = rng.random((self.trials, self.arms, 1)) >= chances.cumsum(axis=1)[:, :-1]
        return Block(np.zeros(self.trials, int), outcomes[below.sum(axis=2)])


def _require_positive(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(f"{name} must be a positive number, not {value!r}.")
