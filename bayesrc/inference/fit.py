"""`fit`: a model's parameters, for each subject separately."""

import json
from typing import Any, Literal

import numpy as np
import xarray as xr

from bayesrc.arrays import Floats
from bayesrc.engine.binding import BoundModel, bind
from bayesrc.errors import InputError, ModelError, require_count
from bayesrc.inference.density import Target, prepare
from bayesrc.inference.optimise import RESTARTS, find_modes
from bayesrc.modeling import Model
from bayesrc.parallel import map_subjects, subject_rng
from bayesrc.results import NO_CHOICES, provenance, warn_of_problems
from bayesrc.trials.structure import Trials

NOT_FINITE = "the likelihood or its gradient is not finite"


def fit(
    model: Model,
    trials: Trials,
    *,
    method: Literal["nuts", "map", "mle"] = "nuts",
    draws: int = 1000,
    tune: int = 400,
    chains: int = 4,
    target_accept: float = 0.8,
    restarts: int = RESTARTS,
    seed: int = 0,
    workers: int | None = None,
    progress: bool = True,
) -> xr.DataTree:
    """Fit a model to each subject.

    Parameters
    ----------
    method
        "nuts" samples the posterior. "map" finds its mode, on the scale on which each prior is
        stated. "mle" maximises the likelihood and ignores the priors.
    draws, tune, chains, target_accept
        For NUTS. A subject who fails a convergence check is sampled again with smaller steps and
        for longer, and thinned to the same number of draws. Where a posterior has several
        `modes`, each draw is followed by Metropolis steps that can cross between them.
    restarts
        The number of starting points for "map" and "mle".
    seed
        With the subject's label, this fixes each subject's random numbers.
    workers
        How many subjects are fitted at once. By default, one for each core.

    Returns
    -------
    DataTree
        `posterior` has each free parameter by chain, draw and subject. A point estimate is one
        draw, with a `standard_error` group beside it. In `diagnostics`, `problem` is empty or
        says why a subject's result should not be trusted; a warning names those subjects.
    """
    if method not in ("nuts", "map", "mle"):
        raise InputError(f"The method must be 'nuts', 'map' or 'mle', not {method!r}.")
    bound = bind(model, trials)
    if not bound.free_parameters:
        raise ModelError(f"{model!r} has no free parameter. Use loglik or compare to score it.")
    if method == "nuts":
        for name, count, least in ("draws", draws, 4), ("tune", tune, 20), ("chains", chains, 2):
            require_count(name, count, least)
        if not 0 < target_accept < 1:
            raise InputError(f"target_accept must lie between 0 and 1, not {target_accept}.")
        settings = {"draws": draws, "tune": tune, "chains": chains, "target_accept": target_accept}
        groups = _sample_all(bound, settings, seed, workers, progress)
    else:
        settings = {"restarts": restarts}
        groups = point_estimates(bound, method, restarts, seed, workers, progress)

    warn_of_problems(f"The {method.upper()} fit of {model!r}", groups["diagnostics"].problem)
    priors = {s.name: s.prior.describe() if s.fixed is None else s.fixed for s in bound.slots}
    attrs = {"model": repr(model), "priors": json.dumps(priors), "method": method, "seed": seed}
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = provenance(trials) | attrs | settings
    return tree


