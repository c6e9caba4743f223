"""What a model's file needs: `Model`, its declarations, and the functions it may apply."""

from bayesrc.errors import ModelError
from bayesrc.modeling.actions import largest, softmax, taken, total
from bayesrc.modeling.inputs import (
    Column,
    ExpectedReward,
    Feedback,
    FromTask,
    OutcomeCount,
    StateCount,
)
from bayesrc.modeling.memory import (
    Latent,
    Memory,
    PastChoices,
    PastRewards,
    PlannedAdvantage,
    RecentChoices,
)
from bayesrc.modeling.model import Model, Trial
from bayesrc.modeling.parameters import By, Positive, Real, Rescaled, Setting, Unit
from bayesrc.modeling.symbols import dot, exp, log, maximum, minimum, sigmoid, sqrt, tanh, where

__all__ = [
    "By",
    "Column",
    "ExpectedReward",
    "Feedback",
    "FromTask",
    "Latent",
    "Memory",
    "Model",
    "ModelError",
    "OutcomeCount",
    "PastChoices",
    "PastRewards",
    "PlannedAdvantage",
    "Positive",
    "Real",
    "RecentChoices",
    "Rescaled",
    "Setting",
    "StateCount",
    "Trial",
    "Unit",
    "dot",
    "exp",
    "largest",
    "log",
    "maximum",
    "minimum",
    "sigmoid",
    "softmax",
    "sqrt",
    "taken",
    "tanh",
    "total",
    "where",
]
