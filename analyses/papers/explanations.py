"""The poster's rival explanations of low repeat modulation, each simulated and then told apart."""

from dataclasses import replace

import numpy as np
import xarray as xr

import bayesrc as brc
from bayesrc.planning import BeliefBandit, SoftmaxAgent

from .page import Page, number, probability
from .poster import game
from .run import Run
from .stand_ins import bandit_study

PLANNER, MYOPIC = SoftmaxAgent(alpha=0.1, beta=1), SoftmaxAgent(alpha=0.1, beta=1, depth=1)
# By the true explanation: what changes, and the typical agent of each group.
TRUTHS = {
    "helplessness": ("α = 1", PLANNER, replace(PLANNER, alpha=1)),
    "impaired learning": ("α = 1, both at depth 1", MYOPIC, replace(MYOPIC, alpha=1)),
    "costlier computation": ("Depth 1", PLANNER, MYOPIC),
    "noisier choice": ("β = 0.25", PLANNER, replace(PLANNER, beta=0.25)),
    "no difference": ("Nothing", PLANNER, PLANNER),
}
# The SDs of log α and log β within a group.
SPREADS = 0.4, 0.2


def write(run: Run, page: Page) -> None:
    """For each explanation: its exact repeat modulation, and what a simulated study concludes."""
    bandit, rows = game(run), {}
    if run.reduced:
        truths, depths, size = ["helplessness"], [bandit.horizon], (4, 150)
    else:
        truths, depths, size = list(TRUTHS), [1, bandit.horizon], (16, 40)
    for truth in truths:
        found = run.result(f"explanation {truth}", study, bandit, truth, truths, depths, size)
        rows[truth.capitalize()] = {
            "In the second group": TRUTHS[truth][0],
            "Repeat modulation": " → ".join(map(number, found.repeat_modulation)),
            "Most probable": found.probability.idxmax().item().capitalize(),
            "Probability of the truth": probability(found.probability.sel(explanation=truth)),
            "Runs in doubt": str(int((found.problem != "").sum())),
        }
    page.table("explanations", rows, "Truth")


def study(
    bandit: BeliefBandit, truth: str, rivals: list[str], depths: list[int], size: tuple[int, int]
) -> xr.Dataset:
    """`compare_explanations` on two simulated groups, and their typical `repeat_modulation`."""
    seed, typical = list(TRUTHS).index(truth), TRUTHS[truth][1:]
    per_group, games = size
    factors = np.exp(np.random.default_rng(seed).normal(0, SPREADS, (2, per_group, 2)))
    groups = {
        group: [replace(agent, alpha=agent.alpha * a, beta=agent.beta * b) for a, b in own]
        for group, agent, own in zip(("first", "second"), typical, factors, strict=True)
    }
    trials = bandit_study(bandit, groups, games, seed)
    found = brc.compare_explanations(trials, "group", rivals, depths=depths, progress=False)
    exact = [bandit.expected_repeats(agent.alpha, agent.beta, agent.depth) for agent in typical]
    return found.assign(repeat_modulation=xr.concat(exact, "group").repeat_modulation)
