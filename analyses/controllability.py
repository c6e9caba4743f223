"""`DirichletBelief` against the delta rule on two public bandit studies, on the same choice sets.

Neither model has a perseveration term in the first comparison, and both have one in the second.
"""

import warnings

import bayesrc as brc
from bayesrc.models import DeltaRule, DirichletBelief, Perseveration


class PersistentBelief(DirichletBelief):
    perseveration = Perseveration()

    def logits(self):
        return super().logits() + self.perseveration


RIVALS = {
    "without perseveration": (DirichletBelief, DeltaRule(tau=0)),
    "with perseveration": (PersistentBelief, DeltaRule()),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", brc.ResultWarning)
    for name in "gershman2018", "dezfouli2019":
        trials = brc.load_dataset(name)
        for title, (belief, delta_rule) in RIVALS.items():
            models = {"planner": belief(), "myopic": belief(depth=1), "delta rule": delta_rule}
            compared = brc.compare(
                models, trials, families={"belief": ["planner", "myopic"], "delta": ["delta rule"]}
            )
            print(f"\n{name}, {title}\n{brc.summarize(compared)}")
            print(compared.log_evidence.sum("subject").to_series().round(1).to_string())
        print(brc.summarize(brc.fit(DirichletBelief(), trials)), flush=True)
