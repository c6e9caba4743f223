"""The general belief MDP: world states with known transitions, and unknown rewards."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayesrc.arrays import Floats, Ints
from bayesrc.errors import InputError, listing, require_count
from bayesrc.planning.beliefs import mean_reward, predictive
from bayesrc.planning.inputs import checked_alpha, checked_rewards, numbers, outcome_of
from bayesrc.planning.rows import RowIndex
from bayesrc.planning.size import MOST_DEPTH, require_memory, tallies
from bayesrc.planning.sparse import SparseSampling, is_sampled


class BeliefMDP:
    """A small MDP in which each state and action has its own unknown distribution of rewards.

    Parameters
    ----------
    transitions
        The probability of each next state, with shape (state, action, next state).
    rewards
        The values that a reward can take.
    horizon
        The number of choices in a game.
    states, actions
        Labels. By default, 0, 1, ...
    """

    def __init__(
        self,
        transitions: Any,
        rewards: Any,
        horizon: int,
        states: Sequence[Any] | None = None,
        actions: Sequence[Any] | None = None,
    ) -> None:
        table = numbers("transitions", transitions)
        if table.ndim != 3 or table.shape[0] != table.shape[2] or not table.size:
            raise InputError(
                f"transitions must have the shape (state, action, next state), not {table.shape}."
            )
        if not ((table >= 0).all() and (abs(table.sum(axis=2) - 1) < 1e-6).all()):
            raise InputError(
                "For each state and action, transitions must be probabilities that sum to 1."
            )
        require_count("horizon", horizon)
        self.transitions = table / table.sum(axis=2, keepdims=True)
        self.rewards, self.horizon = checked_rewards(rewards), int(horizon)
        self.states = _labels("states", states, table.shape[0])
        self.actions = _labels("actions", actions, table.shape[1])

    def value(self, alpha: float, state: Any) -> float:
        """The expected total reward of a game that starts in this state, played optimally."""
        return float(self.q_values(alpha, state).max())

    def q_values(
        self,
        alpha: float,
        state: Any,
        history: Iterable[tuple[Any, Any, float]] = (),
        sampling: SparseSampling | None = None,
    ) -> xr.DataArray:
        """Each action's expected total reward over the rest of the game.

        `history` holds the game's earlier choices, each as (state, action, reward). The values are
        exact, or with `sampling` there is an estimate for each run.
        """
        alpha, start = checked_alpha(alpha), _position("state", state, self.states)
        counts = np.zeros((len(self.states), len(self.actions), len(self.rewards)), np.int32)
        for step in history:
            if not isinstance(step, tuple | list) or len(step) != 3:
                raise InputError(f"A step of history is (state, action, reward), not {step!r}.")
            was_in = _position("state", step[0], self.states)
            chose = _position("action", step[1], self.actions)
            counts[was_in, chose, outcome_of(step[2], self.rewards)] += 1
        if (depth := self.horizon - int(counts.sum())) < 1:
            raise InputError(f"The history leaves no choice in a game of {self.horizon}.")
        coords = {"action": self.actions}
        if not is_sampled(sampling):
            return xr.DataArray(self._solve(counts, start, alpha, depth), coords, "action", "q")
        q = sampling.estimate(self.transitions, counts, start, self.rewards, alpha, depth)
        return xr.DataArray(q, coords, ("run", "action"), "q")

    def _solve(self, counts: Ints, start: int, alpha: float, depth: int) -> Floats:
        """A node is a row: the world state, then every count."""
        self._require_size(depth)
        _, n_actions, n_outcomes = counts.shape
        nodes: Ints = np.append(start, counts).astype(np.int32)[None]
        layers = []
        for choices_left in range(depth, 0, -1):
            state = nodes[:, 0]
            here = nodes[:, 1:].reshape(-1, *counts.shape)[np.arange(len(nodes)), state]
            node, action, arrival = np.nonzero(self.transitions[state] * (choices_left > 1))
            index = RowIndex(nodes.shape[1])
            successors = np.empty((len(node), n_outcomes), np.int32)
            for outcome in range(n_outcomes):
                after = nodes[node]
                cell = np.ravel_multi_index((state[node], action, outcome), counts.shape)
                after[np.arange(len(node)), 1 + cell] += 1
                after[:, 0] = arrival
                successors[:, outcome] = index.add(after)
            chance = self.transitions[state[node], action, arrival]
            layers.append((here, (node, action), chance, successors))
            nodes = index.rows

        q = np.empty((0, n_actions))
        for here, move, chance, successors in reversed(layers):
            later = (predictive(here[move], alpha) * q.max(axis=1)[successors]).sum(axis=1)
            q = mean_reward(here, self.rewards, alpha)
            np.add.at(q, move, chance * later)
        return q[0]

    def _require_size(self, depth: int) -> None:
        n_states, n_actions, _ = self.transitions.shape
        n_cells = n_states * n_actions * len(self.rewards)
        n_moves = int(np.count_nonzero(self.transitions, axis=(1, 2)).max())
        # Both the paths and the possible tallies bound the number of nodes.
        layers = [1.0]
        for ways in tallies(n_cells, min(depth, MOST_DEPTH) - 1)[1:]:
            layers.append(min(layers[-1] * n_moves * len(self.rewards), n_states * ways))
        moves = n_moves * sum(layers[:-1])
        needed = 12 * (n_cells + 1) * sum(layers) + (4 * n_cells + 24 * len(self.rewards)) * moves
        require_memory(
            needed if depth <= MOST_DEPTH else np.inf,
            f"Planning {depth:,} choices ahead in this world",
            "Shorten the horizon, or estimate the values with SparseSampling.",
        )


def _labels(name: str, labels: Sequence[Any] | None, count: int) -> list[Any]:
    given = list(range(count) if labels is None else labels)
    if not len(given) == len(set(given)) == count:
        raise InputError(f"These transitions need {count} different {name}, not {listing(given)}.")
    return given


def _position(name: str, label: Any, labels: list[Any]) -> int:
    if label not in labels:
        raise InputError(f"There is no {name} {label!r}. The {name}s are: {listing(labels)}.")
    return labels.index(label)
