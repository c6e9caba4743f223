"""The one pass over a subject's trials, which serves likelihood, prediction and simulation.

It runs a program's instructions on node numbers, not on values. A step applied to operands that
it has met before returns the node made then, so each distinct history is computed once. A step
whose result is known without the free parameters, such as the update of a value of 0 by a reward
of 0, gives a constant, which merges histories further.
"""

import numpy as np
from numba import njit

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.engine.codegen import PARTIAL
from bayesrc.engine.native import bits_of, call
from bayesrc.engine.program import Op, Phase

# A node's key is (step, operands...), or one of these followed by a slot, by a number's bits, or
# by a slot and which curve of it.
SLOT, CONSTANT, CURVE = -1, -2, -3
UNAVAILABLE = _NOT_STARTED = -1


@njit(cache=True, nogil=True, inline="always")
def intern(keys: Ints, count: int, table: Ints) -> int:
    """Find the row that equals `keys[count]` among those before it, else record it as new."""
    mixed = np.uint64(0)
    for column in range(keys.shape[1]):
        mixed = (mixed ^ np.uint64(keys[count, column])) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    mask = len(table) - 1
    bucket = np.int64(mixed) & mask
    while table[bucket]:
        row = table[bucket] - 1
        same = True
        for column in range(keys.shape[1]):
            same &= keys[row, column] == keys[count, column]
        if same:
            return row
        bucket = (bucket + 1) & mask
    table[bucket] = count + 1
    return count


