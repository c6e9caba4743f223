"""From one file's bytes to its tables, through a library for each format."""

import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

import pandas as pd

from bayesrc.errors import InputError, listing
from bayesrc.trials import limits
from bayesrc.trials.files import matlab
from bayesrc.trials.files.delimited import open_text, read_delimited
from bayesrc.trials.files.header import below_header
from bayesrc.trials.files.nested import nested_tables
from bayesrc.trials.files.pieces import Piece, cell_text, distinct_names
from bayesrc.trials.names import Wanted, option

type Tables = dict[str, list[Piece]]

_SPACE = re.compile(r"\s*")
_JSON_START = re.compile(rb'\s*(\[\s*)*\{\s*"')


def read_file(raw: bytes, file: str, wanted: Wanted, sheet: str | None) -> list[Piece]:
    """The file's table with the wanted columns, or those that `sheet` matches.

    If none has them, this is the largest, so that a message can say what it has.
    """
    tables = READERS.get(suffix(file), _text)(raw, file, wanted)
    if not tables:
        raise InputError(f"{file} holds no table.")
    if sheet is not None and list(tables) != [""]:
        names = [sheet] if sheet in tables else [n for n in tables if fnmatchcase(n, sheet)]
        if not names:
            raise InputError(
                f"{file} has no sheet {sheet!r}. It has: {listing(map(repr, tables))}."
            )
        tables = {name: tables[name] for name in names}
    fitting = [
        name
        for name, pieces in tables.items()
        if any(len(piece.cells) and not wanted.lacking(piece.cells) for piece in pieces)
    ]
    if len(fitting) > 1 and sheet is None:
        raise InputError(
            f"{file} has several tables that could be meant: {listing(map(repr, fitting))}. Take "
            f"one with {option('sheet', fitting[0])}, or all with {option('sheet', '*')}."
        )
    if len(fitting) < 2:
        return tables[max(fitting or tables, key=lambda n: sum(p.cells.size for p in tables[n]))]
    return [
        replace(piece, part=f"{name}/{piece.part}".rstrip("/"))
        for name in fitting
        for piece in tables[name]
    ]


def suffix(file: str) -> str:
    """The ending that tells a file's format, which may stand before ".gz"."""
    return PurePosixPath(file.lower().removesuffix(".gz")).suffix


@contextmanager
def reading(file: str, kind: str) -> Iterator[None]:
    """Report whatever a library raises on a damaged file, which can be of any type."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"{file} is damaged, locked or not {kind} ({str(error).strip()[:200]}). Save it again."
        ) from error


def _text(raw: bytes, file: str, wanted: Wanted) -> Tables:
    if _JSON_START.match(raw):
        return _json(raw, file, wanted)
    return {"": [read_delimited(raw, file, wanted)]}


def _workbook(raw: bytes, file: str, wanted: Wanted) -> Tables:
    from python_calamine import CalamineWorkbook

    with reading(file, "a workbook"):
        if raw.startswith(b"PK"):
            members = zipfile.ZipFile(io.BytesIO(raw)).infolist()
            limits.require_size(f"{file}, unpacked,", sum(member.file_size for member in members))
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        # The library cannot find the merged cells of an OpenDocument file.
        merges = suffix(file) != ".ods"
        grids = {}
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=merges)
            grid = grids[name] = sheet.to_python(skip_empty_area=False)
            for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
                for row in grid[top + 1 : bottom + 1]:
                    row[left : left + 1] = grid[top][left : left + 1]
    return {
        name: [below_header([[*map(cell_text, row)] for row in grid], wanted, file)]
        for name, grid in grids.items()
        if grid
    }


def _parquet(raw: bytes, file: str, wanted: Wanted) -> Tables:
    import pyarrow as pa
    from pyarrow import parquet

    with reading(file, "a Parquet file"):
        stored = parquet.ParquetFile(pa.BufferReader(raw))
        about = stored.metadata
        groups = map(about.row_group, range(about.num_row_groups))
        limits.require_size(f"{file}, unpacked,", sum(group.total_byte_size for group in groups))
        if about.num_rows * about.num_columns > limits.MOST_CELLS:
            raise InputError(
                f"{file} has more than {limits.MOST_CELLS:,} cells, which is the limit. Save only "
                "the columns that you need."
            )
        cells = with_named_index(stored.read().to_pandas(split_blocks=True, self_destruct=True))
    pa.default_memory_pool().release_unused()
    for name in cells.columns[cells.dtypes == "object"]:
        cells[name] = cells[name].map(cell_text)
    return {"": [Piece(cells, file)]}


def with_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with its named index levels as columns, and its columns' names as text."""
    named = [name for name in frame.index.names if name is not None and name not in frame]
    cells = frame.reset_index(named) if named else frame
    return cells.set_axis(distinct_names(cells.columns), axis=1).reset_index(drop=True)


def _json(raw: bytes, file: str, wanted: Wanted) -> Tables:
    """One document, or several in a row, as in JSON Lines."""
    text, decoder = open_text(raw, file).read(), json.JSONDecoder()
    documents, at = [], 0
    try:
        while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            document, at = decoder.raw_decode(text, at)
            documents.append(document)
        return nested_tables(documents[0] if len(documents) == 1 else documents, file, wanted)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{file} is not valid JSON at line {error.lineno}, column {error.colno}, near "
            f"{text[error.pos : error.pos + 20]!r}: {error.msg}. Mend it there."
        ) from error
    except RecursionError as error:
        raise InputError(f"{file} is nested too deeply to be a table.") from error


def _matlab(raw: bytes, file: str, wanted: Wanted) -> Tables:
    with reading(file, "a MATLAB file"):
        variables = matlab.variables(raw, file)
    tables = nested_tables(variables, file, wanted)
    if not tables:
        raise InputError(
            f"{file} holds no matrix, struct or vectors. Only MATLAB can open its table objects: "
            "save one with writetable, or after table2struct."
        )
    return tables


READERS: dict[str, Callable[[bytes, str, Wanted], Tables]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".dat"), _text),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _workbook),
    **dict.fromkeys((".parquet", ".pq"), _parquet),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), _json),
    ".mat": _matlab,
}
