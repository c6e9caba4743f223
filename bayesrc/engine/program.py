"""A model's equations as instructions for the walk over trials."""

from dataclasses import dataclass
from enum import IntEnum

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.modeling import PlannedAdvantage
from bayesrc.modeling.parameters import Declaration, Parameter

WHOLE_BLOCK = 2**31 - 1


class Op(IntEnum):
    """What an instruction yields. Its argument says which parameter, memory, step, ..."""

    MEMORY = 0
    LOGIT = 1  # a step that stays one even if constant, so that the logits lie side by side
    STEP = 2
    PARAMETER = 3
    NUMBER = 4
    RECENT = 5
    INPUT = 6
    REWARD = 7
    CHOSEN = 8
    PAST_CHOICE = 9
    PAST_REWARD = 10
    PLANNED = 11
    SHARED = 12  # what an earlier routine of this trial found across the actions
    OFFERED = 13


class Phase(IntEnum):
    """What a routine is for, which decides the cells that it runs on."""

    START = 0
    FOLD = 1
    TAKEN = 2
    LOGIT = 3
    LEARN = 4
    WATCH = 5


class Scope(IntEnum):
    """The cells that a memory's update moves."""

    CHOSEN_ACTION = 0
    EVERY_ACTION = 1
    EVERY_CELL = 2


@dataclass(frozen=True)
class LaneStep:
    """The step for a whole trial (see `lanes`), which stores `size` values for each.

    Attributes
    ----------
    number, copy
        Its number, and that of a step that copies its operand.
    reads
        A row for each operand: what is watched, and the action's position.
    memory_reads, writes
        Rows of (operand or output, memory, position).
    """

    number: int
    copy: int
    size: int
    reads: Ints
    memory_reads: Ints
    writes: Ints


@dataclass(frozen=True)
class Program:
    """Everything that the engine needs to know about a model. Make one with `compile_program`.

    Attributes
    ----------
    lags
        For each parameter that has lags, how many. PARAMETER counts each lag as a parameter.
    inputs, plan
        What the instructions INPUT and PLANNED refer to.
    watched
        The memories and latents that WATCH routines record, and whether each differs by action.
    idle
        Parameters that nothing reads, and latents that nothing assigns.
    read_when_not_offered
        The names that an update reads for actions that may not be on offer.
    normalised
        Whether the logits are log-probabilities, so that a likelihood needs only the chosen one.
    source
        The steps and their derivatives, as code for numba. Fixing a parameter or changing a
        prior or a setting leaves it the same, so such models share one compiled function.
    instructions
        Rows of (op, argument, number of operands, operands...). An operand is an earlier row.
    routines
        Rows of (phase, target, first instruction, end, step). The last instruction is the result.
        The target is a memory, a shared value or a watched one. A FOLD joins two actions' results
        by its step, and three by the next.
    memories
        Rows of (per state, per action, scope, whether all states start together).
    numbers, windows
        What the instructions NUMBER and RECENT refer to.
    arity, is_parameter
        For each step, how many operands it has, and which of them are parameters.
    stage
        For each step, a number above those of the steps that it needs, unless they need it too.
    lanes
        How to run whole trials instead, if that is faster. It watches more than `watched`.
    """

    parameters: dict[str, Parameter]
    lags: dict[str, int]
    inputs: dict[str, Declaration]
    plan: PlannedAdvantage | None
    watched: dict[str, bool]
    idle: list[str]
    read_when_not_offered: set[str]
    normalised: bool
    source: str
    instructions: Ints
    routines: Ints
    memories: Ints
    numbers: Floats
    windows: Ints
    arity: Ints
    is_parameter: Bools
    stage: Ints
    lanes: LaneStep | None

    @property
    def n_watched(self) -> int:
        return int((self.routines[:, 0] == Phase.WATCH).sum())

    def uses(self, op: Op) -> bool:
        return bool((self.instructions[:, 0] == op).any())

    def argument_of(self, op: Op) -> int:
        return int(self.instructions[self.instructions[:, 0] == op][0, 1])
