"""Which files a path stands for: itself, or those in a folder or a zip archive."""

import gzip
import hashlib
import io
import os
import posixpath
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

from bayesrc.errors import InputError, counted, listing
from bayesrc.trials import limits
from bayesrc.trials.files import written
from bayesrc.trials.files.formats import READERS, read_file, reading, suffix
from bayesrc.trials.files.pieces import Piece
from bayesrc.trials.labels import natural_order
from bayesrc.trials.names import Wanted, option

_LITTER = re.compile(r"(^|/)(\.|~\$|__MACOSX/)")
_PROSE = re.compile(r"(readme|license|licence|changes)\b", re.IGNORECASE)
_BIDS_TRIALS = re.compile(r"(^|/)sub-[^/]+_(events|beh)\.tsv(\.gz)?$")
_BIDS_COPIES = re.compile(r"(^|/)(derivatives|sourcedata)/")
_BIDS_ENTITIES = {"sub": "subject", "ses": "session", "task": "task", "run": "run"}
_PARTICIPANTS = "participants.tsv", "participants.csv"
# Shorter files can agree by chance.
_FEWEST_ROWS_OF_A_COPY = 30


@dataclass(frozen=True)
class _File:
    name: str
    size: int
    read: Callable[[], bytes]


@dataclass(frozen=True)
class Found:
    """The tables at a path, the table of participants beside them, and what was passed over."""

    pieces: list[Piece]
    participants: list[Piece]
    notes: list[str]


