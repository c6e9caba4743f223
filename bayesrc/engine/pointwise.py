"""A subject's log-likelihood, shared out among points: trials, runs of trials, or blocks."""

import numpy as np
from numba import njit

from bayesrc.arrays import Floats, Ints
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.likelihood import scores_at, tape_loglik, work_size
from bayesrc.engine.tape import record_trials


class Pointwise:
    """`point` numbers each of the subject's answered trials, from 0."""

    def __init__(self, bound: BoundModel, subject: int, point: Ints) -> None:
        self._run_steps, self.size = bound.run_steps, int(point.max(initial=-1)) + 1
        self._tape, chosen, row = record_trials(bound, subject, bound.fixed_values)
        logits, normalisers = scores_at(self._tape.code)
        # A trial's term is its chosen logit less its row's normaliser. A point's equal terms merge.
        width = work_size(self._tape.code, 0)
        cells = np.append(point, point[: len(row)]) * np.int64(width) + np.append(
            logits + chosen, normalisers + row
        )
        cells, counts = np.unique(cells, return_counts=True)
        points, places = np.divmod(cells, width)
        self._terms = points, places, np.where(places < normalisers, 1.0, -1.0) * counts

    def __call__(self, slots: Floats) -> Floats:
        """From shape (draw, slot) to (draw, point)."""
        out, tape = np.zeros((len(slots), self.size)), self._tape
        _share_out(
            self._run_steps, tape.code, tape.numbers, np.ascontiguousarray(slots), *self._terms, out
        )
        return out


@njit(cache=True, nogil=True)
def _share_out(
    run_steps: int,
    code: Ints,
    numbers: Floats,
    slots: Floats,
    points: Ints,
    places: Ints,
    weights: Floats,
    out: Floats,
) -> None:
    work, no_gradient = np.empty(work_size(code, 0)), np.empty(0)
    for draw in range(len(slots)):
        tape_loglik(run_steps, code, numbers, slots[draw], no_gradient, work)
        for term in range(len(points)):
            out[draw, points[term]] += weights[term] * work[places[term]]
