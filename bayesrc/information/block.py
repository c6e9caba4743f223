"""Where one block of one subject's trials stands against its own frontier."""

from dataclasses import dataclass, field

import numpy as np

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.information.complexity import expected_complexity, posterior_draws
from bayesrc.information.curve import COMPLEXITY, REWARD, Curve, SharedCurve

POSTERIOR_DRAWS = 1000
OPTIMAL_AGENTS = 200


@dataclass
class Standing:
    """A block's measures, posterior draws of some, and its curve or why it has none."""

    measures: dict[str, float]
    draws: dict[str, Floats] = field(default_factory=dict)
    curve: Curve | None = None
    problem: str = ""


def block_standing(
    state: Ints,
    action: Ints,
    reward: Floats,
    expected: Floats,
    available: Bools | None,
    unusable: str,
    rng: np.random.Generator,
) -> Standing:
    """The arrays cover the block's answered trials. `expected` is Q, by trial and action.

    `unusable` is empty, or a reason known beforehand why there can be no frontier.
    """
    n_actions = expected.shape[1]
    _, first, state = np.unique(state, return_index=True, return_inverse=True)
    cells = np.bincount(state * n_actions + action, minlength=len(first) * n_actions)
    counts = cells.reshape(-1, n_actions)
    complexity, earned = float(expected_complexity(counts)), float(reward.mean())
    joint, complexity_draws = posterior_draws(counts, POSTERIOR_DRAWS, rng)
    standing = Standing(
        {"complexity": complexity, "reward": earned}, {"complexity": complexity_draws}
    )

    offered = np.ones(n_actions, bool) if available is None else available[0]
    table = expected[first][:, offered]
    if unusable:
        standing.problem = unusable
    elif available is not None and (available != offered).any():
        standing.problem = "the available actions change within a block"
    elif np.isnan(table).any():
        standing.problem = (
            "some actions were taken too rarely to know what they pay; declare a reward table, "
            "or correct_pays"
        )
    elif (expected[:, offered] != table[state]).any():
        standing.problem = (
            "a state's rewards change within a block; start a new block where they do"
        )
    if standing.problem:
        return standing

    visits = counts.sum(axis=1)
    p_state = visits / visits.sum()
    shared = SharedCurve(p_state, table)
    standing.curve = curve = shared.curve
    best_policy = shared.policy_at(COMPLEXITY, complexity)
    best = float(p_state @ (best_policy * table).sum(axis=1))

    # Each draw has its own complexity and its own reward, the latter centred on what was earned.
    reward_draws = np.einsum("san,sa->n", joint[:, offered], table) / joint[:, offered].sum(
        axis=(0, 1)
    )
    reward_draws += earned - reward_draws.mean()
    standing.draws["bias"] = curve.reward_at(complexity_draws) - reward_draws

    matched = shared.policy_at(REWARD, earned).clip(0)
    agents = np.zeros((OPTIMAL_AGENTS, *counts.shape), np.int64)
    agents[..., offered] = rng.multinomial(
        visits, matched / matched.sum(axis=1, keepdims=True), (OPTIMAL_AGENTS, len(visits))
    )
    agent_complexity = expected_complexity(agents)
    agent_reward = p_state @ (matched * table).sum(axis=1)
    standing.measures |= {
        "frontier_reward": best,
        "bias": best - earned,
        "optimal_complexity": agent_complexity.mean(),
        "optimal_bias": curve.reward_at(agent_complexity).mean() - agent_reward,
        "marginal_distance": np.abs(p_state @ best_policy - 1 / offered.sum()).sum() / 2,
    }
    return standing
