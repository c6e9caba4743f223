"""Every suitable model on collins2018, and the rivals on three harder data sets.

Name some data sets as arguments to run only those.
"""

import sys
import time
import warnings

import bayesrc as brc
from bayesrc import models as m

MODELS = {
    "random": m.RandomChoice(),
    "win-stay, lose-shift": m.WinStayLoseShift(),
    "delta rule": m.DeltaRule(),
    "two rates": m.TwoRates(),
    "forgetting": m.Forgetting(),
    "lagged regression": m.LaggedRegression(),
    "actor-critic": m.ActorCritic(),
    "capacity-limited": m.CapacityLimitedActorCritic(),
    "RLWM": m.RLWM(),
}
HARDER = "mcdougle-collins", "fontanesi2019", "schulz2020"


def compare_all():
    models = MODELS | {
        "belief": m.DirichletBelief(),
        "delta rule, kernel": m.DeltaRule() + m.ChoiceKernel(),
    }
    compared = brc.compare(models, brc.load_dataset("collins2018"), tolerance=0.05)
    total = compared.log_evidence.sum("subject").to_series()
    print(brc.summarize(compared), (total - total.max()).round().to_string(), sep="\n", flush=True)


def fit_each(name):
    trials = brc.load_dataset(name)
    for label in "delta rule", "two rates", "actor-critic", "RLWM":
        start = time.perf_counter()
        diagnostics = brc.fit(MODELS[label], trials, method="map")["diagnostics"].to_dataset()
        print(
            f"{name}, {label}: a proper MAP for {int((diagnostics.problem == '').sum())} of "
            f"{len(trials.subjects)}, log-likelihood {diagnostics.loglik.sum():,.0f}, "
            f"{time.perf_counter() - start:.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore", brc.ResultWarning)
    for name in sys.argv[1:] or (*HARDER, "collins2018"):
        compare_all() if name == "collins2018" else fit_each(name)
