"""Models as a careful JAX user would write them: a scan over trials, with blocks in the last axis.

Each takes parameters by block, the padded trials, and how to read and write a state's row.
"""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)
WINDOW = 5


def padded(trials):
    """Arrays of shape (trial, ..., block), and each block's subject."""
    n_actions, starts = len(trials.task.actions), np.flatnonzero(np.diff(trials.block, prepend=-1))
    step = np.arange(len(trials)) - starts[trials.block]

    def pad(values):
        array = np.zeros((step.max() + 1, len(starts), *values.shape[1:]), values.dtype)
        array[step, trials.block] = values
        return np.moveaxis(array, 1, -1)

    chosen = pad(np.eye(n_actions)[trials.action] * trials.answered[:, None])
    counts = np.ones(chosen.shape)
    for lag in range(1, WINDOW + 1):
        counts[lag:] += chosen[:-lag]
    data = {
        "state": pad(trials.state.clip(0)),
        "chosen": chosen,
        "answered": chosen.sum(axis=1),
        "reward": pad(np.nan_to_num(trials.reward)),
        "log_marginal": np.log(counts / counts.sum(axis=1, keepdims=True)),
    }
    set_size = trials.to_dataframe().groupby(trials.block).state.nunique().to_numpy(float)
    return data, set_size, trials.subject[starts]


class Masked:
    """A table as one array for each state, selected by masks."""

    def __init__(self, n_states):
        self.n_states = n_states

    def full(self, row):
        return [row] * self.n_states

    def read(self, table, state):
        return jnp.select([state == s for s in range(self.n_states)], table)

    def add(self, table, state, change):
        return [jnp.where(state == s, row + change, row) for s, row in enumerate(table)]


class Indexed(Masked):
    """A table of shape (block, state, ...), gathered and scattered."""

    def full(self, row):
        return jnp.stack([row.T] * self.n_states, axis=1)

    def read(self, table, state):
        return table[jnp.arange(len(state)), state].T

    def add(self, table, state, change):
        return table.at[jnp.arange(len(state)), state].add(change.T)


def _scanned(step, start, score, data, outside):
    """Score each trial's values within the scan, or all of them after it."""

    def both(carried, trial):
        carried, values = step(carried, trial)
        return carried, values if outside else score(values, trial)

    results = jax.lax.scan(both, start, data)[1]
    return score(results, data) if outside else results.sum()


def _value_learner(change, p, data, tables, outside):
    def step(table, trial):
        values = tables.read(table, trial["state"])
        return tables.add(table, trial["state"], change(values, trial)), values

    def score(values, trial):
        logits = p["beta"] * values + p["tau"] * trial["log_marginal"]
        return (trial["chosen"] * jax.nn.log_softmax(logits, axis=-2)).sum()

    start = tables.full(p["initial_value"] + jnp.zeros(data["chosen"].shape[1:]))
    return _scanned(step, start, score, data, outside)


def delta_rule(p, data, set_size, tables, outside):
    def change(values, trial):
        return p["learning_rate"] * trial["chosen"] * (trial["reward"] - values)

    return _value_learner(change, p, data, tables, outside)


def rlwm(p, data, set_size, tables, outside):
    weight = p["rho"] * jnp.minimum(1, p["capacity"] / set_size)
    kept = 1 - p["decay"]

    # Memory's decay is kept as one running factor, so that a step touches only one state's row.
    def step(carried, trial):
        state, chosen, reward = trial["state"], trial["chosen"], trial["reward"]
        values, stored = (tables.read(table, state) for table in carried[:2])
        faded, news = carried[2], reward - p["initial_value"]
        carried = (
            tables.add(carried[0], state, p["learning_rate"] * chosen * (reward - values)),
            tables.add(carried[1], state, chosen * (news / faded - stored)),
            jnp.where(trial["answered"], faded * kept, faded),
        )
        return carried, (values, faded * stored)

    def score(both, trial):
        slow, fast = (
            (trial["chosen"] * jax.nn.softmax(beta * values, axis=-2)).sum(axis=-2)
            for beta, values in zip((p["beta"], p["memory_beta"]), both, strict=True)
        )
        return jnp.log(weight * fast + (1 - weight) * slow + (1 - trial["answered"])).sum()

    zeros = jnp.zeros(data["chosen"].shape[1:])
    start = tables.full(zeros + p["initial_value"]), tables.full(zeros), zeros[0] + 1
    return _scanned(step, start, score, data, outside)


def actor_critic(p, data, set_size, tables, outside):
    def step(carried, trial):
        preferences, state_values, marginal = carried
        state, chosen, answered = trial["state"], trial["chosen"], trial["answered"]
        log_marginal = jnp.log(marginal)
        logits = p["beta"] * tables.read(preferences, state) + log_marginal
        log_policy = jax.nn.log_softmax(logits, axis=0)
        policy, cost = jnp.exp(log_policy), (chosen * (log_policy - log_marginal)).sum(axis=0)
        error = answered * (p["beta"] * trial["reward"] - cost - tables.read(state_values, state))
        change = p["actor_rate"] * error * p["beta"] * chosen * (1 - policy)
        carried = (
            tables.add(preferences, state, change),
            tables.add(state_values, state, p["critic_rate"] * error),
            marginal + answered * p["marginal_rate"] * (policy - marginal),
        )
        return carried, log_policy

    def score(log_policy, trial):
        return (trial["chosen"] * log_policy).sum()

    zeros = jnp.zeros(data["chosen"].shape[1:])
    start = tables.full(zeros), tables.full(zeros[0]), zeros + 1 / len(zeros)
    return _scanned(step, start, score, data, outside)


def pearce_hall(p, data, set_size, tables, outside):
    def step(carried, trial):
        state, chosen = trial["state"], trial["chosen"]
        values, attention = (tables.read(table, state) for table in carried)
        error = trial["reward"] - values
        changes = p["rate"] * attention * error, p["adaptation"] * (jnp.abs(error) - attention)
        pairs = zip(carried, changes, strict=True)
        return tuple(tables.add(table, state, chosen * change) for table, change in pairs), values

    def score(values, trial):
        return (trial["chosen"] * jax.nn.log_softmax(p["beta"] * values, axis=-2)).sum()

    zeros = jnp.zeros(data["chosen"].shape[1:])
    return _scanned(step, (tables.full(zeros), tables.full(zeros + 1)), score, data, outside)
