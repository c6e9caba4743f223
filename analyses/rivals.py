"""Do the rival models have a proper MAP on data with noisy, graded or continuous rewards?

Name some data sets as arguments to run only those.
"""

import sys
import time
import warnings

import bayesrc as brc
from bayesrc import models as m

MODELS = {
    "delta rule": m.DeltaRule(),
    "two rates": m.TwoRates(),
    "actor-critic": m.ActorCritic(),
    "RLWM": m.RLWM(),
}
HARDER = "mcdougle-collins", "fontanesi2019", "schulz2020"


def fit_each(name):
    trials = brc.load_dataset(name)
    for label, model in MODELS.items():
        start = time.perf_counter()
        diagnostics = brc.fit(model, trials, method="map")["diagnostics"].to_dataset()
        print(
            f"{name}, {label}: a proper MAP for {int((diagnostics.problem == '').sum())} of "
            f"{len(trials.subjects)}, log-likelihood {diagnostics.loglik.sum():,.0f}, "
            f"{time.perf_counter() - start:.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", brc.ResultWarning)
    for name in sys.argv[1:] or HARDER:
        fit_each(name)
