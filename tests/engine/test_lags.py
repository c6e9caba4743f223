import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracles import lagged_regressors, ragged_table
from scipy import optimize, special

import bayesrc as brc
from bayesrc.models import LaggedRegression

# Maximum likelihood on collins2018: reward lags 1 to 5, choice lags 1 to 5, and the likelihood.
REFERENCE = {
    83: "1.91288 .71555 1.12842 .07709 .82737 -.03662 .21211 -.02817 .00351 .18158 -352.411575097",
    84: "1.24051 .87844 .08677 .74797 .63691 .2685 .19606 -.05578 .15673 -.06355 -489.291121506",
    85: "2.11145 .78956 .03329 1.44512 .64148 -.10064 .14254 .03909 -.19952 -.03739 -308.30131954",
}


def by_lag(weights):
    return dict(enumerate(weights, start=1))


def weights_of(result, subject):
    own = result["posterior"].sel(subject=subject)
    return np.append(own["reward_weight"], own["choice_weight"])


@pytest.mark.parametrize(("seed", "lags", "offers"), [(0, 5, False), (1, 1, True), (2, 8, True)])
def test_the_likelihood_equals_a_plain_loop(seed, lags, offers):
    table, actions = ragged_table(seed, offers=offers)
    weights = np.random.default_rng(seed).normal(size=2 * lags)
    params = {"reward_weight": by_lag(weights[:lags]), "choice_weight": by_lag(weights[lags:])}
    found = brc.loglik(LaggedRegression(lags=lags), brc.read_trials(table, actions=actions), params)
    for subject, rows in table.groupby("subject"):
        trials = lagged_regressors(rows, actions, lags)
        expected = sum(special.log_softmax(x @ weights)[chosen] for x, chosen in trials)
        assert found.sel(subject=subject) == pytest.approx(expected, abs=1e-9)


def test_a_miss_keeps_its_place_in_the_lags(choices):
    trials = choices("A-B", [1, None, 0])
    for name in "reward_weight", "choice_weight":
        for weights, expected in ({1: 3, 2: 0}, 0.5), ({1: 0, 2: 3}, special.expit(3)):
            params = {"reward_weight": 0, "choice_weight": 0, name: weights}
            found = brc.choice_probabilities(LaggedRegression(lags=2), trials, params)
            assert found.sel(action="A")[2] == pytest.approx(expected)


def test_no_prediction_sees_its_own_trial_or_a_later_one():
    table, actions = ragged_table(3, n_subjects=1, rewards="binary")
    task, params = brc.read_trials(table, actions=actions).task, {"reward_weight": 1.0}
    model, at = LaggedRegression(choice_weight=0.5), table.action.dropna().index[6]
    later = table.action.notna() & (table.index >= at)
    changed = table.assign(
        action=table.action.mask(later, "a"), reward=table.reward.mask(later, 1 - table.reward)
    )
    before, after = (
        brc.choice_probabilities(model, brc.read_trials(t, task=task), params).to_numpy()
        for t in (table, changed)
    )
    np.testing.assert_array_equal(before[: at + 1], after[: at + 1])
    assert not np.array_equal(before, after, equal_nan=True)


def test_the_reference_weights_of_three_people(public):
    result = brc.fit(LaggedRegression(), public("collins2018").select(REFERENCE), method="mle")
    for subject, text in REFERENCE.items():
        *weights, loglik = map(float, text.split())
        np.testing.assert_allclose(weights_of(result, subject), weights, atol=1e-3)
        assert result["diagnostics"]["loglik"].sel(subject=subject) == pytest.approx(
            loglik, abs=1e-6
        )


def test_every_method_recovers_simulated_weights(agents):
    truth = {"reward_weight": {1: 2.0, 2: 0.5}, "choice_weight": {1: -0.5, 2: 0.5}}
    model = LaggedRegression(lags=2)
    trials = brc.simulate(model, agents(6, n_blocks=12), truth, seed=1)
    for options in {"method": "mle"}, {"method": "map"}, {}, {"hierarchical": True}:
        posterior = brc.fit(model, trials, **options)["posterior"]
        for name, values in truth.items():
            found = posterior[name].mean(("chain", "draw", "subject"))
            np.testing.assert_allclose(found, [*values.values()], atol=0.2)
    rivals = {"two": model, "none": LaggedRegression(lags=2, choice_weight=0)}
    assert brc.compare(rivals, trials).probability.sel(model="two").min() > 0.9


def separable(trials):
    """Whether some direction raises a chosen logit and lowers none, by linear programming."""
    margins = np.vstack([x[chosen] - x for x, chosen in trials])
    found = optimize.linprog(-margins.sum(axis=0), -margins, 0 * margins[:, 0], bounds=(-1, 1))
    return -found.fun > 1e-6


def test_exactly_the_separable_subjects_are_named_and_left_out_of_the_summary(agents):
    trials = agents(30, beta=np.geomspace(2, 30, 30), n_blocks=2, set_sizes=(3,))
    table = trials.to_dataframe()
    expected = table.groupby("subject").apply(
        lambda t: separable(lagged_regressors(t, [1, 2, 3], 2))
    )
    assert 3 < expected.sum() < 27
    with pytest.warns(brc.ResultWarning, match="maximum likelihood diverges in reward_weight"):
        result = brc.fit(LaggedRegression(lags=2), trials, method="mle")
    assert result["diagnostics"]["diverged"].to_numpy().tolist() == expected.tolist()
    assert not result.attrs["trusted"]

    groups = pd.Series(np.where(trials.subjects % 2, "odd", "even"), trials.subjects, name="parity")
    with pytest.warns(brc.ResultWarning, match=f"leaves out {expected.sum()} subjects"):
        summary = brc.group_summary(result, groups[::-1])
    kept = [weights_of(result, s)[0] for s in trials.subjects if s % 2 and not expected[s]]
    found = summary.reward_weight.sel(parity="odd", lag=1)
    np.testing.assert_allclose(found, [np.mean(kept), pd.Series(kept).sem(), len(kept)])


def test_weights_vary_by_lag_and_condition_at_once():
    table, actions = ragged_table(4)
    trials = brc.read_trials(table, actions=actions)
    weights = xr.DataArray([[1, 2], [3, 4]], {"load": ["low", "high"], "lag": [1, 2]})
    model = LaggedRegression(lags=2, reward_weight=brc.By("load"), choice_weight=0)
    found = brc.choice_probabilities(model, trials, {"reward_weight": weights})
    for load in "low", "high":
        params = {"reward_weight": weights.sel(load=load, drop=True)}
        alone = brc.choice_probabilities(LaggedRegression(lags=2, choice_weight=0), trials, params)
        rows = (trials.covariates.load == load).to_numpy()
        np.testing.assert_allclose(found[rows], alone[rows])


def test_the_unit_of_reward_changes_no_evidence():
    table, actions = ragged_table(5, n_subjects=1)
    models = {"one": LaggedRegression(lags=1), "two": LaggedRegression(lags=2)}
    evidence = [
        brc.compare(models, brc.read_trials(rows, actions=actions)).log_evidence
        for rows in (table, table.assign(reward=100 * table.reward))
    ]
    np.testing.assert_allclose(*evidence, atol=1e-4)


@pytest.mark.parametrize("lags", [0, 2.5, "all", True, 51])
def test_impossible_lags_are_refused(choices, lags):
    with pytest.raises(brc.ModelError, match="whole number from 1 to 50"):
        brc.fit(LaggedRegression(lags=lags), choices("AB", [1, 0]))
