import numpy as np
import pandas as pd
import pymc as pm
import pytest
from oracles import two_group_table

import bayesrc as brc
from bayesrc.models import DeltaRule, LaggedRegression

TABLE = two_group_table()


def prior(formula, table=TABLE, model=None, draws=50, **options):
    trials = brc.read_trials(table)
    return brc.sample_prior(
        model or DeltaRule(), trials, hierarchical=True, formula=formula, draws=draws, **options
    )


def test_any_two_levels_differ_by_the_priors_sd_and_average_to_its_mean():
    result = prior({"learning_rate": "~ site + group * drug + age"}, draws=20_000)
    link = result["contrasts"]["link"].std(("chain", "draw")).to_series()
    names = ["site south - north", "site west - south", "group patient - control", "drug on - off"]
    names.append("(group patient - control) by (drug on - off)")
    np.testing.assert_allclose(link[[f"learning_rate: {name}" for name in names]], 1.5, rtol=0.03)
    per_year = link["learning_rate: per unit of age"]
    assert per_year * TABLE.age.std(ddof=0) == pytest.approx(1.5, rel=0.03)
    drawn = result["prior"]
    groups = np.log(drawn["learning_rate_group"]) - np.log1p(-drawn["learning_rate_group"])
    np.testing.assert_allclose(
        groups.mean(("site", "group", "drug")), drawn["learning_rate_mean"], atol=1e-6
    )
    assert drawn["learning_rate_mean"].std() == pytest.approx(1.5, rel=0.03)
    assert np.sqrt((drawn["learning_rate_sd"] ** 2).mean()) == pytest.approx(1.5, rel=0.03)


@pytest.mark.parametrize(
    "terms",
    ["group * age", "site + drug:age", "group + group:drug", "np.log(age) + C(set_size)", "mood"],
)
def test_effects_are_the_least_squares_coefficients_of_the_subjects_means(terms):
    from formulae import design_matrices

    drawn = prior({"tau": f"~ {terms} + (1 | subject)"}, draws=4000)["prior"].isel(chain=0)
    cells = TABLE.drop_duplicates(["subject", "block"]).reset_index(drop=True)
    cells["nth_block"] = cells.block + 1
    at = {dim: cells[dim].to_xarray() for dim in drawn["tau"].dims if dim != "draw"}
    design = design_matrices(f"rt ~ {terms}", cells).common.as_dataframe().drop(columns="Intercept")
    assert sorted(drawn["tau_term"].to_numpy()) == sorted(design)
    effects = drawn["tau_effect"].sel(tau_term=list(design)).to_numpy()
    # What the effects leave is an intercept and a subject's deviation, whatever their covariates.
    rest = pd.DataFrame((drawn["tau"].sel(at).to_numpy() - effects @ design.to_numpy(float).T).T)
    assert rest.groupby(cells.subject).std().max(axis=None) < 1e-9
    standardised = (rest - rest.mean()) / drawn["tau_sd"].to_numpy()
    assert standardised.std(axis=1).to_numpy() == pytest.approx(np.sqrt(11 / 12), abs=0.05)


def test_the_order_of_labels_and_the_unit_of_a_covariate_change_nothing():
    def fitted(table):
        formula = {"tau": "~ site + age + group"}
        trials = brc.read_trials(table)
        return brc.fit(DeltaRule(), trials, hierarchical=True, formula=formula, draws=2000)

    renamed = TABLE.assign(
        site=TABLE.site.replace({"north": "z"}), age=12 * TABLE.age, group=TABLE.subject % 2
    )
    first, second = (brc.contrasts(fitted(table)).to_dataframe() for table in (TABLE, renamed))
    for before, after, factor in (
        ("site south - north", "site z - south", -1),
        ("per unit of age", "per unit of age", 12),
        ("group patient - control", "group 1 - 0", 1),
    ):
        before, after = first.loc[f"tau: {before}"], second.loc[f"tau: {after}"]
        assert factor * after["mean"] == pytest.approx(before["mean"], abs=0.08 * before.sd)
        assert abs(factor) * after.sd == pytest.approx(before.sd, rel=0.08)


