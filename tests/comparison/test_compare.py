import threading

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from oracles import grid_posterior, loop_loglik, ragged_table
from scipy import special, stats

import bayesrc as brc
from bayesrc.modeling import Real
from bayesrc.models import DeltaRule, KnownValues

TAUS = {"M0": 0, "M1": None, "M2": 1}
MODELS = {name: DeltaRule(tau=tau) for name, tau in TAUS.items()}


def test_evidence_equals_a_grid_for_subjects_with_40_trials(agents):
    rng = np.random.default_rng(0)
    truth = {
        "beta": np.exp(rng.normal(1, 1, 12)),
        "learning_rate": rng.random(12),
        "tau": rng.normal(0.5, 1, 12),
    }
    trials = agents(12, n_blocks=1, set_sizes=(4,), **truth)
    assert (trials.n_answered == 40).all()
    found = brc.compare(MODELS, trials)
    expected = [
        [grid_posterior(rows, [1, 2, 3], tau, points=51)[0] for tau in TAUS.values()]
        for _, rows in trials.to_dataframe().groupby("subject")
    ]
    np.testing.assert_allclose(found.log_evidence, expected, rtol=0, atol=0.05)
    assert 0.5 < ((found.log_evidence - expected) / found.error).std() < 1.6


@pytest.mark.parametrize(
    ("name", "prior", "reference"),
    [
        ("learning_rate", pm.Beta.dist(2, 5), stats.beta(2, 5)),
        ("beta", pm.Gamma.dist(2, 0.5), stats.gamma(2, scale=2)),
        ("tau", pm.Truncated.dist(pm.Normal.dist(0, 1), upper=0.3), stats.truncnorm(-np.inf, 0.3)),
        ("tau", pm.StudentT.dist(3, mu=1), stats.t(3, 1)),
    ],
    ids=["interval", "positive", "bounded above", "real"],
)
def test_evidence_under_a_users_prior_equals_quadrature(agents, name, prior, reference):
    trials, fixed = agents(1, n_blocks=1), {"beta": 4, "learning_rate": 0.4, "tau": 0.5}
    found = brc.compare(
        {"free": DeltaRule(**fixed | {name: prior}), "fixed": DeltaRule(**fixed)}, trials
    )
    rows, quantiles = trials.to_dataframe(), reference.ppf((np.arange(4000) + 0.5) / 4000)
    expected = special.logsumexp(
        loop_loglik(rows, [1, 2, 3], **fixed | {name: quantiles})
    ) - np.log(4000)
    np.testing.assert_allclose(
        found.log_evidence[0], [expected, loop_loglik(rows, [1, 2, 3], **fixed)], atol=0.04
    )


class WithInert(DeltaRule):
    inert = Real(0, 1)


def test_what_changes_no_belief_changes_no_evidence(agents):
    same = {"inert": WithInert(), "restated": DeltaRule(learning_rate=pm.LogitNormal.dist(0, 1.5))}
    found = brc.compare({"plain": DeltaRule(), **same}, agents(4)).log_evidence
    assert abs(found - found.sel(model="plain")).max() < 0.05


@pytest.mark.parametrize(
    ("rewards", "scale", "offset"),
    [("binary", 100, 0), ("continuous", 100, 0), ("continuous", 1, 50)],
)
def test_the_unit_and_offset_of_reward_change_nothing(rewards, scale, offset):
    table, _ = ragged_table(1, rewards=rewards)
    versions = [
        brc.read_trials(t) for t in (table, table.assign(reward=table.reward * scale + offset))
    ]
    xr.testing.assert_allclose(*(brc.compare(MODELS, t).log_evidence for t in versions), atol=1e-4)
    xr.testing.assert_allclose(
        *(brc.fit(DeltaRule(), t, method="map").posterior["tau"] for t in versions), atol=1e-5
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("truth", ["M0", "M2"])
def test_the_control_selects_the_model_that_played(agents, truth, seed):
    trials = agents(20, n_blocks=14, visits=13, tau=TAUS[truth], seed=seed)
    assert brc.compare(MODELS, trials).pxp.sel(model=truth) > 0.95


def test_bic_is_an_option(agents):
    trials = agents(3, n_blocks=10)
    found = brc.compare({"M1": DeltaRule(), "other": DeltaRule(tau=0.5)}, trials, method="bic")
    fitted = brc.fit(DeltaRule(), trials, method="mle").diagnostics
    np.testing.assert_allclose(
        found.log_evidence.sel(model="M1"), fitted["loglik"] - 1.5 * np.log(450)
    )


def test_a_subject_without_evidence_is_named_and_nothing_is_imputed(agents):
    table = agents(3).to_dataframe()
    table.loc[table.subject == 1, ["action", "reward"]] = None
    trials = brc.read_trials(table)
    with pytest.warns(brc.ResultWarning) as caught:
        found = brc.compare(MODELS, trials)
    assert "leaves out subject 1" in str(caught[-1].message)
    assert found.included.values.tolist() == [True, False, True]
    assert found.log_evidence.sel(subject=1).isnull().all()
    np.testing.assert_allclose(found.pxp, brc.compare(MODELS, trials.select([0, 2])).pxp)


@pytest.mark.parametrize("change", ["trials", "choice sets"])
def test_models_scored_on_different_data_are_refused(agents, change):
    table = agents(2).to_dataframe()
    other = (
        brc.read_trials(table[1:])
        if change == "trials"
        else brc.read_trials(table, actions=[1, 2, 3, 4])
    )
    first, second = (brc.compare(MODELS, t).log_evidence for t in (brc.read_trials(table), other))
    joined = xr.concat(
        [first.sel(model=["M0"]), second.sel(model=["M1"])],
        "model",
        coords="minimal",
        compat="override",
    )
    with pytest.raises(brc.InputError, match="different trials or choice sets"):
        brc.group_selection(joined)


def test_reference_evidence_on_collins2018(public):
    found = brc.compare(MODELS, public("collins2018").select([83, 84, 85])).log_evidence
    expected = [[-369.7232, -382.3367], [-515.8935, -527.6465], [-327.2491, -350.0708]]
    np.testing.assert_allclose(found.sel(model=["M0", "M2"]), expected, rtol=0, atol=0.05)


def test_reference_evidence_on_steyvers2019(public):
    models = {name: KnownValues(tau=tau) for name, tau in TAUS.items()}
    found = brc.compare(models, public("steyvers2019").select([1, 2, 3])).log_evidence
    expected = [
        [-797.1694, -798.8524, -846.6338],
        [-270.8280, -272.2759, -289.6225],
        [-525.9307, -528.0666, -554.4285],
    ]
    np.testing.assert_allclose(found, expected, rtol=0, atol=0.05)


def test_a_users_prior_is_compiled_before_threads_start(agents, monkeypatch):
    threads, compile_graph = [], pm.pytensorf.compile

    def spy(*args, **kwargs):
        threads.append(threading.current_thread())
        return compile_graph(*args, **kwargs)

    monkeypatch.setattr(pm.pytensorf, "compile", spy)
    models, trials = {"own": DeltaRule(tau=pm.Laplace.dist(0, 1)), "M1": DeltaRule()}, agents(4)
    xr.testing.assert_equal(*(brc.compare(models, trials, workers=n) for n in (4, 1)))
    assert set(threads) == {threading.main_thread()}
