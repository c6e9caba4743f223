"""Numbering the distinct rows of integer arrays, without sorting them."""

import numpy as np
from numba import njit

from bayesrc.arrays import Ints

ABSENT = -1


class RowIndex:
    """A hash table that numbers rows in the order in which they are first added."""

    def __init__(self, width: int) -> None:
        self._size = 0
        self._rows = np.empty((0, width), np.int32)
        self._slots = np.full(1, ABSENT, np.int32)

    @property
    def rows(self) -> Ints:
        """The distinct rows so far."""
        return self._rows[: self._size]

    def add(self, rows: Ints) -> Ints:
        """Each row's number, new if need be. Rows lie along the last axis."""
        needed = self._size + rows.size // rows.shape[-1]
        if needed > len(self._rows):
            known, room = self.rows, 1 << needed.bit_length()
            self._size, self._rows = 0, np.empty((room, rows.shape[-1]), np.int32)
            self._slots = np.full(2 * room, ABSENT, np.int32)
            self._number(known, insert=True)
        return self._number(rows, insert=True)

    def find(self, rows: Ints) -> Ints:
        """Each row's number, or `ABSENT`."""
        return self._number(rows, insert=False)

    def _number(self, rows: Ints, insert: bool) -> Ints:
        flat = np.require(rows.reshape(-1, rows.shape[-1]), np.int32, ["C", "W"])
        found = np.empty(len(flat), np.int32)
        self._size = _probe(flat, self._rows, self._slots, self._size, insert, found)
        return found.reshape(rows.shape[:-1])


@njit(cache=True, nogil=True)
def _probe(rows: Ints, known: Ints, slots: Ints, size: int, insert: bool, found: Ints) -> int:
    width, mask = rows.shape[1], len(slots) - 1
    # Hashing first leaves a loop short enough for its cache misses to overlap.
    for row in range(len(rows)):
        code = 0
        for column in range(width):
            code = (code + rows[row, column]) * 0x2545F4914F6CDD1D
            code ^= code >> 32
        found[row] = code & mask
    for row in range(len(rows)):
        slot = found[row]
        while slots[slot] != ABSENT:
            column = 0
            while column < width and known[slots[slot], column] == rows[row, column]:
                column += 1
            if column == width:
                break
            slot = (slot + 1) & mask
        if insert and slots[slot] == ABSENT:
            for column in range(width):
                known[size, column] = rows[row, column]
            slots[slot] = size
            size += 1
        found[row] = slots[slot]
    return size
