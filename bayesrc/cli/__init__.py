"""The command line: a thin layer over the Python API, with a module for each command."""

import argparse
import gc
import json
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import bayesrc as brc
from bayesrc.cli import settings
from bayesrc.cli.running import heeding_ctrl_c
from bayesrc.errors import InputError, ResultWarning

_COMMANDS = "analyze check report tradeoff fit compare simulate recover plan explain"
_EXAMPLES = """examples:
  bayesrc check trials.csv
  bayesrc analyze trials.csv --out results
  bayesrc analyze --help"""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status: 2 for bad input, 1 for a failure of the system."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    options = argparse.Namespace(json="--json" in arguments)
    try:
        options = _parse(arguments)
        with ExitStack() as options.exits, warnings.catch_warnings(record=True) as caught:
            # Each command's summary reports everything that these warn of.
            warnings.simplefilter("always", ResultWarning)
            with heeding_ctrl_c():
                reply = options.run(options)
    except (InputError, OSError) as error:
        return _fail(options, str(error), 2 if isinstance(error, InputError) else 1)
    except MemoryError:
        return _fail(options, "There is not enough memory. Try fewer --workers or draws.", 1)
    except KeyboardInterrupt:
        return _fail(options, "Interrupted.", 130)
    doubts = [str(found.message) for found in caught if found.category is ResultWarning]
    for found in caught:
        if found.category is not ResultWarning:
            warnings.showwarning(found.message, found.category, found.filename, found.lineno)
    facts = {"command": options.command, **reply.facts, "warnings": doubts}
    encoding = sys.stdout.encoding or "utf-8"
    text = json.dumps(facts) if options.json else reply.text
    print(text.encode(encoding, "backslashreplace").decode(encoding))
    return 0


def program() -> int:
    """`main` as a process of its own.

    Searching the libraries' millions of objects for cycles, as they load and again at exit, would
    take a large share of a short run.
    """
    gc.set_threshold(200_000)
    try:
        status = main()
        sys.stdout.flush()
    except BrokenPipeError:  # as after "| head"; Python would flush again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    gc.freeze()
    return status


def _fail(options: argparse.Namespace, message: str, status: int) -> int:
    if status != 2 and "folder" in options and options.folder.checkpoints.exists():
        message += " Finished subjects are kept: run the same command again to go on."
    print(f"bayesrc: {message}", file=sys.stderr)
    if options.json:
        print(json.dumps({"error": message}))
    return status


def _parse(arguments: list[str]) -> argparse.Namespace:
    """What is typed overrides a file of settings, which may hold what is otherwise required."""
    if any(argument.partition("=")[0] == "--settings" for argument in arguments):
        typed = _parser(only_typed=True).parse_args(arguments)
        positional, named = settings.arguments_from(
            typed.settings, typed.command, typed.parser, set(vars(typed))
        )
        arguments = [arguments[0], *positional, *arguments[1:], *named]
    return _parser().parse_args(arguments)


def _parser(only_typed: bool = False) -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="bayesrc", description=brc.__doc__, epilog=_EXAMPLES, formatter_class=layout
    )
    parser.add_argument("--version", action="version", version=version("bayesrc"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in _COMMANDS.split():
        module = import_module(f"bayesrc.cli.{name}")
        command = commands.add_parser(
            name,
            help=module.PURPOSE,
            description=f"{module.PURPOSE[0].upper()}{module.PURPOSE[1:]}.",
            epilog=module.EXAMPLES,
            formatter_class=layout,
            allow_abbrev=False,
        )
        module.add_options(command)
        add = command.add_argument
        add("--settings", metavar="FILE", type=Path, help="take options from a TOML file")
        add("--json", action="store_true", help="print the outcome as JSON")
        command.usage = (
            f"%(prog)s {' '.join(map(_usage, filter(_needed, command._actions)))} [options]"
        )
        for action in command._actions if only_typed else ():
            action.required, action.default = False, argparse.SUPPRESS
        command.set_defaults(run=module.run, parser=command)
    return parser


def _needed(action: argparse.Action) -> bool:
    return action.required or not action.option_strings


def _usage(action: argparse.Action) -> str:
    text = " ".join([*action.option_strings[-1:], str(action.metavar)])
    return text if action.required else f"[{text}]"
