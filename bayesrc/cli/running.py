"""How a command starts and ends."""

import argparse
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import bayesrc as brc
from bayesrc.cli import data
from bayesrc.workflow import output

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class Reply:
    """What a command prints: the text for people, or with --json the facts."""

    text: str
    facts: dict[str, Any]


def begin(options: argparse.Namespace, files: Iterable[str]) -> None:
    """Find out before any work whether `results.nc` and these files can be written."""
    inputs = data.input_paths(options) if "subject_covariates" in options else []
    output.check_folder(options.out, files, options.overwrite, inputs)


def finish(options: argparse.Namespace, results: "xr.DataTree", files: Mapping[str, Any]) -> Reply:
    """Write the results and the files, each a table, a figure, text or bytes, and reply."""
    wrote = output.write_results(results, options.out, files)
    return Reply(f"{brc.summarize(results)}\n\n{wrote}", {})
