"""Tables within the nested values that JSON and MATLAB files hold."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.errors import InputError
from bayesrc.trials.files.header import below_header
from bayesrc.trials.files.pieces import Piece, cell_text, distinct_names
from bayesrc.trials.names import Wanted, bare, usual_role

type Fields = dict[str, Any]


def nested_tables(value: Any, file: str, wanted: Wanted) -> dict[str, list[Piece]]:
    """The tables by their path of keys. An array of subjects has a piece for each element."""
    found: dict[str, list[Piece]] = {}
    for path, piece in _Place(file, wanted, (), (), {}).tables(value):
        found.setdefault(path, []).append(piece)
    return found


@dataclass(frozen=True)
class _Place:
    """A place in a file, with the single values around it, such as a subject's id."""

    file: str
    wanted: Wanted
    keys: tuple[str, ...]
    elements: tuple[int, ...]
    around: Fields

    def tables(self, value: Any, names: Sequence[Any] = ()) -> Iterator[tuple[str, Piece]]:
        """`names` holds the lists of text beside the value, which may name a matrix's columns."""
        value = _unnumbered(value)
        if isinstance(value, dict):
            yield from self._in_fields({str(key): _unnumbered(of) for key, of in value.items()})
        elif not _is_list(value) or _is_vector(value):
            return
        elif _is_matrix(value):
            yield self._matrix(value, names)
        elif all(isinstance(item, dict) for item in value) and self._are_rows(value):
            rows = [_flat(record) for record in value]
            yield self._found(pd.DataFrame(rows, dtype=object))
        else:
            for number, item in enumerate(value, 1):
                yield from replace(self, elements=(*self.elements, number)).tables(item, names)

    def _in_fields(self, fields: Fields) -> Iterator[tuple[str, Piece]]:
        lists = {key: value for key, value in fields.items() if _is_list(value)}
        single = {key: of for key, of in fields.items() if not _is_nested(of)}
        inside = replace(self, around=self.around | _subject_in_records(fields) | single)
        needed = self._needed(fields)
        if _is_struct_array(fields) and not any(_is_vector(fields[key]) for key in needed):
            rows = zip(*fields.values(), strict=True)
            yield from self.tables([dict(zip(fields, row, strict=True)) for row in rows])
            return
        if any(key in lists and not _is_vector(lists[key]) for key in needed):
            raise InputError(
                f"In {self.file}, {needed[0]!r} and the like are matrices, which do not say which "
                "way the trials run. Save them as vectors, beside a vector of subjects."
            )
        sizes = [len(lists[key]) for key in needed if key in lists] or [1] * len(needed)
        sizes = sizes or [len(value) for value in lists.values() if _is_vector(value)]
        if sizes:
            yield inside._columns(lists, Counter(sizes).most_common(1)[0][0])
        if needed:
            return
        names = [of for of in lists.values() if len(of) and all(isinstance(n, str) for n in of)]
        for key, value in fields.items():
            yield from replace(inside, keys=(*self.keys, key)).tables(value, names)

    def _needed(self, fields: Fields) -> list[str]:
        """The fields with the needed roles, if all of them are there."""
        if self.wanted.lacking(fields):
            return []
        return [key for key in fields if self.wanted.role_of(key) in self.wanted.needed]

    def _are_rows(self, records: Sequence[Fields]) -> bool:
        """Whether each record is one row, and not a subject with rows of its own."""

        def holds_rows(record: Fields) -> bool:
            if needed := self._needed(record):
                return all(_is_list(record[key]) and len(record[key]) > 1 for key in needed)
            nested = [value for value in record.values() if _is_nested(value) and len(value)]
            return len(nested) > len(record) / 2 or any(map(has_table, nested))

        def has_table(value: Any) -> bool:
            first = value if isinstance(value, dict) else value[0]
            return isinstance(first, dict) and (bool(self._needed(first)) or holds_rows(first))

        return not any(holds_rows(record) for record in records if self._needed(record)) and (
            any(map(self._needed, records)) or sum(map(holds_rows, records)) < len(records) / 2
        )

    def _columns(self, lists: Fields, size: int) -> tuple[str, Piece]:
        columns: Fields = {}
        for key, values in lists.items():
            if len(values) != size:
                if self._needed(lists) and self.wanted.role_of(key) and len(values):
                    raise InputError(
                        f"In {self._piece(pd.DataFrame()).name}, {key!r} has {len(values):,} "
                        f"values for {size:,} trials. Give it one for each, or rename it."
                    )
            elif isinstance(values, np.ndarray) and values.ndim == 2:
                columns |= {f"{key}_{at}": _column(of) for at, of in enumerate(values.T, 1)}
            else:
                columns[key] = _column(values)
        return self._found(pd.DataFrame(columns, index=range(size)))

    def _matrix(self, rows: Any, names: Sequence[Any]) -> tuple[str, Piece]:
        width = len(rows[0])
        fitting = [found for found in names if len(found) == width]
        fitting.sort(key=lambda found: len(self.wanted.lacking(found)))
        if not fitting and all(isinstance(cell, str) for cell in rows[0]):
            grid = [[cell_text(cell) for cell in row] for row in rows]
            piece = below_header(grid, self.wanted, self.file)
            return self._found(piece.cells, piece.header_row)
        by_column = rows.T if isinstance(rows, np.ndarray) else zip(*rows, strict=True)
        header = distinct_names(fitting[0] if fitting else range(1, width + 1))
        return self._found(pd.DataFrame(dict(zip(header, map(_column, by_column), strict=True))))

    def _found(self, cells: pd.DataFrame, header_row: int = 0) -> tuple[str, Piece]:
        around = {key: cell_text(value) for key, value in self.around.items() if key not in cells}
        cells = pd.concat([cells, pd.DataFrame(around, cells.index, dtype=object)], axis=1)
        cells = cells.set_axis(distinct_names(cells.columns), axis=1)
        return ".".join(self.keys), replace(self._piece(cells), header_row=header_row)

    def _piece(self, cells: pd.DataFrame) -> Piece:
        return Piece(cells, self.file, "/".join(map(str, self.elements)))


