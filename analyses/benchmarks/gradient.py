"""Time one gradient of the delta rule's log posterior, against JAX's lax.scan, on one core.

    uv run --group benchmarks python analyses/benchmarks/gradient.py [DATA_SET]

Both sides take the same unconstrained vector, use double precision, and must agree. Ours is the
`pm.Model` from `bayesrc.build`, compiled by PyMC. The peer scans over trials with all blocks side
by side, in the last axis. It is given every advantage short of merging histories: the marginal is
computed beforehand, and the fastest of three ways to write it counts.
"""

import os
import sys
import timeit
from functools import partial

if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.stats import norm

import bayesrc as brc
from bayesrc.models import DeltaRule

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
    log_marginal = np.log(counts / counts.sum(axis=1, keepdims=True))
    data = pad(trials.state.clip(0)), chosen, pad(np.nan_to_num(trials.reward)), log_marginal
    return data, trials.subject[starts]


def jax_log_posterior(x, data, subject, n_states, style):
    log_beta, logit_rate, tau = x.reshape(3, -1)
    beta, rate = jnp.exp(log_beta)[subject], jax.nn.sigmoid(logit_rate)[subject]
    blocks = jnp.arange(len(subject))

    def score(values, chosen, log_marginal):
        logits = beta * values + tau[subject] * log_marginal
        return (chosen * jax.nn.log_softmax(logits, axis=-2)).sum()

    def step(table, trial):
        state, chosen, reward, log_marginal = trial
        if style == "masked":
            here = [state == s for s in range(n_states)]
            values = jnp.select(here, table)
            learnt = values + rate * chosen * (reward - values)
            table = [jnp.where(mask, learnt, row) for mask, row in zip(here, table, strict=True)]
        else:
            values = table[blocks, state].T
            table = table.at[blocks, state].add((rate * chosen * (reward - values)).T)
        return table, values if style == "softmax outside" else score(values, chosen, log_marginal)

    start = jnp.zeros((len(subject), n_states, data[1].shape[1]))
    _, scanned = jax.lax.scan(
        step, list(start.transpose(1, 2, 0)) if style == "masked" else start, data
    )
    loglik = score(scanned, data[1], data[3]) if style == "softmax outside" else scanned.sum()
    prior = norm.logpdf(log_beta, 1, 1) + norm.logpdf(logit_rate, 0, 1.5) + norm.logpdf(tau, 0.5, 1)
    return loglik + prior.sum()


def milliseconds(function):
    timer = timeit.Timer(function)
    calls, _ = timer.autorange()
    return 1000 * np.median(timer.repeat(9, calls)) / calls


def main(name="collins2014"):
    trials = brc.load_dataset(name)
    print(f"{name}: {trials.describe()}")
    ours = brc.build(DeltaRule(), trials).logp_dlogp_function(ravel_inputs=True)
    ours.set_extra_values({})
    x = np.random.default_rng(0).normal(0.5, 0.5, 3 * len(trials.subjects))
    logp, gradient = (np.array(part) for part in ours(x))

    arguments, times = jax.device_put((x, *padded(trials))), {}
    for style in "indexed", "masked", "softmax outside":
        density = partial(jax_log_posterior, n_states=len(trials.states), style=style)
        peer = partial(jax.jit(jax.value_and_grad(density)), *arguments)
        np.testing.assert_allclose(peer()[0], logp, rtol=1e-11)
        np.testing.assert_allclose(peer()[1], gradient, rtol=1e-9, atol=1e-9)
        times[style] = milliseconds(lambda peer=peer: jax.block_until_ready(peer()))
        print(f"JAX lax.scan, {style:16}{times[style]:8.3f} ms")
    own = milliseconds(lambda: ours(x))
    print(f"{'bayesrc':30}{own:8.3f} ms, {min(times.values()) / own:.0f} times the fastest")


if __name__ == "__main__":
    main(*sys.argv[1:])
