"""Do 90% intervals for a group effect cover the truth, and do they leave a null effect alone?

Each study has 20 agents with 100 trials, and an effect of group on every parameter.
"""

import warnings

import numpy as np
from scipy import stats
from studies import PARAMETERS, PRIOR_MEANS, PRIOR_SDS, simulated_study

import bayesrc as brc
from bayesrc.models import DeltaRule

STUDIES = 100


def run_study(seed, has_effect):
    """Whether each parameter's interval covers its effect, and whether the fit is trusted."""
    rng = np.random.default_rng([seed, has_effect])
    means, spreads = rng.normal(PRIOR_MEANS, PRIOR_SDS), np.abs(rng.normal(0, PRIOR_SDS))
    effects = has_effect * rng.normal(0, PRIOR_SDS)
    trials = simulated_study(20, 2, means, spreads, effects, int(rng.integers(2**31)))
    formula = dict.fromkeys(PARAMETERS, "~ group")
    result = brc.fit(DeltaRule(), trials, hierarchical=True, formula=formula, seed=seed)
    found = brc.contrasts(result, scale="link")
    covered = (found.lower.to_numpy() <= effects) & (effects <= found.upper.to_numpy())
    return [*covered, result.attrs["trusted"]]


if __name__ == "__main__":
    warnings.simplefilter("ignore", brc.ResultWarning)
    low, high = stats.binom.interval(0.99, STUDIES, 0.9)
    print(f"Of {STUDIES} intervals, {low:.0f} to {high:.0f} should cover.")
    for has_effect, name in (True, "Effects from the prior"), (False, "No effect"):
        *covered, trusted = np.sum([run_study(seed, has_effect) for seed in range(STUDIES)], axis=0)
        counts = ", ".join(f"{p} {n}" for p, n in zip(PARAMETERS, covered, strict=True))
        print(f"{name}: covered for {counts}. {trusted} fits passed every check.", flush=True)
