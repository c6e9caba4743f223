"""Simulated studies of two groups, with truths drawn here and not by the package."""

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesrc as brc
from bayesrc.models import DeltaRule

PARAMETERS = "beta", "learning_rate", "tau"
# The default priors, on the log, logit and own scale.
PRIOR_MEANS, PRIOR_SDS = np.array([1, 0, 0.5]), np.array([1, 1.5, 1])


def simulated_study(n_subjects, n_blocks, means, spreads, effects, seed):
    """Delta-rule agents learn 5 stimuli in blocks of 50 trials. `effects` is group b less a."""
    rng = np.random.default_rng(seed)
    rows = []
    for subject in range(n_subjects):
        for block in range(n_blocks):
            best = rng.integers(1, 4, 5)
            states = np.concatenate([rng.permutation(5) for _ in range(10)])
            rows += [(subject, "ab"[subject % 2], block, s, best[s], best[s], 1) for s in states]
    columns = ["subject", "group", "block", "state", "correct", "action", "reward"]
    design = brc.read_trials(
        pd.DataFrame(rows, columns=columns), actions=[1, 2, 3], outcomes=[0, 1], correct_pays=(1, 0)
    )
    side = np.arange(n_subjects)[:, None] % 2 - 0.5
    log_beta, logit_rate, tau = rng.normal(means + side * effects, spreads).T
    params = {"beta": np.exp(log_beta), "learning_rate": expit(logit_rate), "tau": tau}
    return brc.simulate(DeltaRule(), design, params, seed=seed)
