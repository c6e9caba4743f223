"""Whether the choices pin down a parameter that is fitted within limits, such as α."""

import numpy as np
import xarray as xr

from bayesrc.engine.binding import BoundModel
from bayesrc.errors import counted, listing

# Not identified: on the log scale, the posterior keeps this share of the prior's SD, or it has
# `_TAIL` of its mass in the `_EDGE` of the range at either end.
_SHRINKAGE, _TAIL, _EDGE = 0.5, 0.05, 0.1


def identify(bound: BoundModel, groups: dict[str, xr.Dataset]) -> tuple[xr.Dataset, str]:
    """Flags such as `alpha_identified`, by subject or for a hierarchy, and what they say."""
    flags, sentences, posterior = xr.Dataset(), [], groups["posterior"]
    for name in bound.free_parameters:
        parameter = bound.program.parameters[name]
        if (limits := getattr(parameter, "within", None)) is None:
            continue
        pooled = f"{name}_group" in posterior
        values = posterior[f"{name}_group" if pooled else name]
        logs, (low, high) = xr.ufuncs.log(values), np.log(limits)
        if "standard_error" in groups:
            spread = (
                (groups["standard_error"][name] / values).mean(("chain", "draw")).fillna(np.inf)
            )
        else:
            spread = logs.std(("chain", "draw"), skipna=False)
        margin = _EDGE * (high - low)
        edges = logs < low + margin, logs > high - margin
        doubtful = spread > _SHRINKAGE * _prior_sd(bound, name)
        for edge in edges:
            doubtful |= edge.mean(("chain", "draw")) > _TAIL
        doubtful &= values.notnull().all(("chain", "draw")) & _is_free(bound, name)
        doubtful = doubtful.any([dim for dim in doubtful.dims if dim != "subject"])
        flags[f"{name}_identified"] = ~doubtful
        if doubtful.any():
            whose = "the group"
            if not pooled:
                subjects = doubtful.subject[doubtful].to_numpy()
                whose = f"{counted(len(subjects), 'subject')} ({listing(subjects)})"
            sentences.append(
                f"{name} is not identified for {whose}: the choices leave it wide, or allow a "
                f"value near a limit, {limits[0]:g} or {limits[1]:g}. Its estimate then depends on "
                "the prior."
            )
    return flags, " ".join(sentences)


def _prior_sd(bound: BoundModel, name: str) -> float:
    """On the log scale, the least among the parameter's free slots."""
    slots, rng = bound.slots[bound.layouts[name].slots], np.random.default_rng(0)
    priors = dict.fromkeys(slot.prior for slot in slots if slot.fixed is None)
    return min(float(np.log(prior.draw((10_000,), rng)).std()) for prior in priors)


def _is_free(bound: BoundModel, name: str) -> xr.DataArray:
    layout = bound.layouts[name]
    free = np.isnan(bound.fixed_values[layout.slots])
    return (
        xr.DataArray(True) if free.all() else xr.DataArray(free.reshape(layout.shape), layout.axes)
    )
