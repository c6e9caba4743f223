"""A subject's density in coordinates w that are close to independent, with x = mode + root·w.

The sampler adapts to each coordinate's scale, but not to correlations, such as that of β with a
learning rate. Like any change of coordinates, this leaves the posterior as it is.
"""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import carray

from bayesrc.arrays import Floats
from bayesrc.engine.native import call, onwards, pointer
from bayesrc.inference.density import SIGNATURE, Density
from bayesrc.inference.optimise import Mode


class Whitened:
    """Its memory serves one chain at a time."""

    def __init__(self, density: Density, mode: Mode) -> None:
        self._density, self.size, self.address = density, density.size, compiled().address
        # No direction is taken to be wider than its prior.
        self._centre, self._root = mode.x, mode.axes / np.sqrt(mode.curvatures.clip(1))
        self._numbers = np.concatenate([mode.x, self._root.ravel(), np.empty(2 * self.size)])
        addresses = density.address, density.context.ctypes.data, self._numbers.ctypes.data
        self.context = np.array(addresses, np.int64)

    def start(self, rng: np.random.Generator) -> Floats:
        """As widely spread as the density's own starts, so that R-hat can tell of other modes."""
        return np.linalg.solve(self._root, self._density.start(rng) - self._centre)

    def x(self, w: Floats) -> Floats:
        return self._centre + w @ self._root.T


@cache
def compiled() -> Any:
    """Call this before handing work to threads."""
    return numba.cfunc(SIGNATURE, cache=True)(_whitened)


def _whitened(size: int, w: Any, gradient_address: int, result: Any, context: Any) -> int:
    centre = onwards(carray(pointer(context[2]), 1, np.float64), 0)
    root, x = onwards(centre, size), onwards(centre, size * (size + 1))
    pull, gradient = onwards(x, size), carray(pointer(gradient_address), size, np.float64)
    for i in range(size):
        x[i] = centre[i]
        for j in range(size):
            x[i] += root[i * size + j] * w[j]
    status = call(context[0], (size, x, pull, result, context[1]))
    for j in range(size):
        gradient[j] = 0.0
        for i in range(size):
            gradient[j] += root[i * size + j] * pull[i]
    return status
