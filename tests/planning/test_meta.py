"""The meta-level MDP, against dynamic programming on a plain grid that knows of no bound."""

from functools import cache

import numpy as np
import pytest
from scipy.signal import fftconvolve
from scipy.stats import norm

from bayesrc.errors import InputError
from bayesrc.planning import MetaMDP

POLICIES = "optimal", "blinkered", "myopic"


def random_problem(seed, n_actions=2):
    rng = np.random.default_rng(seed)
    precision, sample_precision = 10 ** rng.uniform(-0.3, 0.5, (2, n_actions))
    return MetaMDP(
        rng.normal(0, 0.3, n_actions).round(2), precision, sample_precision, rng.uniform(0.03, 0.1)
    )


def step(precision, sample_precision):
    return np.sqrt(1 / precision - 1 / (precision + sample_precision))


def on_a_grid(problem, allowed):
    """The optimal net value, and how many simulations of each action some gap would justify."""
    gaps, justified = np.linspace(-12, 12, 9601), [0, 0]
    stop = np.maximum(gaps, 0)

    @cache
    def value(*done):
        go_on = np.full((2, len(gaps)), -np.inf)
        for action in np.flatnonzero(np.less(done, allowed)):
            gained = problem.sample_precision[action]
            spread = step(problem.precision[action] + done[action] * gained, gained)
            kernel = norm.pdf(gaps, 0, spread)
            after = value(*(np.eye(2, dtype=int)[action] + done).tolist())
            go_on[action] = fftconvolve(after, kernel / kernel.sum(), "same") - problem.cost
        # Far from a tie, nothing is gained and the convolution runs off the grid.
        go_on[:, abs(gaps) > 5] = -np.inf
        for action in range(2):
            if (go_on[action] > np.maximum(go_on[1 - action], stop) + 1e-9).any():
                justified[action] = max(justified[action], done[action] + 1)
        return np.maximum(go_on.max(axis=0), stop)

    return np.interp(problem.mean[0] - problem.mean[1], gaps, value(0, 0) - stop), justified


@pytest.mark.parametrize("seed", range(8))
def test_allowing_more_than_the_bound_changes_nothing(seed):
    problem = random_problem(seed)
    bound = problem.effort_bound().to_numpy()
    value, justified = on_a_grid(problem, bound + 3)
    assert justified == bound.tolist()
    assert problem.evaluate("optimal").net_value == pytest.approx(value, abs=2e-5)

    for action in range(2):
        precision = np.where(np.arange(2) == action, problem.precision, np.inf)
        alone = MetaMDP(problem.mean, precision, problem.sample_precision, problem.cost)
        value, justified = on_a_grid(alone, (bound + 3) * np.isfinite(precision))
        assert justified[action] == bound[action]
        assert alone.evaluate("blinkered").net_value == pytest.approx(value, abs=2e-5)


@pytest.mark.parametrize("seed", range(10))
def test_tied_means_reach_the_bound_and_no_further(seed):
    problem = random_problem(seed, n_actions=5)
    gained, bound = problem.sample_precision, problem.effort_bound().to_numpy()
    assert (norm.pdf(0) * step(problem.precision + bound * gained, gained) <= problem.cost).all()
    for policy in "myopic", "blinkered":
        done = np.zeros(5, int)
        while True:
            tied = MetaMDP(np.zeros(5), problem.precision + done * gained, gained, problem.cost)
            if (action := tied.next_simulation(policy)) is None:
                break
            done[action] += 1
        assert done.tolist() == bound.tolist()
        assert (tied.voc() <= 0).all()


@pytest.mark.parametrize("seed", range(30))
def test_the_optimal_policy_is_best(seed):
    problem = random_problem(seed)
    optimal, blinkered, myopic = (problem.evaluate(policy) for policy in POLICIES)
    assert optimal.net_value >= max(blinkered.net_value, myopic.net_value) - 2e-4
    assert myopic.net_value >= max(problem.voc().max(), 0) - 1e-12
    # No policy can spend more than perfect information is worth (Hay et al., 2012).
    spread = np.sqrt((1 / problem.precision).sum())
    z = np.ptp(problem.mean) / spread
    assert problem.cost * optimal.effort <= spread * (norm.pdf(z) - z * norm.sf(z))


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("seed", range(4))
def test_simulation_agrees_with_evaluation(seed, policy):
    problem = random_problem(seed)
    runs, exact = problem.simulate(policy, 20000, seed), problem.evaluate(policy)
    for name in "net_value", "effort":
        assert abs(runs[name].mean() - exact[name]) <= 4 * runs[name].std() / np.sqrt(20000)


def test_voc_of_a_batch_equals_quadrature():
    problem = MetaMDP({"a": 0.4, "b": 0, "c": -1}, {"c": np.inf, "b": 2, "a": 1}, 0.5, 0.01)
    z = norm.ppf((np.arange(200000) + 0.5) / 200000)
    a, b = np.maximum(0.4 + step(1, 1.5) * z, 0), np.maximum(step(2, 1.5) * z, 0.4)
    expected = np.array([a.mean(), b.mean(), 0.4]) - 0.4 - 0.03
    np.testing.assert_allclose(problem.voc(3).sel(action=["a", "b", "c"]), expected, atol=1e-5)
    assert [problem.next_simulation(policy) for policy in POLICIES[1:]] == ["a", "a"]


def test_neither_printed_bound_holds():
    precise, cheap = MetaMDP([0, 0], 1, 4, 0.1), MetaMDP([0, 0], 1, 1, 0.01)
    assert precise.evaluate().effort > precise.bounds_as_printed().upper
    assert cheap.evaluate().effort < cheap.bounds_as_printed().lower
    both = MetaMDP([0, 0], 1, 4, 0.01)
    assert both.bounds_as_printed().upper == pytest.approx(17.447114020071638, abs=1e-9)
    assert both.effort_bound()[0] == 20


def test_effort_is_the_same_in_any_unit_of_reward():
    pounds, pence = MetaMDP([0.1, 0], 1, 2, 0.03), MetaMDP([10, 0], 1e-4, 2e-4, 3)
    assert pence.effort_bound().equals(pounds.effort_bound())
    assert pence.evaluate().effort.item() == pytest.approx(pounds.evaluate().effort.item())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MetaMDP([0], 1, 1, 0.1), "two or more actions"),
        (lambda: MetaMDP([0, 0], [1, 1, 1], 1, 0.1), "3 entries for 2"),
        (lambda: MetaMDP([0, 0], 0, 1, 0.1), "precision must be positive"),
        (lambda: MetaMDP([0, 0], 1, np.inf, 0.1), "sample_precision"),
        (lambda: MetaMDP([0, 0], 1, 1, 0), "cost"),
        (lambda: MetaMDP([0, 0], 1, 1, 0.1).evaluate("best"), "policy must be"),
        (lambda: MetaMDP([0, 0, 0], 1, 1, 0.1).simulate("optimal"), "need two actions"),
        (lambda: MetaMDP([0, 0], 1, 1, 1e-5).evaluate(), "too large"),
        (lambda: MetaMDP([0, 0], 1, 1e10, 1e-6).evaluate(), "too large"),
        (lambda: MetaMDP([0, 0], 1, 1, 1e-300).effort_bound(), "too small"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
