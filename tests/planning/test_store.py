"""A game's table is solved once, and a bad copy on disk is never believed."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bayesrc.planning import action_value_table, cache_folder, forget_tables, openings, store

ALPHAS = np.geomspace(0.001, 100, 65)


@pytest.fixture
def solves(monkeypatch):
    calls, solve = [], openings.solve
    monkeypatch.setattr(openings, "solve", lambda *given: calls.append(1) or solve(*given))
    forget_tables()
    return calls


def table(subject=0, rewards=range(6), alphas=ALPHAS):
    counts = np.zeros((2, 4, 6), int)
    counts[1, subject % 4, subject] = 1
    return action_value_table(counts, rewards, alphas, [6, 5])


def test_subjects_and_runs_share_one_solve(solves):
    with ThreadPoolExecutor(4) as pool:
        first = list(pool.map(table, range(6)))
    forget_tables()
    np.testing.assert_array_equal([table(subject) for subject in range(6)], first)
    assert len(solves) == 1
    assert [path.suffix for path in cache_folder().iterdir()] == [".table"]


def test_other_games_and_grids_have_their_own_tables(solves):
    first = table()
    np.testing.assert_allclose(table(rewards=range(0, 12, 2)), 2 * first)
    np.testing.assert_allclose(table(alphas=ALPHAS[::-1]), first[..., ::-1])
    assert len(solves) == 3


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:6] + bytes([data[6] ^ 1]) + data[7:],
    ],
    ids=["empty", "cut short", "one bit"],
)
def test_a_damaged_file_is_replaced(solves, damage):
    first = table()
    (path,) = cache_folder().iterdir()
    path.write_bytes(damage(path.read_bytes()))
    for _ in range(2):
        forget_tables()
        np.testing.assert_array_equal(table(), first)
    assert len(solves) == 2


def test_a_failed_write_leaves_nothing_behind(solves, monkeypatch):
    def full_disk(path, table):
        assert not path.exists()
        raise OSError("No space left on device")

    monkeypatch.setattr(store, "_checksum", full_disk)
    assert np.isfinite(table()).all()
    assert list(cache_folder().iterdir()) == []


def test_a_cache_that_cannot_be_made_is_done_without(solves):
    cache_folder().parent.write_text("a file, not a folder")
    assert np.isfinite(table()).all()


def test_the_oldest_table_makes_room(solves, monkeypatch):
    table()
    (old,) = cache_folder().iterdir()
    os.utime(old, (0, 0))
    monkeypatch.setattr(store, "MOST_STORED_BYTES", 1.5 * old.stat().st_size)
    table(alphas=2 * ALPHAS)
    (kept,) = cache_folder().iterdir()
    assert kept != old
