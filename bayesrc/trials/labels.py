"""Users' labels as integer codes, and back again as they were typed."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.arrays import Ints

BLANK = -1
# How R, MATLAB, pandas, spreadsheets and JavaScript write an empty number.
EMPTY_NUMBERS = ("", "na", "nan", "n/a", "#n/a", "null", "none")

_WHOLE_WITH_POINT = re.compile(r"-?(0|[1-9]\d*)\.0+")
# As numpy.savetxt and MATLAB write every number.
_EXPONENT = re.compile(r"-?[0-9](\.[0-9]+)?[eE][-+][0-9]{1,2}")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+")


def label_key(value: Any) -> str:
    """The text by which labels are matched: 1, 1.0 and "1" agree, but "007" is not 7."""
    if not isinstance(value, str) and pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    text = _typed(value)
    if _EXPONENT.fullmatch(text):
        text = str(float(text))
    return text.partition(".")[0] if _WHOLE_WITH_POINT.fullmatch(text) else text


def as_list(values: Any) -> list[Any]:
    """Several values, or a lone one, as a list."""
    return list(values) if pd.api.types.is_list_like(values) else [values]


def as_labels(keys: Sequence[str]) -> pd.Index:
    """Numbers where that loses nothing of what was typed, else the text itself."""
    if all(_WHOLE.fullmatch(key) for key in keys):
        return pd.Index([int(key) for key in keys], dtype="int64")
    if all(is_number(key) for key in keys):
        return pd.Index([float(key) for key in keys])
    return pd.Index(keys, dtype=object)


def encode(
    column: pd.Series, *, as_typed: bool = False, keep_words: bool = False
) -> tuple[Ints, pd.Index]:
    """Codes into sorted labels, with `BLANK` for empty cells.

    `as_typed` keeps "1" and "1.0" apart when both occur, as subjects' ids need. Among numbers,
    words such as NA count as empty, unless `as_typed` or `keep_words` is set.
    """
    codes, values = pd.factorize(hashable(column))
    keys = [label_key(value) for value in values]
    if as_typed:
        typed = [_typed(value) for value in values]
        keys = typed if len(set(typed)) > len(set(keys)) else keys
    ordered = sorted_keys(keys)
    others = [key for key in ordered if key.lower() not in EMPTY_NUMBERS]
    if not (as_typed or keep_words) and others and all(map(is_number, others)):
        ordered = others
    return take_codes(positions(keys, ordered), codes), as_labels(ordered)


def hashable(column: pd.Series) -> pd.Series:
    """The column, with cells such as lists turned into text so that they can be labels."""
    if column.dtype != object:
        return column
    if pd.api.types.infer_dtype(column) == "string":
        return column
    return column.map(lambda cell: cell if pd.api.types.is_hashable(cell) else str(cell))


def sorted_keys(keys: Iterable[str]) -> list[str]:
    """The distinct keys, less the blank, with 2 before 10 and "s2" before "s10"."""
    return sorted(set(keys) - {""}, key=natural_order)


def positions(keys: Iterable[str], among: Iterable[str]) -> Ints:
    """Where each key stands in `among`, or `BLANK`."""
    place = {key: position for position, key in enumerate(among)}
    return np.array([place.get(key, BLANK) for key in keys], dtype=np.int32)


def match(labels: Iterable[Any], among: Iterable[Any]) -> Ints:
    """Where each label stands in `among`, or `BLANK`, whether given as numbers or as text."""
    return positions(map(label_key, labels), map(label_key, among))


def take_codes(new_codes: Ints, codes: Ints) -> Ints:
    """Translate codes through `new_codes`; blanks stay blank."""
    return np.append(new_codes, BLANK).astype(np.int32)[codes]


def decode(codes: Ints, labels: Any) -> Any:
    """The labels that codes stand for, with a missing value for `BLANK`."""
    index = pd.Index(list(labels))
    if not (codes == BLANK).any():
        return index[codes]
    # Whole numbers need the nullable type, or a blank would turn them into floats.
    return (index.astype("Int64") if index.dtype == "int64" else index).array.take(
        codes, allow_fill=True
    )


def spelling(key: str) -> str:
    """What is left of a label without its letter case, width and final full stop."""
    return unicodedata.normalize("NFKC", key).casefold().removesuffix(".")


def stands_for_missing(labels: Iterable[Any]) -> list[str]:
    """The labels that may be a missing value written out. "none" is too often a real level."""
    return [str(label) for label in labels if str(label).lower() in EMPTY_NUMBERS[:-1]]


def dimension_name(column: str, taken: Iterable[str]) -> str:
    """A column's name as a dimension that netCDF can store and that hides no other name."""
    name = column.replace("/", "_")
    return f"{name}_level" if name in {*taken, "subject", "chain", "draw", "quantile"} else name


def is_number(key: str) -> bool:
    """Whether a key is a number that would be written back just as it was typed."""
    return bool(_WHOLE.fullmatch(key) or _DECIMAL.fullmatch(key)) and label_key(float(key)) == key


def natural_order(key: str) -> tuple[Any, ...]:
    """What to sort by, so that 2 comes before 10 and "s2" before "s10"."""
    if is_number(key):
        return (0, float(key), key)
    parts = re.split(r"([0-9]+)", key)
    return (1, [int(part) if index % 2 else part for index, part in enumerate(parts)], key)


def _typed(value: Any) -> str:
    return unicodedata.normalize("NFC", str(value).strip())
