"""Against numbers computed apart from this package."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import logsumexp

from bayesrc.planning import BeliefBandit, MetaMDP, SparseSampling, action_values
from bayesrc.planning.graph import game_graph
from bayesrc.planning.size import belief_counts

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text("utf-8"))


def cases(table, *keys):
    def name(case):
        return ",".join(f"{key}={case[key]}" for key in keys)

    return pytest.mark.parametrize("case", REFERENCE[table], ids=name)


def close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def within_error(samples, mean, error=0.0):
    samples = np.asarray(samples)
    close(samples.mean(), mean, 3.5 * np.hypot(error, samples.std() / np.sqrt(samples.size)))


def test_numbers_of_beliefs():
    expected = [1, 10, 110, 990, 8195, 62854, 455675, 3147210]
    assert belief_counts(8, 10, 7).tolist() == expected
    assert [len(layer.beliefs) for layer in game_graph(8, 10, 8).layers] == expected[:-1]


@cases("by_alpha", "alpha")
def test_values(huys, case):
    alpha = case["alpha"]
    for horizon, value in case["value_by_horizon"].items():
        close(BeliefBandit(horizon=int(horizon)).value(alpha), value)
    close(huys.greedy_value(alpha), case["greedy_value"])
    rise = huys.value(alpha * np.exp(1e-4)) - huys.value(alpha * np.exp(-1e-4))
    close(rise / 2e-4, case["slope_in_log_alpha"], 1e-6)


def test_values_known_in_closed_form(huys):
    for horizon, value in (2, 13 / 12), (3, 5 / 3), (4, 41 / 18):
        close(BeliefBandit(2, [0, 1], horizon).value(1), value)
    close(BeliefBandit(2, [0, 1, 2], 3).value(0.5), 149 / 45)
    close(BeliefBandit(horizon=2).value(0.37), 9 + 1.25 / 4.7)
    close(huys.value(1e12), 36)


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([[0, 9]], [32.180792327133, 32.850088888889]),
        ([[4, 5]], [31.359172455605, 32.850088888889]),
        ([[3, 9]], [34.504266048859, 34.112708218254]),
        ([[6, 6]], [33.787342272817, 33.763904799107]),
        ([[7, 8], [0, 9], [2]], [19.5083333333, 17.5194444444, 16.2505555556, 17.6083333333]),
    ],
)
def test_values_in_mid_game(huys, history, expected):
    close(huys.q_values(0.1, history)[: len(expected)], expected)


@cases("by_alpha", "alpha")
def test_exploration(huys, case):
    found = huys.exploration(case["alpha"])
    close(found.exploration_value, case["exploration_value"])
    close(found.exploration_bonus, case["exploration_bonus"])
    shallow = huys.exploration(case["alpha"], [[5]], depth=3)
    close(shallow.exploration_value, case["exploration_at_depth_3"])


@cases("by_alpha", "alpha")
def test_likelihood_of_a_game(case):
    arms, rewards, choice = [0, 1, 1, 2, 2, 2, 1, 3], [3, 7, 2, 8, 8, 4, 9, 5], np.arange(8)
    pulls = np.zeros((8, 8, 10), int)
    pulls[choice, arms, rewards] = 1
    counts = pulls.cumsum(axis=0) - pulls
    one_new = np.arange(8) <= counts.any(axis=2).sum(axis=1, keepdims=True)
    for name, loglik in case["game_loglik"].items():
        depth = 8 - choice if name.startswith("planner") else 1
        available = one_new if name.endswith("one_new") else None
        q = action_values(counts, range(10), case["alpha"], depth, available)
        close((q[choice, arms] - logsumexp(np.nan_to_num(q, nan=-np.inf), axis=1)).sum(), loglik)


@cases("repeats", "depth", "beta", "alpha")
def test_repeat_modulation(huys, case):
    found = huys.expected_repeats(case["alpha"], float(case["beta"]), case["depth"])
    close(found.repeat_probability, case["curve"], 1e-6)
    close(found.repeat_modulation, case["modulation"], 1e-6)
    close(found.second_choice_modulation, case["second_choice"], 1e-6)


@cases("meta", "precision", "sample_precision", "cost", "uncertain")
def test_meta_level_policies(case):
    prior, rest = case["precision"], (case["sample_precision"], case["cost"])
    problem = MetaMDP([0, 0], [prior, prior if case["uncertain"] == 2 else np.inf], *rest)
    for policy, (value, effort) in case["policies"].items():
        found = problem.evaluate(policy)
        close(found.net_value, value, 2e-4)
        close(found.effort, effort, 0.02)
    assert problem.effort_bound()[0] == case["bound"]
    printed = MetaMDP([0, 0], prior, *rest).bounds_as_printed()
    close([printed.lower, printed.upper], case["printed"])


def test_value_of_one_simulation():
    close(MetaMDP([0.5, 0], 1, 1, 0.01).voc(), 0.09982061418712287 - 0.01)


@cases("effort", "cost", "alpha")
def test_effort_by_alpha(case):
    problem = MetaMDP.from_alpha(case["alpha"], case["cost"])
    found = problem.evaluate()
    close(found.net_value, case["net_value"], 2e-4)
    close(found.effort, case["effort"], 0.02)
    assert problem.effort_bound().values.tolist() == [case["bound"]] * 2
    eight = MetaMDP.from_alpha(case["alpha"], case["cost"], n_arms=8).simulate("myopic", 4000)
    within_error(eight.effort, *case["myopic_eight_arms"])


@cases("by_alpha", "alpha")
@pytest.mark.parametrize("variant", ["literal", "mean_reward"])
def test_sparse_sampling(huys, case, variant):
    alpha, sampling = case["alpha"], SparseSampling(k=2, runs=30, variant=variant, seed=1)
    root = huys.q_values(alpha, sampling=sampling).max("arm")
    within_error(root, *case["sampled"][f"{variant}_root"])
    for first in (5, 7) if variant == "literal" else (5,):
        value = huys.exploration(alpha, [[first]], sampling=sampling).exploration_value
        within_error(value, *case["sampled"][f"{variant}_after_{first}"])


@cases("by_alpha", "alpha")
def test_sparse_sampling_without_merging(huys, case):
    sampling = SparseSampling(runs=300, variant="literal", merge_untried=False)
    value = huys.exploration(case["alpha"], depth=3, sampling=sampling).exploration_value
    within_error(value.sel(outcome=5), *case["sampled"]["unmerged_after_5"])
    stays = ((value < 0) + (value == 0) / 2).to_numpy()
    within_error(
        stays[5:].mean(0) - stays[:5].mean(0), case["sampled"]["unmerged_modulation"], 0.01
    )


def test_literal_sampling_invents_value_where_there_is_no_control(huys):
    sampling = SparseSampling(runs=100, variant="literal", seed=2)
    within_error(huys.q_values(1e12, sampling=sampling).max("arm"), 50.0613)
    within_error(huys.exploration(1e12, [[5]], sampling=sampling).exploration_value, 1.8726)
