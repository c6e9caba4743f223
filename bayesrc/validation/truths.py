"""The true values of simulated subjects: drawn from the priors, given, or taken from a fit."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Floats, Ints
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.derived import with_derived
from bayesrc.engine.priors import custom_prior
from bayesrc.engine.values import by_slot
from bayesrc.errors import InputError, ModelError, counted, listing, warn
from bayesrc.modeling import By
from bayesrc.modeling.parameters import shown
from bayesrc.parallel import subject_rng
from bayesrc.results import name_problems

type Truths = Mapping[str, Any] | xr.DataTree | None

# Beyond this ratio between two tasks' ranges of reward, they are taken to pay in different units.
_OTHER_UNIT = 2


def by_parameter(truths: Mapping[str, Any] | pd.DataFrame) -> dict[str, Any]:
    """A table's rows are subjects, unless its index is named for something else."""
    if isinstance(truths, pd.DataFrame):
        truths = truths.rename_axis(truths.index.name or "subject")
    return {name: truths[name] for name in truths}


def subjects_of(given: Mapping[str, Any]) -> list[Any]:
    """The labels under which any of these values are given by subject."""
    labels = []
    for value in given.values():
        if isinstance(value, xr.DataArray) and "subject" in value.indexes:
            labels += value.indexes["subject"].tolist()
        elif isinstance(value, pd.Series) and value.index.name == "subject":
            labels += value.index.tolist()
    return list(dict.fromkeys(labels))


def draw_truths(
    bound: BoundModel, given: Mapping[str, Any], originals: Ints, seed: int, generated: bool
) -> tuple[Floats, str]:
    """Shape (simulated subject, slot), and where the values came from.

    `originals` holds the position of each one's original among the bound model's subjects.
    Those of a `generated` task have no labels that a dict could mean.
    """
    if unknown := [name for name in given if name not in bound.layouts]:
        raise ModelError(
            f"{type(bound.model).__name__} has no parameter {listing(unknown)}. "
            f"It has: {listing(bound.layouts)}."
        )
    values = np.tile(bound.fixed_values, (len(originals), 1))
    for name, layout in bound.layouts.items():
        value, slots = given.get(name), range(layout.slots.start, layout.slots.stop)
        keyed = isinstance(value, Mapping | pd.Series) and not subjects_of({name: value})
        if generated and keyed and not layout.axes:
            raise ModelError(
                f"{name} has no lags or levels here. Let it vary with {name}=By(...), or give a "
                "list with a value for each simulated subject."
            )
        if (by_level := _for_each_slot(bound, name, value)) is None:
            values[:, layout.slots] = _by_subject(bound, name, value, originals)
            continue
        for at, own in zip(slots, by_level, strict=True):
            slot = bound.slots[at]
            if own is not None and not _is_distribution(own):
                values[:, at] = _number(name, own)
            elif own is not None or slot.fixed is None:
                limits = slot.default_prior.lower, slot.default_prior.upper
                prior = slot.prior if own is None else custom_prior(name, own, limits)
                values[:, at] = prior.draw((len(values),), subject_rng(seed, slot.name, "truth"))

    stated = [f"{name} {_shown(value)}" for name, value in given.items() if value is not None]
    if drawn := [name for name in bound.free_parameters if given.get(name) is None]:
        stated.append(f"{listing(drawn, most=30)} from the prior")
    return values, "; ".join(stated) or "all fixed by the model"


def labelled_truths(bound: BoundModel, values: Floats, subjects: Sequence[Any]) -> xr.Dataset:
    """Every parameter by subject, fixed and derived ones included."""
    variables: dict[str, Any] = {}
    coords = {"subject": pd.Index(subjects)}
    for name, layout in bound.layouts.items():
        shaped = values[:, layout.slots].reshape(len(values), *layout.shape)
        variables[name] = ("subject", *layout.axes), shaped
        coords |= layout.axes
    as_draw = xr.Dataset(variables, coords).expand_dims(draw=[0])
    return with_derived(bound, as_draw).isel(draw=0, drop=True)