def read_path(
    path: Path,
    wanted: Wanted,
    patterns: Sequence[str] = (),
    sheet: str | None = None,
    besides: Collection[Path] = (),
) -> Found:
    """Read a file, or the tables in a folder or an archive that `patterns` pick.

    `besides` holds files that have another use, and may lie in the folder.
    """
    try:
        if path.is_dir() or suffix(path.name) == ".zip":
            return _read_many(path, wanted, patterns, sheet, besides)
        if patterns:
            raise InputError(f"The files option needs a folder or a zip archive, not {path.name}.")
        limits.require_size(path.name, path.stat().st_size)
        raw = _unpacked(path.name, path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    return Found(read_file(raw, path.name, wanted, sheet), [], [])


def _read_many(
    path: Path,
    wanted: Wanted,
    patterns: Sequence[str],
    sheet: str | None,
    besides: Collection[Path],
) -> Found:
    spoken_for = {other.resolve() for other in besides}
    everything = [
        file
        for file in _listed(path)
        if not (besides and (path / file.name).resolve() in spoken_for)
    ]
    excluded = [_pattern(pattern[1:]) for pattern in patterns if pattern.startswith("!")]
    files = [file for file in everything if not any(p.search(file.name) for p in excluded)]
    listed = [file for file in files if _base(file.name).lower() in _PARTICIPANTS]
    listed = sorted(listed, key=lambda file: file.name.count("/"))[:1]
    files = [file for file in files if _base(file.name).lower() not in _PARTICIPANTS]
    chosen = _chosen(files, [pattern for pattern in patterns if not pattern.startswith("!")])
    results = _results_among(everything)
    chosen = [(file, columns) for file, columns in chosen if file.name not in results] or chosen
    if not chosen:
        raise InputError(
            f"{path} holds no {'file that matches ' + listing(patterns) if patterns else 'table'}. "
            f"It has: {listing(file.name for file in everything) or 'nothing'}."
        )
    limits.require_size(str(path), sum(file.size for file, _ in chosen))

    pieces: list[Piece] = []
    originals: dict[bytes, str] = {}
    total = 0
    for file, from_name in chosen:
        raw = _unpacked(file.name, file.read())
        limits.require_size(f"{path}, unpacked,", total := total + len(raw))
        try:
            found = read_file(raw, file.name, wanted, sheet)
        except InputError as error:
            raise InputError(f"{error} {leaving_out(file.name)}") from error
        original = originals.setdefault(hashlib.sha256(raw).digest(), file.name)
        if original != file.name and len(found[0].cells) >= _FEWEST_ROWS_OF_A_COPY:
            raise InputError(f"{file.name} is a copy of {original}. {leaving_out(file.name)}")
        pieces += [replace(piece, from_name=from_name) for piece in found]

    participants = [
        piece
        for file in listed
        for piece in read_file(file.read(), file.name, Wanted(("subject",)), None)
    ]
    used = {file.name for file, _ in chosen} | {file.name for file in listed}
    notes = [f"Read {counted(len(chosen), 'file')}: {listing((f.name for f, _ in chosen), 3)}."]
    if others := [file.name for file in everything if file.name not in used]:
        notes.append(f"Passed over {counted(len(others), 'file')}: {listing(others, 3)}.")
    return Found(pieces, participants, notes)


def leaving_out(file: str) -> str:
    """A sentence that says how to do without one file of a folder."""
    return f"To leave that file out, add {option('files', '!' + file)}."


def _results_among(files: list[_File]) -> set[str]:
    """Results are often saved beside the data, and simulated trials would pass for subjects."""
    return {
        posixpath.join(posixpath.dirname(file.name), name)
        for file in files
        if _base(file.name) == written.RESULTS
        for name in written.listed_in(io.BytesIO(file.read()))
    }


def _chosen(files: list[_File], patterns: list[str]) -> list[tuple[_File, dict[str, str]]]:
    """The files to read, each with the columns that its name supplies."""
    if patterns:
        compiled = [_pattern(pattern) for pattern in patterns]
        fits = [(f, next(filter(None, (p.search(f.name) for p in compiled)), None)) for f in files]
        return [
            (file, _entities(file.name) | fit.groupdict())
            for file, fit in fits
            if fit and (suffix(file.name) in READERS or not fit.re.pattern.endswith("*$"))
        ]
    events = [f for f in files if _BIDS_TRIALS.search(f.name) and not _BIDS_COPIES.search(f.name)]
    tables = [f for f in files if suffix(f.name) in READERS and not _PROSE.match(_base(f.name))]
    return [(file, _entities(file.name)) for file in events or tables]


def _entities(name: str) -> dict[str, str]:
    """What a BIDS name says. The subject keeps its prefix, as in participants.tsv."""
    if not _base(name).startswith("sub-"):
        return {}
    pairs = re.findall(r"(?:^|_)([a-z]+)-([^_.]+)", _base(name))
    return {
        _BIDS_ENTITIES[key]: f"sub-{value}" if key == "sub" else value
        for key, value in pairs
        if key in _BIDS_ENTITIES
    }


def _pattern(pattern: str) -> re.Pattern[str]:
    """`*` stands for any text in a name, `?` for a character, and `{x}` for a column's value."""
    parts = re.split(r"(\*+|\?|\{[^\W\d]\w*\})", pattern)
    wild = {"*": "[^/]*", "?": "[^/]"}
    translated = [
        (wild.get(part[0]) or f"(?P<{part[1:-1]}>[^/]+?)") if at % 2 else re.escape(part)
        for at, part in enumerate(parts)
    ]
    try:
        return re.compile(f"(?:^|/){''.join(translated)}$", re.IGNORECASE)
    except re.error as error:
        raise InputError(f"The pattern {pattern!r} names a column twice.") from error


def _listed(path: Path) -> list[_File]:
    files = []
    for file in _in_folder(path) if path.is_dir() else _in_archive(path, ""):
        if not _LITTER.search(file.name):
            files.append(file)
        if len(files) > limits.MOST_FILES:
            raise InputError(f"{path} holds more than {limits.MOST_FILES:,} files, the limit.")
    return sorted(files, key=lambda file: natural_order(file.name))


def _in_folder(folder: Path) -> Iterator[_File]:
    def fail(error: OSError) -> None:
        raise error

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = [f for f in folders if f[0] != "." and Path(parent, f).resolve() not in seen]
        for path in (Path(parent, name) for name in names):
            name = path.relative_to(folder).as_posix()
            if suffix(name) == ".zip" and not _LITTER.search(name):
                yield from _in_archive(path, f"{name[:-4]}/")
            else:
                yield _File(name, path.stat().st_size if path.exists() else 0, path.read_bytes)


def _in_archive(path: Path, prefix: str) -> Iterator[_File]:
    """Members are read into memory, so their names never reach the disk."""
    limits.require_size(path.name, path.stat().st_size)
    raw = path.read_bytes()
    with reading(path.name, "a zip archive"):
        archive = zipfile.ZipFile(io.BytesIO(raw))

    def read(member: zipfile.ZipInfo) -> bytes:
        with reading(path.name, "a zip archive"), archive.open(member) as stream:
            return stream.read(member.file_size + 1)

    for member in archive.infolist():
        if not member.is_dir():
            name = re.sub(r"^(\.{0,2}/)+", "", member.filename.replace("\\", "/"))
            yield _File(prefix + name, member.file_size, partial(read, member))


def _unpacked(name: str, raw: bytes) -> bytes:
    if not name.lower().endswith(".gz"):
        return raw
    unpacked = io.BytesIO()
    with reading(name, "a gzip file"), gzip.open(io.BytesIO(raw)) as stream:
        while chunk := stream.read(1 << 24):
            unpacked.write(chunk)
            limits.require_size(f"{name}, unpacked,", unpacked.tell())
    return unpacked.getvalue()


def _base(name: str) -> str:
    return PurePosixPath(name).name
