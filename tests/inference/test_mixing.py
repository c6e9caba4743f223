import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from bayesrc.inference.mixing import mixing


@pytest.mark.parametrize(("chains", "draws"), [(4, 1000), (2, 101), (3, 14), (2, 9), (2, 4)])
def test_equals_arviz_for_sticky_antithetic_tied_and_parted_chains(chains, draws):
    rng = np.random.default_rng(draws)
    noise = rng.normal(size=(chains, draws))
    series = [lfilter([1], [1, -carry], noise) for carry in np.linspace(-0.9, 0.999, 20)]
    series += [
        noise.round(),
        noise + np.arange(chains)[:, None],
        noise * np.arange(1, chains + 1)[:, None],
    ]
    x = np.dstack([*series, np.where(noise == noise.max(), np.nan, noise)])
    r_hat, ess = mixing(x, workers=2)
    axes = {"chain_axis": 0, "draw_axis": 1}
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(r_hat, array_stats.rhat(x, **axes), rtol=1e-9)
        np.testing.assert_allclose(ess, array_stats.ess(x, method="bulk", **axes), rtol=1e-9)


def test_chains_that_never_move_do_not_pass():
    stuck = np.dstack([np.ones((4, 100)), np.arange(4.0)[:, None] + np.zeros(100)])
    assert not (mixing(stuck)[0] <= 1.01).any()
