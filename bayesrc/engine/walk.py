"""The one pass over a subject's trials, which serves likelihood, prediction and simulation.

It runs a program's instructions on node numbers, not on values. A step applied to operands that
it has met before returns the node made then, so each distinct history is computed once. A step
whose result is known without the free parameters, such as the update of a value of 0 by a reward
of 0, gives a constant, which merges histories further.
"""

import numpy as np
from numba import njit

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.engine.interning import intern
from bayesrc.engine.native import bits_of, call
from bayesrc.engine.printing import PARTIAL
from bayesrc.engine.program import Op, Phase, Scope

# A node's key is (step, operands...), or one of these followed by a slot, by a number's bits, or
# by a slot and which curve of it.
SLOT, CONSTANT, CURVE = -1, -2, -3
UNAVAILABLE = _NOT_STARTED = -1
# `operands` begins with a table of one run, which `run_steps` reads, and then has the operands.
RUN_SIZE = 4

# The walk allocates nothing, and counting references to its arrays would be most of its cost.
uncounted = njit(cache=True, nogil=True, error_model="numpy", _nrt=False)


type Nodes = tuple[Ints, Floats, Ints, Ints, Ints]


@uncounted
def _leaf(nodes: Nodes, kind: int, first: int, second: int, number: float) -> int:
    """A constant, or a curve. Equal ones are one node."""
    keys, value, _, table, count = nodes
    for k in range(keys.shape[1]):
        keys[count[0], k] = kind if k == 0 else first if k == 1 else second if k == 2 else 0
    node = intern(keys, count[0], table)
    if node == count[0]:
        value[node] = number
        count[0] += 1
    return node


@uncounted
def _settled(nodes: Nodes, node: int) -> int:
    """The node itself while its value is unknown, and otherwise the constant of that value."""
    _, value, alias, _, _ = nodes
    if np.isnan(value[node]):
        return node
    if alias[node] < 0:
        alias[node] = _leaf(nodes, CONSTANT, bits_of(value[node]), 0, value[node])
    return alias[node]


@uncounted
def _apply(nodes: Nodes, run_steps: int, step: int, arity: int, operands: Ints) -> int:
    keys, value, alias, table, count = nodes
    keys[count[0], 0] = step
    for k in range(keys.shape[1] - 1):
        keys[count[0], 1 + k] = operands[RUN_SIZE + k] if k < arity else 0
    node = intern(keys, count[0], table)
    if node == count[0]:
        operands[0], operands[1], operands[2], operands[3] = step, node, 1, RUN_SIZE
        call(run_steps, (PARTIAL, operands, 1, operands, value, value))
        alias[node] = -1
        count[0] += 1
    return node


@uncounted
def _fold(nodes: Nodes, run_steps: int, step: int, parts: Ints, size: int, operands: Ints) -> int:
    """Join some nodes. They are sorted first, so that any order of the actions gives one node."""
    for i in range(1, size):
        while i and parts[i - 1] > parts[i]:
            parts[i - 1], parts[i] = parts[i], parts[i - 1]
            i -= 1
    node = parts[0]
    for i in range(1, size, 2):
        last = min(i + 1, size - 1)
        operands[RUN_SIZE], operands[RUN_SIZE + 1] = node, parts[i]
        operands[RUN_SIZE + 2] = parts[last]
        node = _settled(nodes, _apply(nodes, run_steps, step + last - i, 2 + last - i, operands))
    return node


