"""Which columns have which roles, and the labels that one or several of them give."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Ints
from bayesrc.errors import InputError, listing
from bayesrc.trials.labels import BLANK, encode, spelling, take_codes
from bayesrc.trials.names import option, usual_columns
from bayesrc.trials.table import Table

type Roles = dict[str, list[str]]

ROLES = "subject", "block", "trial", "state", "action", "reward"
# A spelling this many times rarer than its twin is a slip, and not a label of its own.
_RARER = 4


def find_roles(table: Table, given: Mapping[str, Sequence[str]]) -> Roles:
    """Each role's columns: those that the user named, else the one with a usual name.

    An empty name says that no column has the role.
    """
    named = {role: [table.require(n, role) for n in names if n] for role, names in given.items()}
    found = {
        role: named[role] if role in named else usual_column(table, role, taken(named, role))
        for role in ROLES
    }
    roles = {role: names for role, names in found.items() if names}
    if lacking := [role for role in ("action", "reward") if role not in roles]:
        options = " and ".join(f"{role}= (--{role})" for role in lacking)
        raise InputError(
            f"Found no {' or '.join(lacking)} column. Say which it is with {options}. "
            f"{table.contents()}"
        )
    for outcome in ("action", "reward"):
        for role, names in (named | roles).items():
            if roles[outcome][0] in names and role != outcome:
                raise InputError(
                    f"The column {roles[outcome][0]!r} cannot be both the {outcome} and the {role}."
                )
    return roles


def taken(roles: Mapping[str, Sequence[str]], by: str | None = None) -> list[str]:
    """The columns that another role cannot have. The subject's may also define the block."""
    shared = "block" if by == "subject" else None
    return [name for role, names in roles.items() if role != shared for name in names]


def usual_column(table: Table, role: str, besides: Collection[str] = ()) -> list[str]:
    """The column with a usual name for a role, if there is one."""
    groups = usual_columns(role, [name for name in table.cells if name not in besides])
    if not groups:
        return []
    names = groups[0]
    if role == "action":
        # A key that only moves past the instructions is no choice.
        names = [name for name in names if len(table.distinct(name)[1]) > 2] or names
    if len(names) > 1:
        described = [f"{name!r} ({_sample(table, name)})" for name in names]
        raise InputError(
            f"Both {described[0]} and {listing(described[1:], most=5)} could be the {role} column. "
            f"Name one with the {role} option, as in {option(role, names[0])}."
        )
    return [table.require(names[0], role)]


def role_labels(
    table: Table, columns: Sequence[str], needed: Bools | bool = True, **how: Any
) -> tuple[Ints, pd.Index]:
    """Codes and labels from any number of columns. Several give labels such as "test/2"."""
    if not columns:
        return np.zeros(len(table.rows), np.int32), pd.Index([1])
    codes, labels = _spelt_one_way(table, columns[0], needed, **how)
    for name in columns[1:]:
        more_codes, more = _spelt_one_way(table, name, needed, **how)
        known = (codes != BLANK) & (more_codes != BLANK)
        codes[known], pairs = pd.factorize(codes[known] * np.int64(len(more)) + more_codes[known])
        joined = [f"{labels[pair // len(more)]}/{more[pair % len(more)]}" for pair in pairs]
        sorted_codes, labels = encode(pd.Series(joined, dtype=object))
        if len(labels) < len(joined):
            raise InputError(
                f"Different values of {listing(map(repr, columns))} give the same label when they "
                "are joined by '/'. Remove that character from them."
            )
        codes = take_codes(sorted_codes, np.where(known, codes, BLANK))
    return codes, labels


def roles_note(roles: Roles) -> str:
    """A sentence that says which columns were taken."""
    pairs = (
        role if columns == [role] else f"{role} = {' + '.join(columns)}"
        for role, columns in roles.items()
    )
    return f"Columns: {', '.join(pairs)}."


def _spelt_one_way(
    table: Table, name: str, needed: Bools | bool, **how: Any
) -> tuple[Ints, pd.Index]:
    codes, labels = table.labels(name, needed, **how)
    if labels.dtype != object:
        return codes, labels
    counts = np.bincount(codes[codes != BLANK], minlength=len(labels))
    commonest: dict[str, int] = {}
    for code in np.argsort(-counts).tolist():
        twin = commonest.setdefault(spelling(labels[code]), code)
        if counts[code] * _RARER <= counts[twin]:
            raise InputError(
                f"The column {name!r} has {labels[code]!r} in {table.where(codes == code)}, and "
                f"{labels[twin]!r} elsewhere. Spell it one way or, if they differ, rename one."
            )
    return codes, labels


def _sample(table: Table, name: str) -> str:
    cells = [cell[:15] for cell in table.distinct(name)[1][:4] if cell]
    return ", ".join([*cells[:3], "..."] if len(cells) > 3 else cells) or "empty"
