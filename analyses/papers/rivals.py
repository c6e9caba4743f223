"""The paper's model against the library's others, on the Collins data."""

import xarray as xr

import bayesrc as brc
from bayesrc import models as m

from .page import Page, number, probability
from .run import Run

MODELS = {
    "Delta rule": m.DeltaRule(),
    "Lagged regression": m.LaggedRegression(),
    "Random": m.RandomChoice(),
    "Win-stay, lose-shift": m.WinStayLoseShift(),
    "Two rates": m.TwoRates(),
    "Forgetting": m.Forgetting(),
    "Delta rule with a choice kernel": m.DeltaRule() + m.ChoiceKernel(),
    "Actor-critic": m.ActorCritic(),
    "Capacity-limited actor-critic": m.CapacityLimitedActorCritic(),
    "RLWM": m.RLWM(),
    "Dirichlet belief": m.DirichletBelief(),
}


def write(run: Run, page: Page) -> None:
    """The models from the most frequent down."""
    names = list(MODELS)[: 3 if run.reduced else None]
    trials = run.studies["Collins"]
    evidence = run.result("rivals", _evidence, names, trials).log_evidence.dropna("subject")
    found, total = brc.group_selection(evidence), evidence.sum("subject")
    rows = {
        name: {
            "Frequency": number(found.frequency.sel(model=name)),
            "PXP": probability(found.pxp.sel(model=name)),
            "Summed log evidence, less the best": number(total.sel(model=name) - total.max(), 0),
        }
        for name in found.model.sortby([-found.frequency.round(2), -total]).to_numpy()
    }
    page.table("rivals", rows, f"{evidence.sizes['subject']} people")


def _evidence(names: list[str], trials: brc.Trials) -> xr.Dataset:
    models = {name: MODELS[name] for name in names}
    return brc.compare(models, trials, tolerance=0.05, progress=False)[["log_evidence"]]