def test_covariates_are_matched_to_subjects_by_label():
    table = pd.DataFrame({"subject": [*"BBAACC"], "action": [*"LRLRLR"], "reward": [1, 0] * 3})
    ages = pd.DataFrame({"subject": [*"ACB"], "age": [20, 40, 60]})
    trials = brc.read_trials(table, subject_covariates=ages)
    drawn = brc.sample_prior(DeltaRule(), trials, hierarchical=True, formula={"tau": "~ age"})[
        "prior"
    ]
    gap = (drawn["tau"].sel(subject="B") - drawn["tau"].sel(subject="A")).to_numpy().ravel()
    assert np.polyfit(drawn["tau_effect"].to_numpy().ravel(), gap, 1)[0] == pytest.approx(40, abs=3)


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("~ group * drug", "~ 1 + group + drug + group:drug + (1 + drug | subject)"),
        ("~ group / drug", "~ 1 + group + group:drug + (1 + drug | subject)"),
        ("tau ~ drug + (1 | subject)", "~ 1 + drug + (1 | subject)"),
        ("1 + (drug | subject)", "~ 1 + (1 + drug | subject)"),
        ("~ drug + (0 + drug | subject)", "~ 1 + drug + (0 + drug | subject)"),
    ],
)
def test_effects_within_subjects_vary_unless_told_otherwise(text, expanded):
    assert f'"tau": "{expanded}"' in prior({"tau": text}).attrs["formula"]


def test_a_slopes_spread_is_in_the_unit_of_its_effect():
    drawn = prior({"tau": "~ set_size + mood"}, draws=2000)["prior"].isel(chain=0)
    cells = TABLE.drop_duplicates(["subject", "block"]).set_index("subject").loc[0]
    design = np.column_stack([np.ones(4), cells.set_size, cells.mood])
    own = np.linalg.lstsq(design, drawn["tau"].sel(subject=0).to_numpy().T)[0][1:].T
    spreads = drawn["tau_sd"].sel(tau_varying=["set_size", "mood"]).to_numpy()
    np.testing.assert_allclose(((own - drawn["tau_effect"]) / spreads).std("draw"), 1, atol=0.06)


def test_several_conditions_and_lags_are_labelled():
    result = prior({"choice_weight": "~ drug + set_size"}, model=LaggedRegression(lags=2))
    weights = result["prior"]["choice_weight"]
    assert weights.dims == ("chain", "draw", "subject", "lag", "drug:set_size")
    assert weights["drug:set_size"].to_numpy().tolist() == ["off:3", "off:6", "on:3", "on:6"]
    assert "choice_weight[2]: drug on - off" in result["contrasts"]["contrast"]


def test_the_reference_level_can_be_chosen():
    drawn = prior({"tau": "~ C(site, Treatment('west'))"})["prior"]
    expected = drawn["tau_group"].sel(site="north") - drawn["tau_group"].sel(site="west")
    np.testing.assert_allclose(drawn["tau_effect"][..., 0], expected)


def test_declared_orders_and_references_decide_what_is_subtracted():
    ordered = pd.Categorical(TABLE.site, ["west", "north", "south"])
    for table, terms in (TABLE.assign(site=ordered), "site"), (TABLE, "C(site, Treatment('west'))"):
        labels = prior({"tau": f"~ {terms}"}, table)["contrasts"]["contrast"].to_numpy()
        assert labels[:2].tolist() == ["tau: site north - west", "tau: site south - west"]


def test_a_column_may_share_a_name_with_a_coding():
    result = prior({"tau": "~ Treatment"}, TABLE.assign(Treatment=TABLE.group))
    assert result["contrasts"]["contrast"] == "tau: Treatment patient - control"


def test_a_covariate_of_blocks_needs_no_shared_labels():
    result = prior({"tau": "~ mood"}, TABLE.assign(block=TABLE.block + 4 * TABLE.subject))
    assert result["prior"]["tau"].sizes["nth_block"] == 4


def test_levels_with_their_own_priors_or_fixed_values_are_contrasted_on_one_scale():
    for off in pm.Normal.dist(-3, 1), 0:
        result = prior(None, model=DeltaRule(tau=brc.By("drug", {"off": off})))
        found, groups = result["contrasts"].isel(contrast=0), result["prior"]["tau_group"]
        np.testing.assert_allclose(found["natural"], groups.diff("drug").squeeze("drug"))
        np.testing.assert_allclose(found["link"], found["natural"])


