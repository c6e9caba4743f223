"""Fit each subject separately: by NUTS, or by finding a maximum."""

from typing import Any

import numpy as np
import xarray as xr

from bayesrc.arrays import Floats
from bayesrc.checkpoints import Row
from bayesrc.engine.binding import BoundModel
from bayesrc.errors import require_count
from bayesrc.inference import whitening
from bayesrc.inference.convergence import STATS, Sampling, faults
from bayesrc.inference.density import Density, Target, prepare
from bayesrc.inference.mixing import mixing
from bayesrc.inference.optimise import Mode, find_modes, runaways
from bayesrc.inference.proposal import MODES_WITHIN, adapt, jump
from bayesrc.parallel import Work, Workers, map_units, subject_rng
from bayesrc.results import NO_CHOICES, numbered

NOT_FINITE = "the likelihood or its gradient is not finite"


def sample_all(
    bound: BoundModel, settings: Sampling, seed: int, workers: Workers, progress: bool
) -> dict[str, xr.Dataset]:
    """The groups of a NUTS result."""
    subjects = bound.trials.subjects
    shape = settings.chains, settings.draws, len(subjects)
    values = np.full((*shape, len(bound.slots)), np.nan)
    stats: dict[str, Any] = {name: np.zeros(shape, kind) for name, kind in STATS.items()}
    measures = "r_hat", "ess_bulk", "divergences", "target_accept", "thinning", "modes"

    rows: list[Row] = []
    arguments = bound, settings, seed
    for row in map_units(_sampler, arguments, len(subjects), "Sampling", workers, progress):
        for name, whole in (stats | {"values": values}).items():
            if name in row:
                whole[:, :, len(rows)] = row[name]
        rows.append({name: row[name] for name in (*measures, "problem") if name in row})
    dims = "chain", "draw", "subject"
    by_subject = xr.Dataset({name: (dims, s) for name, s in stats.items()}, {"subject": subjects})
    # Subjects are independent, so their energies add up to the study's, which ArviZ can plot.
    energy = by_subject.energy.astype(float).sum("subject")
    return {
        "posterior": numbered(bound.label(values, dims[:2])),
        "sample_stats": numbered(by_subject.rename(energy="subject_energy").assign(energy=energy)),
        "diagnostics": _diagnostics(bound, rows, measures),
    }


def _sampler(bound: BoundModel, settings: Sampling, seed: int) -> Work:
    # nutpie is slow to import, and point estimates do not need it.
    from bayesrc.inference import nuts

    density_of = prepare(bound, Target.POSTERIOR)
    whitening.compiled()

    def sample(subject: int) -> Row:
        if not bound.trials.n_answered[subject]:
            return {"problem": NO_CHOICES}
        density = density_of(subject)
        values = np.tile(_fixed(bound, subject), (settings.chains, settings.draws, 1))
        if not density.size:
            return {"values": values, "problem": ""}
        rng = subject_rng(seed, bound.trials.subjects[subject], "nuts")
        modes = find_modes(density, rng, within=MODES_WITHIN)
        proposal = adapt(density, modes, rng)[0] if len(modes) > 1 else None
        if not modes:
            return {"problem": NOT_FINITE}
        white = whitening.Whitened(density, modes[0])
        for attempt in settings.attempts():
            try:
                chains = nuts.sample(white, rng, attempt)
            except RuntimeError as error:
                return {"problem": f"the sampler failed: {str(error).splitlines()[0]}"}
            x = white.x(chains.positions)
            x = x if proposal is None else jump(x, density, proposal, rng)
            r_hat, ess = mixing(x)
            checks: dict[str, Any] = {
                "r_hat": r_hat.max(),
                "ess_bulk": ess.min(),
                "divergences": chains.divergences,
            }
            if not (problem := faults(**checks)):
                break
        values[..., density.free] = density.scales.constrain(x)[0]
        found = {"values": values, "modes": len(modes), "problem": problem}
        return vars(attempt) | checks | chains.stats | found

    return sample


def point_estimates(
    bound: BoundModel, method: str, restarts: int, seed: int, workers: Workers, progress: bool
) -> dict[str, xr.Dataset]:
    """The groups of a MAP or maximum-likelihood result."""
    require_count("restarts", restarts)
    arguments, size = (bound, method, restarts, seed), len(bound.trials.subjects)
    rows = list(map_units(_maximiser, arguments, size, "Optimising", workers, progress))
    unknown = np.full(len(bound.slots), np.nan)
    values, errors = (np.array([row.get(n, unknown) for row in rows]) for n in ("values", "errors"))
    measures = "loglik", "n_parameters", *(["bic"] if method == "mle" else [])
    return {
        "posterior": numbered(bound.label(values[None, None], ("chain", "draw"))),
        "standard_error": bound.label(errors, ()),
        "diagnostics": _diagnostics(bound, rows, measures).assign(
            diverged=("subject", [row.get("diverged", False) for row in rows])
        ),
    }


def _maximiser(bound: BoundModel, method: str, restarts: int, seed: int) -> Work:
    density_of = prepare(bound, Target.MODE if method == "map" else Target.LIKELIHOOD)

    def maximise(subject: int) -> Row:
        if not bound.trials.n_answered[subject]:
            return {"problem": NO_CHOICES}
        density = density_of(subject)
        rng = subject_rng(seed, bound.trials.subjects[subject], method)
        modes = find_modes(density, rng, restarts)
        if not modes or not modes[0].converged:
            return {
                "problem": "no maximum found; the density may have none" if modes else NOT_FINITE
            }
        best, values, errors = modes[0], _fixed(bound, subject), np.full(len(bound.slots), np.nan)
        values[density.free], slopes = density.scales.constrain(best.x)
        errors[density.free] = slopes * best.standard_errors
        diverged, problem = _flaw(density, best)
        row: Row = {
            "values": values,
            "errors": errors,
            "loglik": density.loglik(values),
            "n_parameters": density.size,
            "problem": problem,
            "diverged": diverged,
        }
        if method == "mle":
            row["bic"] = bic(row["loglik"], density.size, bound.trials.n_answered[subject])
        return row

    return maximise


def bic(loglik: Any, n_parameters: int, n_trials: int) -> float:
    """The Bayesian information criterion, from the maximum log-likelihood."""
    return float(n_parameters * np.log(n_trials) - 2 * loglik)


def _fixed(bound: BoundModel, subject: int) -> Floats:
    return np.where(bound.met[subject], bound.fixed_values, np.nan)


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
