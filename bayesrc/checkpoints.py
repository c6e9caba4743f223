"""Finished units of work, kept on disk so that an interrupted run can resume."""

import hashlib
import os
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.results import versions

type Row = dict[str, Any]

SECONDS_BETWEEN_WRITES = 2.0
_folder: ContextVar[Path | None] = ContextVar("folder", default=None)


@contextmanager
def resumable(folder: str | os.PathLike[str]) -> Iterator[None]:
    """Keep each subject's finished work in a folder, and reuse what is there.

    It covers separate fits, evidence, cross-validation and recovery. Work is reused only for the
    same trials, model, priors, settings, seed and versions, so the numbers equal those of a run
    that was never interrupted. Delete the folder when the results are safe.

    Examples
    --------
    >>> with brc.resumable("unfinished"):
    ...     result = brc.fit(DeltaRule(), trials)
    """
    token = _folder.set(Path(folder).absolute())
    try:
        yield
    finally:
        _folder.reset(token)


class Checkpoint:
    """The rows of one job. Without a folder, it keeps nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._written = folder, time.monotonic()
        self._unwritten: dict[str, Any] = {}
        self._rows: dict[int, Row] = {}
        for path in folder.glob("*.npz") if folder else ():
            self._rows |= _read(path)

    def __contains__(self, unit: int) -> bool:
        return unit in self._rows

    def take(self, unit: int) -> Row:
        return self._rows.pop(unit)

    def add(self, unit: int, row: Row) -> None:
        if self._folder is not None:
            self._unwritten |= {f"{unit} {name}": value for name, value in row.items()}
            if time.monotonic() - self._written >= SECONDS_BETWEEN_WRITES:
                self.write()

    def write(self) -> None:
        """A file that is cut short fails its checksums, and its rows are computed again."""
        batch, self._unwritten = self._unwritten, {}
        if batch and self._folder is not None:
            self._folder.mkdir(parents=True, exist_ok=True)
            first = next(iter(batch)).split()[0]
            np.savez(self._folder / f"{first}.npz", allow_pickle=False, **batch)
        self._written = time.monotonic()


@contextmanager
def checkpoint_of(setup: Callable[..., Any], arguments: tuple[Any, ...]) -> Iterator[Checkpoint]:
    """The rows that this function has given for these arguments, under the current `resumable`."""
    folder = _folder.get()
    key = folder and digest((versions(), setup.__module__, setup.__qualname__, arguments))
    checkpoint = Checkpoint(folder / key[:32] if folder and key else None)
    try:
        yield checkpoint
    finally:
        checkpoint.write()


def digest(value: Any) -> str | None:
    """A hash of everything in a value, or None if it holds something that cannot be looked into.

    A class can speak for itself through the attribute `fingerprint`.
    """
    parts: Any
    if isinstance(value, str | bytes | Number | np.generic | slice | range | None):
        parts = [repr(value)]
    elif isinstance(getattr(value, "fingerprint", None), str):
        parts = [value.fingerprint]
    elif isinstance(value, np.ndarray) and value.dtype != object:
        content = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
        parts = [str(value.dtype), str(value.shape), content.hexdigest()]
    elif isinstance(value, Mapping):
        parts = map(digest, value.items())
    elif isinstance(value, list | tuple | np.ndarray | pd.Index):
        parts = map(digest, value)
    elif is_dataclass(value):
        parts = (digest(getattr(value, field.name)) for field in fields(value))
    else:
        return None
    parts = [type(value).__name__, *parts]
    return None if None in parts else hashlib.sha256(repr(parts).encode()).hexdigest()


def _read(path: Path) -> dict[int, Row]:
    rows: dict[int, Row] = {}
    try:
        with path.open("rb") as file, np.load(file) as batch:
            for key, value in batch.items():
                unit, _, name = key.partition(" ")
                rows.setdefault(int(unit), {})[name] = value if value.ndim else value.item()
    except (OSError, EOFError, ValueError, zipfile.BadZipFile):
        return {}
    return rows
