"""Complexity, reward and bias as Gershman (2020) computed them, for Figs. 2 and 3."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.interpolate import PchipInterpolator
from scipy.special import digamma

import bayesrc as brc

from .blocks import Floats, block_rows, decision_problem

PRIOR_COUNT, MISS_PAYS = 0.1, -1.0
LEARNING_BETAS, PRACTISED_BETAS = np.linspace(0.1, 15, 50), np.linspace(1.5, 5, 30)
SETTLED, MOST_STEPS = 1e-3, 50


def authors_tradeoff(trials: brc.Trials) -> xr.Dataset:
    """`complexity`, `reward` and `bias` by subject and level, against one curve for each level."""
    rows = list(block_rows(trials))
    first = [block.start for block in rows]
    condition, paid = trials.task.condition, np.nan_to_num(trials.reward, nan=MISS_PAYS)
    blocks = pd.DataFrame(
        {
            "subject": trials.subjects[trials.subject[first]],
            "level": trials.covariates[condition].to_numpy()[first] if condition else "all",
            "complexity": [_complexity(trials.state[at], trials.action[at]) for at in rows],
            "reward": [paid[at].mean() for at in rows],
        }
    )
    result = blocks.groupby(["subject", "level"]).mean().to_xarray()
    p_states, values = map(
        np.array, zip(*(decision_problem(trials, at) for at in rows), strict=True)
    )

    curves, predicted = [], []
    for level in result.level.to_numpy():
        own, complexity = (blocks.level == level).to_numpy(), result.complexity.sel(level=level)
        if trials.task.practised:
            curve = _curve(p_states[own].mean(axis=0), values[own].max(axis=0), PRACTISED_BETAS)
            # The most accurate people lie beyond the last β, where the cubic extrapolates.
            predicted.append(PchipInterpolator(*curve)(complexity))
        else:
            problems = zip(p_states[own], values[own], strict=True)
            each = pd.DataFrame([_curve(p, q, LEARNING_BETAS).ravel() for p, q in problems])
            by_subject = each.groupby(blocks.subject[own].to_numpy()).mean()
            curve = by_subject.mean().to_numpy().reshape(2, -1)
            predicted.append(np.interp(complexity, *curve))
        curves.append(curve)
    return result.assign(
        bias=np.transpose(predicted) - result.reward,
        curve_complexity=(("level", "point"), np.array(curves)[:, 0]),
        curve_reward=(("level", "point"), np.array(curves)[:, 1]),
    )


def _complexity(state: np.ndarray, action: np.ndarray) -> float:
    """Hutter's estimate on a table of the actions seen, among which a miss counts as one."""
    row, column = (pd.factorize(codes)[0] for codes in (state, action))
    counts = np.full((row.max() + 1, column.max() + 1), PRIOR_COUNT)
    np.add.at(counts, (row, column), 1)

    def summed(n: Floats) -> float:
        return np.sum(n * digamma(n + 1))

    margins = summed(counts.sum(axis=0)) + summed(counts.sum(axis=1))
    return (summed(counts) - margins + summed(counts.sum())) / counts.sum()


def _curve(p_state: Floats, values: Floats, betas: Floats) -> Floats:
    """Complexity and reward at each β, from Blahut-Arimoto stopped once the reward barely moves."""
    p_state, values = p_state[p_state > 0], values[p_state > 0]
    odds = np.exp(betas[:, None, None] * values)
    marginal = np.full((len(betas), values.shape[1]), 1 / values.shape[1])
    curve, moving = np.full((2, len(betas)), values.mean()), np.ones(len(betas), bool)
    for _ in range(MOST_STEPS):
        weights = odds * marginal[:, None]
        totals = weights.sum(axis=2)
        policy = weights / totals[..., None]
        marginal, reward = p_state @ policy, (policy * values).sum(axis=2) @ p_state
        settled = np.abs(reward - curve[1]) < SETTLED
        curve = np.where(moving, [betas * reward - np.log(totals) @ p_state, reward], curve)
        if not (moving := moving & ~settled).any():
            break
    return curve
