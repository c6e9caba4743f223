"""Which cells of a table are actions, and which are misses."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.arrays import Floats, Ints
from bayesrc.errors import InputError, counted, listing
from bayesrc.trials import limits
from bayesrc.trials.columns import Roles
from bayesrc.trials.labels import (
    BLANK,
    EMPTY_NUMBERS,
    as_labels,
    is_number,
    label_key,
    positions,
    sorted_keys,
    spelling,
    take_codes,
)
from bayesrc.trials.names import option
from bayesrc.trials.screening import refuse_unpaid
from bayesrc.trials.selection import suggestion
from bayesrc.trials.table import Table

# With more of the rows blank than this, the blanks are unlikely all to be lapses of attention.
_MOST_BLANK = 0.4
_MISS_WORDS = re.compile(
    r"miss(ed|ing)?|timed?[ _-]?out|no[ _-]?(resp|response|key|answer)|(too[ _-]?)?late"
    r"|too[ _-]?slow|omit(ted)?|omission|undefined|nr|n\.a\.|<na>|\[\]|-+|[.?]",
    re.IGNORECASE,
)
_MISS_NUMBERS = re.compile(r"-[0-9]+|0|9+|255")


def read_responses(
    table: Table,
    roles: Roles,
    declared: Sequence[Any] | None,
    missed: Sequence[Any],
    also_named: Sequence[Any],
) -> tuple[Ints, tuple[Any, ...], Floats]:
    """Each trial's action code (`BLANK` if missed), the task's actions, and the rewards.

    `also_named` holds actions that other columns mention, whether or not anyone chose them.
    """
    (action,), (reward,) = roles["action"], roles["reward"]
    if declared is not None and len(declared) > limits.MOST_ACTIONS:
        raise InputError(f"A task can have at most {limits.MOST_ACTIONS:,} actions.")
    # Replies to instructions and surveys would be taken for odd actions, so they are found first.
    if table.blank(reward).any():
        cells, text = table.distinct(action)
        is_miss = text.map(label_key).isin([*map(label_key, missed)]).to_numpy()[cells]
        refuse_unpaid(table, roles, ~table.blank(action) & ~is_miss)
    paid = table.numbers(reward, needed=False)
    codes, labels = _read_actions(table, action, reward, paid, declared, missed, also_named)
    answered = codes != BLANK
    refuse_unpaid(table, roles, answered)
    if not np.isfinite(paid[answered]).all():
        table.numbers(reward, needed=answered)
    paid[~answered] = np.nan
    return codes, labels, paid


def _read_actions(
    table: Table,
    column: str,
    reward_column: str,
    reward: Floats,
    declared: Sequence[Any] | None,
    missed: Sequence[Any],
    also_named: Sequence[Any],
) -> tuple[Ints, tuple[Any, ...]]:
    codes, labels = table.labels(column, False, 2 * limits.MOST_ACTIONS, keep_words=True)
    # The blank goes last, where the code -1 finds it.
    keys = [*map(label_key, labels), ""]
    real = None if declared is None else [label_key(action) for action in declared]
    if len(labels) > limits.MOST_UNDECLARED_ACTIONS and real is None:
        raise InputError(
            f"The column {column!r} has {len(labels):,} different values, so it does not look like "
            "a choice among actions. Name another with the action option, or declare the actions."
        )
    declared_misses = {label_key(code) for code in missed}
    misses = set(declared_misses)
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
            faulty = (codes == code) & ~np.isnan(reward)
            raise InputError(
                f"The column {column!r} is {repr(key) if key else 'empty'} on trials that paid a "
                f"reward: see {table.where(faulty)}. If not responding is an action, give it a "
                "label such as 'no-go'. If they belong to another phase, select the others with "
                f"{suggestion(table, codes != code, faulty, [column, reward_column])}. If they "
                f"are missed trials, declare {_missed_option(key)}."
            )

    used = {keys[code]: paid for code, paid in payment.iterrows() if keys[code] not in misses}
    blank = np.isin(
        codes, [code for code in payment.index if keys[code] in misses - declared_misses]
    )
    one_action = real is None and len({*used, *also_named}) == 1
    if used and blank.any() and (one_action or blank.sum() > max(_MOST_BLANK * len(blank), 10)):
        selected = suggestion(table, ~blank, blank, [column, reward_column])
        raise InputError(
            f"The column {column!r} is empty in {blank.sum():,} of {len(blank):,} rows: see "
            f"{table.where(blank)}. If not responding is an action, give it a label such as "
            "'no-go'. If these rows are not trials, name the state column, or select the trials "
            f"with {selected}. If they are missed trials, declare "
            f"{_missed_option(keys[codes[blank][0]])}."
        )
    if real is None:
        if twins := [key for key in used if key != spelling(key) and _has_twin(key, used)]:
            raise InputError(
                f"The action {twins[0]!r}, in {table.where(codes == keys.index(twins[0]))}, also "
                "occurs in another spelling or letter case. Spell it one way or, if they differ, "
                "list all actions with the actions option."
            )
        named = {label_key(label) for label in also_named} - misses
        for key, paid in used.items():
            if key not in named and _looks_like_miss(key, used):
                raise InputError(
                    f"The action {key!r} ({counted(int(paid['size']), 'trial')}, such as "
                    f"{table.where(codes == keys.index(key))}) looks like a code for no response. "
                    f"If it is, declare it with {_missed_option(key)}. If it is a real "
                    "action, list all of them with the actions option."
                )
        real = sorted_keys([*used, *named])
    elif undeclared := [key for key in used if key not in real]:
        raise InputError(
            f"The action {undeclared[0]!r} in {table.where(codes == keys.index(undeclared[0]))} is "
            f"not among the declared actions ({listing(map(repr, real))}). Add it to them, or "
            "declare it with the missed option."
        )
    if not used:
        raise InputError(f"Every trial is missed: the column {column!r} holds no action.")
    if len(real) < 2:
        raise InputError(
            f"The only action is {real[0]!r}. List all that were possible with the actions option "
            f"or, if {column!r} does not hold the choices, name another column."
        )
    return take_codes(positions(keys[:-1], real), codes), tuple(as_labels(real).tolist())


def _missed_option(key: str) -> str:
    return option("missed", [key])


def _has_twin(key: str, keys: Iterable[str]) -> bool:
    return any(other != key and spelling(other) == spelling(key) for other in keys)


def _looks_like_miss(key: str, used: Mapping[str, pd.Series]) -> bool:
    """Whether an undeclared action has the form, or the record, of a code for no response."""
    paid, others = used[key], [other for other in used if other != key]
    paid_alike = not paid["min"] < paid["max"]
    if key.lower() == "none":
        return paid_alike
    if _MISS_WORDS.fullmatch(key):
        return True

    numbers = np.sort([float(other) for other in others if is_number(other)])
    code_like = bool(_MISS_NUMBERS.fullmatch(key))
    if code_like and others:
        if not len(numbers):
            return True
        step = np.diff(numbers).min() if len(numbers) > 1 else 2 * (abs(float(key)) <= 1)
        if max(numbers[0] - float(key), float(key) - numbers[-1]) > step:
            return True
    if len(others) < 2 or (not code_like and is_number(key)):
        return False

    lone_word = not code_like and len(numbers) == len(others)
    varied = any(used[other]["min"] < used[other]["max"] for other in others)
    lowest = min(used[other]["min"] for other in others)
    never_pays = paid_alike and varied and not paid["max"] > max(lowest, 0)
    sizes = [used[other]["size"] for other in others]
    rare = paid["size"] < 0.5 * np.mean(sizes)
    if code_like:
        negative_alone = float(key) < 0 <= numbers[0]
        return bool((never_pays and sum(sizes) >= 20) or (rare and negative_alone))
    return bool(never_pays and (lone_word or (rare and paid["size"] >= 5)))
