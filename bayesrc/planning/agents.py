"""Agents that play a `BeliefBandit`: they choose, see a reward and update their beliefs."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import xarray as xr

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.errors import InputError, require_count
from bayesrc.parallel import subject_rng
from bayesrc.planning.bandit import BeliefBandit
from bayesrc.planning.beliefs import (
    choice_logits,
    mean_precision,
    mean_reward,
    predictive,
    visible_arms,
)
from bayesrc.planning.inputs import checked_alpha, checked_beta, positive, require_option
from bayesrc.planning.policies import deliberate
from bayesrc.planning.size import require_memory
from bayesrc.planning.values import action_values


class Situation(NamedTuple):
    """One choice in each of many games. `q` is exact, over `ahead` choices."""

    counts: Ints
    offered: Bools
    rewards: Floats
    q: Floats
    ahead: int


@dataclass(frozen=True)
class SoftmaxAgent:
    """Plans exactly over `depth` choices, at no cost, and chooses by a softmax of β·Q."""

    alpha: float
    beta: float = np.inf
    depth: int | None = None

    def __post_init__(self) -> None:
        checked_alpha(self.alpha)
        checked_beta(self.beta)

    def decide(self, now: Situation, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """Each arm's logit, and the simulations spent on it."""
        return choice_logits(now.q, now.offered, self.beta, now.rewards), np.zeros(now.q.shape, int)


@dataclass(frozen=True)
class ResourceRationalAgent:
    """Pays `cost` for each noisy simulation of an arm, and plans only while that is worthwhile.

    Before each choice, it believes that an arm's Q is its mean reward, give or take the posterior
    uncertainty of that mean. A simulation returns the exact Q, less the average by which Q exceeds
    the mean over the arms on offer, with normal noise. When its policy stops simulating, it takes
    the arm that it now believes best, splitting ties. At a high cost it is greedy, and at a low
    cost with precise simulations it approaches the exact planner.

    Attributes
    ----------
    alpha
        The prior count of each outcome.
    cost
        The cost of one simulation, in units of reward.
    sample_precision
        One over the variance of a simulation's noise.
    policy
        How it decides what to simulate: "blinkered" or "myopic".
    depth
        The most choices that a simulation looks ahead. By default, the rest of the game.
    """

    alpha: float
    cost: float
    sample_precision: float = 1.0
    policy: Literal["blinkered", "myopic"] = "blinkered"
    depth: int | None = None

    def __post_init__(self) -> None:
        checked_alpha(self.alpha)
        positive("cost", self.cost)
        positive("sample_precision", self.sample_precision)
        require_option("policy", self.policy, ("blinkered", "myopic"))

    def decide(self, now: Situation, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """Each arm's logit, and the simulations spent on it."""
        mean = mean_reward(now.counts, now.rewards, self.alpha)
        simulations = np.zeros(mean.shape, int)
        # With one choice to plan over, Q is the mean and there is nothing to find out.
        if now.ahead > 1:
            truth = now.q - np.mean(now.q - mean, axis=1, where=now.offered, keepdims=True)
            precision = mean_precision(now.counts, now.rewards, self.alpha)
            mean, simulations = deliberate(
                self.policy,
                np.where(now.offered, mean, -np.inf),
                np.where(now.offered, precision, np.inf),
                np.full(mean.shape, float(self.sample_precision)),
                truth,
                float(self.cost),
                rng,
            )
        return choice_logits(mean, now.offered, np.inf, now.rewards), simulations


def play(
    bandit: BeliefBandit,
    agent: SoftmaxAgent | ResourceRationalAgent,
    games: int = 1000,
    environment_alpha: float = 0.1,
    seed: int = 0,
) -> xr.Dataset:
    """Let an agent play games, each on new arms drawn from Dirichlet(`environment_alpha`).

    Returns
    -------
    Dataset
        By game and choice: the `action`, its `reward`, the `effort` (simulations) spent before it,
        and its `regret`, the exact Q given up under the agent's own beliefs. By arm too: which were
        `available`, and their `simulations`.
    """
    if not isinstance(bandit, BeliefBandit) or not hasattr(agent, "decide"):
        raise InputError("play takes a BeliefBandit, then a SoftmaxAgent or ResourceRationalAgent.")
    require_count("games", games)
    environment_alpha = checked_alpha(environment_alpha, "environment_alpha")
    per_game = 32.0 * bandit.n_arms * (bandit.horizon + len(bandit.rewards))
    require_memory(games * per_game, f"Playing {games:,} games", "Play fewer at a time.")
    # Separate streams let agents that share a seed meet the same luck, however much they simulate.
    world, mind = subject_rng(seed, "", "world"), subject_rng(seed, "", "mind")
    counts = np.zeros((games, bandit.n_arms, len(bandit.rewards)), np.int32)
    game, steps = np.arange(games), []
    for pulls in range(bandit.horizon):
        offered = visible_arms(counts.sum(axis=2) > 0, bandit.visible)
        ahead = bandit.look_ahead(pulls, agent.depth)
        q = action_values(counts, bandit.rewards, agent.alpha, ahead)
        logits, simulations = agent.decide(
            Situation(counts, offered, bandit.rewards, q, ahead), mind
        )
        action = _draw(logits, world)
        # Drawing from the predictive is the same as drawing the arm first and then its rewards.
        outcome = _draw(np.log(predictive(counts[game, action], environment_alpha)), world)
        counts[game, action, outcome] += 1
        regret = q.max(axis=1) - q[game, action]
        steps.append((action, bandit.rewards[outcome], regret, offered, simulations))

    action, reward, regret, offered, simulations = (
        np.stack(part, axis=1) for part in zip(*steps, strict=True)
    )
    dims = "game", "choice"
    return xr.Dataset(
        {
            "action": (dims, action),
            "reward": (dims, reward),
            "effort": (dims, simulations.sum(axis=2)),
            "regret": (dims, regret),
            "available": ((*dims, "arm"), offered),
            "simulations": ((*dims, "arm"), simulations),
        },
        {"choice": np.arange(bandit.horizon) + 1, "outcome": bandit.rewards},
        {
            "bandit": repr(bandit),
            "agent": repr(agent),
            "environment_alpha": environment_alpha,
            "seed": seed,
        },
    )


def _draw(logits: Floats, rng: np.random.Generator) -> Ints:
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
