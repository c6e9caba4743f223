"""Time exact planning on one core: a table over 65 values of α, against 65 separate solves.

    uv run python analyses/benchmarks/planning.py

Both sides use compiled code and a graph of beliefs that is already built, give the Q of a game's
first choice, and must agree. The table's time includes writing it to an empty cache. Then come the
tables that a fit needs, for one subject's choices in each of several tasks.
"""

import os
import tempfile
import time

if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import numpy as np

from bayesrc.planning import action_value_table, action_values, cache_folder, forget_tables

ALPHAS = np.geomspace(0.001, 100, 65)


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


def start_afresh():
    forget_tables()
    for path in cache_folder().glob("*.table"):
        path.unlink()


def table_against_solves(n_arms, n_outcomes, horizon):
    counts, rewards = np.zeros((n_arms, n_outcomes), int), range(n_outcomes)

    def separately():
        return [action_values(counts, rewards, alpha, horizon) for alpha in ALPHAS]

    times = []
    for _ in range(3):
        start_afresh()
        _, first = timed(action_values, counts, rewards, 0.123, horizon)
        solves, apart = timed(separately)
        table, together = timed(action_value_table, counts, rewards, ALPHAS, horizon)
        forget_tables()
        _, from_disk = timed(action_value_table, counts, rewards, ALPHAS, horizon)
        np.testing.assert_allclose(table.T, solves, rtol=1e-12)
        times.append((first, apart, together, from_disk))
    first, apart, together, from_disk = np.median(times, axis=0)
    print(
        f"{n_arms} arms, {n_outcomes} outcomes, {horizon} choices: graph and one solve "
        f"{first:.2f} s, 65 solves {apart:.2f} s, table {together:.2f} s "
        f"(ratio {together / apart:.2f}), from disk {from_disk:.2f} s"
    )


def one_subject(n_arms, n_outcomes, horizon, games, depth):
    def beliefs(seed):
        cell = np.random.default_rng(seed).integers(n_arms * n_outcomes, size=(games, horizon))
        pulls = np.eye(n_arms * n_outcomes, dtype=int)[cell]
        counts = (pulls.cumsum(axis=1) - pulls).reshape(games, horizon, n_arms, n_outcomes)
        return counts, range(n_outcomes), ALPHAS, np.minimum(horizon - np.arange(horizon), depth)

    start_afresh()
    first, *later = (timed(action_value_table, *beliefs(seed))[1] for seed in range(6))
    print(
        f"{games} games of {horizon} choices, {n_arms} arms, {n_outcomes} outcomes, depth {depth}: "
        f"first subject {first:.3f} s, each later one {np.median(later):.3f} s"
    )


def main():
    with tempfile.TemporaryDirectory() as os.environ["BAYESRC_CACHE"]:
        # Compile everything first.
        action_value_table(np.zeros((2, 2)), [0, 1], ALPHAS, 4)
        table_against_solves(8, 10, 8)
        table_against_solves(2, 11, 10)
        one_subject(8, 10, 8, games=60, depth=8)
        one_subject(2, 11, 10, games=20, depth=10)
        one_subject(2, 2, 200, games=12, depth=1)
        one_subject(2, 2, 200, games=12, depth=2)


if __name__ == "__main__":
    main()
