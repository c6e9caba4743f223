"""The models that ship with bayesrc. Each file uses only `bayesrc.modeling`, as a user's would."""

from .delta_rule import DeltaRule
from .known_values import KnownValues
from .lagged_regression import LaggedRegression
from .perseveration import Perseveration, TracePerseveration

__all__ = ["DeltaRule", "KnownValues", "LaggedRegression", "Perseveration", "TracePerseveration"]
