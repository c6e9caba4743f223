"""A user's table, with the roles of its columns and errors that name its rows."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.errors import InputError, listing
from bayesrc.trials.labels import BLANK, encode, hashable, is_empty_number

type Source = str | os.PathLike[str] | pd.DataFrame

USUAL_NAMES = {
    "subject": ("subject", "subjid", "subject_id", "subj", "participant", "participant_id", "id"),
    "block": ("block",),
    "trial": ("trial",),
    "state": ("state", "stimulus", "stim"),
    "action": ("action", "choice"),
    "reward": ("reward", "outcome"),
    "correct": ("correct", "correct_action"),
    "available": ("available",),
}


@dataclass(frozen=True)
class Table:
    """Cells as they were given, and for each row its position in the source."""

    cells: pd.DataFrame
    rows: Ints
    file: str | None

    @classmethod
    def load(cls, source: Source) -> "Table":
        """Take a DataFrame as it is, or read a CSV file with every cell as text."""
        if isinstance(source, pd.DataFrame):
            named_index = [n for n in source.index.names if n is not None and n not in source]
            cells = source.reset_index(named_index) if named_index else source
            file = None
        elif isinstance(source, str | os.PathLike):
            cells, file = _read_csv(Path(source)), Path(source).name
        else:
            raise InputError(f"Expected a CSV file or a DataFrame, not {type(source).__name__}.")
        names = _distinct_names([str(name).strip() for name in cells.columns])
        cells = cells.set_axis(names, axis=1).reset_index(drop=True)
        return cls(cells, np.arange(len(cells), dtype=np.int32), file)

    def take(self, rows: Ints | Bools) -> "Table":
        """Some of the rows, in the order given."""
        cells = self.cells.iloc[rows].reset_index(drop=True)
        return replace(self, cells=cells, rows=self.rows[rows])

    def find(self, role: str, given: str | None, taken: Sequence[str] = ()) -> str | None:
        """The column that the user named for a role, else the one with a usual name, if any."""
        if given is not None:
            return self.require(given, role)
        usual = USUAL_NAMES[role]
        found = [name for name in self.cells if name.lower() in usual and name not in taken]
        found = [name for name in found if name.lower() == role] or found
        if len(found) > 1:
            raise InputError(
                f"Both {found[0]!r} and {found[1]!r} could be the {role} column. "
                f"Name one with the {role} option."
            )
        return self.require(found[0], role) if found else None

    def require(self, name: str, role: str) -> str:
        """Check that exactly one column has this name."""
        name = str(name).strip()
        if name not in self.cells:
            raise InputError(f"There is no column {name!r} for the {role}. {self.contents()}")
        twin = f"{name} (2)"
        if twin in self.cells and not self.cells[name].equals(self.cells[twin]):
            raise InputError(f"Two different columns are called {name!r}. Rename one of them.")
        return name

    def contents(self) -> str:
        """A sentence that lists the columns."""
        return f"{self.file or 'The table'} has: {listing(map(repr, self.cells), most=30)}."

    def where(self, faulty: Bools) -> str:
        """Name rows as the user sees them: in a spreadsheet, or by position in a DataFrame."""
        rows = np.sort(self.rows[faulty])
        word = "row" if len(rows) == 1 else "rows"
        if self.file is None:
            return f"{word} {listing(rows, most=3)} (counting from 0)"
        return f"{word} {listing(rows + 2, most=3)} of {self.file}"

    def blank(self, name: str) -> Bools:
        """Which cells of a column are empty, or say NA or the like."""
        column = self.cells[name]
        if pd.api.types.is_numeric_dtype(column):
            return column.isna().to_numpy()
        return is_empty_number(column).to_numpy()

    def labels(self, name: str, needed: Bools | bool = True, **how: bool) -> tuple[Ints, pd.Index]:
        """A column as codes and labels. It must be filled wherever it is `needed`."""
        codes, labels = encode(self.cells[name], **how)
        self._refuse_empty(name, (codes == BLANK) & needed)
        return codes, labels

    def numbers(self, name: str, needed: Bools | bool = True) -> Floats:
        """A column as numbers. It must hold a finite one wherever it is `needed`."""
        column = self.cells[name]
        values = _to_numbers(column)
        if (faulty := ~np.isfinite(values) & needed).any():
            empty = is_empty_number(column).to_numpy()
            self._refuse_empty(name, faulty & empty)
            example = str(column[faulty].iloc[0])
            hint = " Write decimals with a point." if "," in example else ""
            raise InputError(
                f"The column {name!r} must hold finite numbers, but has {example!r}: "
                f"see {self.where(faulty)}.{hint}"
            )
        return values

    def covariate(self, name: str) -> pd.Series:
        """A column with no role: numbers if a file's cells all are, else as it was given."""
        column = self.cells[name]
        if self.file is None:
            return hashable(column)
        text = column.str.strip()
        filled = text[~is_empty_number(text)]
        if filled.str.fullmatch(r"-?(0|[1-9][0-9]{0,17})").all() and len(filled) == len(text):
            return filled.astype("int64")
        decimal = r"-?(0|[1-9][0-9]{0,14})?(\.[0-9]+)?([eE][-+]?[0-9]+)?"
        if filled.str.fullmatch(decimal).all():
            values = _to_numbers(text)
            if np.isfinite(values).sum() == len(filled) > 0:
                return pd.Series(values)
        return text.where(text != "")

    def _refuse_empty(self, name: str, faulty: Bools) -> None:
        if faulty.any():
            raise InputError(
                f"The column {name!r} is empty in {self.where(faulty)}. "
                "Fill it in, or remove the row if it is not a trial."
            )


