"""Hierarchical posteriors, against other ways to the same answer."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from oracles import two_group_table
from scipy import special, stats

import bayesrc as brc
from bayesrc.hierarchy import tuning
from bayesrc.hierarchy.approximation import Split
from bayesrc.inference import nuts
from bayesrc.modeling import Model, PastChoices, Real, log
from bayesrc.models import DeltaRule

SAMPLE = "chain", "draw"


def assert_agree(ours, theirs, names):
    """Means and SDs, within Monte Carlo error."""
    for name in names:
        pair = [tree["posterior"][name] for tree in (ours, theirs)]
        for method, statistic in ("mean", xr.DataArray.mean), ("sd", xr.DataArray.std):
            first, second = (statistic(draws, SAMPLE).to_numpy().ravel() for draws in pair)
            errors = [np.ravel(az.mcse(draws, method=method)) for draws in pair]
            assert (np.abs(first - second) < 4.5 * np.hypot(*errors)).all(), (name, method)


def with_scan(trials):
    """The delta rule with tau ~ group, one block a subject, as a PyMC user would write it."""
    table, n = trials.to_dataframe(), len(trials.subjects)
    state, action, reward = (
        table[name].to_numpy().reshape(n, -1).T for name in ("state", "action", "reward")
    )
    action, everyone = action - 1, np.arange(n)
    taken = np.eye(3)[action]
    counts = np.array([taken[max(t - 5, 0) : t].sum(axis=0) for t in range(len(taken))])
    with pm.Model() as model:

        def pooled(name, mean, sd):
            centre, spread = pm.Normal(f"{name}_mean", mean, sd), pm.HalfNormal(f"{name}_sd", sd)
            return centre + spread * pm.Normal(f"{name}_z", shape=n)

        beta = pm.Deterministic("beta", pt.exp(pooled("beta", 1, 1)))
        rate = pm.Deterministic("learning_rate", pt.sigmoid(pooled("learning_rate", 0, 1.5)))
        effect = pm.Normal("tau_effect", 0, 1) * (everyone % 2 - 0.5)
        tau = pm.Deterministic("tau", pooled("tau", 0.5, 1) + effect)

        def step(state, action, reward, values, rate):
            cell = values[everyone, state, action]
            return cell.inc(rate * (reward - cell)), values[everyone, state]

        _, values = pytensor.scan(
            step,
            [pt.as_tensor(column) for column in (state, action, reward)],
            [pt.zeros((n, 3, 3)), None],
            rate,
            return_updates=False,
        )
        logits = beta[:, None] * values + tau[:, None] * np.log(counts + 1)
        pm.Categorical("choices", logit_p=logits, observed=action)
    return model


def in_two_groups(trials):
    table = trials.to_dataframe()
    return brc.read_trials(table.assign(group=table.subject % 2), task=trials.task)


def test_it_agrees_with_the_model_written_by_hand_with_scan(agents):
    trials = in_two_groups(agents(6, tau=np.linspace(0, 1, 6), n_blocks=1, set_sizes=(3,)))
    ours = brc.fit(DeltaRule(), trials, hierarchical=True, formula={"tau": "~ group"}, draws=3000)
    with with_scan(trials):
        theirs = pm.sample(
            chains=2, draws=1500, target_accept=0.9, random_seed=0, progressbar=False
        )
    names = "beta", "learning_rate", "tau"
    pooled = [f"{name}_{part}" for name in names for part in ("mean", "sd")]
    assert_agree(ours, theirs, [*pooled, "tau_effect", "learning_rate", "tau"])


@pytest.mark.parametrize("backend", ["numba", "jax"])
def test_the_built_model_can_be_extended_and_gives_the_same_posterior(backend):
    pytest.importorskip(backend)
    trials = brc.read_trials(two_group_table(6))
    model = DeltaRule(beta=brc.By("set_size"), learning_rate=pm.Beta.dist(2, 2))
    options = {"hierarchical": True, "formula": {"tau": "~ group + drug"}}
    ours = brc.fit(model, trials, **options, draws=2000)
    with brc.build(model, trials, **options) as built:
        pm.Deterministic("ratio", built["beta_group"][1] / built["beta_group"][0])
        theirs = pm.sample(
            chains=2, target_accept=0.95, backend=backend, random_seed=0, progressbar=False
        )
    assert "ratio" in theirs["posterior"]
    assert_agree(ours, theirs, ours["posterior"].data_vars)
    for name, draws in ours["posterior"].data_vars.items():
        assert theirs["posterior"][name].dims == draws.dims


def test_the_form_follows_how_much_each_subject_tells(agents):
    tau = np.linspace(-1, 2, 12)
    few, many = agents(12, tau=0.5, n_blocks=1, visits=3), agents(12, tau=tau, n_blocks=12)
    for trials, form, centred in (few, "non-centred", 0), (many, "centred", 1):
        model = DeltaRule(beta=4, learning_rate=0.4)
        diagnostics = brc.fit(model, trials, hierarchical=True)["diagnostics"]
        assert diagnostics["parametrisation"].sel(spread="tau") == form
        assert brc.build(model, trials, hierarchical=True)["centred"].get_value() == centred


class Lopsided(Model):
    """Its likelihood has a mode on each side of zero, of unequal widths."""

    lean = Real(0.3, 1)
    last = PastChoices(1)

    def logits(self):
        return self.lean**2 * (1 + 0.3 * self.lean) ** 2 * self.last[0]


def test_subjects_with_two_modes_get_the_posterior_of_a_grid():
    rng, stays = np.random.default_rng(0), [0.6, 0.7, 0.75]
    actions = [np.cumsum(rng.random(600) > stay) % 2 for stay in stays]
    table = pd.DataFrame({"subject": np.repeat([0, 1, 2], 600), "action": np.concatenate(actions)})
    model = Lopsided(lean=pm.Truncated.dist(pm.Normal.dist(0, 1), -1.66, 1.66))
    result = brc.fit(model, brc.read_trials(table.assign(reward=0)), hierarchical=True, draws=4000)
    assert result["diagnostics"]["split"].any()

    def value(link):
        return 3.32 * special.expit(link) - 1.66

    link, mean, sd = np.linspace(-12, 12, 2401), np.linspace(-7, 7, 141), np.arange(0.02, 5, 0.04)
    logit = (value(link) * (1 + 0.3 * value(link))) ** 2
    stayed = np.array([(np.diff(own) == 0).sum() for own in actions])[:, None]
    likelihood = special.softmax(stayed * logit - 599 * np.logaddexp(0, logit), axis=1)
    population = stats.norm.pdf(link, mean[:, None, None], sd[:, None])
    truncated = stats.truncnorm(-1.66, 1.66)
    scale = special.logit((truncated.ppf(stats.norm.cdf(1)) + 1.66) / 3.32)
    prior = (truncated.pdf(value(mean)) * stats.logistic.pdf(mean))[:, None]
    marginals = population @ likelihood.T + 1e-300
    posterior = prior * stats.norm.pdf(sd, 0, scale) * marginals.prod(axis=2)
    posterior /= posterior.sum()
    negative = (population @ (likelihood * (link < 0)).T / marginals * posterior[..., None]).sum(
        (0, 1)
    )
    assert 0.1 < negative[0] < 0.9
    drawn = result["posterior"]
    np.testing.assert_allclose((drawn["lean"] < 0).mean(SAMPLE), negative, atol=0.04)
    small = posterior[:, sd < 0.6].sum()
    assert (drawn["lean_sd"] < 0.6).mean() == pytest.approx(small, abs=0.04)


def test_splitting_subjects_anywhere_leaves_the_posterior_as_it_is(agents, monkeypatch):
    trials, rng = agents(4, n_blocks=2), np.random.default_rng(0)
    whole = brc.fit(DeltaRule(), trials, hierarchical=True, draws=3000)
    cuts = [Split(rng.normal(0, 2, 3), rng.normal(), rng.normal(0, 0.3, (2, 3))) for _ in range(4)]
    monkeypatch.setattr(tuning, "between_modes", lambda *given: cuts[given[3]])
    split = brc.fit(DeltaRule(), trials, hierarchical=True, draws=3000, seed=1)
    assert split["diagnostics"]["split"].all()
    assert_agree(whole, split, whole["posterior"].data_vars)


@pytest.mark.parametrize("seed", range(5))
def test_a_small_study_converges_with_default_settings(agents, seed):
    log_beta, logit_rate, tau = np.random.default_rng(seed).normal([1.5, -0.5, 0.3], 0.4, (16, 3)).T
    truth = {"beta": np.exp(log_beta), "learning_rate": special.expit(logit_rate), "tau": tau}
    trials = in_two_groups(agents(16, **truth, seed=seed, n_blocks=1, set_sizes=(5,)))
    result = brc.fit(DeltaRule(), trials, hierarchical=True, formula={"tau": "~ group"}, seed=seed)
    summary = az.summary(result, kind="diagnostics", round_to="none")
    assert summary.r_hat.max() <= 1.01
    assert summary.ess_bulk.min() >= 400
    assert not result["sample_stats"]["diverging"].any()
    assert result.attrs["verdict"].startswith("This fit can be trusted")


def test_the_population_of_collins2014(public):
    drawn = brc.fit(DeltaRule(), public("collins2014"), hierarchical=True)["posterior"].mean()
    expected = {"learning_rate": (-0.69, 0.94), "beta": (1.48, 0.21), "tau": (0.02, 0.20)}
    for name, values in expected.items():
        np.testing.assert_allclose([drawn[f"{name}_mean"], drawn[f"{name}_sd"]], values, atol=0.03)


def test_the_seed_alone_fixes_the_draws(agents):
    first, same, other = (
        brc.fit(DeltaRule(), agents(4), hierarchical=True, seed=seed, workers=workers)["posterior"]
        for seed, workers in ((1, 1), (1, 2), (2, 2))
    )
    assert first.equals(same)
    assert not first.equals(other)


def test_a_fit_that_fails_its_checks_says_so(agents):
    with pytest.warns(brc.ResultWarning, match="Do not trust this fit: .*bulk ESS.*tau_sd"):
        result = brc.fit(DeltaRule(), agents(4), hierarchical=True, draws=20)
    assert not result.attrs["trusted"]
    assert "Do not trust this fit" in brc.summarize(result)


def test_a_subject_or_a_level_without_choices_has_no_value():
    table = two_group_table(6)
    silent = (table.subject == 2) | ((table.subject == 3) & (table.drug == "on"))
    trials = brc.read_trials(
        table.assign(action=table.action.mask(silent), reward=table.reward.mask(silent))
    )
    with pytest.warns(brc.ResultWarning, match="2 \\(no answered trials\\)"):
        result = brc.fit(DeltaRule(), trials, hierarchical=True, formula={"tau": "~ drug"})
    lacking = result["posterior"]["tau"].isnull().any(SAMPLE).to_series()
    assert lacking[lacking].index.tolist() == [(2, "off"), (2, "on"), (3, "on")]


def test_a_likelihood_that_is_not_finite_names_its_subject(agents):
    class Undefined(Model):
        weight = Real(0, 1)
        last = PastChoices(1)

        def logits(self):
            return self.weight * log(self.last[0] - 0.5)

    with pytest.raises(brc.ModelError, match="not finite for subject 0, 1"):
        brc.fit(Undefined(), agents(2), hierarchical=True)


@pytest.mark.parametrize(
    ("n_subjects", "options", "message"),
    [
        (1, {"hierarchical": True}, "two or more subjects"),
        (2, {"hierarchical": True, "method": "map"}, "needs method='nuts'"),
        (2, {"formula": {"tau": "~ set_size"}}, "Add hierarchical=True"),
        (2, {"correlated": True}, "Add hierarchical=True"),
    ],
)
def test_impossible_options_are_refused(agents, n_subjects, options, message):
    with pytest.raises(brc.InputError, match=message):
        brc.fit(DeltaRule(), agents(n_subjects), **options)


def test_a_rerun_cannot_hide_a_mode_that_an_earlier_one_found(monkeypatch):
    class Mirrored(Model):
        weight = Real(0, 1)
        last = PastChoices(1)

        def logits(self):
            return self.weight**2 * self.last[0]

    def both_sides_at_first(density, rng, settings, *others):
        chains = sample(density, rng, settings, *others)
        chains.positions[:] = chains.positions[np.abs(chains.positions[:, :, 0].mean(1)).argmin()]
        if settings.thinning == 1:
            chains.positions[0, :, 0] -= 100
        return chains

    sample = nuts.sample
    monkeypatch.setattr(nuts, "sample", both_sides_at_first)
    actions = np.cumsum(np.random.default_rng(0).random(3000) > 0.8) % 2
    table = pd.DataFrame({"subject": np.arange(3000) // 300, "action": actions, "reward": 0})
    with pytest.warns(brc.ResultWarning, match="an earlier run found another mode"):
        brc.fit(Mirrored(), brc.read_trials(table), hierarchical=True)
