import numpy as np
import pandas as pd
import pytest
from oracles import learning_design

import bayesrc as brc
from bayesrc.trials.payoffs import payoffs


def random_play(seed=0, **design):
    table = learning_design(6, visits=40, seed=seed, **design)
    return table.assign(action=np.random.default_rng(seed).integers(1, 4, len(table)))


def test_correct_actions_pay_their_observed_mean_within_each_condition():
    table = random_play()
    right = table.action == table.correct
    rate = np.where(table.set_size == 3, np.where(right, 0.9, 0.1), np.where(right, 0.7, 0.3))
    table["reward"] = 1 * (np.random.default_rng(1).random(len(table)) < rate)
    trials = brc.read_trials(table, condition="set_size")
    chosen = payoffs(trials).on(slice(None))[np.arange(len(table)), table.action - 1]
    np.testing.assert_allclose(
        chosen, table.groupby([table.set_size, right]).reward.transform("mean")
    )


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("scope", ["study", "subject", "block"])
def test_rewards_are_pooled_only_where_they_are_shared(scope, noise):
    table = random_play(set_sizes=(3,)).drop(columns="correct")
    shift = {"study": 0, "subject": table.subject, "block": table.subject + table.block}[scope]
    mean = 1.0 * ((table.state + shift) % 3 + 1 == table.action)
    table["reward"] = mean + np.random.default_rng(2).normal(0, noise, len(table))
    trials = brc.read_trials(table)
    assert trials.task.reward_source == scope
    chosen = payoffs(trials).on(slice(None))[np.arange(len(table)), table.action - 1]
    assert np.nanmean(np.abs(chosen - mean)) <= noise / 3


def test_a_reward_table_is_matched_by_label(csv):
    table = pd.DataFrame({"state": ["x", "y"], "action": ["L", "R"], "reward": [1, 4]})
    forms = (
        pd.DataFrame({"R": [4, 2], "L": [3, 1]}, index=["y", "x"]),
        {"y": {"R": 4, "L": 3}, "x": [1, 2]},
        csv("state,R,L\ny,4,3\nx,2,1\n"),
    )
    for form in forms:
        trials = brc.read_trials(table, actions=["L", "R"], reward_table=form)
        assert payoffs(trials).on(slice(None)).tolist() == [[1, 2], [3, 4]]
    with pytest.raises(brc.InputError, match="which action each number is for"):
        brc.read_trials(table, reward_table=forms[1])


def test_estimated_rewards_keep_the_levels_of_a_condition_apart():
    table = random_play(set_sizes=(3,)).drop(columns="correct")
    table["stakes"] = np.random.default_rng(3).choice([1, 10], len(table))
    table["reward"] = table.stakes * (table.state + 1 == table.action)
    expected = payoffs(brc.read_trials(table, condition="stakes")).on(slice(None))
    np.testing.assert_array_equal(expected[np.arange(len(table)), table.action - 1], table.reward)
