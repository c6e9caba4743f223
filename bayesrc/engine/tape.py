"""A subject's likelihood as two flat arrays: the distinct nodes that matter, in running order.

Values are numbered slots first, then curves, then constants, then steps, with the logits last.
`code` holds

    header    the fields of `Header`
    curves    the slot that each one reads
    runs      (step, first value, count, where its operands start), for nodes of one step
    rows      shape (action, row): the logits of each distinct softmax, as offsets into the logits
    uses      for each logit, how many rows it is in; then those rows, logit after logit
    operands

and `numbers` holds the constants, each row's count of trials, each logit's count of choices, and
any curves' coefficients. A model that states probabilities has no rows, and only its chosen logits.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numba import njit

from bayesrc.arrays import Floats, Ints
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.history import replay
from bayesrc.engine.walk import CURVE, UNAVAILABLE, intern
from bayesrc.errors import ModelError


class Header(IntEnum):
    """The first entries of `code`."""

    CONSTANTS = 0
    FIRST_LOGIT = 1
    LOGITS = 2
    RUNS = 3
    ROWS = 4
    ACTIONS = 5
    CURVES = 6
    SIZE = 7


@dataclass(frozen=True)
class Tape:
    """See the module's description."""

    code: Ints
    numbers: Floats


def record(bound: BoundModel, subject: int, known: Floats) -> Tape:
    """Walk a subject's trials once, and keep only what the likelihood needs.

    The values of `known` slots are built into the tape. Those that are NaN stay its inputs.
    """
    return record_trials(bound, subject, known)[0]


def record_trials(bound: BoundModel, subject: int, known: Floats) -> tuple[Tape, Ints, Ints]:
    """The tape and, for each answered trial, its chosen logit and its row, if there are rows."""
    n_slots, program = len(bound.slots), bound.program
    if program.normalised:
        _require_normalised(bound, subject, known)
    history = replay(bound, subject, known)
    answered = history.action >= 0
    logit, keys = history.logit[answered], history.keys

    # Trials whose logits are the same, in any order, share a softmax.
    rows = np.sort(logit[:0] if program.normalised else logit, axis=1)
    chosen = logit[np.arange(len(logit)), history.action[answered]]
    merged, table = np.empty(len(rows), np.int32), np.zeros(2 << len(rows).bit_length(), np.int32)
    rows = rows[: _merge_rows(rows, merged, table)]
    row_of, logit_of = np.nonzero(rows != UNAVAILABLE)[0], rows[rows != UNAVAILABLE]
    uses = np.bincount(logit_of, minlength=len(keys))

    depth = np.where(uses > 0, _LOGIT, _UNUSED)
    depth[chosen] = _LOGIT
    _find_depths(keys, program.arity, depth)
    depth[:n_slots] = -1
    # A run is one step with the same parameters. Ordering by use makes loops over uses predictable.
    is_parameter = program.is_parameter[keys[:, 0].clip(0)] & (keys[:, :1] >= 0)
    is_parameter[keys[:, 0] == CURVE, 0] = True
    kind = np.column_stack([keys[:, 0], keys[:, 1:] * is_parameter])
    stage = np.where((depth > 0) & (depth < _LOGIT), program.stage[keys[:, 0].clip(0)], depth)
    order = np.lexsort((uses, *kind.T[::-1], depth, stage))[(depth == _UNUSED).sum() :]
    first_step, first_logit = np.searchsorted(stage[order], [1, _LOGIT])
    n_logits = len(order) - first_logit
    # The extra entry sends UNAVAILABLE to one past the last logit.
    renumber = np.full(len(keys) + 1, len(order))
    renumber[order] = np.arange(len(order))

    steps, curves = order[first_step:], keys[order[keys[order, 0] == CURVE]]
    first_constant = n_slots + len(curves)
    arity = program.arity[keys[steps, 0]]
    operands = renumber[keys[steps, 1:][np.arange(keys.shape[1] - 1) < arity[:, None]]]
    starts = np.flatnonzero(np.diff(kind[steps], axis=0, prepend=-1).any(axis=1))
    softmax = (
        (renumber[rows.T] - first_logit).ravel(),
        uses[order[first_logit:]],
        row_of[np.argsort(renumber[logit_of], kind="stable")],
    )
    operands_at = Header.SIZE + len(curves) + 4 * len(starts) + sum(map(len, softmax))
    operands_at += arity.cumsum() - arity
    counts = np.diff(starts, append=len(steps))
    runs = np.column_stack(
        [keys[steps[starts], 0], first_step + starts, counts, operands_at[starts]]
    )

    header = [
        first_step - first_constant,
        first_logit,
        n_logits,
        len(runs),
        *rows.shape,
        len(curves),
    ]
    chosen = renumber[chosen] - first_logit
    constants = history.value[order[first_constant:first_step]]
    tallies = np.bincount(merged), np.bincount(chosen, minlength=n_logits)
    splines: Any = history.curves.packed(curves[:, 2]) if history.curves and len(curves) else []
    tape = Tape(
        np.concatenate([header, curves[:, 1], runs.ravel(), *softmax, operands], dtype=np.int32),
        np.concatenate([constants, *tallies, splines]),
    )
    return tape, chosen, merged


def _require_normalised(bound: BoundModel, subject: int, known: Floats) -> None:
    """The tape holds only the chosen action's probability, so it trusts the others to fit."""
    # Away from the priors' centres, where halves can hide a mistake.
    typical = [slot.prior.value(0.2 + 0.1 * np.sin(at)) for at, slot in enumerate(bound.slots)]
    history = replay(bound, subject, np.where(np.isnan(known), typical, known))
    totals = np.exp(history.logits()[history.action >= 0]).sum(axis=1)
    if len(faulty := totals[np.abs(totals - 1) > 1e-6]):
        raise ModelError(
            f"The probabilities of {bound.model!r} sum to {faulty[0]:g}, and not to one, on a "
            f"trial of subject {bound.trials.subjects[subject]}. Divide by total(), or define logits."
        )


_UNUSED, _LOGIT = -2, 2**31


@njit(cache=True, nogil=True)
def _merge_rows(rows: Ints, merged: Ints, table: Ints) -> int:
    """Move the distinct rows to the top, note where each went, and return how many there are."""
    count = 0
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            rows[count, column] = rows[row, column]
        found = intern(rows, count, table)
        merged[row] = found
        if found == count:
            count += 1
    return count


@njit(cache=True, nogil=True)
def _find_depths(keys: Ints, arity: Ints, depth: Ints) -> None:
    """Give every node that a logit needs a depth greater than its operands'."""
    for node in range(len(keys) - 1, -1, -1):
        if depth[node] != _UNUSED and keys[node, 0] >= 0:
            for k in range(arity[keys[node, 0]]):
                depth[keys[node, 1 + k]] = 0
    for node in range(len(keys)):
        if depth[node] == 0 and keys[node, 0] >= 0:
            depth[node] = 1
            for k in range(arity[keys[node, 0]]):
                if depth[keys[node, 1 + k]] >= depth[node]:
                    depth[node] = depth[keys[node, 1 + k]] + 1
