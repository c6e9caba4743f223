"""Find a subject's modes from several starts, and say whether the best one is a proper maximum."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.engine.native import call
from bayesrc.inference.density import Density

RESTARTS = 20
_GRADIENT_TOLERANCE = 1e-7
_MOST_ITERATIONS = 500
# In prior SDs. Longer steps can land on the plateau where a rate is 0 or 1, and stay there.
_LONGEST_STEP = 1.5
# A standard error of 30 prior SDs: the data have nothing to say in that direction.
_LEAST_CURVATURE = 1e-3
# The gain, in nats, that one more Newton step may promise at a point called a maximum.
_LARGEST_SHORTFALL = 1e-4
_KINK_SLOPE = 1e-3
# In nats, above the centre of the prior on a logarithm.
_FAR = 5.0


@dataclass(frozen=True)
class Mode:
    """A local maximum, with the eigenvalues and eigenvectors of minus the Hessian there."""

    x: Floats
    height: float
    curvatures: Floats
    axes: Floats
    converged: bool
    at_reach: Bools

    @property
    def undetermined(self) -> Ints:
        """The coordinates that take part in a flat direction: not identified, or at a limit."""
        flat = self.axes[:, self.curvatures < _LEAST_CURVATURE]
        return np.flatnonzero((flat**2).sum(axis=1) + self.at_reach > 0.01)

    @property
    def standard_errors(self) -> Floats:
        """Of x. They are NaN for all coordinates if the Hessian is singular."""
        if len(self.undetermined):
            return np.full(len(self.x), np.nan)
        return np.sqrt((self.axes**2 / self.curvatures).sum(axis=1))


def find_modes(
    density: Density, rng: np.random.Generator, restarts: int = RESTARTS, within: float = 0.0
) -> list[Mode]:
    """The distinct maxima that are `within` some nats of the highest, best first.

    The first start is the prior's centre, and the rest are drawn from around it. The list is
    empty if the density was finite at none of them.
    """
    x = rng.normal(0, 1.5, (restarts, density.size))
    x[0] = 0
    return climb(density, x, within)


def climb(density: Density, x: Floats, within: float) -> list[Mode]:
    """Like `find_modes`, from the rows of x."""
    heights, size = np.empty(len(x)), density.size
    work = np.empty((size, size)), np.empty((7, size + 1))
    _ascend_rows(density.address, density.context, x, heights, *work)
    modes: list[Mode] = []
    for start in np.argsort(-heights, kind="stable").tolist():
        if heights[start] == -np.inf or (modes and heights[start] <= modes[0].height - within):
            break
        if all(np.abs(x[start] - mode.x).max(initial=0) > 1e-2 for mode in modes):
            modes.append(_examine(density, x[start], heights[start]))
    return modes


def runaways(density: Density, mode: Mode) -> Ints:
    """The coordinates whose values the density would take to infinity.

    Along such a flat direction it falls towards the prior's centre, and never falls away from it.
    Or the direction was cut short where some logarithm or logit reached its limit.
    """
    flat = mode.axes[:, mode.curvatures < _LEAST_CURVATURE]
    outward = flat @ (mode.x @ flat)
    inner, outer = density(np.array([mode.x - outward, mode.x + outward])) - mode.height
    moving = np.abs(outward) > 0.1 * np.abs(outward).max(initial=0)
    moving &= inner < -_LARGEST_SHORTFALL < outer
    lower, upper, _, scale, _ = density.scales.rows.T
    if len(mode.undetermined):
        moving |= (lower > -np.inf) & (scale * mode.x > _FAR)
    return np.flatnonzero(moving & np.where(mode.x > 0, upper == np.inf, lower == -np.inf))


def _examine(density: Density, x: Floats, height: float) -> Mode:
    gradient = density.gradient(x[None])[0]
    # BFGS leaves no slope at a smooth maximum. Across a kink, a short step would find a wall.
    kinked = np.abs(gradient).max(initial=0) > _KINK_SLOPE
    step = 0.05 if kinked else 1e-5
    shifts = step * np.eye(len(x))
    below, above = np.split(density.gradient(np.vstack([x - shifts, x + shifts])), 2)
    hessian = np.nan_to_num((below - above) / (2 * step), posinf=0, neginf=0)
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    shortfall = 0.5 * ((gradient @ axes) ** 2 / curvatures.clip(_LEAST_CURVATURE)).sum()
    if kinked:
        radii = np.geomspace(1e-4, 0.1, 100 * len(x))[:, None]
        probes = x + radii * np.random.default_rng(0).normal(size=(len(radii), len(x)))
        shortfall = min(shortfall, (density(probes).max() - height) / 10)
    lower, upper, _, scale, reach = density.scales.rows.T
    at_reach = np.isfinite([lower, upper]).any(axis=0) & (np.abs(scale * x) > 0.75 * reach)
    converged = shortfall < _LARGEST_SHORTFALL or at_reach.any()
    return Mode(x, height, curvatures, axes, bool(converged), at_reach)


@njit(cache=True, nogil=True)
def _ascend_rows(
    address: int, context: Ints, x: Floats, heights: Floats, inverse: Floats, work: Floats
) -> None:
    for row in range(len(x)):
        for i in range(len(inverse)):
            for j in range(len(inverse)):
                inverse[i, j] = 1.0 * (i == j)
        heights[row] = _ascend(address, context, x[row], inverse, work)


@njit(cache=True, nogil=True, error_model="numpy")
def _ascend(address: int, context: Ints, x: Floats, inverse: Floats, work: Floats) -> float:
    """Move x uphill by BFGS with backtracking, and return the height reached.

    It is compiled because a step of SciPy's optimisers costs far more than a gradient here.
    """
    size = len(x)
    gradient, trial, new_gradient, step = work[0], work[1], work[2], work[3]
    change, bent, result = work[4], work[5], work[6]
    if call(address, (size, x, gradient, result, context)):
        return -np.inf
    height, stalls = result[0], 0
    for _ in range(_MOST_ITERATIONS):
        steepest = longest = rise = 0.0
        for i in range(size):
            step[i] = 0.0
            for j in range(size):
                step[i] += inverse[i, j] * gradient[j]
            rise += step[i] * gradient[i]
            steepest = max(steepest, abs(gradient[i]))
            longest = max(longest, abs(step[i]))
        if steepest < _GRADIENT_TOLERANCE or stalls == 3:
            break

        length, accepted = min(1.0, _LONGEST_STEP / longest), False
        while not accepted and length * longest > 1e-13:
            for i in range(size):
                trial[i] = x[i] + length * step[i]
            call(address, (size, trial, new_gradient, result, context))
            accepted = result[0] >= height + 1e-4 * length * rise
            length *= 0.3
        stalls = 0 if accepted and result[0] - height > 1e-13 * abs(height) else stalls + 1

        curvature = bent_change = 0.0
        if accepted:
            height = result[0]
            for i in range(size):
                step[i], change[i] = trial[i] - x[i], gradient[i] - new_gradient[i]
                x[i], gradient[i] = trial[i], new_gradient[i]
                curvature += step[i] * change[i]
        for i in range(size):
            bent[i] = 0.0
            for j in range(size):
                bent[i] += inverse[i, j] * change[j]
            bent_change += bent[i] * change[i]
        for i in range(size):
            for j in range(size):
                if curvature > 0:
                    stretch = (1 + bent_change / curvature) * step[i] * step[j]
                    inverse[i, j] += (stretch - bent[i] * step[j] - step[i] * bent[j]) / curvature
                elif accepted:
                    # The surface curves upwards here, so longer steps are safe.
                    inverse[i, j] *= 2
                else:
                    inverse[i, j] = 1.0 * (i == j)
    return height
