import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracles import mutual_information
from scipy import optimize, special

import bayesrc as brc
from bayesrc.information.complexity import expected_complexity
from bayesrc.models import KnownValues


def played(counts, **columns):
    """One block with these counts of states and actions, in which action s is right in state s."""
    state, action = (
        np.repeat(axis.ravel(), np.ravel(counts)) for axis in np.indices(np.shape(counts))
    )
    table = {"state": state, "action": action, "correct": state, "reward": 1 * (state == action)}
    return pd.DataFrame(table | columns)


@pytest.mark.parametrize("counts", [[[8, 2], [1, 9]], [[3, 0, 0], [0, 2, 1], [0, 0, 3]]])
def test_complexity_and_its_interval_are_those_of_the_dirichlet_posterior(counts):
    counts = np.array(counts)
    joint = np.random.default_rng(0).dirichlet(counts.ravel() + 0.1, 200_000)
    draws = mutual_information(joint.reshape(-1, *counts.shape))
    found = brc.tradeoff(brc.read_trials(played(counts)))
    assert found.complexity.item() == pytest.approx(draws.mean(), abs=2e-3)
    interval = found.complexity_lower.item(), found.complexity_upper.item()
    assert [(draws < end).mean() for end in interval] == pytest.approx([0.05, 0.95], abs=0.025)


def test_the_table_spans_unused_actions_and_ignores_misses():
    missed = pd.DataFrame({"state": [7], "action": [-1], "correct": [0], "reward": [-1]})
    table = pd.concat([played([[8, 2], [1, 9]]), missed])
    found = brc.tradeoff(brc.read_trials(table, actions=[0, 1, 2], missed=[-1]))
    assert found.complexity.item() == expected_complexity(np.array([[8, 2, 0], [1, 9, 0]]))
    assert found.reward.item() == 17 / 20


def test_bias_is_measured_against_each_blocks_own_curve():
    blocks = np.array([[40, 10], [5, 45]]), np.array([[70, 10], [8, 12]])
    table = pd.concat([played(counts, block=b) for b, counts in enumerate(blocks)])
    found = brc.tradeoff(brc.read_trials(table), by="block")

    def entropy(p):
        return special.entr(p) + special.entr(1 - p)

    for block, counts in enumerate(blocks):
        # For two states, the least complexity at an error rate e is H(P(s)) - H(e).
        at, rarer = found.sel(block=block), counts[1].sum() / 100
        spare = entropy(rarer) - at.complexity.item()
        error = optimize.brentq(lambda e, spare=spare: entropy(e) - spare, 1e-9, rarer)
        assert at.bias.item() == pytest.approx(1 - error - np.trace(counts) / 100, abs=1e-7)
        assert at.bias_lower < at.bias < at.bias_upper
    assert found.marginal_distance[0, 0] < 1e-6 < 0.3 < found.marginal_distance[0, 1]
    overall = brc.tradeoff(brc.read_trials(table), units="bits")
    assert overall.bias.item() == pytest.approx(found.bias.mean())
    assert overall.complexity.item() == pytest.approx(found.complexity.mean() / np.log(2))


def test_optimal_agents_show_the_bias_that_is_reported_beside_them():
    design = pd.concat([played(15 * np.eye(4, dtype=int), subject=s) for s in range(300)])
    trials = brc.read_trials(design, outcomes=[0, 1], correct_pays=(1, 0))
    found = brc.tradeoff(brc.simulate(KnownValues(tau=0), trials, {"beta": 2.5}))
    assert found.bias.mean() > 0.01
    assert abs(found.bias.mean() - found.optimal_bias.mean()) < 0.004


def test_estimated_rewards_are_announced_and_match_declared_ones():
    table = played([[8, 2], [1, 9]])
    with pytest.warns(brc.ResultWarning, match="estimated from the observed rewards"):
        found = brc.tradeoff(brc.read_trials(table.drop(columns="correct")))
    xr.testing.assert_allclose(found.bias, brc.tradeoff(brc.read_trials(table)).bias)


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (played([[8, 0], [1, 9]]).drop(columns="correct"), "too rarely"),
        (played([[8, 2]]), "one state"),
        (played([[4, 1], [1, 4]], correct=[0, 0, 0, 0, 1, 1, 1, 1, 1, 1]), "change within a block"),
        (
            played([[1, 1], [1, 1]], available=["0|1", "1|2", "0|1", "0|1"]),
            "available actions change",
        ),
    ],
)
def test_without_a_frontier_it_says_why_and_carries_on(table, reason):
    with pytest.warns(brc.ResultWarning, match=reason):
        found = brc.tradeoff(brc.read_trials(table))
    assert np.isnan(found.bias.item())
    assert np.isfinite([found.complexity.item(), found.reward.item()]).all()


def test_reference_complexity_on_collins2018(public):
    found = brc.tradeoff(public("collins2018"), by="set_size").complexity.mean("subject")
    np.testing.assert_allclose(found.sel(set_size=[3, 6]), [0.369262, 0.562132], atol=5e-7)


def test_published_figures_on_steyvers2019(public):
    found = brc.tradeoff(public("steyvers2019"))
    assert xr.corr(found.bias, found.complexity) == pytest.approx(-0.81, abs=0.005)
    assert xr.corr(found.frontier_reward, found.reward) == pytest.approx(0.96, abs=0.005)
    assert (found.bias.mean(), found.optimal_bias.mean()) == pytest.approx((0.013, 0.003), abs=5e-4)


@pytest.mark.parametrize("fault", ["stakes differ by state", "table in other units"])
def test_rewards_that_contradict_the_task_give_no_bias(fault):
    table, options = played([[80, 20], [10, 90]]), {}
    if fault == "stakes differ by state":
        table["reward"] *= 1 + 9 * table.state
    else:
        table["reward"], options = 100 * table.reward, {"reward_table": {0: [1, 0], 1: [0, 1]}}
    with pytest.warns(brc.ResultWarning, match="far from those that the task expects"):
        assert np.isnan(brc.tradeoff(brc.read_trials(table, **options)).bias.item())


def test_noisy_rewards_do_not_contradict_the_task(public):
    assert (brc.tradeoff(public("mcdougle-collins")).problem == "").all()
