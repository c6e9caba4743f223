"""Lapses of attention (Wichmann & Hill 2001), around any model."""

from typing import Any

from bayesrc.modeling import Model, Unit, softmax, total

from .random_choice import RandomChoice


class Lapse(Model):
    """π = (1 − lapse)·the policy's own + lapse / the number of actions on offer."""

    lapse = Unit(-3, 1.5)
    policy = RandomChoice()

    def __init__(self, policy: Model, **options: Any) -> None:
        super().__init__(policy=policy, **options)

    def probabilities(self) -> Any:
        return (1 - self.lapse) * softmax(self.policy) + self.lapse / total(1)
