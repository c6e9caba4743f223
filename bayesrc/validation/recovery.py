"""`recover_parameters`: whether fits find the values that simulated subjects played with."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from bayesrc.arrays import Floats
from bayesrc.errors import require_count, require_probability, warn
from bayesrc.inference.scales import Scales
from bayesrc.modeling import Model
from bayesrc.modeling.model import declarations
from bayesrc.parallel import Workers
from bayesrc.results import flattened
from bayesrc.validation.refitting import Refit, failures, joined, report_failures, shares
from bayesrc.validation.study import Agents, Design
from bayesrc.validation.truths import Truths


def recover_parameters(
    model: Model,
    design: Design,
    truths: Truths = None,
    *,
    simulated_by: Model | None = None,
    replicates: int = 100,
    method: Literal["nuts", "map", "mle"] = "nuts",
    hierarchical: bool = False,
    ci_prob: float = 0.9,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = True,
) -> xr.Dataset:
    """Simulate subjects with known values, fit them, and compare.

    Parameters
    ----------
    design
        A task from `bayesrc.tasks`, or your own trials, whose subjects the replicates copy in turn.
    truths
        By default, drawn from the priors. A dict gives some parameters a number, a distribution
        such as `pm.Beta.dist(2, 2)`, a list with a value for each replicate, or a dict by level.
        With the result of `fit`, each replicate takes one draw of one subject.
    simulated_by
        The model that plays, if it is not the one fitted. The truths are then this one's.
    replicates
        The number of simulated subjects.
    method, hierarchical, seed, workers
        See `fit`. A hierarchy takes all the replicates as one study.
    ci_prob
        The probability of the intervals. They are equal-tailed or, for a point estimate, normal on
        the log or logit scale.

    Returns
    -------
    Dataset
        By `replicate` and `parameter`: the `truth`, the `estimate` (for NUTS, the median), `lower`
        and `upper`. By parameter: `correlation`, `rank_correlation`, `bias`, `rmse`, and `coverage`
        with its 95% Monte Carlo interval. `leakage` is the rank correlation of each estimate with
        each `true_parameter`.

        A replicate without draws, or whose point estimate has a `problem`, is not `included` in
        these. Draws that fail a convergence check are kept. A warning names both kinds.
    """
    require_count("replicates", replicates, least=2)
    require_probability("ci_prob", ci_prob)
    agents = Agents.draw(simulated_by or model, design, truths, replicates, seed, fitted_by=[model])
    options: dict[str, Any] = {"method": method, "hierarchical": hierarchical, "seed": seed}
    batches, verdict = [], ""
    for study in agents.in_batches(seed, whole=hierarchical):
        refit = Refit.of(model, study, **options, workers=workers, progress=progress)
        batches.append(_estimates(refit, ci_prob))
        if hierarchical and not refit.result.attrs["trusted"]:
            warn(verdict := refit.result.attrs["verdict"])

    result = joined(batches, "parameter")
    result["included"] = result.estimate.notnull().any("parameter")
    if method != "nuts":
        result["included"] &= result.problem == ""
    named = failures(result.problem.to_series(), result.included.to_series())
    result = report_failures("Parameter recovery", result, named)

    declared: dict[str, Any] = declarations(model)
    parameters = [declared[name.partition("[")[0]] for name in result.parameter.to_numpy()]
    result = result.assign(_agreement(result)).assign_coords(
        unit=("parameter", np.array([of.unit or "" for of in parameters], object)),
        positive=("parameter", [of.bounds == (0, np.inf) for of in parameters]),
    )
    options |= {"hierarchical": int(hierarchical), "ci_prob": ci_prob, "fit_verdict": verdict}
    return result.assign_attrs(agents.describe() | options | {"model": repr(model)})


def _estimates(refit: Refit, ci_prob: float) -> xr.Dataset:
    draws, tails = refit.draws, np.array([1 - ci_prob, 1 + ci_prob]) / 2
    if "standard_error" in refit.result.children:
        estimate, (lower, upper) = draws[0], _normal_intervals(refit, draws[0], ndtri(tails))
    else:
        estimate, lower, upper = np.quantile(draws, [0.5, *tails], axis=0)
    arrays = {"truth": refit.truth, "estimate": estimate, "lower": lower, "upper": upper}
    return refit.dataset("parameter", refit.names, **arrays)


def _normal_intervals(refit: Refit, estimate: Floats, z: Floats) -> Floats:
    """Shape (end, subject, name). A derived parameter has no standard error, and so none."""
    errors = flattened(refit.result["standard_error"].to_dataset(), ("subject",))
    slots = {slot.name: slot for slot in refit.bound.slots}
    ends = np.full((2, *estimate.shape), np.nan)
    for at, name in enumerate(refit.names):
        if name in slots:
            by_likelihood = refit.result.attrs["method"] == "mle"
            prior = slots[name].default_prior if by_likelihood else slots[name].prior
            # An estimate at a limit has no finite interval, and its `problem` says so.
            with np.errstate(all="ignore"):
                x = prior.standardise(estimate[:, at])
                slope = Scales([prior]).constrain(x[:, None])[1][:, 0]
                ends[..., at] = prior.value(x + z[:, None] * errors[name] / slope)
    return ends


def _agreement(result: xr.Dataset) -> dict[str, Any]:
    kept = result[["truth", "estimate", "lower", "upper"]].isel(replicate=result.included)
    truth, estimate = kept.truth.to_pandas(), kept.estimate.to_pandas()
    both = pd.concat([truth, estimate], axis=1, keys=["truth", "estimate"])
    linear, ranked = (
        both.corr(kind).loc["estimate", "truth"].to_numpy() for kind in ("pearson", "spearman")
    )
    error = kept.estimate - kept.truth
    inside = (kept.lower <= kept.truth) & (kept.truth <= kept.upper)
    return {
        "n": error.count("replicate"),
        "correlation": ("parameter", np.diag(linear)),
        "rank_correlation": ("parameter", np.diag(ranked)),
        "bias": error.mean("replicate"),
        "rmse": (error**2).mean("replicate") ** 0.5,
        **shares("coverage", inside.sum("replicate"), (kept.lower + error).count("replicate")),
        "leakage": (("parameter", "true_parameter"), ranked),
        "true_parameter": result.parameter.to_numpy(),
    }
