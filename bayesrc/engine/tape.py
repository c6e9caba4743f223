"""A subject's likelihood as two flat arrays: the distinct nodes that matter, in running order.

Values are numbered slots first, then constants, then steps, with the logits last. `code` holds

    header    the fields of `Header`
    runs      (step, first value, count, where its operands start), for nodes that share a step
    rows      shape (action, row): the logits of each distinct softmax, as offsets into the logits
    operands

and `numbers` holds the constants, each row's count of trials, and each logit's count of choices.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numba import njit

from bayesrc.arrays import Floats, Ints
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.history import replay
from bayesrc.engine.program import Op
from bayesrc.engine.walk import UNAVAILABLE, intern


class Header(IntEnum):
    """The first entries of `code`."""

    CONSTANTS = 0
    FIRST_LOGIT = 1
    LOGITS = 2
    RUNS = 3
    ROWS = 4
    ACTIONS = 5
    SIZE = 6


@dataclass(frozen=True)
class Tape:
    """See the module's description."""

    code: Ints
    numbers: Floats


def record(bound: BoundModel, subject: int, known: Floats) -> Tape:
    """Walk a subject's trials once, and keep only what the likelihood needs.

    The values of `known` slots are built into the tape. Those that are NaN stay its inputs.
    """
    n_slots = len(bound.slots)
    history = replay(bound, subject, known)
    answered = history.action >= 0
    logit, keys = history.logit[answered], history.keys
    instructions = bound.program.instructions
    steps = instructions[np.isin(instructions[:, 0], (Op.STEP, Op.LOGIT))]
    arity = steps[:, 2]

    # Trials whose logits are the same, in any order, share a softmax.
    rows = np.sort(logit, axis=1)
    weights, table = np.zeros(len(rows)), np.zeros(2 << len(rows).bit_length(), np.int32)
    n_rows = _merge_rows(rows, weights, table)
    rows = rows[:n_rows]

    depth = np.full(len(keys), _UNUSED)
    depth[rows[rows != UNAVAILABLE]] = _LOGIT
    _find_depths(keys, arity, depth)
    depth[:n_slots] = -1
    order = np.lexsort((keys[:, 0], depth))[(depth == _UNUSED).sum() :]
    first_step, first_logit = np.searchsorted(depth[order], [1, _LOGIT])
    n_logits = len(order) - first_logit
    # The extra entry sends UNAVAILABLE to one past the last logit.
    renumber = np.full(len(keys) + 1, len(order))
    renumber[order] = np.arange(len(order))

    step = keys[order[first_step:], 0]
    operands = keys[order[first_step:], 1:]
    operands = renumber[operands[np.arange(operands.shape[1]) < arity[step, None]]]
    starts = np.flatnonzero(np.diff(step, prepend=-1))
    counts = np.diff(starts, append=len(step))
    sizes = counts * arity[step[starts]]
    operands_at = Header.SIZE + 4 * len(starts) + rows.size + np.cumsum(sizes) - sizes
    runs = np.column_stack([step[starts], first_step + starts, counts, operands_at])

    header = [first_step - n_slots, first_logit, n_logits, len(runs), n_rows, rows.shape[1]]
    chosen = renumber[logit[np.arange(len(logit)), history.action[answered]]] - first_logit
    return Tape(
        np.concatenate(
            [header, runs.ravel(), (renumber[rows.T] - first_logit).ravel(), operands],
            dtype=np.int32,
        ),
        np.concatenate(
            [
                history.value[order[n_slots:first_step]],
                weights[:n_rows],
                np.bincount(chosen, minlength=n_logits),
            ]
        ),
    )


_UNUSED, _LOGIT = -2, 2**31


@njit(cache=True, nogil=True)
def _merge_rows(rows: Ints, weights: Floats, table: Ints) -> int:
    """Move the distinct rows to the top, count them in `weights`, and return how many there are."""
    count = 0
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            rows[count, column] = rows[row, column]
        found = intern(rows, count, table)
        weights[found] += 1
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
