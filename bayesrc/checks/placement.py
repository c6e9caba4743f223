"""Place on the frontier: complexity, reward and bias, as `tradeoff` defines them."""

import numpy as np

from bayesrc.arrays import Floats, Ints
from bayesrc.information.block import Block
from bayesrc.information.complexity import expected_complexity
from bayesrc.information.division import blocks_of
from bayesrc.trials.payoffs import Payoffs
from bayesrc.trials.structure import Trials

MEASURES = "complexity", "reward", "bias"


class Placement:
    """One subject's blocks, each with the frontier against which data and replicates are measured.

    Attributes
    ----------
    problem
        Why some block has no frontier, or an empty string. Its level then has no bias.
    """

    def __init__(
        self, trials: Trials, expected: Payoffs, level: Ints, n_levels: int, span: slice
    ) -> None:
        self._levels: list[list[tuple[Ints, Block]]] = [[] for _ in range(n_levels)]
        for rows, block in blocks_of(trials, expected, level, span):
            self._levels[level[rows[0]]].append((rows - span.start, block))
        problems = (block.problem for blocks in self._levels for _, block in blocks)
        self.problem = next(filter(None, problems), "")

    def measure(self, action: Ints, reward: Floats) -> Floats:
        """A `Statistic`, with blocks weighted equally."""
        means = np.full((len(action), len(self._levels), len(MEASURES)), np.nan)
        for at, blocks in enumerate(self._levels):
            places = [_place(block, action[:, rows], reward[:, rows]) for rows, block in blocks]
            if places:
                means[:, at] = np.mean(places, axis=0)
        return means

    def curves(self, grid: Floats) -> Floats:
        """Shape (level, point): the blocks' mean frontier at these complexities."""
        curves = np.full((len(self._levels), len(grid)), np.nan)
        for at, blocks in enumerate(self._levels):
            if blocks:
                curves[at] = np.mean([_most_reward(block, grid) for _, block in blocks], axis=0)
        return curves


def _place(block: Block, action: Ints, reward: Floats) -> Floats:
    complexity, earned = expected_complexity(block.counts(action)), reward.mean(axis=1)
    return np.column_stack([complexity, earned, _most_reward(block, complexity) - earned])


def _most_reward(block: Block, complexity: Floats) -> Floats:
    if block.frontier is None:
        return np.full(complexity.shape, np.nan)
    return block.frontier.curve.reward_at(complexity)
