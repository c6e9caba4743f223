"""Values that are tabulated against one positive parameter, as cubic splines.

The knots are evenly spaced in arctan((log x − centre) / WIDTH), which crowds them near the centre.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from scipy.interpolate import make_interp_spline

from bayesrc.arrays import Floats, Ints

WIDTH = 1.8
# A grid is stored as its centre, its first knot's position, their spacing, and their number.
GRID_SIZE = 4


@dataclass(frozen=True)
class Grid:
    """`size` knots from `lower` to `upper`."""

    lower: float
    upper: float
    centre: float
    size: int

    @property
    def positions(self) -> Floats:
        ends = np.arctan(np.log(np.array([self.lower, self.upper]) / self.centre) / WIDTH)
        return np.linspace(ends[0], ends[1], self.size)

    @property
    def knots(self) -> Floats:
        return self.centre * np.exp(WIDTH * np.tan(self.positions))


@dataclass(frozen=True)
class Curves:
    """`values` has a row for each distinct curve, and `index` gives each trial and action's row."""

    grid: Grid
    values: Floats
    index: Ints

    def packed(self, rows: Ints) -> Floats:
        """The grid, then these curves' B-spline coefficients with shape (coefficient, curve)."""
        size, positions = self.grid.size, self.grid.positions
        knots = np.arange(-3.0, size + 3)
        spline = make_interp_spline(knots[3:-3], self.values[rows].T, t=knots, bc_type="natural")
        grid = np.log(self.grid.centre), positions[0], positions[1] - positions[0], size
        return np.append(grid, spline.c)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
def evaluate(
    packed: Any, slot_of: Any, count: int, slots: Floats, out: Any, pull: Any, backward: bool
) -> None:
    """Write `count` curves' values to `out` or, going backward, add their adjoints there to `pull`.

    Curves that read the same slot lie together.
    """
    first = 0
    while first < count:
        end, x = first, slots[slot_of[first]]
        while end < count and slot_of[end] == slot_of[first]:
            end += 1
        ratio = (np.log(x) - packed[0]) / WIDTH
        position = (np.arctan(ratio) - packed[1]) / packed[2]
        # A NaN lands in the first interval, and still reaches the result.
        interval = int(min(position, packed[3] - 2)) if position > 0 else 0
        t, at = position - interval, GRID_SIZE + interval * count
        s = 1 - t
        if backward:
            weights = -s * s / 2, t * (1.5 * t - 2), s * (2 - 1.5 * s), t * t / 2
        else:
            weights = s**3 / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - s * s * (1 - s / 2), t**3 / 6
        total = 0.0
        for c in range(first, end):
            value = weights[0] * packed[at + c] + weights[1] * packed[at + count + c]
            value += (
                weights[2] * packed[at + 2 * count + c] + weights[3] * packed[at + 3 * count + c]
            )
            if backward:
                total += value * out[c]
            else:
                out[c] = value
        if backward:
            pull[slot_of[first]] += total / (packed[2] * (1 + ratio * ratio) * WIDTH * x)
        first = end
