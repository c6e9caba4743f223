"""The delta rule with forgetting (Ito & Doya 2009, Journal of Neuroscience)."""

from bayesrc.modeling import Memory, Trial, Unit, where

from .delta_rule import DeltaRule


class Forgetting(DeltaRule):
    """The chosen Q follows the delta rule. Every other, in every state, decays to its start.

    That is, it moves by forgetting_rate·(initial_value − Q) on each answered trial.
    """

    forgetting_rate = Unit(-2, 1.5)
    value = Memory(initial=lambda model: model.initial_value, updates="every cell")

    def learn(self, trial: Trial) -> None:
        self.prediction_error = trial.reward - self.value
        forgotten = self.forgetting_rate * (self.initial_value - self.value)
        self.value += where(trial.chosen, self.learning_rate * self.prediction_error, forgotten)
