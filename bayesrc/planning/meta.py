"""`MetaMDP`: which action to simulate next, and when to stop (the poster's equation 3)."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Floats
from bayesrc.errors import InputError, listing, require_count
from bayesrc.parallel import subject_rng
from bayesrc.planning import policies, stopping
from bayesrc.planning.beliefs import mean_precision
from bayesrc.planning.inputs import checked_alpha, checked_rewards, number_list, positive
from bayesrc.planning.policies import Policy
from bayesrc.planning.size import require_memory


class MetaMDP:
    """Normal beliefs about each action's Q, which simulations sharpen at a cost.

    Stopping pays the largest mean. All values are net of cost, and relative to stopping at once.

    Parameters
    ----------
    mean
        The prior mean of each action's Q: a list, or a dict or Series under the actions' labels.
    precision
        Its prior precision τ, for all actions or for each. Infinity means certain.
    sample_precision
        The precision λ of one simulation, for all actions or for each.
    cost
        The cost c of one simulation, in the units of Q.
    """

    def __init__(self, mean: Any, precision: Any, sample_precision: Any, cost: float) -> None:
        labelled = isinstance(mean, Mapping | pd.Series)
        self.actions = list(dict(mean) if labelled else range(number_list("mean", mean).size))
        self.mean = self._for_each("mean", mean)
        self.precision = self._for_each("precision", precision)
        self.sample_precision = self._for_each("sample_precision", sample_precision)
        self.cost = positive("cost", cost)
        if len(self.mean) < 2 or not np.isfinite(self.mean).all():
            raise InputError("mean needs a finite number for each of two or more actions.")
        if not (self.precision > 0).all():
            raise InputError(f"precision must be positive, not {listing(self.precision)}.")
        for value in self.sample_precision.tolist():
            positive("sample_precision", value)

    @classmethod
    def from_alpha(
        cls, alpha: float, cost: float, n_arms: int = 2, rewards: Any = range(10)
    ) -> Self:
        """Untried arms, where a simulation is as informative as one reward from the arm.

        The normal update then moves a mean just as the Dirichlet belief would. It is an analogy:
        sampling from one's own beliefs shows nothing about the real arm.
        """
        alpha, rewards = checked_alpha(alpha), checked_rewards(rewards)
        require_count("n_arms", n_arms, least=2)
        precision = mean_precision(np.zeros((n_arms, len(rewards)), int), rewards, alpha)
        means = np.full(n_arms, rewards.mean())
        return cls(means, precision, precision / (len(rewards) * alpha), cost)

    def voc(self, n_simulations: int = 1) -> xr.DataArray:
        """The value of computation, for simulating each action this often and then stopping."""
        require_count("n_simulations", n_simulations)
        second, best = np.sort(self.mean)[-2:]
        gaps = self.mean - np.where(self.mean == best, second, best)
        steps = self._steps(n_simulations)
        gains = [stopping.gain(*pair) if pair[1] else 0.0 for pair in zip(gaps, steps, strict=True)]
        return self._by_action("voc", np.array(gains) - n_simulations * self.cost)

    def next_simulation(self, policy: Policy = "blinkered") -> Any:
        """The action that the policy simulates now, or None if it stops."""
        guide, origin, most = policies.prepare(policy, *self._problem)
        action, _, _ = stopping.choose(guide, origin, self.mean, self._steps(1), most, self.cost)
        return None if action == stopping.STOP else self.actions[action]

    def evaluate(self, policy: Policy = "optimal") -> xr.Dataset:
        """A policy's expected `net_value` and `effort` (simulations), for two actions."""
        gap = self.mean[0] - self.mean[1]
        _, _, value, effort = policies.solve_pair(policy, *self._problem, gap)
        return xr.Dataset({"net_value": value, "effort": effort}, attrs={"policy": policy})

    def simulate(self, policy: Policy = "blinkered", runs: int = 1000, seed: int = 0) -> xr.Dataset:
        """Follow a policy, with the true Q of each run drawn from the prior.

        Returns
        -------
        Dataset
            By run: each action's `simulations`, their sum `effort`, and the `net_value`.
        """
        require_count("runs", runs)
        require_memory(64.0 * runs * len(self.mean), f"Making {runs:,} runs", "Make fewer.")
        rng = subject_rng(seed, "", "meta")
        truth = self.mean + rng.standard_normal((runs, len(self.mean))) / np.sqrt(self.precision)
        mean, simulations = policies.deliberate(
            policy, self.mean, self.precision, self.sample_precision, truth, self.cost, rng
        )
        effort = simulations.sum(axis=1)
        return xr.Dataset(
            {
                "simulations": (("run", "action"), simulations),
                "effort": ("run", effort),
                "net_value": ("run", mean.max(axis=1) - self.mean.max() - self.cost * effort),
            },
            {"action": self.actions},
            {"policy": policy, "seed": seed},
        )

    def effort_bound(self) -> xr.DataArray:
        """The most simulations that any of the three policies can give each action.

        With τ* = (√(λ² + 2λ/(πc²)) − λ)/2, it is ⌈(τ* − τ)/λ⌉, or 0. Means that stay tied reach it.
        """
        return self._by_action("effort_bound", policies.most_simulations(*self._problem))

    def bounds_as_printed(self) -> xr.Dataset:
        """The poster's `lower` and `upper` bounds on total effort. **Neither of them holds.**

        They are here for comparison, with the poster's k read as the number of actions. Use
        `effort_bound` instead.
        """
        room = 1 / (self.cost * np.sqrt(2 * np.pi)) - (self.precision + self.sample_precision)
        lower = room.min() / self.sample_precision.max()
        upper = len(self.mean) * room.max() / self.sample_precision.min()
        return xr.Dataset({"lower": lower, "upper": upper})

    @property
    def _problem(self) -> tuple[Floats, Floats, float]:
        return self.precision, self.sample_precision, self.cost

    def _steps(self, n_simulations: int) -> Floats:
        pairs = zip(self.precision, n_simulations * self.sample_precision, strict=True)
        return np.array([stopping.spread(*pair) for pair in pairs])

    def _by_action(self, name: str, values: Any) -> xr.DataArray:
        return xr.DataArray(values, {"action": self.actions}, "action", name)

    def _for_each(self, name: str, values: Any) -> Floats:
        if isinstance(values, Mapping | pd.Series):
            if set(dict(values)) != set(self.actions):
                raise InputError(f"{name} must be given for the actions {listing(self.actions)}.")
            values = [values[action] for action in self.actions]
        array = number_list(name, values)
        if len(array) not in (1, len(self.actions)):
            raise InputError(f"{name} has {len(array)} entries for {len(self.actions)} actions.")
        return np.resize(array, len(self.actions))
