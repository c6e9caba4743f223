"""A posterior check whose cost has a ceiling, so that every analysis can afford one."""

import warnings
from typing import Any

import numpy as np
import xarray as xr

from bayesrc.arrays import Ints
from bayesrc.checks.predictive import predictive_check
from bayesrc.engine.binding import bind
from bayesrc.errors import ResultWarning, counted
from bayesrc.modeling import Model
from bayesrc.parallel import subject_rng
from bayesrc.trials.structure import Trials

# Replicates, and the most trials that each plays. Of 39 or 19 replicates, the 90% interval runs
# exactly from one to another. A planner solves its games afresh for each draw.
_PLAIN, _PLANNING = (39, 100_000), (19, 2_500)
_LEAST_IN_GROUP = 2


def brief_check(
    model: Model, trials: Trials, result: xr.DataTree, group: str | None, seed: int, **options: Any
) -> xr.DataTree:
    """`predictive_check` of the subjects whose fit is sound, or of a random sample of many.

    The attribute `sample` says who is left out. Nothing is warned of, since the check records all
    that `predictive_check` warns of.
    """
    draws, most_trials = _PLAIN if bind(model, trials).planner is None else _PLANNING
    groups = np.zeros(len(trials.subjects), int) if group is None else trials.groups(group)[0]
    sound = result["diagnostics"]["problem"].to_numpy() == ""
    answering = trials.n_answered > 0
    # Where whole groups failed, a check of the fit as it is still says more than none.
    usable = sound if set(groups[sound]) == set(groups[answering]) else answering
    share = most_trials / trials.n_answered[usable].sum()
    chosen = _sample(np.flatnonzero(usable), groups, share, subject_rng(seed, "", "sample"))
    if len(chosen) < len(trials.subjects):
        trials = trials.select(trials.subjects[chosen])
    with warnings.catch_warnings(action="ignore", category=ResultWarning):
        check = predictive_check(
            model, trials, result, group=group, draws=draws, seed=seed, **options
        )
    if sound[chosen].all():
        check.attrs.pop("fit_verdict", None)
    notes = []
    if unusable := int((~usable).sum()):
        notes.append(f"The predictive check leaves out {counted(unusable, 'unsound fit')}.")
    if len(chosen) < usable.sum():
        some = f"{len(chosen):,} of {usable.sum():,} subjects"
        notes.append(f"To save time, the predictive check is of a random {some}.")
    if notes:
        check.attrs["sample"] = " ".join(notes)
    return check


def _sample(subjects: Ints, groups: Ints, share: float, rng: np.random.Generator) -> Ints:
    """This share of each group."""
    members = (subjects[groups[subjects] == code] for code in np.unique(groups[subjects]))
    parts = [
        rng.permutation(own)[: max(_LEAST_IN_GROUP, round(share * len(own)))] for own in members
    ]
    return np.sort(np.concatenate(parts))
