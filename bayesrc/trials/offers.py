"""Which actions were available on each trial."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Ints
from bayesrc.errors import InputError, listing
from bayesrc.trials.labels import BLANK, label_key, match, sorted_keys
from bayesrc.trials.table import Table

type Offers = str | Sequence[str] | Mapping[Any, str]


def read_offers(table: Table, available: Offers) -> dict[str, Bools]:
    """For each action that the columns mention, the trials on which it was offered."""
    offers: dict[str, Bools] = {}
    if isinstance(available, Mapping):
        for action, name in available.items():
            flags = table.numbers(table.require(name, "available actions"))
            if (faulty := (flags != 0) & (flags != 1)).any():
                raise InputError(f"The column {name!r} must be 0 or 1: see {table.where(faulty)}.")
            offers[label_key(action)] = flags == 1
        return offers
    for name in [available] if isinstance(available, str) else available:
        column = table.cells[table.require(name, "available actions")]
        if column.dtype == object:
            column = column.map(_join_offer)
        codes, cells = pd.factorize(column)
        cell_offers = [set(map(label_key, str(cell).split("|"))) for cell in cells]
        for key in sorted_keys(key for offer in cell_offers for key in offer):
            offered = np.array([*(key in offer for offer in cell_offers), False])[codes]
            offers[key] = offers.get(key, False) | offered
    return {key: offered for key, offered in offers.items() if key.lower() not in ("na", "nan")}


def _join_offer(cell: Any) -> Any:
    return "|".join(map(str, cell)) if pd.api.types.is_list_like(cell) else cell


def availability(
    table: Table, offers: Mapping[str, Bools], action: Ints, actions: Sequence[Any]
) -> Bools | None:
    """The (trial, action) mask of what was on offer, or None if everything always was."""
    available = np.zeros((len(action), len(actions)), dtype=bool)
    for (key, offered), position in zip(offers.items(), match(offers, actions), strict=True):
        if position == BLANK:
            raise InputError(
                f"{key!r} is offered in {table.where(offered)}, but is not one of the actions "
                f"({listing(actions)}). Separate the actions in a cell with '|'."
            )
        available[:, position] = offered
    answered = action != BLANK
    if (faulty := answered & ~available[np.arange(len(action)), action]).any():
        raise InputError(
            f"The chosen action {actions[action[faulty][0]]!r} is not among the available ones in "
            f"{table.where(faulty)}. The available option, or a column of that name, must list "
            "every action on offer: in a cell as 'A|B', or with a column for each."
        )
    available[~answered & ~available.any(axis=1)] = True
    return None if available.all() else available