@uncounted
def walk(
    run_steps: int,
    program: tuple[Ints, Ints, Ints, Floats, Ints],
    design: tuple[Ints, Ints, Ints, Ints, Ints, Floats, Floats, Ints],
    choices: tuple[Ints, Floats, Bools],
    chance: tuple[Floats, Floats],
    appearance: Ints,
    nodes: Nodes,
    scratch: tuple[Ints, Ints, Ints, Ints, Ints, Ints, Ints],
    logit: Ints,
    watched: Ints,
) -> bool:
    """Fill `logit[trial, action]` with nodes, and return whether there was room for them.

    The first nodes are the parameters' slots. If `chance` holds a uniform draw and a row of
    outcomes for each trial, choices are simulated and overwrite `choices`. If arms are shown one at
    a time, in the order of their `appearance`, the offers follow them too.
    `watched[trial, what,
    action]` is filled unless it is empty.
    """
    instructions, routines, memories, numbers, windows = program
    block, state, n_states, last_visit, slot, inputs, planned, curve = design
    action, reward, available = choices
    uniform, outcome = chance
    cells, pending, recent, result, operands, parts, shared = scratch
    n_actions, start, sweeps = logit.shape[1], 0, False
    for memory in range(len(memories)):
        sweeps |= memories[memory, 2] == Scope.EVERY_CELL

    for t in range(len(block)):
        most = 2 * n_actions * (len(instructions) + len(routines)) * (n_states[t] if sweeps else 1)
        if nodes[4][0] + most >= len(nodes[0]):
            return False
        if t == 0 or block[t] != block[start]:
            start = t
            for memory in range(len(cells)):
                for row in range(n_states[t]):
                    cells[memory, row, 0] = _NOT_STARTED
        _count_recent(recent, windows, action, start, t)
        if len(appearance):
            _offer_one_new(available, appearance, action, last_visit, t)
        if action[t] < 0:
            continue

        first_row, end_row = (0, n_states[t]) if sweeps else (state[t], state[t] + 1)
        for r in range(len(routines)):
            phase, target = routines[r, 0], routines[r, 1]
            if phase == Phase.WATCH and not len(watched):
                continue
            scope = memories[target, 2] if phase == Phase.LEARN else Scope.EVERY_ACTION.value
            low, high = 0, n_actions
            if phase == Phase.TAKEN or scope == Scope.CHOSEN_ACTION:
                low, high = action[t], action[t] + 1
            wide = scope == Scope.EVERY_CELL or (phase == Phase.START and memories[target, 3] > 0)
            n_parts = 0
            for row in range(first_row if wide else state[t], end_row if wide else state[t] + 1):
                # A cell starts when first needed, under the condition of that trial.
                if phase == Phase.START and cells[target, row * memories[target, 0], 0] >= 0:
                    continue
                for a in range(low, high):
                    if (phase == Phase.LOGIT or phase == Phase.FOLD) and not available[t, a]:
                        continue
                    node = 0
                    for i in range(routines[r, 2], routines[r, 3]):
                        op, argument, number = instructions[i, 0], instructions[i, 1], 0.0
                        node = -1
                        if op == Op.MEMORY:
                            node = cells[
                                argument, row * memories[argument, 0], a * memories[argument, 1]
                            ]
                        elif op <= Op.STEP:
                            for k in range(instructions[i, 2]):
                                operands[RUN_SIZE + k] = result[instructions[i, 3 + k]]
                            node = _apply(nodes, run_steps, argument, instructions[i, 2], operands)
                            node = node if op == Op.LOGIT else _settled(nodes, node)
                        elif op == Op.PARAMETER:
                            node = _settled(nodes, np.int64(slot[argument, t]))
                        elif op == Op.SHARED:
                            node = shared[argument]
                        elif op == Op.OFFERED:
                            node = result[instructions[i, 3]] if available[t, a] else -1
                        elif op == Op.PLANNED and curve[t, a] >= 0:
                            node = _leaf(
                                nodes,
                                CURVE,
                                np.int64(slot[argument, t]),
                                np.int64(curve[t, a]),
                                np.nan,
                            )
                        elif op == Op.PLANNED:
                            number = planned[t, a]
                        elif op == Op.NUMBER:
                            number = numbers[argument]
                        elif op == Op.RECENT:
                            number = recent[argument, a]
                        elif op == Op.INPUT:
                            number = inputs[argument, t, a]
                        elif op == Op.REWARD:
                            number = reward[t]
                        elif op == Op.CHOSEN:
                            number = 1.0 * (a == action[t] and row == state[t])
                        elif op == Op.PAST_CHOICE:
                            number = 1.0 * (t - argument >= start and action[t - argument] == a)
                        else:
                            visit = t
                            for _ in range(argument):
                                visit = last_visit[visit] if visit >= 0 else -1
                            number = reward[visit] if visit >= 0 and action[visit] == a else 0.0
                        if node < 0:
                            node = _leaf(nodes, CONSTANT, bits_of(number), 0, number)
                        result[i] = node

                    if phase == Phase.LOGIT:
                        logit[t, a] = node
                    elif phase == Phase.LEARN:
                        pending[target, row, a] = node
                    elif phase == Phase.START:
                        cells[target, row * memories[target, 0], a] = node
                    elif phase == Phase.WATCH:
                        watched[t, target, a] = node
                    else:
                        parts[n_parts] = node
                        n_parts += 1

            if n_parts:
                shared[target] = _fold(nodes, run_steps, routines[r, 4], parts, n_parts, operands)
            if phase == Phase.LOGIT and len(uniform):
                action[t] = _draw(nodes[1], logit, t, uniform[t])
                reward[t] = outcome[t, action[t]]
        _land(pending, cells, memories, first_row, end_row)
    return True


@uncounted
def _land(pending: Ints, cells: Ints, memories: Ints, first_row: int, end_row: int) -> None:
    """Updates land together, so that each one reads the memories as they were at the choice."""
    for memory in range(len(memories)):
        for row in range(first_row, end_row):
            for a in range(pending.shape[2]):
                node = pending[memory, row, a]
                if node >= 0:
                    cells[memory, row * memories[memory, 0], a * memories[memory, 1]] = node
                    pending[memory, row, a] = -1


@uncounted
def _count_recent(recent: Ints, windows: Ints, action: Ints, start: int, t: int) -> None:
    for w in range(len(windows)):
        if t == start:
            for a in range(recent.shape[1]):
                recent[w, a] = 0
            continue
        if action[t - 1] >= 0:
            recent[w, action[t - 1]] += 1
        if t - 1 - windows[w] >= start and action[t - 1 - windows[w]] >= 0:
            recent[w, action[t - 1 - windows[w]]] -= 1


@uncounted
def _offer_one_new(
    available: Bools, appearance: Ints, action: Ints, last_visit: Ints, t: int
) -> None:
    """Arms appear in order, so one more is on offer once the newest has been tried."""
    shown, visit = 1, last_visit[t]
    while visit >= 0:
        shown, visit = (
            max(shown, appearance[t, action[visit]] + 2 if action[visit] >= 0 else 1),
            last_visit[visit],
        )
    for a in range(available.shape[1]):
        available[t, a] = appearance[t, a] < shown


@uncounted
def _draw(value: Floats, logit: Ints, t: int, uniform: float) -> int:
    """The action at this quantile of the softmax over the available ones."""
    top = -np.inf
    for a in range(logit.shape[1]):
        if logit[t, a] != UNAVAILABLE and value[logit[t, a]] > top:
            top = value[logit[t, a]]
    total, chosen = 0.0, 0
    for a in range(logit.shape[1]):
        if logit[t, a] != UNAVAILABLE:
            total += np.exp(value[logit[t, a]] - top)
    remaining = uniform * total
    for a in range(logit.shape[1]):
        if logit[t, a] != UNAVAILABLE and not remaining < 0:
            chosen = a
            remaining -= np.exp(value[logit[t, a]] - top)
    return chosen
