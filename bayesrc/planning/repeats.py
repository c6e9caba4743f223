"""Repeat modulation: how much an action's outcome decides whether it is chosen again."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.errors import InputError, listing, require_count
from bayesrc.planning.inputs import number_list
from bayesrc.results import provenance, warn_of_problems
from bayesrc.trials.structure import Trials
from bayesrc.trials.task import Task


class _Choices(NamedTuple):
    """Answered choices, game after game. `offered` has the shape (choice, action)."""

    subject: Ints
    game: Ints
    action: Ints
    reward: Floats
    offered: Bools


def repeat_modulation(choices: Trials | xr.Dataset, bins: Any = None) -> xr.Dataset:
    """How often an action is chosen again at once, by what it paid.

    A game is a block, or one state's trials within a block. Missed trials are passed over. A repeat
    is counted only where the next choice offered both that action and another.

    Parameters
    ----------
    choices
        People's trials, or an agent's games from `play`.
    bins
        Edges that divide the rewards into outcomes or, for trials, a number of equal bins.
        Continuous rewards need them.

    Returns
    -------
    Dataset
        `repeat_probability` and the `opportunities` behind it, by outcome and by `observations`:
        1 after an action's first outcome in a game, and 2 after a second that equals the first.
        `repeat_modulation` is the mean probability after a first outcome in the upper half of the
        outcomes, less that in the lower half. Outcomes that never occurred are left out of these
        means, as is the middle one of an odd number. For trials, all are by subject.
    """
    if isinstance(choices, Trials):
        bins = outcome_bins(choices.task, bins)
        result = _tally(_of_trials(choices), len(choices.subjects), choices.task.outcomes, bins)
        result = result.assign_coords(subject=choices.subjects.to_numpy())
        lacking = result.repeat_modulation.isnull()
        reason = "no chance to repeat after a low first outcome, or none after a high one"
        warn_of_problems("Repeat modulation", xr.where(lacking, reason, ""))
        return result.assign_attrs(provenance(choices))
    games = _of_games(choices)
    return _tally(games, 1, choices.outcome.to_numpy(), bins).isel(subject=0)


def modulation(repeat_probability: xr.DataArray) -> xr.DataArray:
    """The upper half of the outcomes against the lower half."""
    half = repeat_probability.sizes["outcome"] // 2
    low, high = (
        repeat_probability.isel(outcome=part) for part in (slice(half), slice(-half, None))
    )
    return high.mean("outcome") - low.mean("outcome")


def _of_trials(trials: Trials) -> _Choices:
    game = trials.block.astype(np.int64) * len(trials.states) + trials.state
    (rows,) = np.nonzero(trials.answered)
    rows = rows[np.argsort(game[rows], kind="stable")]
    everything = np.ones((len(rows), len(trials.task.actions)), bool)
    offered = everything if trials.available is None else trials.available[rows]
    return _Choices(
        trials.subject[rows], game[rows], trials.action[rows], trials.reward[rows], offered
    )


def _of_games(games: object) -> _Choices:
    needed = {"action", "reward", "available", "outcome"}
    if not isinstance(games, xr.Dataset) or not needed <= set(games.variables):
        raise InputError(
            "Expected trials from read_trials or load_dataset, or games from play, "
            f"not this {type(games).__name__}."
        )
    games = games.transpose("game", "choice", ...)
    game = np.repeat(np.arange(games.sizes["game"]), games.sizes["choice"])
    action, reward = games.action.to_numpy().ravel(), games.reward.to_numpy().ravel()
    offered = games.available.to_numpy().reshape(len(game), -1)
    return _Choices(np.zeros_like(game), game, action, reward, offered)


def outcome_bins(task: Task, bins: Any) -> Any:
    """The edges of the bins, from their number if need be, or None if the task's outcomes serve."""
    if isinstance(bins, Integral):
        require_count("bins", bins, least=2)
        return np.linspace(*task.reward_range, int(bins) + 1)
    if bins is None and (task.outcomes is None or len(task.outcomes) < 2):
        raise InputError(
            "This needs two or more possible outcomes, and these rewards are continuous or all "
            "alike. Declare the outcomes when reading the trials, or ask for bins: bins=10, or a "
            "list of edges."
        )
    if bins is None and task.outcomes_padded:
        raise InputError(
            "The declared range of rewards is wider than those paid, so it is not clear which "
            "outcomes were possible. Declare the outcomes when reading the trials, or ask for bins."
        )
    return bins


def outcome_codes(reward: Floats, outcomes: Any, bins: Any) -> tuple[Ints, Floats]:
    """Each reward's outcome, and the outcomes' values: for bins, their midpoints."""
    if bins is None:
        if outcomes is None or len(outcomes) < 2:
            raise InputError(
                "Repeat modulation needs two or more possible outcomes. Declare them when reading "
                "the trials, or for continuous rewards give bins, as in bins=[0, 25, 50, 75, 100]."
            )
        values = np.sort(np.asarray(outcomes, float))
        return np.searchsorted((values[1:] + values[:-1]) / 2, reward), values
    edges = number_list("bins", bins)
    if len(edges) < 3 or not np.isfinite(edges).all() or (np.diff(edges) <= 0).any():
        raise InputError(f"bins must be three or more finite, rising edges, not {listing(edges)}.")
    if ((reward < edges[0]) | (reward > edges[-1])).any():
        raise InputError(f"bins must cover the rewards, {reward.min():g} to {reward.max():g}.")
    return np.searchsorted(edges[1:-1], reward, side="right"), (edges[1:] + edges[:-1]) / 2


def _tally(choices: _Choices, n_subjects: int, outcomes: Any, bins: Any) -> xr.Dataset:
    subject, game, action, reward, offered = choices
    outcome, values = outcome_codes(reward, outcomes, bins)
    by_arm = pd.Series(outcome).groupby([game, action])
    earlier, as_first = (
        by_arm.cumcount().to_numpy(),
        outcome == by_arm.transform("first").to_numpy(),
    )
    (now,) = np.nonzero((game[:-1] == game[1:]) & (earlier[:-1] < 2) & as_first[:-1])
    now = now[offered[now + 1, action[now]] & (offered[now + 1].sum(axis=1) > 1)]

    chances, repeats = np.zeros((2, n_subjects, 2, len(values)), np.int64)
    cell = subject[now], earlier[now], outcome[now]
    np.add.at(chances, cell, 1)
    np.add.at(repeats, cell, action[now + 1] == action[now])
    dims = "subject", "observations", "outcome"
    result = xr.Dataset(
        {
            "repeat_probability": (dims, repeats / np.where(chances, chances, np.nan)),
            "opportunities": (dims, chances),
        },
        {"observations": [1, 2], "outcome": values},
    )
    first = result.repeat_probability.sel(observations=1, drop=True)
    return result.assign(repeat_modulation=modulation(first))