class Fitted:
    """A fit whose subjects' draws serve as truths.

    Attributes
    ----------
    subjects, usable
        The labels of all subjects, and of those who have values. `left_out` names the rest.
    """

    def __init__(self, bound: BoundModel, result: xr.DataTree) -> None:
        if not {"posterior", "diagnostics"} <= {*result.children}:
            raise InputError(
                "truths must be a dict of values or distributions, or a result of fit."
            )
        posterior, diagnostics = (
            result[name].to_dataset() for name in ("posterior", "diagnostics")
        )
        lacking = [name for name in bound.free_parameters if name not in posterior]
        if lacking or result.attrs.get("structure", bound.structure) != bound.structure:
            raise InputError(
                f"The fit is of {result.attrs.get('model', 'another model')}, so it gives no "
                f"truths for {bound.model!r}. Fit that model first."
            )
        for name in bound.free_parameters:
            own = {"chain", "draw", "subject", *bound.layouts[name].axes}
            if others := [dim for dim in posterior[name].dims if dim not in own]:
                raise InputError(
                    f"In the fit, {name} varies by {listing(others)}. Let the model's do so too, "
                    f"with {name}=By({others[-1]!r})."
                )
        _require_same_unit(bound, result)
        self._bound, self._posterior = bound, posterior[bound.free_parameters]
        kind = "a hierarchical fit" if result.attrs.get("hierarchical") else "separate fits"
        doubt = "" if result.attrs.get("trusted", 1) else ", not all trusted"
        self._source = f"{kind} of {result.attrs.get('model', repr(bound.model))}{doubt}"

        first = self._posterior.isel(chain=0, draw=0)
        known = [of.notnull().any([d for d in of.dims if d != "subject"]) for of in first.values()]
        sound = np.all(known, axis=0) & ~np.asarray(diagnostics.get("diverged", False))
        self.left_out = name_problems(diagnostics.problem.where(~sound, ""))
        if not sound.any():
            raise InputError(f"The fit gives no truths, after leaving out {self.left_out}.")
        self.subjects = posterior.subject.to_numpy()
        self.usable = self.subjects[sound]
        if self.left_out:
            warn(f"The truths leave out {self.left_out}.")

    def draw(self, sources: Sequence[Any], originals: Ints, seed: int) -> tuple[Floats, str]:
        """As `draw_truths`, with one draw of each of these subjects of the fit."""
        bound, rng = self._bound, subject_rng(seed, "", "truth")
        at = {"subject": self._posterior.get_index("subject").get_indexer(sources)}
        at |= {
            d: rng.integers(self._posterior.sizes[d], size=len(sources)) for d in ("chain", "draw")
        }
        chosen = self._posterior.isel({dim: xr.Variable("/copy", of) for dim, of in at.items()})
        values = np.tile(bound.fixed_values, (len(sources), 1))
        one = bound.of_subject(0)
        for name, draws in chosen.drop_vars(list(at)).items():
            slots = bound.layouts[str(name)].slots
            found = by_slot(one, str(name), draws, ("/copy",))[:, 0]
            values[:, slots] = np.where(np.isnan(values[:, slots]), found, values[:, slots])
        if (unmet := (np.isnan(values) & bound.met[originals]).any(axis=0)).any():
            raise InputError(
                f"Some of the fit's subjects have no {bound.slots[unmet.argmax()].name}, which "
                "this design needs. Give the fitted trials as the design, or the truths as a dict."
            )
        but = f", leaving out {self.left_out}" if self.left_out else ""
        size = counted(len(set(sources)), "subject")
        return values, f"draws for {size} from {self._source}{but}"


def _require_same_unit(bound: BoundModel, result: xr.DataTree) -> None:
    parameters = bound.program.parameters
    if "task" not in result.attrs or not any(parameters[n].unit for n in bound.free_parameters):
        return
    theirs, ours = json.loads(result.attrs["task"])["reward_range"], bound.trials.task.reward_range
    narrow, wide = sorted([theirs[1] - theirs[0], ours[1] - ours[0]])
    if wide > _OTHER_UNIT * narrow:
        raise InputError(
            f"The fit's rewards run from {theirs[0]:g} to {theirs[1]:g} and this design's from "
            f"{ours[0]:g} to {ours[1]:g}, so its values would mean something else here. Pay in the "
            "same unit, or give the truths as a dict."
        )


def _for_each_slot(bound: BoundModel, name: str, value: Any) -> list[Any] | None:
    """A number, a distribution or None for each slot, unless the value is given by subject."""
    layout = bound.layouts[name]
    size = layout.slots.stop - layout.slots.start
    if isinstance(value, Mapping) and layout.axes:
        dimension, levels = list(layout.axes.items())[-1]
        by_level = By(dimension, value).by_level(name, levels)
        free = np.isnan(bound.fixed_values[layout.slots][: len(levels)])
        if lacking := [at for at, own in enumerate(by_level) if own is None and free[at]]:
            raise ModelError(f"{name} needs a value for {dimension} {listing(levels[lacking])}.")
        return by_level * (size // len(levels))
    is_one = value is None or _is_distribution(value) or np.isscalar(value)
    return [value] * size if is_one else None


def _by_subject(bound: BoundModel, name: str, value: Any, originals: Ints) -> Floats:
    """A plain list has a value for each simulated subject. Labels are those of the originals."""
    if isinstance(value, list | tuple | np.ndarray) and not bound.layouts[name].axes:
        if np.shape(value) != originals.shape:
            raise ModelError(
                f"{name} needs a value for each of the {len(originals):,} simulated subjects, and "
                f"has {np.size(value):,}. Or give one number, or a distribution."
            )
        return np.array([[_number(name, own)] for own in value])
    return by_slot(bound, name, value)[originals]


def _number(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ModelError(
            f"{name} takes a number, or a distribution such as pm.Normal.dist(0, 1), not {value!r}."
        ) from None


def _is_distribution(value: Any) -> bool:
    return getattr(value, "owner", None) is not None


def _shown(value: Any) -> str:
    if _is_distribution(value):
        return f"~ {shown(value)}"
    is_short = np.isscalar(value) or (isinstance(value, Mapping) and len(value) <= 10)
    return (
        f"= {shown(value) if isinstance(value, Mapping) else value!s}" if is_short else "as given"
    )
