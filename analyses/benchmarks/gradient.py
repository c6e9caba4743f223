"""Time one gradient of a study's log-likelihood, against JAX's lax.scan, on one core.

    uv run --group benchmarks python analyses/benchmarks/gradient.py [CASE ...]

Both sides take each subject's parameters, use double precision, and must agree. Ours is the
potential of `bayesrc.build`, compiled by PyMC. The peer is given every advantage short of merging
histories: whatever no parameter reaches is computed beforehand, lanes are as short as the model
allows, and the fastest of several ways to write it counts.
"""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import jax
import numpy as np
import pytensor
from peers import layout
from peers.clock import seconds_a_call
from peers.jax_models import actor_critic, delta_rule, forms, pearce_hall, rlwm, study_loglik
from pymc.pytensorf import compile as compile_graph
from pytensor.graph import graph_replace

import bayesrc as brc
from bayesrc.modeling import Model
from bayesrc.models import RLWM, ActorCritic, DeltaRule


def from_the_manual() -> Model:
    """The model that docs/own-model.md builds."""
    page, names = Path(__file__).parents[2] / "docs" / "own-model.md", {}
    exec(page.read_text("utf-8").split("```")[1].removeprefix("python"), names)
    return names["PearceHall"]()


def with_noise(name: str) -> brc.Trials:
    """A data set's trials, with noise added to the rewards so that no histories merge."""
    trials = brc.load_dataset(name)
    table = trials.to_dataframe().drop(columns="correct")
    noise = np.random.default_rng(0).normal(0, 0.2, len(table))
    return brc.read_trials(table.assign(reward=table.reward + noise), missed=[""])


# The model, its peer, the trials, and the values that the model holds fixed.
CASES = {
    "delta-rule": (DeltaRule(), delta_rule, "collins2014", {"initial_value": 0}),
    "continuous": (DeltaRule(), delta_rule, partial(with_noise, "collins2014"), {}),
    "eight-arms": (DeltaRule(), delta_rule, "schulz2020", {}),
    "actor-critic": (ActorCritic(), actor_critic, "collins2014", {}),
    "rlwm": (RLWM(), rlwm, "collins2014", {"initial_value": 1 / 3}),
    "own-model": (from_the_manual(), pearce_hall, partial(with_noise, "collins2014"), {}),
}
# In these, each state learns apart from the others and can have a lane of its own.
BY_STATE = delta_rule, pearce_hall


def compiled_by_pymc(model: Model, trials: brc.Trials, names: list[str]) -> Callable:
    built = brc.build(model, trials)
    inputs = [built[name].type() for name in names]
    swaps = {built[name]: given for name, given in zip(names, inputs, strict=True)}
    total = graph_replace(built["choices"].sum(), swaps)
    return compile_graph(inputs, [total, *pytensor.grad(total, inputs)], trust_input=True)


def time_case(
    model: Model, peer: Callable, source: str | Callable, fixed: dict[str, float]
) -> tuple[float, float]:
    trials = brc.load_dataset(source) if isinstance(source, str) else source()
    drawn = brc.sample_prior(model, trials, draws=9)["prior"].median(("chain", "draw"))
    values = {name: np.array(drawn[name]) for name in drawn.data_vars}
    ours = partial(compiled_by_pymc(model, trials, list(values)), *values.values())
    total, *gradients = (np.array(part) for part in ours())

    lanes = layout.visits(trials) if peer in BY_STATE else layout.blocks(trials)
    (free, groups), times = jax.device_put((values, lanes.by_length())), []
    for form in forms(lanes):
        loglik = partial(study_loglik, peer, fixed=fixed, form=form)
        theirs = partial(jax.jit(jax.value_and_grad(loglik)), free, groups=groups)
        found, slopes = theirs()
        np.testing.assert_allclose(found, total, rtol=1e-10)
        np.testing.assert_allclose(
            [slopes[name] for name in values], gradients, rtol=1e-6, atol=1e-8
        )
        times.append(seconds_a_call(lambda theirs=theirs: jax.block_until_ready(theirs())))
    return 1000 * min(times), 1000 * seconds_a_call(ours)


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        theirs, ours = time_case(*CASES[case])
        print(
            f"{case:14} JAX {theirs:7.3f} ms, bayesrc {ours:7.3f} ms, {theirs / ours:5.1f} times",
            flush=True,
        )
