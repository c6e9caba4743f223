"""Numbers as a reader would write them."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from bayesrc.errors import listing
from bayesrc.plots.estimates import CI_PROB, Interval
from bayesrc.report.blocks import Cell

MISSING, _UNBROKEN = "–", "\N{NO-BREAK SPACE}"
ABOVE_ZERO = f"P(>{_UNBROKEN}0)"


def number(value: float, decimals: int | None = None) -> str:
    """By default to three significant figures, or two below 0.1. Rounding error counts as zero."""
    value = 0 if abs(value) < 1e-12 else value
    if not math.isfinite(value):
        return MISSING if math.isnan(value) else "∞" if value > 0 else "−∞"
    if decimals is None:
        decimals = _decimals(abs(value), 3) if abs(value) >= 0.1 else _decimals(abs(value), 2)
    text = f"{value:.2g}" if decimals > 6 or abs(value) >= 1e7 else f"{value:,.{decimals}f}"
    return text.replace("-", "−") if text.strip("-0.") else text.lstrip("-")


def ends(interval: Interval) -> tuple[str, str]:
    """The estimate, and "a to b" or nothing, both as precise as the interval's width allows."""
    centre, lower, upper = interval
    if not (math.isfinite(upper - lower) and upper > lower):
        return number(centre), ""
    decimals = _decimals(upper - lower, 2)
    # An end that rounded to zero would hide which side of it the interval lies on.
    nearest = min(abs(lower), abs(upper))
    if 0 < nearest < 0.5 * 10.0**-decimals:
        decimals = min(_decimals(nearest, 1), decimals + 3)
    return number(centre, decimals), f"{number(lower, decimals)} to {number(upper, decimals)}"


def estimate(interval: Interval, unit: str = "", ci_prob: float = CI_PROB) -> str:
    """Such as "0.42 nats (90% interval 0.38 to 0.46)"."""
    centre, span = ends(interval)
    return " ".join(filter(None, [centre, unit, span and f"({ci_prob:.0%} interval {span})"]))


def cell(value: Interval | float | None, decimals: int | None = None) -> Cell:
    """A number in a table, with its interval beside it."""
    if isinstance(value, Interval):
        return Cell(*ends(value), value.centre)
    return Cell(MISSING) if value is None else Cell(number(value, decimals), value=value)


def probability(value: float) -> str:
    """Never rounded to certainty."""
    return "above 0.999" if value > 0.999 else "below 0.001" if value < 0.001 else f"{value:.3f}"


def probability_cell(value: float) -> Cell:
    """A probability in a table."""
    text = probability(value).replace("above ", f">{_UNBROKEN}").replace("below ", f"<{_UNBROKEN}")
    return Cell(MISSING if math.isnan(value) else text)


def share(interval: Interval) -> str:
    """Such as "62% (90% interval 48% to 75%)"."""
    centre, lower, upper = map(percent, interval)
    return f"{centre} ({CI_PROB:.0%} interval {lower} to {upper})"


def percent(value: float) -> str:
    return f"{value:.0%}" if 0.01 <= value <= 0.99 else f"{min(max(value, 0.001), 0.999):.1%}"


def joined(items: Iterable[Any], word: str = "and", most: int = 6) -> str:
    """Such as "a, b and c"."""
    texts = [str(item) for item in items]
    if len(texts) < 2 or len(texts) > most:
        return listing(texts, most)
    return f"{', '.join(texts[:-1])} {word} {texts[-1]}"


def at_level(dims: Sequence[str], level: Sequence[Any]) -> str:
    """Such as " at set_size 3", or nothing."""
    named = ", ".join(f"{dim} {label}" for dim, label in zip(dims, level, strict=True))
    return f" at {named}" if named else ""


def indexed(name: str, level: Sequence[Any]) -> str:
    """Such as "beta[3]", as in the tables of results."""
    return f"{name}[{', '.join(map(str, level))}]" if level else name


def _decimals(size: float, figures: int) -> int:
    return max(0, figures - 1 - math.floor(math.log10(size))) if size else 0
