"""Tell trials from the other rows of a lab file: headers, footers and instructions."""

import re

import numpy as np
import pandas as pd

from bayesrc.arrays import Bools
from bayesrc.errors import InputError, listing
from bayesrc.trials.columns import Roles
from bayesrc.trials.files.pieces import cell_text
from bayesrc.trials.names import option
from bayesrc.trials.selection import suggestion
from bayesrc.trials.table import Table

_FOOTER_ROWS = 20
_REPEAT = "a repeat of the header"
_SUMMARY = re.compile(r"((grand|sub) ?)?(totals?|sum|mean|average|median|sd|std|count):?", re.I)
_LOOP_COUNTER = re.compile(r".*\.this(N|TrialN|RepN)")


def without_repeated_headers(table: Table) -> Table:
    """Less the headers that are left where files were pasted together."""
    names = [name for name in table.own_columns() if not name.startswith("unnamed")]
    repeats = np.full(len(table.rows), table.origins is not None and len(names) > 1)
    for name in names:
        if repeats.any():
            repeats &= table.cells[name].isin([name, f"\ufeff{name}"]).to_numpy()
    return table.without(repeats, _REPEAT)


def refuse_pasted_files(table: Table) -> None:
    """With no column to tell them apart, the people in pasted files would become one."""
    for reason, positions in table.left_out:
        if reason == _REPEAT and len(table.rows) and table.rows[0] < positions[-1] < table.rows[-1]:
            raise InputError(
                f"The header comes again in {table.name_positions(positions)}, as if files were "
                "pasted together, and no column tells subjects apart. Name or add one, or put the "
                f"files in a folder. If all rows are one subject, use {option('subject', '')}."
            )


def without_footers(table: Table, roles: Roles) -> Table:
    """Less the totals and remarks at the end of each file."""
    if table.origins is None or not table.origins.header_rows.any() or not len(table.rows):
        return table
    ends = np.searchsorted(table.rows, [*table.origins.starts[1:], table.rows[-1] + 1])
    files = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
    tails = [range(file.start, file.stop)[: -_FOOTER_ROWS - 1 : -1] for file in files]
    names = table.own_columns()
    last_rows = [row for tail in tails for row in tail]
    grid = dict(zip(last_rows, table.cells[names].iloc[last_rows].to_numpy(object), strict=True))
    in_roles = {name for columns in roles.values() for name in columns}
    # Without a trial number, a lone state or choice may well be a trial.
    telling = {*roles["action"], *([] if "trial" in roles else roles.get("state", []))}

    def is_footer(filled: dict[str, str], file: slice) -> bool:
        (name, first), *others = filled.items()
        is_short = len(others) < 2 and not in_roles & {other for other, _ in others}
        is_remark = is_short and name not in telling
        if not (_SUMMARY.fullmatch(first) or (is_remark and re.search(r"[^\W\d]|```", first))):
            return False
        return bool((table.cells[name].iloc[file] == first).sum() <= 1)

    footer = np.zeros(len(table.rows), bool)
    for file, tail in zip(files, tails, strict=True):
        for row in tail:
            cells = zip(names, map(cell_text, grid[row]), strict=True)
            if filled := {name: cell for name, cell in cells if cell}:
                if set(filled) <= set(roles["reward"]) or not is_footer(filled, file):
                    break
                footer[row] = True
    return table.without(footer & ~_marked_missed(table), "a footer")


def missed_column(table: Table, roles: Roles) -> str | None:
    """The column, as `Trials.to_dataframe` writes it, that marks every empty row as missed."""
    marked = _marked_missed(table)
    return "missed" if marked.any() and np.array_equal(marked, _no_response(table, roles)) else None


def trial_rows(table: Table, roles: Roles, blanks_declared: bool) -> Table:
    """Less the rows, such as instructions, with no response and no sign of being a trial."""
    if (empty := _no_response(table, roles)).any():
        wholly = empty.copy()
        wholly[empty] = table.cells.loc[empty, table.own_columns()].isna().all(axis=1)
        marker = _marker(table, roles)
        if marker is None:
            wholly = _outside_trials(table, wholly, empty, blanks_declared, roles)
        table = table.without(wholly, "empty")
        table = _without_other_screens(table, roles)
        if marker is not None:
            table = _without_unmarked(table, roles, *marker, blanks_declared)
    if _no_response(table, roles).all():
        raise InputError(f"{table.name} holds no trials.")
    return table


def refuse_unpaid(table: Table, roles: Roles, chosen: Bools) -> None:
    """Refuse choices that have no reward, and say how to leave them out."""
    (action,), (reward,) = roles["action"], roles["reward"]
    unpaid = table.blank(reward)
    if not (faulty := chosen & unpaid).any():
        return
    codes, text = table.distinct(action)
    lone, *others = np.unique(codes[faulty])
    as_miss = ""
    if not others and not (codes[~unpaid] == lone).any():
        as_miss = (
            f" If {text[lone][:40]!r} means no response, declare {option('missed', [text[lone]])}. "
            "If it is a real action, fill in its rewards and list it with the actions option."
        )
    raise InputError(
        f"The column {reward!r} is empty in {table.where(faulty)}, where there is a choice. "
        "Fill in the reward if there was one. Choices without feedback, as in a test phase or on "
        "an instruction screen, cannot be fitted: select the other rows with "
        f"{suggestion(table, chosen & ~unpaid, faulty, [action, reward])}.{as_miss}"
    )


