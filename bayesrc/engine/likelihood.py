"""Evaluate tapes: the log-likelihood, and its gradient by running backwards."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from bayesrc.arrays import Floats, Ints
from bayesrc.engine import vector_math
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.codegen import BACKWARD, FORWARD
from bayesrc.engine.native import call
from bayesrc.engine.tape import Header, record

# Below this, a softmax's terms may have been clipped by `vector_math.exp`.
_SMALLEST_SUM = 1e-280


@dataclass(frozen=True)
class Tapes:
    """Every subject's tape, end to end. `starts` has a row a subject: into code, into numbers."""

    code: Ints
    numbers: Floats
    starts: Ints

    @classmethod
    def record(cls, bound: BoundModel, known: Floats) -> "Tapes":
        tapes = [record(bound, subject, known) for subject in range(len(bound.trials.subjects))]
        sizes = np.array([(len(tape.code), len(tape.numbers)) for tape in tapes])
        code = np.concatenate([tape.code for tape in tapes])
        return cls(code, np.concatenate([tape.numbers for tape in tapes]), sizes.cumsum(0) - sizes)


@njit(cache=True, nogil=True, fastmath=vector_math.EXACT_ORDER, error_model="numpy")
def tape_loglik(
    run_steps: int, code: Ints, numbers: Floats, slots: Floats, gradient: Floats
) -> float:
    """One subject's log-likelihood. Its gradient is written too, unless that array is empty."""
    n_slots, n_constants = len(slots), code[Header.CONSTANTS.value]
    first_logit, n_logits = code[Header.FIRST_LOGIT.value], code[Header.LOGITS.value]
    n_runs, n_rows = code[Header.RUNS.value], code[Header.ROWS.value]
    n_actions, n_values = code[Header.ACTIONS.value], first_logit + n_logits
    runs = code[Header.SIZE.value :]
    rows = runs[4 * n_runs :]
    weight = numbers[n_constants:]
    chosen = weight[n_rows:]

    # The logits have one more entry, for unavailable actions.
    value = np.empty(2 * (n_values + 1) + n_logits + 1 + 2 * n_rows)
    adjoint = value[n_values + 1 :]
    logit, pull = value[first_logit:], adjoint[first_logit:]
    odds = adjoint[n_values + 1 :]
    total = odds[n_logits + 1 :]
    term = total[n_rows:]

    for i in range(n_slots):
        value[i] = slots[i]
    for i in range(n_constants):
        value[n_slots + i] = numbers[i]
    for r in range(0, 4 * n_runs, 4):
        step, first = np.int64(runs[r]), np.int64(runs[r + 1])
        count, at = np.int64(runs[r + 2]), np.int64(runs[r + 3])
        call(run_steps, (step, FORWARD, code, at, first, count, value, adjoint))

    # One shift serves all rows, so each distinct logit is exponentiated once.
    top = -np.inf
    for k in range(n_logits):
        top = logit[k] if logit[k] > top else top
    for k in range(n_logits):
        logit[k] -= top
        odds[k] = vector_math.exp(logit[k])
    logit[n_logits], odds[n_logits] = -np.inf, 0.0
    for r in range(n_rows):
        total[r] = 0.0
    for a in range(n_actions):
        for r in range(n_rows):
            total[r] += odds[np.uint32(rows[np.uint32(a * n_rows + r)])]
    far_below = False
    for r in range(n_rows):
        term[r] = vector_math.log(total[r])
        far_below |= total[r] < _SMALLEST_SUM
    if far_below:
        for r in range(n_rows):
            if total[r] < _SMALLEST_SUM:
                term[r] = -np.inf
                for a in range(n_actions):
                    term[r] = np.logaddexp(term[r], logit[rows[a * n_rows + r]])
                total[r] = np.inf
    loglik = _dot(chosen, logit, n_logits) - _dot(weight, term, n_rows)
    if len(gradient) == 0:
        return loglik

    for i in range(n_values + 1):
        adjoint[i] = 0.0
    for r in range(n_rows):
        total[r] = weight[r] / total[r]
    for r in range(n_rows):
        for a in range(n_actions):
            pull[np.uint32(rows[np.uint32(a * n_rows + r)])] += total[r]
    for k in range(n_logits):
        pull[k] = chosen[k] - odds[k] * pull[k]
    if far_below:
        for r in range(n_rows):
            if total[r] == 0:
                for a in range(n_actions):
                    k = rows[a * n_rows + r]
                    pull[k] -= weight[r] * np.exp(logit[k] - term[r])
    for r in range(4 * n_runs - 4, -1, -4):
        step, first = np.int64(runs[r]), np.int64(runs[r + 1])
        count, at = np.int64(runs[r + 2]), np.int64(runs[r + 3])
        call(run_steps, (step, BACKWARD, code, at, first, count, value, adjoint))
    for i in range(n_slots):
        gradient[i] = adjoint[i]
    return loglik


@njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def _dot(left: Floats, right: Floats, size: int) -> float:
    result = 0.0
    for i in range(size):
        result += left[i] * right[i]
    return result


@njit(cache=True, nogil=True, fastmath=False)
def study_loglik(
    run_steps: int, code: Ints, numbers: Floats, starts: Ints, slots: Floats
) -> tuple[Floats, Floats]:
    """Each subject's log-likelihood and gradient, for `slots` of shape (subject, slot)."""
    loglik, gradient = np.empty(len(slots)), np.empty(slots.shape)
    for s in range(len(slots)):
        tape = code[starts[s, 0] :], numbers[starts[s, 1] :]
        loglik[s] = tape_loglik(run_steps, tape[0], tape[1], slots[s], gradient[s])
    return loglik, gradient
