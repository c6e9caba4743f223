"""How large a search would be, counted without making it."""

from functools import lru_cache

import numpy as np

from bayesrc.arrays import Floats
from bayesrc.errors import InputError, counted

MOST_BYTES = 2e9
MOST_DEPTH = 1000
# Values of α solved together. Eight fill a cache line.
LANES = 8
# Counts stop growing here, far beyond any limit, so that their products stay finite.
_COUNTLESS = 1e100
# A search that can tell more untried arms apart than this is refused in any case.
_MOST_UNTRIED = 32


def tallies(n_cells: int, most_pulls: int) -> Floats:
    """The number of ways to spread 0, 1, ... pulls over cells."""
    ways = [1.0]
    for pulls in range(1, most_pulls + 1):
        ways.append(min(ways[-1] * (n_cells + pulls - 1) / pulls, _COUNTLESS))
    return np.array(ways)


def belief_counts(n_untried: int, n_outcomes: int, most_pulls: int, n_tried: int = 0) -> Floats:
    """The number of beliefs after 0, 1, ... more pulls, where untried arms are interchangeable.

    Exact when no arm has been tried, and otherwise an upper bound.
    """

    def product(first: Floats, second: Floats) -> Floats:
        return np.minimum(np.convolve(first, second)[: most_pulls + 1], _COUNTLESS)

    # Pólya's recurrence for multisets, on generating functions in the number of pulls.
    one_arm, multisets = tallies(n_outcomes, most_pulls), [tallies(0, most_pulls)]
    for n_arms in range(1, min(n_untried, most_pulls, _MOST_UNTRIED) + 1):
        total = np.zeros(most_pulls + 1)
        for n_alike in range(1, n_arms + 1):
            alike = np.zeros(most_pulls + 1)
            alike[::n_alike] = one_arm[: most_pulls // n_alike + 1]
            total += product(alike, multisets[n_arms - n_alike])
        multisets.append(total / n_arms)
    return product(multisets[-1], tallies(n_tried * n_outcomes, most_pulls)).round()


@lru_cache(maxsize=4096)
def search_bytes(n_arms: int, n_untried: int, n_outcomes: int, depth: int) -> float:
    """About how much memory an exact search from one belief needs."""
    if depth > MOST_DEPTH:
        return np.inf
    layers = belief_counts(n_untried, n_outcomes, max(depth - 2, 0), n_arms - n_untried)
    index, values, arms = 8 * n_arms + 16, 8 * LANES, 8 * n_outcomes / n_arms
    successors = 4 * n_arms * n_outcomes
    return float(layers.sum() * (index + values + arms) + layers[:-1].sum() * successors)


def require_search(n_arms: int, n_untried: int, n_outcomes: int, depth: int) -> float:
    """`search_bytes`, or a refusal that names the greatest depth that would do."""
    needed = search_bytes(n_arms, n_untried, n_outcomes, depth)
    if needed > MOST_BYTES:
        deepest = 1
        while search_bytes(n_arms, n_untried, n_outcomes, deepest + 1) <= MOST_BYTES:
            deepest += 1
        require_memory(
            needed,
            f"Planning {depth:,} choices ahead with {counted(n_outcomes, 'outcome')}",
            f"Plan at most {deepest} ahead, or use fewer outcomes.",
        )
    return needed


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse work that needs more than `MOST_BYTES`."""
    if n_bytes > MOST_BYTES:
        needed, limit = n_bytes / 1e9, MOST_BYTES / 1e9
        reason = f": it needs about {needed:,.1f} GB, and the limit is {limit:g} GB"
        raise InputError(f"{what} is too large{reason if n_bytes < 1e15 else ''}. {remedy}")
