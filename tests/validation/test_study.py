import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import bayesrc as brc
from bayesrc import tasks
from bayesrc.models import DeltaRule, DirichletBelief, RandomChoice
from bayesrc.validation.study import Agents

SHORT = tasks.SetSizeLearning(visits=1, blocks=2)
BY_SIZE = DeltaRule(beta=brc.By("set_size"))


@pytest.fixture(scope="module")
def example():
    return brc.load_dataset("example").select(["sim01", "sim02", "sim03"])


def test_truths_follow_the_priors_unless_given():
    given = {"beta": {3: 7, 6: pm.Uniform.dist(1, 2)}, "tau": np.linspace(0, 1, 400)}
    _, truths = brc.simulate_study(BY_SIZE, SHORT, given, subjects=400)
    assert (truths.beta.sel(set_size=3) == 7).all()
    assert stats.kstest(truths.beta.sel(set_size=6), stats.uniform(1, 1).cdf).pvalue > 1e-3
    assert stats.kstest(special.logit(truths.learning_rate), stats.norm(0, 1.5).cdf).pvalue > 1e-3
    assert list(truths.tau) == list(given["tau"])
    assert "learning_rate from the prior" in brc.summarize(truths)


def test_each_subject_plays_with_their_own_truths(example):
    given = {"beta": 0, "tau": {"sim03": 0, "sim01": 0, "sim02": 50}}
    trials, _ = brc.simulate_study(DeltaRule(), example, given)
    table = trials.to_dataframe().dropna(subset="action")
    kinds = table.groupby(["subject", "block"]).action.nunique().groupby("subject").max()
    assert kinds.to_dict() == {"sim01": 3, "sim02": 1, "sim03": 3}


def test_a_derived_parameter_may_be_given():
    task = tasks.DrawnBandit(arms=2, outcomes=(0, 1, 2), trials=3, blocks=2)
    _, truths = brc.simulate_study(DirichletBelief(), task, {"beta": 2, "alpha": 0.5}, subjects=2)
    assert truths.kappa.to_numpy() == pytest.approx(2 / (1 + 3 * 0.5))


def test_real_subjects_are_copied_in_turn_with_their_own_fitted_values(example):
    fitted = brc.fit(BY_SIZE, example, method="map")
    trials, truths = brc.simulate_study(BY_SIZE, example, fitted, subjects=7)
    for copy in range(1, 8):
        original = example.subjects[(copy - 1) % 3]
        ours, theirs = trials.select([copy]), example.select([original])
        design = ["block", "trial", "state", "correct", "set_size"]
        assert ours.to_dataframe()[design].equals(theirs.to_dataframe()[design])
        assert (ours.answered == theirs.answered).all()
        expected = fitted["posterior"]["beta"].sel(subject=original).to_numpy().ravel()
        assert list(truths.beta.sel(subject=copy)) == list(expected)
    assert (trials.select([1]).action != trials.select([4]).action).any()


def test_a_subject_whose_maximum_diverges_gives_no_truths():
    table = pd.DataFrame({"subject": ["sure"] * 20 + ["mixed"] * 20, "reward": 1})
    trials = brc.read_trials(table.assign(action=[1] * 20 + [1, 1, 1, 2] * 5), outcomes=[0, 1])
    model = DeltaRule(tau=0, learning_rate=0.5)
    with pytest.warns(brc.ResultWarning):
        fitted = brc.fit(model, trials, method="mle")
    with pytest.warns(brc.ResultWarning, match="leave out 1 subject: sure"):
        _, truths = brc.simulate_study(model, tasks.FixedBandit(), fitted, subjects=5)
    assert (truths.beta == fitted["posterior"]["beta"].sel(subject="mixed").item()).all()


@pytest.mark.parametrize("length", [45, 700])
def test_blocks_are_cut_or_added_to_reach_a_number_of_trials(example, length):
    for design in example, tasks.SetSizeLearning(set_sizes=(6, 3)):
        agents = Agents.draw(RandomChoice(), design, None, 2, seed=0)
        table = agents.play(slice(None), [1, 2], 0, length).trials
        sizes = np.bincount(table.block[table.subject == 0])
        assert list(np.bincount(table.subject)) == [length, length]
        assert list(sizes) == ([45] if length == 45 else [60, 30] * 7 + [60, 10])
        assert ((table.reward == 1) == (table.action == table.correct)).all()


def test_faulty_truths(example):
    fitted = brc.fit(BY_SIZE, example, method="map")
    in_cents = tasks.FixedBandit(means=(0, 100), sd=1)
    for model, design, truths, message in [
        (DeltaRule(), SHORT, {"betta": 1}, "no parameter betta"),
        (DeltaRule(), SHORT, {"beta": -1}, "from 0 to inf"),
        (DeltaRule(), SHORT, {"beta": pm.Normal.dist()}, "prior reaches"),
        (DeltaRule(), SHORT, {"tau": [1, 2]}, "each of the 20"),
        (DeltaRule(tau=0), SHORT, {"tau": 1}, "fixes tau"),
        (BY_SIZE, SHORT, {"beta": {3: 1}}, "set_size 6"),
        (DeltaRule(), SHORT, [1, 2], "must be a dict"),
        (DeltaRule(), tasks.FixedBandit, None, "Call it"),
        (DeltaRule(), SHORT, fitted, r"beta=By\('set_size'\)"),
        (DeltaRule(window=2), SHORT, fitted, "Fit that model first"),
        (DeltaRule(initial_value=0), in_cents, brc.fit(DeltaRule(), example, method="map"), "unit"),
    ]:
        with pytest.raises(brc.InputError, match=message):
            brc.simulate_study(model, design, truths)


@pytest.mark.parametrize("size", [3, 50])
def test_a_table_of_truths_plays_a_generated_task_row_for_row(size):
    trials, truths = brc.simulate_study(BY_SIZE, SHORT, subjects=size)
    again, same = brc.simulate_study(BY_SIZE, SHORT, truths)
    assert same.equals(truths)
    assert again.fingerprint == trials.fingerprint
    _, twice = brc.simulate_study(BY_SIZE, SHORT, truths, subjects=2 * size)
    assert list(twice.tau) == 2 * list(truths.tau)


def test_a_frames_rows_are_subjects_and_never_levels():
    _, truths = brc.simulate_study(BY_SIZE, SHORT, pd.DataFrame({"beta": np.arange(8.0)}))
    assert truths.beta.to_numpy().tolist() == [[row, row] for row in range(8)]
    with pytest.raises(brc.InputError, match="no lags or levels"):
        brc.simulate_study(DeltaRule(), SHORT, {"tau": dict.fromkeys(range(1, 51), 0)}, subjects=50)


def test_one_subjects_trials_as_the_design_keep_all_the_fits_subjects(example):
    fitted = brc.fit(DeltaRule(), example, method="map")
    design, taus = example.select(["sim02"]), fitted["posterior"]["tau"].to_numpy().ravel()
    assert set(brc.simulate_study(DeltaRule(), design, fitted, subjects=6)[1].tau.data) == set(taus)
    assert brc.simulate_study(DeltaRule(), design, fitted)[1].tau.item() == taus[1]
    table = pd.DataFrame({"tau": taus}, example.subjects.to_numpy())
    with pytest.raises(brc.InputError, match="no subject sim01, sim03"):
        brc.simulate_study(DeltaRule(), design, table, subjects=6)
