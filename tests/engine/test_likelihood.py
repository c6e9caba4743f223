import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracles import loop_loglik, ragged_table

import bayesrc as brc
from bayesrc.engine import vector_math
from bayesrc.engine.binding import bind
from bayesrc.engine.likelihood import Tapes, study_loglik
from bayesrc.engine.tape import Header, record
from bayesrc.models import DeltaRule, KnownValues, TracePerseveration

M = DeltaRule(beta=2, learning_rate=0.5, tau=0, initial_value=0)
PARAMS = {"beta": 1.3, "learning_rate": 0.35, "tau": 0.7, "initial_value": 0.4}


@pytest.mark.parametrize(
    ("action", "reward", "block", "expected"),
    [
        ("AA", [0, 0], 1, -1.386294),
        ("AA", [-1, -1], 1, -2.006409),
        ("A-A", [1, None, 1], 1, -1.006409),
        ("AAAA", [1] * 4, [1, 1, 2, 2], -2.012818),
        ("AAA", [1] * 3, 1, -1.207822),
    ],
    ids=["zeros", "losses", "miss", "block reset", "unused action"],
)
def test_worked_cases(choices, action, reward, block, expected):
    assert brc.loglik(M, choices(action, reward, block=block), {}).item() == pytest.approx(
        expected, abs=1e-6
    )


def test_a_miss_is_not_scored_and_leaves_the_gradient_finite(choices):
    trials = choices("A-A", [1, None, 1])
    bound = bind(DeltaRule(), trials)
    tapes = Tapes.record(bound, bound.fixed_values)
    _, gradient = study_loglik(bound.run_steps, *vars(tapes).values(), np.array([[2, 0.5, 0, 0]]))
    assert trials.n_answered.tolist() == [2]
    assert np.isfinite(gradient).all()


def test_a_miss_keeps_its_place_in_the_window(choices):
    trials = choices("A-B", [0, None, 0])
    params = {"beta": 1, "learning_rate": 0.5, "tau": 1}
    third = [
        brc.choice_probabilities(DeltaRule(window=w), trials, params)[2].values for w in (1, 2)
    ]
    np.testing.assert_allclose(third, [[1 / 2, 1 / 2], [2 / 3, 1 / 3]])


VARIANTS = {
    "default": ({}, {}, {}),
    "settings": ({"window": 2, "pseudo_count": 0.3}, {}, {"window": 2, "pseudo_count": 0.3}),
    "whole block": ({"window": "all"}, {}, {"window": "all"}),
    "by condition": ({"beta": brc.By("load")}, {"beta": {"low": 0.5, "high": 2.0}}, {}),
    "trace": ({"perseveration": TracePerseveration()}, {"trace_rate": 0.3}, {}),
    "fixed start": ({"initial_value": 0}, {"initial_value": 0}, {}),
    "extreme": ({}, {"beta": 3000.0}, {}),
}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_delta_rule_equals_a_plain_loop(variant, seed):
    options, changed, settings = VARIANTS[variant]
    table, actions = ragged_table(seed, rewards=["continuous", "binary"][seed % 2], offers=seed > 2)
    trials, params = brc.read_trials(table, actions=actions), PARAMS | changed
    expected = [
        loop_loglik(rows, actions, **params, **settings) for _, rows in table.groupby("subject")
    ]
    np.testing.assert_allclose(
        brc.loglik(DeltaRule(**options), trials, params), expected, rtol=1e-13, atol=1e-9
    )


@pytest.mark.parametrize("seed", range(4))
def test_known_values_equal_a_plain_loop(seed):
    table, actions = ragged_table(seed, offers=seed > 1)
    rng = np.random.default_rng(seed)
    known = {state: {a: rng.normal() for a in actions} for state in range(4)}
    trials = brc.read_trials(table, actions=actions, reward_table=known)
    expected = [
        loop_loglik(rows, actions, 2, -0.4, known=known) for _, rows in table.groupby("subject")
    ]
    np.testing.assert_allclose(
        brc.loglik(KnownValues(), trials, {"beta": 2, "tau": -0.4}), expected, rtol=0, atol=1e-9
    )


@pytest.mark.parametrize("scale", [1, 1000], ids=["ordinary", "underflowing"])
@pytest.mark.parametrize("seed", range(4))
def test_gradients_equal_finite_differences_of_the_plain_loop(seed, scale):
    table, actions = ragged_table(seed, n_subjects=1, offers=seed > 1)
    model = DeltaRule(beta=brc.By("load"), perseveration=TracePerseveration())
    bound = bind(model, brc.read_trials(table, actions=actions))
    tapes = Tapes.record(bound, bound.fixed_values)
    point = np.array([2.0 * scale, 0.5 * scale, 0.35, 0.4, 0.7, 0.3])
    _, gradient = study_loglik(bound.run_steps, *vars(tapes).values(), point[None])

    def loop(high, low, rate, start, tau, trace_rate):
        return loop_loglik(
            table, actions, {"high": high, "low": low}, tau, rate, start, trace_rate=trace_rate
        )

    slopes = [(loop(*(point + step)) - loop(*(point - step))) / 2e-6 for step in 1e-6 * np.eye(6)]
    np.testing.assert_allclose(gradient[0], slopes, rtol=1e-6, atol=1e-6 * scale)


def test_action_coding_changes_only_the_labels():
    rng = np.random.default_rng(0)
    picks, reward = rng.integers(2, size=50), rng.integers(2, size=50)
    results = []
    for labels in [0, 1], [1, 2], [-1, 1], ["L", "R"]:
        trials = brc.read_trials(
            pd.DataFrame({"action": np.array(labels)[picks], "reward": reward})
        )
        results.append(brc.choice_probabilities(DeltaRule(), trials, PARAMS))
        assert results[-1].action.values.tolist() == labels
        np.testing.assert_array_equal(results[-1], results[0])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("model", [DeltaRule(), DeltaRule(window="all"), KnownValues()], ids=repr)
