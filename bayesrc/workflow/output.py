"""The folder of files that a command writes."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from filelock import FileLock, Timeout

from bayesrc.errors import InputError, listing
from bayesrc.trials.files import written

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

RESULTS, SUBJECTS, FRONTIER = written.RESULTS, "subjects.csv", "frontier.png"
GROUP_VALUES, CONTRASTS = "group_values.csv", "contrasts.csv"
PRIOR_CHECK, POSTERIOR_CHECK = "prior_check.png", "posterior_check.png"
LATENTS = "latents.csv"
PLAN_TABLE, PLAN_PLOT = "plan.csv", "plan.png"
SAMPLER_PLOTS = "trace.png", "rank.png", "forest.png", "energy.png"
SETTINGS = "settings.toml"
# It holds the lock, finished subjects and files being written, and is gone after a whole run.
UNFINISHED = ".unfinished"


class ResultFolder:
    """A folder that one run has to itself, from before its work until its files are in place.

    Entering it finds out whether `results.nc` and these files could be saved with nothing lost.
    """

    def __init__(
        self, path: Path, files: Iterable[str], overwrite: bool, inputs: Iterable[Path]
    ) -> None:
        self.path, self.checkpoints = path, path / UNFINISHED / "work"
        self._files, self._overwrite, self._inputs = list(files), overwrite, list(inputs)
        self._lock = FileLock(path / UNFINISHED / "lock", blocking=False)

    def __enter__(self) -> Self:
        own = self.path / UNFINISHED
        self._made = [own, *(path for path in own.absolute().parents if not os.path.exists(path))]
        try:
            own.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
            self._lock.acquire()
        except Timeout:
            raise InputError(
                f"Another run is writing to {self.path}. Wait for it, or choose another folder."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error
        try:
            self._refuse_losses(self._files)
        except InputError:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.path / UNFINISHED / "new", ignore_errors=True)
        # Unlinked while it is held, so that no other run can lock a file that is about to go.
        with suppress(OSError):
            os.unlink(self._lock.lock_file)
        self._lock.release()
        _remove_if_empty(self._made)

    def write(self, results: "xr.DataTree", files: Mapping[str, Any]) -> list[str]:
        """Write `results.nc` and the files, each a table, a figure, text or bytes. Name them.

        All are written aside first. Wherever a run stops, the files in the folder are whole and
        belong to the `results.nc` beside them.
        """
        self._refuse_losses(files)
        names, aside, listed = [RESULTS, *files], self.path / UNFINISHED / "new", results.copy()
        listed.attrs = results.attrs | {"files": " ".join(names)}
        try:
            for name, content in ({RESULTS: listed} | dict(files)).items():
                _save(aside / name, content)
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else error
            raise OSError(f"Cannot write {self.path / name}: {reason}.") from error
        for name in {*names, *_written_before(self.path)} - {RESULTS}:
            (self.path / name).unlink(missing_ok=True)
            _remove_if_empty(self.path / part for part in Path(name).parents[:-1])
        for name in names:
            (self.path / name).parent.mkdir(exist_ok=True)
            (aside / name).replace(self.path / name)
        shutil.rmtree(self.checkpoints, ignore_errors=True)
        return names

    def _refuse_losses(self, files: Iterable[str]) -> None:
        earlier = _written_before(self.path)
        names = [
            n for n in dict.fromkeys([RESULTS, *files, *earlier]) if os.path.lexists(self.path / n)
        ]
        for name in names:
            path = self.path / name
            # A run may be repeated in place from the settings that it wrote.
            is_input = path.exists() and any(p.exists() and path.samefile(p) for p in self._inputs)
            # Any table in a folder of data is read, unless an earlier run wrote it.
            if name.endswith(".csv") and name not in earlier:
                is_input |= any(p.resolve() in path.resolve().parents for p in self._inputs)
            if is_input and not (name == SETTINGS and name in earlier):
                raise InputError(
                    f"{path} is an input, and would be replaced. Choose another folder."
                )
            if path.is_dir():
                raise InputError(f"{path} is a folder, where a file must go. Choose another --out.")
        if names and not self._overwrite:
            raise InputError(
                f"{self.path} already holds {listing(names)}. "
                "Choose another folder, or add --overwrite."
            )


def filled(results: "xr.DataTree", files: Iterable[str]) -> dict[str, Any]:
    """The contents of those files that the results can fill."""
    from bayesrc.workflow.contents import contents

    return {name: content for name in files if (content := contents(results, name)) is not None}


def _save(path: Path, content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        if isinstance(content, str | bytes):
            file.write(content.encode() if isinstance(content, str) else content)
        elif path.suffix == ".nc":
            # By way of memory, because HDF5 does not recover from a disk that fills.
            file.write(content.to_netcdf(engine="h5netcdf"))
        elif path.suffix == ".csv":
            # The byte-order mark is how spreadsheets know that it is UTF-8.
            _for_spreadsheets(content).to_csv(file, index=False, encoding="utf-8-sig")
        else:
            content.savefig(file, format=path.suffix[1:], dpi=150)
        file.flush()
        os.fsync(file.fileno())


def _written_before(folder: Path) -> list[str]:
    """The files of this folder that its `results.nc` lists as its own."""
    if not (folder / RESULTS).is_file():
        return []
    names = written.listed_in(folder / RESULTS)
    inside = [n for n in names if (folder / n).resolve().is_relative_to(folder.resolve())]
    return [name for name in inside if (folder / name).is_file()]


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _for_spreadsheets(table: "pd.DataFrame") -> "pd.DataFrame":
    safe = table.rename(columns=_as_text)
    for at in (at for at, kind in enumerate(safe.dtypes) if kind.kind not in "biuf"):
        safe.isetitem(at, safe.iloc[:, at].map(_as_text))
    return safe


def _as_text(cell: Any) -> Any:
    """Keep a spreadsheet from running a label as a formula."""
    if not (isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))):
        return cell
    return cell if cell[0] == "-" and cell[1:].replace(".", "", 1).isdecimal() else f"'{cell}"
