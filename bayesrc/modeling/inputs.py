"""What a model may read from the task and from the trials' other columns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from bayesrc.modeling.parameters import Declaration, Setting
from bayesrc.trials.task import Task


class Input(Declaration):
    """A number for each trial and action that no choice changes."""


class ExpectedReward(Input):
    """The task's Q(s, a), from its reward table or its correct-action column."""


class StateCount(Input):
    """The block's set size: how many different states it has."""


@dataclass(frozen=True, eq=False)
class OutcomeCount(Input):
    """How many outcomes the task has, or how many `bins` there are."""

    bins: int | Setting | None = None


@dataclass(frozen=True, eq=False)
class FromTask(Input):
    """One number that follows from the task, as in `FromTask(lambda task: len(task.actions))`."""

    rule: Callable[[Task], float]


@dataclass(frozen=True, eq=False)
class Column(Input):
    """A column of numbers that the subject knew before choosing.

    For a value of each action, give a dict from actions to columns, or a pattern such as
    "price_{action}". One that restates the trial's choice or reward is refused, unless you confirm
    that it was `shown` beforehand.
    """

    name: str | Mapping[Any, str] | Setting
    shown: bool = False


class Feedback(Column):
    """What each action paid, chosen or not, in columns named as for `Column`.

    Only `learn` may read it. In simulations it is also what the chosen action pays.
    """
