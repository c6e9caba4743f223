import numpy as np
import pytest
from oracles import two_group_table

import bayesrc as brc
from bayesrc.checks import brief
from bayesrc.models import DeltaRule


@pytest.fixture(scope="module")
def trials():
    return brc.read_trials(two_group_table(12))


@pytest.fixture
def result(trials):
    return brc.fit(DeltaRule(), trials, method="map", restarts=2)


def test_a_large_study_is_sampled_within_its_groups_and_says_so(trials, result, monkeypatch):
    assert "sample" not in brief.brief_check(DeltaRule(), trials, result, "group", 0).attrs
    monkeypatch.setattr(brief, "_PLAIN", (19, len(trials) // 2))
    check = brief.brief_check(DeltaRule(), trials, result, "group", 0)
    chosen = check["subjects"]["subject"].values
    assert np.bincount(chosen % 2).tolist() == [3, 3]
    assert "a random 6 of 12 subjects" in " ".join(brc.summarize(check).split())
    earned = brc.tradeoff(trials.select(chosen[chosen % 2 == 1])).reward.mean()
    observed = check["frontier"]["observed"].sel(group="patient", measure="reward")
    assert observed == pytest.approx(earned.item())


def test_unsound_fits_are_left_out_unless_a_whole_group_has_them(trials, result):
    result.attrs |= {"trusted": 0, "verdict": "Do not trust this fit."}
    result["diagnostics"]["problem"][0] = "no maximum"
    check = brief.brief_check(DeltaRule(), trials, result, "group", 0)
    assert 0 not in check["subjects"]["subject"]
    assert "fit_verdict" not in check.attrs
    assert "leaves out 1 unsound fit" in check.attrs["sample"]
    result["diagnostics"]["problem"][::2] = "no maximum"
    assert "fit_verdict" in brief.brief_check(DeltaRule(), trials, result, "group", 0).attrs
