import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracles import mutual_information, plain_blahut_arimoto
from scipy import special, stats

import bayesrc as brc
from bayesrc.information.curve import COMPLEXITY, REWARD, SharedCurve

P_STATE, TABLE = [0.5, 0.3, 0.2], [[1, 0, 0.4], [0, 1, 0.4], [0.2, 0.1, 0.6]]


def random_task(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 7, 2)
    table = rng.random(shape) if seed % 2 else 1.0 * (rng.random(shape) < 0.4)
    return rng.dirichlet(np.ones(shape[0])), table


def test_reference_points():
    found = brc.frontier(P_STATE, TABLE, beta=[0.1, 1, 2, 5, 20, 200])
    complexity = [0, 0.05899651, 0.23428356, 0.65950732, 1.02796120, 1.02965301]
    reward = [0.54, 0.61619549, 0.73719162, 0.86861399, 0.91992460, 0.92]
    np.testing.assert_allclose(
        [found.complexity, found.reward], [complexity, reward], rtol=0, atol=1e-7
    )


def test_a_symmetric_task_follows_its_closed_form():
    found = brc.frontier([0.25] * 4, np.eye(4), units="bits")
    accuracy = found.reward.values
    entropy = special.entr(accuracy) + 3 * special.entr((1 - accuracy) / 3)
    np.testing.assert_allclose(found.complexity, 2 - entropy / np.log(2), atol=1e-12)
    assert (accuracy[0], accuracy[-1]) == (0.25, 1)


@pytest.mark.parametrize("seed", range(8))
def test_points_equal_the_textbook_iteration(seed):
    p_state, table = random_task(seed)
    found = brc.frontier(p_state, table, beta=3.7)
    expected = plain_blahut_arimoto(p_state, table, 3.7)
    np.testing.assert_allclose([found.complexity[0], found.reward[0]], expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_every_point_keeps_its_guarantee_and_the_curve_is_covered(seed):
    p_state, table = random_task(seed)
    curve = brc.frontier(p_state, table)
    dense = brc.frontier(p_state, table, beta=np.geomspace(1e-3, 1e5, 100))
    for beta, marginal in zip(dense.beta.values, dense.marginal.values, strict=True):
        weight = np.exp(beta * (table - table.max(axis=1, keepdims=True)))
        assert np.log(((p_state / (weight @ marginal)) @ weight).max()) <= 1e-9
    np.testing.assert_allclose(
        mutual_information(p_state[:, None] * dense.policy.values), dense.complexity, atol=1e-9
    )

    assert curve.complexity[0] == 0
    assert curve.reward[0] == pytest.approx((p_state @ table).max())
    assert curve.reward[-1] == pytest.approx(p_state @ table.max(axis=1))
    shortfall = dense.reward - np.interp(dense.complexity, curve.complexity, curve.reward)
    assert -1e-7 < shortfall.min() <= shortfall.max() < 1.01e-4

    policies = np.random.default_rng(seed).dirichlet([0.2] * table.shape[1], (300, len(p_state)))
    limit = np.interp(
        mutual_information(p_state[:, None] * policies), curve.complexity, curve.reward
    )
    assert ((policies * table).sum(axis=2) @ p_state <= limit + 1e-4).all()


def test_the_beta_at_which_an_action_enters_is_solved_too():
    entry = np.log(0.8 / 0.2)
    found = brc.frontier([0.8, 0.2], np.eye(2), beta=entry + np.array([-1e-5, 0, 1e-5, 1e-3]))
    error = 1 - np.maximum(special.expit(found.beta.values), 0.8)
    np.testing.assert_allclose(
        found.complexity, stats.bernoulli.entropy(0.2) - stats.bernoulli.entropy(error), atol=1e-10
    )


@pytest.mark.parametrize("seed", range(10))
def test_policies_are_located_exactly_under_any_labelling(seed):
    p_state, table = random_task(seed)
    point = brc.frontier(p_state, table, beta=6).squeeze()
    shared = SharedCurve(p_state, table)
    for axis, target in (COMPLEXITY, point.complexity), (REWARD, point.reward):
        policy = shared.policy_at(axis, target.item())
        assert p_state @ (policy * table).sum(axis=1) == pytest.approx(
            point.reward.item(), abs=1e-8
        )
        assert mutual_information(p_state[:, None] * policy) == pytest.approx(
            point.complexity.item(), abs=1e-6
        )


def test_relabelled_tasks_share_one_solution():
    p_state, table = np.array(P_STATE), np.array(TABLE)
    assert (
        SharedCurve(p_state[::-1], table[::-1, [1, 2, 0]]).curve
        is SharedCurve(p_state, table).curve
    )


def test_labels_are_kept_and_matched():
    table = pd.DataFrame(TABLE, index=list("xyz"), columns=list("LMR"))
    found = brc.frontier(pd.Series({"z": 0.2, "x": 0.5, "y": 0.3}), table, beta=2)
    assert found.reward.item() == pytest.approx(0.73719162)
    assert found.policy.sel(state="y").idxmax("action").item() == "M"


@pytest.mark.parametrize(
    ("p_state", "table", "beta", "message"),
    [
        ([0.5, 0.6], np.eye(2), 1, "sum to 1"),
        ([1], np.eye(2), 1, "shapes"),
        ([1], [[np.nan, 1]], 1, "finite"),
        ([1], [[0, 1]], -1, "negative"),
    ],
)
def test_faults_are_named(p_state, table, beta, message):
    with pytest.raises(brc.InputError, match=message):
        brc.frontier(p_state, table, beta)


@pytest.mark.parametrize("labelled", [False, True])
def test_the_result_is_an_ordinary_dataset(labelled, tmp_path):
    table = pd.DataFrame(TABLE, list("xyz"), list("abc")) if labelled else TABLE
    found = brc.frontier(P_STATE, table, beta=[1, 2])
    xr.testing.assert_identical(found, xr.Dataset.from_dict(found.to_dict()))
    assert found.policy.sel(beta=2, action="b" if labelled else 1).dims == ("state",)
    found.to_netcdf(tmp_path / "frontier.nc")
    xr.testing.assert_identical(found, xr.load_dataset(tmp_path / "frontier.nc"))