def test_no_prediction_sees_its_own_trial_or_a_later_one(model, seed):
    table, actions = ragged_table(seed, n_subjects=1)
    rng = np.random.default_rng(seed)
    known = {state: rng.normal(size=len(actions)) for state in range(4)}
    trials = brc.read_trials(table, actions=actions, reward_range=(-20, 20), reward_table=known)
    t = rng.choice(np.flatnonzero(trials.answered))
    table.loc[t:, "action"] = rng.choice(actions, len(table) - t)
    table.loc[t:, "reward"] = rng.normal(size=len(table) - t)
    params = PARAMS if isinstance(model, DeltaRule) else {"beta": 2, "tau": 1}
    before = brc.choice_probabilities(model, trials, params)
    after = brc.choice_probabilities(model, brc.read_trials(table, task=trials.task), params)
    np.testing.assert_array_equal(before[: t + 1], after[: t + 1])
    np.testing.assert_allclose(after[t:].sum("action"), 1)


def test_known_values_refuse_rewards_estimated_from_the_outcomes():
    with pytest.raises(brc.InputError, match="see its own outcome"):
        brc.loglik(KnownValues(), brc.read_trials(ragged_table(0)[0]), {"beta": 1, "tau": 0})


def test_repeated_histories_are_computed_once(choices):
    sizes = []
    for repeats in 1, 50:
        trials = choices(
            "ABAAB" * repeats, [1, 0, 1, 1, 0] * repeats, block=np.arange(5 * repeats) // 5
        )
        bound = bind(DeltaRule(), trials)
        sizes.append(record(bound, 0, bound.fixed_values).code[: Header.SIZE].tolist())
    assert sizes[0] == sizes[1]


def test_values_are_matched_to_subjects_by_label():
    table, actions = ragged_table(1)
    trials, beta = brc.read_trials(table, actions=actions), {"s2": 3.0, "s0": 1.0, "s1": 2.0}
    expected = [
        loop_loglik(rows, actions, **PARAMS | {"beta": beta[s]})
        for s, rows in table.groupby("subject")
    ]
    labelled = xr.DataArray(list(beta.values()), {"subject": list(beta)})
    for form in beta, pd.Series(beta), labelled, [1, 2, 3]:
        np.testing.assert_allclose(
            brc.loglik(DeltaRule(), trials, PARAMS | {"beta": form}), expected
        )


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        (DeltaRule(), {"beta": 1}, "needs a value for learning_rate, initial_value, tau"),
        (DeltaRule(), PARAMS | {"alpha": 1}, "no parameter alpha"),
        (DeltaRule(), PARAMS | {"learning_rate": 2}, "from 0 to 1"),
        (DeltaRule(), PARAMS | {"beta": {"s0": 1}}, "one value for subject s1, s2"),
        (DeltaRule(tau=1), PARAMS, "fixes tau"),
        (DeltaRule(window=0), PARAMS, "window"),
        (DeltaRule(pseudo_count=0), PARAMS, "above 0"),
        (DeltaRule(tau=brc.By("load", {"none": 0})), PARAMS, "levels of 'load' are high, low"),
        (DeltaRule, PARAMS, r"Call it: DeltaRule\(\)"),
    ],
)
def test_faulty_values_are_named(model, params, message):
    with pytest.raises(brc.ModelError, match=message):
        brc.loglik(model, brc.read_trials(ragged_table(0)[0]), params)


def test_vector_exp_and_log_equal_numpys():
    rng = np.random.default_rng(0)
    exponents = np.concatenate([-rng.uniform(0, 700, 2000), -rng.random(2000), [0]])
    np.testing.assert_allclose([*map(vector_math.exp, exponents)], np.exp(exponents), rtol=1e-15)
    numbers = np.concatenate([np.exp(exponents), rng.uniform(0.5, 200, 2000)])
    np.testing.assert_allclose([*map(vector_math.log, numbers)], np.log(numbers), rtol=1e-15)


def test_reference_log_likelihoods_on_collins2018(public):
    found = brc.loglik(
        DeltaRule(), public("collins2018"), {"beta": 4, "learning_rate": 0.4, "tau": 0.3}
    )
    expected = [-363.46250353, -529.41785114, -325.27874284]
    np.testing.assert_allclose(found.sel(subject=[83, 84, 85]), expected, rtol=0, atol=1e-6)
    assert found.sum().item() == pytest.approx(-39686.83824455, abs=1e-6)


def test_each_state_can_have_its_own_start(choices):
    model = DeltaRule(beta=2, learning_rate=0.5, tau=0, initial_value=brc.By("state"))
    trials = choices("AAAA", [1] * 4, state=list("xyxy"))
    second_visits = brc.choice_probabilities(model, trials, {"initial_value": {"x": 0, "y": 5}})[
        2:, 0
    ]
    np.testing.assert_allclose(second_visits, 1 / (1 + np.exp([-1, 4])))


def test_a_start_comes_from_the_first_answered_trial(choices):
    trials = choices("-ABAAB", [None, 1, 0, 1, 1, 0], load=list("pqqqqq"))
    models = DeltaRule(initial_value=brc.By("load")), DeltaRule(initial_value=None)
    first, second = (brc.fit(m, trials, method="map").diagnostics["loglik"].item() for m in models)
    assert first == pytest.approx(second)
