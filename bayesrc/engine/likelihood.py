"""Evaluate tapes: the log-likelihood, and its gradient by running backwards."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from bayesrc.arrays import Floats, Ints
from bayesrc.engine import curves, vector_math
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.native import call, onwards
from bayesrc.engine.printing import BACKWARD, FORWARD
from bayesrc.engine.softmax import dot, softmax_loglik
from bayesrc.engine.tape import Header, Tape, record
from bayesrc.parallel import Workers, map_subjects


@dataclass(frozen=True)
class Tapes:
    """Every subject's tape, end to end. `starts` has a row a subject: into code, into numbers."""

    code: Ints
    numbers: Floats
    starts: Ints

    @classmethod
    def record(cls, bound: BoundModel, known: Floats, workers: Workers = 1) -> "Tapes":
        """`known` has a value or NaN for each slot, or for each subject and slot."""
        known = np.broadcast_to(known, (len(bound.trials.subjects), len(bound.slots)))
        tapes = list(map_subjects(lambda s: record(bound, s, known[s]), len(known), "", workers))
        sizes = np.array([(len(tape.code), len(tape.numbers)) for tape in tapes])
        code = np.concatenate([tape.code for tape in tapes])
        return cls(code, np.concatenate([tape.numbers for tape in tapes]), sizes.cumsum(0) - sizes)

    def loglik(self, run_steps: int, slots: Floats) -> tuple[Floats, Floats]:
        """See `study_loglik`."""
        return study_loglik(run_steps, self.code, self.numbers, self.starts, slots)

    def of(self, subject: int) -> Tape:
        """One subject's tape, which runs on into the later ones."""
        return Tape(self.code[self.starts[subject, 0] :], self.numbers[self.starts[subject, 1] :])


@njit(cache=True, nogil=True, fastmath=vector_math.EXACT_ORDER, error_model="numpy")
def tape_loglik(
    run_steps: int, code: Ints, numbers: Floats, slots: Floats, gradient: Floats, work: Floats
) -> float:
    """One subject's log-likelihood. Its gradient is written too, unless that array is empty."""
    n_slots, n_constants = len(slots), code[Header.CONSTANTS.value]
    first_logit, n_logits = code[Header.FIRST_LOGIT.value], code[Header.LOGITS.value]
    n_runs, n_rows = code[Header.RUNS.value], code[Header.ROWS.value]
    n_actions, n_values = code[Header.ACTIONS.value], first_logit + n_logits + 1
    n_curves, slot_of = code[Header.CURVES.value], onwards(code, Header.SIZE.value)
    first_run = Header.SIZE.value + n_curves
    runs, rows = onwards(code, first_run), onwards(code, first_run + 4 * n_runs)
    splines = onwards(numbers, n_constants + n_rows + n_logits)
    weight, chosen = onwards(numbers, n_constants), onwards(numbers, n_constants + n_rows)

    # The logits have one more entry, for unavailable actions.
    value, logit = onwards(work, 0), onwards(work, first_logit)
    adjoint, pull = onwards(work, n_values), onwards(work, n_values + first_logit)

    for i in range(n_slots):
        value[i] = slots[i]
    for i in range(n_constants):
        value[n_slots + n_curves + i] = numbers[i]
    if n_curves:
        curves.evaluate(splines, slot_of, n_curves, slots, onwards(work, n_slots), adjoint, False)
    call(run_steps, (FORWARD, runs, n_runs, code, value, adjoint))
    if n_rows:
        loglik = softmax_loglik(
            rows,
            weight,
            chosen,
            logit,
            pull,
            onwards(work, 2 * n_values),
            (n_logits, n_rows, n_actions),
            len(gradient) > 0,
        )
    else:
        loglik = dot(chosen, logit, n_logits)
        for k in range(n_logits):
            pull[k] = chosen[k]
    if len(gradient) == 0:
        return loglik

    for i in range(first_logit):
        adjoint[i] = 0.0
    call(run_steps, (BACKWARD, runs, n_runs, code, value, adjoint))
    if n_curves:
        on_curves = onwards(work, n_values + n_slots)
        curves.evaluate(splines, slot_of, n_curves, slots, on_curves, adjoint, True)
    for i in range(n_slots):
        gradient[i] = adjoint[i]
    return loglik


@njit(cache=True, nogil=True, inline="always")
def work_size(code: Ints, start: int) -> int:
    """The scratch space that `tape_loglik` needs for the tape that begins at `start`."""
    n_values = code[start + Header.FIRST_LOGIT.value] + code[start + Header.LOGITS.value] + 1
    return (
        2 * n_values + code[start + Header.LOGITS.value] + 1 + 2 * code[start + Header.ROWS.value]
    )


def scores_at(code: Ints) -> tuple[int, int]:
    """Where in its scratch space `tape_loglik` leaves the logits, and the rows' log normalisers."""
    return int(code[Header.FIRST_LOGIT]), int(work_size(code, 0) - code[Header.ROWS])


@njit(cache=True, nogil=True, fastmath=False)
def study_loglik(
    run_steps: int, code: Ints, numbers: Floats, starts: Ints, slots: Floats
) -> tuple[Floats, Floats]:
    """Each subject's log-likelihood and gradient, for `slots` of shape (subject, slot)."""
    size = 0
    for s in range(len(slots)):
        size = max(size, work_size(code, starts[s, 0]))
    loglik, gradient, work = np.empty(len(slots)), np.empty(slots.shape), np.empty(size)
    for s in range(len(slots)):
        tape = code[starts[s, 0] :], numbers[starts[s, 1] :]
        loglik[s] = tape_loglik(run_steps, tape[0], tape[1], slots[s], gradient[s], work)
    return loglik, gradient
