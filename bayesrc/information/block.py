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


class Block:
    """The states of a block's answered trials, and its frontier or the `problem` that bars one.

    None of this depends on the choices, so one block serves the data and simulations of it. For
    the arguments see `block_standing`.
    """

    def __init__(
        self, state: Ints, expected: Floats, available: Bools | None, unusable: str
    ) -> None:
        _, first, self.state, self.visits = np.unique(
            state, return_index=True, return_inverse=True, return_counts=True
        )
        self.p_state = self.visits / self.visits.sum()
        self.offered = np.ones(expected.shape[1], bool) if available is None else available[0]
        self.table = expected[first][:, self.offered]
        self.problem = unusable or self._problem(expected, available)
        self.frontier = None if self.problem else SharedCurve(self.p_state, self.table)

    def counts(self, action: Ints) -> Ints:
        """Shape (replicate, state, action), from actions of shape (replicate, trial)."""
        replicates, n_states, n_actions = len(action), len(self.visits), len(self.offered)
        cell = (np.arange(replicates)[:, None] * n_states + self.state) * n_actions + action
        counts = np.bincount(cell.ravel(), minlength=replicates * n_states * n_actions)
        return counts.reshape(replicates, n_states, n_actions)

    def _problem(self, expected: Floats, available: Bools | None) -> str:
        if available is not None and (available != self.offered).any():
            return "the available actions change within a block"
        if np.isnan(self.table).any():
            return (
                "some actions were taken too rarely to know what they pay; declare a reward "
                "table, or correct_pays"
            )
        if (expected[:, self.offered] != self.table[self.state]).any():
            return "a state's rewards change within a block; start a new block where they do"
        return ""


def block_standing(
    block: Block, action: Ints, reward: Floats, rng: np.random.Generator
) -> Standing:
    """The arrays cover the block's answered trials."""
    counts = block.counts(action[None])[0]
    complexity, earned = float(expected_complexity(counts)), float(reward.mean())
    joint, complexity_draws = posterior_draws(counts, POSTERIOR_DRAWS, rng)
    standing = Standing(
        {"complexity": complexity, "reward": earned}, {"complexity": complexity_draws}
    )

    if (shared := block.frontier) is None:
        standing.problem = block.problem
        return standing

    visits, p_state, offered, table = block.visits, block.p_state, block.offered, block.table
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
