"""One simulated study of two groups, from play to an interval for each difference."""

from dataclasses import replace
from threading import Lock

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayesrc.arrays import Bools, Floats, Ints
from bayesrc.checkpoints import Row
from bayesrc.engine.binding import BoundModel, bind
from bayesrc.engine.priors import Prior
from bayesrc.errors import counted
from bayesrc.hierarchy import sampling
from bayesrc.hierarchy.population import Population, bind_or_pool
from bayesrc.inference.convergence import Sampling
from bayesrc.inference.density import Target, prepare
from bayesrc.inference.draws import in_slots
from bayesrc.inference.optimise import RESTARTS
from bayesrc.inference.separate import point_estimates
from bayesrc.parallel import Work
from bayesrc.validation.study import UNPLAYABLE, Agents, own_seed

_GROUP = "simulated_group"
# Half of a fit's usual draws. A run that fails its checks is repeated for longer, as there.
_SAMPLING = Sampling(chains=2)
# PyTensor cannot trace a model in several threads at once.
_TRACING = Lock()


def free_slots(bound: BoundModel) -> dict[str, Ints]:
    """What is compared: each parameter or lag, with the free slots of its levels."""
    found = {}
    for name, layout in bound.layouts.items():
        for lag, slots in enumerate(layout.by_lag, start=1):
            if len(free := slots[np.isnan(bound.fixed_values[slots])]):
                found[f"{name}[{lag}]" if name in bound.program.lags else name] = free
    return found


def two_group_studies(
    agents: Agents,
    studies: list[tuple[int, int | None, int]],
    method: str,
    ci_prob: float,
    seed: int,
) -> Work:
    """For `map_units`. Each study has a size of group, a number of trials and a number.

    Studies take their agents in turn, the first group and then the second.
    """
    model, names = agents.bound.model, list(free_slots(agents.bound))
    prepare(bind(model, agents.bound.trials), Target.POSTERIOR)
    starts = np.cumsum([0, *(2 * size for size, _, _ in studies)])
    formula = dict.fromkeys(agents.bound.free_parameters, f"~ {_GROUP}")
    quantiles = np.array([0.5, (1 - ci_prob) / 2, (1 + ci_prob) / 2])

    def analyse(unit: int) -> Row:
        (size, length, _), luck = studies[unit], own_seed(seed, studies[unit])
        second, pooled = np.arange(2 * size) >= size, method == "hierarchical"
        with _TRACING:
            study = agents.play(slice(*starts[unit : unit + 2]), range(2 * size), luck, length)
            group = {_GROUP: np.where(second, "second", "first")[study.trials.subject]}
            trials = replace(study.trials, covariates=study.trials.covariates.assign(**group))
            bound, population = bind_or_pool(
                model, trials, pooled, formula if pooled else None, False
            )
        if population is None:
            found, problem = _welch(bound, second, quantiles, luck)
        else:
            found, problem = _posterior(population, quantiles, luck)
        if study.failed.any():
            problem = f"{UNPLAYABLE} for {counted(int(study.failed.sum()), 'subject')}; {problem}"
        interval = np.array([found.get(name, np.full(3, np.nan)) for name in names]).T
        return {"interval": interval, "problem": problem.removesuffix("; ")}

    return analyse


def _posterior(
    population: Population, quantiles: Floats, seed: int
) -> tuple[dict[str, Floats], str]:
    """Quantiles of each difference on its link, averaged over the levels of any condition."""
    posterior = sampling.sample(population, _SAMPLING, seed, workers=1, progress=False)
    found = {}
    for name, slots in free_slots(population.bound).items():
        differences = []
        for predictor in (p for p in population.predictors if p.slots[0] in slots):
            x = (
                posterior.draws.coefficients[..., predictor.coefficients]
                @ predictor.design.groups.T
            )
            linked = _linked(population.bound, slots, predictor.prior.value(x))
            differences.append(linked[..., 1] - linked[..., 0])
        found[name] = np.quantile(np.mean(differences, axis=0), quantiles)
    return found, posterior.problem


def _welch(
    bound: BoundModel, second: Bools, quantiles: Floats, seed: int
) -> tuple[dict[str, Floats], str]:
    """The same from separate MAP estimates, without the subjects whose fit has a problem."""
    groups = point_estimates(bound, "map", RESTARTS, seed, workers=1, progress=False)
    values = in_slots(bound, groups["posterior"])[0, 0]
    sound = groups["diagnostics"].problem.to_numpy() == ""
    found = {}
    for name, slots in free_slots(bound).items():
        own = pd.DataFrame(_linked(bound, slots, values[sound][:, slots])).mean(axis=1)
        by_group = own.groupby(second[sound]).agg(["mean", "var", "count"]).reindex([False, True])
        errors = by_group["var"] / by_group["count"]
        if (variance := errors.sum(skipna=False)) > 0:
            freedom = variance**2 / (errors**2 / (by_group["count"] - 1)).sum()
            difference = by_group["mean"].diff().iloc[1]
            found[name] = difference + stdtrit(freedom, quantiles) * np.sqrt(variance)
    if not sound.all():
        return found, f"no proper MAP for {counted((~sound).sum(), 'subject')}"
    return found, "" if found else "the estimates do not vary"


def link_of(bound: BoundModel, slots: Ints) -> Prior:
    """A prior whose standardised scale is these slots' logarithm, logit or own value."""
    return Prior(*bound.program.parameters[bound.slots[slots[0]].parameter].bounds, 0, 1)


def _linked(bound: BoundModel, slots: Ints, values: Floats) -> Floats:
    return link_of(bound, slots).standardise(values)
