"""The models that ship with bayesrc. Each file uses only `bayesrc.modeling`, as a user's would."""

from .delta_rule import DeltaRule
from .known_values import KnownValues
from .perseveration import Perseveration, TracePerseveration

__all__ = ["DeltaRule", "KnownValues", "Perseveration", "TracePerseveration"]
