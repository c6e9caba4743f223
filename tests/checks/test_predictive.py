import re
import tracemalloc
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracles import learning_design, ragged_table

import bayesrc as brc
from bayesrc.checks.predictive import predictive_check
from bayesrc.modeling import Model, Real, log
from bayesrc.models import DeltaRule, KnownValues

PARTS = "learning", "repeats", "frontier"
ALL_BUT_BETA = {"learning_rate": 0.4, "tau": 0.5, "initial_value": 0}
no_frontier = pytest.mark.filterwarnings("ignore:The frontier has a problem")


def point_fit(model, trials):
    return brc.fit(model, trials, method="map", restarts=2)


def with_draws(result, group="posterior", **draws):
    """A fit's result with these draws, each of shape (draw, subject), as its only group."""
    subjects = result["posterior"]["subject"]
    arrays = {
        name: xr.DataArray(np.array(values, float)[None], dims=("chain", "draw", "subject"))
        for name, values in draws.items()
    }
    tree = xr.DataTree.from_dict({group: xr.Dataset(arrays, {"subject": subjects})})
    tree.attrs = result.attrs
    return tree


def loop_measures(table, best, good_above, bin_of):
    """Means by (arm, load, measure, bin of visits), first within subject, then over subjects."""
    found = defaultdict(list)
    for _, block in table.groupby(["subject", "block"]):
        visits, last, previous = defaultdict(int), {}, None
        for row in block.itertuples():
            visits[row.state] += 1
            before, previous = previous, row.action
            if pd.isna(row.action):
                continue
            cell, offered = (row.subject, row.arm, row.load), row.available.split("|")
            at = bin_of(visits[row.state])
            found[*cell, "reward", at].append(row.reward)
            pays = [best[row.state][action] for action in offered]
            if max(pays) > min(pays):
                found[*cell, "best_choice", at].append(best[row.state][row.action] == max(pays))
            if before in offered:
                found[*cell, "previous_trial", 0].append(row.action == before)
            if (earlier := last.get(row.state)) and earlier.action in offered:
                name = "after_good" if earlier.reward > good_above[earlier.load] else "after_poor"
                found[*cell, name, 0].append(row.action == earlier.action)
            last[row.state] = row
    within = pd.Series({key: np.mean(values) for key, values in found.items()})
    return within.groupby(level=[1, 2, 3, 4]).agg(["mean", "size"])


@no_frontier
@pytest.mark.parametrize("seed", range(6))
def test_observed_curves_and_repeats_match_a_plain_loop(seed):
    rewards = ["binary", "continuous"][seed % 2]
    table, actions = ragged_table(seed, n_subjects=5, rewards=rewards, offers=True, trials=(5, 70))
    table["arm"] = np.where(table.subject < "s2", "drug", "placebo")
    rng = np.random.default_rng(seed)
    best = {state: {a: rng.choice([0.3, 0.5, 0.7]) for a in actions} for state in range(4)}
    trials = brc.read_trials(table, actions=actions, reward_table=best)
    model = DeltaRule(**ALL_BUT_BETA)
    check = predictive_check(
        model, trials, point_fit(model, trials), group="arm", condition="load", draws=2
    )

    spans = list(zip(*(check["learning"][e].values for e in ("visit", "last_visit")), strict=True))
    means = table.groupby("load").reward.mean()
    good_above = means if rewards == "continuous" else dict.fromkeys(means.index, 0.5)
    expected = loop_measures(
        table, best, good_above, lambda visit: next(a for a, b in spans if a <= visit <= b)
    )
    curves, repeats = (check[part].to_dataset()[["observed", "n_subjects"]] for part in PARTS[:2])
    order = ["arm", "load", "measure", "visit"]
    found = pd.concat(
        [curves.to_dataframe(order), repeats.expand_dims(visit=[0]).to_dataframe(order)]
    )
    found = found[found.observed.notna()].sort_index()
    assert list(found.index) == list(expected.index)
    np.testing.assert_allclose(found[["observed", "n_subjects"]], expected)


@pytest.mark.parametrize("units", ["nats", "bits"])
def test_the_observed_place_on_the_frontier_is_that_of_tradeoff(units):
    trials, model = brc.load_dataset("example").select(["sim01", "sim02", "sim03"]), DeltaRule()
    check = predictive_check(model, trials, point_fit(model, trials), draws=2, units=units)
    placed = brc.tradeoff(trials, "set_size", units=units)
    for measure, error in ("complexity", 1e-12), ("reward", 1e-12), ("bias", 1e-4):
        observed = check["frontier"]["observed"].sel(measure=measure)
        np.testing.assert_allclose(observed, placed[measure].mean("subject"), atol=error)
    for name in "curve_reward", "curve_complexity":
        np.testing.assert_allclose(check["frontier"][name], placed[name])


