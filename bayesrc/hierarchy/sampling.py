"""Sample a hierarchy until its draws pass the checks, and label them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Floats
from bayesrc.engine.likelihood import Tapes
from bayesrc.errors import ModelError, listing
from bayesrc.hierarchy.approximation import Approximation
from bayesrc.hierarchy.contrasts import contrast_draws
from bayesrc.hierarchy.density import JointDensity
from bayesrc.hierarchy.population import Population
from bayesrc.hierarchy.tuning import subjects_x, tune
from bayesrc.hierarchy.variables import Draws, group_variables, slot_columns
from bayesrc.inference.convergence import Sampling, faults
from bayesrc.inference.mixing import mixing
from bayesrc.parallel import Workers, count_workers, shows_progress, subject_rng
from bayesrc.results import NO_CHOICES, numbered

if TYPE_CHECKING:
    from bayesrc.inference.nuts import Chains

# A subject whose ESS is below this share of the draws is split before another attempt.
_SLOW = 0.2
# With this share of divergences, the draws say nothing about where to split.
_STUCK = 0.1


@dataclass(frozen=True)
class Posterior:
    """The last attempt's draws, and the coordinates that it used.

    `problem` is empty, or says which checks failed anywhere.
    """

    draws: Draws
    tapes: Tapes
    near: Approximation
    stats: dict[str, Any]
    diagnostics: xr.Dataset
    problem: str


def sample(
    population: Population, settings: Sampling, seed: int, workers: Workers, progress: bool
) -> Posterior:
    """Every group variable and every subject's values must pass the checks."""
    rng = subject_rng(seed, "", "hierarchy")

    def briefly(density: JointDensity, short: Sampling) -> Floats:
        return _run(population, density, rng, short, workers, False).positions

    coordinates = tune(population, briefly, seed, workers, progress)
    visited = np.empty((0, population.n_coefficients))
    attempts = settings.attempts()
    for attempt in attempts:
        density = coordinates.density()
        chains = _run(population, density, rng, attempt, workers, progress)
        draws, near = density.draws(chains.positions, rng, workers), density.near
        diagnostics = _diagnose(population, draws, near, workers).assign(
            divergences=chains.divergences,
            target_accept=attempt.target_accept,
            thinning=attempt.thinning,
            lost_mode=_outside(visited, draws.coefficients),
        )
        visited = np.vstack([visited, np.median(draws.coefficients, axis=1)])
        posterior = Posterior(
            draws, coordinates.tapes, near, chains.stats, diagnostics, problem_of(diagnostics)
        )
        if not posterior.problem:
            break
        if attempt is attempts[0] and len(attempts) > 1 and not chains.divergences:
            # Slow mixing needs a longer run. Smaller steps would double its cost again.
            attempts[1] = replace(attempts[1], target_accept=attempt.target_accept)
        if chains.stats["diverging"].mean() > _STUCK:
            continue
        slow = np.flatnonzero(diagnostics.ess_bulk < _SLOW * attempt.chains * attempt.draws)
        coordinates.split(slow, draws)
    return posterior


def _run(
    population: Population,
    density: JointDensity,
    rng: np.random.Generator,
    settings: Sampling,
    workers: Workers,
    progress: bool,
) -> "Chains":
    # nutpie is slow to import, so it waits until the options are known to be sound.
    from bayesrc.inference import nuts

    try:
        return nuts.sample(density, rng, settings, count_workers(workers), shows_progress(progress))
    except RuntimeError as error:
        raise ModelError(_failure(population, density, rng, error)) from error


def problem_of(diagnostics: xr.Dataset) -> str:
    """The checks that a hierarchy fails, or an empty string."""
    lost = "an earlier run found another mode" if diagnostics.lost_mode else ""
    return ", ".join(filter(None, [faults(*worst(diagnostics)), lost]))


def _outside(visited: Floats, coefficients: Floats) -> bool:
    """Whether earlier chains settled where these never go. New starts can hide that."""
    low, high = coefficients.min(axis=(0, 1)), coefficients.max(axis=(0, 1))
    return bool(((visited < low) | (visited > high)).any())


