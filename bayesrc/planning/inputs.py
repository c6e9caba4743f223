"""Checks on what callers pass to the planners."""

from typing import Any

import numpy as np

from bayesrc.arrays import Floats, Ints
from bayesrc.errors import InputError, listing

# Beyond these, a count is lost in rounding beside α, or α beside a count.
LEAST_ALPHA, MOST_ALPHA = 1e-12, 1e12


def numbers(name: str, values: Any) -> Floats:
    """An array of floats. A range or any other sequence will do."""
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers, not {values!r}.") from error


def one_number(name: str, value: Any) -> float:
    """A float, where a list would be a mistake."""
    if (array := numbers(name, value)).ndim:
        raise InputError(f"{name} must be one number, not {value!r}.")
    return float(array)


def positive(name: str, value: Any) -> float:
    """One finite number above zero."""
    if not 0 < (number := one_number(name, value)) < np.inf:
        raise InputError(f"{name} must be a positive, finite number, not {value!r}.")
    return number


def number_list(name: str, values: Any) -> Floats:
    """One or more numbers, as a vector."""
    array = np.atleast_1d(numbers(name, values))
    if array.ndim > 1 or not array.size:
        raise InputError(f"{name} must be a number or a list of numbers, not {values!r}.")
    return array


def checked_alphas(alphas: Any, name: str = "alpha") -> Floats:
    """One or more prior counts, as a vector."""
    array = number_list(name, alphas)
    if (faulty := ~((array >= LEAST_ALPHA) & (array <= MOST_ALPHA))).any():
        raise InputError(
            f"{name} must lie between {LEAST_ALPHA:g} and {MOST_ALPHA:g}, "
            f"not {listing(array[faulty])}."
        )
    return array


def checked_alpha(alpha: Any, name: str = "alpha") -> float:
    """One prior count."""
    return float(checked_alphas(one_number(name, alpha), name)[0])


def checked_rewards(rewards: Any) -> Floats:
    """The values that a reward can take, in the caller's order."""
    array = number_list("rewards", rewards)
    if len(array) < 2 or len(np.unique(array)) < len(array) or not np.isfinite(array).all():
        raise InputError(
            "rewards must list the values that a reward can take: at least two, finite, and "
            f"each once. Got {listing(array)}."
        )
    return array


def whole_numbers(name: str, values: Any, least: int) -> Ints:
    """An array of 32-bit integers. Floats pass if they are whole."""
    is_integer = isinstance(values, np.ndarray) and values.dtype.kind in "iu"
    array = values if is_integer else numbers(name, values)
    valid = (array >= least) & (array <= np.int32(2**30))
    if not is_integer:
        valid &= array == np.floor(array)
    if not valid.all():
        raise InputError(
            f"{name} must be whole numbers from {least} to 2^30, "
            f"not {listing(np.unique(array[~valid]))}."
        )
    return array.astype(np.int32, copy=False)


def require_option(name: str, value: object, options: tuple[str, ...]) -> None:
    """Refuse anything but one of the options."""
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be one of {listing(map(repr, options))}, not {value!r}.")


def outcome_of(reward: Any, rewards: Floats) -> int:
    """Where a reward stands among the possible ones."""
    distance = abs(rewards - one_number("A reward", reward))
    if not distance.min() <= 1e-9 * np.ptp(rewards):
        raise InputError(f"{reward} is not one of the rewards ({listing(rewards)}).")
    return int(distance.argmin())


def checked_beta(beta: Any) -> float:
    """An inverse temperature."""
    if not (number := one_number("beta", beta)) >= 0:
        raise InputError(f"beta must be between 0 and infinity, not {beta!r}.")
    return number
