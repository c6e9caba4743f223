"""`DirichletBelief` against the delta rule on two public bandit studies."""

from typing import Any

import xarray as xr

import bayesrc as brc
from bayesrc.models import DeltaRule, DirichletBelief, Perseveration
from bayesrc.planning import BeliefBandit, SoftmaxAgent

from .page import Page, probability
from .run import Run
from .stand_ins import bandit_study

DATA_SETS = "gershman2018", "dezfouli2019"
FAMILIES = {"belief": ["planner", "myopic"], "delta": ["delta rule"]}


class PersistentBelief(DirichletBelief):
    perseveration = Perseveration()

    def logits(self) -> Any:
        return super().logits() + self.perseveration


RIVALS = {
    "neither perseverates": (DirichletBelief, DeltaRule(tau=0)),
    "both perseverate": (PersistentBelief, DeltaRule()),
}


def write(run: Run, page: Page) -> None:
    """Which family wins, and for how many people α is identified."""
    rows = {}
    for name in ["simulated"] if run.reduced else DATA_SETS:
        found = run.result(f"bandit {name}", _analyse, name)
        rows[f"`{name}`"] = {
            f"PXP of the belief family, {rivals}": probability(found[rivals]) for rivals in RIVALS
        } | {"α identified for": f"{found.identified.sum().item()} of {found.sizes['subject']}"}
    page.table("bandits", rows)


def _analyse(name: str) -> xr.Dataset:
    if name in DATA_SETS:
        trials = brc.load_dataset(name)
    else:
        trials = bandit_study(BeliefBandit(3, range(3), 4), {"all": [SoftmaxAgent(0.1, 4)] * 4}, 30)
    fit = brc.fit(DirichletBelief(), trials, progress=False)
    found = xr.Dataset({"identified": fit["diagnostics"]["alpha_identified"]})
    for rivals, (belief, delta_rule) in RIVALS.items():
        models = {"planner": belief(), "myopic": belief(depth=1), "delta rule": delta_rule}
        compared = brc.compare(models, trials, families=FAMILIES, progress=False)
        found[rivals] = compared.family_pxp.sel(family="belief", drop=True)
    return found
