import arviz as az
import matplotlib
import numpy as np
import pytest
from oracles import loop_loglik, two_group_table
from scipy import special, stats

import bayesrc as brc
from bayesrc.models import DeltaRule

TABLE = two_group_table(4).query("block < 3 and (subject < 3 or block == 0)")
TRIALS = brc.read_trials(TABLE)
MODEL = {"tau": DeltaRule(beta=3, learning_rate=0.4)}
TAU = np.linspace(-6, 7, 1301)


def on_grid(leave_out, hierarchical):
    """Each point's log predictive density, as a ratio of integrals over tau and its population."""
    blocks = {
        key: loop_loglik(rows, [1, 2, 3], 3, TAU, 0.4)
        for key, rows in TABLE.groupby(["subject", "block"])
    }
    mean, sd = np.meshgrid(np.linspace(-4, 5, 91), np.arange(0.02, 4, 0.04))
    prior = stats.norm.logpdf(mean, 0.5) + stats.norm.logpdf(sd)
    if not hierarchical:
        mean, sd, prior = np.array([0.5]), np.array([1.0]), 0
    population = special.softmax(stats.norm.logpdf(TAU, mean[..., None], sd[..., None]), axis=-1)

    def evidence(without):
        total = prior
        for subject in range(4):
            own = [x for key, x in blocks.items() if key[0] == subject and key not in without]
            total = total + np.log(population @ np.exp(sum(own, 0 * TAU)))
        return special.logsumexp(total)

    subjects = [[key for key in blocks if key[0] == subject] for subject in range(4)]
    points = [[key] for key in blocks] if leave_out == "block" else subjects
    return [evidence([]) - evidence(point) for point in points]


@pytest.mark.parametrize("largest_k", [0.7, -np.inf], ids=["smoothed", "refitted"])
@pytest.mark.parametrize("hierarchical", [False, True])
@pytest.mark.parametrize("leave_out", ["block", "subject"])
def test_each_point_equals_an_integral_on_a_grid(leave_out, hierarchical, largest_k):
    options = {"leave_out": leave_out, "hierarchical": hierarchical, "largest_k": largest_k}
    found = brc.cross_validate(MODEL, TRIALS, **options, draws=2000).sel(model="tau")
    np.testing.assert_allclose(found.pointwise, on_grid(leave_out, hierarchical), atol=0.08)
    assert (
        found.refitted.to_numpy().tolist() == (~(found.pareto_k <= largest_k)).to_numpy().tolist()
    )


def test_a_block_unlike_the_others_is_refitted(agents):
    trials = agents(1, tau=-2, n_blocks=2, visits=40).to_dataframe()
    sticky = agents(1, tau=3, n_blocks=2, visits=40).to_dataframe()
    table = trials.where(trials.block == 0, sticky, axis=0)
    found = brc.cross_validate(MODEL, brc.read_trials(table)).sel(model="tau")
    assert found.refitted[1]
    first, second = (
        loop_loglik(rows, [1, 2, 3], 3, TAU, 0.4) for _, rows in table.groupby("block")
    )
    rest = first + stats.norm.logpdf(TAU, 0.5)
    expected = special.logsumexp(rest + second) - special.logsumexp(rest)
    assert found.pointwise[1] == pytest.approx(expected, abs=0.05)


def test_a_group_effect_predicts_new_subjects_better(agents):
    table = agents(12, tau=1.5 * (np.arange(12) % 2)).to_dataframe()
    trials = brc.read_trials(table.assign(group=table.subject % 2))
    fixed = DeltaRule(beta=3, learning_rate=0.4, tau=0)
    models = {"fixed": fixed, "alike": MODEL["tau"], "apart": MODEL["tau"]}
    found = brc.cross_validate(
        models,
        trials,
        leave_out="subject",
        hierarchical=True,
        formula={"apart": {"tau": "~ group"}},
    )
    assert found.model.to_numpy().tolist() == ["apart", "alike", "fixed"]
    assert found.elpd[2] == pytest.approx(brc.loglik(fixed, trials, {}).sum())
    gaps = (found.pointwise.sel(model="alike") - found.pointwise.sel(model="apart")).to_numpy()
    assert found.elpd_diff[1] == pytest.approx(gaps.sum())
    assert found.dse[1] == pytest.approx(12 * stats.sem(gaps))
    assert "apart predicts best" in brc.summarize(found)
    matplotlib.use("agg")
    assert az.plot_compare(found.drop_dims("point").to_dataframe()).viz["figure"].item().axes


def test_standard_errors_count_subjects_and_not_blocks():
    found = brc.cross_validate(MODEL, TRIALS).sel(model="tau")
    assert found.se == pytest.approx(4 * stats.sem(found.pointwise.groupby("subject").sum()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"leave_out": "trial"}, "'block' or 'subject'"),
        ({"formula": {"beta": "~ group"}, "hierarchical": True}, "free in none"),
        ({"formula": {"M9": {"tau": "~ group"}}, "hierarchical": True}, "formulas for 'M9'"),
        ({"formula": {"tau": "~ group"}}, "Add hierarchical=True"),
    ],
)
def test_faulty_options_are_named(options, message):
    with pytest.raises(brc.InputError, match=message):
        brc.cross_validate(MODEL, TRIALS, **options)
