"""Contests of samplers: a hierarchy, subjects apart, and a start from nothing compiled."""

import pkgutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from peers import judging
from peers.clock import Timed, timed
from peers.judging import Side
from peers.ours import Draws, Runs
from peers.processes import Job, Unavailable, a_core_each, cores, first_unavailable, run
from peers.sampler import Probe, Sampler, Settings
from peers.studies import Posterior, Study

STAN, NUMPYRO, NUTPIE = "Stan", "NumPyro", "JAX under nutpie"
SAMPLERS = {
    NUTPIE: "with_jax:Nutpie",
    "PyMC": "with_pymc:PyMC",
    STAN: "with_stan:Stan",
    NUMPYRO: "with_jax:NumPyro",
}
_PILOT_SUBJECTS = 2
# A peer that the screening finds this many times slower than the best cannot win.
_HOPELESS = 4


def hierarchy(study: Study, settings: Settings) -> list[Side]:
    runs = ours(Job("ours:posterior", (study, True), settings.empty_caches), settings)
    own, reference = _our_side(runs), runs.calls[0].value
    posterior = Posterior(study, _centred(study, reference))
    own.note = f"peers centre {posterior.centred.sum()} of {study.n_slots} slots"
    peers = _race(posterior, reference, settings)
    for side in own, *peers:
        side.amount = side.ess
    return [own, *peers]


def separate(study: Study, settings: Settings) -> list[Side]:
    runs = ours(Job("ours:posterior", (study, False), settings.empty_caches), settings)
    return [_our_side(runs), *_race(Posterior(study), runs.calls[0].value, settings)]


def cold_start(study: Study, settings: Settings, name: str) -> list[Side]:
    """Stan compiles into an empty folder and samples. Its time leaves out Python's start."""
    runs = ours(Job("ours:command", (study, name), empty_caches=True), settings)
    posterior, stan = Posterior(study), Side(STAN)
    with tempfile.TemporaryDirectory() as programs:
        settings = replace(settings, programs=Path(programs))
        if _screen([stan], posterior, settings, pilot=False):
            _full_run(stan, posterior, 0, runs.calls[0].value, settings)
    if stan.seconds is not None:
        stan.seconds += stan.compile_seconds
        stan.cpu_seconds += stan.compile_seconds
        stan.note = "the time includes compiling"
    return [_our_side(runs), stan]


def ours(job: Job, settings: Settings) -> Runs:
    runs = run(job, cores(settings))
    if isinstance(runs, Unavailable):
        raise RuntimeError(f"bayesrc {runs.reason}")
    return runs


def _our_side(runs: Runs) -> Side:
    side = judging.our_side(runs)
    judging.add_mixing(side, [call.value for call in runs.calls])
    return side


def _centred(study: Study, draws: Draws) -> np.ndarray:
    """The slots in which the data say more about a subject than the population does."""
    n, quantities = study.n_slots, np.concatenate(draws.quantities[0])
    within = quantities[:, 2 * n :].var(axis=0).reshape(n, -1).mean(axis=1)
    return within < (quantities[:, n : 2 * n] ** 2).mean(axis=0) / 2


def _race(posterior: Posterior, reference: Draws, settings: Settings) -> list[Side]:
    sides = [Side(name) for name in SAMPLERS]
    ranked = _screen(sides, posterior, settings, pilot=not posterior.pooled)
    for place, (side, form) in enumerate(ranked):
        hopeful = side.screening_seconds < _HOPELESS * ranked[0][0].screening_seconds
        if place < settings.finalists and hopeful:
            _full_run(side, posterior, form, reference, settings)
        else:
            side.note = "screened only"
    return sides


def _screen(
    sides: list[Side], posterior: Posterior, settings: Settings, pilot: bool
) -> list[tuple[Side, int]]:
    """The peers that are present, fastest first, each with its best form."""
    point = posterior.start(0) * 3
    jobs = [Job("sampling:probe", (side.name, posterior, settings, point, pilot)) for side in sides]
    expected, found = posterior.our_log_density(point), []
    for side, result in zip(sides, a_core_each(jobs, settings), strict=True):
        if isinstance(result, Unavailable):
            side.note = result.reason
            continue
        probed, side.screening_seconds = result
        side.checks.append(judging.same_density(probed.log_density, expected))
        found.append((side, probed.form))
    return sorted(found, key=lambda pair: pair[0].screening_seconds)


def _full_run(
    side: Side, posterior: Posterior, form: int, reference: Draws, settings: Settings
) -> None:
    n = len(cores(settings))
    if posterior.pooled:
        # More chains would add time and effective draws in proportion.
        shares = [[(0, [seed]) for seed in range(k, max(n, 2), n)] for k in range(n)]
    else:
        subjects = range(posterior.study.n_subjects)
        shares = [[(s, _seeds(s, settings)) for s in subjects[k::n]] for k in range(n)]
    jobs = [
        Job("sampling:sample", (side.name, posterior, settings, form, share), settings.empty_caches)
        for share in shares
    ]
    results = a_core_each(jobs, settings)
    if missing := first_unavailable(results):
        side.note = missing.reason
        return
    judging.add_times(side, *zip(*results, strict=True))
    by_part: dict[int, list[np.ndarray]] = {}
    finished = [pair for done, _ in results for pair in done.value]
    for part, chains in finished:
        by_part.setdefault(part, []).extend(chains.points)
    points = np.array([by_part[part] for part in sorted(by_part)])
    quantities = (
        np.apply_along_axis(posterior.quantities, 3, points) if posterior.pooled else points
    )
    draws = Draws(quantities, sum(chains.divergences for _, chains in finished))
    side.gradients_a_draw = sum(chains.gradients for _, chains in finished) / points[..., 0].size
    judging.add_mixing(side, [draws])
    side.checks.append(judging.same_means(draws, reference))


def _seeds(subject: int, settings: Settings) -> list[int]:
    return list(range(subject * settings.chains, (subject + 1) * settings.chains))


def _sampler(name: str, *arguments: Any) -> Sampler:
    return pkgutil.resolve_name(f"{__package__}.{SAMPLERS[name]}")(*arguments)


def probe(
    name: str, posterior: Posterior, settings: Settings, point: np.ndarray, pilot: bool
) -> tuple[Probe, float]:
    """Also the seconds for a gradient or, where a sampler's overhead counts, for a subject."""
    sampler = _sampler(name, posterior, settings)
    probed = sampler.probe(point)
    if not pilot:
        return probed, probed.gradient_seconds
    sampler.compile(probed.form)
    sampler.sample(0, [0])
    subjects = range(min(_PILOT_SUBJECTS, posterior.study.n_subjects))
    done = timed(lambda: [sampler.sample(s, _seeds(s, settings)) for s in subjects])
    return probed, done.cpu_seconds / len(subjects)


def sample(
    name: str,
    posterior: Posterior,
    settings: Settings,
    form: int,
    share: list[tuple[int, list[int]]],
) -> tuple[Timed, float]:
    """One core's share of parts and seeds, and the seconds spent compiling."""
    sampler = _sampler(name, posterior, settings)
    compiling = sampler.compile(form)
    return timed(lambda: [(part, sampler.sample(part, seeds)) for part, seeds in share]), compiling
