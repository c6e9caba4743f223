"""The group `log_likelihood` of a result, which `arviz.loo` and `arviz.compare` read."""

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Floats, Ints
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.pointwise import Pointwise
from bayesrc.errors import InputError, warn
from bayesrc.parallel import Workers, map_subjects
from bayesrc.results import numbered
from bayesrc.trials.structure import Trials

# In bytes: what is stored without being asked for trials, and the most that ever is.
_COMFORTABLE, _LARGEST = 2**30, 2**33
# ArviZ cannot smooth a point that no parameter moves, such as a block's first trial. Those get
# noise of this size, with alternating signs so that it cancels in the sum.
_JITTER = 1e-12


def points(trials: Trials, unit: bool | str, n_draws: int) -> Ints:
    """A rising number for each answered trial. True means trials, or as short runs as will fit."""
    if unit not in (True, "trial", "block", "subject"):
        raise InputError(
            f"log_likelihood must be True, False, 'trial', 'block' or 'subject', not {unit!r}."
        )
    owner = (trials.subject if unit == "subject" else trials.block)[trials.answered]
    position = np.arange(len(owner)) - np.searchsorted(owner, owner)
    length = 1 if unit in (True, "trial") else len(owner) + 1
    while unit is True and length <= position.max(initial=0):
        if 8 * n_draws * np.count_nonzero(position % length == 0) <= _COMFORTABLE:
            break
        length += 1 + length // 4
    starts = position % length == 0
    if (size := 8 * n_draws * starts.sum()) > _LARGEST:
        raise InputError(
            f"The log-likelihood would take {size / 2**30:,.0f} GB. Ask for fewer draws or, "
            "with log_likelihood=True or 'subject', for fewer points."
        )
    if unit is True and length > 1:
        warn(
            f"To fit in memory, each point of the log-likelihood is a run of up to {length} "
            "consecutive trials. Give log_likelihood='trial' for single ones."
        )
    return starts.cumsum() - 1


def describe_points(trials: Trials, point: Ints) -> dict[str, tuple[str, object]]:
    """Coordinates: each point's subject, block and first trial, and its number of trials."""
    _, first, counts = np.unique(point, return_index=True, return_counts=True)
    rows = np.flatnonzero(trials.answered)[first]
    labels = {
        "subject": trials.subjects[trials.subject[rows]],
        "block": trials.blocks[trials.block[rows]],
        "trial": pd.Index(trials.trial[rows]),
    }
    coords = {name: ("point", values.to_numpy()) for name, values in labels.items()}
    return {"point": ("point", np.arange(len(rows))), **coords, "n_trials": ("point", counts)}


def by_subject(trials: Trials, point: Ints) -> list[Ints]:
    """Each subject's part of `point`."""
    return np.split(point, trials.n_answered.cumsum()[:-1])


def log_likelihood(
    bound: BoundModel, values: Floats, point: Ints, workers: Workers, progress: bool
) -> xr.Dataset:
    """`values` has shape (chain, draw, subject, slot)."""
    own, draws = by_subject(bound.trials, point), values.reshape(-1, *values.shape[2:])
    out = np.empty((len(draws), point.max(initial=-1) + 1))
    jitter = _JITTER * np.random.default_rng(0).uniform(-1, 1, len(draws)) * (len(draws) > 1)

    def score(subject: int) -> None:
        if len(numbers := own[subject]):
            pointwise = Pointwise(bound, subject, numbers - numbers[0])
            logliks = pointwise(draws[:, subject])
            constant = np.flatnonzero(np.ptp(logliks, axis=0) < _JITTER)
            logliks[:, constant] += np.outer(jitter, (-1.0) ** np.arange(len(constant)))
            out[:, numbers[0] : numbers[-1] + 1] = logliks

    list(map_subjects(score, len(own), "Log-likelihood", workers, progress))
    choices = ("chain", "draw", "point"), out.reshape(*values.shape[:2], -1)
    return numbered(xr.Dataset({"choices": choices}, describe_points(bound.trials, point)))
