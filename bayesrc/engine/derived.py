"""Parameters that are another one rescaled, of which a model fits one and reports both."""

from numbers import Real
from types import SimpleNamespace
from typing import Any

import xarray as xr

from bayesrc.arrays import Floats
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


def as_given(model: Model, params: Any) -> tuple[Model, Any, dict[str, Any]]:
    """The model in terms of whichever of each pair `params` has, its values, and the rest."""
    if not isinstance(model, Model) or not hasattr(params, "keys"):
        return model, params, {}
    kept, spare = {name: params[name] for name in params}, {}
    for name, source, _ in rescalings(model):
        if name in kept and (source in kept or chosen_options(model).get(source) is not None):
            spare[name] = kept.pop(name)
        elif name in kept:
            options = {key: value for key, value in model._options.items() if key != source}
            model = type(model)(**options, **{name: None})
    return model, kept, spare


def require_agreement(bound: BoundModel, values: Floats, spare: dict[str, Any]) -> None:
    """A fit holds both of a pair. That is no conflict, unless one has since been changed."""
    for name, given in spare.items():
        implied = with_derived(bound, bound.label(values[None], ("draw",))).isel(draw=0)
        comparable = name in implied and isinstance(given, Real | xr.DataArray)
        if not comparable or (abs(implied[name] - given) > 1e-6 * abs(implied[name])).any():
            raise ModelError(
                f"{name} follows from the other parameters, and params gives it another value. "
                "Leave out one of the two."
            )