def worst(diagnostics: xr.Dataset) -> tuple[float, float, int]:
    """The largest R-hat and the smallest bulk ESS of a hierarchy, and its divergences."""
    r_hat = np.max([diagnostics.r_hat.max(), diagnostics.group_r_hat.max(skipna=False)])
    ess = np.min([diagnostics.ess_bulk.min(), diagnostics.group_ess_bulk.min(skipna=False)])
    return float(r_hat), float(ess), int(diagnostics.divergences)


def labelled(population: Population, draws: Draws) -> dict[str, xr.Dataset]:
    """The groups "posterior" and, if there are any, "contrasts"."""
    bound, dims = population.bound, ("chain", "draw")
    values = np.stack(slot_columns(population, draws), axis=-1)
    values[:, :, ~bound.met | (bound.trials.n_answered == 0)[:, None]] = np.nan
    scales = {
        f"{name}_{suffix}": {"scale": link}
        for name, link in population.links.items()
        for suffix in ("mean", "sd", "effect")
    }
    groups = [
        xr.DataArray(found.values, found.axes, (*dims, *found.axes), name, scales.get(name))
        for name, found in group_variables(population, draws).items()
    ]
    posterior = xr.merge(
        [*groups, bound.label(values, dims)], join="outer", combine_attrs="drop_conflicts"
    )
    posterior.attrs = {}
    parts = {"posterior": posterior, "contrasts": contrast_draws(population, draws)}
    return {name: numbered(part) for name, part in parts.items() if part.data_vars}


def _diagnose(
    population: Population, draws: Draws, near: Approximation, workers: Workers
) -> xr.Dataset:
    trials = population.bound.trials
    answering = trials.n_answered > 0
    met = population.bound.met[:, population.free] & answering[:, None]
    r_hat, ess = np.full((2, *met.shape), np.nan)
    r_hat[met], ess[met] = mixing(subjects_x(population, draws)[:, :, met], workers)
    # A variable that never moved has no R-hat, and must not pass.
    r_hat[met & np.isnan(r_hat)] = np.inf
    r_hat, ess = np.fmax.reduce(r_hat, axis=1), np.fmin.reduce(ess, axis=1)
    problems = [
        faults(*row) if answered else NO_CHOICES
        for answered, *row in zip(answering, r_hat, ess, strict=True)
    ]

    names, group_r_hat, group_ess = [], [], []
    for name, found in group_variables(population, draws).items():
        flat = found.values.reshape(*found.values.shape[:2], -1)
        own_r_hat, own_ess = mixing(flat[..., np.ptp(flat, axis=(0, 1)) > 0])
        names.append(name)
        group_r_hat.append(own_r_hat.max() if own_r_hat.size else np.inf)
        group_ess.append(own_ess.min() if own_ess.size else 0)
    forms = np.array(["non-centred", "partly centred", "centred"], object)
    return xr.Dataset(
        {
            "r_hat": ("subject", r_hat),
            "ess_bulk": ("subject", ess),
            "split": ("subject", np.isin(np.arange(len(met)), list(near.splits))),
            "n_trials": ("subject", trials.n_answered),
            "problem": ("subject", np.array(problems, object)),
            "group_r_hat": ("quantity", group_r_hat),
            "group_ess_bulk": ("quantity", group_ess),
            "centring": ("spread", near.centring),
            "parametrisation": ("spread", forms[np.digitize(near.centring, [1 / 3, 2 / 3])]),
        },
        {
            "subject": trials.subjects,
            "quantity": pd.Index(names, dtype=object),
            "spread": pd.Index(population.spreads, dtype=object),
        },
    )


def _failure(
    population: Population, density: JointDensity, rng: np.random.Generator, error: Exception
) -> str:
    bound = population.bound
    draws = density.draws(density.start(rng)[None, None], rng)
    values = np.stack(slot_columns(population, draws), axis=-1)[0, 0]
    logliks, gradients = Tapes.record(bound, bound.fixed_values).loglik(bound.run_steps, values)
    faulty = ~np.isfinite(logliks + gradients[:, population.free].sum(axis=1))
    cause = f"the sampler failed: {str(error).splitlines()[0]}"
    if faulty.any():
        cause = f"the likelihood is not finite for subject {listing(bound.trials.subjects[faulty])}"
    return f"{bound.model!r} cannot be fitted as a hierarchy, because {cause}."
