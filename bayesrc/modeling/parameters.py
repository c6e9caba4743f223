"""A model's parameters and settings."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from bayesrc.errors import ModelError
from bayesrc.trials.task import Task


class Declaration:
    """A class attribute of a model. Inside `learn` and `logits` it reads as a number."""

    if TYPE_CHECKING:

        def __get__(self, instance: object, owner: type | None = None) -> Any: ...
        def __set__(self, instance: object, value: Any) -> None: ...


@dataclass(frozen=True, eq=False)
class Parameter(Declaration):
    """A quantity to be fitted. Declare it as `Real`, `Positive` or `Unit`.

    Attributes
    ----------
    mean, sd
        The default prior: a normal on the unconstrained scale, for rewards that span 1.
    unit
        How the prior follows the task's rewards. With "per reward" it is divided by their
        range. With "reward" it is multiplied by it, and a `Real` is measured from the midpoint.
    fixed
        A value that holds unless the user asks otherwise, or a function from the task to such a
        value or to None.
    lags
        If given, the parameter has one value for each lag from 1 to this, and reads as a tuple.
    """

    bounds: ClassVar[tuple[float, float]]
    mean: float
    sd: float
    _: KW_ONLY
    unit: Literal["reward", "per reward"] | None = None
    fixed: float | Callable[[Task], float | None] | None = None
    lags: "int | Setting | None" = None

    def __post_init__(self) -> None:
        if not (math.isfinite(self.mean) and 0 < self.sd < math.inf):
            raise ModelError(f"A prior needs a finite mean and a positive sd: {self}.")
        if self.unit not in (None, "reward", "per reward"):
            raise ModelError(f"The unit must be 'reward' or 'per reward', not {self.unit!r}.")

    def normal_prior(self, low: float, high: float) -> tuple[float, float]:
        """The default prior's mean and sd where rewards run from `low` to `high`."""
        raise NotImplementedError

    def _unit_size(self, low: float, high: float) -> float:
        span = high - low or abs(high) or 1.0
        return {None: 1.0, "reward": span, "per reward": 1 / span}[self.unit]


class Real(Parameter):
    """Any real number, with a normal prior."""

    bounds = (-math.inf, math.inf)

    def normal_prior(self, low: float, high: float) -> tuple[float, float]:
        origin = (low + high) / 2 if self.unit == "reward" else 0.0
        size = self._unit_size(low, high)
        return origin + self.mean * size, self.sd * size


class Positive(Parameter):
    """A positive number, with a normal prior on its logarithm."""

    bounds = (0.0, math.inf)

    def normal_prior(self, low: float, high: float) -> tuple[float, float]:
        return self.mean + math.log(self._unit_size(low, high)), self.sd


class Unit(Parameter):
    """A number between 0 and 1, with a normal prior on its logit."""

    bounds = (0.0, 1.0)

    def normal_prior(self, low: float, high: float) -> tuple[float, float]:
        return self.mean, self.sd


@dataclass(frozen=True, eq=False)
class Setting(Declaration):
    """A number that the user may change and that is never fitted. It must exceed `above`."""

    default: Any
    above: float = -math.inf


@dataclass(frozen=True)
class By:
    """Let a parameter take one value for each level of a condition.

    Attributes
    ----------
    condition
        A covariate of trials, blocks or subjects, or "block" or "state". A tuple of several
        stands for their combinations, which are labelled as in "placebo:high".
    value
        A prior for every level, or a dict from some levels to a number or a prior. Levels that
        it does not mention take the default prior.

    Examples
    --------
    >>> DeltaRule(beta=By("set_size"))
    >>> DeltaRule(tau=By("drug", {"placebo": 0}))
    """

    condition: str | tuple[str, ...]
    value: Any = None

    def __repr__(self) -> str:
        return f"By({self.condition!r}{'' if self.value is None else f', {self.value!r}'})"
