"""A choice kernel (Wilson & Collins 2019, eLife), as a term to add to any model."""

from typing import Any

from bayesrc.modeling import Memory, Model, Real, Trial, Unit


class ChoiceKernel(Model):
    """logit(a) = kernel_weight·K(s, a), and K(s, ·) moves by kernel_rate·(chosen − K(s, ·)).

    It is a habit for each state, where perseveration ignores the state.
    """

    kernel_weight, kernel_rate = Real(0, 2), Unit(0, 1.5)
    kernel = Memory(per=("state", "action"), updates="every action")

    def learn(self, trial: Trial) -> None:
        self.kernel += self.kernel_rate * (trial.chosen - self.kernel)

    def logits(self) -> Any:
        return self.kernel_weight * self.kernel
