"""Row selection by conditions such as "phase = learning". They are parsed, never evaluated."""

import operator
import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from bayesrc.arrays import Bools
from bayesrc.errors import InputError, listing
from bayesrc.trials.labels import EMPTY_NUMBERS, label_key, sorted_keys
from bayesrc.trials.names import option
from bayesrc.trials.table import Table

_CONDITION = re.compile(r"\s*(.+?)\s*(==|!=|<=|>=|=|<|>)\s*(.*?)\s*", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MOST_SUGGESTED_VALUES = 3


@dataclass(frozen=True)
class Condition:
    """A column, a comparison, and the values that it is compared with."""

    column: str
    comparison: str
    values: tuple[str, ...]

    @classmethod
    def parse(cls, text: object) -> "Condition":
        """Read "column = value", with any comparison, and "|" between alternatives."""
        if not isinstance(text, str) or not (parts := _CONDITION.fullmatch(text)):
            raise InputError(
                f"Cannot read the row selection {text!r}. Write a column, a comparison and a "
                "value, as in 'phase = learning', 'subject != 3|17' or 'block > 1'."
            )
        values = tuple(_unquoted(value.strip()) for value in parts[3].split("|"))
        return cls(_unquoted(parts[1]), parts[2].replace("==", "="), values)

    def __str__(self) -> str:
        return f"{self.column} {self.comparison} {'|'.join(self.values)}".strip()

    def holds(self, table: Table) -> Bools:
        """Which rows meet the condition."""
        name = table.require(self.column, "row selection")
        if self.comparison in _ORDERS:
            try:
                (limit,) = map(float, self.values)
            except ValueError:
                raise InputError(f"The row selection '{self}' needs one number.") from None
            return _ORDERS[self.comparison](table.numbers(name, ~table.blank(name)), limit)
        codes, text = table.distinct(name)
        keys = np.array([_key(cell) for cell in text.tolist()], dtype=object)
        equal = np.zeros(len(keys), bool)
        for value in self.values:
            fits = keys == _key(value) if value else text.str.lower().isin(EMPTY_NUMBERS[:-1])
            # A misspelt value would otherwise keep the very rows that were meant to go.
            if not fits.any():
                raise InputError(
                    f"The column {name!r} is never {value!r}, so check the row selection '{self}'. "
                    f"It has: {listing(map(repr, sorted_keys(text[:1000])))}. Give several "
                    "conditions one by one."
                )
            equal |= np.asarray(fits)
        return equal[codes] == (self.comparison == "=")


def select(table: Table, conditions: Collection[Condition]) -> Table:
    """The rows that meet every condition."""
    kept = np.ones(len(table.rows), bool)
    for condition, holds in [(condition, condition.holds(table)) for condition in conditions]:
        table = table.without(~holds[kept], f"outside the selection '{condition}'")
        kept &= holds
        if not kept.any():
            raise InputError(f"No row is left by the selection '{condition}'.")
    return table


def suggestion(table: Table, trials: Bools, others: Bools, outcomes: Collection[str]) -> str:
    """The option that keeps `trials` and leaves out `others`, if some column tells them apart.

    Of several it is the one that keeps the most rows, so that missed trials stay.
    """
    found: list[tuple[int, bool, int, int, Condition]] = []
    for name in table.cells if trials.any() else ():
        codes, text = table.distinct(name)
        kept = np.unique(codes[trials])
        if name in outcomes or len(kept) > _MOST_SUGGESTED_VALUES:
            continue
        values, keeps = text.iloc[kept].tolist(), np.isin(codes, kept)
        if not keeps[others].any() and not re.search(r"[|\n]|.{80}", "".join(values)):
            condition = Condition(name, "=", tuple(values))
            found.append((-int(keeps.sum()), "" in values, len(values), len(found), condition))
    if not found:
        return f"the rows option, as in {option('rows', 'phase = learning')}"
    return option("rows", str(min(found)[-1]))


def _key(cell: str) -> str:
    """JavaScript, Python and R each spell truth in their own letter case."""
    return cell.lower() if cell.lower() in ("true", "false") else label_key(cell)


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] in "'\"`" else text