def _is_list(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict) or _is_list(value)


def _is_numeric_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _is_vector(value: Any) -> bool:
    """Whether this lists single values. MATLAB leaves an empty array where one is missing."""
    if _is_numeric_array(value):
        return bool(value.ndim == 1)
    return _is_list(value) and not any(_is_nested(item) and len(item) for item in value)


def _is_matrix(value: Any) -> bool:
    """A list of arrays is not one: it has an element for each subject."""
    if _is_numeric_array(value):
        return bool(value.ndim == 2 and value.size)
    return all(isinstance(row, list) and _is_vector(row) for row in value) and (
        len({len(row) for row in value}) == 1
    )


def _is_struct_array(fields: Fields) -> bool:
    """MATLAB's arrays of structs arrive as a list for each field."""
    lists = list(fields.values())
    return (
        all(isinstance(values, list) for values in lists)
        and len({len(values) for values in lists}) == 1
        and any(
            isinstance(item, np.ndarray | dict) and len(item) > 0 and not _is_record(item)
            for values in lists
            for item in values
            if _is_nested(item)
        )
    )


def _is_record(value: Any) -> bool:
    return isinstance(value, dict) and not any(map(_is_nested, value.values()))


def _subject_in_records(fields: Fields) -> Fields:
    """An id kept one level down, as in info.subject or participant.id."""
    return {
        name: value
        for outer, record in fields.items()
        if _is_record(record)
        for inner, value in record.items()
        for name in (str(inner), f"{outer}.{inner}")
        if usual_role(name) == "subject" and bare(name) != "id"
    }


def _unnumbered(value: Any) -> Any:
    """pandas writes a column, or the rows of a table, as a dict keyed by their numbers."""
    numbered = isinstance(value, dict) and value and all(str(key).isdecimal() for key in value)
    if numbered and all(_is_record(item) or not _is_nested(item) for item in value.values()):
        # Keys that were sorted as text have 10 before 2. Any other order is the table's own.
        keys = list(value)
        return [value[key] for key in (sorted(keys, key=int) if keys == sorted(keys) else keys)]
    return value


def _column(values: Any) -> Any:
    return values if _is_numeric_array(values) and values.ndim == 1 else [*map(cell_text, values)]


def _flat(record: Fields, prefix: str = "") -> dict[str, str]:
    cells: dict[str, str] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            cells |= _flat(value, f"{prefix}{key}.")
        else:
            cells[f"{prefix}{key}"] = cell_text(value)
    return cells
