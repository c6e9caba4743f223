"""`sample_prior`: draws of a model's parameters before any choice is seen."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from bayesrc.engine.derived import with_derived
from bayesrc.errors import require_count
from bayesrc.fitting.record import describe
from bayesrc.hierarchy.population import Population, bind_or_pool
from bayesrc.hierarchy.sampling import labelled
from bayesrc.hierarchy.variables import Draws, correlation_factor
from bayesrc.modeling import Model
from bayesrc.parallel import subject_rng
from bayesrc.results import numbered
from bayesrc.trials.structure import Trials


def sample_prior(
    model: Model,
    trials: Trials,
    *,
    hierarchical: bool = False,
    formula: Mapping[str, str] | None = None,
    correlated: bool = False,
    draws: int = 1000,
    seed: int = 0,
) -> xr.DataTree:
    """Draw from the priors that `fit` would use with the same options.

    Returns
    -------
    DataTree
        The group `prior` is laid out as a fit's `posterior`, with one chain. Give the result to
        `predictive_check` for a prior predictive check.
    """
    require_count("draws", draws)
    bound, population = bind_or_pool(model, trials, hierarchical, formula, correlated)
    rng = subject_rng(seed, "", "prior")
    if population is None:
        values = np.tile(bound.fixed_values, (1, draws, len(trials.subjects), 1))
        for at, slot in enumerate(bound.slots):
            if slot.fixed is None:
                values[..., at] = slot.prior.draw(values.shape[:-1], rng)
        values[:, :, ~bound.met] = np.nan
        groups = {"prior": numbered(bound.label(values, ("chain", "draw")))}
    else:
        groups = labelled(population, _draw(population, draws, rng))
        groups["prior"] = groups.pop("posterior")
    groups["prior"] = with_derived(bound, groups["prior"])
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = describe(bound, population) | {"seed": seed}
    return tree


def _draw(population: Population, count: int, rng: np.random.Generator) -> Draws:
    coefficients, size = (
        rng.normal(size=(count, population.n_coefficients)),
        population.n_deviations,
    )
    for predictor in population.predictors:
        if not (prior := predictor.prior).is_standard:
            coefficients[:, predictor.coefficients.start] = prior.standardise(
                prior.draw((count,), rng)
            )
    spreads = np.abs(rng.normal(size=(count, len(population.spreads))))
    shapes = population.pair_shapes
    partials = 2 * rng.beta(shapes, shapes, (count, len(shapes))) - 1
    factor = correlation_factor(population, partials)
    z = rng.normal(size=(count, len(population.bound.trials.subjects), size))
    deviations = z @ factor.mT * spreads[:, None, population.spread_of]
    return Draws(coefficients[None], spreads[None], factor[None], deviations[None])
