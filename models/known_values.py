"""Values known from the start, as in a practised task (Gershman 2020, Cognition, Eq. 9)."""

from typing import Any

from bayesrc.modeling import ExpectedReward, Model, Positive

from .perseveration import Perseveration


class KnownValues(Model):
    """logit(a) = β·Q(s, a) + τ·log P(a), where Q is the task's reward table."""

    beta = Positive(1, 1, unit="per reward")
    value = ExpectedReward()
    perseveration = Perseveration()

    def logits(self) -> Any:
        return self.beta * self.value + self.perseveration
