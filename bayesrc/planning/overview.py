"""`plan`: what control and the cost of computation do to values, effort and choices."""

from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from bayesrc.arrays import Floats
from bayesrc.errors import InputError, listing, require_count, warn
from bayesrc.planning.agents import ResourceRationalAgent, play
from bayesrc.planning.bandit import BeliefBandit
from bayesrc.planning.beliefs import Visible
from bayesrc.planning.inputs import checked_alpha, checked_alphas, checked_beta, number_list
from bayesrc.planning.meta import MetaMDP
from bayesrc.planning.repeats import repeat_modulation


def plan(
    alpha: Any = (0.01, 0.03, 0.1, 0.3, 1, 3, 10),
    cost: Any = (0.03, 0.1, 0.3),
    beta: Any = 1.0,
    *,
    n_arms: int = 8,
    rewards: Any = range(10),
    horizon: int = 8,
    visible: Visible = "one_new",
    environment_alpha: float = 0.1,
    sample_precision: float = 1.0,
    games: int = 2000,
    seed: int = 0,
) -> xr.Dataset:
    """Values, exploration, effort and repeat modulation in a bandit, over α and the cost.

    Parameters
    ----------
    alpha
        The agents' prior counts. Higher means less perceived control.
    cost
        Costs of one simulation, in units of reward.
    beta
        Inverse temperatures of the softmax planner.
    n_arms, rewards, horizon, visible
        The game, as in `BeliefBandit`.
    environment_alpha
        The Dirichlet from which arms are really drawn.
    sample_precision, games, seed
        The precision of the resource-rational agent's simulations, and the games that it plays.

    Returns
    -------
    Dataset
        Exact, by α: `value` and `greedy_value`, as the agent expects them, and by first outcome
        `exploration_value` and `exploration_bonus`. Exact, by α and β: `softmax_repeat_probability`
        and `softmax_repeat_modulation`. Exact, by α and cost, for one choice between two untried
        arms: the optimal `two_arm_effort`, its `two_arm_bound` and `two_arm_net_value`. From the
        games of `ResourceRationalAgent`, by α and cost: `effort` and `reward` per game with their
        standard errors, `repeat_probability` and `repeat_modulation`.
    """
    bandit = BeliefBandit(n_arms, rewards, horizon, visible)
    require_count("n_arms", n_arms, least=2)
    require_count("horizon", horizon, least=2)
    require_count("games", games, least=2)
    require_count("seed", seed, least=0)
    checked_alpha(environment_alpha, "environment_alpha")
    alphas = _axis("alpha", checked_alphas(alpha))
    costs = _axis("cost", number_list("cost", cost))
    betas = [checked_beta(value) for value in _axis("beta", number_list("beta", beta))]
    agents = [[ResourceRationalAgent(a, c, sample_precision) for c in costs] for a in alphas]

    by_alpha = []
    for value, row in zip(alphas, agents, strict=True):
        exact = bandit.exploration(value).assign(
            value=bandit.value(value), greedy_value=bandit.greedy_value(value)
        )
        softmax = [_softmax(bandit, value, one, environment_alpha) for one in betas]
        costly = [_costly(bandit, agent, games, environment_alpha, seed) for agent in row]
        by_alpha.append(xr.merge([exact, xr.concat(softmax, "beta"), xr.concat(costly, "cost")]))
    result = xr.concat(by_alpha, "alpha").assign_coords(alpha=alphas, cost=costs, beta=betas)
    if result.repeat_modulation.isnull().any():
        warn(f"{games} games are too few to measure repeat modulation at every α and cost.")
    if (unsolved := result.two_arm_effort.isnull().any("alpha")).any():
        warn(
            "The optimal two-arm policy is too large to solve at a cost of "
            f"{listing(result.cost.to_numpy()[unsolved])}, so some of its results are NaN."
        )
    return result.assign_attrs(
        bayesrc_version=version("bayesrc"),
        bandit=repr(bandit),
        environment_alpha=environment_alpha,
        sample_precision=sample_precision,
        games=games,
        seed=seed,
    )


def _axis(name: str, values: Floats) -> list[float]:
    if len(np.unique(values)) < len(values):
        raise InputError(f"{name} lists a value twice: {listing(values)}.")
    return np.sort(values).tolist()


def _softmax(bandit: BeliefBandit, alpha: float, beta: float, environment: float) -> xr.Dataset:
    repeats = bandit.expected_repeats(alpha, beta, environment_alpha=environment)
    names = "repeat_probability", "repeat_modulation"
    return xr.Dataset({f"softmax_{name}": repeats[name] for name in names})


def _costly(
    bandit: BeliefBandit, agent: ResourceRationalAgent, games: int, environment: float, seed: int
) -> xr.Dataset:
    meta = MetaMDP.from_alpha(agent.alpha, agent.cost, rewards=bandit.rewards)
    try:
        optimal = meta.evaluate("optimal")
    except InputError:
        # The agent's own policy stays affordable at much lower costs than this one.
        optimal = xr.Dataset({"effort": np.nan, "net_value": np.nan})
    played = play(bandit, agent, games, environment, seed)
    result = repeat_modulation(played).sel(observations=1, drop=True).drop_vars("opportunities")
    for name in "effort", "reward":
        per_game = played[name].sum("choice")
        result[name], result[f"{name}_se"] = per_game.mean(), per_game.std(ddof=1) / np.sqrt(games)
    return result.assign(
        two_arm_effort=optimal.effort,
        two_arm_bound=meta.effort_bound().sum(),
        two_arm_net_value=optimal.net_value,
    )
