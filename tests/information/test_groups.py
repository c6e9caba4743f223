import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy import special, stats

import bayesrc as brc
from bayesrc.information.group_mean import group_mean
from bayesrc.workflow.group_text import tradeoff_group_lines


def table_of(accuracies, groups, visits=20, seed=0):
    """Subjects with two blocks of three states, in which action s is right in state s."""
    rng = np.random.default_rng(seed)
    subject, block, state, _ = np.indices((len(groups), 2, 3, visits)).reshape(4, -1)
    right = rng.random(len(state)) < np.take(accuracies, subject)
    action = np.where(right, state, (state + rng.integers(1, 3, len(state))) % 3)
    columns = {"subject": subject, "block": block, "state": state, "action": action}
    others = {"diagnosis": np.take(groups, subject), "load": np.take(["low", "high"], block)}
    return pd.DataFrame(columns | {"correct": state, "reward": 1 * right} | others)


def placed(table, by=None, **options):
    return brc.tradeoff(brc.read_trials(table), by, **{"group": "diagnosis"} | options)


def text(found):
    return " ".join(" ".join(tradeoff_group_lines(found)).split())


@pytest.mark.parametrize("n", [2, 3, 20, 5000])
@pytest.mark.parametrize("error", [0, 1e-9])
def test_without_errors_it_is_the_t_interval(n, error):
    values = np.random.default_rng(n).normal(0.02, 1, n)
    mean, test = (
        group_mean(values, np.full(n, error)),
        stats.ttest_1samp(values, 0, alternative="less"),
    )
    expected = stats.t.interval(0.9, n - 1, values.mean(), stats.sem(values))
    np.testing.assert_allclose(mean.interval(0.9), expected, rtol=1e-6)
    assert mean.p_positive() == pytest.approx(test.pvalue, abs=1e-6)


@pytest.mark.parametrize("error", [0.3, 1, 4])
def test_the_posterior_equals_a_grid_over_mean_and_spread(error):
    values = np.random.default_rng(0).normal(0.3, 1, 8)
    mean, spread = np.linspace(-20, 20, 4001)[:, None], np.geomspace(1e-3, 200, 200)
    variance = spread**2 + error**2
    logs = stats.norm.logpdf(values[:, None, None], mean, np.sqrt(variance)).sum(axis=0)
    mass = special.softmax(logs + np.log(spread**2 / variance)).sum(axis=1)
    expected = np.interp([0.05, 0.95], mass.cumsum() - mass / 2, mean.ravel())
    np.testing.assert_allclose(
        group_mean(values, np.full(8, error)).interval(0.9), expected, atol=2e-3
    )


def test_a_difference_equals_monte_carlo():
    rng = np.random.default_rng(0)
    groups = rng.normal(0, 1, 4), rng.normal(1, 3, 9)
    first, second = (g.mean() + stats.sem(g) * rng.standard_t(len(g) - 1, 400_000) for g in groups)
    difference = group_mean(groups[1], np.zeros(9)) - group_mean(groups[0], np.zeros(4))
    below = [(second - first < end).mean() for end in difference.interval(0.9)]
    assert below == pytest.approx([0.05, 0.95], abs=0.002)
    assert difference.p_positive() == pytest.approx((second > first).mean(), abs=0.003)


def test_intervals_cover_where_errors_follow_the_values():
    rng = np.random.default_rng(0)
    people = placed(table_of(rng.beta(6, 1.5, 400), np.arange(400) % 2))
    assert xr.corr(people.bias, people.bias_sd) > 0.5
    for measure in "complexity", "bias":
        values, errors = people[measure].values, people[f"{measure}_sd"].values
        samples = rng.integers(400, size=(400, 40))
        lower, upper = np.transpose(
            [group_mean(values[s], errors[s]).interval(0.9) for s in samples]
        )
        # Errors that exceed the spread between subjects can only widen an interval.
        assert 0.86 < np.mean((lower < values.mean()) & (values.mean() < upper)) < 0.99


def test_subjects_who_agree_by_chance_keep_their_uncertainty():
    one = table_of([0.8], ["a"])
    copies = [one.assign(subject=s, diagnosis="ab"[s % 2]) for s in range(20)]
    found = placed(pd.concat(copies))
    own = (found.complexity_upper - found.complexity_lower).mean() / np.sqrt(10)
    widths = found.group_complexity_upper - found.group_complexity_lower
    assert ((own < widths) & (widths < 1.25 * own)).all()
    assert "do not decide whether the groups differ in complexity" in text(found)


