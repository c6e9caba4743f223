"""Slow, obvious versions of what the package computes, sharing no code with it."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy import special, stats


def ragged_table(seed, *, n_subjects=3, rewards="continuous", offers=False, trials=(5, 40)):
    """Random choices in blocks of unequal length, with misses and a condition on each trial."""
    rng = np.random.default_rng(seed)
    actions = ["a", "b", "c", "d"][: rng.integers(3 if offers else 2, 5)]
    rows = []
    for subject in range(n_subjects):
        for block in range(rng.integers(1, 4)):
            n_states = rng.integers(1, 5)
            for trial in range(rng.integers(*trials)):
                offered = rng.permutation(actions)[: rng.integers(2, 5) if offers else None]
                reward = rng.normal(1, 2) if rewards == "continuous" else float(rng.integers(2))
                missed = rng.random() < 0.1
                rows.append(
                    {
                        "subject": f"s{subject}",
                        "block": block,
                        "trial": trial,
                        "state": int(rng.integers(n_states)),
                        "action": None if missed else str(rng.choice(offered)),
                        "reward": np.nan if missed else reward,
                        "available": "|".join(offered),
                        "load": str(rng.choice(["low", "high"])),
                    }
                )
    return pd.DataFrame(rows), actions


def loop_loglik(
    table,
    actions,
    beta,
    tau,
    learning_rate=0,
    initial_value=0,
    *,
    known=None,
    window=5,
    pseudo_count=1,
    trace_rate=None,
):
    """One subject's log-likelihood. Parameters may be arrays, and beta a dict by load."""
    total = 0.0
    for _, block in table.groupby("block"):
        value = defaultdict(lambda: initial_value)
        trace = dict.fromkeys(actions, 0.0)
        earlier = []
        for row in block.itertuples():
            recent = earlier if window == "all" else earlier[-window:]
            counts = {a: recent.count(a) for a in actions} if trace_rate is None else trace
            earlier.append(row.action)
            if pd.isna(row.action):
                continue
            norm = sum(counts.values()) + pseudo_count * len(actions)
            weight = beta[row.load] if isinstance(beta, dict) else beta
            logits = {
                a: weight * (known[row.state][a] if known else value[row.state, a])
                + tau * np.log((counts[a] + pseudo_count) / norm)
                for a in (row.available.split("|") if "available" in table else actions)
            }
            every = np.broadcast_arrays(*logits.values())
            total = total + logits[row.action] - special.logsumexp(every, axis=0)
            cell = row.state, row.action
            value[cell] = value[cell] + learning_rate * (row.reward - value[cell])
            if trace_rate is not None:
                trace = {a: (1 - trace_rate) * n + (a == row.action) for a, n in trace.items()}
    return total


def grid_posterior(table, actions, tau=None, points=61):
    """The delta rule's log evidence and posterior means under the default priors, on a grid."""
    z = np.linspace(-5.5, 5.5, points)
    log_weight = stats.norm.logpdf(z) + math.log(z[1] - z[0])
    axes = {"beta": np.exp(1 + z)[:, None, None], "learning_rate": special.expit(1.5 * z)[:, None]}
    joint = log_weight[:, None, None] + log_weight[:, None]
    if tau is None:
        axes["tau"], joint = 0.5 + z, joint + log_weight
    joint = joint + loop_loglik(table, actions, **{"tau": tau, **axes})
    evidence = special.logsumexp(joint)
    return evidence, {name: (np.exp(joint - evidence) * at).sum() for name, at in axes.items()}


def plain_blahut_arimoto(p_state, reward, beta, iterations=20_000):
    """Complexity and reward by the textbook iteration."""
    marginal = np.full(reward.shape[1], 1 / reward.shape[1])
    weight = np.exp(beta * (reward - reward.max(axis=1, keepdims=True)))
    for _ in range(iterations):
        policy = marginal * weight
        policy /= policy.sum(axis=1, keepdims=True)
        marginal = p_state @ policy
    return mutual_information(p_state[:, None] * policy), p_state @ (policy * reward).sum(axis=1)


def mutual_information(joint):
    independent = joint.sum(axis=-1, keepdims=True) * joint.sum(axis=-2, keepdims=True)
    return special.rel_entr(joint, independent + 1e-300).sum(axis=(-2, -1))


def learning_design(n_subjects, n_blocks=4, visits=10, set_sizes=(3, 6), seed=0):
    """A set-size learning task, answered correctly throughout, for agents to play."""
    rng = np.random.default_rng(seed)
    rows = []
    for subject in range(n_subjects):
        for block in range(n_blocks):
            size = set_sizes[block % len(set_sizes)]
            best = rng.permutation(np.resize([1, 2, 3], size))
            states = np.concatenate([rng.permutation(size) for _ in range(visits)])
            rows += [(subject, block, size, s, best[s], best[s], 1) for s in states]
    columns = ["subject", "block", "set_size", "state", "correct", "action", "reward"]
    return pd.DataFrame(rows, columns=columns)


def lagged_regressors(table, actions, lags=5):
    """For each answered trial: regressors by available action, and which of those was chosen."""
    trials = []
    for _, block in table.groupby("block"):
        earlier = []
        for row in block.itertuples():
            visits = [past for past in earlier if past.state == row.state][::-1][:lags]
            recent = earlier[::-1][:lags]
            earlier.append(row)
            if pd.isna(row.action):
                continue
            offered = row.available.split("|") if "available" in table else list(actions)
            regressors = np.zeros((len(offered), 2, lags))
            for at, action in enumerate(offered):
                for k, past in enumerate(visits):
                    regressors[at, 0, k] = past.reward if past.action == action else 0
                for k, past in enumerate(recent):
                    regressors[at, 1, k] = past.action == action
            trials.append((regressors.reshape(len(offered), -1), offered.index(row.action)))
    return trials


def two_group_table(n_subjects=12, seed=0):
    """Random choices, with covariates of subjects, of blocks and of trials."""
    rng = np.random.default_rng(seed)
    table = learning_design(n_subjects, visits=3, seed=seed)
    action = np.where(rng.random(len(table)) < 0.6, table.correct, rng.integers(1, 4, len(table)))
    return table.assign(
        action=action,
        reward=1 * (action == table.correct),
        group=np.array(["control", "patient"])[table.subject % 2],
        site=np.array(["north", "south", "west"])[table.subject // 2 % 3],
        age=rng.integers(20, 70, n_subjects)[table.subject],
        drug=np.where(table.block < 2, "off", "on"),
        mood=rng.normal(size=(n_subjects, 4))[table.subject, table.block],
        rt=rng.random(len(table)),
    )
