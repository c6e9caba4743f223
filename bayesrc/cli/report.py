"""`bayesrc report`, and the report with which other commands end."""

import argparse
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesrc.cli.running import Reply, finish, recorded
from bayesrc.report.files import FIGURES, REPORT, save
from bayesrc.workflow import output

if TYPE_CHECKING:
    import xarray as xr

PURPOSE = "write the report of earlier results again, without fitting anything"
EXAMPLES = """examples:
  bayesrc report results --overwrite
  bayesrc report results/results.nc --out for-the-paper"""


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", metavar="RESULTS", type=Path, help="a results.nc, or the folder that holds it")
    add("--out", metavar="DIR", type=Path, help="the folder for the report (default: that one)")
    add("--overwrite", action="store_true", help="replace an earlier report and its figures")


def run(options: argparse.Namespace) -> Reply:
    from bayesrc.report.outline import findings
    from bayesrc.report.page import load_results, report_files
    from bayesrc.workflow.text import sentence

    path = options.results / output.RESULTS if options.results.is_dir() else options.results
    results, folder = load_results(path), options.out or path.parent
    files, found = report_files(results), findings(results)
    save(folder, files, options.overwrite)
    facts = {"folder": str(folder), "files": list(files), "findings": found}
    return Reply(
        "\n\n".join([*map(sentence, found), f"Wrote {REPORT}, {FIGURES}/ to {folder}"]), facts
    )


def finish_with_report(
    options: argparse.Namespace, results: "xr.DataTree", files: Iterable[str]
) -> Reply:
    """`finish`, with those of these files that the results can fill, the report and its figures.

    Give `begin` the name `REPORT` too. The results are written even if some file cannot be made.
    """
    from bayesrc.report.outline import findings
    from bayesrc.report.page import report_files

    makers = {REPORT: partial(report_files, recorded(options, results))}
    makers |= {name: partial(output.filled, results, [name]) for name in files}
    made: dict[str, Any] = {}
    failures = []
    for name, make in makers.items():
        try:
            made |= make()
        except Exception as error:
            failures.append(f"{name} could not be made ({type(error).__name__}: {error})")
    reply = finish(options, results, made)
    if failures:
        raise OSError(f"The results are in {options.out}, but {'; '.join(failures)}.")
    text = "\n\n".join(filter(None, [results.attrs.get("unchecked"), reply.text]))
    return Reply(text, reply.facts | {"findings": findings(results) if options.json else []})
