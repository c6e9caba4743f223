"""Let a model play the trials of a study."""

from dataclasses import replace

import numpy as np

from bayesrc.engine.binding import bind
from bayesrc.engine.history import replay
from bayesrc.engine.values import Params, slot_values
from bayesrc.engine.walk import UNAVAILABLE
from bayesrc.errors import ModelError
from bayesrc.modeling import Model
from bayesrc.parallel import subject_rng
from bayesrc.trials.environment import Environment
from bayesrc.trials.structure import Trials


def simulate(model: Model, trials: Trials, params: Params, *, seed: int = 0) -> Trials:
    """New choices and rewards on the same design, which feed back into learning and perseveration.

    States, blocks, available actions, covariates and the task stay as they are, and missed trials
    stay missed. Rewards have the means that the task declares. If it declares none, they are
    drawn from those observed for the same state and action. For `params` see `loglik`.
    """
    bound = bind(model, trials)
    values = slot_values(bound, params)
    environment = Environment(trials)
    actions, rewards = [], []
    for subject, label in enumerate(trials.subjects):
        rng, rows = subject_rng(seed, label, "simulate"), trials.rows_of(subject)
        chance = rng.random(rows.stop - rows.start), environment.outcomes(rows, rng)
        history = replay(bound, subject, values[subject], chance)
        if not np.isfinite(history.value[history.logit[history.logit != UNAVAILABLE]]).all():
            raise ModelError(f"{model!r} gives logits that are not finite for subject {label}.")
        actions.append(history.action)
        rewards.append(history.reward)
    return replace(
        trials,
        action=np.concatenate(actions),
        reward=np.concatenate(rewards),
        notes=(f"Choices and rewards simulated by {model!r} with seed {seed}.",),
    )
