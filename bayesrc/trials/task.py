"""What every subject was asked to do, fixed when trials are read."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Literal

type RewardSource = Literal["table", "correct", "study", "subject", "block"]

REWARD_SOURCES: dict[RewardSource, str] = {
    "table": "taken from the declared reward table",
    "correct": "the mean reward of correct or of incorrect choices",
    "study": "estimated from the observed rewards of all subjects",
    "subject": "estimated from each subject's observed rewards",
    "block": "estimated from each block's observed rewards",
}


@dataclass(frozen=True)
class Task:
    """The facts that subjects share. Given these, no subject's result depends on another.

    Pass one study's `trials.task` to `read_trials(task=...)` to read more data under it.

    Attributes
    ----------
    actions
        The actions' labels.
    reward_range
        The lowest and highest reward. Default priors scale with it.
    outcomes
        The values that a reward can take, or None where there are too many to list.
    reward_source
        Where the expected reward Q(s, a) comes from: a key of `REWARD_SOURCES`.
    reward_table
        For the sources "table" and "study": by state, the expected reward of each action.
    correct_pays
        For the source "correct": by level of the condition ("" without one), the mean reward
        of a correct and of an incorrect choice.
    condition
        The covariate that the task varies, if any.
    practised
        Whether subjects knew the rewards from the start.
    concentration
        Where rewards are not declared: by level of the condition, how alike the actions are, in
        pulls. Simulations use it.
    outcomes_padded
        Whether `outcomes` includes ends of the declared range that were never paid.
    horizon
        The number of choices in a game (one state's trials in a block), if subjects knew it.
    visible
        "one_new" if each trial shows the arms tried in its game and one more, else "all".
    """

    actions: tuple[Any, ...]
    reward_range: tuple[float, float]
    outcomes: tuple[float, ...] | None
    reward_source: RewardSource
    reward_table: dict[str, tuple[float, ...]] | None = None
    correct_pays: dict[str, tuple[float, float]] | None = None
    condition: str | None = None
    practised: bool = False
    concentration: dict[str, float] | None = None
    outcomes_padded: bool = False
    horizon: int | None = None
    visible: Literal["all", "one_new"] = "all"

    @property
    def graded(self) -> bool:
        """Whether there is more than one amount to gain, or more than one to lose."""
        if self.outcomes is None:
            return True
        gains = sum(outcome > 0 for outcome in self.outcomes)
        losses = sum(outcome < 0 for outcome in self.outcomes)
        return max(gains, losses) > 1

    @property
    def rewards_declared(self) -> bool:
        """Whether Q(s, a) is a fact of the task and not an estimate from the choices' outcomes."""
        return self.reward_source in ("table", "correct")

    def to_json(self) -> str:
        """The task as results record it, with null for a reward that is unknown."""
        return json.dumps(json.loads(json.dumps(asdict(self)), parse_constant=lambda _: None))
