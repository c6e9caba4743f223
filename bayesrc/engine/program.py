"""A model's equations, cut into steps and laid out as instructions for the walk over trials."""

from dataclasses import dataclass
from enum import IntEnum
from numbers import Integral, Real
from typing import Any

import numpy as np
from pytensor.graph.traversal import ancestors

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.engine.codegen import Step, steps_source
from bayesrc.engine.tracing import Equations, trace
from bayesrc.errors import ModelError
from bayesrc.modeling import (
    ExpectedReward,
    Memory,
    Model,
    OutcomeCount,
    PastChoices,
    PastRewards,
    PlannedAdvantage,
    RecentChoices,
    Setting,
)
from bayesrc.modeling.model import declarations, name_of, rescalings, setting_value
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


class Phase(IntEnum):
    """When in a trial a routine runs."""

    START = 0
    LOGIT = 1
    LEARN = 2


@dataclass(frozen=True)
class Program:
    """Everything that the engine needs to know about a model.

    Attributes
    ----------
    lags
        For each parameter that has lags, how many. PARAMETER counts each lag as a parameter.
    inputs, plan
        What the instructions INPUT and PLANNED refer to.
    source
        The steps and their derivatives, as code for numba. Fixing a parameter or changing a
        prior or a setting leaves it the same, so such models share one compiled function.
    instructions
        Rows of (op, argument, number of operands, operands...). An operand is an earlier row.
    routines
        Rows of (phase, memory, first instruction, end). The last instruction is the result.
    memories
        Rows of (per state, per action, updates every action).
    numbers, windows
        What the instructions NUMBER and RECENT refer to.
    arity, is_parameter
        For each step, how many operands it has, and which of them are parameters.
    """

    parameters: dict[str, Parameter]
    lags: dict[str, int]
    inputs: dict[str, Declaration]
    plan: PlannedAdvantage | None
    source: str
    instructions: Ints
    routines: Ints
    memories: Ints
    numbers: Floats
    windows: Ints
    arity: Ints
    is_parameter: Bools

    def uses(self, op: Op) -> bool:
        return bool((self.instructions[:, 0] == op).any())

    def argument_of(self, op: Op) -> int:
        return int(self.instructions[self.instructions[:, 0] == op][0, 1])


def compile_program(model: Model) -> Program:
    """Trace the model and lay out its routines in the order in which a trial runs them."""
    if not isinstance(model, Model):
        hint = f" Call it: {model.__name__}()." if isinstance(model, type) else ""
        raise ModelError(f"Expected a model, such as DeltaRule(), not {model!r}.{hint}")
    equations = trace(model)
    builder = _Builder(model, equations)
    for index, memory in enumerate(builder.memories.values()):
        builder.routine(Phase.START, index, memory.initial)
    builder.routine(Phase.LOGIT, -1, equations.logit)
    for index, name in enumerate(builder.memories):
        if name in equations.updates:
            builder.routine(Phase.LEARN, index, equations.updates[name])
    # At least two operands wide, since a node's key must have room for a curve.
    width = max(5, *map(len, builder.instructions))
    memories = [
        ("state" in memory.per, "action" in memory.per, memory.updates == "every action")
        for memory in builder.memories.values()
    ]
    return Program(
        parameters=builder.parameters,
        lags={n: len(s) for n, s in builder.parameter_symbols.items() if isinstance(s, tuple)},
        inputs=builder.inputs,
        plan=builder.plan,
        source=steps_source(builder.steps, type(model).__name__),
        instructions=np.array([row + [0] * (width - len(row)) for row in builder.instructions]),
        routines=np.array(builder.routines, dtype=np.int64),
        memories=np.array(memories, dtype=np.int64).reshape(-1, 3),
        numbers=np.array(builder.numbers, dtype=np.float64),
        windows=np.array(builder.windows, dtype=np.int64),
        arity=np.array([len(step.inputs) for step in builder.steps]),
        is_parameter=np.array(
            [np.isin(range(width - 3), step.parameters) for step in builder.steps]
        ),
    )


def _flat(symbols: dict[str, Any]) -> list[Any]:
    return [one for s in symbols.values() for one in (s if isinstance(s, tuple) else [s])]


