"""A result's draws, back in the slots of the model that it came from."""

import json

import numpy as np
import xarray as xr

from bayesrc.arrays import Floats
from bayesrc.engine.binding import BoundModel, bind
from bayesrc.engine.values import by_slot
from bayesrc.errors import InputError, listing
from bayesrc.modeling import Model
from bayesrc.trials.structure import Trials


def slot_draws(model: Model, trials: Trials, result: xr.DataTree) -> tuple[BoundModel, Floats]:
    """The posterior's draws, or else the prior's, with shape (draw, subject, slot).

    They are NaN for a slot that a subject never met, and for a subject whose fit failed.
    """
    groups = result.children if isinstance(result, xr.DataTree) else {}
    group = next((name for name in ("posterior", "prior") if name in groups), None)
    if group is None or "priors" not in result.attrs:
        raise InputError("Expected the result of fit or of sample_prior.")
    theirs, ours = json.loads(result.attrs["task"]), json.loads(trials.task.to_json())
    if differing := [key for key in ("actions", "reward_range") if theirs[key] != ours[key]]:
        raise InputError(
            f"The result is of other trials: its {differing[0]} is {theirs[differing[0]]}, and not "
            f"{ours[differing[0]]}."
        )
    bound = bind(model, trials, json.loads(result.attrs.get("conditions", "{}")))
    recorded = json.loads(result.attrs["priors"])
    fixed = {name: value for name, value in recorded.items() if not isinstance(value, str)}
    if result.attrs.get("structure", bound.structure) != bound.structure or any(
        slot.name not in recorded or fixed.get(slot.name) != slot.fixed for slot in bound.slots
    ):
        raise InputError(f"The result is of {result.attrs['model']}, which is not {model!r} here.")

    values = in_slots(bound, result[group].to_dataset())
    return bound, values.reshape(-1, *values.shape[2:])


def in_slots(bound: BoundModel, draws: xr.Dataset) -> Floats:
    """Labelled draws as an array of shape (chain, draw, subject, slot)."""
    trials = bound.trials
    if (absent := ~np.isin(trials.subjects, draws.subject)).any():
        raise InputError(f"The result has no subject {listing(trials.subjects[absent])}.")
    shape = draws.sizes["chain"], draws.sizes["draw"], len(trials.subjects), len(bound.slots)
    values = np.broadcast_to(bound.fixed_values, shape).copy()
    for name in bound.free_parameters:
        values[..., bound.layouts[name].slots] = by_slot(
            bound, name, draws[name], ("chain", "draw")
        )
    values[..., ~bound.met] = np.nan
    return values
