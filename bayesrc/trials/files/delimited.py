"""Delimited text, read with every cell as it was typed."""

import csv
import io
import math
import re
import warnings
from itertools import islice
from statistics import median

import charset_normalizer
import numpy as np
import pandas as pd

from bayesrc.errors import InputError
from bayesrc.trials.files.header import ROWS_SEARCHED, check_header, likeliest_header
from bayesrc.trials.files.pieces import Piece, distinct_names
from bayesrc.trials.names import Wanted
from bayesrc.trials.text import stacked, text_column

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",", ";", "\t", "|"
_CELLS_AT_ONCE = 2_000_000


def open_text(raw: bytes, file: str) -> io.TextIOWrapper:
    """The text of a file, with any kind of line end as a newline."""
    # Cells are not prose, so whether they look tidy in an encoding must not count.
    possible = charset_normalizer.from_bytes(
        raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not possible:
        raise InputError(
            f"{file} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8."
        )
    encoding = min((match.encoding for match in possible), key=_ENCODINGS.index)
    return io.TextIOWrapper(io.BytesIO(raw), encoding.replace("utf_8", "utf_8_sig"))


def read_delimited(raw: bytes, file: str, wanted: Wanted) -> Piece:
    """The table in a text file, below whatever stands above its header."""
    text = open_text(raw, file)
    lines = list(islice(text, 2 * ROWS_SEARCHED))
    if not "".join(lines).strip():
        raise InputError(f"{file} is empty, so it is not a table.")
    if "\0" in lines[0]:
        raise InputError(f"{file} is not a text file, nor in a format that its name shows.")
    separator = _separator(lines, wanted)
    rows, ends = _split(lines, separator)
    at, _ = likeliest_header(rows, wanted)
    check_header(file, rows, at)

    names = distinct_names(rows[at])
    text.seek(0)
    for _ in range(ends[at]):
        text.readline()
    cells = _parse(text, separator, len(names), file, at + 1)
    piece = Piece(cells.set_axis(names, axis=1), file, header_row=at + 1, separator=separator)
    if separator == " ":
        _refuse_gaps(piece)
    if b'"' in raw:
        _refuse_stray_quote(piece, separator)
    _refuse_cut_row(file, raw[-100_000:].decode(text.encoding, "ignore"), separator, rows[at])
    return piece


def _separator(lines: list[str], wanted: Wanted) -> str:
    """The one that best divides the header into known names. Spaces are the last resort."""

    def merit(separator: str) -> tuple[int, float]:
        rows = [row for row in _split(lines, separator)[0] if row]
        return likeliest_header(rows, wanted)[1], median(map(len, rows or [[]]))

    merits = {mark: merit(mark) for mark in _SEPARATORS if any(mark in line for line in lines)}
    best = max(merits, key=merits.__getitem__, default=" ")
    return best if merits.get(best, (0, 0)) > (0, 1) else " "


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows in these lines, and the line on which each ends."""
    if separator == " ":
        lines = [line.strip() + "\n" for line in lines]
    # Only the header and the rows above it are kept, so a very long cell may be cut.
    reader = csv.reader(
        (line[:100_000] for line in lines), delimiter=separator, skipinitialspace=True
    )
    rows, ends = [], []
    try:
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        pass
    return rows or [[""]], ends or [1]


def _parse(
    text: io.TextIOWrapper, separator: str, width: int, file: str, header_row: int
) -> pd.DataFrame:
    """The rows below the header. A spare column catches those that are longer than it."""

    def too_long(row: int | str) -> InputError:
        return InputError(
            f"Row {int(row) + header_row} of {file} has more cells than the header's {width}. Put "
            f"quotation marks around any cell that holds {separator!r}, and name every column "
            "(in R, save with row.names=FALSE)."
        )

    chunks: list[pd.DataFrame] = []
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            for chunk in pd.read_csv(
                text,
                sep=r"\s+" if separator == " " else separator,
                names=range(width + 1),
                index_col=False,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,
                chunksize=(size := max(_CELLS_AT_ONCE // (width + 1), 1)),
            ):
                chunks.append(chunk.apply(_compact) if chunks or len(chunk) == size else chunk)
    except pd.errors.ParserWarning as error:
        raise too_long(sum(map(len, chunks)) + 1) from error
    except (pd.errors.ParserError, UnicodeError) as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise too_long(line[1]) from error
        if line := re.search(r"inside string starting at row (\d+)", str(error)):
            raise InputError(
                f"A quotation mark in row {int(line[1]) + header_row + 1} of {file} is never "
                "closed. Remove it or, if the file was cut short, get a whole copy."
            ) from error
        raise InputError(f"{file} is not a table: {str(error).strip()}") from error
    cells = chunks[0]
    if len(chunks) > 1:
        joined = {at: stacked([chunk.pop(at) for chunk in chunks]) for at in list(cells)}
        cells = pd.DataFrame(joined, copy=False)
    spare = cells.pop(width)
    if (surplus := spare.isin([cell for cell in spare.unique() if cell.strip()])).any():
        raise too_long(surplus.argmax() + 1)
    return cells


def _compact(column: pd.Series) -> pd.Series:
    """Asked for categories itself, pandas would turn ids such as "007" into numbers."""
    return text_column(*pd.factorize(column))


def _refuse_stray_quote(piece: Piece, separator: str) -> None:
    """Two stray quotation marks still parse, as one cell that holds the rows between them."""
    per_row = max(piece.cells.shape[1] - 1, 1)
    for _, column in piece.cells.items():
        cells = column.unique()
        for cell in cells[pd.Series(cells).str.contains("\n")] if len(cells) > 1000 else cells:
            if "\n" in cell and cell.count(separator) >= max(per_row * cell.count("\n"), 2):
                row = (column == cell).argmax() + piece.header_row + 1
                raise InputError(
                    f"A quotation mark in row {row} of {piece.file} swallows the rows after it. "
                    "Remove it."
                )


def _refuse_gaps(piece: Piece) -> None:
    """Between spaces an empty cell leaves no trace, and those after it move to the left."""
    short = piece.cells[piece.cells.iloc[:, -1] == ""]
    # Empty rows hold no number, and nor do most remarks.
    holds_number = [column.astype("str").str.match(r"[-+.]?\d") for _, column in short.items()]
    if (faulty := short.index[np.any(holds_number, axis=0)]).size:
        raise InputError(
            f"Row {faulty[0] + piece.header_row + 1} of {piece.file} has fewer cells than the "
            "header, and spaces do not show which is empty. Write NA there, or save it as CSV."
        )


def _refuse_cut_row(file: str, ending: str, separator: str, header: list[str]) -> None:
    """A short last row without a line end is what an interrupted copy leaves."""
    *earlier, last_line = re.split("[\r\n]", ending)
    row = _split([last_line], separator)[0][0]
    named = max((at + 1 for at, name in enumerate(header) if name.strip()), default=0)
    is_remark = bool(row) and bool(re.search(r"[^\W\d][ :]|^```", row[0]))
    is_short = bool(last_line.strip()) and len(row) < named and '"' not in last_line
    if earlier and is_short and not is_remark:
        raise InputError(f"The last row of {file} is cut short. Complete it or remove it.")
