"""`check_model`: the promises that every model must keep."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesrc.arrays import Floats
from bayesrc.engine.binding import BoundModel, bind
from bayesrc.engine.history import replay
from bayesrc.engine.likelihood import Tapes
from bayesrc.engine.simulate import play
from bayesrc.errors import ModelError, listing
from bayesrc.modeling import Model
from bayesrc.parallel import subject_rng
from bayesrc.trials.environment import Environment
from bayesrc.trials.reader import read_trials
from bayesrc.trials.structure import Trials, require_trials

_SUBJECTS, _POINTS, _SIMULATED_TRIALS = 3, 3, 20_000
# In standard errors. Chance passes this about once in two million tries.
_LARGEST_GAP = 5.0


def check_model(model: Model, trials: Trials | None = None, *, seed: int = 0) -> str:
    """Test a model at values drawn from its priors, and say what held.

    Its probabilities must be finite and sum to one, no prediction may move with its own trial's
    outcome or a later one, gradients must equal finite differences, and simulated choices must have
    the probabilities that the likelihood gives them.

    Parameters
    ----------
    trials
        Their first few subjects are used. By default, a small task with misses, several states and
        unavailable actions. A model that reads other columns needs trials that have them.

    Raises
    ------
    ModelError
        Which names every promise that was broken.
    """
    rng = subject_rng(seed, "", "contract")
    trials = _small_task(rng) if trials is None else trials
    require_trials(trials)
    trials = trials.select(trials.subjects[trials.n_answered > 0][:_SUBJECTS])
    bound = bind(model, trials)
    values = np.tile(bound.fixed_values, (_POINTS, len(trials.subjects), 1))
    for at, slot in enumerate(bound.slots):
        if slot.fixed is None:
            values[..., at] = slot.prior.value(rng.uniform(-1.5, 1.5, values.shape[:2]))

    promises: dict[str, Callable[[BoundModel, Floats, np.random.Generator], str]] = {
        "probabilities sum to one": _sums,
        "nothing looks ahead": _foresight,
        "gradients equal finite differences": _gradients,
        "simulator and likelihood agree": _agreement,
    }
    broken = []
    for promise, test in promises.items():
        with np.errstate(all="ignore"):
            fault = next(filter(None, (test(bound, point, rng) for point in values)), "")
        if fault:
            broken.append(f"'{promise}': {fault}")
            if test is _sums:
                break
    if broken:
        raise ModelError(f"{model!r} fails the check {'; and '.join(broken)}.")
    idle = f" It makes no use of {listing(bound.program.idle)}." if bound.program.idle else ""
    return f"{model!r} passes: {', '.join(promises)}.{idle}"


def _log_probabilities(bound: BoundModel, subject: int, values: Floats) -> Floats:
    """As the likelihood takes them, so not renormalised if the model states them."""
    logits = replay(bound, subject, values).logits()
    return logits if bound.program.normalised else logits - logsumexp(logits, 1, keepdims=True)


def _sums(bound: BoundModel, values: Floats, rng: np.random.Generator) -> str:
    for subject, own in enumerate(values):
        answered = bound.trials.answered[bound.trials.rows_of(subject)]
        totals = np.exp(_log_probabilities(bound, subject, own)).sum(axis=1)
        if len(faulty := np.flatnonzero(answered & ~(np.abs(totals - 1) < 1e-9))):
            where = f"on trial {faulty[0] + 1} of subject {bound.trials.subjects[subject]}"
            found = (
                "not numbers" if np.isnan(totals[faulty[0]]) else f"{totals[faulty[0]]:g} in all"
            )
            return f"they are {found} {where}, at {_shown(bound, own)}"
    return ""


def _foresight(bound: BoundModel, values: Floats, rng: np.random.Generator) -> str:
    trials = bound.trials
    rows = trials.rows_of(0)
    answered = np.flatnonzero(trials.answered[rows])
    for cut in rng.choice(answered, 3):
        later = answered[answered >= cut]
        action, reward = trials.action.copy(), trials.reward.copy()
        offered = True if trials.available is None else trials.available[later]
        action[later] = (rng.random((len(later), len(trials.task.actions))) * offered).argmax(
            axis=1
        )
        reward[later] = rng.choice(trials.reward[trials.answered], len(later))
        changed = replace(bound, trials=replace(trials, action=action, reward=reward))
        before, after = (_log_probabilities(of, 0, values[0])[: cut + 1] for of in (bound, changed))
        if not np.allclose(before, after, rtol=0, atol=1e-10, equal_nan=True):
            return f"changing trial {cut + 1} and later ones moved the predictions up to it"
    return ""


def _gradients(bound: BoundModel, values: Floats, rng: np.random.Generator) -> str:
    tapes = Tapes.record(bound, bound.fixed_values)
    logliks, gradients = tapes.loglik(bound.run_steps, values)
    faulty = []
    for at in np.flatnonzero(np.isnan(bound.fixed_values)):
        prior, close = bound.slots[at].prior, np.isneginf(logliks)
        x = prior.standardise(values[:, at])
        # A kink may lie within one step, and rounding may swamp another.
        for step in 1e-4, 1e-6, 1e-8:
            ends = np.array([values, values])
            ends[:, :, at] = prior.value(x - step), prior.value(x + step)
            below, above = (tapes.loglik(bound.run_steps, end)[0] for end in ends)
            expected = gradients[:, at] * (ends[1, :, at] - ends[0, :, at])
            close |= np.isclose(above - below, expected, rtol=1e-4, atol=1e-5 * step)
        if not close.all():
            faulty.append(bound.slots[at].name)
    return f"they do not for {listing(faulty)}, at {_shown(bound, values[0])}" if faulty else ""


def _agreement(bound: BoundModel, values: Floats, rng: np.random.Generator) -> str:
    """Simulate with one reading of the model, and score with a fresh one."""
    trials, fresh = bound.trials.select(bound.trials.subjects[:1]), bind(bound.model, bound.trials)
    replicates = np.tile(values[0], (min(40, 1 + _SIMULATED_TRIALS // len(trials)), 1))
    played = play(bound, Environment(bound.trials), 0, replicates, rng)
    gaps, variances = [], []
    for action, reward, available in zip(*played, strict=True):
        scorer = fresh.of_subject(0)
        scorer = replace(
            scorer, trials=replace(trials, action=action, reward=reward, available=available)
        )
        logs = _log_probabilities(scorer, 0, values[0])[trials.answered]
        chosen = logs[np.arange(len(logs)), action[trials.answered]]
        total = Tapes.record(scorer, bound.fixed_values).loglik(fresh.run_steps, values[:1])[0][0]
        if not np.isclose(total, chosen.sum(), rtol=1e-9, atol=0.05 if bound.planner else 1e-9):
            return f"the likelihood is {total:g} where the predictions give {chosen.sum():g}"
        policy = np.exp(logs)
        expected = (policy**2).sum(axis=1)
        gaps.append((np.exp(chosen) - expected).sum())
        variances.append(((policy**3).sum(axis=1) - expected**2).sum())
    if abs(gap := sum(gaps) / np.sqrt(max(sum(variances), 1))) > _LARGEST_GAP:
        return (
            f"simulated choices' probabilities are {abs(gap):.0f} standard errors from their mean"
        )
    same = fresh.program.source == bound.program.source
    if not (same and np.array_equal(fresh.program.numbers, bound.program.numbers)):
        return "its equations differ each time that they are read; they must not be random"
    return ""


def _shown(bound: BoundModel, values: Floats) -> str:
    pairs = zip(bound.slots, values, strict=True)
    return ", ".join(f"{slot.name} = {value:.3g}" for slot, value in pairs) or "its fixed values"


def _small_task(rng: np.random.Generator) -> Trials:
    size = 2 * 3 * 30
    state, offers = rng.integers(3, size=size), ["a|b|c"] * 4 + ["a|b", "b|c"]
    available, missed = rng.choice(offers, size), rng.random(size) < 0.05
    table = pd.DataFrame(
        {
            "subject": np.arange(size) // 90,
            "block": np.arange(size) // 30,
            "trial": np.arange(size) % 30 + 1,
            "state": state,
            "available": available,
            "action": np.where(missed, "-", [rng.choice(offer.split("|")) for offer in available]),
            "reward": rng.integers(2, size=size),
        }
    )
    rewards = {at: np.roll([0.8, 0.2, 0.2], at) for at in range(3)}
    return read_trials(table, actions=["a", "b", "c"], missed=["-"], reward_table=rewards)
