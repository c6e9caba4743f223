import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracles import learning_design

import bayesrc as brc
from bayesrc.checks.brief import brief_check
from bayesrc.information.groups import with_groups
from bayesrc.models import DeltaRule, DirichletBelief, KnownValues
from bayesrc.plots.estimates import Interval
from bayesrc.report.outline import findings
from bayesrc.report.wording import estimate
from bayesrc.workflow.fitting import fit_and_check

TASK = {"actions": [1, 2, 3], "outcomes": [0, 1], "correct_pays": (1, 0)}


def about(results, topic):
    (found,) = (finding for finding in findings(results) if topic in finding)
    return found


def quietly(job, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=brc.ResultWarning):
        return job(*arguments, **options)


@pytest.fixture(scope="module")
def following(agents):
    return brc.analyze(agents(10, tau=1, n_blocks=8))


def test_agents_who_ignore_their_recent_choices_select_m0_which_refutes_nothing(agents):
    results = brc.analyze(agents(10, tau=0, n_blocks=8))
    verdict = about(results, "most frequent")
    assert verdict.startswith("The most frequent model is M0 (τ = 0)")
    assert "not evidence against policy compression" in verdict
    assert "optimal agents would select M0 too" in verdict
    results["tradeoff"]["marginal_distance"] += 0.3
    assert "need not follow its recent choices" in about(results, "most frequent")


def test_agents_who_follow_their_recent_choices_select_m2(following):
    verdict = about(following, "most frequent")
    assert verdict.startswith("The most frequent model is M2 (τ = 1)")
    assert "policy compression" not in verdict
    median = following["posterior"]["tau"].mean(("chain", "draw")).median().item()
    assert f"perseveration τ is {median:.2f}" in about(following, "median subject")
    assert "above 0 for 10 of the 10" in about(following, "median subject")
    assert "no clear misfit" in about(following, "predictive check")


def test_too_few_trials_decide_nothing(agents):
    results = quietly(brc.analyze, agents(10, tau=1, n_blocks=1, visits=2))
    assert about(results, "most frequent").startswith("The data do not decide which model")
    assert about(results, "perseveration").startswith("The data do not pin down perseveration τ")


def test_one_subject_gets_no_word_about_a_population(agents):
    found = findings(brc.analyze(agents(1, tau=-1, n_blocks=8)))
    text = " ".join(found)
    assert found[0].startswith("There is one subject.")
    assert "The choices of subject 0 avoid their recent choices." in text
    assert not [word for word in ("population", "frequent", "median", "Subjects") if word in text]


def test_bias_is_read_beside_the_optimal_agents():
    design = brc.read_trials(learning_design(30), **TASK)
    optimal = brc.tradeoff(brc.simulate(KnownValues(), design, {"beta": 1.5, "tau": 0}))
    assert optimal.bias_lower.mean() > 0
    assert findings(optimal)[0].startswith("The data do not decide whether subjects earn less")
    learners = brc.simulate(DeltaRule(), design, {"beta": 6, "learning_rate": 0.3, "tau": 0})
    (found,) = findings(placed := brc.tradeoff(learners))
    assert found.startswith("Subjects earn less reward than their policy complexity allows.")
    assert f"optimal agent shows {placed.optimal_bias.mean():.3f}" in found
    assert "cost of learning" in found


def test_a_difference_between_groups_is_named_in_its_direction():
    table = learning_design(16)
    table["arm"] = np.where(table.subject < 8, "a", "b")
    design = brc.read_trials(table, **TASK)
    beta = xr.DataArray(np.repeat([5.0, 1.5], 8), {"subject": design.subjects})
    trials = brc.simulate(KnownValues(), design, {"beta": beta, "tau": 0})
    results = brc.analyze(trials, model="known-values", group="arm")
    assert about(results, "Policy complexity is lower for arm b than for arm a.")
    assert about(results, "Inverse temperature β is lower for arm b than for arm a.")
    assert about(results, "whether perseveration τ varies").endswith("evidence of no difference.")

    results["hierarchy"].attrs |= {"trusted": 0, "verdict": "Do not trust this fit: 9 divergent."}
    assert "9 divergent" in findings(results)[0]
    assert "Inverse temperature" not in " ".join(findings(results))


