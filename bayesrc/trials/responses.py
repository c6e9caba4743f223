"""Which cells of a table are actions, which are misses, and which actions were on offer."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.errors import InputError, counted, listing
from bayesrc.trials.labels import (
    BLANK,
    EMPTY_NUMBERS,
    as_labels,
    label_key,
    match,
    positions,
    sorted_keys,
    take_codes,
)
from bayesrc.trials.table import Table

MOST_ACTIONS = 200
_MISS_WORDS = re.compile(
    r"none|miss(ed|ing)?|time[ _-]?out|timed[ _-]?out|no[ _-]?resp(onse)?|too[ _-]?(slow|late)"
    r"|\[\]|[-.?]",
    re.IGNORECASE,
)


def read_actions(
    table: Table,
    column: str,
    reward: Floats,
    declared: Sequence[Any] | None,
    missed: Sequence[Any],
    also_named: Sequence[Any],
) -> tuple[Ints, tuple[Any, ...]]:
    """Each trial's action code (`BLANK` if missed), and the task's actions.

    `also_named` holds actions that other columns mention, whether or not anyone chose them.
    """
    codes, labels = table.labels(column, needed=False)
    # The blank goes last, where the code -1 finds it.
    keys = [*map(label_key, labels), ""]
    real = None if declared is None else [label_key(action) for action in declared]
    if len(labels) > MOST_ACTIONS and real is None:
        raise InputError(
            f"The column {column!r} has {len(labels):,} different values, so it does not look like "
            "a choice among actions. Name another with the action option, or declare the actions."
        )
    misses = {label_key(code) for code in missed}
    if real is not None and ("" in real or len(set(real)) < len(real) or misses & set(real)):
        raise InputError("Declared actions must be distinct, not blank, and not also miss codes.")

    payment = pd.Series(reward).groupby(codes).agg(["size", "count", "min", "max"])
    for code, paid in payment.iterrows():
        key = keys[code]
        if key in misses or key in (real or ()) or key.lower() not in EMPTY_NUMBERS:
            continue
        if not paid["count"] or (paid["min"] == paid["max"] <= 0 and key.lower() != "none"):
            misses.add(key)
        elif key.lower() != "none":
            raise InputError(
                f"The column {column!r} is {repr(key) if key else 'empty'} on trials that paid a "
                f"reward: see {table.where((codes == code) & ~np.isnan(reward))}. If not "
                "responding is an action, give it a label such as 'no-go'. If these are missed "
                f"trials, declare missed=[{key!r}] (--missed={key})."
            )

    used = {keys[code]: paid for code, paid in payment.iterrows() if keys[code] not in misses}
    if real is None:
        named = {label_key(label) for label in also_named} - misses
        for key, paid in used.items():
            if key not in named and _looks_like_miss(key, used):
                raise InputError(
                    f"The action {key!r} ({counted(int(paid['size']), 'trial')}, such as "
                    f"{table.where(codes == keys.index(key))}) looks like a code for no response. "
                    f"If it is, declare it with missed=[{key!r}] (--missed={key}). If it is a real "
                    "action, list all of them with the actions option."
                )
        real = sorted_keys([*used, *named])
    elif undeclared := [key for key in used if key not in real]:
        raise InputError(
            f"The action {undeclared[0]!r} in {table.where(codes == keys.index(undeclared[0]))} is "
            f"not among the declared actions ({listing(real)}). Add it to them, or declare it with "
            "the missed option."
        )
    if not used:
        raise InputError(f"Every trial is missed: the column {column!r} holds no action.")
    if len(real) < 2:
        raise InputError(
            f"The only action is {real[0]!r}. List all that were possible with the actions option."
        )
    return take_codes(positions(keys[:-1], real), codes), tuple(as_labels(real).tolist())


def _looks_like_miss(key: str, used: Mapping[str, pd.Series]) -> bool:
    """Whether an undeclared action has the form, and the record, of a code for no response."""
    always_paid_alike = not used[key]["min"] < used[key]["max"]
    if key.lower() == "none":
        return always_paid_alike
    if _MISS_WORDS.fullmatch(key):
        return True
    if not re.fullmatch(r"-[0-9]+|0|9+|255", key):
        return False
    others = pd.to_numeric(pd.Series([other for other in used if other != key]), errors="coerce")
    if others.empty or others.isna().any():
        return bool(others.isna().any() and others.isna().all())
    code = float(key)
    if others.min() <= code <= others.max() or (len(others) == 1 and abs(code) <= 1):
        return False
    if code < 0 and others.min() < 0:
        return False
    rare = used[key]["size"] < 0.5 * np.mean([paid["size"] for paid in used.values()])
    apart = (others - code).abs().min() > 1
    return bool(apart or (rare and (always_paid_alike or code < 0)))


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
            f"The chosen action is not among the available ones in {table.where(faulty)}. "
            "Separate the actions in a cell with '|'."
        )
    available[~answered & ~available.any(axis=1)] = True
    return None if available.all() else available


def read_correct(
    table: Table, column: str, action: Ints, reward: Floats, actions: Sequence[Any]
) -> Ints:
    """The code of each trial's best action."""
    answered = action != BLANK
    codes, labels = table.labels(column, needed=answered)
    correct = take_codes(match(labels, actions), codes)
    remedy = "It must name the best action, not say whether the choice was right."
    if (faulty := answered & (correct == BLANK)).any():
        raise InputError(
            f"The column {column!r} has {str(labels[codes[faulty][0]])!r} in "
            f"{table.where(faulty)}, which is not an action ({listing(actions)}). {remedy}"
        )
    if {*map(label_key, labels[np.unique(codes[answered])])} == {"0", "1"}:
        # With actions coded 0 and 1, accuracy passes for an action. The rewards tell them apart.
        says_right = codes[answered] == match([1], labels)[0]
        agrees = (correct == action)[answered]
        paid = reward[answered]
        if _explained(paid, says_right) > _explained(paid, agrees) + 4 * paid.var():
            raise InputError(f"The column {column!r} follows the reward, like accuracy. {remedy}")
    return correct


def _explained(values: Floats, split: Bools) -> float:
    """The sum of squares between the two sides of a split."""
    sides = (values[split], values[~split])
    return float(sum(len(side) * (side.mean() - values.mean()) ** 2 for side in sides if len(side)))
