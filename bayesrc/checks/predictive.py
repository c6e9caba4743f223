"""`predictive_check`: the data beside replicates of the study that a model plays."""

import warnings
from dataclasses import dataclass, field

import numpy as np
import xarray as xr

from bayesrc.arrays import Floats, Ints
from bayesrc.checks import learning, placement, repeats
from bayesrc.checks.averages import GroupMeans, Statistic
from bayesrc.checks.cells import Cells
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.simulate import play
from bayesrc.errors import InputError, ModelError, require_count, require_probability, warn
from bayesrc.inference.draws import slot_draws
from bayesrc.information.division import complexity_grid
from bayesrc.information.units import Units, nats_in
from bayesrc.modeling import Model
from bayesrc.parallel import Workers, map_subjects, subject_rng
from bayesrc.results import NO_CHOICES, name_problems, provenance, warn_of_problems
from bayesrc.trials.environment import Environment
from bayesrc.trials.payoffs import payoffs
from bayesrc.trials.structure import Trials
from bayesrc.trials.task import REWARD_SOURCES

# The most outcomes (replicate × trial × action) that a worker holds at once.
_BATCH = 1 << 18
_FROM_COLUMNS = "Every action paid what the columns of feedback say that it would have."
_MEASURES = {
    "learning": learning.MEASURES,
    "repeats": repeats.MEASURES,
    "frontier": placement.MEASURES,
}


def predictive_check(
    model: Model,
    trials: Trials,
    result: xr.DataTree,
    *,
    group: str | None = None,
    condition: str | None = None,
    draws: int = 100,
    ci_prob: float = 0.9,
    units: Units = "nats",
    seed: int = 0,
    workers: Workers = None,
    progress: bool = True,
) -> xr.DataTree:
    """Let a model play the study afresh, and measure the replicates and the data in the same way.

    As in `simulate`, the design stays as it is, and simulated choices feed back into learning and
    perseveration. Each measure is averaged within subject, and then over subjects.

    Parameters
    ----------
    result
        What `fit` returned, for a posterior check, or `sample_prior`, for a prior check.
    group
        A column that divides the subjects.
    condition
        A column that divides the trials. By default, the one that the task declares.
    draws
        The number of replicates. Each takes one draw of `result` for all subjects. Draws are
        used again only if there are too few, as with a point estimate.
    ci_prob
        The probability of the replicates' equal-tailed intervals.
    seed, workers
        See `fit`.

    Returns
    -------
    DataTree
        Three parts have `observed`, `replicates`, `lower`, `upper` and `n_subjects`, by group,
        condition and `measure`:

        - `learning`: "reward" and "best_choice" by `visit` to the state within the block. A point
          pools the visits up to its `last_visit`. "best_choice" is NaN unless the task declares
          what is best.
        - `repeats`: the share of choices that repeat the action of the "previous_trial", or the
          one last taken in the state, "after_good" and "after_poor" outcomes.
        - `frontier`: "complexity", "reward" and "bias", as in `tradeoff`.

        In `subjects`, `problem` says why a subject is left out of both data and replicates, and
        `frontier_problem` why one has no bias. The attribute `environment` says what paid the
        simulated choices.
    """
    require_count("draws", draws, least=2)
    require_probability("ci_prob", ci_prob)
    size = nats_in(units)
    bound, values = slot_draws(model, trials, result)
    cells = Cells.of(trials, group, condition)
    chosen = np.resize(subject_rng(seed, "", "replicates").permutation(len(values)), draws)
    study = _Study(bound, values, chosen, cells, seed)
    totals, subjects = study.run(workers, progress)

    parts = {name: _compared(cells, totals[name], name, ci_prob, size) for name in _MEASURES}
    parts["learning"] = parts["learning"].assign_coords(
        visit=study.learning.first_visit,
        last_visit=("visit", study.learning.last_visit),
        mean_visit=("visit", study.learning.mean_visit),
    )
    parts["repeats"]["good_above"] = cells.label(
        np.tile(study.repeats.good_above, (len(cells.group), 1))
    )
    parts["frontier"]["curve_complexity"] = "point", study.grid / size, {"units": units}
    parts["frontier"]["curve_reward"] = cells.label(totals["curves"].means(), "point")

    check = xr.DataTree.from_dict(parts | {"subjects": subjects})
    dimensions = {"group": cells.group.dimension, "condition": cells.condition.dimension}
    check.attrs = provenance(trials) | {
        "model": repr(model),
        "kind": "posterior" if "posterior" in result.children else "prior",
        "pooled": int(bool(result.attrs.get("hierarchical"))),
        "environment": _FROM_COLUMNS if bound.feedback else study.environment.describe(),
        "ci_prob": ci_prob,
        "units": units,
        "seed": seed,
        **{role: name for role, name in dimensions.items() if name},
    }
    if not result.attrs.get("trusted", 1):
        check.attrs["fit_verdict"] = result.attrs["verdict"]
        warn(f"The check uses the fit as it is. {result.attrs['verdict']}")
    if left_out := name_problems(subjects.problem):
        warn(f"The check leaves out {left_out}.")
    study.environment.warn_of_guesses()
    if not trials.task.rewards_declared and totals["curves"].counts.any():
        source = REWARD_SOURCES[trials.task.reward_source]
        warn(f"The task declares no rewards, so the frontier's are {source}.")
    warn_of_problems("The frontier", subjects.frontier_problem)
    return check


