"""The models that ship with bayesrc. Each file uses only `bayesrc.modeling`, as a user's would."""

from .actor_critic import ActorCritic, CapacityLimitedActorCritic
from .choice_kernel import ChoiceKernel
from .delta_rule import DeltaRule
from .dirichlet_belief import DirichletBelief
from .forgetting import Forgetting
from .known_values import KnownValues
from .lagged_regression import LaggedRegression
from .lapse import Lapse
from .perseveration import Perseveration, TracePerseveration
from .random_choice import RandomChoice
from .rlwm import RLWM
from .two_rates import TwoRates
from .win_stay_lose_shift import WinStayLoseShift

__all__ = [
    "RLWM",
    "ActorCritic",
    "CapacityLimitedActorCritic",
    "ChoiceKernel",
    "DeltaRule",
    "DirichletBelief",
    "Forgetting",
    "KnownValues",
    "LaggedRegression",
    "Lapse",
    "Perseveration",
    "RandomChoice",
    "TracePerseveration",
    "TwoRates",
    "WinStayLoseShift",
]