def _to_numbers(column: pd.Series) -> Floats:
    if pd.api.types.is_numeric_dtype(column) and str(column.dtype).lower() != "float32":
        return column.to_numpy(np.float64, na_value=np.nan, copy=True)
    # By way of its text, a single-precision 0.1 stays 0.1.
    codes, cells = pd.factorize(column.astype(str))
    return np.array([*map(_to_number, cells), np.nan])[codes]


def _to_number(cell: Any) -> float:
    try:
        return {"true": 1.0, "false": 0.0}[str(cell).strip().lower()]
    except KeyError:
        pass
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def _read_csv(path: Path) -> pd.DataFrame:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    text = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise InputError(f"{path.name} is not a text file. Save it as CSV.")
    content = str(text)
    separator = max(",;\t", key=content[:10_000].partition("\n")[0].count)
    try:
        # With header=None, a row longer than the header is an error and cannot shift the columns.
        cells = pd.read_csv(
            io.StringIO(content),
            sep=separator,
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
        )
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise InputError(
            f"{path.name} is not a table with its header in the first row: {str(error).strip()}"
        ) from error
    _refuse_broken_rows(path.name, content, separator, cells)
    return cells.iloc[1:].set_axis(cells.iloc[0], axis=1)


def _refuse_broken_rows(file: str, content: str, separator: str, cells: pd.DataFrame) -> None:
    """Catch the two kinds of damage that still parse: a stray quote, and a file cut short."""
    n_separators = cells.shape[1] - 1
    if content.count("\n") > len(cells):
        for _, column in cells.items():
            for row, cell in column[column.str.contains("\n")].items():
                if cell.count(separator) >= max(n_separators, 2) * cell.count("\n"):
                    raise InputError(
                        f"A quotation mark in row {row + 1} of {file} swallows the rows after it. "
                        "Remove it."
                    )
    last_line = content.rpartition("\n")[2]
    if last_line.strip() and '"' not in last_line and last_line.count(separator) < n_separators:
        raise InputError(f"The last row of {file} is cut short. Complete it or remove it.")


def _distinct_names(names: list[str]) -> list[str]:
    names = [name or "unnamed" for name in names]
    repeats = pd.Series(names, dtype=object).groupby(names).cumcount() if names else []
    return [f"{name} ({n + 1})" if n else name for name, n in zip(names, repeats, strict=True)]
