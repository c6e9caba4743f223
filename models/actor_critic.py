"""Actor-critics that pay for the complexity of their policy (Lai & Gershman 2021)."""

from typing import Any

from bayesrc.modeling import (
    FromTask,
    Latent,
    Memory,
    Model,
    Positive,
    Real,
    Setting,
    Trial,
    Unit,
    log,
    maximum,
    softmax,
)


class ActorCritic(Model):
    """π(a|s) ∝ exp(β·θ(s, a) + log P(a)), and each choice costs log(π(a|s) / P(a)).

    δ = β·r − cost − V(s). V moves by critic_rate·δ, the chosen θ by actor_rate·δ·β·(1 − π(a|s)),
    and P(a) by marginal_rate·(π(a|s) − P(a)). Rewards are in units of their range, and are
    measured from `baseline`, which is fitted if they are graded and is otherwise 0.
    """

    beta = Positive(0.5, 0.5)
    actor_rate, critic_rate, marginal_rate = Unit(-1.5, 1), Unit(0, 1.5), Unit(-3, 1.5)
    baseline = Real(0, 0.5, unit="reward", fixed=lambda task: None if task.graded else 0)
    span = FromTask(lambda task: task.reward_range[1] - task.reward_range[0] or 1)
    uniform = FromTask(lambda task: 1 / len(task.actions))
    preference = Memory(per=("state", "action"))
    state_value = Memory(per=("state",))
    marginal = Memory(per=("action",), initial=uniform, updates="every action")
    policy_cost, prediction_error = Latent(), Latent()

    def current_beta(self) -> Any:
        return self.beta

    def probabilities(self) -> Any:
        return softmax(self.current_beta() * self.preference + log(self.marginal))

    def learn(self, trial: Trial) -> None:
        beta, policy = self.current_beta(), self.probabilities()
        self.policy_cost = log(policy) - log(self.marginal)
        reward = (trial.reward - self.baseline) / self.span
        self.prediction_error = beta * reward - self.policy_cost - self.state_value
        self.state_value += self.critic_rate * self.prediction_error
        self.preference += self.actor_rate * self.prediction_error * beta * (1 - policy)
        self.marginal += self.marginal_rate * (policy - self.marginal)


class CapacityLimitedActorCritic(ActorCritic):
    """β starts each block at `beta`, and moves by beta_rate·(capacity − running cost), down to 0.

    The running cost follows the choices' costs at `cost_rate`. The capacity is in nats.
    """

    capacity, beta_rate = Positive(-0.5, 1), Unit(-4, 1)
    cost_rate = Setting(0.1, above=0)
    adapted_beta = Memory(per=(), initial=lambda model: model.beta)
    running_cost = Memory(per=())

    def current_beta(self) -> Any:
        return self.adapted_beta

    def learn(self, trial: Trial) -> None:
        super().learn(trial)
        self.running_cost += self.cost_rate * (self.policy_cost - self.running_cost)
        spare = self.capacity - self.running_cost
        self.adapted_beta = maximum(self.adapted_beta + self.beta_rate * spare, 0)
