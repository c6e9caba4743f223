import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy import special, stats

import bayesrc as brc
from bayesrc.models import DeltaRule, KnownValues

KNOWN = KnownValues(tau=0)


def sure_arm(**subjects):
    """Each subject's numbers of choices of an arm that pays 1, and of one that pays 0."""
    rows = [
        (name, action, 2 - action)
        for name, counts in subjects.items()
        for action in np.repeat([1, 2], counts)
    ]
    table = pd.DataFrame(rows, columns=["subject", "action", "reward"])
    return brc.read_trials(table, actions=[1, 2], reward_table={1: [1, 0]})


def by_arviz(posterior, log_prior, loglik, group):
    parts = {"log_prior": log_prior, "log_likelihood": loglik}
    groups = {name: xr.Dataset({"all": values}) for name, values in parts.items()}
    return az.psense(xr.DataTree.from_dict(groups | {"posterior": posterior}), group=group)


@pytest.mark.parametrize("own", [False, True])
def test_separate_fits_equal_arviz_on_densities_written_out(own):
    model = KnownValues(tau=0, beta=pm.Gamma.dist(4, 1)) if own else KNOWN
    trials = sure_arm(many=(800, 200), few=(3, 1))
    fitted = brc.fit(model, trials)
    result = brc.prior_sensitivity(model, trials, fitted)
    for subject, (wins, losses) in {"many": (800, 200), "few": (3, 1)}.items():
        posterior = fitted["posterior"].to_dataset().sel(subject=subject, drop=True)
        beta = posterior.beta
        prior = stats.gamma.logpdf(beta, 4) if own else stats.norm.logpdf(np.log(beta), 1)
        loglik = wins * special.log_expit(beta) + losses * special.log_expit(-beta)
        for group in "prior", "likelihood":
            expected = by_arviz(posterior, beta.copy(data=prior), loglik, group).beta.item()
            found = result[f"{group}_sensitivity"].sel(subject=subject).item()
            assert found == pytest.approx(expected, rel=1e-3)
    assert result.diagnosis.sel(subject="many") == ""
    assert result.diagnosis.sel(subject="few") != ""


def test_a_hierarchy_scales_only_its_top_priors(tmp_path):
    trials = brc.load_dataset("example-groups")
    trials, model = trials.select(trials.subjects[:8]), DeltaRule(learning_rate=0.4)
    options = {"hierarchical": True, "correlated": True, "formula": {"tau": "~ diagnosis"}}
    fitted = brc.fit(model, trials, **options, log_likelihood="subject")
    result, draws = brc.prior_sensitivity(model, trials, fitted), fitted["posterior"].to_dataset()

    normal = [draws.beta_mean - 1, draws.tau_mean - 0.5, draws.beta_sd, draws.tau_sd]
    squares = sum(z**2 for z in normal) + (draws.tau_effect**2).sum("tau_term")
    log_prior = np.log(1 - draws.correlation**2).sum("pair") - squares / 2
    loglik = fitted["log_likelihood"]["choices"].sum("point")
    for group in "prior", "likelihood":
        expected = by_arviz(draws[["tau_sd", "tau_group"]], log_prior, loglik, group)
        found = result[f"{group}_sensitivity"].to_series()
        assert found["tau_sd"] == pytest.approx(expected.tau_sd.item(), rel=1e-3)
        patients = expected.tau_group.sel(diagnosis="patient").item()
        assert found["tau_group[patient]"] == pytest.approx(patients, rel=1e-3)

    result.to_netcdf(tmp_path / "result.nc", engine="h5netcdf")
    opened = xr.load_dataset(tmp_path / "result.nc")
    assert "tau: diagnosis patient - control" in brc.summarize(opened)
    assert "Sensitivity" in brc.plot_sensitivity(opened, Figure().add_subplot()).get_xlabel()


def test_a_subject_without_choices_is_named():
    trials = sure_arm(a=(30, 10), b=(3, 1))
    with pytest.warns(brc.ResultWarning, match=r"Left out 1 subject: b \(no answered"):
        result = brc.prior_sensitivity(KNOWN, trials.without(trials.subject == 1))
    assert list(result.included) == [True, False]


def test_the_fit_must_have_draws_under_the_same_priors():
    trials = sure_arm(a=(30, 10))
    with pytest.raises(brc.InputError, match="method='nuts'"):
        brc.prior_sensitivity(KNOWN, trials, brc.fit(KNOWN, trials, method="map"))
    other = KnownValues(tau=0, beta=pm.Exponential.dist(1))
    with pytest.raises(brc.InputError, match="other priors"):
        brc.prior_sensitivity(other, trials, brc.fit(KNOWN, trials))