def test_a_group_of_one_subject_is_compared_with_none():
    table = learning_design(7)
    table["arm"] = np.where(table.subject < 6, "many", "one")
    design = brc.read_trials(table, **TASK)
    beta = xr.DataArray([5.0] * 6 + [0.5], {"subject": design.subjects})
    trials = brc.simulate(KnownValues(), design, {"beta": beta, "tau": 0})
    first, *others = findings(quietly(brc.analyze, trials, model="known-values", group="arm"))
    assert first.startswith("There is only one subject in arm one.")
    assert "arm" not in " ".join(others)


def test_a_level_of_one_subject_is_compared_with_none_in_any_factor():
    table = learning_design(9)
    table["arm"] = np.where(table.subject % 2, "a", "b")
    table["site"] = np.where(table.subject < 8, "many", "one")
    design = brc.read_trials(table, **TASK)
    beta = xr.DataArray([4.0] * 8 + [0.5], {"subject": design.subjects})
    trials = brc.simulate(KnownValues(), design, {"beta": beta, "tau": 0})
    pooled = {"hierarchical": True, "formula": {"beta": "~ arm + site"}}
    results = fit_and_check(KnownValues(tau=0), trials, pooled, {})
    assert brc.contrasts(results).upper.sel(contrast="beta: site one - many") < 0
    first, *others = findings(results)
    assert first.startswith("There is only one subject in site one.")
    assert about(results, "whether inverse temperature β varies with arm")
    assert "site one" not in " ".join(others)


def test_null_groups_get_a_headline_no_more_often_for_having_many_comparisons(agents):
    placed = brc.tradeoff(agents(24, n_blocks=4, set_sizes=(2, 3, 4, 6), visits=5), "set_size")
    placed["complexity_sd"] = placed["bias_sd"] = 0 * placed.bias
    rng, labels = np.random.default_rng(0), pd.Index(["a", "b", "c"])
    unadjusted, headlines = [], []
    for _ in range(25):
        grouped = with_groups(placed, "arm", rng.permutation(24) % 3, labels)
        for measure in "complexity", "excess_bias":
            lower, upper = (grouped[f"{measure}_difference_{end}"] for end in ("lower", "upper"))
            unadjusted.append(bool((lower * upper > 0).any()))
        headlines += [not f.startswith("The data do not decide") for f in findings(grouped)[1:]]
    assert np.mean(unadjusted) > 0.4
    assert len(headlines) == len(unadjusted)
    assert np.mean(headlines) < 0.2


def test_contrasts_of_a_hierarchy_allow_for_their_number():
    table = learning_design(9, n_blocks=2)
    trials = brc.read_trials(table.assign(site=np.array([*"abc"])[table.subject % 3]), **TASK)
    trials = brc.simulate(KnownValues(), trials, {"beta": 2, "tau": 0})
    results = brc.fit(KnownValues(tau=0), trials, hierarchical=True, formula={"beta": "~ site"})
    draws = results["contrasts"]["natural"]
    draws[:] = np.random.default_rng(0).normal([1.8, 0, 0], 1, draws.shape)
    assert "which chance can give in 3 comparisons" in about(results, "do not decide whether")
    draws[..., 0] += 1
    assert about(results, "β is higher for site b than for site a.")


