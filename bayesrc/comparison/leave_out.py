"""How well one model predicts each block or subject from all the others."""

from dataclasses import dataclass, replace

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from bayesrc.arrays import Floats, Ints
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.pointwise import Pointwise
from bayesrc.fitting.log_likelihood import by_subject
from bayesrc.hierarchy import sampling
from bayesrc.hierarchy.held_out import integrated
from bayesrc.hierarchy.population import Population
from bayesrc.inference.convergence import Sampling
from bayesrc.inference.density import Target, prepare
from bayesrc.inference.draws import in_slots
from bayesrc.inference.evidence import TOLERANCE, log_evidence
from bayesrc.inference.separate import sample_all
from bayesrc.parallel import map_subjects, subject_rng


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
    workers: int | None
    progress: bool

    def separately(self, bound: BoundModel) -> Scores:
        """A refit is the subject's evidence with the point, over their evidence without it."""
        trials, scores = bound.trials, Scores.empty(self.point.max() + 1)
        own = by_subject(trials, self.point)
        # With a subject's only point left out, nothing remains to be sampled but the prior.
        if bound.free_parameters and any(len(np.unique(points)) > 1 for points in own):
            fitted = sample_all(bound, self.settings, self.seed, self.workers, self.progress)
            values = in_slots(bound, fitted["posterior"]).reshape(-1, len(own), len(bound.slots))
            for subject, problem in enumerate(fitted["diagnostics"].problem.to_numpy()):
                if len(np.unique(own[subject])) > 1 and not problem:
                    logliks = _pointwise(bound, subject, own[subject])(values[:, subject])
                    _smooth(logliks, scores, np.unique(own[subject]))
        scores.refitted[:] = ~(scores.pareto_k <= self.largest_k)
        # Compiled here, as it cannot be in threads.
        prepare(bound, Target.POSTERIOR)

        def refit(subject: int) -> None:
            points = np.unique(own[subject])
            if not len(points := points[scores.refitted[points]]):
                return
            rng = subject_rng(self.seed, trials.subjects[subject], "leave out")
            alone = bound.of_subject(subject)
            whole = log_evidence(prepare(alone, Target.POSTERIOR)(0), rng, TOLERANCE)
            for point in points:
                density = prepare(_without(alone, own[subject] == point), Target.POSTERIOR)(0)
                rest = log_evidence(density, rng, TOLERANCE)
                scores.elpd[point] = whole.log_evidence - rest.log_evidence
                if not (error := np.hypot(whole.error, rest.error)) <= 5 * TOLERANCE:
                    scores.problem[point] = f"Monte Carlo error {error:.2g}"

        list(map_subjects(refit, len(own), "Refitting", self.workers, self.progress))
        return scores

    def pooled(self, population: Population) -> Scores:
        """A refit samples the whole hierarchy again, without the point."""
        bound, scores = population.bound, Scores.empty(self.point.max() + 1)
        own, labels = by_subject(bound.trials, self.point), bound.trials.subjects
        full = sampling.sample(population, self.settings, self.seed, self.workers, self.progress)
        scores.problem[:] = full.problem

        def logliks(subject: int, posterior: sampling.Posterior) -> Floats:
            rng = subject_rng(self.seed, labels[subject], "leave out")
            nears = [full.near] if posterior is full else [full.near, posterior.near]
            pointwise = _pointwise(bound, subject, own[subject])
            has_trials = posterior is full or pointwise.size > 1
            whole, given_rest = integrated(
                population, posterior.draws, nears, subject, pointwise, rng, has_trials
            )
            return whole[:, None] if pointwise.size == 1 else given_rest

        def estimate(subject: int) -> None:
            if len(own[subject]):
                _smooth(logliks(subject, full), scores, np.unique(own[subject]))

        list(map_subjects(estimate, len(own), "Leaving out", self.workers, self.progress))
        scores.refitted[:] = ~(scores.pareto_k <= self.largest_k)
        doubtful = np.flatnonzero(scores.refitted)
        owner = bound.trials.subject[bound.trials.answered]

        def refit(at: int) -> None:
            left_out = self.point == (point := doubtful[at])
            subject = owner[left_out][0]
            rest = replace(population, bound=_without(bound, left_out))
            posterior = sampling.sample(rest, self.settings, self.seed, self.workers, False)
            held_out = logliks(subject, posterior)[:, point - own[subject][0]]
            scores.elpd[point] = logsumexp(held_out) - np.log(len(held_out))
            scores.problem[point] = posterior.problem

        list(map_subjects(refit, len(doubtful), "Refitting", 1, self.progress))
        return scores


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
