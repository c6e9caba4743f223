"""`latents`: what a model computes on each trial, as a table of regressors."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import softmax

from bayesrc.arrays import Floats
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.history import replay
from bayesrc.engine.values import Params, bind_values
from bayesrc.errors import require_count, require_probability, warn
from bayesrc.inference.draws import slot_draws
from bayesrc.modeling import Model
from bayesrc.parallel import Workers, map_subjects, subject_rng
from bayesrc.trials.structure import Trials


def latents(
    model: Model,
    trials: Trials,
    result: xr.DataTree | Params,
    *,
    draws: int = 200,
    ci_prob: float = 0.9,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Values, prediction errors, choice probabilities and policy cost, trial by trial.

    Parameters
    ----------
    result
        What `fit` returned, or values for the parameters as in `loglik`.
    draws
        How many of the posterior's draws to average over.

    Returns
    -------
    DataFrame
        A row for each trial, indexed by its `row`: its position, from 0, in the table that was
        read. Beside `subject`, `block` and `trial`, it has every memory as it stood at the choice,
        every `Latent`, the `probability` of the choice, and its `policy_cost`. What differs by
        action is given for the chosen one, as `value`, and for each, as `value[left]`. With a
        posterior these are means, and the chosen action's have `_sd`, `_lower` and `_upper`. Missed
        trials are NaN.

        Unless the model defines it, `policy_cost` is log π(a|s) − log P(a), where P is the mean
        policy over the block's earlier trials and one uniform one.
    """
    require_count("draws", draws)
    require_probability("ci_prob", ci_prob)
    if isinstance(result, xr.DataTree) and result.children:
        bound, values = slot_draws(model, trials, result)
        values = values[subject_rng(seed, "", "latents").permutation(len(values))[:draws]]
        if not result.attrs.get("trusted", 1):
            warn(f"The latents use the fit as it is. {result.attrs['verdict']}")
    else:
        bound, given = bind_values(model, trials, result)
        values = given[None]

    def summarise(subject: int) -> pd.DataFrame:
        return _summarise(bound, subject, values[:, subject], ci_prob)

    parts = map_subjects(summarise, len(trials.subjects), "Latents", workers, progress)
    table = pd.concat(parts, ignore_index=True)
    keys = trials.to_dataframe()[["subject", "block", "trial"]]
    table = table.rename(columns={name: f"{name}_latent" for name in keys})
    return keys.join(table).set_axis(pd.Index(trials.row, name="row")).sort_index()


def _summarise(bound: BoundModel, subject: int, values: Floats, ci_prob: float) -> pd.DataFrame:
    trials = bound.trials
    rows = trials.rows_of(subject)
    action, failed = trials.action[rows], np.isnan(values[:, bound.met[subject]]).any()
    # A failed subject still gets the columns, from any values that the model accepts.
    stand_in = np.array([[slot.prior.value(0.0) for slot in bound.slots]] * len(values))
    sums: dict[str, Any] = {}
    chosen: dict[str, list[Floats]] = {}
    for row in stand_in if failed else values:
        for name, by_action in _one_draw(bound, subject, row).items():
            sums[name] = sums.get(name, 0) + by_action
            chosen.setdefault(name, []).append(by_action[np.arange(len(action)), action])

    columns, tail = {}, (1 - ci_prob) / 2
    for name, drawn in chosen.items():
        columns[name] = np.mean(drawn, axis=0)
        if len(values) > 1:
            columns[f"{name}_sd"] = np.std(drawn, axis=0)
            ends = np.quantile(drawn, [tail, 1 - tail], axis=0)
            columns[f"{name}_lower"], columns[f"{name}_upper"] = ends
        if name == "probability" or bound.program.watched.get(name.removesuffix("_latent")):
            for label, total in zip(trials.task.actions, sums[name].T, strict=True):
                columns[f"{name}[{label}]"] = total / len(values)
    return pd.DataFrame(columns).where(pd.Series((action >= 0) & ~failed), axis=0)


def _one_draw(bound: BoundModel, subject: int, values: Floats) -> dict[str, Floats]:
    """Each latent with shape (trial, action)."""
    history = replay(bound, subject, values, watch=True)
    answered = history.action >= 0
    policy = np.zeros(history.logit.shape)
    policy[answered] = softmax(history.logits()[answered], axis=1)
    watched = history.value[history.watched[:, : len(bound.program.watched)]]
    names = [f"{n}_latent" if n == "probability" else n for n in bound.program.watched]
    found = {"probability": policy} | dict(zip(names, watched.swapaxes(0, 1), strict=True))
    if "policy_cost" not in found:
        block = bound.trials.block[bound.trials.rows_of(subject)]
        earlier = policy.cumsum(axis=0) - policy
        earlier += 1 / policy.shape[1] - earlier[np.searchsorted(block, block)]
        with np.errstate(divide="ignore"):
            found["policy_cost"] = np.log(policy * earlier.sum(axis=1, keepdims=True) / earlier)
    return found
