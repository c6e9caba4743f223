"""Let a model play the trials of a study."""

from dataclasses import replace

import numpy as np

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.history import History, replay
from bayesrc.engine.values import Params, bind_values
from bayesrc.errors import ModelError
from bayesrc.modeling import Model
from bayesrc.parallel import subject_rng
from bayesrc.trials.environment import Environment
from bayesrc.trials.structure import Trials


def simulate(model: Model, trials: Trials, params: Params, *, seed: int = 0) -> Trials:
    """New choices and rewards on the same design, which feed back into learning and perseveration.

    States, blocks, available actions, covariates and the task stay as they are, and missed trials
    stay missed. A task that shows one new arm at a time follows the new choices. Rewards have the
    means that the task gives. If it gives none, they are estimated from the subject's own.
    For `params` see `loglik`.
    """
    bound, values = bind_values(model, trials, params)
    environment = Environment(trials)
    subjects = [
        play(bound, environment, at, values[None, at], subject_rng(seed, label, "simulate"))
        for at, label in enumerate(trials.subjects)
    ]
    environment.warn_of_guesses()
    action, reward, available = (np.hstack(parts)[0] for parts in zip(*subjects, strict=True))
    return replace(
        trials,
        action=action,
        reward=reward,
        available=None if trials.available is None else available,
        notes=(f"Choices and rewards simulated by {model!r} with seed {seed}.",),
    )


def play(
    bound: BoundModel,
    environment: Environment,
    subject: int,
    values: Floats,
    rng: np.random.Generator,
) -> tuple[Ints, Floats, Bools]:
    """Play a subject's trials once for each row of `values`, which has shape (replicate, slot).

    The actions and the rewards have shape (replicate, trial), and then come the offers.
    """
    rows = bound.trials.rows_of(subject)
    uniform = rng.random((len(values), rows.stop - rows.start))
    if (feedback := bound.feedback) is None:
        outcomes = environment.outcomes(rows, len(values), rng)
    else:
        outcomes = np.tile(feedback.on(rows), (len(values), 1, 1))
    action, reward = np.empty(uniform.shape, np.int32), np.empty(uniform.shape)
    available = np.empty(outcomes.shape, bool)
    for at, slots in enumerate(values):
        history = replay(bound, subject, slots, (uniform[at], outcomes[at]))
        if not _has_finite_logits(history, len(slots)):
            raise ModelError(
                f"{bound.model!r} gives logits that are not finite for subject "
                f"{bound.trials.subjects[subject]}."
            )
        action[at], reward[at], available[at] = history.action, history.reward, history.available
    return action, reward, available


def _has_finite_logits(history: History, n_slots: int) -> bool:
    # Nodes are far fewer than logits, and are nearly always all finite. An unused slot may be NaN.
    if np.isfinite(history.value[n_slots:]).all():
        return True
    return bool(np.isfinite(history.logits()[history.action >= 0].max(axis=1)).all())
