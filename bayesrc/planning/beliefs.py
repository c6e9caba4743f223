"""What a Dirichlet belief predicts. Counts have outcomes on their last axis, and arms before it."""

from typing import Literal

import numpy as np

from bayesrc.arrays import Bools, Floats, Ints

type Visible = Literal["all", "one_new"]
VISIBLE = "all", "one_new"


def predictive(counts: Ints, alpha: float) -> Floats:
    """The probability of each outcome on the next pull."""
    weights = counts + alpha
    return weights / weights.sum(axis=-1, keepdims=True)


def mean_rewards(counts: Ints, rewards: Floats, alphas: Floats) -> Floats:
    """Each arm's expected reward, with α on a new last axis."""
    paid, pulls = np.einsum("...o,o", counts, rewards), counts.sum(axis=-1)
    return (paid[..., None] + alphas * rewards.sum()) / (pulls[..., None] + alphas * len(rewards))


def mean_reward(counts: Ints, rewards: Floats, alpha: float) -> Floats:
    """Each arm's expected reward at one α."""
    return mean_rewards(counts, rewards, np.array([alpha]))[..., 0]


def mean_precision(counts: Ints, rewards: Floats, alpha: float) -> Floats:
    """One over the posterior variance of each arm's true mean."""
    deviation = rewards - mean_reward(counts, rewards, alpha)[..., None]
    variance = (predictive(counts, alpha) * deviation**2).sum(axis=-1)
    return (counts.sum(axis=-1) + len(rewards) * alpha + 1) / variance


def visible_arms(tried: Bools, visible: Visible) -> Bools:
    """The arms on offer: all of them, or those tried and the first that is not."""
    if visible == "all":
        return np.ones_like(tried)
    return tried | (np.cumsum(~tried, axis=-1, dtype=np.int32) == 1)


def choice_logits(q: Floats, offered: Bools, beta: float, rewards: Floats) -> Floats:
    """β·Q for the arms on offer, less that of the best."""
    best = np.max(q, axis=-1, where=offered, initial=-np.inf, keepdims=True)
    return np.where(offered, log_odds(q - best, beta, rewards), -np.inf)


def log_odds(advantage: Floats, beta: float, rewards: Floats) -> Floats:
    """β times a difference in Q. Rounding breaks no tie, even where β is infinite."""
    return np.where(abs(advantage) > 1e-12 * abs(rewards).max(), advantage, 0) * min(beta, 1e100)
