"""Let a model play the trials of a study."""

from dataclasses import replace

import numpy as np

from bayesrc.engine.binding import bind
from bayesrc.engine.history import replay
from bayesrc.engine.values import Params, slot_values
from bayesrc.errors import ModelError, warn
from bayesrc.modeling import Model
from bayesrc.parallel import subject_rng
from bayesrc.trials.environment import Environment
from bayesrc.trials.structure import Trials


def simulate(model: Model, trials: Trials, params: Params, *, seed: int = 0) -> Trials:
    """New choices and rewards on the same design, which feed back into learning and perseveration.

    States, blocks, available actions, covariates and the task stay as they are, and missed trials
    stay missed. Rewards have the means that the task gives. If it gives none, they are drawn from
    the subject's own for the same state and action. For `params` see `loglik`.
    """
    bound = bind(model, trials)
    values = slot_values(bound, params)
    environment = Environment(trials)
    actions, rewards = [], []
    for subject, label in enumerate(trials.subjects):
        rng, rows = subject_rng(seed, label, "simulate"), trials.rows_of(subject)
        chance = rng.random(rows.stop - rows.start), environment.outcomes(rows, rng)
        history = replay(bound, subject, values[subject], chance)
        if not np.isfinite(history.logits()[history.action >= 0].max(axis=1)).all():
            raise ModelError(f"{model!r} gives logits that are not finite for subject {label}.")
        actions.append(history.action)
        rewards.append(history.reward)
    if environment.guessed:
        warn(
            "The task declares no rewards, and some actions were never taken in their state. They "
            "pay what that state and action paid the subject in other blocks or, failing that, any "
            "reward of theirs. Give a correct column or a reward table to simulate the real task."
        )
    return replace(
        trials,
        action=np.concatenate(actions),
        reward=np.concatenate(rewards),
        notes=(f"Choices and rewards simulated by {model!r} with seed {seed}.",),
    )
