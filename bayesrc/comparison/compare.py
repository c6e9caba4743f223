"""`compare`: each subject's evidence for each model, and the group's verdict."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Ints
from bayesrc.checkpoints import Row
from bayesrc.comparison.between import selection_between_conditions, selection_between_groups
from bayesrc.comparison.conditions import divide
from bayesrc.comparison.selection import Families, family_of, group_selection, require_prior_count
from bayesrc.engine.binding import BoundModel, bind
from bayesrc.errors import InputError, listing, warn
from bayesrc.inference.density import Target, prepare
from bayesrc.inference.evidence import TOLERANCE, log_evidence
from bayesrc.inference.optimise import RESTARTS
from bayesrc.inference.separate import NOT_FINITE, point_estimates
from bayesrc.information.groups import subject_groups, unused_dimension
from bayesrc.modeling import Model
from bayesrc.parallel import Work, Workers, map_units, subject_rng
from bayesrc.results import NO_CHOICES, provenance, warn_of_problems
from bayesrc.trials.labels import BLANK, match
from bayesrc.trials.structure import Trials


def compare(
    models: Mapping[str, Model],
    trials: Trials,
    *,
    families: Families | None = None,
    group: str | None = None,
    condition: str | None = None,
    method: Literal["marginal", "bic"] = "marginal",
    prior_count: float = 1.0,
    tolerance: float = TOLERANCE,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = True,
) -> xr.Dataset:
    """Compare models on the same trials, subject by subject and for the group.

    Parameters
    ----------
    models
        Two or more, by name.
    families
        See `group_selection`.
    group
        A covariate that divides the subjects, to test whether the groups share frequencies of
        models.
    condition
        One that is constant within each block, to test whether subjects keep one model across its
        levels. Each level is scored on its own blocks, so every parameter has a value of its own
        there, as if it were `By` the condition.
    method
        "marginal" integrates the likelihood over the prior. "bic" takes -BIC/2 in its place.
    prior_count
        See `group_selection`.
    tolerance
        The Monte Carlo standard error to reach, in nats.
    seed, workers
        See `fit`.

    Returns
    -------
    Dataset
        By subject and model: `log_evidence`, its `error` (or the `bic`), and any `problem`. Then
        everything from `group_selection`. A subject who lacks evidence for some model is named
        in a warning, is not `included` in the selection, and has no `probability`.

        With `group`, everything from `selection_between_groups`. With `condition`, everything
        from `selection_between_conditions`, and `condition_log_evidence`, `condition_error` (or
        `condition_bic`) and `condition_problem`. A subject who lacks a level is named, and is not
        `condition_included`. The new dimensions take the names of the columns.
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError("Give two or more models by name: {'M0': DeltaRule(tau=0), 'M1': ...}.")
    if method not in ("marginal", "bic"):
        raise InputError(f"The method must be 'marginal' or 'bic', not {method!r}.")
    if not tolerance > 0:
        raise InputError(f"The tolerance must be positive, not {tolerance}.")
    require_prior_count(prior_count)
    if families is not None:
        family_of(models, families)
    bound = {name: bind(model, trials) for name, model in models.items()}
    grouping = None if group is None else (group, *trials.groups(group))
    divided = {} if condition is None else divide(bound, trials, condition)

    def score(bound: Mapping[str, BoundModel], where: str = "") -> xr.Dataset:
        scores = []
        for name, model in bound.items():
            if method == "bic":
                fits = point_estimates(model, "mle", RESTARTS, seed, workers, progress)
                found = fits["diagnostics"][["bic", "problem"]]
                found["log_evidence"] = -found.bic / 2
            else:
                description = f"Evidence for {name}{where}"
                found = _marginal(model, description, tolerance, seed, workers, progress)
            # Those who lack a level are named once, not for every model.
            shown = found.problem[model.trials.n_answered > 0] if where else found.problem
            warn_of_problems(f"The evidence for {name}{where}", shown)
            scores.append(found)
        return (
            xr.concat(scores, "model").transpose("subject", "model").assign_coords(model=[*bound])
        )

    result = score(bound)
    included = _complete(result, "The group selection", "every model")
    evidence = result.log_evidence[included]
    selection = group_selection(evidence, families=families, prior_count=prior_count)
    result = result.assign(selection.reindex(subject=result.subject)).assign(included=included)
    columns = {}
    if grouping is not None:
        columns["group"], codes, labels = grouping
        result.update(_between_groups(result, codes, labels, prior_count))
    if condition is not None:
        columns["condition"] = condition
        levels = {at: score(each, f" at {condition} = {at}") for at, each in divided.items()}
        result.update(_between_conditions(levels, condition, prior_count))

    scored = np.repeat(np.array(_fingerprints(trials))[:, None], len(models), axis=1)
    described = json.dumps({str(name): repr(model) for name, model in models.items()})
    attrs = {"models": described, "method": method, "prior_count": prior_count, "seed": seed}
    result = result.assign_coords(scored=(("subject", "model"), scored))
    return _named_after(columns, result.assign_attrs(provenance(trials) | attrs))


