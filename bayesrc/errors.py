"""What bayesrc raises and warns with, and how its messages list things."""

import warnings
from collections.abc import Iterable
from pathlib import Path


class InputError(ValueError):
    """The data or the options cannot be used as given. The message names the remedy."""


class ModelError(InputError):
    """A model's definition, or the values given for its parameters, cannot be used."""


class ResultWarning(UserWarning):
    """A result was computed, but part of it is missing or should not be trusted."""


def warn(message: str) -> None:
    """Issue a `ResultWarning` that points at the caller's line, outside this package."""
    warnings.warn(message, ResultWarning, skip_file_prefixes=(str(Path(__file__).parent),))


def listing(items: Iterable[object], most: int = 10) -> str:
    """Join items for a message, counting those past the first `most`."""
    texts = [str(item) for item in items]
    shown = ", ".join(texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(number: int, noun: str) -> str:
    """Write "1 subject" or "2 subjects"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def require_count(name: str, value: object, least: int = 1) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if not hasattr(value, "__index__") or isinstance(value, bool) or value.__index__() < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def require_probability(name: str, value: float) -> None:
    """Refuse anything but a number strictly between 0 and 1."""
    if not 0 < value < 1:
        raise InputError(f"{name} must lie between 0 and 1, not {value}.")