@dataclass
class _Measured:
    """A subject's part in the means. The first row of a statistic is the data's."""

    problem: str
    frontier_problem: str = ""
    values: dict[str, Floats] = field(default_factory=dict)


class _Study:
    """What all subjects' replicates share. `chosen` holds each replicate's row of `values`."""

    def __init__(
        self, bound: BoundModel, values: Floats, chosen: Ints, cells: Cells, seed: int
    ) -> None:
        trials = bound.trials
        self._bound, self._cells, self._seed = bound, cells, seed
        self._values, self._chosen = values, chosen
        failed = (np.isnan(values).any(axis=0) & bound.met).any(axis=1)
        self._problems = np.where(failed, "the fit gave no values", "").astype(object)
        self._problems[trials.n_answered == 0] = NO_CHOICES
        _require_someone(self._by_subject(self._problems))

        included, self._expected = self._problems == "", payoffs(trials)
        self._levels = cells.condition.codes, len(cells.condition)
        self.environment = Environment(trials)
        self.learning = learning.LearningCurve(trials, self._expected, *self._levels, included)
        self.repeats = repeats.RepeatRates(trials, *self._levels, included)
        self.grid = complexity_grid(trials)

    def run(self, workers: Workers, progress: bool) -> tuple[dict[str, GroupMeans], xr.Dataset]:
        """The means over subjects, and what is amiss with each subject."""
        groups, totals, problems = self._cells.group, {}, []
        subjects = map_subjects(self._measure, len(groups.codes), "Replicating", workers, progress)
        for group, measured in zip(groups.codes, subjects, strict=True):
            problems.append((measured.problem, measured.frontier_problem))
            for name, values in measured.values.items():
                if name not in totals:
                    totals[name] = GroupMeans(len(groups), values.shape)
                totals[name].add(group, values)
        problem, frontier_problem = map(self._by_subject, np.array(problems, object).T)
        _require_someone(problem)
        return totals, xr.Dataset({"problem": problem, "frontier_problem": frontier_problem})

    def _measure(self, subject: int) -> _Measured:
        if self._problems[subject]:
            return _Measured(self._problems[subject])
        trials = self._bound.trials
        rows = trials.rows_of(subject)
        placed = placement.Placement(trials, self._expected, *self._levels, rows)
        statistics: dict[str, Statistic] = {
            "learning": self.learning.statistic(rows),
            "repeats": self.repeats.statistic(rows),
            "frontier": placed.measure,
        }
        observed = trials.action[None, rows], trials.reward[None, rows]
        found = {name: [statistic(*observed)] for name, statistic in statistics.items()}

        rng = subject_rng(self._seed, trials.subjects[subject], "check")
        step = max(1, _BATCH // (observed[0].size * len(trials.task.actions)))
        for start in range(0, len(self._chosen), step):
            values = self._values[self._chosen[start : start + step], subject]
            try:
                played = play(self._bound, self.environment, subject, values, rng)
            except ModelError:
                return _Measured("some draws give logits that are not finite")
            for name, statistic in statistics.items():
                found[name].append(statistic(*played[:2]))
        joined = {name: np.concatenate(batches) for name, batches in found.items()}
        return _Measured("", placed.problem, joined | {"curves": placed.curves(self.grid)})

    def _by_subject(self, values: np.ndarray) -> xr.DataArray:
        return xr.DataArray(values, {"subject": self._bound.trials.subjects}, ["subject"])


def _require_someone(problem: xr.DataArray) -> None:
    if (problem != "").all():
        raise InputError(f"There is no one to check, after leaving out {name_problems(problem)}.")


def _compared(
    cells: Cells, totals: GroupMeans, part: str, ci_prob: float, nats_in_unit: float
) -> xr.Dataset:
    """Label means of shape (group, data and replicates, level, measure, ...), with intervals."""
    dims = ["measure", "visit"] if part == "learning" else ["measure"]
    means = totals.means()
    if part == "frontier":
        means[..., placement.MEASURES.index("complexity")] /= nats_in_unit
    replicates = cells.label(np.moveaxis(means[:, 1:], 1, -1), *dims, "draw").transpose("draw", ...)
    with warnings.catch_warnings():
        # A measure that no trial informs has no interval, and `n_subjects` shows that.
        warnings.filterwarnings("ignore", "All-NaN slice")
        # Weibull's quantiles hold one more replicate with the stated probability, however few.
        ends = replicates.quantile([(1 - ci_prob) / 2, (1 + ci_prob) / 2], "draw", method="weibull")
    lower, upper = ends.drop_vars("quantile")
    return xr.Dataset(
        {
            "observed": cells.label(means[:, 0], *dims),
            "replicates": replicates,
            "lower": lower,
            "upper": upper,
            "n_subjects": cells.label(totals.counts[:, 0], *dims),
        },
        {"measure": list(_MEASURES[part]), "draw": np.arange(len(replicates))},
    )
