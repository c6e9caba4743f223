"""Means within a subject and over subjects, for the data and all replicates alike."""

from collections.abc import Callable

import numpy as np

from bayesrc.arrays import Bools, Floats, Ints

# From one subject's actions and rewards, of shape (replicate, trial), to their measures, of shape
# (replicate, level, measure, ...). A measure that no trial informs is NaN.
type Statistic = Callable[[Ints, Floats], Floats]


def cell_means(values: Floats | Bools, counted: Bools, cell: Ints, n_cells: int) -> Floats:
    """Shape (replicate, cell): the mean of each row of `values` over a cell's `counted` trials."""
    # Sending the other trials to a spare cell is faster than picking these out.
    replicates, width = len(values), n_cells + 1
    at = (np.arange(replicates)[:, None] * width + np.where(counted, cell, n_cells)).ravel()
    sums = np.bincount(at, values.ravel(), replicates * width)
    return _ratio(sums, np.bincount(at, minlength=len(sums))).reshape(replicates, width)[:, :-1]


class GroupMeans:
    """Running means over the subjects of each group, so that no subject's values are kept.

    Attributes
    ----------
    counts
        How many subjects have given each value, with the group as the first axis.
    """

    def __init__(self, n_groups: int, shape: tuple[int, ...]) -> None:
        self._sums = np.zeros((n_groups, *shape))
        self.counts = np.zeros((n_groups, *shape), np.int64)

    def add(self, group: int, values: Floats) -> None:
        """Include a subject wherever their values are not NaN."""
        known = ~np.isnan(values)
        self._sums[group] += np.where(known, values, 0)
        self.counts[group] += known

    def means(self) -> Floats:
        """NaN where no subject gave a value."""
        return _ratio(self._sums, self.counts)


def _ratio(sums: Floats, counts: Ints) -> Floats:
    return np.divide(sums, counts, out=np.full(sums.shape, np.nan), where=counts > 0)
