"""What every result carries: where it came from, and whose part of it is in doubt."""

import json
import platform
from functools import cache
from importlib.metadata import version
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from bayesrc.errors import counted, listing, warn
from bayesrc.trials.structure import Trials

FORMAT_VERSION = 2
NO_CHOICES = "no answered trials"

_PACKAGES = "bayesrc", "pymc", "pytensor", "nutpie", "arviz", "numba", "numpy", "scipy", "xarray"
# The variables by which to know each kind of result that is a Dataset.
_MARKS = {
    "tradeoff": {"curve_reward"},
    "comparison": {"included", "frequency"},
    "cross_validation": {"elpd"},
    "plan": {"greedy_value"},
    "explanations": {"variant_log_evidence"},
    "parameter_recovery": {"leakage"},
    "model_recovery": {"confusion"},
    "calibration": {"ecdf"},
    "sensitivity": {"prior_sensitivity"},
    "power": {"power_lower"},
}


@cache
def versions() -> dict[str, str]:
    """Of Python and the packages that can change a number."""
    return {name: version(name) for name in _PACKAGES} | {"python": platform.python_version()}


def software() -> dict[str, Any]:
    """The attributes that say what wrote a result."""
    return {
        "format_version": FORMAT_VERSION,
        "bayesrc_version": versions()["bayesrc"],
        "versions": json.dumps(versions()),
    }


def provenance(trials: Trials) -> dict[str, Any]:
    """Attributes that netCDF can store."""
    return software() | {"task": trials.task.to_json(), "data_hash": trials.fingerprint}


def stored(trials: Trials) -> dict[str, Any]:
    """The attributes of a result that a command saves."""
    return provenance(trials) | {
        "trials": trials.describe(),
        "notes": json.dumps(trials.notes),
    }


def flattened(dataset: xr.Dataset, kept: tuple[str, ...]) -> dict[str, Any]:
    """An array over the `kept` dimensions for each variable and level, named as in "beta[3]"."""
    arrays = {}
    for name, variable in dataset.data_vars.items():
        values = variable.transpose(..., *kept)
        levels = product(*(values[dim].to_numpy() for dim in values.dims[: -len(kept)]))
        flat = values.to_numpy().reshape(-1, *values.shape[-len(kept) :])
        for labels, array in zip(levels, flat, strict=True):
            arrays[f"{name}[{', '.join(map(str, labels))}]" if labels else str(name)] = array
    return arrays


def kinds_of(result: xr.Dataset) -> list[str]:
    """The names under which a `results.nc` would hold this."""
    return [name for name, marks in _MARKS.items() if marks <= {*result}]


def part_of(result: Any, name: str) -> Any:
    """The child of this name if the result has one, or else the result itself."""
    return result.children.get(name, result) if isinstance(result, xr.DataTree) else result


def numbered(draws: xr.Dataset) -> xr.Dataset:
    """With the coordinates for chains and draws that ArviZ expects."""
    return draws.assign_coords(
        {dim: np.arange(draws.sizes.get(dim, 1)) for dim in ("chain", "draw")}
    )


def name_problems(problem: xr.DataArray) -> str:
    """The subjects whose `problem` is not empty, each with the reason."""
    problems = problem.to_series()
    problems = problems[problems != ""]
    if problems.empty:
        return ""
    if len(problems) == problem.size > 1 and problems.nunique() == 1:
        return f"every subject ({problems.iloc[0]})"
    groups = problems.groupby(problems, sort=False).groups
    named = [f"{listing(subjects)} ({reason})" for reason, subjects in groups.items()]
    more = "; and others" if len(named) > 10 else ""
    return f"{counted(len(problems), 'subject')}: {'; '.join(named[:10])}{more}"


def warn_of_problems(what: str, problem: xr.DataArray) -> None:
    """Name the subjects in doubt, if there are any."""
    if named := name_problems(problem):
        warn(f"{what} has a problem for {named}.")
