import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from oracles import learning_design

import bayesrc as brc
from bayesrc.checks.predictive import predictive_check
from bayesrc.models import DeltaRule
from bayesrc.plots.checks import (
    plot_check,
    plot_frontier_check,
    plot_learning_check,
    plot_repeat_check,
)
from bayesrc.workflow.check_text import summarize_check

AWKWARD = "$x^$"


def checked(trials, **options):
    result = brc.fit(DeltaRule(), trials, method="map", restarts=2)
    return predictive_check(DeltaRule(), trials, result, draws=20, **options)


@pytest.fixture(scope="module")
def check():
    table = learning_design(4, visits=4).rename(columns={"set_size": AWKWARD})
    table["arm"] = np.where(table.subject < 2, "$y_$", "placebo")
    design = brc.read_trials(table, outcomes=[0, 1], correct_pays=(0.9, 0.1))
    trials = brc.simulate(DeltaRule(), design, {"beta": 4, "learning_rate": 0.4, "tau": 0})
    return checked(trials, group="arm", condition=AWKWARD, units="bits")


@pytest.fixture(scope="module")
def bandit():
    table = pd.DataFrame({"subject": [1] * 60 + [2] * 60, "action": [1, 2] * 60})
    trials = brc.read_trials(table.assign(reward=[0, 1, 1] * 40))
    with pytest.warns(brc.ResultWarning, match="one state"):
        return checked(trials)


def drawn(ax):
    ax.figure.savefig(io.BytesIO(), dpi=30)
    return ax


def test_the_learning_plot_shows_a_groups_data_and_band(check):
    ax = Figure().add_subplot()
    assert drawn(plot_learning_check(check, ax, group="placebo", measure="best_choice")) is ax
    curve = check["learning"].to_dataset().sel({"arm": "placebo", AWKWARD: 3})
    curve = curve.sel(measure="best_choice")
    np.testing.assert_array_equal(ax.lines[0].get_xydata().T, [[1, 2, 3, 4], curve.observed])
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert set(band) == {*curve.lower.values, *curve.upper.values}
    assert ax.get_legend().get_texts()[0].get_text() == f"Data, {AWKWARD} = 3"


def test_the_repeat_plot_shows_every_cell_by_default(check):
    ax = drawn(plot_repeat_check(check, Figure().add_subplot()))
    repeats = check["repeats"]
    np.testing.assert_array_equal(
        [line.get_ydata() for line in ax.lines], repeats["observed"].values.reshape(4, 3)
    )
    ends = [(bar.get_y(), bar.get_y() + bar.get_height()) for bar in ax.patches]
    np.testing.assert_allclose(
        np.transpose(ends), [repeats[e].values.ravel() for e in ("lower", "upper")]
    )


def test_the_frontier_plot_shows_the_data_among_the_replicates(check):
    ax = drawn(plot_frontier_check(check, Figure().add_subplot(), group="$y_$"))
    cell = check["frontier"].to_dataset().sel({"arm": "$y_$", AWKWARD: 6})
    cell = cell.sel(measure=["complexity", "reward"])
    np.testing.assert_array_equal(ax.lines[1].get_xydata()[0], cell.observed)
    np.testing.assert_array_equal(ax.collections[1].get_offsets(), cell.replicates)
    assert ax.get_xlabel() == "Policy complexity (bits)"


def test_the_figure_has_a_row_for_each_group(check):
    axes = np.reshape(plot_check(check, Figure()).axes, (2, 4))
    assert [drawn(row[0]).get_title("left") for row in axes] == ["arm = $y_$", "arm = placebo"]


def test_the_figure_leaves_out_what_the_task_lacks_and_says_why(bandit):
    curve, _, frontier = plot_check(bandit, Figure()).axes
    assert drawn(curve).get_xscale() == "log"
    assert frontier.get_title().startswith("No frontier: the task has one state")


def test_plots_name_what_they_cannot_show(check, bandit):
    for call, message in [
        (lambda: plot_repeat_check(check, group="drug"), "no group 'drug'"),
        (lambda: plot_repeat_check(bandit, group="drug"), "has no groups"),
        (lambda: plot_learning_check(check, measure="bias"), "measure must be"),
        (lambda: plot_learning_check(bandit, measure="best_choice"), "known to be best"),
        (lambda: plot_check(check["learning"]), "result of predictive_check"),
    ]:
        with pytest.raises(brc.InputError, match=message):
            call()


def test_the_text_counts_and_places_the_points_outside(check):
    check = check.copy(deep=True)
    for part in "learning", "repeats", "frontier":
        check[part]["lower"][:], check[part]["upper"][:] = -2, 2
    assert "at 0 of 56 points" in summarize_check(check)
    check["learning"]["observed"][1, 0, 0, 1:3] = [3, 5]
    check["repeats"]["observed"][0, 1, 2] = -4
    text = " ".join(summarize_check(check).split())
    for expected in [
        "90% interval of 20 replicates at 3 of 56 points",
        "reward by visit 16 0 2",
        "repeat after poor outcome 4 1 0",
        f"reward by visit, arm = placebo, {AWKWARD} = 3, visit 3: 5 against -2 to 2",
        check.attrs["environment"],
    ]:
        assert expected in text


def test_the_text_says_why_there_is_no_frontier(bandit):
    text = summarize_check(bandit)
    assert "The frontier is missing for every subject (the task has one state" in text
    assert "bias" not in text


def test_a_group_that_is_wholly_left_out_is_shown_empty_and_named():
    table = learning_design(2, visits=3)
    table["arm"] = table.subject.map({0: "drug", 1: "placebo"})
    trials = brc.read_trials(table, outcomes=[0, 1], correct_pays=(1, 0))
    result = brc.fit(DeltaRule(), trials, method="map", restarts=2)
    result["posterior"]["beta"][..., 1] = np.nan
    with pytest.warns(brc.ResultWarning, match="leaves out"):
        check = predictive_check(DeltaRule(), trials, result, group="arm", draws=3)
    assert "every subject is left out" in drawn(plot_check(check, Figure()).axes[-1]).get_title()
    assert "Left out of both data and replicates: 1 subject: 1" in summarize_check(check)
