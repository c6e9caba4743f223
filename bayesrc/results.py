"""What every result carries: where it came from, and whose part of it is in doubt."""

from functools import cache
from importlib.metadata import version

import xarray as xr

from bayesrc.errors import counted, listing, warn
from bayesrc.trials.structure import Trials

NO_CHOICES = "no answered trials"

_version = cache(version)


def provenance(trials: Trials) -> dict[str, str]:
    """Attributes that netCDF can store."""
    return {"bayesrc_version": _version("bayesrc"), "task": trials.task.to_json()}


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
