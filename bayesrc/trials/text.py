"""Columns of text, held and cleaned without a Python object for each of millions of cells."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from bayesrc.arrays import Ints

# Beyond this, as with reaction times, categories cost more than they save.
_MOST_CATEGORIES = 20_000


def text_column(codes: Ints, cells: Any) -> pd.Series:
    """The column that codes into distinct cells stand for, with -1 for a missing one."""
    cells = pd.Index(cells, dtype="str")
    if len(cells) > _MOST_CATEGORIES:
        return pd.Series(cells.array.take(codes.astype(np.intp), allow_fill=True))
    return pd.Series(pd.Categorical.from_codes(codes, cells, validate=False))


def stacked(columns: Sequence[pd.Series]) -> pd.Series:
    """Several results of `text_column`, one after another."""
    if all(isinstance(column.dtype, pd.CategoricalDtype) for column in columns):
        return pd.Series(union_categoricals(columns))
    return pd.concat([column.astype("str") for column in columns], ignore_index=True)


def is_text(column: pd.Series) -> bool:
    """Whether this is what `text_column` makes. Categories in a declared order are not."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return not column.cat.ordered
    return bool(column.dtype == "str")


def normalized(text: pd.Series, form: Literal["NFC", "NFKC"]) -> pd.Series:
    """In a normal form of Unicode, which is slow to find and changes nothing in ASCII."""
    others = ~text.str.isascii().to_numpy(bool)
    return text.mask(others, text[others].str.normalize(form)) if others.any() else text
