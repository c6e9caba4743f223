"""A command's options as a TOML file, which every run writes and --settings reads."""

import argparse
import os
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli_w

from bayesrc.cli.data import names_data_set
from bayesrc.errors import InputError, listing

# These say where and how a run happens, and do not change its results.
_NOT_WRITTEN = "out", "overwrite", "json", "settings", "workers"
_NAMES_OF_PATHS = "DATA", "FILE", "CSV", "RESULTS", "DIR"


def arguments_from(
    path: Path, command: str, parser: argparse.ArgumentParser, typed: set[str]
) -> tuple[list[str], list[str]]:
    """The file's settings as positional arguments and as options, less those that were `typed`.

    The parser then checks them as it does anything typed. Paths start from the file's folder.
    """
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the settings {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}.") from error
    if (written_for := table.pop("command", command)) != command:
        raise InputError(f"{path} holds the settings of {written_for!r}, not of {command!r}.")
    actions = {key: of for key, of in _by_key(parser).items() if key not in ("help", "settings")}
    positional: list[str] = []
    named: list[str] = []
    for key, value in table.items():
        if (action := actions.get(key.replace("-", "_"))) is None:
            raise InputError(
                f"{path}: {command} has no setting {key!r}. It has: {listing(actions, most=60)}."
            )
        if action.dest not in typed:
            if _takes_paths(action):
                value = _each(value, lambda name: _beside(path, name, action.dest == "out"))
            (named if action.option_strings else positional).extend(
                _typed(path, key, action, value)
            )
    return positional, named


def as_toml(options: argparse.Namespace) -> str:
    """The settings that repeat this run, with paths that start from its folder."""

    def from_folder(path: Path) -> str:
        with suppress(ValueError):  # there is no way between two drives
            name = Path(os.path.relpath(path.resolve(), options.out.resolve())).as_posix()
            return _unlike_a_data_set(name, options.out)
        return str(path.resolve())

    again = f"bayesrc {options.command} --settings settings.toml --out ANOTHER_FOLDER"
    return f"# To repeat this run: {again}\n{tomli_w.dumps(_values(options, from_folder))}"


def without_folders(options: argparse.Namespace) -> dict[str, Any]:
    """The settings as results record them. Those get shared, so a file has only its name."""
    return _values(options, lambda path: path.resolve().name)


def input_paths(options: argparse.Namespace) -> list[Path]:
    """The files and folders that the command reads."""
    paths = [options.settings] if options.settings else []
    _values(options, paths.append)
    return paths


def _values(options: argparse.Namespace, shown: Callable[[Path], Any]) -> dict[str, Any]:
    def path_or_name(given: str | Path) -> Any:
        path = os.path.expanduser(given)
        return (
            shown(Path(path)) if os.path.exists(path) and not names_data_set(given) else str(given)
        )

    values = {"command": options.command}
    for key, action in _by_key(options.parser).items():
        value = getattr(options, action.dest, None)
        if key in _NOT_WRITTEN or value is None or value == []:
            continue
        if action.nargs == 0:
            values |= {key: True} if value == action.const else {}
        elif _takes_paths(action):
            values[key] = _each(value, path_or_name)
        else:
            values[key] = value
    return values


def _typed(path: Path, key: str, action: argparse.Action, value: Any) -> list[str]:
    items, flag = value if isinstance(value, list) else [value], "".join(action.option_strings[-1:])
    is_switch = action.nargs == 0 or (action.nargs == "?" and isinstance(value, bool))
    takes_list = action.nargs not in (None, "?", 0) or isinstance(action, argparse._AppendAction)
    if (
        is_switch != isinstance(value, bool)
        or (isinstance(value, list) and not takes_list)
        or any(isinstance(item, dict | list) for item in items)
    ):
        wanted = "true or false" if is_switch else "a list" if takes_list else "text or a number"
        raise InputError(f"{path}: {key} takes {wanted}, not {value!r}.")
    if is_switch:
        return [flag] * value
    if flag and isinstance(action, argparse._AppendAction) and not isinstance(action.nargs, int):
        return [f"{flag}={item}" for item in items]
    # With "=", a value may start with a hyphen.
    return (
        [f"{flag}={items[0]}"]
        if flag and len(items) == 1
        else [*filter(None, [flag]), *map(str, items)]
    )


def _by_key(parser: argparse.ArgumentParser) -> dict[str, argparse.Action]:
    return {
        (action.option_strings or [action.dest])[-1].lstrip("-").replace("-", "_"): action
        for action in parser._actions
    }


def _takes_paths(action: argparse.Action) -> bool:
    return action.type is Path or action.metavar in _NAMES_OF_PATHS


def _beside(settings: Path, name: Any, may_be_new: bool) -> Any:
    """A name that is no file there is left as it is, since it may be a data set's or a task's."""
    if not isinstance(name, str) or (not may_be_new and names_data_set(name, settings.parent)):
        return name
    path = settings.parent / os.path.expanduser(name)
    is_path = os.path.exists(path) or os.path.exists(name) or not name.replace("-", "").isalnum()
    return _unlike_a_data_set(str(path), Path()) if may_be_new or is_path else name


def _unlike_a_data_set(path: str, start: Path) -> str:
    return f"./{path}" if names_data_set(path, start) else path


def _each(value: Any, change: Callable[[Any], Any]) -> Any:
    return [change(item) for item in value] if isinstance(value, list) else change(value)