def _sample_all(
    bound: BoundModel, settings: dict[str, Any], seed: int, workers: int | None, progress: bool
) -> dict[str, xr.Dataset]:
    # nutpie takes seconds to import, and point estimates do not need it.
    from bayesrc.inference import nuts

    subjects = bound.trials.subjects
    shape = settings["chains"], settings["draws"], len(subjects)
    values = np.full((*shape, len(bound.slots)), np.nan)
    stats = {name: np.zeros(shape, kind) for name, kind in nuts.STATS.items()}
    measures = "r_hat", "ess_bulk", "divergences", "target_accept", "thinning", "modes"

    density_of = prepare(bound, Target.POSTERIOR)

    def sample(subject: int) -> dict[str, Any]:
        if not bound.trials.n_answered[subject]:
            return {"problem": NO_CHOICES}
        density = density_of(subject)
        _fill_fixed(bound, subject, values[:, :, subject])
        if not density.size:
            return {"problem": ""}
        rng = subject_rng(seed, subjects[subject], "nuts")
        try:
            chains = nuts.sample(density, rng, nuts.Sampling(**settings))
        except RuntimeError as error:
            return {"problem": f"the sampler failed: {str(error).splitlines()[0]}"}
        values[:, :, subject, density.free] = density.values(chains.x)[0]
        for name, draws in chains.stats.items():
            stats[name][:, :, subject] = draws
        return {name: getattr(chains, name) for name in (*measures, "problem")}

    rows = list(map_subjects(sample, len(subjects), "Sampling", workers, progress))
    dims = "chain", "draw", "subject"
    posterior = _numbered(bound.label(values, dims[:2]))
    coords = {dim: posterior[dim] for dim in dims}
    return {
        "posterior": posterior,
        "sample_stats": xr.Dataset({name: (dims, draws) for name, draws in stats.items()}, coords),
        "diagnostics": _diagnostics(bound, rows, measures),
    }


def point_estimates(
    bound: BoundModel, method: str, restarts: int, seed: int, workers: int | None, progress: bool
) -> dict[str, xr.Dataset]:
    """The groups of a MAP or maximum-likelihood result."""
    require_count("restarts", restarts)
    subjects = bound.trials.subjects
    values, errors = np.full((2, len(subjects), len(bound.slots)), np.nan)

    density_of = prepare(bound, Target.MODE if method == "map" else Target.LIKELIHOOD)

    def maximise(subject: int) -> dict[str, Any]:
        if not bound.trials.n_answered[subject]:
            return {"problem": NO_CHOICES}
        density = density_of(subject)
        modes = find_modes(density, subject_rng(seed, subjects[subject], method), restarts)
        if not modes or not modes[0].converged:
            return {
                "problem": "no maximum found; the density may have none" if modes else NOT_FINITE
            }
        best = modes[0]
        _fill_fixed(bound, subject, values[subject])
        values[subject, density.free], slopes = density.values(best.x)
        errors[subject, density.free] = slopes * best.standard_errors
        names = ", ".join(density.names[i] for i in best.undetermined)
        row = {
            "loglik": density.loglik(values[subject]),
            "n_parameters": density.size,
            "problem": names and f"singular Hessian: {names} at a limit or not identified",
        }
        if method == "mle":
            row["bic"] = bic(row["loglik"], density.size, bound.trials.n_answered[subject])
        return row

    rows = list(map_subjects(maximise, len(subjects), "Optimising", workers, progress))
    measures = "loglik", "n_parameters", *(["bic"] if method == "mle" else [])
    return {
        "posterior": _numbered(bound.label(values[None, None], ("chain", "draw"))),
        "standard_error": bound.label(errors, ()),
        "diagnostics": _diagnostics(bound, rows, measures),
    }


def bic(loglik: Any, n_parameters: int, n_trials: int) -> float:
    """The Bayesian information criterion, from the maximum log-likelihood."""
    return float(n_parameters * np.log(n_trials) - 2 * loglik)


def _fill_fixed(bound: BoundModel, subject: int, values: Floats) -> None:
    values[...] = np.where(bound.met[subject], bound.fixed_values, np.nan)


def _numbered(draws: xr.Dataset) -> xr.Dataset:
    return draws.assign_coords({dim: np.arange(draws.sizes[dim]) for dim in ("chain", "draw")})


def _diagnostics(
    bound: BoundModel, rows: list[dict[str, Any]], measures: tuple[str, ...]
) -> xr.Dataset:
    columns: dict[str, Any] = {
        name: np.array([row.get(name, np.nan) for row in rows], float) for name in measures
    }
    columns["n_trials"] = bound.trials.n_answered
    columns["problem"] = np.array([row["problem"] for row in rows], object)
    variables = {name: ("subject", column) for name, column in columns.items()}
    return xr.Dataset(variables, {"subject": bound.trials.subjects})
