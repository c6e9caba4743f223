import numpy as np
import pytest
from matplotlib.figure import Figure
from oracles import two_group_table
from scipy import stats

import bayesrc as brc
from bayesrc.models import DeltaRule
from bayesrc.plots.comparison import plot_model_frequencies, plot_model_probabilities
from bayesrc.plots.parameters import plot_contrasts, plot_parameter
from bayesrc.plots.repeats import plot_repeats
from bayesrc.plots.sampler import plot_convergence
from bayesrc.plots.tradeoff import plot_bias
from bayesrc.workflow.fitting import fit_and_check

DRAWS = "chain", "draw"


@pytest.fixture(scope="module")
def trials():
    return brc.read_trials(two_group_table(8))


@pytest.fixture(scope="module")
def results(trials):
    return brc.analyze(trials, group="group", condition="set_size")


@pytest.fixture
def ax():
    return Figure().add_subplot()


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def marked(ax, marker):
    return [line.get_xdata() for line in ax.lines if line.get_marker() == marker]


def intervals(line):
    return np.reshape(line.get_xdata(), (-1, 3))[:, :2]


def test_a_parameter_has_its_subjects_and_the_typical_one_in_each_row(results, ax):
    assert plot_parameter(results, "beta", ax) is ax
    assert rows(ax) == ["3, control", "3, patient", "6, control", "6, patient"]
    patients = results["posterior"]["beta"].sel(set_size=3).mean(DRAWS)[1::2]
    np.testing.assert_allclose(marked(ax, "o")[1], np.sort(patients)[::-1])
    typical = results["hierarchy/posterior"]["beta_group"].mean(DRAWS)
    np.testing.assert_allclose(marked(ax, "D")[0], typical.values.ravel())
    assert ax.get_xlabel() == "Inverse temperature β (per unit of reward)"


def test_groups_are_told_apart_when_the_colours_run_out(ax):
    table = two_group_table(16)
    brc.plot_tradeoff(
        brc.tradeoff(brc.read_trials(table.assign(g=table.subject % 8)), group="g"), ax
    )
    keys = ax.get_legend().legend_handles[:8]
    assert len({(key.get_color(), key.get_marker()) for key in keys}) == 8
    means = [line for line in ax.lines if line.get_markeredgecolor() == "black"]
    assert [line.get_marker() for line in means] == [key.get_marker() for key in keys]


def test_failed_fits_are_crosses_and_enter_no_summary(results, ax):
    results = results.copy(deep=True)
    results["hierarchy"].attrs["trusted"] = 0
    results["diagnostics"]["problem"][0] = "R-hat 2"
    plot_parameter(results, "tau", ax)
    tau = results["posterior"]["tau"].mean(DRAWS)
    np.testing.assert_allclose(marked(ax, "x"), [[tau[0]]])
    np.testing.assert_allclose(marked(ax, "D")[0], [tau[2::2].median(), tau[1::2].median()])


def test_a_users_own_parameter_is_not_given_our_meaning(results, ax):
    results = results.copy()
    results.attrs = results.attrs | {"structure": "Mine"}
    assert plot_parameter(results, "tau", ax).get_xlabel() == "tau"


def test_contrasts_have_their_intervals(results, ax):
    assert rows(plot_contrasts(results, "tau", ax)) == ["group patient - control"]
    expected = brc.contrasts(results).sel(contrast="tau: group patient - control")
    np.testing.assert_allclose(intervals(ax.lines[0]), [[expected.lower, expected.upper]])


def test_group_means_on_the_frontier_have_the_stored_intervals(results, ax):
    brc.plot_tradeoff(results, ax, level=6)
    crosses = [line.get_xdata()[:2] for line in ax.lines if len(line.get_xdata()) == 5]
    placed = results["tradeoff"].to_dataset().sel(set_size=6)
    stored = np.transpose([placed.group_complexity_lower, placed.group_complexity_upper])
    np.testing.assert_allclose(crosses, stored)


def test_bias_is_shown_less_the_optimal_agents(results, ax):
    means = marked(plot_bias(results, ax), "D")[0]
    np.testing.assert_allclose(means, results["tradeoff"]["group_excess_bias"].T.values.ravel())


def test_frequencies_have_the_intervals_of_each_groups_own_selection(results, ax):
    assert rows(plot_model_frequencies(results, ax))[:2] == [
        "M0 (τ = 0), control",
        "M0 (τ = 0), patient",
    ]
    counts = brc.group_selection(results["comparison"]["log_evidence"][1::2]).posterior_count
    expected = stats.beta(counts[0], counts[1:].sum()).interval(0.9)
    np.testing.assert_allclose(intervals(ax.lines[0])[1], expected, rtol=1e-5)


def test_one_subjects_probabilities_come_from_even_odds(results, ax):
    compared = results["comparison"].to_dataset().isel(subject=[0])
    odds = np.exp(compared.log_evidence[0] - compared.log_evidence.max())
    bars = plot_model_probabilities(compared, ax).patches
    np.testing.assert_allclose([bar.get_width() for bar in bars], odds / odds.sum())


def test_convergence_shows_the_values_that_were_judged(results, ax):
    points = plot_convergence(results, ax).lines[0].get_xydata().T
    np.testing.assert_array_equal(
        points, [results["diagnostics"][n] for n in ("ess_bulk", "r_hat")]
    )


def test_repeats_are_averaged_over_subjects(trials, ax):
    repeats = brc.repeat_modulation(trials)
    expected = repeats.repeat_probability.sel(observations=1).mean("subject")
    np.testing.assert_allclose(plot_repeats(repeats, ax).lines[0].get_ydata(), expected)


def test_plots_name_what_they_cannot_show(results, trials, ax):
    estimates = brc.fit(DeltaRule(), trials.select([0]), method="map", restarts=2)
    for call, message in [
        (lambda: plot_parameter(results, "tua", ax), "The fit has: beta"),
        (lambda: plot_contrasts(estimates, "tau", ax), "hierarchical fit"),
        (lambda: plot_convergence(estimates, ax), "no R-hat"),
        (lambda: plot_model_frequencies(estimates, ax), "result of compare"),
        (lambda: brc.plot_tradeoff(results, ax, level=4), "There are: 3, 6"),
    ]:
        with pytest.raises(brc.InputError, match=message):
            call()


def test_a_factor_is_not_mistaken_for_the_groups_that_share_its_labels(ax):
    table = two_group_table(8)
    table["smoker"] = np.where(table.subject < 4, "control", "patient")
    pooled = {"hierarchical": True, "formula": {"tau": "~ smoker"}}
    model, trials = DeltaRule(beta=2, learning_rate=0.5), brc.read_trials(table)
    results = fit_and_check(model, trials, pooled, {}, group="group")
    assert rows(plot_parameter(results, "tau", ax)) == ["All subjects", "control", "patient"]
    assert ax.get_ylabel() == "smoker"
