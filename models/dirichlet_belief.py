"""Planning under beliefs about control (Lieder, Goodman & Huys)."""

import math
from typing import Any

from bayesrc.modeling import (
    Model,
    ModelError,
    OutcomeCount,
    PlannedAdvantage,
    Positive,
    Rescaled,
    Setting,
)

_MIMICS = {
    "learning_weight": "Weighting each observation by η is exactly the same as using α/η. "
    "For impaired learning, fit alpha with depth=1.",
    "cost": "Fewer simulations only make choices noisier, as a lower β does. "
    "For costlier computation, compare depths.",
}


class DirichletBelief(Model):
    """logit(a) = β·Q(b, a), planned exactly over `depth` choices from the Dirichlet belief b.

    Each of an arm's M outcomes has the prior count α, so a high α means little perceived control.
    It shrinks differences in Q by about 1 + M·α, which a higher β would undo. So what is fitted is
    κ = β / (1 + M·α), unless `beta` is given as a keyword.

    `depth` is by default the rest of the game if the task declares a horizon, and otherwise 2.
    `bins`, a number or a list of edges, turns continuous rewards into outcomes.
    """

    alpha = Positive(math.log(0.3), 2, within=(0.001, 100))
    kappa = Positive(1, 1.5, unit="per reward")
    depth, bins = Setting(None), Setting(None)
    n_outcomes = OutcomeCount(bins)
    beta = Rescaled(2.5, 1.5, unit="per reward", of=kappa, by=lambda m: 1 + m.n_outcomes * m.alpha)
    advantage = PlannedAdvantage(alpha, depth, bins)

    def __init__(self, **options: Any) -> None:
        for name in sorted(options.keys() & _MIMICS):
            raise ModelError(f"Choices cannot tell {name} from this model's own. {_MIMICS[name]}")
        super().__init__(**options)

    def logits(self) -> Any:
        return self.kappa * self.advantage
