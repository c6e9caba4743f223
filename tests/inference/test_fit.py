import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from oracles import grid_posterior, loop_loglik
from scipy import optimize, special, stats

import bayesrc as brc
from bayesrc.inference.separate import bic
from bayesrc.modeling import Model, Real, RecentChoices, log
from bayesrc.models import DeltaRule

ACTIONS = [1, 2, 3]


def test_posterior_means_equal_a_grids(agents):
    trials = agents(3, n_blocks=2)
    result = brc.fit(DeltaRule(), trials)
    assert result.posterior["tau"].dims == ("chain", "draw", "subject")
    for subject, rows in trials.to_dataframe().groupby("subject"):
        posterior = result.posterior.to_dataset().sel(subject=subject)
        for name, mean in grid_posterior(rows, ACTIONS, points=45)[1].items():
            assert abs(posterior[name].mean() - mean) < 0.15 * posterior[name].std()
    worst = az.rhat(result).to_dataset().to_dataarray().max("variable")
    np.testing.assert_allclose(result.diagnostics["r_hat"], worst, atol=2e-3)


@pytest.mark.parametrize("method", ["mle", "map"])
def test_point_estimates_equal_scipys_on_a_plain_loop(agents, method):
    trials = agents(1)
    rows = trials.to_dataframe()

    def cost(x):
        prior = stats.norm.logpdf(x, [1, 0, 0.5], [1, 1.5, 1]).sum() if method == "map" else 0
        return -loop_loglik(rows, ACTIONS, np.exp(x[0]), x[2], special.expit(x[1])) - prior

    best = optimize.minimize(cost, np.zeros(3)).x
    result = brc.fit(DeltaRule(), trials, method=method)
    found = [result.posterior[name].item() for name in ("beta", "learning_rate", "tau")]
    np.testing.assert_allclose(found, [np.exp(best[0]), special.expit(best[1]), best[2]], atol=1e-3)
    assert result.diagnostics["loglik"] == pytest.approx(
        brc.loglik(DeltaRule(), trials, result.posterior)
    )

    steps = 1e-3 * np.eye(3)
    hessian = [
        [
            cost(best + a + b) - cost(best + a - b) - cost(best - a + b) + cost(best - a - b)
            for a in steps
        ]
        for b in steps
    ]
    assert result.standard_error["tau"].item() == pytest.approx(
        np.sqrt(4e-6 * np.linalg.inv(hessian)[2, 2]), rel=1e-3
    )


def test_a_flat_prior_makes_map_the_maximum_likelihood(agents):
    trials, model = (
        agents(2),
        DeltaRule(beta=4, learning_rate=pm.Uniform.dist(0, 1), tau=pm.Uniform.dist(-3, 3)),
    )
    xr.testing.assert_allclose(
        *(brc.fit(model, trials, method=m)["posterior"].to_dataset() for m in ("map", "mle")),
        atol=1e-5,
    )


def test_bic_ignores_the_prior(agents):
    assert bic(-50, 2, 100) == pytest.approx(109.2103, abs=1e-4)
    trials = agents(2)
    fits = [
        brc.fit(DeltaRule(tau=prior), trials, method="mle").diagnostics
        for prior in (None, pm.Uniform.dist(5, 6))
    ]
    np.testing.assert_array_equal(fits[0]["bic"], fits[1]["bic"])
    np.testing.assert_allclose(fits[0]["bic"], 3 * np.log(180) - 2 * fits[0]["loglik"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beta": pm.Normal.dist(0, 1)}, "pm.Truncated"),
        ({"tau": pm.Normal.dist(0, 1, size=3)}, "one number"),
        ({"tau": pm.Poisson.dist(1)}, "continuous"),
        ({"tau": pm.Censored.dist(pm.Normal.dist(), 0, None)}, "pile up"),
        ({"tau": pm.Flat.dist()}, "proper"),
        ({"tau": pm.Normal.dist(pm.Normal.dist(), 1)}, "fixed"),
        ({"tau": stats.norm(0, 1)}, "pm.Normal.dist"),
        ({"beta": 1, "tau": 0, "learning_rate": 0.5}, "no free parameter"),
    ],
)
def test_unusable_priors_are_refused(agents, options, message):
    with pytest.raises(brc.ModelError, match=message):
        brc.fit(DeltaRule(**options), agents(1), method="map")


