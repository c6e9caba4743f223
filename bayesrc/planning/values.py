"""Exact action values for arrays of beliefs: what models and agents call."""

from typing import Any

import numpy as np

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.errors import InputError
from bayesrc.planning.backup import solve
from bayesrc.planning.beliefs import mean_rewards
from bayesrc.planning.graph import build_graph
from bayesrc.planning.inputs import checked_alpha, checked_alphas, checked_rewards, whole_numbers
from bayesrc.planning.openings import Game
from bayesrc.planning.size import MOST_BYTES, require_memory, require_search, search_bytes

# A search smaller than this is as quick as looking its result up.
_SMALL_BYTES = 1e5
# Solving a whole game pays off over later calls, unless it is this many times the work asked for.
_MOST_EXTRA_WORK = 100
_BATCH_BYTES = 256e6
# In bytes of graph searched. Solving for this many α takes about as long as building the graph.
_MOST_WORK, _ALPHAS_PER_GRAPH = 1e10, 60


def action_values(
    counts: Any, rewards: Any, alpha: float, depth: Any, available: Any = None, in_play: Any = None
) -> Floats:
    """The exact Q of every arm: its expected total reward over `depth` choices, played optimally.

    Parameters
    ----------
    counts
        How often each arm has given each outcome, with shape (..., arm, outcome).
    rewards
        The value of each outcome.
    alpha
        The prior count of each outcome. Higher means less control.
    depth
        The choices to plan over, this one included: one number, or one for each belief.
    available
        The arms on offer now, with shape (..., arm). The others may be chosen later in the plan.
    in_play
        The arms that belong to the game, with shape (..., arm). The others never enter the plan.

    Returns
    -------
    ndarray
        Shape (..., arm), with NaN for an arm that is not available or not in play.
    """
    alphas = [checked_alpha(alpha)]
    return action_value_table(counts, rewards, alphas, depth, available, in_play)[..., 0]


def action_value_table(
    counts: Any, rewards: Any, alphas: Any, depth: Any, available: Any = None, in_play: Any = None
) -> Floats:
    """`action_values` at each of several values of α, which make a new last axis.

    The costly part, the first choices of a game that is planned to its end, is solved once for
    each game and grid. It is kept in memory and on disk, so call this for one subject at a time or
    for all, as suits, and from any thread.
    """
    rewards, alphas = checked_rewards(rewards), checked_alphas(alphas)
    counts = whole_numbers("counts", counts, least=0)
    if counts.ndim < 2 or not counts.shape[-2] or counts.shape[-1] != len(rewards):
        raise InputError(
            f"counts must have the shape (..., arm, outcome), with {len(rewards)} outcomes as in "
            f"rewards, not {counts.shape}."
        )
    shape = counts.shape[:-1]
    require_memory(
        8.0 * np.prod(shape) * len(alphas), "The table of values", "Pass fewer beliefs at a time."
    )
    depth = _broadcast("depth", whole_numbers("depth", depth, least=1), shape[:-1]).ravel()
    available = _mask("available", available, shape)
    in_play = _mask("in_play", in_play, shape)
    counts = counts.reshape(-1, *counts.shape[-2:])

    # Put tried arms first, then as many untried ones as the game has time for.
    pulls = counts.sum(axis=2) * in_play
    order = np.argsort(np.where(in_play, pulls == 0, 2), axis=1, kind="stable")
    widths = np.minimum(in_play.sum(axis=1), pulls.sum(axis=1) + depth)
    q = np.empty((*pulls.shape, len(alphas)))
    for width in np.unique(widths[widths > 0]).tolist():
        (rows,) = np.nonzero(widths == width)
        narrow = counts[rows[:, None], order[rows, :width]]
        places = np.minimum(np.argsort(order[rows], axis=1), width - 1)
        values = _plan(narrow, depth[rows], rewards, alphas)
        q[rows] = values[np.arange(len(rows))[:, None], places]
    q[~(available & in_play)] = np.nan
    return q.reshape(*shape, len(alphas))


def _broadcast(name: str, values: Any, shape: tuple[int, ...]) -> Any:
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise InputError(
            f"{name} has the shape {np.shape(values)}, but these counts need {shape}."
        ) from None


def _mask(name: str, mask: Any, shape: tuple[int, ...]) -> Bools:
    array = np.asarray(True if mask is None else mask)
    if array.dtype != bool:
        raise InputError(f"{name} must be True or False for each arm, not of type {array.dtype}.")
    return _broadcast(name, array, shape).reshape(-1, shape[-1])


def _plan(counts: Ints, depth: Ints, rewards: Floats, alphas: Floats) -> Floats:
    """Take each belief by its cheapest route: closed form, the game's openings, or a search."""
    _, n_arms, n_outcomes = counts.shape
    sizes = _search_sizes(counts, depth)
    q = np.empty((len(counts), n_arms, len(alphas)))
    pending = depth > 1
    q[~pending] = mean_rewards(counts[~pending], rewards, alphas)

    pulls = counts.sum(axis=(1, 2))
    horizons = pulls + depth
    for horizon in np.unique(horizons[sizes > _SMALL_BYTES]).tolist():
        if (whole := search_bytes(n_arms, n_arms, n_outcomes, horizon)) > MOST_BYTES:
            continue
        game = Game(n_arms, tuple(rewards.tolist()), horizon, tuple(alphas.tolist()))
        opening = (horizons == horizon) & (pulls < game.n_openings)
        if whole <= _MOST_EXTRA_WORK * sizes[opening].sum():
            q[opening], pending[opening] = game.look_up(counts[opening]), False
        # Searches within one game overlap, and together are no larger than it.
        if (rest := pending & (horizons == horizon)).any():
            sizes[rest] *= min(1, whole / sizes[rest].sum())

    (rows,) = np.nonzero(pending)
    if sizes[rows].sum() * (1 + len(alphas) / _ALPHAS_PER_GRAPH) > _MOST_WORK:
        raise InputError(
            f"Planning up to {depth.max()} choices ahead from each of {len(rows):,} beliefs would "
            "take too long. Give a smaller depth."
        )
    rows = rows[np.argsort(horizons[rows], kind="stable")]
    batches = np.cumsum(sizes[rows]) // _BATCH_BYTES
    for batch in np.unique(batches):
        together = rows[batches == batch]
        q[together] = _search(counts[together], depth[together], rewards, alphas)
    return q


def _search_sizes(counts: Ints, depth: Ints) -> Floats:
    _, n_arms, n_outcomes = counts.shape
    n_untried = n_arms - counts.any(axis=2).sum(axis=1)
    cases, case = np.unique(depth.astype(np.int64) * (n_arms + 1) + n_untried, return_inverse=True)
    pairs = [divmod(code, n_arms + 1) for code in cases.tolist()]
    sizes = [require_search(n_arms, untried, n_outcomes, ahead) for ahead, untried in pairs]
    return np.array(sizes)[case]


def _search(counts: Ints, depth: Ints, rewards: Floats, alphas: Floats) -> Floats:
    graph, positions, places = build_graph(counts, depth)
    layer, n_kept = depth.max() - depth, np.zeros(len(graph.layers), int)
    np.maximum.at(n_kept, layer, positions + 1)
    q = np.concatenate(solve(graph.kinds.rows, graph.layers, n_kept.tolist(), rewards, alphas))
    return q[((np.cumsum(n_kept) - n_kept)[layer] + positions)[:, None], places]
