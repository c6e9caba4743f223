"""`BeliefBandit`: a game of a few choices between arms whose rewards must be learnt."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayesrc.arrays import Floats, Ints
from bayesrc.errors import InputError, require_count
from bayesrc.planning.beliefs import VISIBLE, Visible, mean_reward
from bayesrc.planning.graph import game_graph
from bayesrc.planning.inputs import (
    checked_alpha,
    checked_beta,
    checked_rewards,
    numbers,
    outcome_of,
    require_option,
)
from bayesrc.planning.occupancy import Occupancy
from bayesrc.planning.repeats import modulation
from bayesrc.planning.sparse import SparseSampling, is_sampled
from bayesrc.planning.values import action_values

type History = Sequence[Sequence[float]] | Mapping[Any, Sequence[float]]
_HISTORY = "history needs a list of rewards for each arm, as in [[7, 8], [2]]."


class BeliefBandit:
    """A bandit whose player starts each game with a Dirichlet(α) belief about every arm.

    α is the prior count of each outcome. Where it is low, arms are expected to be reliable and
    to differ, so that choices control rewards. Where it is high, every arm is expected to be noise.
    The defaults are the task of Huys, Vogelstein and Dayan (2009).

    Parameters
    ----------
    n_arms, rewards, horizon
        The number of arms, the values that a reward can take, and the choices in a game.
    visible
        "one_new" offers the arms already tried and one more, and "all" offers every arm. This
        changes what a noisy agent does, but no value.
    """

    def __init__(
        self,
        n_arms: int = 8,
        rewards: Any = range(10),
        horizon: int = 8,
        visible: Visible = "one_new",
    ) -> None:
        require_count("n_arms", n_arms)
        require_count("horizon", horizon)
        require_option("visible", visible, VISIBLE)
        self.n_arms, self.horizon, self.visible = int(n_arms), int(horizon), visible
        self.rewards = np.sort(checked_rewards(rewards))

    def __repr__(self) -> str:
        return (
            f"BeliefBandit(n_arms={self.n_arms}, rewards={self.rewards.tolist()}, "
            f"horizon={self.horizon}, visible={self.visible!r})"
        )

    def value(self, alpha: float) -> float:
        """The total reward that the optimal player expects from a game."""
        return float(self.q_values(alpha).max())

    def greedy_value(self, alpha: float) -> float:
        """The same for a player who always takes the highest mean, splitting ties."""
        if self.horizon == 1:
            return self.value(alpha)
        return self._occupancy(alpha, np.inf, 1, alpha).reward_with_greedy_end()

    def q_values(
        self,
        alpha: float,
        history: History = (),
        depth: int | None = None,
        sampling: SparseSampling | None = None,
    ) -> xr.DataArray:
        """Each arm's expected total reward, if it is chosen now and the rest is played optimally.

        Parameters
        ----------
        history
            What each arm has paid so far, as in `[[7, 8], [2]]` or `{"left": [7, 8], "right": []}`.
            Arms that are left out are untried.
        depth
            The most choices to look ahead. By default, the rest of the game.
        sampling
            Estimate the values by sparse sampling, once for each run, instead of exactly.
        """
        labels, counts = self._counts(history)
        q = self._q(checked_alpha(alpha), counts[None], depth, sampling)[0]
        return xr.DataArray(q, {"arm": labels}, ("run", "arm") if sampling else "arm", "q")

    def exploration(
        self,
        alpha: float,
        history: History | None = None,
        depth: int | None = None,
        sampling: SparseSampling | None = None,
    ) -> xr.Dataset:
        """How much more a new arm is worth than the tried arm with the highest mean.

        The arguments are those of `q_values`. Without a history, this is computed for the second
        choice, after each possible outcome of the first.

        Returns
        -------
        Dataset
            `exploration_value`, the difference in Q, and `exploration_bonus`, the part of it that
            the difference in immediate means does not explain.
        """
        alpha = checked_alpha(alpha)
        histories = [[[reward]] for reward in self.rewards] if history is None else [history]
        counts = np.array([self._counts(one)[1] for one in histories])
        tried = counts[0].any(axis=1)
        if tried.all() or not tried.any():
            raise InputError("The value of exploration needs a tried arm and an untried one.")
        means = mean_reward(counts, self.rewards, alpha)
        new, best = tried.argmin(), np.where(tried, means[0], -np.inf).argmax()
        q = self._q(alpha, counts, depth, sampling)
        dims = ("outcome", "run") if sampling else ("outcome",)
        value = xr.DataArray(q[..., new] - q[..., best], dims=dims)
        bonus = value - xr.DataArray(means[:, new] - means[:, best], dims="outcome")
        result = xr.Dataset({"exploration_value": value, "exploration_bonus": bonus})
        if history is None:
            return result.assign_coords(outcome=self.rewards)
        return result.isel(outcome=0)

    def expected_repeats(
        self, alpha: float, beta: float, depth: int | None = None, environment_alpha: float = 0.1
    ) -> xr.Dataset:
        """What `repeat_modulation` would find in endless games of a `SoftmaxAgent`, exactly.

        Returns
        -------
        Dataset
            `repeat_probability` by an arm's first outcome, its summary `repeat_modulation`, and
            `second_choice_modulation`, which counts only the first outcome of a game.
        """
        if min(self.n_arms, self.horizon) < 2:
            raise InputError("Repeat modulation needs at least two arms and two choices.")
        seen, repeated = self._occupancy(alpha, beta, depth, environment_alpha).first_outcomes()
        pooled, second = (
            xr.DataArray(repeated[:n].sum(axis=0) / seen[:n].sum(axis=0), {"outcome": self.rewards})
            for n in (None, 1)
        )
        return xr.Dataset(
            {
                "repeat_probability": pooled,
                "repeat_modulation": modulation(pooled),
                "second_choice_modulation": modulation(second),
            }
        )

    def look_ahead(self, pulls: int, depth: int | None) -> int:
        """The choices that a player of this depth plans over, after this many pulls."""
        if pulls >= self.horizon:
            raise InputError(f"{pulls} pulls leave no choice in a game of {self.horizon}.")
        if depth is None:
            return self.horizon - pulls
        require_count("depth", depth)
        return min(int(depth), self.horizon - pulls)

    def _q(
        self, alpha: float, counts: Ints, depth: int | None, sampling: SparseSampling | None
    ) -> Floats:
        ahead = self.look_ahead(int(counts[0].sum()), depth)
        if not is_sampled(sampling):
            return action_values(counts, self.rewards, alpha, ahead)
        stay = np.ones((1, self.n_arms, 1))
        return np.array(
            [sampling.estimate(stay, one[None], 0, self.rewards, alpha, ahead) for one in counts]
        )

    def _counts(self, history: History) -> tuple[list[Any], Ints]:
        if not isinstance(history, Iterable):
            raise InputError(_HISTORY)
        paid = dict(history) if isinstance(history, Mapping) else dict(enumerate(history))
        if len(paid) > self.n_arms:
            raise InputError(f"The history has {len(paid)} arms, and the bandit {self.n_arms}.")
        counts = np.zeros((self.n_arms, len(self.rewards)), np.int32)
        for arm, rewards in enumerate(paid.values()):
            if (listed := numbers("An arm's rewards", rewards)).ndim != 1:
                raise InputError(_HISTORY)
            for reward in listed:
                counts[arm, outcome_of(reward, self.rewards)] += 1
        # Arms that were left out are numbered, in the type of the labels that were given.
        label = str if any(isinstance(key, str) for key in paid) else int
        unnamed = [label(arm) for arm in range(self.n_arms) if label(arm) not in paid]
        return [*paid, *unnamed[len(unnamed) - (self.n_arms - len(paid)) :]], counts

    def _occupancy(
        self, alpha: float, beta: float, depth: int | None, environment_alpha: float
    ) -> Occupancy:
        agent = checked_alpha(alpha), checked_beta(beta), self.look_ahead(0, depth)
        environment = checked_alpha(environment_alpha, "environment_alpha")
        # Hidden arms beyond the horizon are never reached, but visible ones draw choices.
        n_arms = self.n_arms if self.visible == "all" else min(self.n_arms, self.horizon)
        graph = game_graph(n_arms, len(self.rewards), self.horizon)
        return Occupancy(graph, self.rewards, self.visible, *agent, environment)
