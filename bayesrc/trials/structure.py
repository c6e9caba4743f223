"""The one structure that holds a study's trials."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.errors import InputError, counted, listing
from bayesrc.trials import overview
from bayesrc.trials.fingerprint import fingerprint
from bayesrc.trials.labels import (
    BLANK,
    as_list,
    decode,
    encode,
    label_key,
    match,
    positions,
    stands_for_missing,
    take_codes,
)
from bayesrc.trials.task import Task

MOST_LEVELS = 100
# The condition that numbers each subject's blocks from 1, whatever their labels.
NTH_BLOCK = "nth_block"
# What a table adds to the name of a covariate that is called like one of its own columns.
NAMESAKE = "_covariate"


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """Validated trials of any lengths, ordered by subject, block and trial.

    Get one from `read_trials`, `load_dataset` or `simulate`. The arrays have one entry a trial,
    and hold codes where the user's table held labels; `to_dataframe` gives the labels back.

    Attributes
    ----------
    task
        What the subjects share: actions, rewards and the declared condition.
    subjects, states
        The user's labels, sorted.
    blocks
        The user's label for each block of the study, subject after subject.
    subject, block, state, action
        Positions in `subjects`, `blocks`, `states` and `task.actions`. The action of a missed
        trial is -1, as is its state if none was recorded.
    reward
        NaN on a missed trial.
    trial
        The user's trial number, or the count within the block.
    row
        The trial's position among the rows of the table that was read.
    available
        Shape (trial, action); None if every action is always available.
    correct
        The best action, if a column gave it.
    covariates
        Every other column.
    notes
        What the reader took, assumed or left out, in short.
    left_out
        The `file`, `row` and `reason` of every row that is not among the trials. A file's rows
        count from 1, as in a spreadsheet, and a DataFrame's from 0.
    """

    task: Task
    subjects: pd.Index
    blocks: pd.Index
    states: pd.Index
    subject: Ints
    block: Ints
    state: Ints
    action: Ints
    reward: Floats
    trial: Any
    row: Ints
    available: Bools | None
    correct: Ints | None
    covariates: pd.DataFrame
    columns: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    left_out: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["file", "row", "reason"])
    )

    def __post_init__(self) -> None:
        for array in self._arrays().values():
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.action)

    def __repr__(self) -> str:
        return f"<Trials: {self.describe()}>"

    def _repr_html_(self) -> str:
        return overview.html(self)

    def describe(self) -> str:
        """The study's size in one line."""
        return (
            f"{counted(len(self.subjects), 'subject')}, {counted(len(self.blocks), 'block')}, "
            f"{counted(len(self), 'trial')} ({int((~self.answered).sum()):,} missed), "
            f"{counted(len(self.states), 'state')}, actions {listing(self.task.actions)}"
        )

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 hex digest of all that can change a result: arrays, labels, covariates, task.

        It is the same for the same trials, whatever file or order of rows they came in.
        """
        labels = {"subjects": self.subjects, "blocks": self.blocks, "states": self.states}
        arrays = {name: array for name, array in self._arrays().items() if name != "row"}
        return fingerprint(self.task, labels, arrays, self.covariates)

    @cached_property
    def answered(self) -> Bools:
        """Which trials have a choice. Only these are scored."""
        return self.action != BLANK

    @cached_property
    def n_answered(self) -> Ints:
        """Each subject's number of answered trials."""
        return np.bincount(self.subject[self.answered], minlength=len(self.subjects))

    @cached_property
    def earlier_visits(self) -> Ints:
        """How many trials of the block came before in the same state, missed ones included."""
        return pd.Series(self.state).groupby([self.block, self.state]).cumcount().to_numpy()

    @cached_property
    def states_within_blocks(self) -> tuple[Ints, Ints]:
        """For each trial: its state's number within the block, and how many the block has."""
        cell, cells = pd.factorize(self.block * np.int64(len(self.states) + 1) + self.state + 1)
        counts = np.bincount(cells // (len(self.states) + 1))
        first = counts.cumsum() - counts
        return (cell - first[self.block]).astype(np.int32), counts[self.block].astype(np.int32)

    def rows_of(self, subject: int) -> slice:
        """The trials of the subject at this position in `subjects`."""
        return slice(*self._subject_starts[subject : subject + 2])

    @cached_property
    def subject_covariates(self) -> pd.DataFrame:
        """The covariates that never change within a subject, indexed by subject."""
        return self._constant_within(self.subject).set_axis(self.subjects.rename("subject"))

    @cached_property
    def block_covariates(self) -> pd.DataFrame:
        """The covariates that change only between blocks, indexed by subject and block."""
        owners = self.subjects[self.subject[_starts(self.block)]]
        index = pd.MultiIndex.from_arrays([owners, self.blocks], names=["subject", "block"])
        constant = self._constant_within(self.block)
        return constant.drop(columns=self.subject_covariates.columns).set_axis(index)

    def levels(self, column: str) -> tuple[Ints, pd.Index]:
        """A covariate, the block or the state as a condition: a code a trial, and the labels.

        A missed trial may lack a level. It is never scored, so it takes the block's nearest.
        """
        if not isinstance(column, str):
            raise InputError(f"A condition is the name of one column, not {column!r}.")
        role = self.columns.get(column, column if column not in self.covariates else None)
        if role in ("action", "reward"):
            raise InputError(
                f"{column!r} cannot be a condition: it is the outcome of the trial to be predicted."
            )
        if role == "block":
            values = pd.Series(self.blocks[self.block])
        elif role == NTH_BLOCK:
            values = pd.Series(self.block - self.block[self._subject_starts[:-1]][self.subject] + 1)
        elif role == "state":
            values = pd.Series(decode(self.state, self.states))
        elif column in self.covariates:
            values = self.covariates[column]
        else:
            choices = listing(["block", "state", *self.covariates], most=30)
            raise InputError(f"There is no condition {column!r}. The trials have: {choices}.")
        codes, labels = encode(values)
        if isinstance(values.dtype, pd.CategoricalDtype):
            order = np.argsort(match(labels, values.cat.categories))
            codes, labels = take_codes(np.argsort(order), codes), labels[order]
        if role is None and len(labels) > MOST_LEVELS:
            raise InputError(
                f"{column!r} has {len(labels):,} different values, and a condition can have at "
                f"most {MOST_LEVELS}. Put it into bins first."
            )
        if (lacking := self.answered & (codes == BLANK)).any():
            raise InputError(
                f"The condition {column!r} is empty on {counted(lacking.sum(), 'answered trial')} "
                f"of subject {listing(self.subjects[np.unique(self.subject[lacking])])}. "
                "Fill it in, or leave out those trials or subjects."
            )
        if (codes == BLANK).any():
            known = pd.Series(codes).where(codes != BLANK)
            filled = known.groupby(self.block).bfill().groupby(self.block).ffill()
            codes = filled.fillna(0).to_numpy(np.int32)
        return codes, labels

    def known_levels(self, column: str) -> tuple[Ints, pd.Index]:
        """Like `levels`, but people whose level is written as NA do not become a group."""
        codes, labels = self.levels(column)
        for word in stands_for_missing(labels):
            if (owners := self.subject[self.answered & (codes == labels.get_loc(word))]).size:
                raise InputError(
                    f"{column!r} is {word!r} for subject "
                    f"{listing(self.subjects[np.unique(owners)])}. If that means missing, fill it "
                    "in or leave those subjects out. If it is a real level, rename it."
                )
        return codes, labels

    def combinations(self, columns: Sequence[str]) -> tuple[Ints, pd.Index]:
        """Like `levels`, for the combinations of some columns that occur."""
        if len(columns) < 2:
            return self.levels(columns[0] if columns else "")
        codes, levels = zip(*map(self.levels, columns), strict=True)
        shape = [len(labels) for labels in levels]
        found, combined = np.unique(np.ravel_multi_index(codes, shape), return_inverse=True)
        if len(found) > MOST_LEVELS:
            raise InputError(
                f"{listing(map(repr, columns))} occur in {len(found):,} combinations, and a "
                f"condition can have at most {MOST_LEVELS}."
            )
        parts = [of[at] for of, at in zip(levels, np.unravel_index(found, shape), strict=True)]
        labels = [":".join(map(str, combination)) for combination in zip(*parts, strict=True)]
        return combined.astype(np.int32), pd.Index(labels, dtype=object)

    def groups(self, column: str) -> tuple[Ints, pd.Index]:
        """A covariate that divides the subjects into groups: a code a subject, and the labels.

        A subject who answered no trial has the code -1.
        """
        codes, labels = self.known_levels(column)
        owner, codes = self.subject[self.answered], codes[self.answered]
        group = np.full(len(self.subjects), BLANK)
        group[owner] = codes
        if (mixed := np.unique(owner[group[owner] != codes])).size:
            raise InputError(
                f"{column!r} changes within subject {listing(self.subjects[mixed])}, so it is a "
                "condition and not a group."
            )
        present = np.unique(codes)
        if len(present) < 2:
            raise InputError(f"{column!r} is the same for every subject, so there are no groups.")
        alone = int((np.bincount(group[group != BLANK]) == 1).sum())
        if alone > max(2, len(present) / 2):
            raise InputError(
                f"{column!r} gives {alone} subjects a group of their own. If it is a measurement, "
                f"fit it as a slope, with a formula such as 'tau ~ {column}'."
            )
        return np.where(group == BLANK, BLANK, np.searchsorted(present, group)), labels[present]

    def without(self, left_out: Bools) -> "Trials":
        """The same trials with these ones missed, so that they are not scored and teach nothing."""
        return replace(
            self,
            action=np.where(left_out, BLANK, self.action),
            reward=np.where(left_out, np.nan, self.reward),
        )

    def select(self, subjects: Iterable[Any]) -> "Trials":
        """Some subjects' trials, under the same task."""
        wanted = as_list(subjects)
        chosen = self.subject_positions(wanted)
        if not wanted or (chosen == BLANK).any():
            unknown = [label for label, at in zip(wanted, chosen, strict=True) if at == BLANK]
            raise InputError(
                f"No subject {listing(unknown) or 'was given'}. "
                f"The trials have: {listing(self.subjects)}."
            )
        keep = np.isin(self.subject, chosen)
        arrays = {name: array[keep] for name, array in self._arrays().items()}
        subjects_kept, arrays["subject"] = np.unique(arrays["subject"], return_inverse=True)
        blocks_kept, arrays["block"] = np.unique(arrays["block"], return_inverse=True)
        return replace(
            self,
            subjects=self.subjects[subjects_kept],
            blocks=self.blocks[blocks_kept],
            covariates=self.covariates[keep].reset_index(drop=True),
            **arrays,
        )

    def subject_positions(self, labels: Iterable[Any]) -> Ints:
        """Where each label stands in `subjects`, or -1."""
        typed = [str(label) for label in self.subjects]
        known = set(typed)
        keys = [str(label) if str(label) in known else label_key(label) for label in labels]
        return positions(keys, typed)

    def to_dataframe(self) -> pd.DataFrame:
        """One row a trial, under the user's labels. A missed trial has no action or reward.

        If there are any, a column `missed` marks them. `read_trials(table, task=trials.task)`
        gives these trials back.
        """
        table = {
            "subject": self.subjects[self.subject],
            "block": self.blocks[self.block],
            "trial": self.trial,
            "state": decode(self.state, self.states),
            "action": decode(self.action, self.task.actions),
            "reward": self.reward,
        }
        if not self.answered.all():
            table["missed"] = ~self.answered
        if self.correct is not None:
            table["correct"] = decode(self.correct, self.task.actions)
        if self.available is not None:
            offers, offer = np.unique(self.available, axis=0, return_inverse=True)
            names = np.array([str(action) for action in self.task.actions])
            table["available"] = np.array(["|".join(names[mask]) for mask in offers])[offer]
        others = self.covariates.rename(columns={name: f"{name}{NAMESAKE}" for name in table})
        return pd.concat([pd.DataFrame(table), others], axis=1)

    @cached_property
    def _subject_starts(self) -> list[int]:
        return [*_starts(self.subject).tolist(), len(self)]

    def _arrays(self) -> dict[str, Any]:
        names = "subject", "block", "state", "action", "reward", "trial", "row"
        arrays = {name: getattr(self, name) for name in (*names, "available", "correct")}
        return {name: array for name, array in arrays.items() if array is not None}

    def _constant_within(self, group: Ints) -> pd.DataFrame:
        same_group = np.diff(group) == 0
        constant = [
            name
            for name, values in self.covariates.items()
            if not np.diff(pd.factorize(values)[0])[same_group].any()
        ]
        return self.covariates[constant].iloc[_starts(group)]


def _starts(group: Ints) -> Ints:
    return np.flatnonzero(np.diff(group, prepend=-1))


def require_trials(trials: object) -> None:
    """Refuse a raw table or a path where trials are expected."""
    if not isinstance(trials, Trials):
        hint = " A task holds no choices: let a model play it with simulate."
        raise InputError(
            f"Expected trials from read_trials or load_dataset, not a {type(trials).__name__}."
            + hint * hasattr(trials, "draw_block")
        )
