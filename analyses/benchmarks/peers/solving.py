"""Contests of solvers: maximum likelihood, and the frontier."""

import inspect

import numpy as np

import bayesrc as brc
from peers import judging
from peers.judging import Check, Side
from peers.processes import Job, Unavailable, a_core_each, cores, first_unavailable, run
from peers.sampler import Settings
from peers.sampling import ours
from peers.studies import Posterior, Study

OPTIMISERS = {"SciPy with NumPy": "numpy", "SciPy with JAX": "jax"}
_NATS = 0.01
# What `frontier` promises of its curve, as a share of the rewards' range.
_CURVE_ERROR = 1e-4


def maximum_likelihood(study: Study, settings: Settings) -> list[Side]:
    runs = ours(Job("ours:maxima", (study,), settings.empty_caches), settings)
    restarts = inspect.signature(brc.fit).parameters["restarts"].default
    posterior, n = Posterior(study), len(cores(settings))
    point, shares = posterior.start(0) * 3, [range(k, study.n_subjects, n) for k in range(n)]
    expected = posterior.our_log_density(point) - posterior.log_prior(point)
    sides = [judging.our_side(runs)]
    for name, written in OPTIMISERS.items():
        sides.append(side := Side(name))
        jobs = [Job("with_scipy:maximise", (written, study, s, restarts, point)) for s in shares]
        results = a_core_each(jobs, settings)
        if missing := first_unavailable(results):
            side.note = missing.reason
            continue
        maxima, compiling, at_point = zip(*results, strict=True)
        judging.add_times(side, maxima, compiling)
        found = np.concatenate([share.value for share in maxima])
        gain = found - runs.calls[0].value[np.concatenate(shares)]
        side.checks += [
            judging.same_density(at_point[0], expected),
            Check("maxima above ours, nats", np.maximum(gain, 0).max(), _NATS),
            Check("maxima below ours, nats", np.maximum(-gain, 0).max(), _NATS),
        ]
    return sides


def frontier(study: Study, settings: Settings) -> list[Side]:
    """The task of each subject's first block. dit is handed the β at which bayesrc solved it."""
    tasks = _first_blocks(study.trials)
    runs = ours(Job("ours:frontiers", (tasks,), settings.empty_caches), settings)
    curves = runs.calls[0].value
    points = [
        (*task, *row)
        for task, curve in zip(tasks, curves, strict=True)
        for row in np.column_stack([curve.beta, curve.reward, curve.complexity])
        if 0 < row[0] < np.inf
    ]
    own, side = judging.our_side(runs), Side("dit")
    own.note = f"{len(tasks)} curves, {sum(curve.beta.size for curve in curves):,} points"
    done = run(Job("with_dit:frontiers", (points, _CURVE_ERROR)), cores(settings))
    if isinstance(done, Unavailable):
        side.note = done.reason
    else:
        side.seconds, side.cpu_seconds = done.seconds, done.cpu_seconds
        side.checks.append(
            Check("reward off the frontier, share of range", done.value, _CURVE_ERROR)
        )
    return [own, side]


def _first_blocks(trials: brc.Trials) -> list[tuple[np.ndarray, np.ndarray]]:
    """P(s) and Q(s, a), where the correct action pays 1."""
    tasks, actions = [], np.eye(len(trials.task.actions))
    for subject in range(len(trials.subjects)):
        rows = trials.answered & (trials.block == trials.block[trials.rows_of(subject)][0])
        _, first, counts = np.unique(trials.state[rows], return_index=True, return_counts=True)
        tasks.append((counts / counts.sum(), actions[trials.correct[rows][first]]))
    return tasks
