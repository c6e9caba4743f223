"""`power`: how often a study of some size finds a difference between two groups."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Bools, Floats
from bayesrc.engine.binding import BoundModel
from bayesrc.errors import InputError, listing, require_count, require_probability
from bayesrc.modeling import Model
from bayesrc.parallel import Workers, map_units
from bayesrc.trials.labels import as_list
from bayesrc.validation.refitting import accounted_for, failures, report_failures, shares
from bayesrc.validation.study import Agents, Design
from bayesrc.validation.truths import Truths
from bayesrc.validation.two_groups import free_slots, link_of, two_group_studies


def power(
    model: Model,
    design: Design,
    difference: Mapping[str, float],
    truths: Truths = None,
    *,
    subjects: int | Sequence[int] = (10, 20),
    trials: int | Sequence[int] | None = None,
    replicates: int = 20,
    method: Literal["hierarchical", "map"] = "hierarchical",
    ci_prob: float = 0.95,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = True,
) -> xr.Dataset:
    """Simulate studies of two groups, analyse each, and count those that find the difference.

    Parameters
    ----------
    design
        See `recover_parameters`. Your own subjects' trials are dealt out at random.
    difference
        By parameter, what the second group has added to its logarithm if it is positive, to its
        logit if it is a rate, and otherwise to itself: `{"learning_rate": -0.5}`.
    truths
        The first group, as for `recover_parameters`. Power depends on how much its subjects vary,
        and those drawn from the priors vary widely.
    subjects
        The sizes of each group to try.
    trials
        Each subject's numbers of trials to try. Blocks are added or cut short to reach them, but
        never so short that a level of a condition is lost. By default, the design's own.
    replicates
        The number of studies for each pair of sizes.
    method
        "hierarchical" fits a hierarchy in which every parameter may differ by group. "map" fits
        each subject alone, and takes Welch's interval for the estimates, which is faster.
    ci_prob
        A difference is found if its interval with this probability lies on the true side of zero.
    seed, workers
        See `fit`. Each worker takes whole studies.

    Returns
    -------
    Dataset
        By `subjects`, `trials` and `parameter`: the `power`, with its 95% Monte Carlo interval.
        For a parameter with no difference, that is the rate of false alarms on either side. By
        `replicate` too: the difference's `estimate`, `lower` and `upper`, and any `problem`.
        By parameter: the `difference`, the `effect_size` in SDs between subjects, and each group's
        `typical` value. A study without a result is not `included`, and a warning names it.
    """
    sizes = _counts("subjects", subjects, least=2)
    lengths = [None] if trials is None else _counts("trials", trials, least=2)
    require_count("replicates", replicates)
    require_probability("ci_prob", ci_prob)
    if method not in ("hierarchical", "map"):
        raise InputError(f"The method must be 'hierarchical' or 'map', not {method!r}.")
    studies = list(product(sizes, lengths, range(1, replicates + 1)))
    second = np.concatenate([np.arange(2 * size) >= size for size, _, _ in studies])
    agents = Agents.draw(model, design, truths, len(second), seed, independent=True)
    if shortest := lengths[0]:
        _require_every_level(agents.bound, shortest)
    agents, result = _with_difference(agents, difference, second)

    arguments = agents, studies, method, ci_prob, seed
    with accounted_for():
        rows = list(
            map_units(two_group_studies, arguments, len(studies), "Studies", workers, progress)
        )
    dims, shape = ("subjects", "trials", "replicate"), (len(sizes), len(lengths), replicates)
    usual = int(np.median(np.bincount(agents.bound.trials.subject)))
    result = result.assign_coords(
        subjects=sizes, trials=[n or usual for n in lengths], replicate=np.arange(replicates) + 1
    )
    lacking = np.full((3, result.sizes["parameter"]), np.nan)
    intervals = np.stack([row.get("interval", lacking) for row in rows], axis=1)
    for name, values in zip(("estimate", "lower", "upper"), intervals, strict=True):
        result[name] = (*dims, "parameter"), values.reshape(*shape, -1)
    result["problem"] = dims, np.array([row["problem"] for row in rows], object).reshape(shape)
    result["included"] = result.estimate.notnull().any("parameter")

    above, below = result.lower > 0, result.upper < 0
    found = (above & (result.difference >= 0)) | (below & (result.difference <= 0))
    result = result.assign(shares("power", found.sum("replicate"), result.lower.count("replicate")))
    # A truth for a derived parameter puts the model in terms of that one, for the fits too.
    options = {
        "model": repr(agents.bound.model),
        "method": method,
        "ci_prob": ci_prob,
        "seed": seed,
    }
    result.attrs = agents.describe() | options | {"difference": json.dumps(_floats(difference))}
    problem, included = (result[name].to_series() for name in ("problem", "included"))
    labels = [f"#{number} of {size} x {length}" for size, length, number in problem.index]
    named = failures(problem.set_axis(labels), included.set_axis(labels), "replicate")
    return report_failures("Power", result, named)


def _counts(name: str, values: Any, least: int) -> list[Any]:
    counts = as_list(values) or [values]
    for count in counts:
        require_count(name, count, least)
    return sorted(set(map(int, counts)))


def _require_every_level(bound: BoundModel, length: int) -> None:
    trials = bound.trials
    conditions = {[*of.axes][-1]: of.codes for of in bound.layouts.values() if of.codes is not None}
    if (declared := trials.task.condition) is not None:
        conditions[declared] = trials.levels(declared)[0]
    count = pd.Series(trials.subject).groupby(trials.subject).cumcount() + 1
    for name, codes in conditions.items():
        last = count.groupby([trials.subject, codes]).min().groupby(level=0).max()
        if length < (needed := last.quantile(interpolation="lower")):
            raise InputError(
                f"A typical subject takes {needed:,} trials to meet every level of {name}, so "
                f"{length:,} would be another task. Give more trials, or a design with shorter "
                "blocks."
            )


def _floats(difference: Mapping[str, float]) -> dict[str, float]:
    return {name: float(value) for name, value in difference.items()}


def _with_difference(
    agents: Agents, difference: Mapping[str, float], second: Bools
) -> tuple[Agents, xr.Dataset]:
    """The agents with the second group's values shifted, and what that amounts to."""
    bound, values = agents.bound, agents.values.copy()
    _check(difference, bound.free_parameters)
    columns: dict[str, list[Any]] = {
        "difference": [],
        "effect_size": [],
        "typical": [],
        "scale": [],
    }
    compared = free_slots(bound)
    for label, slots in compared.items():
        name = bound.slots[slots[0]].parameter
        link, shift = link_of(bound, slots), difference.get(name, 0)
        with np.errstate(all="ignore"):
            linked = link.standardise(values[:, slots])
            spread, typical = _spread(linked), np.nanmedian(linked)
        if shift and not 1e-9 < spread < np.inf:
            raise InputError(
                f"Power depends on how {name} varies between subjects, and these truths give it no "
                f"finite spread. Give {name} a distribution, or take the truths from a fit."
            )
        if shift:
            values[np.flatnonzero(second)[:, None], slots] = link.value(linked[second] + shift)
        columns["difference"].append(float(shift))
        columns["effect_size"].append(shift / spread if shift else 0.0)
        columns["typical"].append(link.value(typical + np.array([0, shift])))
        columns["scale"].append(link.link(label))
    described = xr.Dataset(
        {
            "difference": ("parameter", columns["difference"]),
            "effect_size": ("parameter", columns["effect_size"]),
            "typical": (("parameter", "group"), np.array(columns["typical"])),
        },
        {
            "parameter": pd.Index(compared, dtype=object),
            "group": np.array(["first", "second"], object),
            "scale": ("parameter", np.array(columns["scale"], object)),
        },
    )
    return replace(agents, values=values), described


def _spread(linked: Floats) -> float:
    """The SD between subjects, of their means over levels."""
    return float(pd.DataFrame(linked).mean(axis=1).std())


def _check(difference: Any, free: list[str]) -> None:
    if not isinstance(difference, Mapping) or not difference:
        raise InputError(f"difference must be a dict such as {{'tau': 0.3}}, not {difference!r}.")
    for name, shift in difference.items():
        if name not in free:
            raise InputError(
                f"There is a difference for {name!r}, which is not fitted. The free parameters "
                f"are: {listing(free)}."
            )
        if not (isinstance(shift, Real) and np.isfinite(float(shift))):
            raise InputError(f"The difference in {name} must be a number, not {shift!r}.")
