"""From a source and the options for files, columns and rows, to a table of trials alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bayesrc.errors import InputError, counted, listing
from bayesrc.trials import screening
from bayesrc.trials.columns import Roles, find_roles, taken, usual_column
from bayesrc.trials.files import joining
from bayesrc.trials.files.pieces import Piece
from bayesrc.trials.files.sources import read_path
from bayesrc.trials.names import Wanted, option, usual_columns
from bayesrc.trials.numerals import MARKS
from bayesrc.trials.selection import Condition, select
from bayesrc.trials.table import Source, Table, as_path

_ABOVE_HEADER = "above the header"
_PICTURE = r"(?i)\.(?:png|jpe?g|bmp|gif|svg|tiff?)$"
_WITHOUT = {
    "subject": "No subject column: all rows are one subject.",
    "block": "No block column: each subject has one block.",
    "state": "No state column: every trial has the same state.",
    "trial": "No trial column: trials are in the order of the rows.",
}


@dataclass(frozen=True)
class Loaded:
    """The rows that are trials, their columns' roles, and a folder's table of participants."""

    table: Table
    roles: Roles
    participants: Table | None
    notes: list[str]


def load(
    source: Source,
    given: Mapping[str, Sequence[str]],
    rows: Sequence[str],
    files: Sequence[str],
    sheet: str | None,
    decimal: str | None,
    blanks_declared: bool,
    other_files: Sequence[Path],
) -> Loaded:
    """`given` holds the columns that the user named, and `other_files` the other options' files.

    See `read_trials` for the rest.
    """
    if decimal not in (None, *MARKS):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    conditions = [Condition.parse(text) for text in rows]
    participants, notes, pieces = None, [], []
    if isinstance(source, pd.DataFrame):
        if files or sheet is not None:
            raise InputError("The files and sheet options need a path.")
        table = Table.load(source)
    else:
        wanted = Wanted(("action", "reward"), given)
        found = read_path(as_path(source), wanted, files, sheet, other_files)
        mentioned = [name for names in given.values() for name in names]
        mentioned += [condition.column for condition in conditions]
        table, given = _with_names(Table.of(found.pieces, wanted), found.pieces, given, mentioned)
        notes, pieces = found.notes, found.pieces
        if found.participants:
            participants = Table.of(found.participants, Wanted(("subject",)))

    table = screening.without_repeated_headers(replace(table, decimal=decimal))
    roles = find_roles(table, given)
    if not {"subject", "trial", "block"} & {*roles, *given}:
        screening.refuse_pasted_files(table)
    table = select(screening.without_footers(table, roles), conditions)
    own = [n for n in taken(roles) if n not in (*roles.get("subject", []), *table.from_names)]
    joining.require_in_each([pieces[at] for at in _pieces_in(table)], own)
    if marks := screening.missed_column(table, roles):
        roles["missed"] = [marks]
    else:
        table = screening.trial_rows(table, roles, blanks_declared)
    if table.origins and (unused := np.delete(table.origins.names, _pieces_in(table)).tolist()):
        notes.append(f"No trials in {counted(len(unused), 'table')}: {listing(unused)}.")
    notes += [note for role, note in _WITHOUT.items() if role not in roles]
    if table.origins and "state" not in {*roles, *given}:
        notes += _state_notes(table, roles)
    notes += screening.loop_notes(table)
    return Loaded(table, roles, participants, notes + _left_out_notes(table))


def left_out_rows(table: Table) -> pd.DataFrame:
    """The file, number and reason of every row that is not among the trials."""
    reasons = [reason for reason, _ in table.left_out]
    positions = np.concatenate([np.zeros(0, np.int64), *(rows for _, rows in table.left_out)])
    reason = np.repeat(np.arange(len(reasons)), [len(rows) for _, rows in table.left_out])
    if table.origins is None:
        names, piece, row = [""], np.zeros_like(positions), positions
    else:
        names, (piece, row) = list(table.origins.names), table.origins.locate(positions)
        above = (table.origins.header_rows - 1).clip(0)
        piece = np.append(piece, np.repeat(np.arange(len(above)), above))
        row = np.concatenate([row, *(np.arange(count) + 1 for count in above)])
        reason = np.append(reason, np.full(above.sum(), len(reasons)))
    order = np.lexsort((row, piece))
    return pd.DataFrame(
        {
            "file": pd.Categorical(names).take(piece[order]),
            "row": row[order],
            "reason": pd.Categorical([*reasons, _ABOVE_HEADER]).take(reason[order]),
        }
    )


def _with_names(
    table: Table, pieces: Sequence[Piece], given: Mapping[str, Sequence[str]], mentioned: list[str]
) -> tuple[Table, Mapping[str, Sequence[str]]]:
    """Add the columns from files' names that tell something, or that an option mentions.

    Where nothing else names the subjects, each file or each part of a lone file is one.
    """
    columns = joining.naming_columns(pieces)
    file = "source_file" if "file" in table.cells else "file"
    columns[file] = columns.pop("file")
    fields = {name for piece in pieces for name in piece.from_name}
    added = {name for name in fields if name == "subject" or len({*columns[name]}) > 1}
    added |= {name for name in mentioned if name in columns and name not in table.cells}
    unit = file if len({piece.file for piece in pieces}) > 1 else "part"
    if len(pieces) > 1 and "subject" not in {*given, *added}:
        own = usual_column(table, "subject", taken(given, "subject"))
        if not own or table.cells[own[0]].isna().all():
            joining.refuse_runs_as_subjects(columns[unit], unit, _one_block_each(table, given))
            added.add(unit)
            given = {**given, "subject": [unit]}
    new = {name: joining.by_piece(columns[name], pieces) for name in columns if name in added}
    return table.with_columns(new), given


def _one_block_each(table: Table, given: Mapping[str, Sequence[str]]) -> bool:
    """Whether each piece holds a single block, and not all the same one."""
    blocks = usual_columns("block", table.cells) if "block" not in given else [given["block"]]
    if table.origins is None or not blocks or blocks[0][0] not in table.cells:
        return False
    block = table.cells[blocks[0][0]]
    return block.groupby(table.origins.piece_of(table.rows)).nunique().max() == 1 < block.nunique()


def _pieces_in(table: Table) -> list[int]:
    """The pieces that still have rows."""
    starts = np.searchsorted(table.rows, table.origins.starts if table.origins else [])
    return np.flatnonzero(np.diff(starts, append=len(table.rows))).tolist()


def _state_notes(table: Table, roles: Roles) -> list[str]:
    """Without states there is no frontier, so columns of picture files are pointed out."""
    for name in table.own_columns(besides=taken(roles)):
        first = table.cells[name].iloc[:100].astype("str")
        if first.nunique() > 1 and first.str.contains(_PICTURE).all():
            return [f"If {name!r} holds the stimuli, add {option('state', name)}."]
    return []


def _left_out_notes(table: Table) -> list[str]:
    notes = [
        f"Left out {counted(len(rows), 'row')} ({reason}): {table.name_positions(rows)}."
        for reason, rows in table.left_out
    ]
    if table.origins and (above := int((table.origins.header_rows - 1).clip(0).sum())):
        notes.insert(0, f"Left out {counted(above, 'row')} {_ABOVE_HEADER}.")
    return notes
