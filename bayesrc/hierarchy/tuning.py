"""Choose the sampler's coordinates for a hierarchy, with the help of short runs.

In good coordinates every subject's z is close to standard normal. None of these draws is kept.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bayesrc.arrays import Floats, Ints
from bayesrc.engine.likelihood import Tapes
from bayesrc.hierarchy.approximation import Approximation, Split, approximate, with_splits
from bayesrc.hierarchy.density import JointDensity
from bayesrc.hierarchy.population import Population
from bayesrc.hierarchy.splits import across_slowest, between_modes
from bayesrc.hierarchy.variables import Draws, standardised
from bayesrc.inference.convergence import Sampling
from bayesrc.inference.density import log_density
from bayesrc.parallel import Workers, map_subjects, subject_rng

_GLANCE, _SURVEY = Sampling(draws=15, tune=45, chains=2), Sampling(draws=150, tune=70, chains=2)
_MOST_RESTARTS = 2
# Root mean squares of z. The approximation is in the wrong place if the typical subject's is above
# the first. A subject's posterior is bent, or has a long tail, if theirs is above the second in a
# survey, or the third in a glance, which is noisier.
_ASTRAY, _WIDE, _WIDE_AT_A_GLANCE = 2.5, 1.7, 2.3


@dataclass(frozen=True)
class Coordinates:
    """An approximation to every subject, and the cuts for those whom one normal does not suit.

    Cuts between `modes` that a search found take precedence over those across earlier `draws`.
    """

    population: Population
    tapes: Tapes
    whole: Approximation
    modes: dict[int, Split] = field(default_factory=dict)
    draws: dict[int, Split] = field(default_factory=dict)

    def density(self) -> JointDensity:
        near = with_splits(self.population, self.tapes, self.whole, self.draws | self.modes)
        return JointDensity(self.population, self.tapes, near)

    def split(self, subjects: Ints, draws: Draws) -> None:
        """Cut these subjects across their draws, in place of any earlier such cut."""
        x = subjects_x(self.population, draws)
        for subject in subjects.tolist():
            if cut := across_slowest(x[:, :, subject]):
                self.draws[subject] = cut


def tune(
    population: Population,
    run: Callable[[JointDensity, Sampling], Floats],
    seed: int,
    workers: Workers,
    progress: bool,
) -> Coordinates:
    """`run` gives the sampler's positions."""
    bound, rng = population.bound, subject_rng(seed, "", "tuning")
    subjects, tapes = bound.trials.subjects, Tapes.record(bound, bound.fixed_values, workers)

    def look(coordinates: Coordinates, settings: Sampling) -> tuple[Floats, Draws]:
        positions = run(density := coordinates.density(), settings)
        widths = np.sqrt((density.z(positions) ** 2).mean(axis=(0, 1))).max(axis=0)
        return widths, density.draws(positions, rng, workers)

    found = Coordinates(population, tapes, approximate(population, tapes))
    for _ in range(_MOST_RESTARTS + 1):
        widths, draws = look(found, _GLANCE)
        if np.median(widths) < _ASTRAY:
            break
        found = Coordinates(population, tapes, approximate(population, tapes, draws))

    def search(subject: int) -> Split | None:
        own = subject_rng(seed, subjects[subject], "modes")
        return between_modes(population, tapes, found.whole, subject, own)

    log_density()  # compiled here, and not by several threads at once
    cuts = map_subjects(search, len(subjects), "Finding modes", workers, progress)
    found.modes.update({subject: cut for subject, cut in enumerate(cuts) if cut})
    if widths.max() > _WIDE_AT_A_GLANCE:
        widths, draws = look(found, _SURVEY)
        found.split(np.flatnonzero(widths > _WIDE), draws)
    return found


def subjects_x(population: Population, draws: Draws) -> Floats:
    """Shape (chain, draw, subject, x)."""
    return np.stack([x for p in population.predictors for x in standardised(p, draws)], axis=-1)
