"""Exact planning and sparse sampling, against plain recursion and enumeration."""

import subprocess
import sys
import tracemalloc
from functools import cache
from itertools import product

import numpy as np
import pytest

from bayesrc.errors import InputError
from bayesrc.planning import (
    BeliefBandit,
    BeliefMDP,
    SparseSampling,
    action_value_table,
    action_values,
    values,
)


def recursion(transitions, counts, state, rewards, alpha, depth):
    """Bellman's equation as written, using no symmetry. Counts are (state, action, outcome)."""

    @cache
    def q(seen, state, depth):
        result = []
        for action in range(counts.shape[1]):
            weights = counts[state, action] + alpha
            weights += [seen.count((state, action, outcome)) for outcome in range(len(rewards))]
            total = 0.0
            for outcome, chance in enumerate(weights / weights.sum()):
                total += chance * rewards[outcome]
                after = tuple(sorted([*seen, (state, action, outcome)]))
                for arrival, move in enumerate(transitions[state, action] if depth > 1 else []):
                    total += chance * move * max(q(after, arrival, depth - 1))
            result.append(total)
        return result

    return q((), state, depth)


def bandit_recursion(counts, rewards, alpha, depth):
    return recursion(np.ones((1, len(counts), 1)), counts[None], 0, rewards, float(alpha), depth)


def random_beliefs(rng, pulls, n_arms, n_outcomes):
    cells = np.full(n_arms * n_outcomes, 1 / (n_arms * n_outcomes))
    return rng.multinomial(pulls, cells).reshape(-1, n_arms, n_outcomes)


@pytest.mark.parametrize("seed", range(20))
def test_batches_equal_recursion(seed):
    rng = np.random.default_rng(seed)
    n_arms, n_outcomes = rng.integers(1, 5), rng.integers(2, 4)
    rewards, alpha = rng.normal(0, 5, n_outcomes), 10 ** rng.uniform(-3, 2)
    counts = random_beliefs(rng, rng.choice([0, 1, 2, 3, 200], 8), n_arms, n_outcomes)
    depth = rng.integers(1, 5, 8)
    available, in_play = rng.random((2, 8, n_arms)) < 0.8
    expected = np.full((8, n_arms), np.nan)
    for row, arms in enumerate(in_play):
        expected[row, arms] = bandit_recursion(counts[row, arms], rewards, alpha, depth[row])
    expected[~available] = np.nan
    found = action_values(counts, rewards, alpha, depth, available, in_play)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("n_alphas", [2, 8, 19])
