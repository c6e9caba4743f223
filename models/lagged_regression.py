"""Logistic regression on earlier rewards and choices (Gershman 2020, Cognition, Eq. 11)."""

from typing import Any

from bayesrc.modeling import Model, PastChoices, PastRewards, Real, Setting, dot


class LaggedRegression(Model):
    """logit(a) = Σ reward_weight[k]·r_k(s, a) + choice_weight[k]·c_k(a), over k = 1 to `lags`.

    r_k is the reward at the k-th previous visit to the state if a was taken there, else 0.
    c_k is 1 if a was taken k trials ago. Both stop at the block's start.
    """

    lags = Setting(5)
    reward_weight = Real(0, 2, unit="per reward", lags=lags)
    choice_weight = Real(0, 2, lags=lags)
    past_reward = PastRewards(lags)
    past_choice = PastChoices(lags)

    def logits(self) -> Any:
        return dot(self.reward_weight, self.past_reward) + dot(self.choice_weight, self.past_choice)
