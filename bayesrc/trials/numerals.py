"""Numbers as people write them: with either decimal mark, and with or without thousands marks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesrc.arrays import Bools, Floats
from bayesrc.trials.text import normalized

MARKS = ".", ","


@dataclass(frozen=True)
class Readings:
    """Some cells' values if a point marks decimals, and if a comma does. NaN where it cannot."""

    point: Floats
    comma: Floats

    @classmethod
    def of(cls, text: pd.Series) -> "Readings":
        """Read stripped text in both ways."""
        plain = normalized(text, "NFKC").str.replace("[−–]", "-", regex=True)
        return cls(_read(plain, ".", ","), _read(plain, ",", "."))

    @property
    def ambiguous(self) -> Bools:
        """The cells, such as 1,250, that are a different number in each reading."""
        return (self.point < self.comma) | (self.point > self.comma)

    @property
    def proven_marks(self) -> set[str]:
        """The marks that some cell, such as 0,5, can only be read with."""
        point, comma = ~np.isnan(self.point), ~np.isnan(self.comma)
        only = (point & ~comma).any(), (comma & ~point).any()
        return {mark for mark, proven in zip(MARKS, only, strict=True) if proven}

    def values(self, mark: str | None) -> Floats:
        """Each cell's number. Ambiguous cells go by `mark`, and are NaN without one."""
        values = np.where(np.isnan(self.point), self.comma, self.point)
        settled = np.nan if mark is None else self.point if mark == "." else self.comma
        return np.where(self.ambiguous, settled, values)


def _read(text: pd.Series, decimal: str, thousands: str) -> Floats:
    between = f"[{thousands} '’]"
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}({between}[0-9]{{3}})+"
    number = f"[-+]?(({whole})([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?"
    valid = text.str.fullmatch(number).to_numpy(bool)
    digits = text[valid].str.replace(between, "", regex=True).str.replace(decimal, ".")
    values = np.full(len(text), np.nan)
    values[valid] = pa.array(digits.str.lstrip("+"), pa.string()).cast(pa.float64())
    return values
