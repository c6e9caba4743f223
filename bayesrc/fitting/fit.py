"""`fit`: a model's parameters, for each subject separately or in a hierarchy."""

import json
from collections.abc import Mapping
from typing import Any, Literal

import xarray as xr

from bayesrc.engine.derived import with_derived
from bayesrc.errors import InputError, ModelError, warn
from bayesrc.fitting import log_likelihood as pointwise
from bayesrc.fitting.identification import identify
from bayesrc.fitting.record import describe, judge, lone_levels
from bayesrc.hierarchy import sampling
from bayesrc.hierarchy.population import bind_or_pool
from bayesrc.inference.convergence import Sampling
from bayesrc.inference.draws import in_slots
from bayesrc.inference.optimise import RESTARTS
from bayesrc.inference.separate import point_estimates, sample_all
from bayesrc.modeling import Model
from bayesrc.parallel import Workers
from bayesrc.results import numbered, warn_of_problems
from bayesrc.trials.structure import Trials


def fit(
    model: Model,
    trials: Trials,
    *,
    method: Literal["nuts", "map", "mle"] = "nuts",
    hierarchical: bool = False,
    formula: Mapping[str, str] | None = None,
    correlated: bool = False,
    log_likelihood: bool | Literal["trial", "block", "subject"] = False,
    draws: int = Sampling.draws,
    tune: int = Sampling.tune,
    chains: int = Sampling.chains,
    target_accept: float = Sampling.target_accept,
    restarts: int = RESTARTS,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = True,
) -> xr.DataTree:
    """Fit a model to each subject, or to all of them as draws from a population.

    Parameters
    ----------
    method
        "nuts" samples the posterior. "map" finds its mode, on the scale on which each prior is
        stated. "mle" maximises the likelihood and ignores the priors. A hierarchy needs "nuts".
    hierarchical
        Let subjects vary normally around a mean, on each parameter's log, logit or own scale.
    formula
        What that mean depends on, by parameter: `{"tau": "~ diagnosis * drug + age"}`. Effects
        within subjects get varying slopes, unless a term such as `(1 | subject)` says otherwise.
    correlated
        Estimate the correlations between all that varies by subject. Those between the levels of
        a `By` condition are always estimated.
    log_likelihood
        Store it by "trial", "block" or "subject". True gives trials or, with a warning where
        that would pass 1 GB, short runs of them.
    draws, tune, chains, target_accept
        For NUTS. A run that fails a convergence check is repeated for longer, with smaller
        steps where needed, and thinned to the same number of draws.
    restarts
        The number of starting points for "map" and "mle".
    seed
        Without a hierarchy, this and a subject's label fix that subject's random numbers.
    workers
        How many subjects or chains run at once; by default, one for each core. Or a Dask client
        or scheduler address, to fit separate subjects there, with the same results.

    Returns
    -------
    DataTree
        `posterior` has each free parameter by chain, draw and subject. A point estimate is one
        draw, with a `standard_error` group beside it. The attribute `verdict` says whether the
        fit can be trusted, and `diagnostics` has the details; if it cannot, there is a warning.

        A hierarchy adds for each parameter, such as tau: `tau_group`, a typical subject's value
        in each group; and, on the log or logit scale, `tau_mean`, `tau_sd` and the formula's
        coefficients `tau_effect`. See also `contrasts`.
    """
    if method not in ("nuts", "map", "mle"):
        raise InputError(f"The method must be 'nuts', 'map' or 'mle', not {method!r}.")
    if hierarchical and method != "nuts":
        raise InputError(
            "A hierarchy needs method='nuts': its density is highest where a spread is zero, so a "
            "point estimate would mislead."
        )
    bound, population = bind_or_pool(model, trials, hierarchical, formula, correlated)
    if not bound.free_parameters:
        raise ModelError(f"{model!r} has no free parameter. Use loglik or compare to score it.")
    settings: dict[str, Any] = {"restarts": restarts}
    if method == "nuts":
        settings = {"draws": draws, "tune": tune, "chains": chains, "target_accept": target_accept}
    nuts = Sampling(**settings) if method == "nuts" else None
    n_draws = nuts.chains * nuts.draws if nuts else 1
    point = pointwise.points(trials, log_likelihood, n_draws) if log_likelihood else None

    if nuts is None:
        groups = point_estimates(bound, method, restarts, seed, workers, progress)
    elif population is None:
        groups = sample_all(bound, nuts, seed, workers, progress)
    else:
        posterior = sampling.sample(population, nuts, seed, workers, progress)
        stats = {name: (("chain", "draw"), values) for name, values in posterior.stats.items()}
        groups = sampling.labelled(population, posterior.draws)
        groups |= {
            "sample_stats": numbered(xr.Dataset(stats)),
            "diagnostics": posterior.diagnostics,
        }
    if point is not None:
        values = in_slots(bound, groups["posterior"])
        groups["log_likelihood"] = pointwise.log_likelihood(bound, values, point, workers, progress)

    groups["posterior"] = with_derived(bound, groups["posterior"])
    if population is not None:
        groups["posterior"] = with_derived(bound, groups["posterior"], "_group")
    flags, doubts = identify(bound, groups)
    groups["diagnostics"].update(flags)

    tree = xr.DataTree.from_dict(groups)
    judged = judge(groups["diagnostics"], method)
    verdict = judged["verdict"]
    judged["verdict"] = f"{verdict} {doubts}".strip()
    tree.attrs = judged | describe(bound, population) | {"method": method, "seed": seed} | settings
    if lone := lone_levels(groups["posterior"], trials):
        tree.attrs["lone_levels"] = json.dumps(lone)
    if population is None or judged["trusted"]:
        warn_of_problems(f"The {method.upper()} fit of {model!r}", groups["diagnostics"].problem)
    else:
        warn(f"{model!r}: {verdict}")
    if doubts:
        warn(f"In {model!r}, {doubts}")
    return tree
