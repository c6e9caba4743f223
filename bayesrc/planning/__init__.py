"""Planning under beliefs about control (Lieder, Goodman & Huys). No PyMC here."""

from bayesrc.planning.agents import ResourceRationalAgent, SoftmaxAgent, play
from bayesrc.planning.bandit import BeliefBandit
from bayesrc.planning.meta import MetaMDP
from bayesrc.planning.openings import forget_tables
from bayesrc.planning.overview import plan
from bayesrc.planning.repeats import repeat_modulation
from bayesrc.planning.sparse import SparseSampling
from bayesrc.planning.store import cache_folder
from bayesrc.planning.values import action_value_table, action_values
from bayesrc.planning.world import BeliefMDP

__all__ = [
    "BeliefBandit",
    "BeliefMDP",
    "MetaMDP",
    "ResourceRationalAgent",
    "SoftmaxAgent",
    "SparseSampling",
    "action_value_table",
    "action_values",
    "cache_folder",
    "forget_tables",
    "plan",
    "play",
    "repeat_modulation",
]
