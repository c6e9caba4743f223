import numpy as np
import pymc as pm
import pytest
from oracles import loop_loglik, ragged_table
from scipy import special, stats

import bayesrc as brc
from bayesrc.models import DeltaRule


@pytest.mark.parametrize("mode", ["NUMBA", "FAST_COMPILE", "JAX"])
def test_the_pymc_model_has_the_stated_density_and_gradient(mode):
    if mode == "JAX":
        pytest.importorskip("jax")
    table, actions = ragged_table(0, rewards="binary")
    built = brc.build(DeltaRule(beta=brc.By("load")), brc.read_trials(table, actions=actions))
    function = built.logp_dlogp_function(ravel_inputs=True, mode=mode)
    function.set_extra_values({})

    def by_hand(x):
        log_beta, logit_rate, tau = x[:6].reshape(3, 2), x[6:9], x[9:]
        total = (
            stats.norm(1, 1).logpdf(log_beta).sum() + stats.norm(0, 1.5).logpdf(logit_rate).sum()
        )
        for s, (_, rows) in enumerate(table.groupby("subject")):
            beta = dict(zip(["high", "low"], np.exp(log_beta[s]), strict=True))
            total += loop_loglik(rows, actions, beta, tau[s], special.expit(logit_rate[s]))
        return total + stats.norm(0.5, 1).logpdf(tau).sum()

    x = np.random.default_rng(0).normal(size=12)
    logp, gradient = function(x)
    assert logp == pytest.approx(by_hand(x), abs=1e-9)
    slopes = [(by_hand(x + step) - by_hand(x - step)) / 2e-6 for step in 1e-6 * np.eye(12)]
    np.testing.assert_allclose(gradient, slopes, atol=1e-5)


def test_pm_sample_agrees_with_fit(agents):
    trials = agents(2)
    model = DeltaRule(beta=brc.By("set_size", {3: 4.0}), tau=pm.Uniform.dist(-1, 2))
    with brc.build(model, trials) as built:
        pm.Deterministic("twice", 2 * built["tau"], dims="subject")
        theirs = pm.sample(chains=2, draws=2000, random_seed=0, progressbar=False).posterior
    ours = brc.fit(model, trials).posterior
    assert theirs["twice"].dims == ("chain", "draw", "subject")
    for name in "beta", "learning_rate", "tau":
        difference = ours[name].mean(("chain", "draw")) - theirs[name].mean(("chain", "draw"))
        assert (abs(difference) <= 0.2 * ours[name].std(("chain", "draw"))).all()