def _complete(scores: xr.Dataset, test: str, needed: str) -> xr.DataArray:
    """Which subjects have all their evidence. The others are named."""
    others = [dim for dim in scores.log_evidence.dims if dim != "subject"]
    included = scores.log_evidence.notnull().all(others)
    if not included.any():
        reasons = listing(dict.fromkeys(filter(None, scores.problem.to_numpy().ravel())))
        raise InputError(f"No subject has evidence for {needed}: {reasons}.")
    if not included.all():
        left_out = listing(scores.subject[~included].to_numpy())
        warn(f"{test} leaves out subject {left_out}, for lack of evidence for {needed}.")
    return included


def _between_groups(
    scores: xr.Dataset, codes: Ints, labels: pd.Index, prior_count: float
) -> xr.Dataset:
    groups = xr.DataArray(subject_groups(codes, labels), {"subject": scores.subject})
    evidence = scores.log_evidence[scores.included]
    found = selection_between_groups(evidence, groups, prior_count=prior_count)
    if len(lost := labels[match(labels, found.group.to_numpy()) == BLANK]):
        warn(f"The test between groups leaves out {listing(lost)}, where no subject has evidence.")
    return found.drop_dims("subject").assign(subject_group=groups)


def _between_conditions(
    levels: dict[Any, xr.Dataset], condition: str, prior_count: float
) -> xr.Dataset:
    scores = xr.concat(list(levels.values()), "condition").assign_coords(condition=list(levels))
    scores = scores.transpose("subject", "condition", "model")
    needed = f"every model at every level of {condition!r}"
    scores["included"] = _complete(scores, "The test between conditions", needed)
    evidence = scores.log_evidence[scores.included]
    found = selection_between_conditions(evidence, prior_count=prior_count)
    scores = scores.rename({name: f"condition_{name}" for name in scores.data_vars})
    return scores.assign(found.reindex(subject=scores.subject))


def _named_after(columns: dict[str, str], result: xr.Dataset) -> xr.Dataset:
    """Give the dimensions "group" and "condition" the names of the user's columns."""
    taken = [str(name) for name in result.variables if name not in columns]
    names: dict[str, str] = {}
    for role, column in columns.items():
        names[role] = unused_dimension(column, [*taken, *names.values()])
        result.attrs |= {role: column, f"{role}_dimension": names[role]}
    # By way of names that nothing has, since a user may call their group "condition".
    result = result.rename({role: f"/{role}" for role in names})
    return result.rename({f"/{role}": name for role, name in names.items()})


def _marginal(
    bound: BoundModel,
    description: str,
    tolerance: float,
    seed: int,
    workers: Workers,
    progress: bool,
) -> xr.Dataset:
    subjects, arguments = bound.trials.subjects, (bound, tolerance, seed)
    rows = map_units(_integrator, arguments, len(subjects), description, workers, progress)
    table = pd.DataFrame(list(rows), columns=["log_evidence", "error", "problem"])
    kinds = {"log_evidence": float, "error": float, "problem": object}
    variables = {
        name: ("subject", table[name].to_numpy(kind, True)) for name, kind in kinds.items()
    }
    return xr.Dataset(variables, {"subject": subjects})


def _integrator(bound: BoundModel, tolerance: float, seed: int) -> Work:
    density_of = prepare(bound, Target.POSTERIOR)

    def integrate(subject: int) -> Row:
        if not bound.trials.n_answered[subject]:
            return {"problem": NO_CHOICES}
        rng = subject_rng(seed, bound.trials.subjects[subject], "evidence")
        found = log_evidence(density_of(subject), rng, tolerance)
        if np.isnan(found.log_evidence):
            return {"problem": NOT_FINITE}
        imprecise = f"Monte Carlo error {found.error:.2g}" if found.error > tolerance else ""
        return vars(found) | {"problem": imprecise}

    return integrate


def _fingerprints(trials: Trials) -> list[str]:
    """A digest of each subject's choices and choice sets.

    It travels with the evidence, so that `group_selection` can refuse results joined from runs
    on different trials.
    """
    digests = []
    for subject in range(len(trials.subjects)):
        rows = trials.rows_of(subject)
        answered = trials.answered[rows]
        action = trials.action[rows][answered].astype(np.int32)
        offered = np.ones((len(action), len(trials.task.actions)), bool)
        if trials.available is not None:
            offered = trials.available[rows][answered]
        digests.append(hashlib.sha256(action.tobytes() + offered.tobytes()).hexdigest()[:12])
    return digests
