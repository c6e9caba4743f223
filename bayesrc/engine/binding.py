"""A model bound to trials: each parameter's slots, and what is fixed or believed about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.checkpoints import digest
from bayesrc.engine.codegen import compiled
from bayesrc.engine.compiler import compile_program
from bayesrc.engine.inputs import read_input
from bayesrc.engine.planned import Planner
from bayesrc.engine.priors import Prior, custom_prior, default_prior
from bayesrc.engine.program import Op, Program
from bayesrc.errors import ModelError
from bayesrc.modeling import By, Feedback, Model
from bayesrc.modeling.model import chosen_options, declarations, setting_value, with_terms
from bayesrc.modeling.parameters import Parameter, Setting
from bayesrc.trials.labels import as_list, dimension_name
from bayesrc.trials.payoffs import Payoffs
from bayesrc.trials.structure import Trials


@dataclass(frozen=True)
class Slot:
    """One number of a subject's: a parameter, or one of its lags or levels."""

    parameter: str
    name: str
    fixed: float | None
    prior: Prior
    default_prior: Prior


@dataclass(frozen=True)
class Layout:
    """Where a parameter's slots are: lag by lag and, within each, level by level.

    `axes` has the labels of the lags, then of the condition, for whichever of them it has.
    `codes` is each trial's level of the condition.
    """

    slots: slice
    axes: dict[str, pd.Index]
    n_lags: int
    codes: Ints | None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    @property
    def by_lag(self) -> Ints:
        """The slots, with shape (lag, level)."""
        return np.arange(self.slots.start, self.slots.stop).reshape(self.n_lags, -1)


@dataclass(frozen=True, eq=False)
class BoundModel:
    """What every use of a model on some trials starts from. Make one with `bind`."""

    model: Model
    trials: Trials
    program: Program
    slots: list[Slot]
    layouts: dict[str, Layout]
    inputs: list[Payoffs]
    planner: Planner | None

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached, since an address means nothing in another process."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def run_steps(self) -> int:
        """The address of the model's compiled steps."""
        return compiled(self.program.source).address

    @cached_property
    def fingerprint(self) -> str | None:
        """A hash of the equations, settings, priors and trials."""
        program = vars(self.program) | dict.fromkeys(
            ("parameters", "inputs", "plan", "read_when_not_offered")
        )
        return digest((program, self.slots, self.layouts, self.inputs, self.planner, self.trials))

    @cached_property
    def fixed_values(self) -> Floats:
        """A value for each slot, with NaN where it is free."""
        return np.array([np.nan if slot.fixed is None else slot.fixed for slot in self.slots])

    @cached_property
    def free_parameters(self) -> list[str]:
        """The parameters with at least one free slot."""
        return list(dict.fromkeys(slot.parameter for slot in self.slots if slot.fixed is None))

    @cached_property
    def structure(self) -> str:
        """The model's terms and settings, which priors and fixed values do not change."""
        settings = [
            f"{name}={setting_value(self.model, member)}"
            for name, member in declarations(self.model).items()
            if isinstance(member, Setting)
        ]
        return ", ".join([*(type(part).__name__ for part in with_terms(self.model)), *settings])

    def slots_by_trial(self, rows: slice) -> Ints:
        """Shape (parameter and lag, trial): the slot that holds it on that trial."""
        level_zero = np.zeros(rows.stop - rows.start, np.int32)
        slots = [
            lag[level_zero if layout.codes is None else layout.codes[rows]]
            for layout in self.layouts.values()
            for lag in layout.by_lag
        ]
        return np.array(slots, np.int32).reshape(-1, len(level_zero))

    @cached_property
    def met(self) -> Bools:
        """Shape (subject, slot): which apply. A subject may never have answered under a level."""
        answered = self.trials.answered
        met = np.zeros((len(self.trials.subjects), len(self.slots)), bool)
        for layout in self.layouts.values():
            for lag in layout.by_lag:
                if layout.codes is None:
                    met[:, lag[0]] = True
                else:
                    met[self.trials.subject[answered], lag[layout.codes[answered]]] = True
        return met

    def of_subject(self, subject: int) -> "BoundModel":
        """The same slots and priors, on one subject's trials."""
        rows, trials = self.trials.rows_of(subject), self.trials
        layouts = {
            name: layout if layout.codes is None else replace(layout, codes=layout.codes[rows])
            for name, layout in self.layouts.items()
        }
        inputs = [replace(found, index=found.index[rows]) for found in self.inputs]
        alone = trials.select([trials.subjects[subject]])
        planner = self.planner and replace(
            self.planner, trials=alone, depth=self.planner.depth[rows]
        )
        return replace(self, trials=alone, layouts=layouts, inputs=inputs, planner=planner)

    @property
    def feedback(self) -> Payoffs | None:
        """What every action paid, if the model reads that."""
        pairs = zip(self.program.inputs.values(), self.inputs, strict=True)
        return next((found for declared, found in pairs if isinstance(declared, Feedback)), None)

    def inputs_on(self, rows: slice) -> Floats:
        """Shape (input, trial, action)."""
        return np.array([found.on(rows) for found in self.inputs] or np.empty((0, 0, 0)))

    def label(self, values: Floats, leading: tuple[str, ...]) -> xr.Dataset:
        """An array of shape (*leading, subject, slot) as a variable for each free parameter."""
        variables: dict[str, Any] = {}
        coords = {"subject": self.trials.subjects}
        for name in self.free_parameters:
            layout = self.layouts[name]
            shaped = values[..., layout.slots].reshape(*values.shape[:-1], *layout.shape)
            variables[name] = (*leading, "subject", *layout.axes), shaped
            coords |= layout.axes
        return xr.Dataset(variables, coords)


