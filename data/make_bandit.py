"""Simulate example_bandit.csv: two groups of 16 agents play 40 games of the eight-armed task.

They are softmax planners from `bayesrc.planning`. The typical α is 0.05 in the group "control" and
0.3 in the group "helpless", and the typical β is 2 in both. No real person is behind these rows.
Run `python -m bayesrc.data.make_bandit` in a checkout to write it again.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from bayesrc.planning import BeliefBandit, SoftmaxAgent, play

ALPHAS, BETA = {"control": 0.05, "helpless": 0.3}, 2.0
N_SUBJECTS, GAMES = 32, 40


def true_parameters() -> pd.DataFrame:
    """Each agent's group, α and β."""
    rng = np.random.default_rng(0)
    group = np.resize(list(ALPHAS), N_SUBJECTS)
    alpha, beta = np.exp(rng.normal(0, [0.4, 0.2], (N_SUBJECTS, 2))).T
    return pd.DataFrame(
        {"group": group, "alpha": alpha * [ALPHAS[name] for name in group], "beta": BETA * beta},
        pd.Index([f"sim{number:02}" for number in range(1, N_SUBJECTS + 1)], name="subject"),
    )


def make_bandit() -> pd.DataFrame:
    """The rows. Arms are numbered as they appear."""
    bandit, tables = BeliefBandit(n_arms=8, rewards=range(10), horizon=8), []
    for seed, agent in enumerate(true_parameters().itertuples()):
        games = play(bandit, SoftmaxAgent(agent.alpha, agent.beta), GAMES, seed=seed)
        rows = games[["action", "reward"]].to_dataframe().reset_index().astype(int)
        tables.append(
            pd.DataFrame(
                {
                    "subject": agent.Index,
                    "group": agent.group,
                    "block": rows.game + 1,
                    "trial": rows.choice,
                    "action": rows.action + 1,
                    "reward": rows.reward,
                }
            )
        )
    return pd.concat(tables, ignore_index=True)


if __name__ == "__main__":
    make_bandit().to_csv(Path(__file__).with_name("example_bandit.csv"), index=False)