def test_an_effect_that_only_varies_has_no_contrast_and_links_are_named():
    result = prior({"tau": "~ (drug | subject)"}, model=DeltaRule(beta=pm.Uniform.dist(0, 20)))
    assert "contrasts" not in result.children
    assert result["prior"]["beta_mean"].attrs["scale"] == "logit(beta / 20)"
    assert result.attrs["model"] == "DeltaRule(beta=Uniform(0, 20))"


def test_correlations_follow_the_lkj_prior():
    drawn = prior({"tau": "~ drug"}, correlated=True, draws=10_000)["prior"]
    # Each margin is a beta distribution with shape η − 1 + size / 2, stretched over (−1, 1).
    np.testing.assert_allclose(drawn["correlation"].var("draw"), 1 / 7, rtol=0.06)
    assert drawn["pair"][-1] == "tau & tau: drug"


def test_only_levels_that_subjects_share_are_correlated_unasked():
    by = DeltaRule(beta=brc.By("drug"), tau=brc.By("group"))
    assert prior(None, model=by)["prior"]["pair"].to_numpy().tolist() == ["beta[off] & beta[on]"]
    assert "correlation" not in prior({"tau": "~ drug"})["prior"]


@pytest.mark.parametrize(
    ("formula", "changes", "message"),
    [
        ({"tau": "~ gruop"}, {}, "'gruop', which is not a column. Did you mean 'group'"),
        ({"tau": "~ age"}, {"age": TABLE.age.mask(TABLE.subject == 7)}, "missing for subject 7"),
        ({"tau": "~ site"}, {"site": TABLE.site.mask(TABLE.subject == 7)}, "empty .* subject 7"),
        (
            {"tau": "~ site"},
            {"site": TABLE.site.mask(TABLE.subject == 7, "NA")},
            "'NA' for subject 7",
        ),
        (
            {"tau": "~ age"},
            {"age": TABLE.age.astype(str).mask(TABLE.subject == 7, "?")},
            "as '\\?'",
        ),
        ({"tau": "~ age + born"}, {"born": 2020 - TABLE.age}, "born cannot be told apart from age"),
        ({"tau": "~ group + ill"}, {"ill": TABLE.subject % 2}, "rank-deficient: ill .* from group"),
        (
            {"tau": "~ group * x"},
            {"x": np.where(TABLE.subject == 1, "a", "b")},
            "deficient: group:x",
        ),
        ({"tau": "~ site"}, {"site": "north"}, "'site', which is north for everyone"),
        ({"tau": "~ reward"}, {}, "outcome of the trial"),
        ({"tau": "~ subject"}, {}, "cannot use 'subject'"),
        ({"tau": "~ rt"}, {}, "'rt', which change within subjects and take"),
        ({"tau": "~ log(mood)"}, {}, "log\\(mood\\), which is not finite"),
        ({"tau": "~ C(age > 40)"}, {}, "cuts 'age' into groups"),
        ({"tau": "~ I(age > 40)"}, {}, "cuts 'age' into groups"),
        ({"tau": "~ I(age - np.mean(age))"}, {}, "depends on the others"),
        ({"tau": "~ age + age**2"}, {}, "as in I"),
        ({"tau": "~ C(site, Treatment('east'))"}, {}, "site has north, south, west"),
        ({"tau": "~ age"}, {"age": TABLE.age + (TABLE.index == 5)}, "within subject 0 only"),
        ({"tau": "~ cube(age)"}, {}, "cannot be evaluated"),
        ({"tau": "~ (age | subject)"}, {}, "slope for 'age'"),
        ({"tau": "~ (1 | site)"}, {}, "by subject only"),
        ({"tau": "~ 0 + group"}, {}, "keep its intercept"),
        ({"tau": "~ group +"}, {}, "cannot be read"),
        ({"tau": "beta ~ group"}, {}, "must be text such as"),
        ({"tua": "~ group"}, {}, "'tua', which is not a parameter"),
        ({"initial_value": "~ group"}, {}, "which is fixed"),
        ("tau ~ group", {}, "must be a dict"),
    ],
)
def test_a_faulty_formula_is_named(formula, changes, message):
    with pytest.raises(brc.InputError, match=message):
        prior(formula, TABLE.assign(**changes))


@pytest.mark.parametrize(("by", "terms"), [("drug", "~ set_size"), ("group", "~ group")])
def test_a_formula_that_conflicts_with_by_is_refused(by, terms):
    with pytest.raises(brc.InputError, match=r"vary with By|rank-deficient among"):
        prior({"tau": terms}, model=DeltaRule(tau=brc.By(by)))