def bind(
    model: Model, trials: Trials, conditions: Mapping[str, Sequence[str]] | None = None
) -> BoundModel:
    """Check a model against trials, scale its priors to their task, and compile it.

    `conditions` lets some parameters vary by more columns than the model itself says.
    """
    program = compile_program(model, trials)
    chosen = chosen_options(model)
    choices = {
        name: chosen.get(name, p.fixed(trials.task) if callable(p.fixed) else p.fixed)
        for name, p in program.parameters.items()
    }
    # A value fixed in the unit of reward, such as a start at zero, widens the range at stake.
    at_stake = [*trials.task.reward_range, *([0.0] if program.uses(Op.PAST_REWARD) else [])]
    for name, parameter in program.parameters.items():
        choice = choices[name]
        given = choice.value if isinstance(choice, By) else choice
        for value in given.values() if isinstance(given, Mapping) else [given]:
            if parameter.unit == "reward" and isinstance(value, Real):
                at_stake.append(_fixed(name, parameter, value))

    slots: list[Slot] = []
    layouts = {}
    for name, parameter in program.parameters.items():
        default = default_prior(parameter, min(at_stake), max(at_stake))
        choice, first, lags = choices[name], len(slots), program.lags.get(name)
        axes, codes = {}, None
        if lags:
            alike = len(set(program.lags.values())) == 1
            axes["lag" if alike else f"{name}_lag"] = pd.Index(np.arange(1, lags + 1))
        if conditions and name in conditions:
            choice = By(tuple(conditions[name]), choice)
        if isinstance(choice, By):
            columns = as_list(choice.condition)
            codes, levels = trials.combinations(columns)
            axes[dimension_name(":".join(columns), [*program.parameters, "lag"])] = levels
        given = choice.by_level(name, levels) if isinstance(choice, By) else [choice]
        for labels, value in zip(product(*axes.values()), given * (lags or 1), strict=True):
            label = f"{name}[{', '.join(map(str, labels))}]" if labels else name
            slots.append(_slot(name, label, parameter, value, default))
        layouts[name] = Layout(slice(first, len(slots)), axes, lags or 1, codes)

    inputs = [
        read_input(model, of, trials, name in program.read_when_not_offered)
        for name, of in program.inputs.items()
    ]
    planner = None
    if (plan := program.plan) is not None and plan.alpha.within:
        depth, bins = setting_value(model, plan.depth), setting_value(model, plan.bins)
        planner = Planner.of(trials, depth, bins, plan.alpha.within)
    compiled(program.source)  # here, and not by several threads at once
    return BoundModel(model, trials, program, slots, layouts, inputs, planner)


def _slot(name: str, label: str, parameter: Parameter, choice: Any, default: Prior) -> Slot:
    if isinstance(choice, Real):
        return Slot(name, label, _fixed(name, parameter, choice), default, default)
    prior = (
        default if choice is None else custom_prior(name, choice, (default.lower, default.upper))
    )
    return Slot(name, label, None, prior, default)


def _fixed(name: str, parameter: Parameter, value: Any) -> float:
    check_bounds(name, parameter, np.array(float(value)))
    return float(value)


def check_bounds(name: str, parameter: Parameter, values: Floats) -> None:
    """Refuse values that the parameter cannot take."""
    lower, upper = parameter.bounds
    if (outside := ~(np.isfinite(values) & (lower <= values) & (values <= upper))).any():
        raise ModelError(
            f"{name} must be a finite number from {lower:g} to {upper:g}, "
            f"not {values[outside][0]:g}."
        )