def test_groups_that_share_no_level_are_said_not_to_be_compared(agents):
    table = agents(4).to_dataframe()
    trials = brc.read_trials(table.assign(arm=table.subject // 2, drug=table.subject // 2))
    assert about(quietly(brc.tradeoff, trials, "drug", group="arm"), "cannot be compared")


def test_failed_fits_are_named_and_carry_no_conclusion(following):
    results = following.copy(deep=True)
    results["diagnostics"]["problem"][:6] = "R-hat 1.500"
    results["posterior"]["tau"][..., :6] = 50
    assert findings(results)[0].startswith("There is no sound fit for 6 of 10 subjects.")
    median = results["posterior"]["tau"][..., 6:].mean(("chain", "draw")).median().item()
    assert f"τ is {median:.2f}" in about(results, "median subject")
    results["diagnostics"]["problem"][:] = "R-hat 1.500"
    assert "perseveration" not in " ".join(findings(results))

    results["comparison"]["problem"][:8] = "Monte Carlo error 2"
    assert about(results, "most frequent").startswith("The data do not decide")
    assert "does not hold without them" in about(results, "most frequent")
    results["comparison"]["problem"][:] = "Monte Carlo error 2"
    assert about(results, "No model is named")


def test_a_model_that_misses_the_data_is_said_to(agents):
    trials = agents(8, tau=2)
    results = brc.fit(DeltaRule(tau=0), trials, method="map", restarts=2)
    check = brc.predictive_check(DeltaRule(tau=0), trials, results, draws=39)
    assert "The clearest gap is in repeat of previous trial" in about(check, "misses some features")
    check = brc.predictive_check(DeltaRule(tau=0), trials, results, draws=10)
    assert about(check, "too few replicates")


def test_a_gap_in_repeats_is_not_drowned_by_the_points_of_learning_curves(agents):
    trials = agents(4, visits=20)
    results = brc.fit(DeltaRule(), trials, method="map", restarts=2)
    check = brc.predictive_check(DeltaRule(), trials, results, draws=39)
    for part, sds in ("learning", 0), ("frontier", 0), ("repeats", 4):
        replicates = check[part]["replicates"]
        check[part]["observed"] = replicates.mean("draw") + sds * replicates.std("draw")
    assert "The clearest gap is in repeat" in about(check, "misses some features")


def test_the_priors_pull_on_many_short_sessions_is_not_called_a_misfit(agents):
    trials = agents(150, beta=8, learning_rate=0.3, tau=0, n_blocks=2)
    model = DeltaRule(beta=brc.By("set_size"))
    check = brief_check(model, trials, quietly(brc.fit, model, trials), None, 0)
    assert about(check, "only small gaps")
    check.attrs["pooled"] = 1
    assert about(check, "misses some features")


def test_a_bandit_gets_control_and_repeat_modulation(tmp_path):
    trials = brc.load_dataset("example-bandit")
    trials = trials.select([*trials.subjects[:4], *trials.subjects[-4:]])
    pooled = {"hierarchical": True, "formula": {"alpha": "~ group"}}
    results = quietly(fit_and_check, DirichletBelief(beta=None, depth=1), trials, pooled, {})
    results["diagnostics"]["alpha_identified"] = True
    assert "noisier choices would give this too" in about(results, "α is higher in the helpless")
    assert about(results, "Repeat modulation is lower in the helpless group than in the control")
    mean = brc.repeat_modulation(trials).repeat_modulation.mean().item()
    assert f"repeat modulation is {mean:.2f}" in about(results, "more often after a high")
    page = brc.write_report(results, tmp_path / "report.html").read_text("utf-8")
    assert "<h2>Perceived control</h2>" in page
    assert "<h2>Repeat modulation</h2>" in page

    results["diagnostics"]["alpha_identified"] = False
    assert about(results, "The choices do not pin down perceived control.")
    assert "α is higher" not in " ".join(findings(results))


@pytest.mark.parametrize(
    ("chances", "problem", "opening"),
    [
        (
            [0.01, 0.99],
            "",
            "Among the accounts of a difference by arm, the choices favour helpless",
        ),
        ([0.3, 0.7], "", "The data do not decide what differs by arm."),
        ([0.01, 0.99], "R-hat 1.2", "No explanation is named"),
    ],
)
def test_an_explanation_is_named_only_on_sound_and_strong_evidence(
    chances, problem, opening, tmp_path
):
    variables = {"probability": chances, "log_evidence": np.log(chances), "error": [0.1, 0.1]}
    compared = xr.Dataset(
        {name: ("explanation", values) for name, values in variables.items()}
        | {"variant_log_evidence": ("variant", [0.0]), "problem": ("variant", [problem])},
        {"explanation": ["no difference", "helplessness"], "variant": ["helplessness, depth 2"]},
        {"group": "arm"},
    )
    assert findings(compared)[0].startswith(opening)
    assert opening in brc.write_report(compared, tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("interval", "text"),
    [
        ((0.4234, 0.3931, 0.4542), "0.423 (90% interval 0.393 to 0.454)"),
        ((-0.001, -0.19, 0.17), "0.00 (90% interval −0.19 to 0.17)"),
        ((0.5, 0.0004, 1.0), "0.5000 (90% interval 0.0004 to 1.0000)"),
        ((1234.5, np.nan, np.nan), "1,234"),
    ],
)
def test_an_estimate_is_as_precise_as_its_interval(interval, text):
    assert estimate(Interval(*interval)) == text
