from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bayesrc as brc

MODELS = ["a", "b1", "b2", "b3"]
FAMILIES = {"A": ["a"], "B": ["b1", "b2", "b3"]}


def select(evidence, families=FAMILIES):
    return brc.group_selection(pd.DataFrame(evidence, columns=MODELS), families=families)


def exact_pxp_of_a(evidence):
    """Sum over every assignment of subjects to models, merging those with equal counts."""
    prior, weights = [1, 1 / 3, 1 / 3, 1 / 3], {(0, 0, 0, 0): 1.0}
    for row in np.exp(evidence):
        grown = defaultdict(float)
        for counts, weight in weights.items():
            for k in range(4):
                after = (*counts[:k], counts[k] + 1, *counts[k + 1 :])
                grown[after] += weight * row[k] * (prior[k] + counts[k])
        weights = grown
    in_a, weight = np.array(list(weights))[:, 0], np.array(list(weights.values()))
    share, weight = stats.beta(1 + in_a, 1 + len(evidence) - in_a), weight / weight.sum()
    odds_of_equal = weight @ share.pdf(0.5)  # Savage-Dickey
    return (weight @ share.sf(0.5) + odds_of_equal / 2) / (1 + odds_of_equal)


@pytest.mark.parametrize("within_b", [(3, 0, 0), (1, 1, 1)])
def test_decisive_subjects_count_for_their_family_whichever_model_they_use(within_b):
    found = select(800 * np.repeat(np.eye(4), [7, *within_b], axis=0))
    np.testing.assert_allclose(found.family_frequency, [8 / 12, 4 / 12])
    assert found.family_xp.sel(family="A") == pytest.approx(stats.beta(8, 4).sf(0.5))
    assert found.family_pxp.sel(family="A").item() == pytest.approx(0.668942, abs=1e-6)


def test_without_evidence_size_favours_no_family():
    found = select(np.zeros((30, 4)))
    np.testing.assert_allclose([found.family_frequency, found.family_xp], 0.5)


@pytest.mark.parametrize("seed", range(6))
def test_pxp_is_near_that_of_exact_enumeration(seed):
    rng = np.random.default_rng(seed)
    used = rng.choice(4, 14, p=rng.dirichlet([1, 0.3, 0.3, 0.3]))
    evidence = 4 * np.eye(4)[used] + rng.normal(0, 2, (14, 4))
    assert select(evidence).family_pxp[0].item() == pytest.approx(
        exact_pxp_of_a(evidence), abs=0.05
    )


def test_a_family_does_not_pay_for_models_that_nobody_uses():
    found = select(np.tile([0, 0.8, -30, -30], (30, 1)))
    assert found.family_pxp.sel(family="B") > 0.95


def test_models_keep_their_results_and_families_of_one_repeat_them():
    evidence = np.random.default_rng(0).normal(0, 2, (12, 4))
    plain, found = select(evidence, None), select(evidence, {m: m for m in reversed(MODELS)})
    xr.testing.assert_identical(found[list(plain)], plain)
    np.testing.assert_allclose(found.family_pxp.sel(family=MODELS), plain.pxp)
    assert found.model_family.values.tolist() == MODELS


@pytest.mark.parametrize(
    ("families", "message"),
    [
        ({"all": MODELS}, "two or more families"),
        ([["a"], MODELS[1:]], "two or more families"),
        ({"A": ["a"], "B": ["b1", "b2"]}, "In none: b3"),
        ({"A": ["a", "b1"], "B": MODELS[1:]}, "In several: b1"),
        ({"A": ["z"], "B": MODELS}, "'A' lists z"),
        ({"A": [], "B": MODELS}, "'A' has no models"),
    ],
)
def test_families_must_partition_the_models(families, message):
    with pytest.raises(brc.InputError, match=message):
        select(np.zeros((3, 4)), families)
