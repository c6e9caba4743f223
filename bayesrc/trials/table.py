"""A user's table, with errors that name its rows and a record of the rows left out."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.errors import InputError, listing
from bayesrc.trials import limits
from bayesrc.trials.files import joining
from bayesrc.trials.files.formats import with_named_index
from bayesrc.trials.files.pieces import Origins, Piece, name_rows
from bayesrc.trials.files.sources import read_path
from bayesrc.trials.labels import BLANK, EMPTY_NUMBERS, encode, hashable
from bayesrc.trials.names import Wanted, option
from bayesrc.trials.numerals import Readings
from bayesrc.trials.text import is_text

type Source = str | os.PathLike[str] | pd.DataFrame

_TRUTH = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class Table:
    """Cells as they were given, and for each row its position in the source.

    Attributes
    ----------
    origins
        Where the positions lie in files; None for a DataFrame.
    decimal
        The decimal mark, if the user declared it.
    separators
        What divides the cells in the files. Spreadsheets with decimal commas write semicolons.
    from_names
        The columns that came from files' names, and not from their rows.
    left_out
        Each reason for leaving rows out, with their positions.
    """

    cells: pd.DataFrame
    rows: Ints
    origins: Origins | None = None
    decimal: str | None = None
    separators: frozenset[str] = frozenset()
    from_names: tuple[str, ...] = ()
    left_out: tuple[tuple[str, Ints], ...] = ()

    @classmethod
    def load(cls, source: Source, wanted: Wanted | None = None) -> "Table":
        """Take a DataFrame as it is, or read the table at a path."""
        if isinstance(source, pd.DataFrame):
            return cls(with_named_index(source), np.arange(len(source), dtype=np.int32))
        wanted = wanted or Wanted()
        return cls.of(read_path(as_path(source), wanted).pieces, wanted)

    @classmethod
    def of(cls, pieces: Sequence[Piece], wanted: Wanted) -> "Table":
        """The rows of these pieces, one after another."""
        cells = joining.join(pieces, wanted)
        rows = np.arange(len(cells), dtype=np.int32)
        separators = frozenset(piece.separator for piece in pieces)
        return cls(cells, rows, Origins.of(pieces), separators=separators)

    @property
    def name(self) -> str:
        """What messages call the table."""
        if self.origins is None:
            return "The table"
        first, *others = self.origins.names
        return f"{first}, with {len(others):,} more," if others else first

    def take(self, rows: Ints | Bools) -> "Table":
        """Some of the rows, in the order given."""
        cells = self.cells.iloc[rows].reset_index(drop=True)
        return replace(self, cells=cells, rows=self.rows[rows])

    def without(self, rows: Bools, reason: str) -> "Table":
        """The table less these rows, which go on record."""
        if not rows.any():
            return self
        return replace(self.take(~rows), left_out=(*self.left_out, (reason, self.rows[rows])))

    def require(self, name: str, role: str) -> str:
        """The one column with this name, in this or else in any letter case."""
        name = str(name).strip()
        alike = [column for column in self.cells if column.casefold() == name.casefold()]
        if name not in alike and len(alike) != 1:
            raise InputError(f"There is no column {name!r} for the {role}. {self.contents()}")
        name = name if name in alike else alike[0]
        twin = f"{name} (2)"
        if twin in self.cells and not self.cells[name].equals(self.cells[twin]):
            raise InputError(f"Two different columns are called {name!r}. Rename one of them.")
        return name

    def contents(self) -> str:
        """A sentence that lists the columns, less the timings that crowd a wide lab file."""
        timing = r"(?i).+[._](started|stopped|start|end|rt|rttime|duration\w*|onset\w*)"
        names = self.cells.columns.astype("str")
        shown = names[~names.str.fullmatch(timing)] if len(names) > 30 else names
        hidden = f", and {len(names) - len(shown)} of timings" if len(shown) < len(names) else ""
        return f"{self.name} has: {listing(map(repr, shown), most=80)}{hidden}."

    def where(self, faulty: Bools) -> str:
        """Name rows as the user sees them: in a spreadsheet, or by position in a DataFrame."""
        return self.name_positions(np.sort(self.rows[faulty]))

    def name_positions(self, positions: Ints) -> str:
        """Like `where`, for sorted positions in the source."""
        if self.origins is None:
            return f"{name_rows(positions)} (counting from 0)"
        return self.origins.describe(positions)

    def distinct(self, name: str) -> tuple[Ints, pd.Series]:
        """A column as positions in its distinct cells, and their text. The last is the blank."""
        codes, cells = pd.factorize(hashable(self.cells[name]))
        text = pd.Series(cells).astype("str").str.strip()
        return codes, pd.concat([text, pd.Series([""], dtype="str")], ignore_index=True)

    def blank(self, name: str) -> Bools:
        """Which cells of a column are empty, or say NA or the like."""
        column = self.cells[name]
        if pd.api.types.is_numeric_dtype(column):
            return column.isna().to_numpy()
        codes, text = self.distinct(name)
        return _is_blank(text)[codes]

    def labels(
        self,
        name: str,
        needed: Bools | bool = True,
        most: int = limits.MOST_LABELS,
        **how: bool,
    ) -> tuple[Ints, pd.Index]:
        """A column as codes and at most so many labels. It must be filled where it is `needed`."""
        column = hashable(self.cells[name])
        if len(column) > most and (count := column.nunique()) > most:
            raise InputError(
                f"The column {name!r} has {count:,} different values, and the limit is {most:,}. "
                "If it is a measurement, such as a reaction time, name another column."
            )
        codes, labels = encode(column, **how)
        self._refuse_empty(name, (codes == BLANK) & needed)
        return codes, labels

    def numbers(self, name: str, needed: Bools | bool = True) -> Floats:
        """A column as numbers. It must hold a finite one wherever it is `needed`."""
        column = self.cells[name]
        if pd.api.types.is_numeric_dtype(column) and str(column.dtype).lower() != "float32":
            values = column.to_numpy(np.float64, na_value=np.nan, copy=True)
        else:
            # By way of its text, a single-precision 0.1 stays 0.1.
            codes, text = self.distinct(name)
            readings = Readings.of(text)
            mark = self._decimal_mark(name, readings)
            if mark is None and (unsure := readings.ambiguous[codes]).any():
                raise InputError(
                    f"The column {name!r} has {text[codes[unsure][0]]!r} in {self.where(unsure)}, "
                    "which may have a decimal mark or a thousands mark. Declare the decimal mark "
                    f"with {option('decimal', ',')} or {option('decimal', '.')}."
                )
            truth = text.str.lower().map(_TRUTH).to_numpy(float)
            values = np.where(np.isnan(truth), readings.values(mark), truth)[codes]
        if (faulty := ~np.isfinite(values) & needed).any():
            self._refuse_empty(name, faulty & self.blank(name))
            raise InputError(
                f"The column {name!r} must hold finite numbers, but has "
                f"{str(column[faulty].iloc[0])[:40]!r}: see {self.where(faulty)}. Mend the cell, "
                "or leave the row out if it is not a trial."
            )
        return values

    def covariate(self, name: str) -> pd.Series:
        """A column with no role: numbers if a file's cells all are, else as it was given."""
        column = self.cells[name]
        if self.origins is None or not is_text(column):
            return hashable(column)
        codes, text = self.distinct(name)
        blank = _is_blank(text)
        filled, complete = text[~blank], not blank[codes].any()
        if complete and filled.str.fullmatch(r"-?(0|[1-9][0-9]{0,17})").all():
            return pd.Series(filled.astype("int64").to_numpy()[codes])
        if complete and filled.str.lower().isin(_TRUTH).all():
            return pd.Series((filled.str.lower() == "true").to_numpy(bool)[codes])
        # Leading zeros and long runs of digits mark ids, which a number would not keep.
        if len(filled) and not filled.str.match(r"-?(0[0-9]|[0-9]{16})").any():
            readings = Readings.of(text)
            values = readings.values(self._decimal_mark(name, readings))
            merges = filled.str.contains(",").any() and len(pd.unique(values[~blank])) < len(filled)
            if np.isfinite(values[~blank]).all() and not merges:
                return pd.Series(values[codes])
        return pd.Series(text.where(text != "").array.take(codes))

    def with_columns(self, columns: dict[str, pd.Categorical]) -> "Table":
        """With columns from the files' names. A namesake in the files gets another name."""
        cells = self.cells.rename(columns={name: f"{name}_in_file" for name in columns})
        return replace(self, cells=cells.assign(**columns), from_names=(*self.from_names, *columns))

    def own_columns(self, besides: Collection[str] = ()) -> list[str]:
        """The columns that the rows themselves hold."""
        return [name for name in self.cells if name not in {*self.from_names, *besides}]

    def _decimal_mark(self, name: str, readings: Readings) -> str | None:
        """The mark for cells such as 1,250, from the column or else the table; None if in doubt."""
        if self.decimal is not None or not readings.ambiguous.any():
            return self.decimal
        if self.separators > {";"}:
            # Files saved under different conventions are no evidence about each other.
            return None
        if marks := readings.proven_marks:
            return marks.pop() if len(marks) == 1 else None
        for other in self.own_columns(besides=[name]):
            if not pd.api.types.is_numeric_dtype(self.cells[other]):
                marks |= Readings.of(self.distinct(other)[1][:1000]).proven_marks
        if (np.abs(readings.comma) > np.abs(readings.point)).any():
            # 1.250 is taken at face value, unless all signs point to decimal commas.
            return None if "." not in marks and (marks or ";" in self.separators) else "."
        return marks.pop() if len(marks) == 1 else None

    def _refuse_empty(self, name: str, faulty: Bools) -> None:
        if faulty.any() and self.blank(name).all():
            raise InputError(
                f"The column {name!r} is empty in every row. Name another for its role or, to do "
                f"without one, give that option an empty name, as in {option('state', '')}."
            )
        if faulty.any():
            raise InputError(
                f"The column {name!r} is empty in {self.where(faulty)}. Fill it in or, if such "
                f"rows are not trials, leave them out with {option('rows', f'{name} !=')}."
            )


def as_path(source: object) -> Path:
    """Refuse a source that is neither a path nor, by now, a DataFrame."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a path or a DataFrame, not {type(source).__name__}.")
    return Path(source).expanduser()


def _is_blank(text: pd.Series) -> Bools:
    return text.str.lower().isin(EMPTY_NUMBERS).to_numpy(bool)
