"""The command line: a thin layer over the Python API, with a module for each command."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec

import bayesrc as brc
from bayesrc.errors import InputError, ResultWarning

_COMMANDS = (
    "analyze",
    "check",
    "report",
    "tradeoff",
    "fit",
    "compare",
    "simulate",
    "recover",
    "plan",
    "explain",
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status."""
    options = _parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            # Each command's summary reports everything that these warn of.
            warnings.simplefilter("ignore", ResultWarning)
            report = options.run(options).text
    except (InputError, OSError) as error:
        print(f"bayesrc: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("bayesrc: interrupted.", file=sys.stderr)
        return 130
    encoding = sys.stdout.encoding or "utf-8"
    print(report.encode(encoding, "backslashreplace").decode(encoding))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bayesrc", description=brc.__doc__)
    parser.add_argument("--version", action="version", version=version("bayesrc"))
    commands = parser.add_subparsers(dest="command", required=True)
    for name in _COMMANDS:
        if not find_spec(f"bayesrc.cli.{name}"):
            continue
        module = import_module(f"bayesrc.cli.{name}")
        command = commands.add_parser(
            name,
            help=module.PURPOSE,
            description=f"{module.PURPOSE[0].upper()}{module.PURPOSE[1:]}.",
            epilog=module.EXAMPLES,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_options(command)
        command.set_defaults(run=module.run)
    return parser
