"""Fit each subject separately: by NUTS, or by finding a maximum."""

from typing import Any

import numpy as np
import xarray as xr

from bayesrc.arrays import Floats
from bayesrc.engine.binding import BoundModel
from bayesrc.errors import require_count
from bayesrc.inference.convergence import STATS, Sampling, faults, mixing
from bayesrc.inference.density import Density, Target, prepare
from bayesrc.inference.optimise import Mode, find_modes, runaways
from bayesrc.inference.proposal import MODES_WITHIN, adapt, jump
from bayesrc.parallel import map_subjects, subject_rng
from bayesrc.results import NO_CHOICES, numbered

NOT_FINITE = "the likelihood or its gradient is not finite"


def sample_all(
    bound: BoundModel, settings: Sampling, seed: int, workers: int | None, progress: bool
) -> dict[str, xr.Dataset]:
    """The groups of a NUTS result."""
    # nutpie takes seconds to import, and point estimates do not need it.
    from bayesrc.inference import nuts

    subjects = bound.trials.subjects
    shape = settings.chains, settings.draws, len(subjects)
    values = np.full((*shape, len(bound.slots)), np.nan)
    stats: dict[str, Any] = {name: np.zeros(shape, kind) for name, kind in STATS.items()}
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
        modes = find_modes(density, rng, within=MODES_WITHIN)
        proposal = adapt(density, modes, rng)[0] if len(modes) > 1 else None
        for attempt in settings.attempts():
            try:
                chains = nuts.sample(density, rng, attempt)
            except RuntimeError as error:
                return {"problem": f"the sampler failed: {str(error).splitlines()[0]}"}
            x = chains.positions
            x = x if proposal is None else jump(x, density, proposal, rng)
            r_hat, ess = mixing(x)
            checks: dict[str, Any] = {
                "r_hat": r_hat.max(),
                "ess_bulk": ess.min(),
                "divergences": chains.divergences,
            }
            if not (problem := faults(**checks)):
                break
        values[:, :, subject, density.free] = density.scales.constrain(x)[0]
        for name, draws in chains.stats.items():
            stats[name][:, :, subject] = draws
        return vars(attempt) | checks | {"modes": len(modes), "problem": problem}

    rows = list(map_subjects(sample, len(subjects), "Sampling", workers, progress))
    dims = "chain", "draw", "subject"
    by_subject = xr.Dataset({name: (dims, s) for name, s in stats.items()}, {"subject": subjects})
    # Subjects are independent, so their energies add up to the study's, which ArviZ can plot.
    energy = by_subject.energy.astype(float).sum("subject")
    return {
        "posterior": numbered(bound.label(values, dims[:2])),
        "sample_stats": numbered(by_subject.rename(energy="subject_energy").assign(energy=energy)),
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
        values[subject, density.free], slopes = density.scales.constrain(best.x)
        errors[subject, density.free] = slopes * best.standard_errors
        diverged, problem = _flaw(density, best)
        row = {
            "loglik": density.loglik(values[subject]),
            "n_parameters": density.size,
            "problem": problem,
            "diverged": diverged,
        }
        if method == "mle":
            row["bic"] = bic(row["loglik"], density.size, bound.trials.n_answered[subject])
        return row

    rows = list(map_subjects(maximise, len(subjects), "Optimising", workers, progress))
    measures = "loglik", "n_parameters", *(["bic"] if method == "mle" else [])
    return {
        "posterior": numbered(bound.label(values[None, None], ("chain", "draw"))),
        "standard_error": bound.label(errors, ()),
        "diagnostics": _diagnostics(bound, rows, measures).assign(
            diverged=("subject", [row.get("diverged", False) for row in rows])
        ),
    }


def bic(loglik: Any, n_parameters: int, n_trials: int) -> float:
    """The Bayesian information criterion, from the maximum log-likelihood."""
    return float(n_parameters * np.log(n_trials) - 2 * loglik)


def _fill_fixed(bound: BoundModel, subject: int, values: Floats) -> None:
    values[...] = np.where(bound.met[subject], bound.fixed_values, np.nan)


def _flaw(density: Density, best: Mode) -> tuple[bool, str]:
    """Whether the maximum lies at infinity, and what is wrong with it, if anything."""
    if len(escaping := runaways(density, best)):
        names = ", ".join(density.names[i] for i in escaping)
        return True, f"the maximum likelihood diverges in {names}"
    names = ", ".join(density.names[i] for i in best.undetermined)
    return False, names and f"singular Hessian: {names} at a limit or not identified"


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
