"""The Q of a game's first choices, solved once for everyone who plays it.

An opening belief needs a search of most of the game, but there are few of them. Later beliefs are
too many to keep, and each needs only a short search.
"""

import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files

import numpy as np

from bayesrc.arrays import Floats, Ints
from bayesrc.planning.backup import solve
from bayesrc.planning.graph import canonical, game_graph, new_game_graph
from bayesrc.planning.rows import RowIndex
from bayesrc.planning.size import belief_counts
from bayesrc.planning.store import stored

_MOST_ROWS = 100_000
_MOST_TABLE_BYTES = 100e6
# Subjects run on threads. The first solves the game while the others wait for it.
_solving = threading.Lock()


@dataclass(frozen=True)
class Game:
    """A game of at least two choices, and the values of α at which to solve it."""

    n_arms: int
    rewards: tuple[float, ...]
    horizon: int
    alphas: tuple[float, ...]

    @property
    def n_openings(self) -> int:
        """A belief is an opening if it has fewer pulls than this."""
        return _count_openings(self.n_arms, len(self.rewards), self.horizon, len(self.alphas))

    def look_up(self, counts: Ints) -> Floats:
        """Q by belief, arm and α, for opening beliefs that plan to the end of the game."""
        with _solving:
            kinds, index = _opening_index(self.n_arms, len(self.rewards), self.n_openings)
            table = _at_one_alpha(self) if len(self.alphas) == 1 else _on_grid(self)
        beliefs, places = canonical(kinds.find(counts))
        return table[index.find(beliefs)[:, None], places]


def forget_tables() -> None:
    """Free the graphs and tables held in memory. Those on disk stay."""
    for held in game_graph, _opening_index, _at_one_alpha, _on_grid:
        held.cache_clear()


@lru_cache
def _count_openings(n_arms: int, n_outcomes: int, horizon: int, n_alphas: int) -> int:
    rows = n_arms * np.cumsum(belief_counts(n_arms, n_outcomes, horizon - 2))
    return int((rows <= min(_MOST_ROWS, _MOST_TABLE_BYTES / (8 * n_alphas))).sum())


@lru_cache(maxsize=16)
def _opening_index(n_arms: int, n_outcomes: int, n_openings: int) -> tuple[RowIndex, RowIndex]:
    # A shorter game numbers its kinds and beliefs as the first layers of a longer one do.
    graph, index = new_game_graph(n_arms, n_outcomes, n_openings + 1), RowIndex(n_arms)
    for layer in graph.layers:
        index.add(layer.beliefs)
    return graph.kinds, index


def _solve_openings(game: Game) -> Floats:
    graph = game_graph(game.n_arms, len(game.rewards), game.horizon)
    n_kept = [len(layer.beliefs) * (n < game.n_openings) for n, layer in enumerate(graph.layers)]
    q = solve(graph.kinds.rows, graph.layers, n_kept, np.array(game.rewards), np.array(game.alphas))
    return np.concatenate(q)


_at_one_alpha = lru_cache(maxsize=256)(_solve_openings)


@lru_cache(maxsize=8)
def _on_grid(game: Game) -> Floats:
    _, index = _opening_index(game.n_arms, len(game.rewards), game.n_openings)
    shape = len(index.rows), game.n_arms, len(game.alphas)
    return stored(repr(game).encode() + _solver_source(), shape, lambda: _solve_openings(game))


@cache
def _solver_source() -> bytes:
    """Part of the key, so that a table never outlives the code that made it."""
    folder = files("bayesrc.planning")
    modules = "backup", "beliefs", "graph", "lanes", "openings", "rows"
    return b"".join(folder.joinpath(f"{module}.py").read_bytes() for module in modules)
