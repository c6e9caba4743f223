"""Maximum likelihood of the delta rule by SciPy's L-BFGS-B, with exact gradients."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import minimize

from peers.clock import Timed, seconds_a_call, timed
from peers.layout import Lanes
from peers.studies import Study

type Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]

# As in bayesrc, a log or logit may stray this far from its prior's centre.
_REACH = 16


def in_numpy(study: Study) -> list[Objective]:
    return [_without_a_loop(study, lanes) for lanes in study.lanes.by_subject()]


def _without_a_loop(study: Study, lanes: Lanes) -> Objective:
    """A value is a polynomial in 1 − rate: a reward's power is the number of updates since."""
    chosen, reward = lanes.by_step["chosen"], lanes.by_step["reward"]
    steps, updates = len(chosen), chosen.cumsum(axis=0)
    terms = np.zeros((steps, *chosen.shape))
    for step in range(1, steps):
        earlier, action, lane = np.nonzero(chosen[:step])
        age = (updates[step - 1, action, lane] - updates[earlier, action, lane]).astype(int)
        terms[age, step, action, lane] = reward[earlier, lane]

    def by_action(array: np.ndarray) -> np.ndarray:
        return np.moveaxis(array, -2, -3)[..., lanes.by_step["answered"] > 0].copy()

    terms, chosen, log_count = map(by_action, (terms, chosen, lanes.by_step["log_count"]))
    terms, powers = np.ascontiguousarray(terms.reshape(steps, -1)), np.arange(steps)
    sizes = np.array([parameter.sd for parameter in study.parameters])

    def objective(standard: np.ndarray) -> tuple[float, np.ndarray]:
        beta, rate, tau = study.natural(standard).values()
        weights = rate * (1 - rate) ** powers
        values = (weights @ terms).reshape(chosen.shape)
        logits = beta * values + tau * log_count
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        total = odds.sum(axis=0)
        residual = (chosen - odds / total).ravel()
        by_rate = (weights * (1 - rate - powers * rate)) @ (terms @ residual)
        slopes = beta * residual @ values.ravel(), beta * by_rate, residual @ log_count.ravel()
        return np.log(total).sum() - np.vdot(chosen, logits), -sizes * slopes

    return objective


def in_jax(study: Study) -> list[Objective]:
    import jax

    from peers import jax_models, with_jax

    def compiled(form: jax_models.Form) -> list[Objective]:
        def negative(standard: jax.Array, lanes: Lanes) -> jax.Array:
            return -with_jax.loglik(study, form, standard[:, None], [lanes])

        both = with_jax.for_numpy(negative, subjects[0])
        return [partial(both, leaves=jax.tree.leaves(lanes)) for lanes in subjects]

    subjects, point = jax.device_put(study.lanes.by_subject()), np.zeros(study.n_slots)
    candidates = map(compiled, jax_models.forms(study.lanes))
    return min(candidates, key=lambda objectives: seconds_a_call(partial(objectives[0], point)))


def maximise(
    written: str, study: Study, subjects: list[int], restarts: int, point: np.ndarray
) -> tuple[Timed, float, float]:
    """The subjects' maxima, the seconds to get ready, and the first likelihood at the point."""
    ready = timed({"numpy": in_numpy, "jax": in_jax}[written], study)
    bounds = [(-_REACH / parameter.sd, _REACH / parameter.sd) for parameter in study.parameters]

    def highest(subject: int) -> float:
        starts = np.random.default_rng(subject).normal(0, 1.5, (restarts, study.n_slots))
        starts[0] = 0
        search = partial(minimize, ready.value[subject], jac=True, method="L-BFGS-B", bounds=bounds)
        return -np.nanmin([search(start).fun for start in starts])

    maxima = timed(lambda: [highest(subject) for subject in subjects])
    return maxima, ready.seconds, -float(ready.value[0](point)[0])
