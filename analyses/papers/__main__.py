"""Recompute the tables and figures of docs/papers.md."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

import bayesrc as brc

from . import (
    agreement,
    bandits,
    controls,
    explanations,
    extension,
    lags,
    poster,
    recovery,
    results,
    rivals,
    smoothing,
)
from .page import DOCS, Page
from .run import Run

_GERSHMAN = agreement, results, recovery, lags, controls, smoothing, rivals
_POSTER = poster, explanations, bandits, extension
SECTIONS = {module.__name__.rpartition(".")[2]: module.write for module in _GERSHMAN + _POSTER}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the sections asked for."""
    parser = argparse.ArgumentParser("python -m analyses.papers", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("--out", type=Path, help="write the page to this folder, not to docs/")
    parser.add_argument("--store", type=Path, help="keep results in this folder, and reuse them")
    parser.add_argument("--reduced", action="store_true", help="use small simulated studies")
    given = parser.parse_args(arguments)
    if unknown := [name for name in given.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}; choose from {', '.join(SECTIONS)}")
    if given.reduced and (given.out or DOCS).resolve() == DOCS.resolve():
        parser.error("--reduced needs --out, so that simulated results stay out of the manual")
    run, page = Run(given.reduced, given.store), Page(given.out or DOCS)
    for name in given.sections or SECTIONS:
        SECTIONS[name](run, page)


if __name__ == "__main__":
    warnings.formatwarning = lambda message, *_: f"Warning: {message}\n"
    try:
        main()
    except brc.InputError as error:
        sys.exit(str(error))