class _Builder:
    def __init__(self, model: Model, equations: Equations) -> None:
        self.model, self.equations = model, equations
        derived = [name for name, _, _ in rescalings(model)]
        self.declared = {n: d for n, d in declarations(model).items() if n not in derived}
        self.inputs: dict[str, Declaration] = {
            n: d for n, d in self.declared.items() if isinstance(d, ExpectedReward | OutcomeCount)
        }
        self.plan: PlannedAdvantage | None = None
        self.parameters = {n: d for n, d in self.declared.items() if isinstance(d, Parameter)}
        self.memories = {n: d for n, d in self.declared.items() if isinstance(d, Memory)}
        self.parameter_symbols = {name: equations.symbols[name] for name in self.parameters}
        own = {name: equations.symbols[name] for name in self.declared}
        self.symbols = {*_flat(own), equations.trial.reward, equations.trial.chosen}
        self.fitted = self._reached_by_parameters()
        self.steps: list[Step] = []
        self.instructions: list[list[int]] = []
        self.routines: list[tuple[int, int, int, int]] = []
        self.numbers: list[float] = []
        self.windows: list[int] = []

    def routine(self, phase: Phase, memory: int, result: Any) -> None:
        first = len(self.instructions)
        if isinstance(result, Real):
            self._number(float(result))
        elif isinstance(result, Parameter | Setting):
            if isinstance(symbol := self.equations.symbols[name_of(self.model, result)], tuple):
                raise ModelError("A memory cannot start at a parameter that has lags.")
            self._read(symbol)
        else:
            self._step(result, Op.LOGIT if phase == Phase.LOGIT else Op.STEP)
        self.routines.append((phase, memory, first, len(self.instructions)))

    def _reached_by_parameters(self) -> set[Any]:
        """The symbols of the parameters, and of every memory that a parameter can influence."""
        symbols, updates = self.equations.symbols, self.equations.updates
        reached = set(_flat(self.parameter_symbols))
        reached |= {symbols[n] for n, d in self.declared.items() if isinstance(d, PlannedAdvantage)}
        reached |= {
            symbols[n] for n, m in self.memories.items() if isinstance(m.initial, Parameter)
        }
        for _ in updates:
            reached |= {symbols[n] for n, new in updates.items() if reached & {*ancestors([new])}}
        return reached

    def _varies(self, variable: Any) -> bool:
        return not self.fitted.isdisjoint(ancestors([variable]))

    def _step(self, result: Any, op: Op = Op.STEP) -> int:
        """Emit a step. Its operands are symbols, and the largest parts that are constant."""
        inputs: list[Any] = []
        constant = not self._varies(result)

        def gather(variable: Any) -> None:
            if variable in inputs or self.symbols.isdisjoint(ancestors([variable])):
                return
            if variable.owner is None or not (constant or self._varies(variable)):
                inputs.append(variable)
            else:
                for operand in variable.owner.inputs:
                    gather(operand)

        gather(result)
        operands = [
            self._read(variable) if variable.owner is None else self._step(variable)
            for variable in inputs
        ]
        parameters = [
            k for k, at in enumerate(operands) if self.instructions[at][0] == Op.PARAMETER
        ]
        fitted = [k for k, variable in enumerate(inputs) if self._varies(variable)]
        self.steps.append(Step(inputs, result, parameters, fitted))
        return self._emit(op, len(self.steps) - 1, operands)

    def _read(self, symbol: Any) -> int:
        name, _, lag = symbol.name.partition(" ")
        if name in ("trial.reward", "trial.chosen"):
            return self._emit(Op.REWARD if name == "trial.reward" else Op.CHOSEN)
        match declaration := self.declared[name]:
            case Parameter():
                return self._emit(Op.PARAMETER, _flat(self.parameter_symbols).index(symbol))
            case Memory():
                return self._emit(Op.MEMORY, list(self.memories).index(name))
            case Setting():
                value = setting_value(self.model, declaration)
                if not isinstance(value, Real) or not declaration.above < float(value) < np.inf:
                    raise ModelError(
                        f"{name} must be a number above {declaration.above:g}, not {value!r}."
                    )
                return self._number(float(value))
            case RecentChoices():
                self.windows.append(self._window(declaration.window))
                return self._emit(Op.RECENT, len(self.windows) - 1)
            case PastChoices():
                return self._emit(Op.PAST_CHOICE, int(lag) + 1)
            case PastRewards():
                return self._emit(Op.PAST_REWARD, int(lag) + 1)
            case PlannedAdvantage():
                if self.plan not in (None, declaration):
                    raise ModelError("A model can have only one PlannedAdvantage.")
                self.plan = declaration
                alpha = self.equations.symbols[name_of(self.model, declaration.alpha)]
                return self._emit(Op.PLANNED, _flat(self.parameter_symbols).index(alpha))
        return self._emit(Op.INPUT, list(self.inputs).index(name))

    def _window(self, window: Any) -> int:
        window = setting_value(self.model, window)
        if isinstance(window, str) and window == "all":
            return WHOLE_BLOCK
        if not isinstance(window, Integral) or int(window) < 1:
            raise ModelError(f"A window is a number of trials from 1 up, or 'all', not {window!r}.")
        return min(int(window), WHOLE_BLOCK)

    def _number(self, value: float) -> int:
        self.numbers.append(value)
        return self._emit(Op.NUMBER, len(self.numbers) - 1)

    def _emit(self, op: Op, argument: int = 0, operands: list[int] | None = None) -> int:
        self.instructions.append([int(op), argument, len(operands or ()), *(operands or ())])
        return len(self.instructions) - 1
