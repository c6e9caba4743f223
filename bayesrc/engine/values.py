"""The parameter values that a user supplies, as one number for each subject and slot."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Floats
from bayesrc.engine.binding import BoundModel, bind, check_bounds
from bayesrc.engine.derived import as_given, require_agreement
from bayesrc.errors import ModelError, listing
from bayesrc.modeling import Model
from bayesrc.modeling.model import chosen_options
from bayesrc.trials.labels import BLANK, match
from bayesrc.trials.structure import Trials

type Params = Mapping[Any, Any] | pd.DataFrame


def bind_values(model: Model, trials: Trials, params: Params) -> tuple[BoundModel, Floats]:
    """The bound model, and the values of its slots."""
    if isinstance(params, pd.DataFrame) and params.index.name is None:
        # Its row numbers could otherwise pass for the levels of a condition.
        params = params.rename_axis("subject")
    model, params, spare = as_given(model, params)
    bound = bind(model, trials)
    values = _slot_values(bound, params)
    require_agreement(bound, values, spare)
    return bound, values


def _slot_values(bound: BoundModel, params: Params) -> Floats:
    """Shape (subject, slot). Labelled values are matched by label, never by position."""
    name_of_model, n_subjects = type(bound.model).__name__, len(bound.trials.subjects)
    if not isinstance(params, Mapping | pd.DataFrame):
        raise ModelError(f"params must be a dict or a Dataset, not {type(params).__name__}.")
    if unknown := [name for name in params if name not in bound.layouts]:
        raise ModelError(
            f"{name_of_model} has no parameter {listing(unknown)}. "
            f"It has: {listing(bound.layouts)}."
        )
    if lacking := [name for name in bound.free_parameters if name not in params]:
        raise ModelError(f"{bound.model!r} needs a value for {listing(lacking)} on these trials.")

    values = np.tile(bound.fixed_values, (n_subjects, 1))
    met = bound.met
    for name in params:
        slots = bound.layouts[name].slots
        given = by_slot(bound, name, params[name])
        check_bounds(name, bound.program.parameters[name], given[met[:, slots]])
        # A value that only the task fixed, such as a start at zero, may be overridden.
        conflicts = met[:, slots] & ~np.isnan(values[:, slots]) & (values[:, slots] != given)
        if name in chosen_options(bound.model) and conflicts.any():
            raise ModelError(f"{bound.model!r} fixes {name}, but params gives another value.")
        values[:, slots] = given
    return values


def by_slot(bound: BoundModel, name: str, value: Any, leading: tuple[str, ...] = ()) -> Floats:
    """One parameter's values with shape (*leading, subject, slot)."""
    layout, subjects = bound.layouts[name], bound.trials.subjects
    axes = {"subject": subjects, **layout.axes}
    if isinstance(value, Mapping | pd.Series):
        value = pd.Series(value)
        dimension = "subject" if value.index.name == "subject" else list(axes)[-1]
        value = xr.DataArray(value.to_numpy(), [(dimension, value.index.rename(dimension))])

    if isinstance(value, xr.DataArray):
        single = [d for d in ("chain", "draw") if value.sizes.get(d) == 1 and d not in leading]
        value = value.squeeze(single)
        if others := [dim for dim in value.dims if dim not in (*leading, *axes)]:
            raise ModelError(f"{name} has the dimension {listing(others)}. Select or average it.")
        for dim, labels in axes.items():
            if dim in value.dims and dim in value.coords:
                given = value[dim].to_numpy()
                at = (
                    bound.trials.subject_positions(given)
                    if dim == "subject"
                    else match(given, labels)
                )
                if (faulty := np.bincount(at[at != BLANK], minlength=len(labels)) != 1).any():
                    raise ModelError(f"{name} needs one value for {dim} {listing(labels[faulty])}.")
                value = value.isel({dim: np.argsort(at)[(at == BLANK).sum() :]})
        value = value.expand_dims([dim for dim in axes if dim not in value.dims])
        value = value.transpose(*leading, *axes)

    try:
        array = np.asarray(value, dtype=float)
        if 0 < array.ndim < len(axes):
            raise ValueError("An axis could be subjects or levels.")
        shape = *array.shape[: len(leading)], len(subjects)
        return np.broadcast_to(array, (*shape, *layout.shape)).reshape(*shape, -1)
    except (TypeError, ValueError) as error:
        forms = f"a dict by {list(axes)[-1]}" if layout.axes else "a value for each subject"
        raise ModelError(f"{name} must be a number, {forms} or a labelled DataArray.") from error
