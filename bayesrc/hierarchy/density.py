"""The hierarchy's posterior as a C function for the sampler, and its draws as plain arrays."""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import carray, njit

from bayesrc.arrays import Floats, Ints
from bayesrc.engine.likelihood import Tapes
from bayesrc.engine.native import pointer
from bayesrc.hierarchy.approximation import Approximation
from bayesrc.hierarchy.kernel import log_posterior
from bayesrc.hierarchy.population import Population
from bayesrc.hierarchy.variables import Draws
from bayesrc.inference.density import BACK_AWAY, SIGNATURE
from bayesrc.inference.scales import Scales, own_density
from bayesrc.parallel import Workers, map_subjects

# A spread is this share of its rough estimate times softplus(position): a logarithm's scale near
# zero, where the posterior may pile up, and its own scale above, where a logarithm's is too steep.
_SPREAD_UNIT = 0.5


class JointDensity:
    """A population's tapes, designs and approximation, laid out in memory for `log_posterior`."""

    def __init__(self, population: Population, tapes: Tapes, near: Approximation) -> None:
        bound, n_deviations = population.bound, population.n_deviations
        self._shape = len(bound.trials.subjects), population.n_coefficients, len(near.spreads)
        self.near, self._n_deviations = near, n_deviations
        self.size = sum(self._shape[1:]) + len(population.pairs) + n_deviations * self._shape[0]

        self._split = np.array(list(near.splits), np.int64)
        gates = [[*split.gate, split.offset] for split in near.splits.values()]
        design = np.dstack([population.common, population.varying])[near.owners]
        entries = np.argwhere(design.any(axis=0))
        own, row = np.zeros((population.n_coefficients, 2), np.int64), 0
        for predictor in population.predictors:
            own[predictor.coefficients.start] = own_density(predictor.prior), row
            row += len(predictor.slots)
        arrays = (
            np.array([bound.run_steps, len(bound.slots)], np.int64),
            *(
                tapes.code,
                tapes.numbers,
                tapes.starts[near.owners],
                population.free.astype(np.int64),
            ),
            *(Scales(population.priors).rows, own, population.spread_of.astype(np.int64)),
            *(entries.astype(np.int64), design[:, *entries.T].T),
            *(near.coefficients, near.root, _SPREAD_UNIT * near.spreads),
            *(np.moveaxis(array, 0, -1) for array in (near.precision, near.pull, near.coupling)),
            *(self._split, np.array(gates).reshape(-1, len(population.free) + 1)),
            *(population.pairs, population.pair_shapes),
        )
        self._arrays = [np.ascontiguousarray(array) for array in arrays]
        self.context = np.array(
            [(array.ctypes.data, *array.shape, 0, 0)[:4] for array in self._arrays], np.int64
        ).ravel()
        self.address = _compiled().address

    def start(self, rng: np.random.Generator) -> Floats:
        """A point scattered around the approximation."""
        position = rng.uniform(-1.5, 1.5, self.size)
        _, n_coefficients, n_spreads = self._shape
        first_z = self.size - self._n_deviations * self._shape[0]
        position[n_coefficients:first_z] /= 3
        position[n_coefficients : n_coefficients + n_spreads] += 1 / _SPREAD_UNIT
        return position

    def z(self, positions: Floats) -> Floats:
        """The subjects' part of some positions, with shape (..., deviation, subject)."""
        shape = self._n_deviations, self._shape[0]
        return positions[..., self.size - shape[0] * shape[1] :].reshape(
            *positions.shape[:-1], *shape
        )

    def __call__(self, position: Floats) -> tuple[float, Floats]:
        """The log density, up to a constant, and its gradient."""
        gradient = np.empty(self.size)
        return _evaluate(self.context, position, gradient, np.empty(0)), gradient

    def draws(self, positions: Floats, rng: np.random.Generator, workers: Workers = 1) -> Draws:
        """What positions of shape (chain, draw, size) stand for, with a piece drawn for splits."""
        (n_subjects, n_coefficients, n_spreads), size = self._shape, self._n_deviations
        n_pieces, leading = n_subjects + len(self._split), positions.shape[:2]
        ends = np.cumsum([n_coefficients, n_spreads, size * size, size * n_pieces, n_pieces])
        kept = np.empty((*leading, ends[-1]))

        def unfold(chain: int) -> None:
            for position, row in zip(
                np.ascontiguousarray(positions[chain]), kept[chain], strict=True
            ):
                _evaluate(self.context, position, np.empty(0), row)

        list(map_subjects(unfold, len(positions), "", workers))
        coefficients, spreads, factor, pieces, weights = np.split(kept, ends[:-1], axis=2)
        pieces = pieces.reshape(*leading, size, n_pieces).swapaxes(2, 3)
        second = rng.random((*leading, len(self._split), 1)) < weights[..., n_subjects:, None]
        deviations = pieces[:, :, :n_subjects]
        deviations[:, :, self._split] = np.where(
            second, pieces[:, :, n_subjects:], pieces[:, :, self._split]
        )
        return Draws(coefficients, spreads, factor.reshape(*leading, size, size), deviations)


@cache
def _compiled() -> Any:
    return numba.cfunc(SIGNATURE, cache=True, error_model="numpy")(_for_sampler)


def _for_sampler(size: int, x: Any, gradient_address: int, result: Any, context: Any) -> int:
    gradient = carray(pointer(gradient_address), size, np.float64)
    result[0] = _evaluate(carray(context, 80), carray(x, size), gradient, gradient[:0])
    return 0 if np.isfinite(result[0] + gradient.sum()) else BACK_AWAY


@njit(cache=True, nogil=True)
def _evaluate(c: Ints, position: Floats, gradient: Floats, kept: Floats) -> float:
    """`c` has four words for each array: its address and its shape."""
    arrays = (
        carray(pointer(c[0]), c[1], np.int64),
        carray(pointer(c[4]), c[5], np.int32),
        carray(pointer(c[8]), c[9], np.float64),
        carray(pointer(c[12]), (c[13], c[14]), np.int64),
        carray(pointer(c[16]), c[17], np.int64),
        carray(pointer(c[20]), (c[21], c[22]), np.float64),
        carray(pointer(c[24]), (c[25], c[26]), np.int64),
        carray(pointer(c[28]), c[29], np.int64),
        carray(pointer(c[32]), (c[33], c[34]), np.int64),
        carray(pointer(c[36]), (c[37], c[38]), np.float64),
        carray(pointer(c[40]), c[41], np.float64),
        carray(pointer(c[44]), (c[45], c[46]), np.float64),
        carray(pointer(c[48]), c[49], np.float64),
        carray(pointer(c[52]), (c[53], c[54], c[55]), np.float64),
        carray(pointer(c[56]), (c[57], c[58]), np.float64),
        carray(pointer(c[60]), (c[61], c[62], c[63]), np.float64),
        carray(pointer(c[64]), c[65], np.int64),
        carray(pointer(c[68]), (c[69], c[70]), np.float64),
        carray(pointer(c[72]), (c[73], c[74]), np.int64),
        carray(pointer(c[76]), c[77], np.float64),
    )
    return log_posterior(position, gradient, kept, arrays)
