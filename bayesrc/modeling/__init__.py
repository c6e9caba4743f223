"""What a model's file needs: `Model`, its declarations, and the functions it may apply."""

from bayesrc.errors import ModelError
from bayesrc.modeling.memory import (
    ExpectedReward,
    Memory,
    OutcomeCount,
    PastChoices,
    PastRewards,
    PlannedAdvantage,
    RecentChoices,
)
from bayesrc.modeling.model import Model, Trial
from bayesrc.modeling.parameters import By, Positive, Real, Rescaled, Setting, Unit
from bayesrc.modeling.symbols import dot, exp, log, maximum, minimum, sigmoid, sqrt, where

__all__ = [
    "By",
    "ExpectedReward",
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
    "Trial",
    "Unit",
    "dot",
    "exp",
    "log",
    "maximum",
    "minimum",
    "sigmoid",
    "sqrt",
    "where",
]
