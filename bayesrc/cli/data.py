"""The options that say where trials come from, and how to read them."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bayesrc as brc
from bayesrc.cli.options import SEVERAL
from bayesrc.errors import InputError, listing

if TYPE_CHECKING:
    from bayesrc.trials.structure import Trials

_COLUMNS = {
    "subject": "who played",
    "action": "the choice",
    "reward": "what it paid",
    "correct": "the best action",
}
_JOINT_COLUMNS = {
    "block": "learning restarts when any of these changes",
    "trial": "the trial's number",
    "state": "the stimulus, or its parts",
    "available": "the actions on offer",
}


def add_data(parser: argparse.ArgumentParser, condition: str) -> None:
    """Add the trials, their columns and their task. `condition` says what that option does."""
    add = parser.add_argument
    add("data", metavar="DATA", help="a file, a folder, or a data set such as example")

    add = parser.add_argument_group("columns, where they do not have the usual names").add_argument
    for role, meaning in _COLUMNS.items():
        add(f"--{role}", metavar="NAME", help=meaning)
    for role, meaning in _JOINT_COLUMNS.items():
        add(f"--{role}", metavar="NAME", **SEVERAL, help=meaning)
    add("--subject-covariates", metavar="FILE", help="a second file, with a row for each subject")

    add = parser.add_argument_group("what to read").add_argument
    add("--rows", metavar="TEST", **SEVERAL, help="keep rows that pass, as in 'phase = learning'")
    add("--files", metavar="PATTERN", **SEVERAL, help="of a folder, as in '{subject}_*.csv'")
    add("--sheet", metavar="NAME", help="the sheet or variable, where several hold trials")
    add("--decimal", choices=[".", ","], metavar="MARK", help="where 1,250 could mean either")

    add = parser.add_argument_group("the task").add_argument
    add("--missed", metavar="CODE", **SEVERAL, help="what the action column holds for no response")
    add("--actions", metavar="LABEL", **SEVERAL, help="all the actions, chosen or not")
    add("--reward-table", metavar="CSV", help="expected rewards: a row a state, a column an action")
    add("--outcomes", metavar="VALUE", type=float, **SEVERAL, help="all that a reward can be")
    add("--reward-range", metavar=("LOW", "HIGH"), nargs=2, type=float, help="the rewards' limits")
    add("--correct-pays", metavar=("RIGHT", "WRONG"), nargs=2, type=float, help="mean rewards")
    add("--condition", metavar="NAME", help=condition)
    add("--practised", action="store_true", help="subjects knew the rewards from the start")
    add("--horizon", type=int, metavar="N", help="the choices in a game, if subjects knew that")
    add("--visible", choices=["one_new"], help="each trial showed the arms tried and one more")


def names_data_set(name: object, folder: Path = Path()) -> bool:
    """A folder of results is often named after its data set. Any other can be written ./name."""
    from bayesrc.trials.datasets import REGISTRY

    return name in REGISTRY and not (folder / str(name)).is_file()


def read(options: argparse.Namespace) -> "Trials":
    """The trials that these options describe."""
    from bayesrc.trials.datasets import REGISTRY

    names = *_COLUMNS, *_JOINT_COLUMNS, "missed", "actions", "subject_covariates"
    names += "reward_table", "outcomes", "reward_range", "correct_pays", "practised"
    names += "horizon", "visible", "rows", "files", "sheet", "decimal"
    values = {name: getattr(options, name) for name in names}
    chosen: dict[str, Any] = {n: v for n, v in values.items() if v is not None and v is not False}
    path = Path(options.data).expanduser()
    if names_data_set(options.data):
        # A data set's own condition stays declared, since its rewards may depend on it.
        return brc.load_dataset(options.data, **chosen)
    if path.exists():
        return brc.read_trials(path, condition=options.condition, **chosen)
    raise InputError(
        f"{options.data} is neither a file nor a data set ({listing(REGISTRY, most=20)})."
    )
