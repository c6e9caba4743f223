"""A normal approximation to each subject's likelihood, near where the hierarchy will put them.

It only chooses the sampler's coordinates. A poor one costs time, and never changes the posterior.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from bayesrc.arrays import Floats, Ints
from bayesrc.engine.likelihood import Tapes
from bayesrc.hierarchy.population import Population
from bayesrc.hierarchy.variables import Draws
from bayesrc.inference.scales import Scales

_ROUNDS = 30
# In posterior SDs. Slopes across this span describe a skewed likelihood better than its curvature.
_PROBE = 1.5
# In prior SDs.
_LONGEST_STEP = 0.25


@dataclass(frozen=True)
class Split:
    """A subject's likelihood cut in two, by the factors sigmoid(±(gate·x + offset)).

    `centres` has a point x in each piece.
    """

    gate: Floats
    offset: float
    centres: Floats


@dataclass(frozen=True)
class Approximation:
    """The arrays have a row for each subject, then one for the second piece of each split subject.

    Attributes
    ----------
    precision, pull, coupling
        With coefficients b, the log-likelihood in the deviations u is about
        (pull − coupling·b)·u − uᵀ·precision·u/2.
    coefficients, root, spreads
        Roughly the posterior: the coefficients' mean, a root of their covariance, and the spreads.
    centring
        For each spread, the share of what is known about a typical subject's deviation that comes
        from their own data. Near 1 a centred form suits it, and near 0 a non-centred one.
    """

    precision: Floats
    pull: Floats
    coupling: Floats
    coefficients: Floats
    root: Floats
    spreads: Floats
    centring: Floats
    splits: dict[int, Split]

    @property
    def owners(self) -> Ints:
        """The subject of each row."""
        return np.array([*range(len(self.pull) - len(self.splits)), *self.splits], np.int64)


def approximate(population: Population, tapes: Tapes, start: Draws | None = None) -> Approximation:
    """Alternate between linearising the gradients and solving the mixed model that this gives.

    That is a local search, from the priors' centres or from the medians of some draws.
    """
    common, varying, spread_of = population.common, population.varying, population.spread_of
    informed = ((varying != 0) & population.bound.met[:, population.free, None]).any(axis=1)
    counts = np.bincount(spread_of, informed.sum(axis=0))
    fit = _Linearisation(population, tapes, np.arange(len(common)))
    spreads = np.full(len(population.spreads), 0.5)
    coefficients = np.zeros((population.n_coefficients, 1))
    if start is not None:
        spreads = np.median(start.spreads, (0, 1))
        coefficients = np.median(start.coefficients, (0, 1))[:, None]
        fit.deviations = np.median(start.deviations, (0, 1))[..., None]
    for _ in range(_ROUNDS):
        fit.update(coefficients)
        within = fit.within(spreads)
        absorbed = fit.coupling.mT @ within
        information = common.mT @ fit.curvature @ common - absorbed @ fit.coupling
        between = np.linalg.inv(np.eye(len(coefficients)) + information.sum(axis=0))
        wanted = between @ (common.mT @ fit.slope - absorbed @ fit.pull).sum(axis=0)
        coefficients += _limited(wanted - coefficients)
        fit.move(coefficients, within)

        carried = common - varying @ absorbed.mT
        fit.covariance += carried @ between @ carried.mT
        variance = np.diagonal(within + absorbed.mT @ between @ absorbed, axis1=1, axis2=2)
        squares = np.bincount(
            spread_of, ((fit.deviations[..., 0] ** 2 + variance) * informed).sum(0)
        )
        # The mode of the log spread under its half-normal prior, which stays away from zero.
        spreads = np.sqrt((np.sqrt((counts - 1) ** 2 + 4 * squares) - (counts - 1)) / 2)

    left = np.diagonal(within, axis1=1, axis2=2) / spreads[spread_of] ** 2
    centring = np.bincount(spread_of, ((1 - left) * informed).sum(0)) / counts.clip(1)
    root = np.linalg.cholesky((between + between.T) / 2)
    own = fit.precision, fit.pull[..., 0], fit.coupling
    return Approximation(*own, coefficients[:, 0], root, spreads, centring.clip(0, 1), {})


def with_splits(
    population: Population, tapes: Tapes, whole: Approximation, splits: dict[int, Split]
) -> Approximation:
    """Approximate each piece of some subjects, with the population held where `whole` has it."""
    if not splits:
        return whole
    subjects, cuts = np.array(list(splits)), list(splits.values())
    fit = _Linearisation(population, tapes, np.tile(subjects, 2))
    fit.gates = np.array([sign * cut.gate for sign in (1, -1) for cut in cuts])
    fit.offsets = np.array([sign * cut.offset for sign in (1, -1) for cut in cuts])
    centres = np.array([cut.centres[piece] for piece in (0, 1) for cut in cuts])[..., None]
    coefficients = whole.coefficients[:, None]
    fit.deviations = np.linalg.pinv(fit.varying) @ (centres - fit.common @ coefficients)
    for _ in range(_ROUNDS):
        fit.update(coefficients)
        fit.move(coefficients, fit.within(whole.spreads))

    def joined(before: Floats, pieces: Floats) -> Floats:
        rows = np.concatenate([before, pieces[len(subjects) :]])
        rows[subjects] = pieces[: len(subjects)]
        return rows

    return replace(
        whole,
        precision=joined(whole.precision, fit.precision),
        pull=joined(whole.pull, fit.pull[..., 0]),
        coupling=joined(whole.coupling, fit.coupling),
        splits=splits,
    )


class _Linearisation:
    """Some subjects' gradients in x as slope − curvature·x, around their current deviations."""

    def __init__(self, population: Population, tapes: Tapes, subjects: Ints) -> None:
        self._population, self._tapes = population, replace(tapes, starts=tapes.starts[subjects])
        self.common, self.varying = population.common[subjects], population.varying[subjects]
        count, size, n_deviations = self.varying.shape
        self.gates, self.offsets = np.zeros((count, size)), np.zeros(count)
        self.deviations = np.zeros((count, n_deviations, 1))
        self.covariance = np.tile(np.eye(size) / 25, (count, 1, 1))
        self.curvature, self.slope = np.zeros((count, size, size)), np.zeros((count, size, 1))
        self._step = 1.0

    def update(self, coefficients: Floats) -> None:
        """Probe the gradient on both sides of x on each axis. Upward curvature counts as none."""
        x = self.common @ coefficients + self.varying @ self.deviations
        shifts = _PROBE * np.linalg.cholesky(self.covariance + 1e-8 * np.eye(x.shape[1]))
        gradients = self._gradients(np.moveaxis(x + np.dstack([shifts, -shifts]), 2, 0))
        above, below = np.split(np.moveaxis(gradients, 0, 2), 2, axis=2)
        whitened = shifts.mT @ (below - above) / 2
        curvatures, axes = np.linalg.eigh((whitened + whitened.mT) / 2)
        axes = np.linalg.solve(shifts.mT, axes)
        curvature = axes * curvatures.clip(0)[:, None] @ axes.mT

        self.curvature += self._step * (curvature - self.curvature)
        self.slope += self._step * (gradients.mean(axis=0)[..., None] + curvature @ x - self.slope)
        self._step = 0.5
        self.precision = self.varying.mT @ self.curvature @ self.varying
        self.coupling = self.varying.mT @ self.curvature @ self.common
        self.pull = self.varying.mT @ self.slope

    def within(self, spreads: Floats) -> Floats:
        """The deviations' covariance, given the population."""
        return np.linalg.inv(self.precision + np.diag(spreads[self._population.spread_of] ** -2))

    def move(self, coefficients: Floats, within: Floats) -> None:
        wanted = within @ (self.pull - self.coupling @ coefficients)
        self.deviations += _limited(wanted - self.deviations)
        self.covariance = self.varying @ within @ self.varying.mT

    def _gradients(self, x: Floats) -> Floats:
        bound, free, tapes = self._population.bound, self._population.free, self._tapes
        values, gradients = Scales(self._population.priors).constrain(x)
        slots = np.zeros((x.shape[1], len(bound.slots)))
        for at, gradient in zip(values, gradients, strict=True):
            slots[:, free] = at
            pull = tapes.loglik(bound.run_steps, slots)[1]
            gradient *= np.nan_to_num(pull[:, free], nan=0, posinf=0, neginf=0)
        return gradients + self.gates * expit(-(x * self.gates).sum(2) - self.offsets)[..., None]


def _limited(step: Floats) -> Floats:
    """A column, shortened to the distance over which a linearisation can be trusted."""
    return step * _LONGEST_STEP / np.abs(step).max(axis=-2, keepdims=True).clip(_LONGEST_STEP)
