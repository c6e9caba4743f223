"""The options that say what simulated subjects play, and with which true values."""

import argparse
import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bayesrc as brc
from bayesrc.cli import data, models
from bayesrc.cli.options import SEVERAL, given
from bayesrc.errors import InputError, listing
from bayesrc.workflow.output import RESULTS

if TYPE_CHECKING:
    from bayesrc.modeling import Model
    from bayesrc.validation.study import Design

_TASKS = {
    "set-size": "SetSizeLearning",
    "task-switching": "TaskSwitching",
    "fixed-bandit": "FixedBandit",
    "reversing-bandit": "ReversingBandit",
    "drawn-bandit": "DrawnBandit",
}
_CONDITION = "the column that the task varies"


def add_design(parser: argparse.ArgumentParser) -> None:
    """Add the trials or the generated task, and the truths."""
    data.add_data(parser, condition=_CONDITION)
    add = parser.add_argument_group(f"a generated task, as DATA: {listing(_TASKS)}").add_argument
    add("--design", metavar="NAME=VALUE", **SEVERAL, help="its options, such as blocks=12")

    add = parser.add_argument_group("true values, by default drawn from the priors").add_argument
    about = "such as beta=4, 'tau=Normal(0, 0.3)' or 'beta={3: 5, 6: 3}'"
    add("--truth", metavar="NAME=VALUE", **SEVERAL, help=about)
    add("--truths-from", metavar="RESULTS", type=Path, help="the results of an earlier fit")
    add("--truths-from-data", action="store_true", help="first fit DATA, as a hierarchy")


def read_design(options: argparse.Namespace) -> "Design":
    """The generated task that DATA names, or else its trials."""
    name = options.data[0] if isinstance(options.data, list) else options.data
    if name not in _TASKS or os.path.isfile(name):
        if options.design:
            raise InputError(f"--design is for a generated task: {listing(_TASKS)}.")
        try:
            return data.read(options)
        except InputError as error:
            if os.path.exists(name):
                raise
            raise InputError(f"{error} The generated tasks are: {listing(_TASKS)}.") from error

    from bayesrc import tasks

    kind, chosen = getattr(tasks, _TASKS[name]), assignments("--design", options.design)
    known = listing((option.name for option in fields(kind)), most=20)
    if unknown := [key for key in chosen if key not in {option.name for option in fields(kind)}]:
        raise InputError(f"{name} has no option {listing(unknown)}. It has: {known}.")
    if typed := _reading_options(options):
        raise InputError(f"{typed[0]} is for reading trials. With --design, {name} takes: {known}.")
    return kind(**chosen)


def read_truths(
    options: argparse.Namespace, named: Mapping[str, "Model"], design: "Design"
) -> dict[str, Any]:
    """As `recover_models` takes them: by model or, where meant for every model, by parameter."""
    if sum(map(bool, (options.truth, options.truths_from, options.truths_from_data))) > 1:
        raise InputError("Give only one of --truth, --truths-from and --truths-from-data.")
    if options.truths_from:
        if len(named) > 1:
            raise InputError("A fit gives one model's truths. For several, use --truths-from-data.")
        return dict.fromkeys(named, _open_fit(options.truths_from))
    if options.truths_from_data:
        from bayesrc.engine.binding import bind

        trials, running = (
            real_trials(design, "--truths-from-data"),
            given(options, "seed", "workers"),
        )
        return {
            name: brc.fit(model, trials, hierarchical=True, **running)
            for name, model in named.items()
            if bind(model, trials).free_parameters
        }
    truths: dict[str, Any] = {}
    for key, value in assignments("--truth", options.truth).items():
        model, _, parameter = (part.strip() for part in key.rpartition(":"))
        if model and model not in named:
            raise InputError(f"--truth names {model!r}, and the models are: {listing(named)}.")
        owner = model or (next(iter(named)) if len(named) == 1 else "")
        (truths.setdefault(owner, {}) if owner else truths)[parameter] = value
    return truths


def real_trials(design: "Design", need: str) -> "brc.Trials":
    """Refuse a generated task where real choices are needed."""
    if not isinstance(design, brc.Trials):
        raise InputError(f"{need} needs real trials, and a generated task has no choices.")
    return design


def assignments(flag: str, texts: Iterable[str] | None) -> dict[str, Any]:
    """From "name=value". A value is written as in Python, or is a plain word, or a prior."""
    found: dict[str, Any] = {}
    for text in texts or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals or not name or name in found:
            raise InputError(f"{flag} takes each name once, as in NAME=VALUE, not {text!r}.")
        try:
            found[name] = models.literal(value)
        except InputError:
            raise
        except (SyntaxError, TypeError, ValueError) as error:
            raise InputError(
                f"{flag} cannot read {text!r}. Write the value as in Python."
            ) from error
    return found


def _reading_options(options: argparse.Namespace) -> list[str]:
    """The options for reading trials that were given."""
    reading = argparse.ArgumentParser(add_help=False)
    data.add_data(reading, condition=_CONDITION)
    flags = [action for action in reading._actions if action.option_strings]
    return [of.option_strings[-1] for of in flags if getattr(options, of.dest) != of.default]


def _open_fit(path: Path) -> Any:
    import xarray as xr

    file = path / RESULTS if path.is_dir() else path
    try:
        with xr.open_datatree(file, engine="h5netcdf") as result:
            return result.load()
    except (OSError, ValueError) as error:
        raise InputError(f"{file} is not the {RESULTS} of bayesrc fit or analyze.") from error
