"""Parameters that are another one rescaled, of which a model fits one and reports both."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import xarray as xr

from bayesrc.engine.binding import BoundModel
from bayesrc.errors import ModelError
from bayesrc.modeling import Model, OutcomeCount
from bayesrc.modeling.model import chosen_options, rescalings


def with_derived(bound: BoundModel, values: xr.Dataset, suffix: str = "") -> xr.Dataset:
    """Add what follows from these free parameters, whose names end in `suffix`."""
    known: dict[str, Any] = {}
    for name, layout in bound.layouts.items():
        fixed = bound.fixed_values[layout.slots].reshape(layout.shape)
        free = name in bound.free_parameters
        known[name] = values[name + suffix] if free else xr.DataArray(fixed, layout.axes)
    for (name, declared), found in zip(bound.program.inputs.items(), bound.inputs, strict=True):
        if isinstance(declared, OutcomeCount):
            known[name] = found.values[0, 0]
    derived = {}
    for name, source, rule in rescalings(bound.model):
        if "draw" in (found := rule(known[source], SimpleNamespace(**known))).dims:
            leading = [dim for dim in ("chain", "draw", "subject") if dim in found.dims]
            derived[name + suffix] = found.transpose(*leading, ...)
    return values.assign(derived)


def as_given(model: Model, params: Any) -> tuple[Model, Any]:
    """The model in terms of whichever of each pair `params` has, and only those values."""
    if not isinstance(model, Model) or not hasattr(params, "keys"):
        return model, params
    options: dict[str, None] = {}
    kept = {name: params[name] for name in params}
    for name, source, _ in rescalings(model):
        if name in kept and source not in kept:
            if chosen_options(model).get(source) is not None:
                raise ModelError(f"{model!r} sets {source}, so params cannot give {name}.")
            options[name] = None
        elif name in kept and not _from_a_fit(kept.pop(name), kept[source]):
            raise ModelError(f"Give {name} or {source}, not both: each follows from the other.")
    if options:
        replaced = {source for name, source, _ in rescalings(model) if name in options}
        given: Mapping[str, Any] = {k: v for k, v in model._options.items() if k not in replaced}
        model = type(model)(**given, **options)
    return model, kept


def _from_a_fit(derived: Any, source: Any) -> bool:
    """A result holds both of a pair, as arrays."""
    return all(isinstance(value, xr.DataArray) and np.ndim(value) for value in (derived, source))
