"""Models as a careful JAX user would write them: a scan over trials, with lanes in the last axis.

Each takes its parameters by lane, the lanes, and the form in which to write it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from peers.layout import Arrays, Lanes

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)
jax.tree_util.register_dataclass(Lanes)

type Values = Mapping[str, Any]


class Masked:
    """A table as one array for each state, selected by masks."""

    def __init__(self, n_states: int) -> None:
        self.n_states = n_states

    def full(self, row: Array) -> Any:
        return [row] * self.n_states

    def read(self, table: Any, state: Array) -> Array:
        return jnp.select([state == s for s in range(self.n_states)], table)

    def add(self, table: Any, state: Array, change: Array) -> Any:
        return [jnp.where(state == s, row + change, row) for s, row in enumerate(table)]


class OneState(Masked):
    """The table of lanes that never leave their state."""

    def full(self, row: Array) -> Any:
        return row

    def read(self, table: Any, state: Array) -> Array:
        return table

    def add(self, table: Any, state: Array, change: Array) -> Any:
        return table + change


class Indexed(Masked):
    """A table of shape (lane, state, ...), gathered and scattered."""

    def full(self, row: Array) -> Any:
        return jnp.stack([row.T] * self.n_states, axis=1)

    def read(self, table: Any, state: Array) -> Array:
        return table[jnp.arange(len(state)), state].T

    def add(self, table: Any, state: Array, change: Array) -> Any:
        return table.at[jnp.arange(len(state)), state].add(change.T)


@dataclass(frozen=True)
class Form:
    """One way to write a model. Which is fastest depends on the model and the data."""

    tables: Masked
    scored_after: bool
    recomputed: bool


def forms(lanes: Lanes) -> list[Form]:
    n_states = lanes.by_step["state"].max() + 1 if "state" in lanes.by_step else 1
    kinds = (OneState,) if n_states == 1 else (Masked, Indexed)
    return [
        Form(kind(n_states), after, again)
        for kind in kinds
        for after, again in ((False, False), (False, True), (True, False))
    ]


def study_loglik(
    model: Callable[..., Array], free: Values, fixed: Values, groups: list[Lanes], form: Form
) -> Array:
    """The sum over groups of lanes, given free parameters with subjects in their last axis."""
    return sum(
        model(
            {name: free[name][..., lanes.by_lane["subject"]] for name in free} | fixed, lanes, form
        )
        for lanes in groups
    )


def _scanned(step: Callable, start: Any, score: Callable, lanes: Lanes, form: Form) -> Array:
    """Score each trial's values within the scan, or all of them after it."""

    def both(carried: Any, trial: Arrays) -> tuple[Any, Any]:
        carried, values = step(carried, trial)
        return carried, values if form.scored_after else score(values, trial)

    body = jax.checkpoint(both, prevent_cse=False) if form.recomputed else both
    results = jax.lax.scan(body, start, lanes.by_step)[1]
    return score(results, lanes.by_step) if form.scored_after else results.sum()


def _log_choice(logits: Array, trial: Arrays) -> Array:
    # Relative to the chosen action, the sum is at least 1 and needs no maximum taken out.
    relative = logits - (trial["chosen"] * logits).sum(axis=-2, keepdims=True)
    total = jnp.exp(relative * trial["answered"][..., None, :]).sum(axis=-2)
    return -(trial["answered"] * jnp.log(total)).sum()


def regression(p: Values, lanes: Lanes, form: Form) -> Array:
    weights = jnp.vstack(list(p.values()))

    def score(_: None, trial: Arrays) -> Array:
        logits = sum(w * trial["others"][..., k, :, :] for k, w in enumerate(weights))
        return -(trial["count"] * jnp.log(1 + jnp.exp(logits).sum(axis=-2))).sum()

    rows = _scanned(lambda *_: (None, None), None, score, lanes, form)
    return (weights * lanes.by_lane["total"]).sum() + rows


