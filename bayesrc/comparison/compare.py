"""`compare`: each subject's evidence for each model, and the group's verdict."""

import hashlib
import json
from collections.abc import Mapping
from typing import Literal

import numpy as np
import xarray as xr

from bayesrc.comparison.selection import group_selection, require_prior_count
from bayesrc.engine.binding import BoundModel, bind
from bayesrc.errors import InputError, listing, warn
from bayesrc.inference.density import Target, prepare
from bayesrc.inference.evidence import TOLERANCE, log_evidence
from bayesrc.inference.fit import NOT_FINITE, point_estimates
from bayesrc.inference.optimise import RESTARTS
from bayesrc.modeling import Model
from bayesrc.parallel import map_subjects, subject_rng
from bayesrc.results import NO_CHOICES, provenance, warn_of_problems
from bayesrc.trials.structure import Trials


def compare(
    models: Mapping[str, Model],
    trials: Trials,
    *,
    method: Literal["marginal", "bic"] = "marginal",
    prior_count: float = 1.0,
    tolerance: float = TOLERANCE,
    seed: int = 0,
    workers: int | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Compare models on the same trials, subject by subject and for the group.

    Parameters
    ----------
    models
        Two or more, by name.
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
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError("Give two or more models by name: {'M0': DeltaRule(tau=0), 'M1': ...}.")
    if method not in ("marginal", "bic"):
        raise InputError(f"The method must be 'marginal' or 'bic', not {method!r}.")
    if not tolerance > 0:
        raise InputError(f"The tolerance must be positive, not {tolerance}.")
    require_prior_count(prior_count)
    bound = {name: bind(model, trials) for name, model in models.items()}

    scores = []
    for name, model in bound.items():
        if method == "bic":
            fits = point_estimates(model, "mle", RESTARTS, seed, workers, progress)["diagnostics"]
            scores.append(fits[["bic", "problem"]].assign(log_evidence=-fits.bic / 2))
        else:
            scores.append(
                _marginal(model, f"Evidence for {name}", tolerance, seed, workers, progress)
            )
        warn_of_problems(f"The evidence for {name}", scores[-1].problem)
    result = xr.concat(scores, "model").transpose("subject", "model")
    scored = np.repeat(np.array(_fingerprints(trials))[:, None], len(models), axis=1)
    result = result.assign_coords(model=list(models), scored=(("subject", "model"), scored))

    included = result.log_evidence.notnull().all("model").reset_coords(drop=True)
    if not included.any():
        reasons = listing(dict.fromkeys(filter(None, result.problem.to_numpy().ravel())))
        raise InputError(f"No subject has evidence for every model: {reasons}.")
    if not included.all():
        left_out = listing(trials.subjects[~included.to_numpy()])
        warn(f"The group selection leaves out subject {left_out}, for lack of evidence.")
    selection = group_selection(result.log_evidence[included], prior_count=prior_count)
    selection = selection.drop_vars("scored").reindex(subject=result.subject)
    described = json.dumps({str(name): repr(model) for name, model in models.items()})
    attrs = {"models": described, "method": method, "prior_count": prior_count, "seed": seed}
    return result.assign({**selection.data_vars, "included": included}).assign_attrs(
        provenance(trials) | attrs
    )


def _marginal(
    bound: BoundModel,
    description: str,
    tolerance: float,
    seed: int,
    workers: int | None,
    progress: bool,
) -> xr.Dataset:
    subjects, density_of = bound.trials.subjects, prepare(bound, Target.POSTERIOR)

    def integrate(subject: int) -> tuple[float, float, str]:
        if not bound.trials.n_answered[subject]:
            return np.nan, np.nan, NO_CHOICES
        rng = subject_rng(seed, subjects[subject], "evidence")
        found = log_evidence(density_of(subject), rng, tolerance)
        if np.isnan(found.log_evidence):
            return np.nan, np.nan, NOT_FINITE
        imprecise = f"Monte Carlo error {found.error:.2g}" if found.error > tolerance else ""
        return found.log_evidence, found.error, imprecise

    rows = map_subjects(integrate, len(subjects), description, workers, progress)
    values, errors, problems = zip(*rows, strict=True)
    return xr.Dataset(
        {
            "log_evidence": ("subject", np.array(values)),
            "error": ("subject", np.array(errors)),
            "problem": ("subject", np.array(problems, object)),
        },
        {"subject": subjects},
    )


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
