import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import bayesrc as brc
from bayesrc.comparison.between import selection_between_conditions, selection_between_groups
from bayesrc.models import DeltaRule
from bayesrc.workflow.group_text import comparison_group_lines

MODELS = {"M0": DeltaRule(learning_rate=0.4, tau=0), "M2": DeltaRule(learning_rate=0.4, tau=1)}


def using(models, n_models=2):
    """Decisive evidence that each subject uses the model at this position."""
    subjects = [f"p{i}" for i in range(len(models))]
    return pd.DataFrame(60 * np.eye(n_models)[models], subjects, list("xyz")[:n_models])


def text(found):
    return " ".join(" ".join(comparison_group_lines(found)).split())


def study(agents, n_subjects=6, change=lambda table: table, **truth):
    table = agents(n_subjects, **truth).to_dataframe()
    table["diagnosis"] = np.where(table.subject % 2, "patient", "control")
    return brc.read_trials(change(table), actions=[1, 2, 3])


@pytest.mark.parametrize(("first", "second"), [((9, 1), (2, 6)), ((7, 3), (6, 2))])
def test_decisive_groups_give_the_beta_binomial_bayes_factor(first, second):
    evidence = using(np.repeat([0, 1, 0, 1], [*first, *second]))
    groups = pd.Series(["b"] * 10 + ["a"] * 8, evidence.index)
    found = selection_between_groups(evidence, groups.sample(frac=1, random_state=0))
    first, second = np.add(first, 1), np.add(second, 1)
    factor = special.beta(*(first + second - 1)) / special.beta(*first) / special.beta(*second)
    assert found.groups_share_probability.item() == pytest.approx(factor / (1 + factor), abs=0.005)
    np.testing.assert_allclose(found.group_frequency.sel(group="b"), first / 12)
    np.testing.assert_allclose(found.group_pxp[0], brc.group_selection(evidence[10:]).pxp)
    assert found.group_size.values.tolist() == [8, 10]


@pytest.mark.parametrize("seed", range(4))
def test_noisy_groups_are_near_a_grid(seed):
    rng = np.random.default_rng(seed)
    evidence = using(rng.integers(2, size=30)) / 7 + rng.normal(0, 3, (30, 2))
    share = (np.arange(2000) + 0.5) / 2000
    likelihood = np.exp(evidence.to_numpy()) @ [share, 1 - share]
    pooled, *parts = (rows.prod(axis=0).mean() for rows in (likelihood, *np.split(likelihood, 2)))
    found = selection_between_groups(evidence, {f"p{i}": i // 15 for i in range(30)})
    assert found.groups_share_log_bayes_factor.item() == pytest.approx(
        np.log(pooled / np.prod(parts)), abs=0.03
    )


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (["a", "a", "b"], "does not say whose"),
        ({"p0": "a", "p1": "b"}, "No group is given for subject p2"),
        ({"p0": "a", "p1": np.nan, "p2": "b"}, "No group is given for subject p1"),
        (dict.fromkeys(["p0", "p1", "p2"], "a"), "in the group a"),
        (pd.Series(list("abab"), ["p0", "p1", "p2", "p2"]), "p2 occurs more than once"),
    ],
)
def test_groups_that_do_not_fit_the_subjects_are_refused(groups, message):
    with pytest.raises(brc.InputError, match=message):
        selection_between_groups(using([0, 1, 0]), groups)


def test_those_who_keep_a_model_are_counted_by_label():
    before = using([0, 0, 1, 1, 2, 2, 2, 0, 1, 2], 3)
    after = using([0, 0, 1, 1, 2, 2, 2, 1, 0, 0], 3)
    found = selection_between_conditions({"a": before, "b": after.iloc[::-1, ::-1], "c": before})
    np.testing.assert_allclose(found.same_model_probability, [1] * 7 + [0] * 3, atol=1e-12)
    assert found.same_model_xp.item() == pytest.approx(stats.beta(8, 4).sf(0.5))
    assert found.same_model_pxp.item() == pytest.approx(0.668942, abs=1e-6)
    np.testing.assert_allclose(
        found.condition_frequency.sel(condition="b"), [5 / 13, 4 / 13, 4 / 13]
    )


def test_without_evidence_the_many_unequal_tuples_count_for_nothing():
    flat = xr.DataArray(np.zeros((4, 20, 3)), dims=("drug", "subject", "model"))
    assert selection_between_conditions(flat).same_model_xp.item() == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"a": using([0, 1])}, "two or more conditions"),
        ({"a": using([0, 1]), "b": using([0, 1, 1])}, "'a' lacks subject p2"),
        ({"a": using([0, 1], 3), "b": using([0, 1])}, "'b' lacks model z"),
        ({"a": using([0, 1]), "b": using([0, 1]) * np.nan}, "condition 'b'.*subject p0, p1"),
        (dict.fromkeys(range(70), using([0, 1])), r"2\^70 tuples"),
    ],
)
def test_conditions_that_do_not_match_are_refused(evidence, message):
    with pytest.raises(brc.InputError, match=message):
        selection_between_conditions(evidence)


