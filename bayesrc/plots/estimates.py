"""Results as the arrays that plots, tables and sentences share: values with their intervals."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from bayesrc.arrays import Bools, Floats
from bayesrc.errors import InputError, listing
from bayesrc.information.group_mean import Mean, group_mean
from bayesrc.results import part_of
from bayesrc.trials.labels import dimension_name

CI_PROB = 0.9
ENDS = (1 - CI_PROB) / 2, (1 + CI_PROB) / 2
# In place of groups: one that has no label, and all subjects for members.
EVERYONE: dict[Any, Any] = {None: True}

_PER_REWARD = "per unit of reward"
# A parameter's name in words and its unit, in the models where it has that meaning.
_GLOSSARY = {
    "beta": (
        "inverse temperature β",
        _PER_REWARD,
        ("DeltaRule", "KnownValues", "DirichletBelief", "RLWM"),
    ),
    "tau": ("perseveration τ", "weight of log P(a)", ("Perseveration", "DeltaRule", "KnownValues")),
    "learning_rate": ("learning rate", "share of the error", ("DeltaRule", "RLWM")),
    "initial_value": ("initial value", "reward", ("DeltaRule", "RLWM")),
    "alpha": ("perceived uncontrollability α", "prior count", ("DirichletBelief",)),
    "kappa": ("choice precision κ", _PER_REWARD, ("DirichletBelief",)),
}


class Interval(NamedTuple):
    """An estimate, and the ends of its interval or NaN."""

    centre: float
    lower: float
    upper: float

    @classmethod
    def of_draws(cls, draws: Floats) -> "Interval":
        return cls(draws.mean(), *np.quantile(draws, ENDS))

    @classmethod
    def of_mean(cls, mean: Mean, ci_prob: float = CI_PROB) -> "Interval":
        return cls(mean.centre, *mean.interval(ci_prob))

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval lies on that side of zero, else 0."""
        return int(self.lower > 0) - int(self.upper < 0)


@dataclass(frozen=True)
class Estimates:
    """Subjects' values, each array of shape (level, subject). A level has a label on each dim."""

    dims: tuple[str, ...]
    levels: list[tuple[Any, ...]]
    centre: Floats
    lower: Floats
    upper: Floats
    ci_prob: float = CI_PROB
    sd: Floats | None = None

    def of_subject(self, level: int, subject: int) -> Interval:
        return Interval(*(x[level, subject] for x in (self.centre, self.lower, self.upper)))

    def mean(self, level: int, members: Bools | bool = True) -> Interval:
        """The population's mean, allowing for each subject's error. One subject gives no ends."""
        known = members & ~np.isnan(self.centre[level])
        return Interval.of_mean(
            group_mean(self.centre[level, known], self.errors[level, known]), self.ci_prob
        )

    @property
    def errors(self) -> Floats:
        """The SDs if they are stored, or those of normal distributions with these intervals."""
        if self.sd is not None:
            return self.sd
        return np.nan_to_num(self.upper - self.lower) / (2 * special.ndtri((1 + self.ci_prob) / 2))

    def over_levels(self) -> "Estimates":
        """Each subject's mean over the levels that they have."""
        if len(self.levels) == 1:
            return self
        count = np.isfinite(self.centre).sum(axis=0, keepdims=True)
        count = np.where(count, count, np.nan)
        centre = np.nansum(self.centre, axis=0) / count
        reach = np.sqrt(np.nansum((self.upper - self.lower) ** 2, axis=0)) / count / 2
        return Estimates((), [()], centre, centre - reach, centre + reach, self.ci_prob)


def by_level(
    variable: xr.DataArray, *kept: str
) -> tuple[tuple[str, ...], list[tuple[Any, ...]], Floats]:
    """The other dimensions, their combinations of labels, and the values as (level, *kept)."""
    dims = tuple(str(dim) for dim in variable.dims if dim not in kept)
    values = variable.variable.transpose(*dims, *kept).to_numpy()
    levels = list(product(*(variable[dim].to_numpy().tolist() for dim in dims)))
    return dims, levels, values.reshape(len(levels), *values.shape[len(dims) :])


