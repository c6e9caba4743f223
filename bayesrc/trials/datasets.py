"""`load_dataset`: the bundled example, and public data sets found on disk or downloaded."""

import os
import tomllib
import zipfile
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesrc.errors import InputError, listing
from bayesrc.trials.reader import read_trials
from bayesrc.trials.structure import Trials

_DATA = files("bayesrc.data")
REGISTRY: dict[str, dict[str, Any]] = tomllib.loads((_DATA / "registry.toml").read_text("utf-8"))


def load_dataset(name: str, **options: Any) -> Trials:
    """Load a data set by name: "example", "collins2018", "steyvers2019", ...

    Public data are taken from the folder that `BAYESRC_DATA` names if they are there, else
    downloaded once into the user's cache. Either way the checksum must match. `options` go to
    `read_trials`, and replace the data set's own.
    """
    if name not in REGISTRY:
        raise InputError(f"There is no data set {name!r}. Choose from: {listing(REGISTRY)}.")
    entry = REGISTRY[name]
    path = _fetch(name, entry) if "url" in entry else Path(str(_DATA / entry["file"]))
    table = _LAYOUTS[entry["layout"]](path, entry).rename(columns=entry.get("rename", {}))
    return read_trials(table, **{**entry["read"], **options})


def _fetch(name: str, entry: dict[str, Any]) -> Path:
    import pooch

    file, checksum = entry["file"], entry["sha256"]
    if folder := os.environ.get("BAYESRC_DATA"):
        for path in Path(folder).expanduser() / name / file, Path(folder).expanduser() / file:
            if path.is_file():
                if pooch.file_hash(str(path)) != checksum:
                    raise InputError(
                        f"{path} is not the published {name} file: its checksum differs. "
                        "Replace it, or remove it to have it downloaded."
                    )
                return path
    try:
        cache = pooch.os_cache("bayesrc") / name
        return Path(pooch.retrieve(entry["url"], f"sha256:{checksum}", file, cache))
    except (OSError, ValueError) as error:
        cause = "its checksum differs" if isinstance(error, ValueError) else type(error).__name__
        raise InputError(
            f"Could not download {name} ({cause}). Save {entry['url']} in a folder, and name "
            "that folder in the environment variable BAYESRC_DATA."
        ) from error


def _csv(path: Path, entry: dict[str, Any]) -> pd.DataFrame:
    if "member" not in entry:
        return pd.read_csv(path, usecols=entry.get("columns"))
    with zipfile.ZipFile(path) as archive, archive.open(entry["member"]) as member:
        return pd.read_csv(member, usecols=entry.get("columns"))


def _matlab(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    return loadmat(path, simplify_cells=True)


def _struct_per_subject(path: Path, entry: dict[str, Any]) -> pd.DataFrame:
    subjects = _matlab(path)["data"]
    lengths = [len(subject["action"]) for subject in subjects]
    numbers = np.arange(1, len(subjects) + 1, dtype=np.int32)
    table: dict[str, Any] = {"subject": np.repeat(numbers, lengths)}
    for name in entry["columns"]:
        parts = [np.broadcast_to(s[name], n) for s, n in zip(subjects, lengths, strict=True)]
        table[entry.get("rename", {}).get(name, name)] = np.concatenate(parts)
    if "correct_by_state" in entry:
        table["correct"] = np.array(entry["correct_by_state"], np.int8)[table["state"] - 1]
    return pd.DataFrame(table)


def _named_matrix(path: Path, entry: dict[str, Any]) -> pd.DataFrame:
    contents = _matlab(path)
    table = pd.DataFrame(contents["expe_data"], columns=contents["columns"])[entry["columns"]]
    return table.assign(
        **{
            name: table[name].map(dict(enumerate(labels)))
            for name, labels in entry.get("labels", {}).items()
        }
    )


def _better_and_worse(path: Path, entry: dict[str, Any]) -> pd.DataFrame:
    """Pairs of options, with the choice recorded as whether the better one was taken."""
    table = _csv(path, entry)
    better = table.pop("accuracy") == 1
    return table.assign(
        action=table.cor_option.where(better, table.inc_option),
        reward=table.f_cor.where(better, table.f_inc),
    )


_LAYOUTS = {
    "csv": _csv,
    "struct per subject": _struct_per_subject,
    "named matrix": _named_matrix,
    "better and worse": _better_and_worse,
}
