"""Tables kept on disk between runs. A table that is missing or damaged is computed again."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from bayesrc.arrays import Floats

MOST_STORED_BYTES = 1e9


def cache_folder() -> Path:
    """`planning` inside `BAYESRC_CACHE`, or else inside the user's cache."""
    if folder := os.environ.get("BAYESRC_CACHE"):
        return Path(folder).expanduser() / "planning"
    import pooch

    return Path(pooch.os_cache("bayesrc")) / "planning"


def stored(key: bytes, shape: tuple[int, ...], compute: Callable[[], Floats]) -> Floats:
    """The table saved under this key, or else the result of `compute`, which is then saved."""
    path = cache_folder() / f"{hashlib.sha256(key).hexdigest()[:32]}.table"
    with suppress(OSError), path.open("rb") as file:
        table = np.empty(shape)
        if file.readinto(table.data) == table.nbytes and file.read() == _checksum(path, table):
            return table
    table = compute()
    # A full or read-only disk costs the next run some time, and this one nothing.
    with suppress(OSError):
        _write(path, table)
        _drop_oldest(path.parent)
    return table


def _checksum(path: Path, table: Floats) -> bytes:
    digest = hashlib.sha256(path.name.encode())
    digest.update(table.data)
    return digest.digest()


def _write(path: Path, table: Floats) -> None:
    """Another process sees the whole file or none of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, partial = tempfile.mkstemp(".partial", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(table.data)
            file.write(_checksum(path, table))
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)


def _drop_oldest(folder: Path) -> None:
    files = [(path.stat(), path) for path in (*folder.glob("*.table"), *folder.glob("*.partial"))]
    total = 0
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
        total += status.st_size
        if total > MOST_STORED_BYTES:
            path.unlink(missing_ok=True)
