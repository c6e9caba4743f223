"""Run the walk for one subject."""

from dataclasses import dataclass

import numpy as np

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.curves import Curves
from bayesrc.engine.program import Op
from bayesrc.engine.walk import RUN_SIZE, SLOT, UNAVAILABLE, walk
from bayesrc.trials.games import appearance

type Choices = tuple[Ints, Floats, Bools]
type Chance = tuple[Floats, Floats]


@dataclass(frozen=True)
class History:
    """A subject's distinct nodes, with their values, and what happened on each trial.

    `logit` has shape (trial, action), and holds a node or, if nothing is scored, `UNAVAILABLE`.
    `watched` has shape (trial, what, action), or is empty.
    """

    keys: Ints
    value: Floats
    logit: Ints
    action: Ints
    reward: Floats
    available: Bools
    curves: Curves | None
    watched: Ints

    def logits(self) -> Floats:
        """Shape (trial, action), with -inf for what was unavailable or missed."""
        return np.where(self.logit == UNAVAILABLE, -np.inf, self.value[self.logit])


def replay(
    bound: BoundModel,
    subject: int,
    values: Floats,
    chance: Chance | None = None,
    watch: bool = False,
) -> History:
    """Follow a subject's choices at these values of the slots or, given `chance`, draw new ones.

    A value may be NaN, for unknown. `chance` holds a uniform draw for each trial, and what
    each action would pay on it.
    """
    trials = bound.trials
    rows = trials.rows_of(subject)
    everything = np.ones((rows.stop - rows.start, len(trials.task.actions)), bool)
    available = everything if trials.available is None else trials.available[rows]
    choices = trials.action[rows], trials.reward[rows], available
    while True:
        history = _walk(bound, rows, values, choices, chance, watch)
        # Plans are made beforehand, for whole arrays. So a simulation replans for what it drew,
        # with the same luck, until nothing changes. Each pass settles at least one more trial.
        played = history.action, history.reward, history.available
        if bound.planner is None or all(map(_same, choices, played)):
            return history
        choices = played


def _same(before: np.ndarray, after: np.ndarray) -> bool:
    return np.array_equal(before, after, equal_nan=True)


def _walk(
    bound: BoundModel,
    rows: slice,
    values: Floats,
    choices: Choices,
    chance: Chance | None,
    watch: bool,
) -> History:
    trials, program = bound.trials, bound.program
    n_trials, n_actions = choices[2].shape
    n_slots, n_memories = len(values), len(program.memories)
    slots, curves = bound.slots_by_trial(rows), None
    planned = np.empty((0, 0))
    curve: Ints = np.empty((0, 0), np.int32)
    if bound.planner is not None:
        alpha = values[slots[program.argument_of(Op.PLANNED)]]
        planned, curve = bound.planner.exact(rows, choices, alpha), np.full(choices[2].shape, -1)
        if (unknown := np.isnan(alpha) & (choices[0] >= 0)).any():
            curves = bound.planner.curves(rows, choices, unknown)
            curve = curves.index

    state, n_states = (of[rows] for of in trials.states_within_blocks)
    cells = n_memories, n_states.max(), n_actions
    design = (
        trials.block[rows].astype(np.int32),
        state,
        n_states,
        _last_visits(trials.block[rows], trials.state[rows])
        if program.uses(Op.PAST_REWARD) or trials.task.visible == "one_new"
        else np.empty(0, np.int32),
        slots,
        bound.inputs_on(rows),
        planned,
        curve.astype(np.int32),
    )
    one_new = chance is not None and trials.task.visible == "one_new"
    order = appearance(trials, rows) if one_new else np.empty((0, 0), np.int32)
    code = (
        program.instructions,
        program.routines,
        program.memories,
        program.numbers,
        program.windows,
    )
    width = 1 + program.is_parameter.shape[1]

    # Most histories merge, so start with room for one node a trial and widen it when need be.
    room = 1 << (n_trials + n_slots + 4 * n_actions * len(program.instructions)).bit_length()
    while True:
        played = choices[0].astype(np.int32), choices[1].copy(), choices[2].copy()
        keys, value = np.empty((room, width), np.int64), np.empty(room)
        alias = np.empty(room, np.int32)
        keys[:n_slots], value[:n_slots], alias[:n_slots] = SLOT, values, -1
        logit = np.full((n_trials, n_actions), UNAVAILABLE, np.int32)
        watched = np.zeros((n_trials * watch, program.n_watched, n_actions), np.int32)
        count = np.array([n_slots])
        if walk(
            bound.run_steps,
            code,
            design,
            played,
            chance or (np.empty(0), np.empty((0, 0))),
            order,
            (keys, value, alias, np.zeros(2 * room, np.int32), count),
            (
                np.empty(cells, np.int32),
                np.full(cells, -1, np.int32),
                np.empty((len(program.windows), n_actions), np.int32),
                np.empty(len(program.instructions), np.int32),
                np.empty(RUN_SIZE + width, np.int32),
                np.empty(n_actions, np.int32),
                np.empty(len(program.routines), np.int32),
            ),
            logit,
            watched,
        ):
            return History(keys[: count[0]], value[: count[0]], logit, *played, curves, watched)
        room *= 4


def _last_visits(block: Ints, state: Ints) -> Ints:
    """For each trial, the block's previous one in the same state, or -1."""
    order = np.lexsort((state, block))
    same = (np.diff(block[order]) == 0) & (np.diff(state[order]) == 0)
    last = np.full(len(block), -1, np.int32)
    last[order[1:][same]] = order[:-1][same]
    return last
