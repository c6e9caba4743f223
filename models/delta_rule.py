"""Values learnt by the delta rule (Gershman 2020, Cognition, Eq. 9 and 10)."""

from typing import Any

from bayesrc.modeling import Latent, Memory, Model, Positive, Real, Trial, Unit

from .perseveration import Perseveration


class DeltaRule(Model):
    """logit(a) = β·Q(s, a) + τ·log P(a), and Q(s, a) moves by learning_rate·(r − Q(s, a)).

    Values start each block at `initial_value`. That is 0 where the task has at most one amount
    to gain and one to lose. With graded rewards it is fitted, because a wrong start passes for
    perseveration.
    """

    beta = Positive(1, 1, unit="per reward")
    learning_rate = Unit(0, 1.5)
    initial_value = Real(0, 0.5, unit="reward", fixed=lambda task: None if task.graded else 0)
    value = Memory(per=("state", "action"), initial=initial_value)
    prediction_error = Latent()
    perseveration = Perseveration()

    def learn(self, trial: Trial) -> None:
        self.prediction_error = trial.reward - self.value
        self.value += self.learning_rate * self.prediction_error

    def logits(self) -> Any:
        return self.beta * self.value + self.perseveration
