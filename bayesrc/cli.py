"""The command line: a thin layer over the Python API."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bayesrc as brc
from bayesrc.errors import InputError, ResultWarning, listing
from bayesrc.workflow.output import FILES, check_folder, write_results

if TYPE_CHECKING:
    from bayesrc.trials.structure import Trials

_EXAMPLES = """examples:
  bayesrc analyze example --out results
  bayesrc analyze collins2018 --out collins
  bayesrc analyze trials.csv --out mine --subject ID --correct best_key --missed=-1"""
_COLUMNS = {
    "subject": "who played",
    "trial": "the trial's number",
    "state": "the stimulus",
    "action": "the choice",
    "reward": "what it paid",
    "correct": "the best action",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status."""
    options = _parser().parse_args(arguments)
    try:
        _analyze(options)
    except (InputError, OSError) as error:
        print(f"bayesrc: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("bayesrc: interrupted.", file=sys.stderr)
        return 130
    return 0


def _analyze(options: argparse.Namespace) -> None:
    inputs = options.data, options.subject_covariates, options.reward_table
    check_folder(options.out, options.overwrite, [Path(path) for path in inputs if path])
    trials = _read(options)
    with warnings.catch_warnings():
        # The summary reports everything that these warn of.
        warnings.simplefilter("ignore", ResultWarning)
        results = brc.analyze(
            trials,
            model=options.model,
            condition=options.condition,
            one_beta=options.one_beta,
            units=options.units,
            seed=options.seed,
            workers=options.workers,
        )
    write_results(results, options.out)
    report = f"{brc.summarize(results)}\n\nWrote {listing(FILES)} to {options.out}"
    encoding = sys.stdout.encoding or "utf-8"
    print(report.encode(encoding, "backslashreplace").decode(encoding))


def _read(options: argparse.Namespace) -> "Trials":
    from bayesrc.trials.datasets import REGISTRY

    names = *_COLUMNS, "block", "available", "missed", "actions", "subject_covariates"
    names += "reward_table", "outcomes", "reward_range", "correct_pays", "practised"
    given: dict[str, Any] = {name: value for name in names if (value := getattr(options, name))}
    if Path(options.data).is_file():
        return brc.read_trials(options.data, condition=options.condition, **given)
    if options.data in REGISTRY:
        # A data set's own condition stays declared, since its rewards may depend on it.
        return brc.load_dataset(options.data, **given)
    raise InputError(f"{options.data} is neither a file nor a data set ({listing(REGISTRY)}).")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bayesrc", description=brc.__doc__)
    parser.add_argument("--version", action="version", version=version("bayesrc"))
    commands = parser.add_subparsers(dest="command", required=True)
    purpose = "place each subject against the reward-complexity frontier, and compare policies"
    analyze = commands.add_parser(
        "analyze",
        help=purpose,
        description=f"{purpose.capitalize()}.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        usage="bayesrc analyze DATA --out DIR [options]",
    )
    add = analyze.add_argument
    add("data", metavar="DATA", help="a CSV file, or a data set such as example or collins2018")
    add("--out", metavar="DIR", type=Path, required=True, help="the folder for the results")
    add("--overwrite", action="store_true", help="replace earlier results in that folder")

    add = analyze.add_argument_group("columns, where they do not have the usual names").add_argument
    for role, meaning in _COLUMNS.items():
        add(f"--{role}", metavar="NAME", help=meaning)
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--block", metavar="NAME", **several, help="learning restarts when any of these changes")
    add("--available", metavar="NAME", **several, help="the actions on offer")
    add("--subject-covariates", metavar="CSV", help="a second file, with a row for each subject")

    add = analyze.add_argument_group("the task").add_argument
    add("--missed", metavar="CODE", **several, help="what the action column holds for no response")
    add("--actions", metavar="LABEL", **several, help="all the actions, chosen or not")
    add("--reward-table", metavar="CSV", help="expected rewards: a row a state, a column an action")
    add("--outcomes", metavar="VALUE", type=float, **several, help="all that a reward can be")
    add("--reward-range", metavar=("LOW", "HIGH"), nargs=2, type=float, help="the rewards' limits")
    add("--correct-pays", metavar=("RIGHT", "WRONG"), nargs=2, type=float, help="mean rewards")
    add("--condition", metavar="NAME", help="split the trade-off, and fit a beta, by this column")
    add("--practised", action="store_true", help="subjects knew the rewards from the start")

    add = analyze.add_argument_group("the analysis").add_argument
    models = "delta-rule", "known-values"
    add("--model", choices=models, help="default: known values if the task is practised")
    add("--one-beta", action="store_true", help="fit one beta for all levels of the condition")
    add("--units", choices=("nats", "bits"), default="nats", help="of complexity (default: nats)")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--workers", type=int, metavar="N", help="subjects at once (default: one for each core)")
    return parser
