"""Cut a model's equations into steps, and those into instructions.

A step's operands are symbols, values from across the actions, the largest parts that no parameter
reaches, and costly parts that several steps need. Each of these is then computed once.
"""

from collections import Counter
from functools import reduce
from numbers import Integral, Real
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from bayesrc.engine.codegen import Step
from bayesrc.engine.printing import is_costly
from bayesrc.engine.program import WHOLE_BLOCK, Op, Phase
from bayesrc.engine.scopes import kind_across
from bayesrc.engine.tracing import Equations
from bayesrc.errors import ModelError
from bayesrc.modeling import (
    FromTask,
    Memory,
    Model,
    PastChoices,
    PastRewards,
    PlannedAdvantage,
    RecentChoices,
    Setting,
    StateCount,
)
from bayesrc.modeling.inputs import Input
from bayesrc.modeling.model import declarations, name_of, rescalings, setting_value
from bayesrc.modeling.parameters import Declaration, Parameter


def _flat(symbols: dict[str, Any]) -> list[Any]:
    return [one for s in symbols.values() for one in (s if isinstance(s, tuple) else [s])]


class Builder:
    """Collects steps, instructions and routines. See `Program` for their layout."""

    def __init__(self, model: Model, equations: Equations) -> None:
        self.model, self.equations = model, equations
        derived = [name for name, _, _ in rescalings(model)]
        self.declared = {n: d for n, d in declarations(model).items() if n not in derived}
        self.parameters = {n: d for n, d in self.declared.items() if isinstance(d, Parameter)}
        self.memories = {n: d for n, d in self.declared.items() if isinstance(d, Memory)}
        self.inputs: dict[str, Declaration] = {
            name: of for name, of in self.declared.items() if isinstance(of, Input)
        }
        self.parameter_symbols = {name: equations.symbols[name] for name in self.parameters}
        own = {name: equations.symbols[name] for name in self.declared}
        self.symbols = {*_flat(own), equations.trial.reward, equations.trial.chosen}
        self.fitted = self._reached_by_parameters()
        self.kept = self._worth_keeping()
        self.plan: PlannedAdvantage | None = None
        self.steps: list[Step] = []
        self.step_of: dict[Any, int] = {}
        self.shared: list[Any] = []
        self.instructions: list[list[int]] = []
        self.routines: list[tuple[int, int, int, int, int]] = []
        self.numbers: list[float] = []
        self.windows: list[int] = []

    def routine(self, phase: Phase, target: int, result: Any, fold: int = -1) -> None:
        self._share(result)
        first = len(self.instructions)
        if phase == Phase.LOGIT:
            self._step(result, Op.LOGIT)
        else:
            self._value(result)
        self.routines.append((phase, target, first, len(self.instructions), fold))

    def _share(self, variable: Any) -> None:
        """Add the routines for what a variable needs from across the actions."""
        if variable in self.shared or variable.owner is None:
            return
        if (kind := kind_across(variable)) in (None, "offered"):
            for operand in variable.owner.inputs:
                self._share(operand)
            return
        operand = variable.owner.inputs[0]
        self._share(operand)
        if kind == "taken":
            self.routine(Phase.TAKEN, len(self.shared), operand)
        else:
            self.routine(Phase.FOLD, len(self.shared), operand, self._fold(kind))
        self.shared.append(variable)

    def _fold(self, kind: str | None) -> int:
        if kind not in self.step_of:
            self.step_of[kind] = len(self.steps)
            for size in 2, 3:
                inputs = [pt.dscalar() for _ in range(size)]
                result = reduce(pt.add if kind == "total" else pt.maximum, inputs)
                self.steps.append(
                    Step(inputs, result, [], [] if kind == "shift" else [*range(size)])
                )
        return self.step_of[kind]

    def _reached_by_parameters(self) -> set[Any]:
        """The symbols of the parameters, and of every memory that a parameter can influence."""
        symbols, equations = self.equations.symbols, self.equations
        reached = set(_flat(self.parameter_symbols))
        reached |= {symbols[n] for n, d in self.declared.items() if isinstance(d, PlannedAdvantage)}
        changes = [*equations.starts.items(), *equations.updates.items()]
        for _ in changes:
            reached |= {symbols[name] for name, new in changes if reached & {*ancestors([new])}}
        return reached

    def _worth_keeping(self) -> set[Any]:
        """What passes between actions, and each costly part that is used more than once."""
        roots = [self.equations.logit, *self.equations.updates.values()]
        variables = [variable for variable in ancestors(roots) if variable.owner]
        uses = Counter([*roots, *(operand for v in variables for operand in v.owner.inputs)])
        kept = {variable.owner.inputs[0] for variable in variables if kind_across(variable)}
        cuts = [*kept, *filter(kind_across, variables)]
        for variable in variables:
            own = set(ancestors([variable], cuts)) - set(cuts)
            if uses[variable] > 1 and any(map(is_costly, own)):
                kept.add(variable)
        return kept

    def varies(self, variable: Any) -> bool:
        return not self.fitted.isdisjoint(ancestors([variable]))

    @property
    def sums_what_varies(self) -> bool:
        """Whether the likelihood needs a sum over actions of something that a parameter reaches."""
        roots = [self.equations.logit, *self.equations.updates.values()]
        return any(
            kind_across(v) not in (None, "taken") and self.varies(v) for v in ancestors(roots)
        )

    def by_action(self, variable: Any) -> bool:
        """Whether a variable may differ between a trial's actions."""
        if (kind := kind_across(variable)) is not None:
            return kind == "offered"
        if variable.owner is not None:
            return any(map(self.by_action, variable.owner.inputs))
        declared = self.declared.get(str(variable.name).partition(" ")[0])
        if isinstance(declared, Memory):
            return "action" in declared.per
        alike = Parameter | Setting | FromTask | StateCount | None
        return variable is self.equations.trial.chosen or not isinstance(declared, alike)

    def _is_number(self, variable: Any) -> bool:
        return not any(v in self.symbols or kind_across(v) for v in ancestors([variable]))

    def _value(self, variable: Any) -> int:
        """Emit whatever gives a variable."""
        if kind_across(variable) == "offered":
            return self._emit(Op.OFFERED, 0, [self._value(variable.owner.inputs[0])])
        if kind_across(variable):
            return self._emit(Op.SHARED, self.shared.index(variable))
        if variable.owner is not None:
            return self._step(variable)
        return self._read(variable) if variable in self.symbols else self._number(variable.data)

    def _step(self, result: Any, op: Op = Op.STEP) -> int:
        inputs: list[Any] = []
        constant = not self.varies(result)

        def gather(variable: Any) -> None:
            if variable in inputs or self._is_number(variable):
                return
            stands_alone = variable in self.kept or not (constant or self.varies(variable))
            is_result = variable is result and op == Op.STEP
            if variable.owner is None or kind_across(variable) or (stands_alone and not is_result):
                inputs.append(variable)
            else:
                for operand in variable.owner.inputs:
                    gather(operand)

        gather(result)
        operands = [self._value(variable) for variable in inputs]
        if (result, op) not in self.step_of:
            kinds = [self.instructions[at][0] for at in operands]
            parameters = [k for k, kind in enumerate(kinds) if kind == Op.PARAMETER]
            fitted = [
                k
                for k, variable in enumerate(inputs)
                if self.varies(variable) and kind_across(variable) != "shift"
            ]
            self.step_of[result, op] = len(self.steps)
            self.steps.append(Step(inputs, result, parameters, fitted))
        return self._emit(op, self.step_of[result, op], operands)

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
                    limit = f" above {declaration.above:g}" if declaration.above > -np.inf else ""
                    raise ModelError(f"{name} must be a number{limit}, not {value!r}.")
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
        self.numbers.append(float(value))
        return self._emit(Op.NUMBER, len(self.numbers) - 1)

    def _emit(self, op: Op, argument: int = 0, operands: list[int] | None = None) -> int:
        self.instructions.append([int(op), argument, len(operands or ()), *(operands or ())])
        return len(self.instructions) - 1
