"""`tradeoff`: each subject's policy complexity, reward and distance from the frontier."""

from collections import defaultdict
from typing import Any

import numpy as np
import xarray as xr

from bayesrc.errors import InputError, require_probability, warn
from bayesrc.information.block import Standing, block_standing
from bayesrc.information.division import blocks_of, complexity_grid
from bayesrc.information.groups import GROUP_NAMES, with_groups
from bayesrc.information.units import Units, nats_in
from bayesrc.parallel import Workers, map_subjects, subject_rng
from bayesrc.results import NO_CHOICES, provenance, warn_of_problems
from bayesrc.trials.labels import dimension_name
from bayesrc.trials.payoffs import payoffs
from bayesrc.trials.structure import Trials, require_trials
from bayesrc.trials.task import REWARD_SOURCES

_INFORMATION = "complexity", "complexity_lower", "complexity_upper", "optimal_complexity"
_MEASURES = (
    *_INFORMATION[:3],
    "reward",
    "frontier_reward",
    "bias",
    "bias_lower",
    "bias_upper",
    "optimal_bias",
    "optimal_complexity",
    "marginal_distance",
)
_ERRORS = "complexity_sd", "bias_sd"


def tradeoff(
    trials: Trials,
    by: str | None = None,
    *,
    group: str | None = None,
    units: Units = "nats",
    ci_prob: float = 0.9,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = True,
) -> xr.Dataset:
    """Place each subject against the frontier, block by block, and average over blocks.

    Parameters
    ----------
    by
        A condition within which to average. One that changes within a block divides the block.
    group
        A covariate that divides the subjects, such as a diagnosis.
    ci_prob
        The probability of the equal-tailed intervals.
    seed, workers
        See `fit`.

    Returns
    -------
    Dataset
        By subject, and by level of `by`:

        - `complexity`, with `complexity_lower` and `complexity_upper`
        - `reward`, the mean over answered trials, and `frontier_reward`, the most possible at
          that complexity
        - `bias`, their difference, with `bias_lower` and `bias_upper`
        - `optimal_bias` and `optimal_complexity`: what the same estimator gives an optimal agent
          with the subject's reward, on the same states
        - `marginal_distance`: the total variation between the optimal P(a) and uniform

        `curve_reward` against `curve_complexity` is the blocks' mean frontier. Where a block has
        no frontier, what depends on it is NaN, and `problem` gives the reason.

        With `group`, also `subject_group` and the posterior SDs `complexity_sd` and `bias_sd`, and
        for each level of `by`:

        - by group, `group_complexity` and `group_bias`: the population's mean. Their `_n` counts
          the subjects who have a value; a warning names the others
        - by `contrast`, such as "patient - control", `complexity_difference` and `bias_difference`
        - the same for `excess_bias`, which is bias less the optimal agent's. Compare groups on
          this, since a difference in accuracy alone gives one in bias

        Each has a `_lower`, an `_upper` and a `_p_positive`, which allow for the spread between
        subjects and for each one's uncertainty.
    """
    require_trials(trials)
    size = nats_in(units)
    require_probability("ci_prob", ci_prob)
    level, levels = (np.zeros(len(trials), np.int32), [None]) if by is None else trials.levels(by)
    if group is not None and group == by:
        raise InputError(f"{group!r} cannot be both the group and the condition.")
    grouping = None if group is None else (group, *trials.groups(group))
    expected = payoffs(trials)
    grid = complexity_grid(trials)

    shape = len(trials.subjects), len(levels)
    measures = {name: np.full(shape, np.nan) for name in (*_MEASURES, *_ERRORS)}
    n_blocks = np.zeros(shape, np.int64)

    def measure(subject: int) -> tuple[str, dict[int, Any]]:
        if not trials.n_answered[subject]:
            return NO_CHOICES, {}
        rng = subject_rng(seed, trials.subjects[subject], "tradeoff")
        standings = defaultdict(list)
        for rows, block in blocks_of(trials, expected, level, trials.rows_of(subject)):
            standing = block_standing(block, trials.action[rows], trials.reward[rows], rng)
            standings[level[rows[0]]].append(standing)
        curves = {}
        for at, blocks in standings.items():
            n_blocks[subject, at] = len(blocks)
            for name, value in _average(blocks, ci_prob).items():
                measures[name][subject, at] = value
            if not any(block.problem for block in blocks):
                curves[at] = np.mean([b.curve.reward_at(grid) for b in blocks if b.curve], axis=0)
        problems = (block.problem for blocks in standings.values() for block in blocks)
        return next(filter(None, problems), ""), curves

    rows = list(map_subjects(measure, len(trials.subjects), "Trade-off", workers, progress))
    curve = np.full((len(levels), len(grid)), np.nan)
    for at in {at for _, curves in rows for at in curves}:
        curve[at] = np.mean([curves[at] for _, curves in rows if at in curves], axis=0)

    taken = *_MEASURES, "n_blocks", "problem", "point", "curve_reward", "curve_complexity"
    dimension = dimension_name(by or "level", (*taken, *_ERRORS, *(GROUP_NAMES if group else ())))
    dims = "subject", dimension
    result = xr.Dataset(
        {
            name: (dims, values / size, {"units": units})
            if name in (*_INFORMATION, "complexity_sd")
            else (dims, values)
            for name, values in measures.items()
        }
        | {
            "n_blocks": (dims, n_blocks),
            "problem": ("subject", np.array([problem for problem, _ in rows], object)),
            "curve_complexity": ("point", grid / size, {"units": units}),
            "curve_reward": ((dimension, "point"), curve),
        },
        {"subject": trials.subjects, dimension: levels},
        provenance(trials)
        | {"rewards": REWARD_SOURCES[trials.task.reward_source], "ci_prob": ci_prob, "seed": seed},
    )
    if not trials.task.rewards_declared and not np.isnan(curve).all():
        warn(f"The task declares no rewards, so the frontier's are {result.attrs['rewards']}.")
    warn_of_problems("The frontier", result.problem)
    if by is None:
        result = result.squeeze(dimension, drop=True)
    return result.drop_vars(_ERRORS) if grouping is None else with_groups(result, *grouping)


def _average(blocks: list[Standing], ci_prob: float) -> dict[str, float]:
    """Only what every block has, since the blocks with a frontier may not be typical."""
    averages = {}
    for name in blocks[0].measures:
        if all(name in block.measures for block in blocks):
            averages[name] = sum(block.measures[name] for block in blocks) / len(blocks)
            if name in blocks[0].draws:
                draws = np.mean([block.draws[name] for block in blocks], axis=0)
                ends = np.quantile(draws, [(1 - ci_prob) / 2, (1 + ci_prob) / 2])
                averages[f"{name}_lower"], averages[f"{name}_upper"] = ends
                averages[f"{name}_sd"] = draws.std()
    return averages
