"""Simulated studies: small ones shaped like Gershman's data sets, and groups who play a bandit."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

import bayesrc as brc
from bayesrc.models import DeltaRule, KnownValues
from bayesrc.planning import BeliefBandit, SoftmaxAgent, play
from bayesrc.tasks import SetSizeLearning, TaskSwitching

N_SUBJECTS = 8


def learning_study() -> brc.Trials:
    """Delta-rule agents with τ = 0.3 learn 3 or 6 stimuli, and miss a few trials."""
    task = SetSizeLearning(visits=12, miss_rate=0.01)
    params = {"beta": np.linspace(2, 6, N_SUBJECTS), "learning_rate": 0.4, "tau": 0.3}
    return brc.simulate(DeltaRule(), task, params, subjects=N_SUBJECTS)


def switching_study() -> brc.Trials:
    """Agents with τ = 0 who know which action each state rewards."""
    task, params = TaskSwitching(trials=600, blocks=1), {"beta": np.linspace(2, 4, N_SUBJECTS)}
    return brc.simulate(KnownValues(tau=0), task, params, subjects=N_SUBJECTS)


def bandit_study(
    bandit: BeliefBandit, groups: Mapping[str, Sequence[SoftmaxAgent]], games: int, seed: int = 0
) -> brc.Trials:
    """Each agent plays the bandit. The covariate `group` holds their group."""
    players = [(group, agent) for group, agents in groups.items() for agent in agents]
    tables = []
    for subject, (group, agent) in enumerate(players):
        played = play(bandit, agent, games, seed=seed * len(players) + subject)
        rows = played[["action", "reward"]].to_dataframe().reset_index()
        tables.append(rows.assign(subject=subject, group=group))
    return brc.read_trials(
        pd.concat(tables),
        block="game",
        trial="choice",
        actions=range(bandit.n_arms),
        outcomes=bandit.rewards,
        horizon=bandit.horizon,
        visible="one_new",
    )
