"""A model's parameters and settings."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import pandas as pd

from bayesrc.errors import ModelError, listing
from bayesrc.trials.labels import BLANK, label_key, match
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


@dataclass(frozen=True, eq=False, kw_only=True)
class Positive(Parameter):
    """A positive number, with a normal prior on its logarithm.

    With `within`, it is fitted only between those limits, and the prior is truncated to them.
    """

    bounds = (0.0, math.inf)
    within: tuple[float, float] | None = None

    def normal_prior(self, low: float, high: float) -> tuple[float, float]:
        return self.mean + math.log(self._unit_size(low, high)), self.sd


@dataclass(frozen=True, eq=False, kw_only=True)
class Rescaled(Positive):
    """The parameter `of`, times `by(model)`, which does arithmetic on its other parameters.

    Results report both. If the user gives this one as a keyword, it is fitted in the other's place.
    """

    of: Positive
    by: Callable[[Any], Any]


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

    def by_level(self, name: str, levels: pd.Index) -> list[Any]:
        """What is given for each level, or None."""
        if not isinstance(self.value, Mapping):
            return [self.value] * len(levels)
        if unknown := [key for key in self.value if match([key], levels)[0] == BLANK]:
            raise ModelError(
                f"{name} is given for {listing(unknown)}, but the levels of {self.condition!r} "
                f"are {listing(levels)}."
            )
        given = {label_key(level): value for level, value in self.value.items()}
        return [given.get(label_key(level)) for level in levels]

    def __repr__(self) -> str:
        return f"By({self.condition!r}{'' if self.value is None else f', {shown(self.value)}'})"


def shown(option: Any) -> str:
    """An option as text, with a prior by its name and numbers."""
    if isinstance(option, Mapping):
        return f"{{{', '.join(f'{key!r}: {shown(value)}' for key, value in option.items())}}}"
    if getattr(option, "owner", None) is None:
        return repr(option)
    from pymc.printing import str_for_dist

    with suppress(ValueError, AttributeError, TypeError):
        return str_for_dist(option).rpartition("~ ")[2]
    return repr(option)
