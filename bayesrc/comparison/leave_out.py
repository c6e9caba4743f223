"""How well one model predicts each block or subject from all the others."""

from dataclasses import dataclass, replace

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.checkpoints import Row
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.pointwise import Pointwise
from bayesrc.fitting.log_likelihood import by_subject
from bayesrc.hierarchy import sampling
from bayesrc.hierarchy.approximation import Approximation
from bayesrc.hierarchy.held_out import integrated
from bayesrc.hierarchy.population import Population
from bayesrc.hierarchy.variables import Draws
from bayesrc.inference.convergence import Sampling
from bayesrc.inference.density import Target, prepare
from bayesrc.inference.draws import in_slots
from bayesrc.inference.evidence import TOLERANCE, log_evidence
from bayesrc.inference.separate import sample_all
from bayesrc.parallel import Work, Workers, map_subjects, map_units, subject_rng


@dataclass(frozen=True)
class Scores:
    """By point. `pareto_k` is from before any refit, and NaN where none was estimated."""

    elpd: Floats
    pareto_k: Floats
    refitted: np.ndarray
    problem: np.ndarray

    @classmethod
    def empty(cls, size: int) -> "Scores":
        elpd, pareto_k = np.full((2, size), np.nan)
        return cls(elpd, pareto_k, np.zeros(size, bool), np.full(size, "", object))


@dataclass(frozen=True)
class LeaveOut:
    """`point` numbers the block or subject of each answered trial."""

    point: Ints
    settings: Sampling
    largest_k: float
    seed: int
    workers: Workers
    progress: bool

    def separately(self, bound: BoundModel) -> Scores:
        """A refit is the subject's evidence with the point, over their evidence without it."""
        trials, scores = bound.trials, Scores.empty(self.point.max() + 1)
        own = by_subject(trials, self.point)
        # With a subject's only point left out, nothing remains to be sampled but the prior.
        if bound.free_parameters and any(len(np.unique(points)) > 1 for points in own):
            fitted = sample_all(bound, self.settings, self.seed, *self._running)
            values = in_slots(bound, fitted["posterior"]).reshape(-1, len(own), len(bound.slots))
            for subject, problem in enumerate(fitted["diagnostics"].problem.to_numpy()):
                if len(np.unique(own[subject])) > 1 and not problem:
                    logliks = _pointwise(bound, subject, own[subject])(values[:, subject])
                    _smooth(logliks, scores, np.unique(own[subject]))
        scores.refitted[:] = ~(scores.pareto_k <= self.largest_k)
        owners = [s for s, points in enumerate(own) if scores.refitted[points].any()]
        arguments = bound, self.point, scores.refitted, owners, self.seed
        rows = map_units(_by_evidence, arguments, len(owners), "Refitting", *self._running)
        for subject, row in zip(owners, rows, strict=True):
            points = _chosen(own[subject], scores.refitted)
            scores.elpd[points], scores.problem[points] = row.get("elpd", np.nan), row["problem"]
        return scores

    def pooled(self, population: Population) -> Scores:
        """A refit samples the whole hierarchy again, without the point."""
        bound, scores = population.bound, Scores.empty(self.point.max() + 1)
        own = by_subject(bound.trials, self.point)
        full = sampling.sample(population, self.settings, self.seed, *self._running)
        scores.problem[:] = full.problem

        def estimate(subject: int) -> None:
            if len(points := own[subject]):
                logliks = _held_out(population, full.draws, [full.near], subject, points, self.seed)
                _smooth(logliks, scores, np.unique(points))

        list(map_subjects(estimate, len(own), "Leaving out", *self._running))
        scores.refitted[:] = ~(scores.pareto_k <= self.largest_k)
        doubtful = np.flatnonzero(scores.refitted)
        arguments = population, full.near, self.point, doubtful, self.settings, self.seed
        rows = map_units(_by_sampling, arguments, len(doubtful), "Refitting", *self._running)
        for point, row in zip(doubtful, rows, strict=True):
            scores.elpd[point], scores.problem[point] = row.get("elpd", np.nan), row["problem"]
        return scores

    @property
    def _running(self) -> tuple[Workers, bool]:
        return self.workers, self.progress


