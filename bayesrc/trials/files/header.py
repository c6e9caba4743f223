"""Find the header among a file's first rows: it is the row that holds the columns' names."""

import re
from collections.abc import Sequence

import pandas as pd

from bayesrc.errors import InputError
from bayesrc.trials.files.pieces import Piece, distinct_names
from bayesrc.trials.names import Wanted

type Rows = Sequence[Sequence[str]]

ROWS_SEARCHED = 100
_NUMBER = re.compile(r"\s*[-+]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?\s*")


def likeliest_header(rows: Rows, wanted: Wanted) -> tuple[int, int]:
    """The header's position, and how strongly its names speak for it (0 if none is known)."""
    scores = []
    for at, row in enumerate(rows[:ROWS_SEARCHED]):
        scores.append(_score(row, wanted))
        # The first row with all that is needed is the header, whatever the cells below it say.
        if scores[-1] > 0 and len(wanted.needed) > 1 and not wanted.lacking(row):
            return at, scores[-1] + 1000
    if max(scores, default=0) > 0:
        return scores.index(max(scores)), max(scores)
    filled = [len(_filled(row)) for row in rows[:ROWS_SEARCHED]]
    enough = max(max(filled, default=0) - 1, 2)
    return next((at for at, count in enumerate(filled) if count >= enough), 0), 0


def check_header(file: str, rows: Rows, at: int) -> None:
    """Refuse a header that is really a trial, or that has trials above it."""
    header = [cell.strip() for cell in rows[at]]
    if all(_numeric(header)) and header != [str(number) for number in range(len(header))]:
        raise InputError(f"{file} has no header: row {at + 1} is all numbers. Add one with names.")
    above, below = ([row for row in side if _filled(row)] for side in (rows[:at], rows[at + 1 :]))
    if above and below and any(_numeric(below[0])) and _form(above[0]) == _form(below[0]):
        raise InputError(
            f"The header of {file} is in row {at + 1}, below rows that look like trials. "
            "Move it above them, or remove them."
        )


def below_header(rows: Rows, wanted: Wanted, file: str, part: str = "") -> Piece:
    """The table in a grid of text, such as a sheet."""
    at, _ = likeliest_header(rows, wanted)
    names = distinct_names(rows[at])
    piece = Piece(pd.DataFrame(rows[at + 1 :], columns=names, dtype=object), file, part, at + 1)
    if not wanted.lacking(names):
        check_header(piece.name, rows[: at + ROWS_SEARCHED], at)
    return piece


def _score(row: Sequence[str], wanted: Wanted) -> int:
    filled = _filled(row)
    if len(filled) < 2:
        return 0
    roles = {wanted.role_of(cell) for cell in filled} - {None}
    named = sum(100 if role in wanted.given else 1 for role in roles)
    return named if wanted.needed and not wanted.lacking(filled) else named - sum(_numeric(filled))


def _filled(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if cell.strip()]


def _numeric(row: Sequence[str]) -> list[bool]:
    return [bool(_NUMBER.fullmatch(cell)) for cell in row]


def _form(row: Sequence[str]) -> list[tuple[bool, bool]]:
    return list(zip(map(bool, row), _numeric(row), strict=True))
