"""The options that all commands share."""

import argparse
from pathlib import Path
from typing import Any

SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}


def add_output(parser: argparse.ArgumentParser) -> None:
    """Add the folder for the results."""
    add = parser.add_argument
    add("--out", metavar="DIR", type=Path, required=True, help="the folder for the results")
    add("--overwrite", action="store_true", help="replace earlier results in that folder")


def add_running(parser: argparse.ArgumentParser) -> None:
    """Add the seed and the number of workers."""
    add = parser.add_argument_group("running").add_argument
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    about = "threads (default: one for each core), or the address of a Dask scheduler"
    add("--workers", type=_workers, metavar="N|ADDRESS", help=about)


def _workers(text: str) -> int | str:
    return int(text) if text.lstrip("-").isdecimal() else text


def given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of these options that have a value, as keywords."""
    return {name: value for name in names if (value := getattr(options, name)) is not None}