def test_every_lane_of_a_table_equals_recursion(n_alphas):
    counts = random_beliefs(np.random.default_rng(0), [0, 2, 5, 150], 2, 3)
    rewards, alphas, depth = [4, -1, 2.5], np.geomspace(1e-3, 100, n_alphas), [4, 3, 1, 2]
    expected = [
        np.transpose([bandit_recursion(one, rewards, alpha, ahead) for alpha in alphas])
        for one, ahead in zip(counts, depth, strict=True)
    ]
    table = action_value_table(counts, rewards, alphas, depth)
    np.testing.assert_allclose(table, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize(("n_arms", "n_outcomes", "horizon"), [(8, 10, 8), (2, 11, 8), (2, 2, 50)])
def test_stored_openings_and_small_batches_equal_one_search(
    n_arms, n_outcomes, horizon, monkeypatch
):
    pulls = np.tile(np.arange(horizon), 3)
    counts = random_beliefs(np.random.default_rng(0), pulls, n_arms, n_outcomes)
    problem = counts, np.arange(n_outcomes)[::-1] ** 2, [0.05, 2], horizon - pulls
    with monkeypatch.context() as patch:
        patch.setattr(values, "_SMALL_BYTES", np.inf)
        patch.setattr(values, "_BATCH_BYTES", 1e30)
        searched = action_value_table(*problem)
    monkeypatch.setattr(values, "_BATCH_BYTES", 1e4)
    np.testing.assert_allclose(action_value_table(*problem), searched, rtol=1e-13)


def test_batches_keep_their_shape():
    assert action_values(np.zeros((0, 2, 3)), [0, 1, 2], 1, 4).shape == (0, 2)
    assert action_value_table(np.zeros((4, 5, 2, 3)), [0, 1, 2], [1], 2).shape == (4, 5, 2, 1)
    small = np.full((2, 2), 200, np.uint8)
    np.testing.assert_allclose(action_values(small, [0, 1], 1, 1), 0.5)


def test_arms_beyond_the_horizon_change_nothing():
    many, few = BeliefBandit(n_arms=5000, horizon=5), BeliefBandit(n_arms=5, horizon=5)
    assert many.value(0.1) == pytest.approx(few.value(0.1), abs=1e-12)


def test_values_keep_the_users_labels():
    q = BeliefBandit(3, [0, 0.1, 0.3], 4).q_values(1, {"left": [0.1 + 0.2], "right": [0]})
    assert q.arm.values.tolist() == ["left", "right", "2"]
    assert q.sel(arm="left") > q.sel(arm="2") > q.sel(arm="right")


@pytest.mark.parametrize("seed", range(8))
def test_worlds_equal_recursion(seed):
    rng = np.random.default_rng(seed)
    n_states, alpha, rewards = rng.integers(1, 4), 10 ** rng.uniform(-2, 1), [3, -1]
    transitions = rng.dirichlet(np.ones(n_states), (n_states, 2))
    transitions[0, 0] = np.eye(n_states)[-1]
    counts, states = np.zeros((n_states, 2, 2)), list("abc"[:n_states])
    counts[-1, 1, 0] = 1
    world = BeliefMDP(transitions, rewards, 5, states, ["stay", "go"])
    q = world.q_values(alpha, "a", [(states[-1], "go", 3)]).sel(action=["stay", "go"])
    np.testing.assert_allclose(q, recursion(transitions, counts, 0, rewards, alpha, 4), atol=1e-12)


@pytest.mark.parametrize("variant", ["literal", "mean_reward"])
def test_sparse_sampling_of_a_world_converges(variant):
    world = BeliefMDP([[[0.9, 0.1], [0.2, 0.8]], [[1, 0], [0.3, 0.7]]], [0, 1], horizon=8)
    history = [(0, 0, 1), (0, 0, 0), (0, 1, 0), (1, 0, 1), (1, 0, 1)]
    estimates = world.q_values(0.3, 0, history, SparseSampling(k=60, runs=20, variant=variant))
    np.testing.assert_allclose(estimates.mean("run"), world.q_values(0.3, 0, history), atol=0.06)


@pytest.mark.parametrize(("merge", "n_searched"), [(True, 2), (False, 3)])
def test_literal_bias_equals_enumeration(merge, n_searched):
    # Without control every reward is a coin toss, and the last choice takes the best average of 2.
    tosses = np.array(list(product([0, 1], repeat=2 * n_searched))).reshape(-1, n_searched, 2)
    expected = 0.5 + tosses.mean(axis=2).max(axis=1).mean()
    sampling = SparseSampling(runs=20000, variant="literal", merge_untried=merge)
    estimates = BeliefBandit(3, [0, 1], 2).q_values(1e12, sampling=sampling)
    assert estimates.mean().item() == pytest.approx(expected, abs=0.01)


def test_sparse_sampling_follows_its_seed():
    def estimate(seed):
        return BeliefBandit(horizon=3).q_values(1, sampling=SparseSampling(runs=5, seed=seed))

    assert estimate(1).equals(estimate(1))
    assert not estimate(1).equals(estimate(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: BeliefBandit(horizon=10).value(1), "at most 9 ahead"),
        (lambda: BeliefBandit(horizon=10).greedy_value(1), "too large"),
        (lambda: BeliefBandit(500, horizon=900).value(1), "too large"),
        (lambda: BeliefBandit(2, [0, 1], 10**8).value(1), "too large"),
        (lambda: BeliefMDP(np.full((4, 3, 4), 0.25), range(5), 9).value(1, 0), "too large"),
        (lambda: BeliefMDP([[[1]]], [0, 1], 10**8).value(1, 0), "too large"),
        (lambda: BeliefBandit(horizon=12).q_values(1, sampling=SparseSampling()), "too large"),
        (lambda: action_value_table(np.ones((9000, 2, 2)), [0, 1], np.ones(20000), 1), "too large"),
    ],
)
def test_large_problems_are_refused_before_memory_is_spent(call, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            call()
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: BeliefBandit(n_arms=0), "n_arms"),
        (lambda: BeliefBandit(rewards=[1, 1]), "each once"),
        (lambda: BeliefBandit(rewards=["low", "high"]), "rewards must be numbers"),
        (lambda: BeliefBandit(visible="new"), "visible"),
        (lambda: BeliefBandit().value(0), "alpha must lie between"),
        (lambda: BeliefBandit().value(np.nan), "alpha must lie between"),
        (lambda: BeliefBandit().value([1, 2]), "one number"),
        (lambda: BeliefBandit().q_values(1, [[10]]), "not one of the rewards"),
        (lambda: BeliefBandit().q_values(1, [3, 4]), "a list of rewards for each arm"),
        (lambda: BeliefBandit().q_values(1, 3), "a list of rewards for each arm"),
        (lambda: BeliefBandit().q_values(1, [[3] * 8]), "no choice"),
        (lambda: BeliefBandit().q_values(1, depth=0), "depth"),
        (lambda: BeliefBandit().q_values(1, sampling="literal"), "SparseSampling"),
        (lambda: BeliefBandit().exploration(1, []), "a tried arm"),
        (lambda: SparseSampling(variant="exact"), "variant"),
        (lambda: action_values([[0.5, 1]], [0, 1], 1, 1), "counts must be whole"),
        (lambda: action_values([[0, 1]], [0, 1, 2], 1, 1), "3 outcomes"),
        (lambda: action_values([[0, 1]], [0, 1], 1, [1, 2]), "depth has the shape"),
        (lambda: action_values([[0, 1]], [0, 1], 1, 1, available=[0]), "True or False"),
        (lambda: BeliefMDP([[[0.5]]], [0, 1], 2), "sum to 1"),
        (lambda: BeliefMDP([[[1]]], [0, 1], 2).value(1, "home"), "no state 'home'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_planning_imports_no_pymc():
    check = "import sys, bayesrc.planning; assert not {'pymc', 'pytensor'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