def test_replicates_are_distributed_as_simulated_studies_are(agents):
    trials, model = agents(3), DeltaRule(**ALL_BUT_BETA)
    result = with_draws(point_fit(model, trials), beta=[[3, 3, 3]])
    replicates = predictive_check(model, trials, result, draws=400)["frontier"]["replicates"]
    studies = [brc.simulate(model, trials, {"beta": 3}, seed=seed) for seed in range(30)]
    placed = xr.concat([brc.tradeoff(study, workers=1) for study in studies], "study")
    for measure in "complexity", "reward", "bias":
        ours, theirs = replicates.sel(measure=measure).values, placed[measure].values.mean(axis=1)
        assert ours.mean() == pytest.approx(theirs.mean(), abs=3 * theirs.std() / np.sqrt(30))
        assert ours.std() == pytest.approx(theirs.std(), rel=0.4)


def test_the_right_model_covers_the_data_and_one_without_perseveration_does_not(agents):
    trials = agents(30, tau=1.5)
    right, wrong = (
        predictive_check(model, trials, point_fit(model, trials), condition="set_size")
        for model in (DeltaRule(), DeltaRule(tau=0))
    )
    inside = [
        (n["lower"] <= n["observed"]) & (n["observed"] <= n["upper"]) for n in map(right.get, PARTS)
    ]
    assert np.concatenate([part.values.ravel() for part in inside]).mean() > 0.8
    repeats = wrong["repeats"].to_dataset().sel(measure="previous_trial")
    assert (repeats.observed > repeats.replicates.max("draw")).all()
    np.testing.assert_allclose(
        [repeats.lower, repeats.upper],
        np.quantile(repeats.replicates, [0.05, 0.95], axis=0, method="weibull"),
    )


@pytest.mark.parametrize("kind", ["posterior", "prior"])
def test_all_subjects_of_a_replicate_share_a_draw_and_each_draw_is_used_alike(agents, kind):
    trials, model = agents(6), KnownValues(tau=0)
    result = with_draws(point_fit(model, trials), kind, beta=[[1e-6] * 6, [50] * 6])
    check = predictive_check(model, trials, result, draws=20)
    reward = np.sort(check["frontier"]["replicates"].sel(measure="reward"))
    np.testing.assert_allclose(reward, np.repeat([1 / 3, 1], 10), atol=0.05)
    assert check.attrs["kind"] == kind


def test_the_seed_alone_fixes_the_replicates(agents):
    trials, model = agents(4), DeltaRule()
    result = point_fit(model, trials)
    one, two, other = (
        predictive_check(model, trials, result, draws=5, workers=workers, seed=seed)
        for workers, seed in ((1, 0), (2, 0), (1, 1))
    )
    xr.testing.assert_identical(one, two)
    assert not one["repeats"]["replicates"].equals(other["repeats"]["replicates"])


def test_subjects_who_cannot_be_simulated_are_named_and_left_out_of_both_sides(agents):
    trials, model = agents(4), DeltaRule(**ALL_BUT_BETA)
    result = with_draws(point_fit(model, trials), beta=[[3, np.nan, 3, 3]])
    with pytest.warns(brc.ResultWarning, match=r"1 \(the fit gave no values\); 3 \(no answered"):
        check = predictive_check(model, trials.without(trials.subject == 3), result, draws=5)
    rest = predictive_check(model, trials.select([0, 2]), result, draws=5)
    for part in PARTS:
        xr.testing.assert_identical(check[part].to_dataset(), rest[part].to_dataset())
    with pytest.raises(brc.InputError, match="no one to check"):
        predictive_check(model, trials.select([1]), result)


def test_a_subject_whose_draws_break_the_model_is_left_out(agents):
    class Logarithm(Model):
        weight = Real(5, 0.1)

        def logits(self):
            return log(self.weight)

    trials = agents(2)
    result = with_draws(point_fit(Logarithm(), trials), weight=[[1, 1], [1, -1]])
    with pytest.warns(brc.ResultWarning, match=r"1 subject: 1 \(some draws give logits"):
        check = predictive_check(Logarithm(), trials, result, draws=4)
    assert (check["frontier"]["n_subjects"] == 1).all()


def test_a_condition_between_subjects_can_be_the_group():
    table = learning_design(4).query("set_size == 3 + 3 * (subject % 2)")
    trials = brc.read_trials(table, outcomes=[0, 1], correct_pays=(1, 0), condition="set_size")
    model = DeltaRule(beta=brc.By("set_size"))
    check = predictive_check(model, trials, point_fit(model, trials), group="set_size", draws=3)
    assert check["repeats"]["observed"].dims == ("set_size", "measure")
    assert (check["frontier"]["n_subjects"] == 2).all()


