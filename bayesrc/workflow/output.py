"""The folder of files that a command writes."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesrc.errors import InputError, listing

if TYPE_CHECKING:
    import xarray as xr

RESULTS, SUBJECTS, FRONTIER = "results.nc", "subjects.csv", "frontier.png"
GROUP_VALUES, CONTRASTS = "group_values.csv", "contrasts.csv"
PRIOR_CHECK, POSTERIOR_CHECK = "prior_check.png", "posterior_check.png"
LATENTS = "latents.csv"
PLAN_TABLE, PLAN_PLOT = "plan.csv", "plan.png"
SAMPLER_PLOTS = "trace.png", "rank.png", "forest.png", "energy.png"


def check_folder(folder: Path, files: Iterable[str], overwrite: bool, inputs: list[Path]) -> None:
    """Find out before the work starts whether its results could be saved, with nothing lost."""
    names = dict.fromkeys([RESULTS, *files, *_written_before(folder)])
    existing = [folder / name for name in names if os.path.exists(folder / name)]
    for path in existing:
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise InputError(f"{path} is an input, and would be replaced. Choose another folder.")
    if existing and not overwrite:
        raise InputError(
            f"{folder} already holds {listing(path.name for path in existing)}. "
            "Choose another folder, or add --overwrite."
        )
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error


def filled(results: "xr.DataTree", files: Iterable[str]) -> dict[str, Any]:
    """The contents of those files that the results can fill."""
    from bayesrc.workflow.contents import contents

    return {name: content for name in files if (content := contents(results, name)) is not None}


def write_results(results: "xr.DataTree", folder: Path, filled: Mapping[str, Any]) -> str:
    """Write `results.nc` and the files, and say which.

    All are written aside first, so that a failure leaves no partial one in place. What an earlier
    run wrote and this one does not is removed, so that it cannot pass for part of these results.
    """
    names, earlier = [RESULTS, *filled], _written_before(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as temporary:
        aside, listed = Path(temporary), results.copy()
        listed.attrs = results.attrs | {"files": " ".join(names)}
        listed.to_netcdf(aside / RESULTS, engine="h5netcdf")
        for name, content in filled.items():
            (aside / name).parent.mkdir(exist_ok=True)
            if isinstance(content, str | bytes):
                (aside / name).write_bytes(
                    content.encode() if isinstance(content, str) else content
                )
            elif name.endswith(".csv"):
                # The byte-order mark is how spreadsheets know that it is UTF-8.
                safe = content.map(_as_text).rename(columns=_as_text)
                safe.to_csv(aside / name, index=False, encoding="utf-8-sig")
            else:
                content.savefig(aside / name, dpi=150)
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            (aside / name).replace(folder / name)
    for name in set(earlier) - set(names):
        (folder / name).unlink(missing_ok=True)
    return f"Wrote {listing(names, most=20)} to {folder}"


def _written_before(folder: Path) -> list[str]:
    """The files of this folder that its `results.nc` lists as its own."""
    import h5py

    with contextlib.suppress(OSError), h5py.File(folder / RESULTS) as earlier:
        listed = earlier.attrs.get("files", "")
        listed = listed.decode() if isinstance(listed, bytes) else str(listed)
        return [name for name in listed.split() if ".." not in name and (folder / name).is_file()]
    return []


def _as_text(cell: Any) -> Any:
    """Keep a spreadsheet from running a label as a formula."""
    if not (isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))):
        return cell
    return cell if cell[0] == "-" and cell[1:].replace(".", "", 1).isdecimal() else f"'{cell}"