def test_means_and_differences_by_level():
    table = table_of([0.95, 0.6, 0.95] * 6, ["c", "b", "a"] * 6)
    found, plain = placed(table, "load"), placed(table, "load", group=None)
    xr.testing.assert_equal(found[list(plain)], plain)
    assert tradeoff_group_lines(plain) == []
    assert found.contrast.values.tolist() == ["b - a", "c - a", "c - b"]
    means = found.bias.groupby(found.subject_group).mean()
    np.testing.assert_allclose(found.group_bias, means.transpose(..., "load"))
    np.testing.assert_allclose(
        found.bias_difference.sel(contrast="c - b"),
        means.sel(subject_group="c") - means.sel(subject_group="b"),
    )
    assert (found.complexity_difference_p_positive.sel(contrast="b - a") < 0.01).all()
    assert "complexity lies below zero for b - a at load high, low" in text(found)
    in_bits = placed(table, "load", units="bits").complexity_difference_upper
    np.testing.assert_allclose(in_bits * np.log(2), found.complexity_difference_upper)
    assert in_bits.attrs["units"] == "bits"


@pytest.mark.parametrize("labels", [("a", "b"), (0, 1)])
def test_subjects_without_a_value_are_named(tmp_path, labels):
    table = table_of([0.8] * 6, labels * 3)
    table.loc[table.subject == 1, ["action", "reward"]] = None
    with pytest.warns(brc.ResultWarning) as caught:
        found = placed(table[(table.subject != 3) | (table.load == "low")], "load")
    said = " ".join(str(warning.message) for warning in caught)
    assert "bias leaves out subject 1, 3" in said
    assert f"group {labels[1]} has no interval" in said
    assert found.group_bias_n.values.tolist() == [[3, 3], [1, 2]]
    assert found.bias_difference_lower.isnull().values.tolist() == [[True, False]]
    found.to_netcdf(tmp_path / "saved.nc", engine="h5netcdf")
    assert text(xr.load_dataset(tmp_path / "saved.nc")) == text(found)
    assert "leaves out subject 1, 3" in text(found)


def test_a_task_with_one_state_has_nothing_to_compare():
    with pytest.warns(brc.ResultWarning, match="one state"):
        found = placed(table_of([0.8] * 4, list("abab")).query("state == 0"))
    assert found.complexity_difference_upper.item() == 0
    assert "groups cannot differ. No subject has a bias" in text(found)


@pytest.mark.parametrize(
    ("group", "by"),
    [("contrast", "group_bias"), ("bias", "contrast"), ("a/b", "a_b"), ("point", "point_level")],
)
def test_columns_may_have_the_names_of_results(tmp_path, group, by):
    table = table_of([0.8] * 4, list("abab")).rename(columns={"diagnosis": group, "load": by})
    found = placed(table, by, group=group)
    assert [found[dim].values.tolist() for dim in found.group_bias.dims] == [
        ["a", "b"],
        ["high", "low"],
    ]
    found.to_netcdf(tmp_path / "saved.nc", engine="h5netcdf")


@pytest.mark.parametrize(
    ("by", "group", "message"),
    [(None, "load", "not a group"), ("diagnosis", "diagnosis", "both"), (None, "sex", "'sex'")],
)
def test_what_is_no_group_is_refused(by, group, message):
    with pytest.raises(brc.InputError, match=message):
        placed(table_of([0.8] * 4, list("abab")), by, group=group)


def test_the_plot_gives_each_group_a_colour():
    found = placed(table_of([0.9, 0.6, 0.9, 0.6, 0.9], list("ababa")))
    ax = brc.plot_tradeoff(found, Figure().add_subplot())
    legend = ax.get_legend()
    keys = dict(zip((t.get_text() for t in legend.get_texts()), legend.legend_handles, strict=True))
    drawn = {to_hex(points.get_facecolor()[0]): points.get_offsets() for points in ax.collections}
    for group in "ab":
        points = drawn[to_hex(keys[f"diagnosis = {group}"].get_markerfacecolor())]
        np.testing.assert_allclose(points[:, 0], found.complexity[found.subject_group == group])
