"""Trials as arrays for the peers, with all that needs no parameter computed beforehand.

A lane is a run of trials that can be handled beside the others. Arrays have the shape
(step, ..., lane), and zeros pad the shorter lanes. Missed trials are left out.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import bayesrc as brc

WINDOW = LAGS = 5
# Trials that need no order are cut into lanes of this length, so that little is padding.
_CHUNK = 64
_LENGTH_GROUPS = 3

type Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Lanes:
    """`by_step` is what a scan reads. `by_lane` has at least each lane's subject and length."""

    by_step: Arrays
    by_lane: Arrays

    def take(self, lanes: np.ndarray) -> "Lanes":
        steps = self.by_lane["length"][lanes].max()
        return Lanes(
            {name: array[:steps, ..., lanes].copy() for name, array in self.by_step.items()},
            {name: array[..., lanes].copy() for name, array in self.by_lane.items()},
        )

    def by_length(self) -> list["Lanes"]:
        """Groups of lanes of similar length, which need less padding than all together."""
        length = self.by_lane["length"]
        group = np.ceil(_LENGTH_GROUPS * length / length.max())
        return [self.take(np.flatnonzero(group == value)) for value in np.unique(group)]

    def by_subject(self) -> list["Lanes"]:
        """Each subject as a study of one. All have one shape, so that one compilation serves."""
        subject = self.by_lane["subject"]
        width = np.bincount(subject).max()

        def own(arrays: Arrays, position: int) -> Arrays:
            lanes = np.flatnonzero(subject == position)
            kept = {name: np.zeros((*x.shape[:-1], width), x.dtype) for name, x in arrays.items()}
            for name in arrays.keys() - {"subject"}:
                kept[name][..., : len(lanes)] = arrays[name][..., lanes]
            return kept

        return [Lanes(own(self.by_step, s), own(self.by_lane, s)) for s in np.unique(subject)]


def blocks(trials: brc.Trials) -> Lanes:
    """A lane for each block."""
    return _sequences(trials, trials.block, trials.state)


def visits(trials: brc.Trials, condition: str | None = None) -> Lanes:
    """A lane for each state of each block, for models whose states learn apart."""
    state = np.zeros_like(trials.state)
    level = trials.levels(condition)[0] if condition else state
    return _sequences(trials, _cell(trials), state, level=level)


def known_values(trials: brc.Trials, merged: bool = False) -> Lanes:
    """The regressors of β and τ, where the correct action pays 1 and the others 0."""
    values = np.eye(len(trials.task.actions))[trials.correct]
    return _regression(trials, np.stack([values, np.log(_counts(trials))], axis=1), merged)


def lagged(trials: brc.Trials) -> Lanes:
    chosen = _chosen(trials)
    paid = chosen * np.nan_to_num(trials.reward)[:, None]
    regressors = _earlier(paid, _cell(trials), LAGS) + _earlier(chosen, trials.block, LAGS)
    return _regression(trials, np.stack(regressors, axis=1), merged=False)


def _cell(trials: brc.Trials) -> np.ndarray:
    return trials.block.astype(int) * (len(trials.states) + 1) + trials.state + 1


def _chosen(trials: brc.Trials) -> np.ndarray:
    return np.eye(len(trials.task.actions))[trials.action] * trials.answered[:, None]


def _earlier(values: np.ndarray, run: np.ndarray, lags: int) -> list[np.ndarray]:
    runs = pd.DataFrame(values).groupby(run)
    return [runs.shift(lag, fill_value=0).to_numpy() for lag in range(1, lags + 1)]


def _counts(trials: brc.Trials) -> np.ndarray:
    return 1 + sum(_earlier(_chosen(trials), trials.block, WINDOW))


def _sequences(
    trials: brc.Trials, lane: np.ndarray, state: np.ndarray, **by_lane: np.ndarray
) -> Lanes:
    by_step = {
        "state": state,
        "chosen": _chosen(trials),
        "answered": np.ones(len(trials)),
        "reward": trials.reward,
        "log_count": np.log(_counts(trials)),
    }
    set_size = pd.Series(trials.state).groupby(trials.block).transform("nunique").to_numpy(float)
    by_lane |= {"subject": trials.subject, "set_size": set_size}
    by_step, by_lane = (
        {name: array[trials.answered] for name, array in part.items()}
        for part in (by_step, by_lane)
    )
    return _side_by_side(lane[trials.answered], by_step, by_lane)


def _regression(trials: brc.Trials, regressors: np.ndarray, merged: bool) -> Lanes:
    """From regressors by (trial, weight, action), for a softmax that is linear in its weights.

    The log-likelihood is w·`total` − Σ `count`·log(1 + Σ exp(w·`others`)), where `others` is the
    other actions' regressors less those of a reference action.
    """
    regressors, subject, action = (
        array[trials.answered] for array in (regressors, trials.subject, trials.action)
    )
    actions = np.arange(regressors.shape[2])
    if merged:
        order = np.lexsort(regressors.transpose(1, 0, 2))
    else:
        order = np.argsort(actions != action[:, None], axis=1, kind="stable")
    ordered = np.take_along_axis(regressors, order[:, None], axis=2)
    others, count = ordered[..., 1:] - ordered[..., :1], np.ones(len(subject))
    total = np.zeros((len(trials.subjects), regressors.shape[1]))
    np.add.at(total, subject, regressors[np.arange(len(action)), :, action] - ordered[..., 0])
    if merged:
        rows = pd.DataFrame(others.reshape(len(others), -1)).assign(subject=subject)
        row = rows.groupby(list(rows), sort=False).ngroup()
        _, first, count = np.unique(row, return_index=True, return_counts=True)
        others, subject = others[first], subject[first]
    chunk = pd.Series(subject).groupby(subject).cumcount().to_numpy() // _CHUNK
    by_step = {"others": others, "count": count.astype(float)}
    by_lane = {"subject": subject, "total": total[subject] * (chunk == 0)[:, None]}
    return _side_by_side(subject * (chunk.max() + 1) + chunk, by_step, by_lane)


def _side_by_side(lane: np.ndarray, by_step: Arrays, by_lane: Arrays) -> Lanes:
    _, first, lane, length = np.unique(
        lane, return_index=True, return_inverse=True, return_counts=True
    )
    step = pd.Series(lane).groupby(lane).cumcount().to_numpy()

    def pad(values: np.ndarray) -> np.ndarray:
        array = np.zeros((length.max(), len(length), *values.shape[1:]), values.dtype)
        array[step, lane] = values
        return np.moveaxis(array, 1, -1).copy()

    return Lanes(
        {name: pad(values) for name, values in by_step.items()},
        {name: values[first].T.copy() for name, values in by_lane.items()} | {"length": length},
    )
