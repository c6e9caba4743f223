"""`DirichletBelief`, against plain recursion, exact planning and an independent player."""

from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import integrate, special, stats

import bayesrc as brc
from bayesrc.data.make_bandit import make_bandit, true_parameters
from bayesrc.engine.binding import bind
from bayesrc.engine.likelihood import Tapes
from bayesrc.models import DeltaRule, DirichletBelief
from bayesrc.planning import BeliefBandit, SoftmaxAgent, play

EIGHT = BeliefBandit(n_arms=8, rewards=range(10), horizon=8)
SMALL = BeliefBandit(n_arms=3, rewards=[0, 1, 4], horizon=5)


def played(bandit, agents, games):
    tables = [
        play(bandit, agent, games, seed=seed)[["action", "reward"]]
        .to_dataframe()
        .assign(subject=seed)
        for seed, agent in enumerate(agents)
    ]
    table = pd.concat(tables).reset_index().rename(columns={"game": "block", "choice": "trial"})
    options = {"actions": range(bandit.n_arms), "outcomes": bandit.rewards}
    return brc.read_trials(table, **options, horizon=bandit.horizon, visible="one_new")


def recursive_loglik(table, outcomes, alpha, beta, depth, horizon):
    @cache
    def q(belief, arm, ahead):
        total, value = sum(belief[arm]) + alpha * len(outcomes), 0.0
        for at, reward in enumerate(outcomes):
            counts = tuple(n + (k == at) for k, n in enumerate(belief[arm]))
            after = (*belief[:arm], counts, *belief[arm + 1 :])
            later = max(q(after, a, ahead - 1) for a in range(len(belief))) if ahead > 1 else 0
            value += (belief[arm][at] + alpha) / total * (reward + later)
        return value

    total = 0.0
    for _, game in table.groupby(["block", "state"]):
        counts = np.zeros((3, len(outcomes)), int)
        for made, row in enumerate(game.itertuples()):
            if not pd.isna(row.action):
                ahead = min(depth, horizon - made) if horizon else depth
                values = [beta * q(tuple(map(tuple, counts)), arm, ahead) for arm in range(3)]
                total += special.log_softmax(values)[int(row.action)]
                counts[int(row.action), outcomes.index(row.reward)] += 1
    return total