def loop_notes(table: Table) -> list[str]:
    """PsychoPy logs practice in the trials' own columns if both loops run the same routine."""
    rows = {
        name: int((~table.blank(name)).sum()) for name in table.cells if name.endswith(".thisN")
    }
    partial = {name: count for name, count in rows.items() if 0 < count < len(table.rows)}
    if len(partial) < 2:
        return []
    sizes = listing(f"{name.removesuffix('.thisN')} ({count:,})" for name, count in partial.items())
    without = option("rows", f"{min(partial, key=partial.__getitem__)} =")
    return [f"The trials come from several loops: {sizes}. To leave one out, add {without}."]


def _no_response(table: Table, roles: Roles) -> Bools:
    return table.blank(roles["action"][0]) & table.blank(roles["reward"][0])


def _marked_missed(table: Table) -> Bools:
    if "missed" not in table.cells:
        return np.zeros(len(table.rows), bool)
    codes, text = table.distinct("missed")
    return text.str.lower().isin(["true", "1"]).to_numpy()[codes]


def _marker(table: Table, roles: Roles) -> tuple[str, str] | None:
    """The role, and its column, that best shows whether a row without a response is a trial."""
    columns = dict(roles)
    if is_jspsych(table) and "state" not in roles and "stimulus" in table.cells:
        always_shown = not table.blank("stimulus")[~_no_response(table, roles)].any()
        columns["state"] = ["stimulus"] * always_shown
    for role in "state", "trial", "block", "subject":
        for name in columns.get(role, []):
            if name not in table.from_names:
                return role, name
    return None


def is_jspsych(table: Table) -> bool:
    """Whether the table has the columns that jsPsych always writes."""
    return {"trial_type", "trial_index"} <= set(table.cells)


def _outside_trials(
    table: Table, wholly: Bools, empty: Bools, blanks_declared: bool, roles: Roles
) -> Bools:
    """The empty rows that end a file. With no marker, any others could as well be misses."""
    if table.origins is None:
        return np.zeros_like(wholly)
    piece = table.origins.piece_of(table.rows)
    last = pd.Series(empty[::-1]).groupby(piece[::-1]).cummin().to_numpy()[::-1]
    if not blanks_declared and (inner := wholly & ~last).any():
        raise InputError(
            f"Nothing says whether the empty {table.where(inner)} is a missed trial. If it is, "
            f"declare {option('missed', [''])}. If not, leave it out with "
            f"{option('rows', roles['action'][0] + ' !=')}."
        )
    return wholly & last


def _without_other_screens(table: Table, roles: Roles) -> Table:
    """Less the rows that jsPsych or PsychoPy itself logged as something other than a trial."""
    empty = _no_response(table, roles)
    if is_jspsych(table):
        plugin = table.distinct("trial_type")[0]
        other = ~np.isin(plugin, np.unique(plugin[~empty]))
        return table.without(other, "a jsPsych screen that takes no choice")
    idle = [table.blank(name) for name in table.cells if _LOOP_COUNTER.fullmatch(name)]
    # Only the loops in which choices were made count. If one holds them all, it decides alone.
    idle = [rows for rows in idle if not rows[~empty].all()]
    if not idle:
        return table
    always = [rows for rows in idle if not rows[~empty].any()]
    outside = empty & (np.any(always, axis=0) if always else np.all(idle, axis=0))
    return table.without(outside, "outside PsychoPy's loop of trials")


def _without_unmarked(
    table: Table, roles: Roles, marker: str, name: str, blanks_declared: bool
) -> Table:
    empty = _no_response(table, roles)
    codes, text = table.distinct(name)
    answered = np.bincount(codes[~empty & (codes != -1)], minlength=len(text)) > 0
    unanswered = empty & ~answered[codes]
    unmarked = unanswered & table.blank(name)
    # Instructions are often logged as stimuli, and look just like a miss on a rare one. A trial
    # number settles it, but not jsPsych's, which counts every screen.
    doubtful = unanswered & ~unmarked
    numbered = roles.get("trial", ["trial_index"]) != ["trial_index"]
    if marker == "state" and not numbered and not blanks_declared and doubtful.any():
        outcomes = [*roles["action"], *roles["reward"], name]
        raise InputError(
            f"The state {text[codes[doubtful][0]][:40]!r} is never answered: see "
            f"{table.where(doubtful)}. If such rows are instructions or feedback, select the "
            f"trials with {suggestion(table, ~empty, doubtful, outcomes)}, or name a state column "
            f"that is empty there. If they are missed trials, declare {option('missed', [''])}."
        )
    return table.without(unmarked, f"no {marker}, action or reward")