def _by_evidence(
    bound: BoundModel, point: Ints, wanted: Bools, owners: list[int], seed: int
) -> Work:
    own = by_subject(bound.trials, point)
    prepare(bound, Target.POSTERIOR)  # compiled here, as it cannot be in threads

    def refit(at: int) -> Row:
        subject = owners[at]
        rng = subject_rng(seed, bound.trials.subjects[subject], "leave out")
        alone = bound.of_subject(subject)
        parts = [_without(alone, own[subject] == p) for p in _chosen(own[subject], wanted)]
        whole, *rests = (
            log_evidence(prepare(part, Target.POSTERIOR)(0), rng, TOLERANCE)
            for part in (alone, *parts)
        )
        errors = np.hypot(whole.error, [rest.error for rest in rests])
        problems = ["" if e <= 5 * TOLERANCE else f"Monte Carlo error {e:.2g}" for e in errors]
        return {
            "elpd": whole.log_evidence - np.array([rest.log_evidence for rest in rests]),
            "problem": np.array(problems),
        }

    return refit


def _by_sampling(
    population: Population,
    near: Approximation,
    point: Ints,
    doubtful: Ints,
    settings: Sampling,
    seed: int,
) -> Work:
    bound = population.bound
    own, owner = by_subject(bound.trials, point), bound.trials.subject[bound.trials.answered]
    prepare(bound, Target.POSTERIOR)  # compiled here, as it cannot be in threads

    def refit(at: int) -> Row:
        left_out = point == doubtful[at]
        subject = owner[left_out][0]
        rest = replace(population, bound=_without(bound, left_out))
        posterior = sampling.sample(rest, settings, seed, 1, False)
        nears, points = [near, posterior.near], own[subject]
        logliks = _held_out(population, posterior.draws, nears, subject, points, seed)
        held_out = logliks[:, doubtful[at] - points[0]]
        return {"elpd": logsumexp(held_out) - np.log(len(held_out)), "problem": posterior.problem}

    return refit


def _held_out(
    population: Population,
    draws: Draws,
    nears: list[Approximation],
    subject: int,
    points: Ints,
    seed: int,
) -> Floats:
    """Shape (draw, point). A second approximation means that the draws are a refit's."""
    rng = subject_rng(seed, population.bound.trials.subjects[subject], "leave out")
    pointwise = _pointwise(population.bound, subject, points)
    has_trials = len(nears) == 1 or pointwise.size > 1
    whole, given_rest = integrated(population, draws, nears, subject, pointwise, rng, has_trials)
    return whole[:, None] if pointwise.size == 1 else given_rest


def _chosen(points: Ints, wanted: Bools) -> Ints:
    return np.unique(points[wanted[points]])


def _pointwise(bound: BoundModel, subject: int, points: Ints) -> Pointwise:
    return Pointwise(bound, subject, points - points[0])


def _smooth(logliks: Floats, scores: Scores, points: Ints) -> None:
    """Pareto-smoothed importance sampling, from shape (draw, point)."""
    for point, loglik in zip(points, logliks.T, strict=True):
        if np.ptp(loglik) < 1e-9:
            scores.elpd[point], scores.pareto_k[point] = loglik[0], 0.0
        elif np.isfinite(loglik).all():
            log_weights, scores.pareto_k[point] = array_stats.psislw(loglik)
            scores.elpd[point] = logsumexp(log_weights + loglik) - logsumexp(log_weights)


def _without(bound: BoundModel, of_answered: np.ndarray) -> BoundModel:
    """Learning restarts in each block, so missing a whole one changes nothing in the others."""
    left_out = bound.trials.answered.copy()
    left_out[left_out] = of_answered
    return replace(bound, trials=bound.trials.without(left_out))