@no_frontier
def test_long_blocks_are_binned_and_visits_that_few_reach_are_pooled():
    lengths = [200, 200, 200, 900]
    table = pd.DataFrame({"subject": np.repeat(range(4), lengths), "action": [1, 2] * 750})
    trials, model = brc.read_trials(table.assign(reward=[0, 1, 1] * 500)), DeltaRule()
    curve = predictive_check(model, trials, point_fit(model, trials), draws=2)["learning"]
    first, last = curve["visit"].values, curve["last_visit"].values
    assert (len(first), list(last[:5]), first[-1], last[-1]) == (21, [1, 2, 3, 4, 5], 201, 900)
    np.testing.assert_array_equal(first[1:], last[:-1] + 1)
    assert list(curve["n_subjects"].sel(measure="reward")) == [4] * 20 + [1]


def test_without_a_frontier_the_rest_is_given(choices):
    trials, model = choices("ABBABA", [1, 0, 1, 1, 0, 0]), DeltaRule()
    with pytest.warns(brc.ResultWarning, match="the task has one state"):
        check = predictive_check(model, trials, point_fit(model, trials), draws=5)
    np.testing.assert_array_equal(check["frontier"]["observed"], [0, 0.5, np.nan])
    np.testing.assert_allclose(check["repeats"]["observed"], [1 / 5, 0, 1 / 2])
    assert check["learning"]["replicates"].sel(measure="best_choice").isnull().all()


@no_frontier
@pytest.mark.filterwarnings("ignore:The task declares no rewards")
@pytest.mark.parametrize(
    ("action", "reward", "options", "ending"),
    [
        ("ABAB", [0, 1, 1, 1], {"reward_table": {1: [0.5, 1]}}, "0 or 1 at the rate .* table."),
        ("ABAB", [0, 1, 2, 3], {"reward_table": {1: [1, 2]}}, "on average, .* was expected."),
        ("ABAB", [0, 1, 1, 0], {}, "got for that state and action, and .* first tried."),
        ("AAAA", [0, 1, 1, 0], {}, "what actions paid them when first tried."),
    ],
)
def test_the_environment_is_described_for_the_task(action, reward, options, ending):
    table = pd.DataFrame({"action": list(action), "reward": reward})
    trials, model = brc.read_trials(table, actions=["A", "B"], **options), DeltaRule(**ALL_BUT_BETA)
    check = predictive_check(model, trials, point_fit(model, trials), draws=2)
    assert re.search(f"{ending}$", check.attrs["environment"])


@pytest.mark.parametrize(
    ("group", "condition"),
    [("measure", "visit"), ("draw_level", "draw"), ("a/b", "a_b"), ("frontier", "lower")],
)
def test_any_column_names_survive_a_file(group, condition, tmp_path):
    table = learning_design(2, visits=3).rename(columns={"set_size": condition})
    table[group] = table.subject.map({0: "x", 1: "y"})
    trials, model = brc.read_trials(table, outcomes=[0, 1], correct_pays=(1, 0)), DeltaRule()
    result = point_fit(model, trials)
    check = predictive_check(model, trials, result, group=group, condition=condition, draws=3)
    check.to_netcdf(tmp_path / "check.nc", engine="h5netcdf")
    with xr.open_datatree(tmp_path / "check.nc", engine="h5netcdf") as saved:
        xr.testing.assert_identical(saved, check)
        assert list(saved["learning"][saved.attrs["group"]]) == ["x", "y"]
        assert list(saved["learning"][saved.attrs["condition"]]) == [3, 6]


def test_memory_does_not_grow_with_draws_times_trials(agents):
    trials, model = agents(1, visits=250), KnownValues(tau=0)
    result, peaks = point_fit(model, trials), []
    for draws in 40, 240:
        tracemalloc.start()
        predictive_check(model, trials, result, draws=draws, workers=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 200 * len(trials)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 1}, "draws must be"),
        ({"ci_prob": 90}, "ci_prob must"),
        ({"units": "bytes"}, "units must"),
        ({"seed": -1}, "seed must"),
        ({"condition": "setsize"}, "no condition 'setsize'"),
        ({"group": "set_size"}, "changes within subject"),
        ({"group": "set_size", "condition": "set_size"}, "both the group and the condition"),
        ({"result": {"beta": 1}}, "result of fit"),
        ({"model": DeltaRule(tau=0)}, "which is not"),
    ],
)
def test_bad_input_is_named(agents, options, message):
    trials, model = agents(2), DeltaRule()
    given = {"model": model, "trials": trials, "result": point_fit(model, trials)}
    with pytest.raises(brc.InputError, match=message):
        predictive_check(**given | options)
