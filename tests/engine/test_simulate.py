import numpy as np
import pandas as pd
import pytest
from oracles import learning_design, ragged_table

import bayesrc as brc
from bayesrc.models import DeltaRule, KnownValues, TracePerseveration

PARAMS = {"beta": 3, "learning_rate": 0.4, "tau": 1}


def test_ragged_designs_keep_their_rows():
    table = pd.DataFrame({"subject": [1] * 3 + [2] * 5, "action": [1, 2] * 4, "reward": [0, 1] * 4})
    played = brc.simulate(DeltaRule(), brc.read_trials(table), PARAMS, seed=0)
    assert played.to_dataframe().subject.value_counts().to_dict() == {1: 3, 2: 5}


def test_a_choice_is_drawn_with_its_probability():
    table = pd.DataFrame({"action": ["A"] * 10_000, "reward": 0})
    trials = brc.read_trials(table, actions=["A", "B"], reward_table={1: [0, 1]})
    played = brc.simulate(KnownValues(tau=0), trials, {"beta": np.log(9)}, seed=0).to_dataframe()
    assert (played.action == "B").mean() == pytest.approx(0.9, abs=0.01)
    assert (played.reward == (played.action == "B")).all()


@pytest.mark.parametrize("options", [{}, {"perseveration": TracePerseveration(trace_rate=0.2)}])
def test_simulated_choices_feed_back_as_the_likelihood_assumes(options):
    design = brc.read_trials(learning_design(60), outcomes=[0, 1], correct_pays=(0.8, 0.2))
    played = brc.simulate(DeltaRule(**options), design, PARAMS, seed=1)
    probability = brc.choice_probabilities(DeltaRule(**options), played, PARAMS).values
    taken = np.eye(3)[played.action]
    for low in np.arange(0, 1, 0.2):
        band = (low <= probability) & (probability < low + 0.2)
        assert taken[band].mean() == pytest.approx(
            probability[band].mean(), abs=2 / np.sqrt(band.sum())
        )
    right = played.action == played.correct
    np.testing.assert_allclose(
        [played.reward[right].mean(), played.reward[~right].mean()], [0.8, 0.2], atol=0.025
    )


def test_misses_and_offers_are_kept_and_graded_rewards_have_the_declared_means():
    table, actions = ragged_table(0, n_subjects=40, offers=True)
    means = {state: np.arange(len(actions)) + 10.0 for state in range(4)}
    design = brc.read_trials(table, actions=actions, reward_table=means)
    played = brc.simulate(KnownValues(), design, {"beta": 0.1, "tau": 0})
    np.testing.assert_array_equal(played.answered, design.answered)
    assert design.available[design.answered, played.action[design.answered]].all()
    scatter = (played.reward - played.action - 10)[design.answered]
    assert (scatter.mean(), scatter.std()) == pytest.approx((0, 2), abs=0.2)


def test_an_agent_depends_only_on_the_seed_and_its_own_design():
    design = brc.read_trials(learning_design(3), outcomes=[0, 1], correct_pays=(0.8, 0.2))
    together = brc.simulate(DeltaRule(), design, PARAMS, seed=5).select([2])
    alone, other = (brc.simulate(DeltaRule(), design.select([2]), PARAMS, seed=s) for s in (5, 6))
    pd.testing.assert_frame_equal(together.to_dataframe(), alone.to_dataframe())
    assert (alone.action != other.action).any()


def test_guessing_the_rewards_of_unseen_actions_is_announced(choices):
    with pytest.warns(brc.ResultWarning, match="never taken"):
        brc.simulate(DeltaRule(), choices("AAA", [1, 0, 1]), PARAMS)


@pytest.mark.filterwarnings("ignore:The task declares no rewards")
@pytest.mark.parametrize("declared", [True, False])
def test_graded_rewards_do_not_depend_on_other_subjects(declared):
    table, actions = ragged_table(1)
    means = {state: np.arange(len(actions)) for state in range(4)} if declared else None
    design = brc.read_trials(table, actions=actions, reward_table=means)
    model = DeltaRule(initial_value=0)
    together = brc.simulate(model, design, PARAMS).select("s1")
    np.testing.assert_array_equal(
        together.reward, brc.simulate(model, design.select("s1"), PARAMS).reward
    )


def test_rewards_stay_among_the_tasks_outcomes():
    table = pd.DataFrame({"action": [1, 2] * 5000, "reward": [-1, 0, 0, 0, 0, 1, 1, 1] * 1250})
    design = brc.read_trials(table, reward_table={1: [-0.5, 0.8]})
    played = brc.simulate(KnownValues(tau=0), design, {"beta": 0.1}).to_dataframe()
    assert set(played.reward) == {-1, 0, 1}
    np.testing.assert_allclose(played.groupby("action").reward.mean(), [-0.5, 0.8], atol=0.03)


@pytest.mark.parametrize("use", [brc.simulate, brc.loglik])
def test_rewards_that_were_never_observed_are_not_guessed(use):
    always_right = brc.read_trials(learning_design(1))
    model = DeltaRule(learning_rate=0.4) if use is brc.simulate else KnownValues()
    with pytest.raises(brc.InputError, match="Declare correct_pays"):
        use(model, always_right, {"beta": 3, "tau": 0})


@pytest.mark.filterwarnings("ignore:The task declares no rewards")
def test_an_arm_left_after_bad_luck_is_not_simulated_as_bad():
    rng, rows = np.random.default_rng(0), []
    for subject, block in np.ndindex(100, 8):
        rates, arm = rng.permutation([0.7, 0.3]), rng.integers(2)
        for _ in range(12):
            rows.append((subject, block, arm, reward := int(rng.random() < rates[arm])))
            arm = arm if reward else 1 - arm
    trials = brc.read_trials(pd.DataFrame(rows, columns=["subject", "block", "action", "reward"]))
    guessing = {"beta": 0, "learning_rate": 0.5, "tau": 0}
    paid = [brc.simulate(DeltaRule(), trials, guessing, seed=seed).reward for seed in range(5)]
    assert np.mean(paid) == pytest.approx(0.5, abs=0.025)
    assert 3 < trials.task.concentration[""] < 9  # the arms' variance within, over that between


def test_absurd_logits_do_not_give_a_positive_likelihood():
    design = brc.read_trials(learning_design(20), outcomes=[0, 1], correct_pays=(1, 0))
    params = PARAMS | {"beta": np.geomspace(1e10, 1e25, 20)}
    assert not (brc.loglik(DeltaRule(), design, params) > -1).any()


def test_the_rows_of_a_table_of_values_are_never_taken_for_levels(agents):
    trials, model = agents(7), DeltaRule(beta=brc.By("set_size"), learning_rate=0.4, tau=0)
    table = pd.DataFrame({"beta": np.arange(8.0)})
    by_subject = table.beta.rename_axis("subject")
    trials = brc.read_trials(trials.to_dataframe().assign(subject=trials.subject), task=trials.task)
    expected = brc.loglik(model, trials, {"beta": by_subject})
    np.testing.assert_array_equal(brc.loglik(model, trials, table), expected)
    assert (brc.loglik(model, trials, {"beta": {3: 3, 6: 6}}) != expected).all()
