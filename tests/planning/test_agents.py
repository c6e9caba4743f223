"""Agents, repeat modulation, and `plan` with its plots."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import softmax

import bayesrc as brc
from bayesrc.errors import InputError, ResultWarning
from bayesrc.planning import (
    BeliefBandit,
    MetaMDP,
    ResourceRationalAgent,
    SoftmaxAgent,
    action_values,
    plan,
    play,
    repeat_modulation,
)
from bayesrc.planning.beliefs import mean_precision
from bayesrc.plots.planning import plot_effort, plot_plan


def beliefs_in(games):
    """The counts before each choice, rebuilt from the record."""
    pulled = np.eye(games.sizes["arm"], dtype=int)[games.action]
    pulls = pulled[..., None] * (games.reward.values[..., None, None] == games.outcome.values)
    return pulls.cumsum(axis=1) - pulls


def near(samples, expected):
    samples = np.asarray(samples)
    return abs(samples.mean() - expected) < 4 * samples.std() / np.sqrt(samples.size)


@pytest.mark.parametrize("policy", ["blinkered", "myopic"])
@pytest.mark.parametrize("alpha", [0.01, 0.1, 1])
def test_the_agent_reaches_both_limits(huys, alpha, policy):
    costly = play(huys, ResourceRationalAgent(alpha, 10, policy=policy), 500, alpha)
    assert costly.effort.sum() == 0
    weights = beliefs_in(costly) + alpha
    means = weights @ np.arange(10) / weights.sum(axis=3)
    chosen = np.take_along_axis(means, costly.action.to_numpy()[..., None], 2)[..., 0]
    np.testing.assert_allclose(chosen, means.max(axis=2))
    greedy_loss = huys.value(alpha) - huys.greedy_value(alpha)
    assert near(costly.regret.sum("choice"), greedy_loss)

    cheap = play(huys, ResourceRationalAgent(alpha, 1e-6, 1e10, policy), 500, alpha)
    assert cheap.regret.sum("choice").mean() < greedy_loss / 1000
    assert near(cheap.reward.sum("choice"), huys.value(alpha))


def test_effort_is_spent_only_where_it_could_matter(huys):
    games = play(huys, ResourceRationalAgent(0.1, cost=0.03), 300)
    assert (games.effort.sum("game") > 0).values.tolist() == [False, *[True] * 6, False]
    assert games.simulations.where(~games.available).sum() == 0
    precision = mean_precision(beliefs_in(games), huys.rewards, 0.1).ravel()
    bound = MetaMDP(np.zeros(len(precision)), precision, 1, 0.03).effort_bound().to_numpy()
    assert (games.simulations.to_numpy().ravel() <= bound).all()


def test_the_agents_precision_is_that_of_a_dirichlet():
    counts, rewards = np.array([3, 0, 1]), np.array([0.0, 1.0, 5.0])
    means = np.random.default_rng(0).dirichlet(counts + 0.4, 200000) @ rewards
    assert mean_precision(counts, rewards, 0.4) == pytest.approx(1 / means.var(), rel=0.02)


def test_games_follow_their_seed(huys):
    first, again, other = (
        play(huys, ResourceRationalAgent(0.1, 0.1), 20, seed=seed) for seed in (1, 1, 2)
    )
    assert first.identical(again)
    assert not first.equals(other)


@pytest.mark.parametrize("depth", [1, 2, 3, None])
@pytest.mark.parametrize("visible", ["one_new", "all"])
def test_simulated_and_exact_softmax_agents_agree(visible, depth):
    bandit = BeliefBandit(3, [0, 1, 4], 5, visible)
    games = play(bandit, SoftmaxAgent(0.2, 1.5, depth), 20000, environment_alpha=0.5)
    found = repeat_modulation(games).sel(observations=1)
    exact = bandit.expected_repeats(0.2, 1.5, depth, 0.5).repeat_probability
    error = np.sqrt(exact * (1 - exact) / found.opportunities)
    assert (abs(found.repeat_probability - exact) < 4 * error).all()

    ahead = np.minimum(5 - np.arange(5), depth or 5)
    q = action_values(beliefs_in(games), [0, 1, 4], 0.2, ahead, games.available)
    chances = softmax(1.5 * np.nan_to_num(q, nan=-np.inf), axis=2)
    surprise = (np.eye(3)[games.action] - chances) * np.nan_to_num(q)
    assert near(surprise.sum(axis=(1, 2)), 0)


def test_trials_and_games_give_the_same_repeats(huys):
    games = play(huys, ResourceRationalAgent(0.1, 0.1), 200)
    table = games[["action", "reward"]].to_dataframe().reset_index()
    offers = games.available.to_numpy().reshape(-1, 8)
    table["available"] = ["|".join(map(str, np.flatnonzero(row))) for row in offers]
    names = {"block": "game", "trial": "choice", "action": "action", "available": "available"}
    trials = brc.read_trials(table, **names, actions=range(8), outcomes=range(10))
    from_trials = repeat_modulation(trials).isel(subject=0, drop=True)
    xr.testing.assert_equal(from_trials, repeat_modulation(games))


def test_repeats_counted_by_hand():
    rows = [
        (1, "x", "A", 1, "A|B"),  # first 1, repeated after the other state and the missed trial
        (1, "y", "A", 0, "A|B"),  # first 0 in its own state, not repeated
        (1, "x", None, None, "A|B"),
        (1, "x", "A", 1, "A|B"),  # second 1, not repeated
        (1, "y", "B", 1, "A|B"),  # the last in its state
        (1, "x", "B", 0, "A|B"),  # the last in its block
        (2, "x", "B", 1, "A|B"),  # the next choice is forced
        (2, "x", "B", 0, "B"),  # differs from the first
        (2, "x", "A", 0, "A|B"),  # first 0, repeated
        (2, "x", "A", 0, "A|B"),  # not on offer next
        (2, "x", "B", 1, "B|C"),
    ]
    table = pd.DataFrame(rows, columns=["block", "state", "action", "reward", "available"])
    trials = brc.read_trials(table.assign(subject="ann"), available="available", actions=[*"ABC"])
    found = repeat_modulation(trials).sel(subject="ann")
    assert found.opportunities.values.tolist() == [[2, 1], [0, 1]]
    np.testing.assert_equal(found.repeat_probability.values, [[0.5, 1], [np.nan, 0]])
    assert found.repeat_modulation == 0.5


def test_continuous_rewards_need_bins():
    reward = np.random.default_rng(0).random(400)
    action = np.cumsum(np.append(0, reward[:-1] < 0.5)) % 2
    table = pd.DataFrame({"block": np.arange(400) // 4, "action": action, "reward": reward})
    trials = brc.read_trials(table)
    assert repeat_modulation(trials, bins=[0, 0.5, 1]).repeat_modulation.item() == 1
    for bins, message in (None, "ask for bins"), ([0, 0.2, 0.4], "cover"), ([1, 0.5, 0], "rising"):
        with pytest.raises(InputError, match=message):
            repeat_modulation(trials, bins)


def test_a_subject_without_low_outcomes_is_named():
    table = pd.DataFrame({"subject": "ann", "action": [*"AABB"], "reward": [1, 1, 1, 0]})
    with pytest.warns(ResultWarning, match="ann"):
        assert repeat_modulation(brc.read_trials(table)).repeat_modulation.isnull().all()


@pytest.fixture(scope="module")
def small_plan():
    return plan([1, 0.1], [0.05, 5], [1, np.inf], n_arms=3, rewards=range(4), horizon=4, games=200)


def test_plan_puts_each_result_under_its_labels(small_plan, tmp_path):
    bandit, at = BeliefBandit(3, range(4), 4), small_plan.sel(alpha=0.1, cost=0.05, beta=1)
    games = play(bandit, ResourceRationalAgent(0.1, 0.05), 200)
    assert at.value == bandit.value(0.1)
    assert at.effort == games.effort.sum() / 200 > 0
    assert at.repeat_modulation == repeat_modulation(games).repeat_modulation
    assert at.softmax_repeat_modulation == bandit.expected_repeats(0.1, 1).repeat_modulation
    assert at.two_arm_effort == MetaMDP.from_alpha(0.1, 0.05, rewards=range(4)).evaluate().effort
    assert (small_plan.effort.sel(cost=5) == 0).all()
    small_plan.to_netcdf(tmp_path / "plan.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "plan.nc"), small_plan)


def test_plan_goes_on_without_an_optimal_policy_that_is_too_large():
    with pytest.warns(ResultWarning, match="at a cost of 0.001"):
        result = plan(0.1, [0.001, 0.1], n_arms=2, rewards=[0, 5], horizon=3, games=50)
    assert result.two_arm_effort.isnull().values.tolist() == [[True, False]]
    assert (result.effort > 0).all()


def test_plots_show_the_plan(small_plan):
    matplotlib.use("agg")
    from matplotlib import pyplot

    figure = plot_plan(small_plan)
    figure.canvas.draw()
    drawn = [line.get_ydata() for ax in figure.axes for line in ax.lines]
    at = small_plan.isel(cost=0, beta=0)
    curves = at.exploration_value[1], at.softmax_repeat_probability[1]
    for series in at.value, at.effort, at.two_arm_effort, at.repeat_modulation, *curves:
        assert any(np.array_equal(series, line) for line in drawn), series.name
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ResourceRationalAgent(0.1, -1), "cost"),
        (lambda: ResourceRationalAgent(0.1, 1, policy="optimal"), "policy"),
        (lambda: SoftmaxAgent(0.1, -1), "beta"),
        (lambda: play(SoftmaxAgent(1), BeliefBandit()), "takes a BeliefBandit"),
        (lambda: play(BeliefBandit(), SoftmaxAgent(1), 10**9), "too large"),
        (lambda: repeat_modulation(pd.DataFrame()), "Expected trials"),
        (lambda: plan(alpha=[1, 1]), "twice"),
        (lambda: plan(horizon=1), "horizon"),
        (lambda: plan(horizon=12), "too large"),
        (lambda: plot_effort(xr.Dataset()), "result of plan"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
