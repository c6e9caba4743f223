"""One step for a whole trial, for models that sum over actions.

Few of their trials are alike, and many small steps would cost more than their arithmetic. So the
equations are unrolled over the actions, with the chosen one first, and several trials run together
in vector lanes. Where a sum feeds back into memory, as in an actor-critic, the step also updates
the memories, and each lane follows blocks of its own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import njit

from bayesrc.arrays import Bools, Ints
from bayesrc.engine.scopes import kind_across
from bayesrc.engine.tracing import Equations, merged

LANES = 8
# Beyond this, the unrolled code would take too long to compile.
MOST_ACTIONS = 12


@dataclass(frozen=True)
class WholeTrial:
    """A trial's log-likelihood, and then the new values of its memories, in terms of `inputs`.

    Attributes
    ----------
    reads
        For each input: the variable that it stands for, or None for being on offer, and the
        position of the action whose value it is.
    writes
        For each output after the first: the memory's name, and the action's position.
    fitted
        The inputs that a parameter can influence.
    shifts
        Variables that cancel, so that no gradient need pass through them.
    """

    inputs: list[Any]
    outputs: list[Any]
    reads: list[tuple[Any, int]]
    writes: list[tuple[str, int]]
    fitted: list[int]
    shifts: list[Any]


def unroll(
    equations: Equations,
    written: dict[str, int],
    varies: Callable[[Any], bool],
    by_action: Callable[[Any], bool],
    n_actions: int,
    masked: bool,
) -> WholeTrial:
    """`written` has the memories that parameters reach, and how many cells each updates."""
    inputs: dict[tuple[Any, int], Any] = {}
    shifts: list[Any] = []

    def leaf(variable: Any, position: int) -> Any:
        dtype = "float64" if variable is None else variable.dtype
        return inputs.setdefault((variable, position), pt.scalar(dtype=dtype))

    def if_offered(value: Any, position: int, otherwise: float) -> Any:
        return pt.switch(leaf(None, position), value, otherwise) if masked and position else value

    def across(kind: str, operand: Any) -> Any:
        join, nothing = (pt.add, 0.0) if kind == "total" else (pt.maximum, -np.inf)
        found = reduce(join, (if_offered(at(operand, p), p, nothing) for p in range(n_actions)))
        shifts.extend([found] * (kind == "shift"))
        return found

    @cache
    def at(variable: Any, position: int) -> Any:
        kind = kind_across(variable)
        if position and not by_action(variable):
            return at(variable, 0)
        if variable is equations.trial.chosen:
            return pt.as_tensor(np.float64(position == 0))
        if hasattr(variable, "data"):
            return variable
        if variable.owner is None or not varies(variable):
            return leaf(variable, position)
        if kind is None:
            return variable.owner.op(*(at(operand, position) for operand in variable.owner.inputs))
        if kind == "offered":
            return if_offered(at(variable.owner.inputs[0], position), position, 0.0)
        operand = variable.owner.inputs[0]
        return at(operand, 0) if kind == "taken" else across(kind, operand)

    loglik = at(equations.logit, 0)
    if not equations.normalised:
        top = across("shift", equations.logit)
        odds = [if_offered(pt.exp(at(equations.logit, p) - top), p, 0.0) for p in range(n_actions)]
        loglik = loglik - top - pt.log(reduce(pt.add, odds))
    writes = [(name, position) for name, count in written.items() for position in range(count)]
    outputs = [loglik, *(at(equations.updates[name], position) for name, position in writes)]
    found = merged([*(output.astype("float64") for output in outputs), *shifts])
    fitted = [
        k for k, (variable, _) in enumerate(inputs) if variable is not None and varies(variable)
    ]
    return WholeTrial(
        [*inputs.values()], found[: len(outputs)], [*inputs], writes, fitted, found[len(outputs) :]
    )


def schedule(block: Ints) -> Ints:
    """Each trial's place, as step × LANES + lane. Longest first, blocks go to the emptiest lane."""
    _, first, which, lengths = np.unique(
        block, return_index=True, return_inverse=True, return_counts=True
    )
    if len(lengths) == len(block):
        return np.arange(len(block))
    filled, start = np.zeros(LANES, int), np.empty(len(lengths), int)
    for at in np.argsort(-lengths, kind="stable"):
        lane = filled.argmin()
        start[at] = filled[lane] * LANES + lane
        filled[lane] += lengths[at]
    return start[which] + (np.arange(len(block)) - first[which]) * LANES


@njit(cache=True, nogil=True)
def connect(
    operands: Ints,
    outputs: Ints,
    starts_block: Bools,
    cell: Ints,
    reads: Ints,
    writes: Ints,
    latest: Ints,
) -> None:
    """Point each read of a memory at the output that last wrote its cell, if any did.

    `cell[trial, memory, position]` indexes `latest`. `reads` and `writes` have rows of (operand or
    output, memory, position), and `outputs` is where each trial's first one lies.
    """
    for t in range(len(operands)):
        if starts_block[t]:
            latest[:] = -1
        for k, memory, position in reads:
            if latest[cell[t, memory, position]] >= 0:
                operands[t, k] = latest[cell[t, memory, position]]
        for k, memory, position in writes:
            latest[cell[t, memory, position]] = outputs[t] + k * LANES
