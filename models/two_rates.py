"""Separate learning rates for gains and losses (Frank et al. 2007, PNAS)."""

from bayesrc.modeling import Trial, Unit, where

from .delta_rule import DeltaRule


class TwoRates(DeltaRule):
    """Q(s, a) moves by rate·(r − Q(s, a)): `gain_rate` if that is positive, else `loss_rate`."""

    learning_rate = None
    gain_rate, loss_rate = Unit(0, 1.5), Unit(0, 1.5)

    def learn(self, trial: Trial) -> None:
        self.prediction_error = error = trial.reward - self.value
        self.value += where(error > 0, self.gain_rate, self.loss_rate) * error
