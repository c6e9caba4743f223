"""Join files' tables into one, with columns that say which file each row came from."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from bayesrc.errors import InputError, listing
from bayesrc.trials.files.pieces import Piece, cell_text
from bayesrc.trials.files.sources import leaving_out
from bayesrc.trials.names import Wanted, option
from bayesrc.trials.text import normalized, text_column

_RUN = re.compile(r"(run|block|ses|sess|session|day|part|visit)[-_ ]?([0-9]+)", re.IGNORECASE)


def join(pieces: Sequence[Piece], wanted: Wanted) -> pd.DataFrame:
    """The pieces' rows in order. A column of anything but numbers becomes text."""
    _refuse_strangers(pieces, wanted)
    spellings: dict[str, str] = {}
    frames = [piece.cells.set_axis(_respelt(piece, spellings), axis=1) for piece in pieces]
    joined = frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)
    columns = {name: _tidy(column) for name, column in joined.items()}
    return pd.DataFrame(
        {
            name: column
            for name, column in columns.items()
            if not (re.fullmatch(r"unnamed( \(\d+\))?", name) and column.isna().all())
        },
        index=joined.index,
        copy=False,
    )


def naming_columns(pieces: Sequence[Piece]) -> dict[str, list[str]]:
    """What each piece's name says of it: `file`, `part`, and any fields of a pattern or of BIDS."""
    stems = [re.sub(r"(\.\w+)?(\.gz)?$", "", piece.file, count=1, flags=re.I) for piece in pieces]
    shared = posixpath.commonpath([posixpath.dirname(stem) for stem in stems])
    columns = {"file": [stem.removeprefix(f"{shared}/") for stem in stems]}
    if any(piece.part for piece in pieces):
        columns["part"] = [piece.part for piece in pieces]
    for name in dict.fromkeys(name for piece in pieces for name in piece.from_name):
        columns[name] = [piece.from_name.get(name, "") for piece in pieces]
    return columns


def by_piece(values: Sequence[str], pieces: Sequence[Piece]) -> pd.Categorical:
    """A column with one value for all the rows of each piece."""
    each = pd.Categorical([value or None for value in values])
    codes = np.repeat(each.codes, [len(piece.cells) for piece in pieces])
    return pd.Categorical.from_codes(codes, dtype=each.dtype)


def refuse_runs_as_subjects(stems: Sequence[str], unit: str, one_block_each: bool) -> None:
    """Files or parts stand for subjects, unless something suggests that a subject has several."""
    paths = [PurePosixPath(stem) for stem in dict.fromkeys(stems)]
    pattern = _subject_pattern(paths)
    if pattern is None and not one_block_each:
        return
    sign = "suggest that a subject has several" if pattern else "each hold one block"
    where = ""
    if pattern and unit != "part":
        where = f" Say where the subject stands in a name, as in {option('files', pattern)}."
    raise InputError(
        f"There is no subject column, and the {unit}s {listing(paths, most=3)} {sign}.{where} If "
        f"each is a subject, use {option('subject', unit)}. If all are one subject's blocks, use "
        f"{option('subject', '')} and {option('block', unit)}."
    )


def require_in_each(pieces: Sequence[Piece], columns: Sequence[str]) -> None:
    """A piece with other names for these columns would be read as empty rows."""
    for piece in pieces:
        own = {name.casefold() for name in piece.cells}
        if absent := [name for name in columns if name.casefold() not in own]:
            raise InputError(_unlike_the_others(piece, f"column {absent[0]!r}", pieces, ""))


def _subject_pattern(paths: list[PurePosixPath]) -> str | None:
    """Where the subject stands in these names, if they suggest several for a subject."""
    folders, names = {path.parent for path in paths}, {path.name for path in paths}
    numbered = len(folders) > 1 and all(re.search("[0-9]", folder.name) for folder in folders)
    if len(paths) > len(folders) and (len(names) < len(paths) or numbered):
        return "{subject}/*"
    if len({_RUN.sub("", str(path)) for path in paths}) < len(paths):
        example = next(path for path in paths if _RUN.search(str(path)))
        run = _RUN.search(example.name)
        ahead = example.name[: run.start()] if run else ""
        gap = ahead[len(ahead.rstrip("-_ ")) :]
        return f"{{subject}}{gap}{run[1]}*" if run and ahead else "{subject}/*"
    # As in s1_pre, s1_post, s2_pre and s2_post, where both halves of a name come back.
    for gap in "_- ":
        heads, _, tails = map(set, zip(*(name.rpartition(gap) for name in names), strict=True))
        if min(len(heads), len(tails)) > 1 and max(len(heads), len(tails)) <= 0.75 * len(names):
            return f"{{subject}}{gap}*"
    return None


def _refuse_strangers(pieces: Sequence[Piece], wanted: Wanted) -> None:
    """A file without the others' columns may be a subject, so it is never passed over unasked."""
    lacking = [(p, roles) for p in pieces if (roles := wanted.lacking([*p.cells, *p.from_name]))]
    if 0 < len(lacking) < len(pieces):
        (first, roles), others = lacking[0], [piece.name for piece, _ in lacking[1:]]
        also = f" Nor has {listing(others, most=5)}." if others else ""
        raise InputError(_unlike_the_others(first, f"{' or '.join(roles)} column", pieces, also))


def _unlike_the_others(piece: Piece, lacks: str, pieces: Sequence[Piece], also: str) -> str:
    remedy = "If not, remove it."
    task = f"_task-{piece.from_name.get('task')}_"
    if task in piece.file and not all(task in other.file for other in pieces):
        remedy = f"If it is another task, add {option('files', f'!*{task}*')}."
    elif len({other.file for other in pieces}) > 1:
        remedy = leaving_out(piece.file)
    return (
        f"{piece.name} has no {lacks}, unlike the others. It has: "
        f"{listing(map(repr, piece.cells))}.{also} If it holds trials, name its columns like "
        f"theirs. {remedy}"
    )


def _respelt(piece: Piece, spellings: dict[str, str]) -> list[str]:
    """The piece's columns, in the letter case of the first piece that had them."""
    names = list(piece.cells)
    usual = [spellings.setdefault(name.casefold(), name) for name in names]
    return usual if len(set(usual)) == len(names) else names


def _tidy(column: pd.Series) -> pd.Series:
    """Text without stray spaces and with one spelling of each accent, or missing if empty."""
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
    if is_ordered or pd.api.types.is_numeric_dtype(column):
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, cells = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, cells = pd.factorize(column)
    if cells.dtype != "str":
        cells = [cell_text(cell).encode(errors="replace").decode() for cell in cells]
    text = normalized(pd.Series(cells, dtype="str").str.strip("\0").str.strip(), "NFC")
    new_codes, categories = pd.factorize(text.where(text != ""))
    small = np.append(new_codes, -1).astype(np.min_scalar_type(-len(new_codes) - 1))
    return text_column(small[codes], categories)
