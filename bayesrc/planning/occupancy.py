"""What a softmax agent does on average, exactly: follow the probability of every belief."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from bayesrc.arrays import Floats, Ints
from bayesrc.planning.backup import solve
from bayesrc.planning.beliefs import (
    Visible,
    choice_logits,
    log_odds,
    mean_reward,
    predictive,
    visible_arms,
)
from bayesrc.planning.graph import UNTRIED, Graph, moves


@dataclass(frozen=True)
class Occupancy:
    """An agent that looks `depth` choices ahead, on arms drawn from a Dirichlet of their own."""

    graph: Graph
    rewards: Floats
    visible: Visible
    alpha: float
    beta: float
    depth: int
    environment_alpha: float

    def first_outcomes(self) -> tuple[Floats, Floats]:
        """By choice and outcome, the chance of it from a new arm, and of that and then a repeat."""
        n_outcomes, layers = len(self.rewards), self.graph.layers
        first_kinds = self.graph.kinds.find(np.eye(n_outcomes, dtype=np.int32))
        seen, repeated = np.zeros((2, len(layers), n_outcomes))
        steps = list(self._walk())
        for pulls, (layer, (mass, policy)) in enumerate(zip(layers, steps, strict=True)):
            untried = layer.beliefs == UNTRIED
            open_to_new = untried[:, 0]
            chance = (mass * (policy * untried).sum(axis=1))[open_to_new] / n_outcomes
            if len(layer.successors):
                after = layer.successors[layer.beliefs[moves(layer.beliefs)] == UNTRIED]
                place = (layers[pulls + 1].beliefs[after] == first_kinds[:, None]).argmax(axis=2)
                again = steps[pulls + 1][1][after, place]
            else:
                again = self._last_repeats(layer.beliefs[open_to_new, 1:])
            seen[pulls], repeated[pulls] = chance.sum(), chance @ again
        return seen, repeated

    def reward_with_greedy_end(self) -> float:
        """The expected total, if the agent's α is the environment's and its last choice is best."""
        means, total = mean_reward(self.graph.kinds.rows, self.rewards, self.alpha), 0.0
        for pulls, (mass, policy) in enumerate(self._walk()):
            layer = self.graph.layers[pulls]
            gain = means[layer.beliefs] if len(layer.successors) else self._q(pulls, 2)
            total += float(mass @ (policy * gain).sum(axis=1))
        return total

    def _walk(self) -> Iterator[tuple[Floats, Floats]]:
        """Each layer's probability of each belief, and of each choice there."""
        mass, layers = np.ones(1), self.graph.layers
        chances = predictive(self.graph.kinds.rows, self.environment_alpha)
        n_deep = max(len(layers) + 1 - self.depth, 0)
        to_the_end = self._solve(n_deep, len(layers), keep_all=True) if self.depth > 1 else []
        for pulls, layer in enumerate(layers):
            q = self._q(pulls, self.depth) if pulls < n_deep else to_the_end[pulls - n_deep]
            policy = self._weights(q, layer.beliefs)
            policy /= policy.sum(axis=1, keepdims=True)
            yield mass, policy
            if len(layer.successors):
                is_move = moves(layer.beliefs)
                taken = np.add.reduceat((mass[:, None] * policy).ravel(), np.flatnonzero(is_move))
                flow = taken[:, None] * chances[layer.beliefs[is_move]]
                mass = np.bincount(layer.successors.ravel(), flow.ravel())

    def _q(self, pulls: int, depth: int) -> Floats:
        if depth > 1:
            return self._solve(pulls, pulls + depth - 1, keep_all=False)[0]
        means = mean_reward(self.graph.kinds.rows, self.rewards, self.alpha)
        return means[self.graph.layers[pulls].beliefs]

    def _solve(self, start: int, stop: int, keep_all: bool) -> list[Floats]:
        layers = self.graph.layers[start:stop]
        n_kept = [len(layer.beliefs) * (keep_all or n == 0) for n, layer in enumerate(layers)]
        solved = solve(self.graph.kinds.rows, layers, n_kept, self.rewards, np.array([self.alpha]))
        return [q[..., 0] for q in solved]

    def _last_repeats(self, others: Ints) -> Floats:
        """The last choice compares means, so its many beliefs need no layer."""
        own = mean_reward(np.eye(len(self.rewards), dtype=np.int32), self.rewards, self.alpha)
        rivals = mean_reward(self.graph.kinds.rows, self.rewards, self.alpha)[others]
        lead = log_odds(own - rivals.max(axis=1, keepdims=True), self.beta, self.rewards)
        return expit(lead - np.log(self._weights(rivals, others).sum(axis=1, keepdims=True)))

    def _weights(self, q: Floats, beliefs: Ints) -> Floats:
        offered = visible_arms(beliefs != UNTRIED, self.visible)
        return np.exp(choice_logits(q, offered, self.beta, self.rewards))
