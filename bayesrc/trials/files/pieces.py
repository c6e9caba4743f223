"""The tables found in files, and how their rows are named once they have been joined."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.arrays import Ints
from bayesrc.errors import listing


@dataclass(frozen=True)
class Piece:
    """One file's table, or one of several in a file.

    Attributes
    ----------
    part
        The sheet, or the element of an array, in a file that has several.
    header_row
        The header's number in the file, counting from 1; 0 in a format without a header row.
    from_name
        Columns that the file's name supplies.
    """

    cells: pd.DataFrame
    file: str
    part: str = ""
    header_row: int = 0
    from_name: dict[str, str] = field(default_factory=dict)
    separator: str = ""

    @property
    def name(self) -> str:
        """What messages call it."""
        return f"{self.file} [{self.part}]" if self.part else self.file


@dataclass(frozen=True)
class Origins:
    """For each piece of a joined table: its name, its first position, and its header's row."""

    names: Sequence[str]
    starts: Ints
    header_rows: Ints
    has_parts: bool

    @classmethod
    def of(cls, pieces: Sequence[Piece]) -> "Origins":
        """The origins of these pieces, joined in this order."""
        sizes = np.array([len(piece.cells) for piece in pieces])
        header_rows = np.array([piece.header_row for piece in pieces])
        names, has_parts = [piece.name for piece in pieces], any(piece.part for piece in pieces)
        return cls(names, sizes.cumsum() - sizes, header_rows, has_parts)

    def piece_of(self, positions: Ints) -> Ints:
        """The piece that each position lies in."""
        return np.searchsorted(self.starts, positions, side="right") - 1

    def locate(self, positions: Ints) -> tuple[Ints, Ints]:
        """Each position's piece, and its row there as a spreadsheet would number it."""
        piece = self.piece_of(positions)
        return piece, positions - self.starts[piece] + self.header_rows[piece] + 1

    def describe(self, positions: Ints) -> str:
        """Name the first few of these sorted positions, and count the rest."""
        piece, rows = self.locate(positions)
        text = f"{name_rows(rows[piece == piece[0]])} of {self.names[piece[0]]}"
        others = [self.names[at] for at in pd.unique(piece)[1:]]
        return f"{text}, and others in {listing(others, most=3)}" if others else text


def name_rows(rows: Ints) -> str:
    """Write "row 2" or "rows 2, 3, 5 and 40 more"."""
    more = f" and {len(rows) - 3:,} more" if len(rows) > 3 else ""
    return f"{'row' if len(rows) == 1 else 'rows'} {listing(rows[:3])}{more}"


def distinct_names(names: Iterable[Any]) -> list[str]:
    """Columns' names as text, with a number on those that repeat."""
    seen: Counter[str] = Counter()
    distinct: dict[str, None] = {}
    for given in names:
        name = stem = str(given).strip() or "unnamed"
        while name in distinct:
            seen[stem] += 1
            name = f"{stem} ({seen[stem] + 1})"
        distinct[name] = None
    return list(distinct)


def cell_text(cell: Any) -> str:
    """A cell of a typed format as it would stand in a CSV file. A list becomes "A|B"."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, list | np.ndarray):
        return "|".join(map(cell_text, np.ravel(cell) if isinstance(cell, np.ndarray) else cell))
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return str(cell).removesuffix(".0") if isinstance(cell, float | np.floating) else str(cell)