@pytest.mark.parametrize(("depth", "expected"), [(None, -5.774094), (1, -6.502965)])
def test_the_reference_game(depth, expected):
    table = pd.DataFrame({"action": [0, 1, 1, 2, 2, 2, 1, 3], "reward": [3, 7, 2, 8, 8, 4, 9, 5]})
    game = brc.read_trials(
        table, actions=range(8), outcomes=range(10), horizon=8, visible="one_new"
    )
    for params in {"alpha": 0.1, "beta": 1}, {"alpha": 0.1, "kappa": 0.5}:
        assert brc.loglik(DirichletBelief(depth=depth), game, params) == pytest.approx(
            expected, abs=1e-6
        )
    assert brc.loglik(DirichletBelief(depth=depth, alpha=0.1, beta=1), game, {}) == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize(
    ("depth", "horizon", "ahead"), [(None, None, 2), (3, None, 3), (None, 4, 4), (2, 4, 2)]
)
def test_loglik_equals_plain_recursion_with_states_and_misses(depth, horizon, ahead):
    rng, outcomes = np.random.default_rng(ahead), [-1, 0, 2]
    table = pd.DataFrame({"block": np.arange(24) // 8, "state": np.arange(24) % 2})
    missed = rng.random(24) < 0.15
    table["action"] = np.where(missed, np.nan, rng.integers(3, size=24))
    table["reward"] = np.where(missed, np.nan, rng.choice(outcomes, 24))
    trials = brc.read_trials(table, actions=[0, 1, 2], outcomes=outcomes, horizon=horizon)
    found = brc.loglik(DirichletBelief(depth=depth), trials, {"alpha": 0.37, "beta": 2.5})
    assert found == pytest.approx(
        recursive_loglik(table, outcomes, 0.37, 2.5, ahead, horizon), abs=1e-9
    )


@pytest.mark.parametrize("beta", [1, 5])
def test_interpolation_changes_480_choices_by_less_than_a_hundredth(beta):
    trials = played(EIGHT, [SoftmaxAgent(alpha, beta) for alpha in (0.1, 1)], 60)
    bound = bind(DirichletBelief(beta=beta), trials)
    tapes, rng = Tapes.record(bound, bound.fixed_values), np.random.default_rng(beta)
    # The errors are largest between 0.015 and 0.3.
    for alpha in [0.001, 0.1, 3, 100, *np.exp(rng.uniform(-4.2, -1.2, 30))]:
        fitted = tapes.loglik(bound.run_steps, np.tile([alpha, beta], (2, 1)).astype(float))[0]
        exact = brc.loglik(DirichletBelief(), trials, {"alpha": alpha, "beta": beta})
        assert abs(fitted - exact).max() < 0.01


def test_the_gradient_of_the_built_model_equals_finite_differences():
    table = played(SMALL, [SoftmaxAgent(0.3, 2)] * 2, 20).to_dataframe()
    trials = brc.read_trials(table.assign(half=table.block // 10), horizon=5)
    assert trials.task.visible == "one_new"
    built = brc.build(DirichletBelief(alpha=brc.By("half")), trials)
    function = built.logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})
    x = np.random.default_rng(0).normal([-6] * 4 + [0] * 2)
    slopes = [(function(x + e)[0] - function(x - e)[0]) / 2e-6 for e in 1e-6 * np.eye(6)]
    np.testing.assert_allclose(function(x)[1], slopes, atol=1e-5)


def test_evidence_and_posterior_follow_the_truncated_prior():
    trials, model = played(SMALL, [SoftmaxAgent(3, 2)], 10), DirichletBelief(kappa=0.2)
    logs = np.linspace(np.log(0.001), np.log(100), 201)
    likelihood = np.exp([brc.loglik(model, trials, {"alpha": np.exp(x)}).item() for x in logs])
    prior = stats.norm.pdf(logs, np.log(0.3), 2)
    joint = likelihood * prior / integrate.trapezoid(prior, logs)
    compared = brc.compare({"belief": model, "delta": DeltaRule()}, trials, tolerance=0.003)
    assert compared.log_evidence[0, 0] == pytest.approx(
        np.log(integrate.trapezoid(joint, logs)), abs=0.012
    )
    with pytest.warns(brc.ResultWarning, match="alpha is not identified for 1 subject"):
        drawn, mode = (
            brc.fit(model, trials, method=m)["posterior"]["alpha"] for m in ("nuts", "map")
        )
    assert np.log(drawn).mean() == pytest.approx(joint @ logs / joint.sum(), abs=0.2)
    assert np.log(mode.item()) == pytest.approx(logs[joint.argmax()], abs=0.06)


@pytest.mark.filterwarnings("ignore:The task declares no rewards")
@pytest.mark.parametrize("depth", [1, None])
def test_the_simulator_agrees_with_the_likelihood(depth):
    model, params = DirichletBelief(depth=depth), {"alpha": 0.2, "beta": 2}
    design = played(SMALL, [SoftmaxAgent(5, 0.1)] * 4, 500)
    trials = brc.simulate(model, design, params)
    probability, taken = (
        brc.choice_probabilities(model, trials, params).values,
        np.eye(3)[trials.action],
    )
    for low in np.arange(0, 1, 0.2):
        band = (low < probability) & (probability < low + 0.2)
        expected = pytest.approx(probability[band].mean(), abs=2 / np.sqrt(band.sum()))
        assert taken[band].mean() == expected
    assert (trials.available != design.available).any()
    assert brc.read_trials(trials.to_dataframe()).task.visible == "one_new"


@pytest.mark.parametrize("visible", [None, "one_new"])
def test_no_prediction_sees_its_own_trial_or_a_later_one(visible):
    options = {"actions": range(3), "outcomes": [0, 1, 4], "horizon": 5, "visible": visible}
    first, second = (
        brc.choice_probabilities(
            DirichletBelief(),
            brc.read_trials(pd.DataFrame({"action": action, "reward": reward}), **options),
            {"alpha": 0.2, "beta": 1},
        )
        for action, reward in (
            ([0, 0, 1, 2, 2], [1, 4, 0, 0, 1]),
            ([0, 0, 0, 0, 0], [1, 4, 4, 1, 0]),
        )
    )
    np.testing.assert_allclose(first[:3], second[:3], atol=1e-12)
    assert not np.allclose(first[3], second[3])


def test_a_hierarchy_recovers_the_group_difference_of_the_bundled_study():
    trials, truth = brc.load_dataset("example-bandit"), true_parameters()
    pd.testing.assert_frame_equal(
        trials.to_dataframe(), brc.read_trials(make_bandit(), task=trials.task).to_dataframe()
    )
    formula = {"alpha": "~ group", "kappa": "~ group"}
    result = brc.fit(DirichletBelief(), trials, hierarchical=True, formula=formula)
    assert result.attrs["trusted"]
    assert result["diagnostics"]["alpha_identified"]
    effect = brc.contrasts(result, scale="link", ci_prob=0.99).isel(contrast=0)
    assert (
        0
        < effect.lower
        < np.log(truth.alpha).groupby(truth.group).mean().diff().iloc[1]
        < effect.upper
    )
    drawn = result["posterior"]
    np.testing.assert_allclose(drawn["beta"], drawn["kappa"] * (1 + 10 * drawn["alpha"]))
    np.testing.assert_allclose(drawn["beta_group"].median(("chain", "draw")), 2, rtol=0.15)


def test_a_fit_serves_as_params_and_rewards_in_cents_change_nothing():
    trials = played(SMALL, [SoftmaxAgent(0.3, 2)], 200)
    cents = brc.read_trials(trials.to_dataframe().eval("reward = 100 * reward + 7"), horizon=5)
    first, second = (brc.fit(DirichletBelief(), t, method="map") for t in (trials, cents))
    assert second["posterior"]["alpha"] == pytest.approx(
        first["posterior"]["alpha"].item(), rel=1e-4
    )
    exact = brc.loglik(DirichletBelief(), trials, first["posterior"])
    assert exact == pytest.approx(first["diagnostics"]["loglik"].item(), abs=0.01)


def test_bins_are_the_same_as_rewards_rounded_to_their_midpoints():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"action": rng.integers(2, size=40), "reward": rng.uniform(0, 6, 40)})
    trials, params = brc.read_trials(table, reward_range=(0, 6)), {"alpha": 0.5, "beta": 1}
    rounded = brc.read_trials(table.assign(reward=table.reward // 2 * 2 + 1))
    for bins in 3, [0, 2, 4, 6]:
        found = brc.loglik(DirichletBelief(bins=bins), trials, params)
        assert found == pytest.approx(brc.loglik(DirichletBelief(), rounded, params).item())
    with pytest.raises(brc.InputError, match=r"continuous .* ask for bins"):
        brc.fit(DirichletBelief(), trials)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": 0}, "whole number of choices"),
        ({"beta": 1, "kappa": 1}, "not both"),
        ({"learning_weight": None}, "same as using α/η"),
        ({"cost": None}, "as a lower β does"),
        ({"alpha": pm.Exponential.dist(1)}, "between 0.001 and 100"),
    ],
)
def test_faulty_options_are_explained(options, message):
    with pytest.raises(brc.ModelError, match=message):
        brc.fit(DirichletBelief(**options), played(SMALL, [SoftmaxAgent(1, 1)], 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 2}, "has a longer game"),
        ({"visible": "one_new"}, "out of turn"),
        ({"visible": "two"}, "must be"),
    ],
)
def test_games_that_contradict_the_task_are_refused(options, message):
    with pytest.raises(brc.InputError, match=message):
        brc.read_trials(pd.DataFrame({"action": [0, 2, 1], "reward": [0, 1, 1]}), **options)