def test_a_singular_hessian_names_its_subject_and_spares_the_rest(agents):
    table = agents(2).to_dataframe()
    table.loc[table.subject == 1, "reward"] = 0
    trials = brc.read_trials(table)
    with pytest.warns(
        brc.ResultWarning, match=r"1 subject: 1 \(singular Hessian: beta, learning_rate"
    ):
        result = brc.fit(DeltaRule(), trials, method="mle")
    assert result.standard_error["beta"].isnull().values.tolist() == [False, True]
    assert result.attrs["method"] == "mle"


def test_a_diverging_estimate_is_named(choices):
    with pytest.warns(brc.ResultWarning, match="maximum likelihood diverges in beta"):
        brc.fit(DeltaRule(tau=0, learning_rate=0.5), choices("A" * 20, [1] * 20), method="mle")


class BreaksOnRepeats(Model):
    weight = Real(0, 1)
    count = RecentChoices(3)

    def logits(self):
        return self.weight * log(2.5 - self.count)


@pytest.mark.parametrize("method", ["nuts", "mle"])
def test_one_subjects_failure_costs_no_other_result(choices, method):
    actions = "ABBABAABAB" + "AAAAABABAB" + "-" * 10
    trials = choices(actions, [1] * 30, subject=np.repeat(["fine", "broken", "absent"], 10))
    with pytest.warns(brc.ResultWarning, match=r"absent \(no answered trials\); broken"):
        result = brc.fit(BreaksOnRepeats(), trials, method=method)
    assert result.posterior["weight"].isnull().any(("chain", "draw")).values.tolist() == [
        True,
        True,
        False,
    ]


def test_too_few_draws_are_reported(agents):
    with pytest.warns(brc.ResultWarning, match="bulk ESS"):
        brc.fit(DeltaRule(), agents(1), draws=20)


def test_a_level_that_a_subject_never_met_is_not_estimated(agents):
    table = agents(2).to_dataframe().query("subject == 0 or set_size == 3")
    result = brc.fit(DeltaRule(beta=brc.By("set_size")), brc.read_trials(table), method="map")
    assert result.posterior["beta"].isnull().values.ravel().tolist() == [False, False, False, True]
    assert result.diagnostics["n_parameters"].values.tolist() == [4, 3]


def test_short_subjects_in_any_order_equal_their_fits_alone():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "subject": np.repeat([10, 2, 1], [3, 5, 4]),
            "action": rng.integers(2, size=12),
            "reward": rng.integers(2, size=12),
        }
    )
    trials = brc.read_trials(table)
    together = brc.fit(DeltaRule(), trials).posterior.to_dataset()
    for subject, rows in table.groupby("subject"):
        alone = brc.fit(DeltaRule(), brc.read_trials(rows, task=trials.task)).posterior.to_dataset()
        xr.testing.assert_equal(alone, together.sel(subject=[subject]))


class TwoModes(Model):
    """Only the square of the weight matters, so the prior alone decides between its signs."""

    weight = Real(0.5, 1)
    count = RecentChoices(1)

    def logits(self):
        return self.weight**2 * self.count


def test_separate_modes_get_their_share_of_draws_and_evidence(choices):
    trials = choices(("A" * 10 + "B" * 10) * 20, [0] * 400)
    grid = np.linspace(-4, 4, 4001)
    joint = 360 * special.log_expit(grid**2) + 39 * special.log_expit(-(grid**2)) + np.log(0.5)
    joint += stats.norm.logpdf(grid, 0.5) + np.log(grid[1] - grid[0])
    result = brc.fit(TwoModes(), trials)
    assert result.diagnostics["modes"].item() == 2
    share = special.softmax(joint)[grid < 0].sum()
    assert (result.posterior["weight"] < 0).mean().item() == pytest.approx(share, abs=0.02)
    found = brc.compare({"free": TwoModes(), "fixed": TwoModes(weight=1)}, trials)
    assert found.log_evidence[0, 0].item() == pytest.approx(special.logsumexp(joint), abs=0.05)