def delta_rule(p: Values, lanes: Lanes, form: Form) -> Array:
    def step(table: Any, trial: Arrays) -> tuple[Any, Array]:
        values = form.tables.read(table, trial["state"])
        change = p["learning_rate"] * trial["chosen"] * (trial["reward"] - values)
        return form.tables.add(table, trial["state"], change), values

    def score(values: Array, trial: Arrays) -> Array:
        return _log_choice(p["beta"] * values + p["tau"] * trial["log_count"], trial)

    start = form.tables.full(p["initial_value"] + jnp.zeros(lanes.by_step["chosen"].shape[1:]))
    return _scanned(step, start, score, lanes, form)


def rlwm(p: Values, lanes: Lanes, form: Form) -> Array:
    tables = form.tables
    weight = p["rho"] * jnp.minimum(1, p["capacity"] / lanes.by_lane["set_size"])
    kept = 1 - p["decay"]

    # Memory's decay is kept as one running factor, so that a step touches only one state's row.
    def step(carried: Any, trial: Arrays) -> tuple[Any, Any]:
        state, chosen, reward = trial["state"], trial["chosen"], trial["reward"]
        values, stored = (tables.read(table, state) for table in carried[:2])
        faded, news = carried[2], reward - p["initial_value"]
        carried = (
            tables.add(carried[0], state, p["learning_rate"] * chosen * (reward - values)),
            tables.add(carried[1], state, chosen * (news / faded - stored)),
            jnp.where(trial["answered"], faded * kept, faded),
        )
        return carried, (values, faded * stored)

    def score(both: Any, trial: Arrays) -> Array:
        slow, fast = (
            (trial["chosen"] * jax.nn.softmax(beta * values, axis=-2)).sum(axis=-2)
            for beta, values in zip((p["beta"], p["memory_beta"]), both, strict=True)
        )
        return jnp.log(weight * fast + (1 - weight) * slow + (1 - trial["answered"])).sum()

    zeros = jnp.zeros(lanes.by_step["chosen"].shape[1:])
    start = tables.full(zeros + p["initial_value"]), tables.full(zeros), zeros[0] + 1
    return _scanned(step, start, score, lanes, form)


def actor_critic(p: Values, lanes: Lanes, form: Form) -> Array:
    tables = form.tables

    def step(carried: Any, trial: Arrays) -> tuple[Any, Any]:
        preferences, state_values, marginal = carried
        state, chosen, answered = trial["state"], trial["chosen"], trial["answered"]
        logits = p["beta"] * tables.read(preferences, state)
        weights = jnp.exp(logits) * marginal
        policy = weights / weights.sum(axis=0)
        cost = (chosen * logits).sum(axis=0) - jnp.log(weights.sum(axis=0))
        error = answered * (p["beta"] * trial["reward"] - cost - tables.read(state_values, state))
        change = p["actor_rate"] * error * p["beta"] * chosen * (1 - policy)
        carried = (
            tables.add(preferences, state, change),
            tables.add(state_values, state, p["critic_rate"] * error),
            marginal + answered * p["marginal_rate"] * (policy - marginal),
        )
        return carried, (chosen * policy).sum(axis=0)

    def score(chance: Array, trial: Arrays) -> Array:
        return jnp.log(chance + (1 - trial["answered"])).sum()

    zeros = jnp.zeros(lanes.by_step["chosen"].shape[1:])
    start = tables.full(zeros), tables.full(zeros[0]), zeros + 1 / len(zeros)
    return _scanned(step, start, score, lanes, form)


def pearce_hall(p: Values, lanes: Lanes, form: Form) -> Array:
    tables = form.tables

    def step(carried: Any, trial: Arrays) -> tuple[Any, Any]:
        state, chosen = trial["state"], trial["chosen"]
        values, attention = (tables.read(table, state) for table in carried)
        error = trial["reward"] - values
        changes = p["rate"] * attention * error, p["adaptation"] * (jnp.abs(error) - attention)
        pairs = zip(carried, changes, strict=True)
        return tuple(tables.add(table, state, chosen * change) for table, change in pairs), values

    def score(values: Any, trial: Arrays) -> Array:
        return _log_choice(p["beta"] * values, trial)

    zeros = jnp.zeros(lanes.by_step["chosen"].shape[1:])
    return _scanned(step, (tables.full(zeros), tables.full(zeros + 1)), score, lanes, form)
