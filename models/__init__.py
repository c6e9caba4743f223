"""The models that ship with bayesrc. Each file uses only `bayesrc.modeling`, as a user's would."""

from .delta_rule import DeltaRule
from .dirichlet_belief import DirichletBelief
from .known_values import KnownValues
from .lagged_regression import LaggedRegression
from .perseveration import Perseveration, TracePerseveration

__all__ = [
    "DeltaRule",
    "DirichletBelief",
    "KnownValues",
    "LaggedRegression",
    "Perseveration",
    "TracePerseveration",
]
