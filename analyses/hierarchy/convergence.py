"""Hierarchical fits with default settings, on seeds 0 to 4: the worst diagnostics, and the time.

Name some of the studies as arguments to run only those. dezfouli2019 takes minutes for a seed, and
gets one.
"""

import resource
import sys
import time

import numpy as np
from studies import PARAMETERS, simulated_study

import bayesrc as brc
from bayesrc.models import DeltaRule, KnownValues

SEEDS = range(5)


def small_study(seed):
    return simulated_study(16, 1, [1.5, -0.5, 0.3], [0.3, 0.8, 0.3], np.array([0, -0.5, 0]), seed)


# The model, the trials for a seed, and the column on which every parameter depends.
STUDIES = {
    "simulated": (DeltaRule(), small_study, None),
    "simulated-groups": (DeltaRule(), small_study, "group"),
    "collins2018": (DeltaRule(), lambda _: brc.load_dataset("collins2018"), None),
    "collins2014": (DeltaRule(), lambda _: brc.load_dataset("collins2014"), "diagnosis"),
    "dezfouli2019": (DeltaRule(), lambda _: brc.load_dataset("dezfouli2019"), "diagnosis"),
    "steyvers2019": (KnownValues(), lambda _: brc.load_dataset("steyvers2019"), None),
}


def measure(model, trials, column, seed):
    formula = column and dict.fromkeys(PARAMETERS, f"~ {column}")
    start = time.perf_counter()
    result = brc.fit(model, trials, hierarchical=True, formula=formula, seed=seed)
    seconds, found = time.perf_counter() - start, result["diagnostics"]
    r_hat = max(found["r_hat"].max(), found["group_r_hat"].max())
    ess = min(found["ess_bulk"].min(), found["group_ess_bulk"].min())
    return r_hat, ess, found["divergences"], found["thinning"] > 1, seconds


if __name__ == "__main__":
    print("study | worst R-hat | least bulk ESS | divergences | rerun | seconds | peak GB so far")
    for name in sys.argv[1:] or STUDIES:
        model, load, column = STUDIES[name]
        seeds = SEEDS[:1] if name == "dezfouli2019" else SEEDS
        rows = [measure(model, load(seed), column, seed) for seed in seeds]
        r_hat, ess, divergences, rerun, seconds = np.array(rows, float).T
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{name} | {r_hat.max():.4f} | {ess.min():,.0f} | {divergences.sum():.0f} | "
            f"{rerun.sum():.0f} of {len(seeds)} | {seconds.min():.1f} to {seconds.max():.1f} | "
            f"{peak:.1f}",
            flush=True,
        )
