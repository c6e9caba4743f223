"""The names of a report's files, and writing them."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from bayesrc.errors import InputError, listing

REPORT, FIGURES = "report.html", "figures"


def save(folder: Path, files: Mapping[str, bytes], overwrite: bool) -> None:
    """Write all the files aside first, so that a failure leaves no partial one in place."""
    existing = [name for name in files if os.path.lexists(folder / name)]
    if folders := [name for name in existing if (folder / name).is_dir()]:
        raise InputError(f"{folder / folders[0]} is a folder, where a file must go.")
    if existing and not overwrite:
        raise InputError(
            f"{folder} already holds {listing(existing, most=3)}. Choose another place, or add "
            "--overwrite (in Python, overwrite=True)."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as aside:
            for number, content in enumerate(files.values()):
                Path(aside, str(number)).write_bytes(content)
            for number, name in enumerate(files):
                (folder / name).parent.mkdir(exist_ok=True)
                Path(aside, str(number)).replace(folder / name)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error
