"""One subject's log density as a C function, which the sampler and the optimiser both call.

It takes standardised coordinates x (see `Prior`), so no method depends on the unit of reward.
"""

from collections.abc import Callable
from enum import IntEnum
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from numba import carray, njit, types

from bayesrc.arrays import Floats, Ints
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.likelihood import Tapes, tape_loglik, work_size
from bayesrc.engine.native import call, onwards, pointer
from bayesrc.engine.priors import Prior
from bayesrc.engine.tape import record
from bayesrc.inference.scales import Scales, constrain, log_prior, own_density

_FLOATS = types.CPointer(types.float64)
SIGNATURE = types.int64(types.int64, _FLOATS, types.int64, _FLOATS, types.CPointer(types.int64))
# How far a log or logit may stray from its prior's centre when no prior holds it. By then the
# likelihood has reached its limit, and any further gain would be rounding error.
_LIKELIHOOD_REACH = 16.0
BACK_AWAY = 4  # nutpie takes a positive code as a point to back away from


class Target(IntEnum):
    """What is added to the log-likelihood."""

    LIKELIHOOD = 0
    MODE = 1  # each prior's density on the scale on which it is stated
    POSTERIOR = 2  # the density of x, which integrates to the evidence


def prepare(bound: BoundModel, target: Target) -> Callable[[int], "Density"]:
    """Compile what densities need, and return the function that makes a subject's.

    Call this before handing work to threads: PyTensor cannot compile in several at once.
    """
    priors = [s.default_prior if target == Target.LIKELIHOOD else s.prior for s in bound.slots]
    custom = [own_density(prior) for prior in priors]
    return partial(Density, bound, target, priors, custom, log_density().address)


class Density:
    """A subject's tape and priors, laid out in memory for `log_density`.

    Attributes
    ----------
    free
        The slots that x stands for: those that are not fixed and that apply to this subject.
    """

    def __init__(
        self,
        bound: BoundModel,
        target: Target,
        priors: list[Prior],
        custom: list[int],
        address: int,
        subject: int,
        tapes: Tapes | None = None,
    ) -> None:
        self.free = np.flatnonzero(np.isnan(bound.fixed_values) & bound.met[subject])
        self.size = len(self.free)
        self.names = [bound.slots[slot].name for slot in self.free]
        self.address = address
        tape = record(bound, subject, bound.fixed_values) if tapes is None else tapes.of(subject)
        self._tape = tape
        reach = _LIKELIHOOD_REACH if target == Target.LIKELIHOOD else np.inf
        self.scales = Scales([priors[slot] for slot in self.free], reach)
        arrays = tape.code, tape.numbers, self.scales.rows
        self.context = np.array(
            [
                *(bound.run_steps, len(bound.slots), target),
                *(word for array in arrays for word in (array.ctypes.data, len(array))),
                *self.free,
                *(custom[slot] for slot in self.free),
            ],
            dtype=np.int64,
        )

    def start(self, rng: np.random.Generator) -> Floats:
        """A point near the priors' centres."""
        return rng.uniform(-1, 1, self.size)

    def __call__(self, x: Floats) -> Floats:
        """The log density at each row of x, with -inf where it is not finite."""
        return self._evaluate(x, np.empty((0, 0)))

    def gradient(self, x: Floats) -> Floats:
        """The gradient at each row of x."""
        gradient = np.empty(x.shape)
        self._evaluate(x, gradient)
        return gradient

    def loglik(self, slots: Floats) -> float:
        """The log-likelihood alone, at these values of all the slots."""
        tape = self._tape
        work = np.empty(work_size(tape.code, 0))
        return tape_loglik(self.context[0], tape.code, tape.numbers, slots, np.empty(0), work)

    def _evaluate(self, x: Floats, gradient: Floats) -> Floats:
        result = np.empty(len(x))
        _evaluate_rows(self.address, self.context, np.ascontiguousarray(x), gradient, result)
        return result


@cache
def log_density() -> Any:
    """The C function, with the signature that nutpie calls. A null gradient is skipped."""
    return numba.cfunc(SIGNATURE, cache=True, error_model="numpy")(_log_density)


def _log_density(size: int, x: Any, gradient_address: int, result: Any, context: Any) -> int:
    run_steps, n_slots, target = context[0], context[1], context[2]
    code = carray(pointer(context[3]), context[4], np.int32)
    numbers = carray(pointer(context[5]), context[6], np.float64)
    scales = carray(pointer(context[7]), (size, 5), np.float64)
    gradient = carray(pointer(gradient_address), size, np.float64)
    free, custom = 9, 9 + size

    # `pull` is used last, so it keeps this alive for the bare pointers.
    work = np.empty(2 * n_slots + 2 * size + 2 + work_size(code, 0))
    slots, pull = work[:n_slots], work[n_slots : 2 * n_slots if gradient_address else 0]
    slope, prior_pull = onwards(work, 2 * n_slots), onwards(work, 2 * n_slots + size)
    own, scratch = onwards(work, 2 * n_slots + 2 * size), work[2 * n_slots + 2 * size + 2 :]
    total = 0.0
    for i in range(size):
        scaling = onwards(scales, 5 * i)
        slots[context[free + i]], slope[i], _ = constrain(x[i], scaling)
        prior_pull[i] = 0.0
        if target != Target.LIKELIHOOD:
            height, prior_pull[i] = log_prior(
                x[i], scaling, context[custom + i], target == Target.POSTERIOR, own
            )
            total += height

    total += tape_loglik(run_steps, code, numbers, slots, pull, scratch)
    finite = np.isfinite(total)
    for i in range(size if gradient_address else 0):
        gradient[i] = pull[context[free + i]] * slope[i] + prior_pull[i]
        finite &= np.isfinite(gradient[i])
    result[0] = total if finite else -np.inf
    return 0 if finite else BACK_AWAY


@njit(cache=True, nogil=True)
def _evaluate_rows(
    address: int, context: Ints, x: Floats, gradient: Floats, result: Floats
) -> None:
    for row in range(len(x)):
        target = np.int64(gradient[row].ctypes.data) if gradient.size else 0
        call(address, (x.shape[1], x[row], target, result[row:], context))