def measure_estimates(placed: xr.Dataset, name: str) -> Estimates:
    """A measure of `tradeoff`, or "excess_bias"."""
    if name == "excess_bias":
        bias, optimal = (measure_estimates(placed, part) for part in ("bias", "optimal_bias"))
        centre, lower, upper = np.stack([bias.centre, bias.lower, bias.upper]) - optimal.centre
        return replace(bias, centre=centre, lower=lower, upper=upper)
    dims, levels, centre = by_level(placed[name], "subject")
    lower, upper = (
        by_level(placed[end], "subject")[2] if end in placed else np.full(centre.shape, np.nan)
        for end in (f"{name}_lower", f"{name}_upper")
    )
    sd = by_level(placed[f"{name}_sd"], "subject")[2] if f"{name}_sd" in placed else None
    return Estimates(dims, levels, centre, lower, upper, placed.attrs["ci_prob"], sd)


def dataset_of(result: object, name: str, mark: str, source: str) -> xr.Dataset:
    """The result, or its child of this name, if it has the variable that marks one of `source`."""
    part = part_of(result, name)
    found = part.to_dataset() if isinstance(part, xr.DataTree) else part
    if not isinstance(found, xr.Dataset) or mark not in found:
        raise InputError(f"Expected the result of {source}.")
    return found


def require_fit(result: object) -> None:
    """Refuse another kind of result where a fit is expected."""
    if not isinstance(result, xr.DataTree) or not {"posterior", "diagnostics"} <= {
        *result.children
    }:
        raise InputError("Expected the result of fit or of analyze.")


def parameter_names(result: xr.DataTree) -> list[str]:
    """The parameters that have a value for each subject."""
    require_fit(result)
    variables = result["posterior"].data_vars
    return [str(name) for name, draws in variables.items() if "subject" in draws.dims]


def parameter_estimates(result: xr.DataTree, name: str) -> Estimates:
    """Posterior means and intervals, or point estimates without any."""
    if name not in (names := parameter_names(result)):
        raise InputError(f"There is no parameter {name!r}. The fit has: {listing(names)}.")
    dims, levels, draws = by_level(result["posterior"].dataset[name], "subject", "chain", "draw")
    draws = draws.reshape(*draws.shape[:2], -1)
    centre = draws.mean(axis=2)
    ends = np.quantile(draws, ENDS, axis=2) if draws.shape[2] > 1 else [centre * np.nan] * 2
    return Estimates(dims, levels, centre, ends[0], ends[1])


def sound_subjects(result: xr.DataTree) -> Bools:
    """Whose estimates passed their checks. In a hierarchy that failed, nobody's did."""
    sound = result["diagnostics"]["problem"].to_numpy() == ""
    return sound & (bool(result.attrs["trusted"]) if result.attrs.get("hierarchical") else True)


def hierarchy_of(result: xr.DataTree) -> xr.DataTree | None:
    """The hierarchical fit that a result is or holds."""
    pooled = result.children.get("hierarchy", result)
    return pooled if pooled.attrs.get("hierarchical") and "posterior" in pooled.children else None


def typical_values(pooled: xr.DataTree, name: str) -> tuple[tuple[str, ...], dict[Any, Interval]]:
    """The dimensions of a typical subject's value, and that value by their labels."""
    if f"{name}_group" not in pooled["posterior"]:
        return (), {}
    dims, cells, draws = by_level(pooled["posterior"].dataset[f"{name}_group"], "chain", "draw")
    return dims, dict(zip(cells, map(Interval.of_draws, draws), strict=True))


def groups_of(result: xr.DataTree | xr.Dataset) -> tuple[str, dict[Any, Bools]]:
    """The column that divides the subjects and each group's members, or "" and no groups."""
    parts: list[Any] = [
        result,
        *(result.children.values() if isinstance(result, xr.DataTree) else ()),
    ]
    # A comparison has no label for a group in which nobody has evidence.
    for part in sorted(parts, key=lambda part: "pxp" in part.data_vars):
        if "subject_group" in part.data_vars:
            own, labels = part["subject_group"].to_numpy(), part[part.attrs["group_dimension"]]
            return part.attrs["group"], {label: own == label for label in labels.values.tolist()}
    return "", {}


def is_dimension_of(dimension: str, column: str) -> bool:
    """Whether a result has this name for that column."""
    return dimension in (name := dimension_name(column, ()), dimension_name(name, [name]))


def in_words(result: xr.DataTree, name: str) -> tuple[str, str]:
    """A parameter's name and unit. A user's own parameter keeps its name, whatever that is."""
    words, unit, models = _GLOSSARY.get(name, (name, "", ()))
    structure = result.attrs.get("structure", result.attrs.get("model", ""))
    return (words, unit) if any(model in structure for model in models) else (name, "")


def capitalised(words: str, name: str = "") -> str:
    """At the start of a label or a sentence, unless the words are a user's own `name`."""
    return words if words == name else words[:1].upper() + words[1:]
