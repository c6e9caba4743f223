import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracles import loop_loglik, two_group_table
from scipy import special, stats

import bayesrc as brc
from bayesrc.cli import main
from bayesrc.hierarchy import sampling
from bayesrc.hierarchy.evidence import log_evidence
from bayesrc.hierarchy.population import bind_or_pool
from bayesrc.inference.convergence import Sampling
from bayesrc.models import DeltaRule
from bayesrc.planning import BeliefBandit, SoftmaxAgent, play

BANDIT = BeliefBandit(n_arms=4, rewards=range(5), horizon=5)


def study(control, patient, n_subjects=12, games=120):
    tables = [
        play(BANDIT, (control, patient)[seed % 2], games, seed=seed)[["action", "reward"]]
        .to_dataframe()
        .assign(subject=seed, diagnosis=("control", "patient")[seed % 2])
        for seed in range(n_subjects)
    ]
    return pd.concat(tables).reset_index().rename(columns={"game": "block", "choice": "trial"})


def read(table):
    return brc.read_trials(table, actions=range(4), horizon=5, visible="one_new")


def test_a_hierarchys_evidence_equals_an_integral_on_a_grid():
    table, tau = two_group_table(4), np.linspace(-7, 8, 751)
    model = DeltaRule(beta=3, learning_rate=0.4)
    population = bind_or_pool(model, brc.read_trials(table), True, {"tau": "~ group"}, False)[1]
    found = log_evidence(population, sampling.sample(population, Sampling(), 0, 1, False), 0, 1)

    means, sd = np.linspace(-4, 5, 91), np.arange(0.025, 4, 0.05)
    spread = special.softmax(stats.norm.logpdf(tau, means[:, None, None], sd[:, None]), axis=-1)
    own = [
        spread @ np.exp(loop_loglik(t, [1, 2, 3], 3, tau, 0.4)) for _, t in table.groupby("subject")
    ]
    first, second = np.meshgrid(means, means, indexing="ij")
    prior = stats.norm.pdf((first + second) / 2, 0.5) * stats.norm.pdf(second - first) * 0.1**2
    by_sd = np.einsum("ij,is,js->s", prior, own[0] * own[2], own[1] * own[3])
    assert found.log_evidence == pytest.approx(
        np.log(by_sd @ stats.halfnorm.pdf(sd) * 0.05), abs=0.06
    )


@pytest.mark.parametrize(
    ("control", "patient", "expected"),
    [
        (SoftmaxAgent(0.05, 3), SoftmaxAgent(0.6, 3), "helplessness"),
        (SoftmaxAgent(0.05, 3, 1), SoftmaxAgent(0.6, 3, 1), "impaired learning"),
        (SoftmaxAgent(0.1, 3), SoftmaxAgent(0.1, 3, 1), "costlier computation"),
        (SoftmaxAgent(0.1, 3), SoftmaxAgent(0.1, 1.2), "noisier choice"),
        (SoftmaxAgent(0.1, 3), SoftmaxAgent(0.1, 3), "no difference"),
    ],
)
def test_the_generating_explanation_wins(control, patient, expected):
    found = brc.compare_explanations(read(study(control, patient)), "diagnosis", depths=[1, 5])
    assert found.probability.idxmax() == expected


@pytest.mark.parametrize(
    ("explanations", "message"),
    [
        (["helplessness + impaired learning"], "same as using α/η"),
        (["impaired learning+costlier computation"], "search of depth 1"),
        (["noisier choice", "fewer simulations"], "as it does with β"),
        (["hopelessness"], "no explanation 'hopelessness'"),
    ],
)
def test_explanations_that_choices_cannot_tell_apart_are_refused(explanations, message):
    trials = read(study(SoftmaxAgent(0.1, 3), SoftmaxAgent(0.1, 3), 4, 5))
    with pytest.raises(brc.InputError, match=message):
        brc.compare_explanations(trials, "diagnosis", explanations)


def test_the_commands_write_what_the_api_gives(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert (
        main(
            [
                "plan",
                "--out",
                "plan",
                "--horizon",
                "4",
                "--alpha",
                "0.1",
                "1",
                "--cost",
                "0.1",
                "--games",
                "200",
            ]
        )
        == 0
    )
    table = pd.read_csv("plan/plan.csv")
    np.testing.assert_allclose(table.value, [20.840458, 18.541574], atol=1e-6)
    assert (tmp_path / "plan" / "plan.png").exists()

    study(SoftmaxAgent(0.05, 3), SoftmaxAgent(1, 3), 8).to_csv("games.csv", index=False)
    options = (
        "--group diagnosis --horizon 5 --visible one_new --depths 5 --explanations helplessness"
    )
    assert main(f"explain games.csv --out why {options}".split()) == 0
    assert "the choices favour helplessness" in capsys.readouterr().out
    with xr.open_datatree("why/results.nc") as saved:
        assert saved["explanations"]["probability"].sel(explanation="helplessness") > 0.95
