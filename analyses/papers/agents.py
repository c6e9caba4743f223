"""Agents whose policy is known, matched to a study's people and playing their trials."""

from typing import Any

import numpy as np

import bayesrc as brc
from bayesrc.modeling import Column, Model

from .blocks import Floats, block_rows, decision_problem, with_action_columns
from .defaults import default_model, mode


class GivenPolicy(Model):
    """Chooses with the probabilities in the trials' columns, and remembers nothing."""

    policy = Column("policy_{action}", shown=True)

    def probabilities(self) -> Any:
        return self.policy


def without_perseveration(trials: brc.Trials) -> brc.Trials:
    """The choices of M0, at each person's estimates under it."""
    model = default_model(trials.task, tau=0)
    return brc.simulate(model, trials, mode(model, trials))


def optimal(trials: brc.Trials) -> brc.Trials:
    """The choices of the Eq. 6 policy that expects what the person earned in each block."""
    policy = np.full((len(trials), len(trials.task.actions)), 1 / len(trials.task.actions))
    for rows in block_rows(trials):
        if (answered := rows.start + np.flatnonzero(trials.answered[rows])).size:
            problem = decision_problem(trials, answered)
            matched = policy_that_earns(trials.reward[answered].mean(), *problem)
            policy[answered] = matched[trials.state[answered]]
    return brc.simulate(GivenPolicy(), with_action_columns(trials, "policy_{action}", policy), {})


def policy_that_earns(reward: float, p_state: Floats, values: Floats) -> Floats:
    """The optimal policy with this expected reward, or that at the nearer end of the frontier.

    It mixes the two neighbouring points of the curve, which are close enough to be joined straight.
    """
    curve = brc.frontier(p_state, values)
    points = np.arange(curve.sizes["beta"])
    shares = (1 - np.abs(points - np.interp(reward, curve.reward, points))).clip(0)
    return np.tensordot(shares, curve.policy.to_numpy(), 1)
