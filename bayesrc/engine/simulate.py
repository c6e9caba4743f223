"""Let a model play the trials of a study."""

from dataclasses import replace

import numpy as np

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.history import History, replay
from bayesrc.engine.values import Params, bind_values
from bayesrc.errors import InputError, ModelError, require_count
from bayesrc.modeling import Model
from bayesrc.parallel import subject_rng
from bayesrc.tasks.generated import GeneratedTask
from bayesrc.tasks.schedule import Schedule, generate
from bayesrc.trials.environment import Environment
from bayesrc.trials.labels import BLANK
from bayesrc.trials.structure import Trials

DEFAULT_SUBJECTS = 20


class _NotFinite(ModelError):
    """Some values give logits from which no choice can be drawn."""


def simulate(
    model: Model,
    trials: Trials | GeneratedTask,
    params: Params,
    *,
    subjects: int | None = None,
    seed: int = 0,
) -> Trials:
    """New choices and rewards on the same design, which feed back into learning and perseveration.

    States, blocks, available actions, covariates and the task stay as they are, and missed trials
    stay missed. A task that shows one new arm at a time follows the new choices. Rewards have the
    means that the task gives. If it gives none, they are estimated from the subject's own.
    For `params` see `loglik`.

    In place of trials, give a task from `bayesrc.tasks`, which pays by its own rules. It is drawn
    afresh for each of the `subjects`: 20 by default, numbered from 1.
    """
    if isinstance(trials, GeneratedTask):
        count = DEFAULT_SUBJECTS if subjects is None else subjects
        require_count("subjects", count)
        schedule = generate(trials, range(1, count + 1), seed)
        return play_study(*bind_values(model, schedule.stand_in, params), schedule, seed)[0]
    if subjects is not None:
        raise InputError(
            "subjects is for a generated task. To have more subjects play your own trials, use "
            "simulate_study."
        )
    bound, values = bind_values(model, trials, params)
    environment = Environment(trials)
    played, _ = play_study(bound, values, environment, seed)
    environment.warn_of_guesses()
    return played


def play_study(
    bound: BoundModel,
    values: Floats,
    environment: Environment | Schedule,
    seed: int,
    may_fail: bool = False,
) -> tuple[Trials, Bools]:
    """Every subject plays once. `values` has shape (subject, slot).

    If they `may_fail`, subjects whose logits are not finite are flagged, and answer no trial.
    """
    trials = bound.trials
    action, reward = np.full(len(trials), BLANK, np.int32), np.full(len(trials), np.nan)
    available = np.ones((len(trials), len(trials.task.actions)), bool)
    failed = np.zeros(len(trials.subjects), bool)
    for at, label in enumerate(trials.subjects):
        rows, rng = trials.rows_of(at), subject_rng(seed, label, "simulate")
        try:
            played = play(bound, environment, at, values[None, at], rng)
        except _NotFinite:
            if not may_fail:
                raise
            failed[at] = True
        else:
            action[rows], reward[rows], available[rows] = (part[0] for part in played)
    simulated = replace(
        trials,
        action=action,
        reward=reward,
        available=None if trials.available is None else available,
        notes=(f"Choices and rewards simulated by {bound.model!r} with seed {seed}.",),
    )
    return simulated, failed


def play(
    bound: BoundModel,
    environment: Environment | Schedule,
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
            raise _NotFinite(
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
