"""What a model's file needs: `Model`, its declarations, and the functions it may apply."""

from bayesrc.modeling.memory import ExpectedReward, Memory, PastChoices, PastRewards, RecentChoices
from bayesrc.modeling.model import Model, Trial
from bayesrc.modeling.parameters import By, Positive, Real, Setting, Unit
from bayesrc.modeling.symbols import dot, exp, log, maximum, minimum, sigmoid, sqrt, where

__all__ = [
    "By",
    "ExpectedReward",
    "Memory",
    "Model",
    "PastChoices",
    "PastRewards",
    "Positive",
    "Real",
    "RecentChoices",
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
