"""The term τ·log P(a) (Gershman 2020, Cognition, Eq. 9), with P(a) from earlier trials only.

P(a) = (n_a + c) / Σ(n + c). All actions share the denominator, so the logits leave it out.
"""

from typing import Any

from bayesrc.modeling import Memory, Model, Real, RecentChoices, Setting, Trial, Unit, log


class Perseveration(Model):
    """n_a counts the action in the block's previous `window` trials, or in "all" of them."""

    tau = Real(0.5, 1)
    window = Setting(5)
    pseudo_count = Setting(1, above=0)
    choice_count = RecentChoices(window)

    def logits(self) -> Any:
        return self.tau * log(self.choice_count + self.pseudo_count)


class TracePerseveration(Model):
    """n_a counts all the block's earlier choices, and loses a share `trace_rate` at each."""

    tau = Real(0.5, 1)
    trace_rate = Unit(0, 1.5)
    pseudo_count = Setting(1, above=0)
    choice_count = Memory(per=("action",), updates="every action")

    def learn(self, trial: Trial) -> None:
        self.choice_count = (1 - self.trace_rate) * self.choice_count + trial.chosen

    def logits(self) -> Any:
        return self.tau * log(self.choice_count + self.pseudo_count)
