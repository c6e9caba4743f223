"""Simulated studies: small ones shaped like Gershman's data sets, and groups who play a bandit."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

import bayesrc as brc
from bayesrc.models import DeltaRule, KnownValues
from bayesrc.planning import BeliefBandit, SoftmaxAgent, play

N_SUBJECTS = 8
_TASK = {"outcomes": [0, 1], "correct_pays": (1, 0)}


def learning_study() -> brc.Trials:
    """Delta-rule agents with τ = 0.3 learn 3 or 6 stimuli, and miss a few trials."""
    rng, blocks = np.random.default_rng(0), []
    for subject in range(N_SUBJECTS):
        for block, size in enumerate([3, 6] * 3):
            state = np.concatenate([rng.permutation(size) for _ in range(12)])
            correct = rng.permutation([1, 1, 2] if size == 3 else [1, 1, 2, 2, 3, 3])[state]
            action = np.where(rng.random(len(state)) < 0.01, -1, correct)
            columns = {"subject": subject, "block": block, "set_size": size, "state": state}
            blocks.append(pd.DataFrame(columns | {"correct": correct, "action": action}))
    table = pd.concat(blocks).assign(reward=1)
    design = brc.read_trials(table, actions=[1, 2, 3], missed=[-1], condition="set_size", **_TASK)
    params = {"beta": np.linspace(2, 6, N_SUBJECTS), "learning_rate": 0.4, "tau": 0.3}
    return brc.simulate(DeltaRule(), design, params)


def switching_study() -> brc.Trials:
    """Agents with τ = 0 who know which of 4 actions each of 8 states rewards."""
    subject = np.repeat(np.arange(N_SUBJECTS), 600)
    state = np.random.default_rng(0).integers(8, size=len(subject))
    table = pd.DataFrame({"subject": subject, "state": state, "correct": 1 + state % 4})
    table = table.assign(action=table.correct, reward=1)
    design = brc.read_trials(table, actions=[1, 2, 3, 4], practised=True, **_TASK)
    return brc.simulate(KnownValues(tau=0), design, {"beta": np.linspace(2, 4, N_SUBJECTS)})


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
