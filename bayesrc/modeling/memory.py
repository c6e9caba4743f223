"""What a model remembers or knows when it chooses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from bayesrc.errors import ModelError
from bayesrc.modeling.parameters import Declaration, Positive, Setting


@dataclass(frozen=True, eq=False)
class Memory(Declaration):
    """A table of numbers that `learn` updates, and that restarts in each block.

    Attributes
    ----------
    per
        What the table is indexed by: "state", "action", both or neither. A model always sees the
        cell of the current state and of the action in question.
    initial
        A number, another declaration, or a function of the model: `lambda model: 2 * model.start`.
    updates
        Whether `learn` is applied to the chosen action's cell, to every action's in the current
        state, or to every cell in all of the block's states. `trial.chosen` tells them apart.
    """

    per: tuple[Literal["state", "action"], ...] = ("state", "action")
    initial: float | Declaration | Callable[[Any], Any] = 0.0
    updates: Literal["chosen action", "every action", "every cell"] = "chosen action"

    def __post_init__(self) -> None:
        if not isinstance(self.per, tuple | list | set) or not set(self.per) <= {"state", "action"}:
            raise ModelError(
                f"per must be a tuple of 'state' and 'action', not {self.per!r}. A start is "
                "given as initial=..."
            )
        if self.updates not in ("chosen action", "every action", "every cell"):
            raise ModelError(
                f"updates must be 'chosen action', 'every action' or 'every cell', "
                f"not {self.updates!r}."
            )
        if self.updates == "every action" and "action" not in self.per:
            raise ModelError("A memory that updates every action must be per action.")
        if self.updates == "every cell" and set(self.per) != {"state", "action"}:
            raise ModelError("A memory that updates every cell must be per state and action.")


@dataclass(frozen=True, eq=False)
class RecentChoices(Declaration):
    """How often the action was taken in the block's previous `window` trials, or in "all".

    A missed trial keeps its place in the window.
    """

    window: int | Literal["all"] | Setting


@dataclass(frozen=True, eq=False)
class PastChoices(Declaration):
    """For each lag k: 1 if the action was taken k trials ago in this block, else 0.

    A missed trial keeps its place.
    """

    lags: int | Setting


@dataclass(frozen=True, eq=False)
class PastRewards(Declaration):
    """For each lag k: what the action paid at the block's k-th previous visit to this state.

    That is 0 if it was not taken there. A missed trial counts as a visit if its state is known.
    """

    lags: int | Setting


@dataclass(frozen=True, eq=False)
class PlannedAdvantage(Declaration):
    """(Q − its mean over the actions on offer)·(1 + M·α), planned exactly under Dirichlet beliefs.

    Each of M outcomes has the prior count α. A game is one state's trials within a block.

    Attributes
    ----------
    alpha
        It must be declared `within` limits, between which fitting interpolates.
    depth
        The choices to plan over, or `By` a condition. None is the rest of the game if the task
        declares a horizon, and otherwise 2.
    bins
        None for the task's outcomes, or the number or the edges of bins for its rewards.
    """

    alpha: Positive
    depth: int | Setting | None = None
    bins: int | Setting | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.alpha, Positive) or self.alpha.within is None or self.alpha.lags:
            raise ModelError(
                "A plan needs its alpha declared as Positive(..., within=(low, high))."
            )


class Latent(Declaration):
    """A value that `learn` assigns for the chosen action, and that `latents` then reports."""
