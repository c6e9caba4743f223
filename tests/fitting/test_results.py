"""Results as ArviZ objects: pointwise likelihoods, plots and files."""

import arviz as az
import matplotlib
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot
from oracles import ragged_table, two_group_table

import bayesrc as brc
from bayesrc.fitting import log_likelihood
from bayesrc.models import DeltaRule

TRIALS = brc.read_trials(two_group_table(4))
POOLED = {"hierarchical": True, "formula": {"tau": "~ drug + group"}}


@pytest.mark.parametrize("options", [{"hierarchical": True}, {}, {"method": "map"}])
def test_pointwise_terms_are_the_logs_of_the_choices_probabilities(options):
    table, actions = ragged_table(1, offers=True)
    trials, model = brc.read_trials(table, actions=actions), DeltaRule(beta=brc.By("load"))
    result = brc.fit(model, trials, log_likelihood=True, **options).isel(chain=-1, draw=-1)
    params = {name: result["posterior"][name] for name in ("beta", "learning_rate", "tau")}
    params["initial_value"] = result["posterior"]["initial_value"]
    probabilities = brc.choice_probabilities(model, trials, params)[trials.answered]
    chosen = probabilities.to_numpy()[np.arange(len(probabilities)), trials.action[trials.answered]]
    found = result["log_likelihood"]["choices"]
    np.testing.assert_allclose(found, np.log(chosen), atol=1e-9)
    for name in "subject", "block", "trial":
        np.testing.assert_array_equal(found[name], probabilities[name])


@pytest.mark.parametrize(("unit", "count"), [("trial", 216), ("block", 16), ("subject", 4)])
def test_points_sum_to_the_joint(unit, count):
    result = brc.fit(DeltaRule(), TRIALS, log_likelihood=unit, **POOLED).isel(chain=1, draw=5)
    params = {name: result["posterior"][name] for name in ("beta", "learning_rate", "tau")}
    joint, found = (
        brc.loglik(DeltaRule(tau=brc.By("drug")), TRIALS, params),
        result["log_likelihood"],
    )
    assert found.sizes["point"] == count
    np.testing.assert_allclose(found["choices"].groupby("subject").sum(), joint, atol=1e-9)


def test_a_large_study_gets_runs_of_trials_that_fit_in_memory(monkeypatch):
    monkeypatch.setattr(log_likelihood, "_COMFORTABLE", 8 * 4000 * 70)
    monkeypatch.setattr(log_likelihood, "_LARGEST", 8 * 4000 * 100)
    with pytest.warns(brc.ResultWarning, match="run of up to 4 consecutive trials"):
        runs = brc.fit(DeltaRule(), TRIALS, log_likelihood=True)["log_likelihood"]["choices"]
    blocks = brc.fit(DeltaRule(), TRIALS, log_likelihood="block")["log_likelihood"]["choices"]
    assert runs.sizes["point"] <= 70
    assert runs.n_trials.sum() == len(TRIALS)
    np.testing.assert_allclose(runs.sum("point"), blocks.sum("point"), atol=1e-9)
    with pytest.raises(brc.InputError, match="fewer points"):
        brc.fit(DeltaRule(), TRIALS, log_likelihood="trial")


def test_the_points_of_millions_of_trials_fit_in_a_gigabyte(public):
    with pytest.warns(brc.ResultWarning, match="consecutive trials"):
        point = log_likelihood.points(public("steyvers2019"), True, 4000)
    assert 2**29 < 8 * 4000 * (point.max() + 1) <= 2**30


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("options", [{}, POOLED])
def test_arviz_plots_and_compares_results_as_they_are(options, agents):
    matplotlib.use("agg")
    result = brc.fit(DeltaRule(), TRIALS, log_likelihood=True, **options)
    for plot in az.plot_trace, az.plot_rank, az.plot_forest, az.plot_energy:
        assert plot(result).viz["figure"].item().axes
    guessing = brc.fit(DeltaRule(beta=0, learning_rate=0.5), TRIALS, log_likelihood=True)
    compared = az.compare({"guessing": guessing, "learning": result})
    assert compared.index[0] == "learning"
    assert az.plot_compare(compared).viz["figure"].item().axes
    pyplot.close("all")


def test_a_saved_hierarchy_opens_whole_and_serves_every_function(tmp_path):
    result = brc.fit(DeltaRule(), TRIALS, log_likelihood="block", correlated=True, **POOLED)
    result.to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    with xr.open_datatree(tmp_path / "fit.nc") as opened:
        assert opened.equals(result)
        assert brc.summarize(opened) == brc.summarize(result)
        checks = [brc.predictive_check(DeltaRule(), TRIALS, r, draws=5) for r in (opened, result)]
    assert checks[0].equals(checks[1])


def test_a_prior_check_spreads_wider_than_a_posterior_one():
    prior, posterior = (make(DeltaRule(), TRIALS, **POOLED) for make in (brc.sample_prior, brc.fit))
    checks = [
        brc.predictive_check(DeltaRule(), TRIALS, r, group="group") for r in (prior, posterior)
    ]
    wide, narrow = (check["repeats"]["replicates"].std("draw") for check in checks)
    assert [check.attrs["kind"] for check in checks] == ["prior", "posterior"]
    assert (wide > narrow).all()


@pytest.mark.parametrize("other", [DeltaRule(tau=0), DeltaRule(window=3)], ids=repr)
def test_a_result_is_not_used_with_another_model(other):
    with pytest.raises(brc.InputError, match="which is not DeltaRule"):
        brc.predictive_check(other, TRIALS, brc.sample_prior(DeltaRule(), TRIALS))


def test_a_result_is_not_used_with_other_rewards():
    table = two_group_table(4)
    other = brc.read_trials(table.assign(reward=100 * table.reward))
    with pytest.raises(brc.InputError, match="of other trials"):
        brc.predictive_check(DeltaRule(), other, brc.sample_prior(DeltaRule(), TRIALS))


def test_a_column_of_trials_does_not_pass_for_subjects_groups():
    result = brc.fit(DeltaRule(), TRIALS, method="map")
    with pytest.raises(brc.InputError, match="one entry for each subject"):
        brc.group_summary(result, two_group_table(4).group)


def test_a_ridge_that_runs_to_infinity_is_named(public):
    with pytest.warns(brc.ResultWarning, match="diverges in beta"):
        result = brc.fit(DeltaRule(), public("collins2014"), method="mle")
    huge = result["posterior"]["beta"].squeeze() > 1000
    assert huge.sum() >= 5
    assert result["diagnostics"]["diverged"][huge].all()
