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
from bayesrc.engine.history import History, replay
from bayesrc.engine.interning import merge_rows
from bayesrc.engine.lane_tape import LaneTrials
from bayesrc.engine.lanes import LANES
from bayesrc.engine.program import LaneStep
from bayesrc.engine.walk import CURVE, UNAVAILABLE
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
    if bound.program.normalised:
        _require_normalised(bound, subject, known)
    if bound.program.lanes is not None and bound.trials.n_answered[subject]:
        return _record_lanes(bound, bound.program.lanes, subject, known)
    history = replay(bound, subject, known)
    answered = history.action >= 0
    logit = history.logit[answered]
    chosen = logit[np.arange(len(logit)), history.action[answered]]

    # Trials whose logits are the same, in any order, share a softmax.
    rows, merged = merge_rows(np.sort(logit[:0] if bound.program.normalised else logit, axis=1))
    row_of, logit_of = np.nonzero(rows != UNAVAILABLE)[0], rows[rows != UNAVAILABLE]
    uses = np.bincount(logit_of, minlength=len(history.keys))

    depth = np.where(uses > 0, _LOGIT, _UNUSED)
    depth[chosen] = _LOGIT
    nodes = _Nodes(bound, history, depth, uses)
    first_logit, place = nodes.first_logit, nodes.place
    softmax = (
        (place[rows.T] - first_logit).ravel(),
        uses[nodes.order[first_logit:]],
        row_of[np.argsort(place[logit_of], kind="stable")],
    )
    chosen, n_logits = place[chosen] - first_logit, len(nodes.order) - first_logit
    tallies = np.bincount(merged), np.bincount(chosen, minlength=n_logits)
    return nodes.tape(first_logit, np.concatenate(softmax), *tallies), chosen, merged


def _record_lanes(
    bound: BoundModel, step: LaneStep, subject: int, known: Floats
) -> tuple[Tape, Ints, Ints]:
    """Ordinary steps give the memories' starts. The logits are copies of the trials' results."""
    trials, rows = bound.trials, bound.trials.rows_of(subject)
    history = replay(bound, subject, known, watch=True)
    lanes = LaneTrials.of(step, history, trials.block[rows], trials.states_within_blocks[0][rows])
    lanes, which = lanes.distinct()
    written, outputs = lanes.connected(bound.program.memories)
    depth = np.full(len(history.keys), _UNUSED)
    depth[lanes.operands[written < 0]] = 0
    nodes = _Nodes(bound, history, depth, 0 * depth)

    first, n_trials = len(nodes.order), len(outputs)
    operands = lanes.in_lanes(np.where(written < 0, nodes.place[lanes.operands], first + written))
    first_logit = first + len(operands) * LANES * step.size
    nodes.add_run(step.number, first, len(operands), operands.ravel())
    nodes.add_run(step.copy, first_logit, n_trials, first + outputs)
    nothing = np.empty(0, np.int32)
    return nodes.tape(first_logit, nothing, nothing, np.bincount(which)), which, nothing


class _Nodes:
    """The nodes that matter, in running order. `depth` marks those wanted, as logits or with 0.

    Attributes
    ----------
    order, place
        The walk's node for each of the tape's values, and the other way round.
    """

    def __init__(self, bound: BoundModel, history: History, depth: Ints, uses: Ints) -> None:
        n_slots, program, keys = len(bound.slots), bound.program, history.keys
        _find_depths(keys, program.arity, depth)
        depth[:n_slots] = -1
        # A run is one step with the same parameters. Ordering by use makes loops predictable.
        is_parameter = program.is_parameter[keys[:, 0].clip(0)] & (keys[:, :1] >= 0)
        is_parameter[keys[:, 0] == CURVE, 0] = True
        kind = np.column_stack([keys[:, 0], keys[:, 1:] * is_parameter])
        stage = np.where((depth > 0) & (depth < _LOGIT), program.stage[keys[:, 0].clip(0)], depth)
        order = np.lexsort((uses, *kind.T[::-1], depth, stage))[(depth == _UNUSED).sum() :]
        first_step, self.first_logit = np.searchsorted(stage[order], [1, _LOGIT])
        # The extra entry sends UNAVAILABLE to one past the last logit.
        self.order, self.place = order, np.full(len(keys) + 1, len(order))
        self.place[order] = np.arange(len(order))

        steps, self._curves = order[first_step:], keys[order[keys[order, 0] == CURVE]]
        arity = program.arity[keys[steps, 0]]
        self._operands = self.place[keys[steps, 1:][np.arange(keys.shape[1] - 1) < arity[:, None]]]
        starts = np.flatnonzero(np.diff(kind[steps], axis=0, prepend=-1).any(axis=1))
        counts, at = np.diff(starts, append=len(steps)), (arity.cumsum() - arity)[starts]
        self._runs = np.column_stack([keys[steps[starts], 0], first_step + starts, counts, at])
        self._constants = history.value[order[n_slots + len(self._curves) : first_step]]
        self._history = history

    def add_run(self, step: int, first: int, count: int, operands: Ints) -> None:
        self._runs = np.vstack([self._runs, [step, first, count, len(self._operands)]])
        self._operands = np.append(self._operands, operands)

    def tape(self, first_logit: int, softmax: Ints, row_counts: Any, choice_counts: Any) -> Tape:
        curves, runs, tabulated = self._curves, self._runs.copy(), self._history.curves
        runs[:, 3] += Header.SIZE + len(curves) + runs.size + len(softmax)
        sizes = len(choice_counts), len(runs), len(row_counts), self._history.logit.shape[1]
        header = [len(self._constants), first_logit, *sizes, len(curves)]
        splines: Any = tabulated.packed(curves[:, 2]) if tabulated and len(curves) else []
        code = [header, curves[:, 1], runs.ravel(), softmax, self._operands]
        numbers = [self._constants, row_counts, choice_counts, splines]
        return Tape(np.concatenate(code, dtype=np.int32), np.concatenate(numbers))


def _require_normalised(bound: BoundModel, subject: int, known: Floats) -> None:
    """The tape holds only the chosen action's probability, so it trusts the others to fit."""
    # Away from the priors' centres, where halves can hide a mistake.
    typical = [slot.prior.value(0.2 + 0.1 * np.sin(at)) for at, slot in enumerate(bound.slots)]
    history = replay(bound, subject, np.where(np.isnan(known), typical, known))
    totals = np.exp(history.logits()[history.action >= 0]).sum(axis=1)
    if len(faulty := totals[np.abs(totals - 1) > 1e-6]):
        raise ModelError(
            f"The probabilities of {bound.model!r} sum to {faulty[0]:g}, and not to one, on a "
            f"trial of subject {bound.trials.subjects[subject]}. Divide by total(), or define "
            "logits."
        )


_UNUSED, _LOGIT = -2, 2**31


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
