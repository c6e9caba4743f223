"""A model bound to trials: each parameter's slots, and what is fixed or believed about them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.engine.codegen import compiled
from bayesrc.engine.priors import Prior, custom_prior
from bayesrc.engine.program import Program, compile_program
from bayesrc.errors import InputError, ModelError, listing
from bayesrc.modeling import By, Model
from bayesrc.modeling.model import chosen_options
from bayesrc.modeling.parameters import Parameter
from bayesrc.trials.labels import BLANK, dimension_name, label_key, match
from bayesrc.trials.payoffs import Payoffs, complete_payoffs
from bayesrc.trials.structure import Trials, require_trials


@dataclass(frozen=True)
class Slot:
    """One number of a subject's: a parameter, or one level of a parameter that varies."""

    parameter: str
    name: str
    fixed: float | None
    prior: Prior
    default_prior: Prior


@dataclass(frozen=True)
class Layout:
    """Where a parameter's slots are and, if it varies, which level each trial has."""

    slots: slice
    dimension: str | None
    levels: pd.Index | None
    codes: Ints | None


@dataclass(frozen=True, eq=False)
class BoundModel:
    """What every use of a model on some trials starts from. Make one with `bind`."""

    model: Model
    trials: Trials
    program: Program
    run_steps: int
    slots: list[Slot]
    layouts: dict[str, Layout]
    expected: Payoffs | None

    @cached_property
    def fixed_values(self) -> Floats:
        """A value for each slot, with NaN where it is free."""
        return np.array([np.nan if slot.fixed is None else slot.fixed for slot in self.slots])

    @cached_property
    def free_parameters(self) -> list[str]:
        """The parameters with at least one free slot."""
        return list(dict.fromkeys(slot.parameter for slot in self.slots if slot.fixed is None))

    def slots_by_trial(self, rows: slice) -> Ints:
        """Shape (parameter, trial): the slot that holds the parameter on that trial."""
        slots = np.empty((len(self.layouts), rows.stop - rows.start), np.int32)
        for row, layout in zip(slots, self.layouts.values(), strict=True):
            row[:] = layout.slots.start + (0 if layout.codes is None else layout.codes[rows])
        return slots

    def slots_met(self, subject: int) -> Bools:
        """Which slots apply to a subject, who may never have answered under some level."""
        rows = self.trials.rows_of(subject)
        met = np.zeros(len(self.slots), dtype=bool)
        for layout in self.layouts.values():
            answered = self.trials.answered[rows]
            met[layout.slots][0 if layout.codes is None else layout.codes[rows][answered]] = True
        return met

    def label(self, values: Floats, leading: tuple[str, ...]) -> xr.Dataset:
        """An array of shape (*leading, subject, slot) as a variable for each free parameter."""
        variables: dict[str, Any] = {}
        coords = {"subject": self.trials.subjects}
        for name in self.free_parameters:
            layout, dims = self.layouts[name], (*leading, "subject")
            if layout.dimension is None:
                variables[name] = dims, values[..., layout.slots.start]
            else:
                variables[name] = (*dims, layout.dimension), values[..., layout.slots]
                coords[layout.dimension] = layout.levels
        return xr.Dataset(variables, coords)


def bind(model: Model, trials: Trials) -> BoundModel:
    """Check a model against trials, scale its priors to their task, and compile it."""
    program = compile_program(model)
    require_trials(trials)
    chosen = chosen_options(model)
    choices = {
        name: chosen.get(name, p.fixed(trials.task) if callable(p.fixed) else p.fixed)
        for name, p in program.parameters.items()
    }
    # A value fixed in the unit of reward, such as a start at zero, widens the range at stake.
    at_stake = list(trials.task.reward_range)
    for name, parameter in program.parameters.items():
        choice = choices[name]
        given = choice.value if isinstance(choice, By) else choice
        for value in given.values() if isinstance(given, Mapping) else [given]:
            if parameter.unit == "reward" and isinstance(value, Real):
                at_stake.append(_fixed(name, parameter, value))

    slots: list[Slot] = []
    layouts = {}
    for name, parameter in program.parameters.items():
        default = Prior(*parameter.bounds, *parameter.normal_prior(min(at_stake), max(at_stake)))
        choice, first = choices[name], len(slots)
        dimension = levels = codes = None
        if isinstance(choice, By):
            codes, levels = trials.levels(choice.condition)
            dimension = dimension_name(choice.condition, program.parameters)
            for level, value in zip(levels, _by_level(name, choice, levels), strict=True):
                slots.append(_slot(name, f"{name}[{level}]", parameter, value, default))
        else:
            slots.append(_slot(name, name, parameter, choice, default))
        layouts[name] = Layout(slice(first, len(slots)), dimension, levels, codes)

    expected = _known_rewards(model, trials) if program.needs_expected_rewards else None
    address = compiled(program.source).address
    return BoundModel(model, trials, program, address, slots, layouts, expected)


def _by_level(name: str, by: By, levels: pd.Index) -> list[Any]:
    if not isinstance(by.value, Mapping):
        return [by.value] * len(levels)
    if (unknown := match(by.value, levels) == BLANK).any():
        raise ModelError(
            f"{name} is given for {listing(np.array(list(by.value))[unknown])}, but the levels of "
            f"{by.condition!r} are {listing(levels)}."
        )
    given = {label_key(level): value for level, value in by.value.items()}
    return [given.get(label_key(level)) for level in levels]


def _slot(name: str, label: str, parameter: Parameter, choice: Any, default: Prior) -> Slot:
    if isinstance(choice, Real):
        return Slot(name, label, _fixed(name, parameter, choice), default, default)
    prior = default if choice is None else custom_prior(name, choice, parameter.bounds)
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


def _known_rewards(model: Model, trials: Trials) -> Payoffs:
    name = type(model).__name__
    if not trials.task.rewards_declared:
        raise InputError(
            f"{name} needs the task's rewards. Name the column of correct actions with the correct "
            "option, or give a reward table. An estimate from the observed rewards will not do, as "
            "each prediction would then see its own outcome."
        )
    return complete_payoffs(trials)
