"""What a generated task is: a recipe for blocks of trials, with no choices in it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

import numpy as np

from bayesrc.arrays import Floats, Ints
from bayesrc.checkpoints import digest
from bayesrc.errors import InputError, require_count
from bayesrc.trials.task import Task

_HASHED = 100


@dataclass(frozen=True)
class Block:
    """One block of one subject. States and actions are positions, from 0.

    Attributes
    ----------
    state
        By trial.
    payouts
        By trial and action: what that action pays if it is chosen.
    correct
        By trial, the best action, if the task's rewards are declared by it.
    covariates
        Further columns, each one value or a value for each trial.
    """

    state: Ints
    payouts: Floats
    correct: Ints | None = None
    covariates: dict[str, Any] = field(default_factory=dict)

    def fault(self, task: Task) -> str:
        """How it contradicts the task, if it does. Priors and beliefs would then be wrong."""
        shape, paid = (len(self.state), len(task.actions)), np.asarray(self.payouts, float)
        if not shape[0]:
            return "has no trials"
        if paid.shape != shape:
            return f"needs payouts of shape {shape}, by trial and action, not {paid.shape}"
        low, high = task.reward_range
        if not (inside := (low <= paid) & (paid <= high)).all():
            return f"pays {paid[~inside][0]:g}, outside its task's range of {low:g} to {high:g}"
        if task.outcomes and not (listed := np.isin(paid, task.outcomes)).all():
            return f"pays {paid[~listed][0]:g}, which is not among its task's outcomes"
        if self.correct is not None and not np.isin(self.correct, range(shape[1])).all():
            return f"needs correct actions that are positions, from 0 to {shape[1] - 1}"
        return ""


@dataclass(frozen=True, kw_only=True)
class GeneratedTask(ABC):
    """A design that is drawn afresh for each simulated subject.

    It holds no choices, so it cannot be fitted. Let a model play it with `simulate`, or give it to
    `recover_parameters`, `recover_models`, `calibrate` or `power`.

    Attributes
    ----------
    blocks
        How many each subject plays. Learning restarts in each.
    miss_rate
        The chance that a trial goes unanswered.
    full_feedback
        Add the columns "paid_1", "paid_2", ..., for models that read `Feedback("paid_{action}")`.
    """

    blocks: int = 1
    miss_rate: float = 0.0
    full_feedback: bool = False

    def __post_init__(self) -> None:
        require_count("blocks", self.blocks)
        require_rates("miss_rate", [self.miss_rate])
        if self.miss_rate == 1:
            raise InputError("miss_rate must be below 1, or no trial would be answered.")

    @property
    @abstractmethod
    def task(self) -> Task:
        """What the simulated trials declare."""

    @abstractmethod
    def draw_block(self, number: int, rng: np.random.Generator) -> Block:
        """A subject's block with this number, from 0."""

    @property
    def fingerprint(self) -> str | None:
        """A hash that includes drawn blocks, since the options do not show an edit to the code."""
        rng = np.random.default_rng(0)
        blocks = [self.draw_block(number, rng) for number in range(max(self.blocks, _HASHED))]
        return digest((self.describe(), self.task, blocks))

    def describe(self) -> str:
        """As it would be typed, with the task's own options first."""
        shared = {option.name: option.default for option in fields(GeneratedTask)}
        options = {option.name: getattr(self, option.name) for option in fields(self)}
        shown = {name: value for name, value in options.items() if name not in shared}
        shown |= {n: options[n] for n in shared if n == "blocks" or options[n] != shared[n]}
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in shown.items())})"


def numbered_actions(count: int) -> tuple[int, ...]:
    """The labels 1, 2, ..."""
    return tuple(range(1, count + 1))


def require_numbers(name: str, values: Any, least: int = 1) -> None:
    """Refuse anything but a list of at least `least` finite numbers."""
    is_list = isinstance(values, Sequence | np.ndarray) and len(values) >= least
    if not is_list or not all(isinstance(v, Real) and np.isfinite(float(v)) for v in values):
        raise InputError(f"{name} must be a list of {least} or more numbers, not {values!r}.")


def require_rates(name: str, values: Any) -> None:
    """Refuse anything but probabilities."""
    if not all(isinstance(value, Real) and 0 <= float(value) <= 1 for value in values):
        shown = values[0] if len(values) == 1 else values
        raise InputError(f"{name} must be from 0 to 1, not {shown!r}.")


def require_correct_pays(pays: Any) -> None:
    """Refuse anything but two chances of reward, of which the correct action's is the higher."""
    require_numbers("correct_pays", pays, least=2)
    require_rates("correct_pays", pays)
    if len(pays) != 2 or pays[0] <= pays[1]:
        raise InputError(
            "correct_pays must be the chance of reward for the correct action and then the lower "
            f"one for the others, not {pays!r}."
        )


def paid_by_correct(
    correct: Ints, n_actions: int, pays: Sequence[float], rng: np.random.Generator
) -> Floats:
    """Payouts of 1 or 0, at one rate for the correct action and at another for the rest."""
    rates = np.where(correct[:, None] == np.arange(n_actions), pays[0], pays[1])
    return (rng.random(rates.shape) < rates).astype(float)


def task_with_correct(
    n_actions: int, pays: Sequence[float], levels: Sequence[Any] = ("",), **facts: Any
) -> Task:
    """The task that `paid_by_correct` pays, at each of these levels of its condition."""
    rates = dict.fromkeys(map(str, levels), (float(pays[0]), float(pays[1])))
    actions = numbered_actions(n_actions)
    return Task(actions, (0.0, 1.0), (0.0, 1.0), "correct", correct_pays=rates, **facts)
