"""Find equal rows of integers by hashing."""

import numpy as np
from numba import njit

from bayesrc.arrays import Ints


@njit(cache=True, nogil=True, inline="always")
def intern(keys: Ints, count: int, table: Ints) -> int:
    """Find the row that equals `keys[count]` among those before it, else record it as new."""
    mixed = np.uint64(0)
    for column in range(keys.shape[1]):
        mixed = (mixed ^ np.uint64(keys[count, column])) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    mask = len(table) - 1
    bucket = np.int64(mixed) & mask
    while table[bucket]:
        row = table[bucket] - 1
        same = True
        for column in range(keys.shape[1]):
            same &= keys[row, column] == keys[count, column]
        if same:
            return row
        bucket = (bucket + 1) & mask
    table[bucket] = count + 1
    return count


def merge_rows(rows: Ints) -> tuple[Ints, Ints]:
    """The distinct rows, which overwrite the first ones, and which of them each row was."""
    which, table = np.empty(len(rows), np.int32), np.zeros(2 << len(rows).bit_length(), np.int32)
    return rows[: _merge_rows(rows, which, table)], which


@njit(cache=True, nogil=True)
def _merge_rows(rows: Ints, merged: Ints, table: Ints) -> int:
    """Move the distinct rows to the top, note where each went, and return how many there are."""
    count = 0
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            rows[count, column] = rows[row, column]
        found = intern(rows, count, table)
        merged[row] = found
        if found == count:
            count += 1
    return count