def test_a_declared_range_does_not_invent_outcomes():
    table = pd.DataFrame({"action": [0, 1] * 20, "reward": [1, 2, 3, 4] * 10})
    with pytest.raises(brc.InputError, match="Declare the outcomes"):
        brc.fit(DirichletBelief(), brc.read_trials(table, reward_range=(0, 10)))


def test_simulated_rewards_may_pass_the_bins():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"action": rng.integers(2, size=200), "reward": rng.normal(0, 1, 200)})
    trials = brc.read_trials(table, reward_table={1: [-1.5, 1.5]})
    simulated = brc.simulate(DirichletBelief(bins=5), trials, {"alpha": 0.5, "beta": 3})
    assert simulated.reward.max() > trials.task.reward_range[1]
    assert simulated.action.mean() > 0.8


@pytest.mark.filterwarnings("ignore:The task declares no rewards")
def test_simulations_keep_the_order_of_the_arms_and_each_conditions_reliability():
    games = [play(SMALL, SoftmaxAgent(0.3, 1), 150, alpha, seed=1) for alpha in (0.01, 100)]
    rows, rng = [], np.random.default_rng(0)
    for half, game in np.ndindex(2, 150):
        own, names = games[half].isel(game=game), rng.permutation(list("xyz"))
        steps = zip(own.action.values, own.reward.values, own.available.values, strict=True)
        rows += [(half, 150 * half + game, names[a], r, "|".join(names[on])) for a, r, on in steps]
    table = pd.DataFrame(rows, columns=["half", "block", "action", "reward", "available"])
    trials = brc.read_trials(table, condition="half")
    simulated = brc.simulate(DirichletBelief(), trials, {"alpha": 0.3, "beta": 1}).to_dataframe()
    assert simulated.action[::5].tolist() == table.action[::5].tolist()

    def pays_the_same(rows):
        return (
            rows.groupby(["block", "action"]).reward.diff().dropna().eq(0).groupby(rows.half).mean()
        )

    np.testing.assert_allclose(pays_the_same(simulated), pays_the_same(table), atol=0.08)


def test_a_pair_of_values_must_agree_and_a_narrow_prior_is_not_identification():
    trials, model = played(SMALL, [SoftmaxAgent(0.3, 2)], 200), DirichletBelief(beta=2)
    posterior = brc.fit(model, trials, method="map")["posterior"].to_dataset()
    assert np.isfinite(brc.loglik(model, trials, posterior))
    with pytest.raises(brc.ModelError, match="kappa follows from the other parameters"):
        brc.loglik(model, trials, posterior.assign(kappa=2 * posterior.kappa))
    with pytest.warns(brc.ResultWarning, match="alpha is not identified"):
        brc.fit(DirichletBelief(alpha=pm.Uniform.dist(0.2, 0.4), beta=0.01), trials)


def test_a_search_that_would_take_too_long_is_refused():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"action": rng.integers(4, size=40), "reward": rng.integers(10, size=40)})
    trials = brc.read_trials(
        table.assign(block=np.arange(40) // 20), outcomes=range(10), horizon=20
    )
    with pytest.raises(brc.InputError, match="smaller depth"):
        brc.loglik(DirichletBelief(depth=8), trials, {"alpha": 1, "beta": 1})
