"""Reinforcement learning beside working memory (Collins & Frank 2012)."""

import math
from typing import Any

from bayesrc import Task
from bayesrc.modeling import (
    Latent,
    Memory,
    Model,
    Positive,
    Real,
    StateCount,
    Trial,
    Unit,
    minimum,
    softmax,
    where,
)


def _chance(task: Task) -> float | None:
    low, high = task.reward_range
    return None if task.graded else low + (high - low) / len(task.actions)


class RLWM(Model):
    """π = w·softmax(memory_beta·W) + (1 − w)·softmax(β·Q), with w = ρ·min(1, capacity / set size).

    Q follows the delta rule. W stores the chosen action's reward outright, and then all of it moves
    back to the start by a share `decay`. Both start at `initial_value`: what a guess earns if one
    action is right, or a fitted value if rewards are graded.
    """

    beta, memory_beta = Positive(1.5, 1, unit="per reward"), Positive(2.5, 1, unit="per reward")
    learning_rate, decay = Unit(-1, 1.5), Unit(-1.5, 1.5)
    rho, capacity = Unit(1, 1.5), Positive(math.log(3.5), 0.5)
    initial_value = Real(0, 0.5, unit="reward", fixed=_chance)
    set_size = StateCount()
    value = Memory(initial=initial_value)
    working_memory = Memory(initial=initial_value, updates="every cell")
    prediction_error = Latent()

    def learn(self, trial: Trial) -> None:
        self.prediction_error = trial.reward - self.value
        self.value += self.learning_rate * self.prediction_error
        stored = where(trial.chosen, trial.reward, self.working_memory)
        self.working_memory = stored + self.decay * (self.initial_value - stored)

    def probabilities(self) -> Any:
        weight = self.rho * minimum(1, self.capacity / self.set_size)
        remembered = softmax(self.memory_beta * self.working_memory)
        return weight * remembered + (1 - weight) * softmax(self.beta * self.value)