@njit(cache=True, nogil=True, error_model="numpy")
def walk(
    run_steps: int,
    program: tuple[Ints, Ints, Ints, Floats, Ints],
    design: tuple[Ints, Ints, Ints, Ints, Floats, Floats, Ints],
    choices: tuple[Ints, Floats, Bools],
    chance: tuple[Floats, Floats],
    shows_one_new: bool,
    nodes: tuple[Ints, Floats, Ints, Ints],
    scratch: tuple[Ints, Ints, Ints, Ints, Ints],
    count: int,
    logit: Ints,
) -> int:
    """Fill `logit[trial, action]` with nodes, and return how many there are, or -1 if out of room.

    The first `count` nodes are the parameters' slots. If `chance` holds a uniform draw and a row
    of outcomes for each trial, choices are simulated and overwrite `choices`. If the task
    `shows_one_new` arm beside those tried, the offers follow them too.
    """
    instructions, routines, memories, numbers, windows = program
    block, state, last_visit, slot, inputs, planned, curve = design
    action, reward, available = choices
    uniform, outcome = chance
    keys, value, alias, table = nodes
    cells, pending, recent, result, operands = scratch
    n_actions = logit.shape[1]
    start = 0

    for t in range(len(block)):
        if count + 2 * n_actions * len(instructions) >= len(keys):
            return -1
        if t == 0 or block[t] != block[start]:
            start = t
            for memory in range(len(cells)):
                for row in range(cells.shape[1]):
                    cells[memory, row, 0] = _NOT_STARTED
        for w in range(len(windows)):
            if t == start:
                for a in range(n_actions):
                    recent[w, a] = 0
                continue
            if action[t - 1] >= 0:
                recent[w, action[t - 1]] += 1
            if t - 1 - windows[w] >= start and action[t - 1 - windows[w]] >= 0:
                recent[w, action[t - 1 - windows[w]]] -= 1

        if shows_one_new:
            _offer_one_new(available, action, last_visit, t)
        if action[t] < 0:
            continue

        for r in range(len(routines)):
            phase, memory = routines[r, 0], routines[r, 1]
            low, high = 0, n_actions
            if phase == Phase.START:
                # A cell starts when first needed, under the condition of that trial.
                high = int(cells[memory, state[t] * memories[memory, 0], 0] == _NOT_STARTED)
            elif phase == Phase.LEARN and not memories[memory, 2]:
                low, high = action[t], action[t] + 1

            for a in range(low, high):
                if phase == Phase.LOGIT and not available[t, a]:
                    continue
                node = 0
                for i in range(routines[r, 2], routines[r, 3]):
                    op, argument = instructions[i, 0], instructions[i, 1]
                    number = 0.0
                    if op == Op.MEMORY:
                        row, column = state[t] * memories[argument, 0], a * memories[argument, 1]
                        result[i] = node = cells[argument, row, column]
                        continue
                    if op == Op.PLANNED and curve[t, a] >= 0:
                        for k in range(3, keys.shape[1]):
                            keys[count, k] = 0
                        keys[count, 0], keys[count, 1] = CURVE, slot[argument, t]
                        keys[count, 2] = curve[t, a]
                        result[i] = node = intern(keys, count, table)
                        if node == count:
                            value[node] = np.nan
                            count += 1
                        continue
                    if op <= Op.STEP:
                        keys[count, 0] = argument
                        for k in range(keys.shape[1] - 1):
                            used = k < instructions[i, 2]
                            operands[k] = result[instructions[i, 3 + k]] if used else 0
                            keys[count, 1 + k] = operands[k]
                        node = intern(keys, count, table)
                        if node == count:
                            call(run_steps, (argument, PARTIAL, operands, 0, node, 1, value, value))
                            alias[node] = -1
                            count += 1
                        number = value[node]
                    elif op == Op.PARAMETER:
                        node = slot[argument, t]
                        number = value[node]
                    elif op == Op.NUMBER:
                        number = numbers[argument]
                    elif op == Op.RECENT:
                        number = recent[argument, a]
                    elif op == Op.INPUT:
                        number = inputs[argument, t, a]
                    elif op == Op.PLANNED:
                        number = planned[t, a]
                    elif op == Op.REWARD:
                        number = reward[t]
                    elif op == Op.CHOSEN:
                        number = 1.0 * (a == action[t])
                    elif op == Op.PAST_CHOICE:
                        number = 1.0 * (t - argument >= start and action[t - argument] == a)
                    else:
                        visit = t
                        for _ in range(argument):
                            visit = last_visit[visit] if visit >= 0 else -1
                        number = reward[visit] if visit >= 0 and action[visit] == a else 0.0

                    # Whatever is known becomes a constant, and equal constants are one node.
                    reusable = op == Op.STEP or op == Op.PARAMETER
                    if op == Op.LOGIT or (reusable and np.isnan(number)):
                        pass
                    elif reusable and alias[node] >= 0:
                        node = alias[node]
                    else:
                        keys[count, 0], keys[count, 1] = CONSTANT, bits_of(number)
                        for k in range(2, keys.shape[1]):
                            keys[count, k] = 0
                        constant = intern(keys, count, table)
                        if constant == count:
                            value[count] = number
                            count += 1
                        if reusable:
                            alias[node] = constant
                        node = constant
                    result[i] = node

                if phase == Phase.LOGIT:
                    logit[t, a] = node
                elif phase == Phase.LEARN:
                    pending[memory, a] = node
                else:
                    for column in range(n_actions):
                        cells[memory, state[t] * memories[memory, 0], column] = node

            if phase == Phase.LOGIT and len(uniform):
                action[t] = _draw(value, logit, t, uniform[t])
                reward[t] = outcome[t, action[t]]

        # Updates land together, so that each one reads the memories as they were at the choice.
        for memory in range(len(memories)):
            for a in range(n_actions):
                if pending[memory, a] >= 0:
                    row, column = state[t] * memories[memory, 0], a * memories[memory, 1]
                    cells[memory, row, column] = pending[memory, a]
                    pending[memory, a] = -1
    return count


@njit(cache=True, nogil=True)
def _offer_one_new(available: Bools, action: Ints, last_visit: Ints, t: int) -> None:
    """Arms appear in order, so one more is on offer once the newest has been tried."""
    shown, visit = 1, last_visit[t]
    while visit >= 0:
        shown, visit = max(shown, action[visit] + 2), last_visit[visit]
    for a in range(available.shape[1]):
        available[t, a] = a < shown


@njit(cache=True, nogil=True, error_model="numpy")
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
