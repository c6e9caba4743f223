"""How a command starts and ends."""

import _thread
import argparse
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Timer
from typing import TYPE_CHECKING, Any

import bayesrc as brc
from bayesrc.cli import settings
from bayesrc.errors import listing
from bayesrc.workflow.output import SETTINGS, ResultFolder

if TYPE_CHECKING:
    import xarray as xr

# A table with a row for each trial is left out of --json, and read from its file.
_BY_TRIAL = "trial"


@dataclass(frozen=True)
class Reply:
    """What a command prints: the text for people, or with --json the facts."""

    text: str
    facts: dict[str, Any]


@contextmanager
def heeding_ctrl_c() -> Iterator[None]:
    """Repeat a Ctrl-C that lands in one of the compiler's callbacks, where Python discards it."""
    repeats: list[Timer] = []
    usual = sys.unraisablehook

    def notice(lost: "sys.UnraisableHookArgs") -> None:
        if lost.exc_type is KeyboardInterrupt:
            repeats.append(Timer(0.05, _thread.interrupt_main))
            repeats[-1].start()
        else:
            usual(lost)

    sys.unraisablehook = notice
    try:
        yield
    finally:
        sys.unraisablehook = usual
        for repeat in repeats:
            repeat.cancel()
        # The callback's unfinished work can raise an error of its own first.
        if repeats:
            raise KeyboardInterrupt


def begin(options: argparse.Namespace, files: Iterable[str]) -> None:
    """Take the folder for `results.nc` and these files, and keep finished subjects in it."""
    folder = ResultFolder(
        options.out, [*files, SETTINGS], options.overwrite, settings.input_paths(options)
    )
    options.folder = options.exits.enter_context(folder)
    options.exits.enter_context(brc.resumable(folder.checkpoints))


def recorded(options: argparse.Namespace, results: "xr.DataTree") -> "xr.DataTree":
    """The results, with the command and the settings that made them."""
    results.attrs["settings"] = json.dumps(settings.without_folders(options))
    return results


def finish(options: argparse.Namespace, results: "xr.DataTree", files: Mapping[str, Any]) -> Reply:
    """Write the results and the files, each a table, a figure, text or bytes, and reply."""
    names = options.folder.write(
        recorded(options, results), {**files, SETTINGS: settings.as_toml(options)}
    )
    summary = brc.summarize(results)
    tables = {
        name.removesuffix(".csv"): json.loads(table.to_json(orient="records", double_precision=15))
        for name, table in files.items()
        if options.json
        and name.endswith(".csv")
        and _BY_TRIAL not in getattr(table, "columns", [_BY_TRIAL])
    }
    facts = {"folder": str(options.out), "files": names, "summary": summary, "tables": tables}
    shown = dict.fromkeys(name.partition("/")[0] + "/" * ("/" in name) for name in names)
    return Reply(f"{summary}\n\nWrote {listing(shown, most=20)} to {options.out}", facts)
