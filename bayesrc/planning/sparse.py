"""Sparse sampling (Kearns, Mansour & Ng, 2002; the poster's equations 1 and 2) over beliefs."""

from dataclasses import dataclass
from typing import Literal, TypeGuard

import numpy as np
from numba import njit

from bayesrc.arrays import Floats, Ints
from bayesrc.errors import InputError, require_count
from bayesrc.parallel import subject_rng
from bayesrc.planning.inputs import require_option

MOST_SAMPLES = 1e10


@dataclass(frozen=True)
class SparseSampling:
    """Estimate Q by averaging over a few sampled successors at each node, in place of all.

    Attributes
    ----------
    k
        The successors sampled for each action at each node.
    runs
        The number of independent estimates.
    variant
        "literal" samples the reward, as the poster does. The maximum over such noisy estimates is
        biased upwards, enough to hide the effect of control. "mean_reward" uses the expected
        reward, and samples only what is learnt.
    merge_untried
        In a bandit, search just one of the untried arms. This saves most of the work, and changes
        the estimator: there are fewer noisy estimates to maximise over.
    """

    k: int = 2
    runs: int = 200
    variant: Literal["mean_reward", "literal"] = "mean_reward"
    merge_untried: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        require_count("k", self.k)
        require_count("runs", self.runs)
        require_count("seed", self.seed, least=0)
        require_option("variant", self.variant, ("mean_reward", "literal"))

    def estimate(
        self,
        transitions: Floats,
        counts: Ints,
        state: int,
        rewards: Floats,
        alpha: float,
        depth: int,
    ) -> Floats:
        """Q by run and action. Counts have the shape (state, action, outcome)."""
        n_states, n_actions, _ = counts.shape
        # Where there are states, untried actions still differ in where they lead.
        merged = self.merge_untried and n_states == 1
        untried = ~counts[state].any(axis=1) & merged
        self._require_size(n_actions, n_actions - int(untried.sum()), depth)
        q = np.full((self.runs, n_actions), np.nan)
        world = np.cumsum(transitions, axis=2), counts.astype(float) + alpha, rewards
        pulls, rng = counts.sum(axis=2, dtype=np.int64), subject_rng(self.seed, "", "sparse")
        for estimates in q:
            options = int(self.k), self.variant == "literal", merged
            _search(*world, pulls, state, depth, *options, rng, estimates)
        q[:, untried] = q[:, [untried.argmax()]]
        return q

    def _require_size(self, n_actions: int, n_distinct: int, depth: int) -> None:
        # Nodes by the number of actions that have been told apart from the untried ones.
        distinct = np.arange(n_actions + 1)
        nodes, samples = float(self.runs) * (distinct == n_distinct), 0.0
        for level in range(depth):
            nodes = self.k * (nodes * distinct + np.append(0, nodes[:-1]))
            if (samples := samples + nodes.sum()) > MOST_SAMPLES:
                raise InputError(
                    f"Sparse sampling {depth:,} choices ahead is too large: {self.runs:,} runs "
                    f"with k={self.k} need over {MOST_SAMPLES:.0e} samples. Look at most {level} "
                    "ahead, or lower k or runs."
                )


def is_sampled(sampling: object) -> TypeGuard[SparseSampling]:
    """Whether the caller asked for estimates, and not exact values."""
    if sampling is not None and not isinstance(sampling, SparseSampling):
        raise InputError(f"sampling must be None or a SparseSampling(...), not {sampling!r}.")
    return sampling is not None


@njit(cache=True, nogil=True, error_model="numpy")
def _search(
    cumulative: Floats,
    weights: Floats,
    rewards: Floats,
    pulls: Ints,
    start: int,
    depth: int,
    k: int,
    literal: bool,
    merged: bool,
    rng: np.random.Generator,
    q: Floats,
) -> None:
    """One depth-first search, on its own stack because numba cannot cache recursion safely."""
    n_states, n_actions, n_outcomes = weights.shape
    states, actions = np.full(depth, start), np.zeros(depth, np.int64)
    outcomes, drawn = np.zeros(depth, np.int64), np.zeros(depth, np.int64)
    before, sums, best = np.zeros(depth), np.zeros(depth), np.full(depth, -np.inf)
    met_untried = np.zeros(depth, np.bool_)
    level = 0
    while True:
        state, action = states[level], actions[level]
        if action == n_actions:
            if level == 0:
                return
            level -= 1
            sums[level] += best[level + 1]
            weights[states[level], actions[level], outcomes[level]] = before[level]
            pulls[states[level], actions[level]] -= 1
            continue
        if drawn[level] == k:
            best[level] = max(best[level], sums[level] / k)
            if level == 0:
                q[action] = sums[level] / k
            met_untried[level] |= pulls[state, action] == 0
            actions[level], drawn[level], sums[level] = action + 1, 0, 0.0
            continue
        if merged and met_untried[level] and pulls[state, action] == 0:
            actions[level] += 1
            continue

        total, paid, is_last = 0.0, 0.0, level == depth - 1
        for outcome in range(n_outcomes):
            total += weights[state, action, outcome]
            paid += weights[state, action, outcome] * rewards[outcome]
        if is_last and not literal:
            drawn[level], sums[level] = k, k * paid / total
            continue
        left, seen = rng.random() * total, 0
        for outcome in range(n_outcomes - 1):
            left -= weights[state, action, outcome]
            seen += left >= 0
        drawn[level] += 1
        sums[level] += rewards[seen] if literal else paid / total
        if is_last:
            continue

        outcomes[level], before[level] = seen, weights[state, action, seen]
        weights[state, action, seen] += 1
        pulls[state, action] += 1
        following, draw = 0, rng.random() if n_states > 1 else 0.0
        while following < n_states - 1 and draw >= cumulative[state, action, following]:
            following += 1
        level += 1
        states[level], actions[level] = following, 0
        best[level], met_untried[level] = -np.inf, False
