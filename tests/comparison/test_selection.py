import numpy as np
import pandas as pd
import pytest

import bayesrc as brc


def decisive(*favouring):
    return 50 * np.repeat(np.eye(len(favouring)), favouring, axis=0)


@pytest.mark.parametrize(
    ("favouring", "xp", "bor", "pxp"),
    [
        ((7, 3), 0.88671875, 0.56313993, 0.66894198),
        ((180, 120), 0.99973879, 0.03255603, 0.98346928),
        ((600, 400), 1, 4.6385e-08, 0.99999998),
        ((1100, 0), 1, 0, 1),
        ((5, 4, 1), 0.60617000, 0.58477312, 0.44662245),
    ],
)
def test_reference_values(favouring, xp, bor, pxp):
    found = brc.group_selection(decisive(*favouring))
    np.testing.assert_allclose(
        [found.xp[0], found.bor, found.pxp[0]], [xp, bor, pxp], rtol=0, atol=1e-8
    )


def test_the_prior_count_is_a_setting():
    assert brc.group_selection(decisive(7, 3), prior_count=0.5).pxp[0] == pytest.approx(
        0.642636, abs=1e-6
    )


def test_weak_evidence():
    found = brc.group_selection(np.tile([0.5, 0], (20, 1)))
    np.testing.assert_allclose(found.posterior_count, [20.233221, 1.766779], atol=1e-6)
    np.testing.assert_allclose([found.bor, found.pxp[0]], [0.138910, 0.930540], atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_exceedance_equals_sampling_and_ignores_each_subjects_level(seed):
    rng = np.random.default_rng(seed)
    n_subjects, n_models = rng.integers(1, 60), rng.integers(2, 7)
    evidence = rng.normal(0, 3, (n_subjects, n_models))
    found = brc.group_selection(evidence, prior_count=[1, 1 / n_models][seed % 2])
    winners = rng.dirichlet(found.posterior_count, 100_000).argmax(axis=1)
    np.testing.assert_allclose(
        found.xp, np.bincount(winners, minlength=n_models) / 100_000, atol=0.006
    )
    shifted = evidence - 1e5 * rng.random((n_subjects, 1))
    np.testing.assert_allclose(
        brc.group_selection(shifted, prior_count=found.prior_count).pxp, found.pxp, atol=1e-8
    )


def test_labels_are_kept_and_gaps_are_named():
    table = pd.DataFrame({"simple": [0.0, 9.0], "rich": [9.0, 0.0]}, index=["p1", "p2"])
    assert brc.group_selection(table).probability.sel(subject="p1", model="rich") > 0.99
    table.loc["p2", "rich"] = np.nan
    with pytest.raises(brc.InputError, match="subject p2"):
        brc.group_selection(table)