@pytest.mark.parametrize("method", ["marginal", "bic"])
def test_a_levels_evidence_is_that_of_its_blocks_alone(agents, method):
    by_size = {"M0": DeltaRule(beta=brc.By("set_size"), learning_rate=0.4, tau=0)}
    found = brc.compare(MODELS | by_size, study(agents), condition="set_size", method=method)
    for size in found.set_size.values:
        alone = study(agents, change=lambda table, size=size: table[table.set_size == size])
        np.testing.assert_allclose(
            found.condition_log_evidence.sel(set_size=size),
            brc.compare(MODELS, alone, method=method).log_evidence,
            atol=1e-6,
        )


def test_compare_finds_groups_that_differ_and_subjects_who_keep_their_model(agents):
    trials = study(agents, 16, n_blocks=12, tau=np.arange(16) % 2)
    families = {"none": ["M0"], "some": ["M2"]}
    found = brc.compare(MODELS, trials, families=families, group="diagnosis", condition="set_size")
    plain = brc.compare(MODELS, trials)
    xr.testing.assert_equal(found[list(plain)], plain)
    assert found.group_frequency.sel(diagnosis="patient", model="M2") > 0.8
    for verdict in "no family has a PXP", "The groups differ", "keep one model across set_size (":
        assert verdict in text(found)
    assert "do not decide whether" not in text(found)
    assert comparison_group_lines(plain) == []


def test_subjects_without_evidence_or_without_a_level_are_named(agents, tmp_path):
    def spoil(table):
        table.loc[table.subject == 1, ["action", "reward"]] = None
        return table[(table.subject != 2) | (table.set_size == table.set_size.min())]

    trials, families = study(agents, change=spoil), {"none": "M0", "some": "M2"}
    with pytest.warns(brc.ResultWarning) as caught:
        found = brc.compare(
            MODELS, trials, families=families, group="diagnosis", condition="set_size"
        )
    assert "between conditions leaves out subject 1, 2" in str(caught[-1].message)
    assert found.group_size.values.tolist() == [3, 2]
    assert found.subject_group.values.tolist()[:4] == ["control", "", "control", "patient"]
    assert found.same_model_probability.isnull().values.nonzero()[0].tolist() == [1, 2]
    found.to_netcdf(tmp_path / "saved.nc", engine="h5netcdf")
    assert text(xr.load_dataset(tmp_path / "saved.nc")) == text(found)
    assert "at some level: subject 1, 2" in text(found)


@pytest.mark.parametrize(
    ("group", "condition"),
    [("model", "error"), ("condition", "group"), ("a/b", "a_b"), ("group_size", "family")],
)
def test_columns_may_have_the_names_of_results(agents, tmp_path, group, condition):
    names = {"diagnosis": group, "set_size": condition}
    trials = study(agents, 4, lambda table: table.rename(columns=names))
    found = brc.compare(
        MODELS, trials, families={"a": "M0", "b": "M2"}, group=group, condition=condition
    )
    assert found[found.attrs["group_dimension"]].values.tolist() == ["control", "patient"]
    assert found.condition_pxp.dims == (found.attrs["condition_dimension"], "model")
    found.to_netcdf(tmp_path / "saved.nc", engine="h5netcdf")
    assert f"Models by {group}" in text(found)


def test_the_text_does_not_take_no_evidence_for_shared_frequencies(agents):
    same = {f"m{i}": DeltaRule(beta=4, learning_rate=0.4, tau=0) for i in range(8)}
    found = brc.compare(same, study(agents, 60, n_blocks=1), group="diagnosis")
    assert found.groups_share_probability == pytest.approx(0.5, abs=0.01)
    assert "do not decide" in text(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"families": {"a": "M0", "b": "M1"}}, "lists M1"),
        ({"group": "set_size"}, "a condition and not a group"),
        ({"condition": "state"}, "changes within a block"),
        ({"condition": "diagnosis"}, "give it as the group"),
        ({"condition": "block"}, "tuples"),
        ({"condition": "set_size"}, "M0 and by size are the same model"),
    ],
)
def test_options_are_checked_before_any_evidence(agents, monkeypatch, options, message):
    monkeypatch.setattr("bayesrc.comparison.compare.log_evidence", None)
    by_size = DeltaRule(beta=brc.By("set_size"), learning_rate=0.4, tau=0)
    with pytest.raises(brc.InputError, match=message):
        brc.compare(MODELS | {"by size": by_size}, study(agents, n_blocks=8), **options)
