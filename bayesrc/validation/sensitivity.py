"""`prior_sensitivity`: how far a posterior moves when the prior or the likelihood is reweighted."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.arrays import Floats
from bayesrc.engine.binding import BoundModel
from bayesrc.engine.priors import Prior
from bayesrc.errors import InputError, warn
from bayesrc.fitting.fit import fit
from bayesrc.fitting.record import describe
from bayesrc.hierarchy.population import LKJ_SHAPE, Population, bind_or_pool
from bayesrc.inference.draws import slot_draws
from bayesrc.modeling import Model
from bayesrc.parallel import Workers, map_subjects
from bayesrc.results import flattened
from bayesrc.trials.structure import Trials
from bayesrc.validation.refitting import accounted_for, failures, report_failures, subject_logliks

# ArviZ's powers and threshold.
_POWERS, THRESHOLD = (0.99, 1.01), 0.05
BOTH, PRIOR = "prior and data both matter", "the prior outweighs the data"
_SAMPLE = "chain", "draw"


def prior_sensitivity(
    model: Model,
    trials: Trials,
    result: xr.DataTree | None = None,
    *,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = True,
) -> xr.Dataset:
    """Raise the prior, and then the likelihood, to powers near 1, and see what moves.

    This is ArviZ's power-scaling, which reweights the draws and fits nothing again. Each prior is
    raised on the scale on which it is stated, so a default one narrows or widens on its log or
    logit. In a hierarchy, only the priors of the means, effects, spreads and correlations are.

    Parameters
    ----------
    result
        A NUTS fit of this model to these trials. By default, subjects are fitted separately.
    seed, workers
        See `fit`.

    Returns
    -------
    Dataset
        By `subject` and `parameter`, or for a hierarchy by its group variables and contrasts:
        `prior_sensitivity`, `likelihood_sensitivity`, and a `diagnosis` where the first is 0.05 or
        more. A subject without draws is not `included`, and a warning names them.
    """
    if result is None:
        with accounted_for():
            result = fit(model, trials, seed=seed, workers=workers, progress=progress)
    bound, values = slot_draws(model, trials, result)
    if "sample_stats" not in result.children:
        raise InputError("Sensitivity needs posterior draws. Fit with method='nuts'.")
    if json.loads(str(result.attrs["priors"])) != json.loads(describe(bound, None)["priors"]):
        raise InputError(
            f"The fit has other priors than {model!r}. Give the model that was fitted."
        )
    loglik = subject_logliks(bound, values, workers, progress)
    if result.attrs.get("hierarchical"):
        found = _of_hierarchy(model, trials, result, np.nansum(loglik, axis=1))
    else:
        found = _of_subjects(bound, result, values, loglik, workers, progress)

    sensitive, informed = (
        found[name] >= THRESHOLD for name in ("prior_sensitivity", "likelihood_sensitivity")
    )
    found["diagnosis"] = xr.where(sensitive, xr.where(informed, BOTH, PRIOR), "").astype(object)
    attrs = {name: result.attrs.get(name, 0) for name in ("model", "priors", "hierarchical")}
    return found.assign_attrs(describe(bound, None) | attrs | {"threshold": THRESHOLD})


def _of_subjects(
    bound: BoundModel,
    result: xr.DataTree,
    values: Floats,
    loglik: Floats,
    workers: Workers,
    progress: bool,
) -> xr.Dataset:
    subjects, log_prior = bound.trials.subjects, np.zeros(loglik.shape)
    for at, slot in enumerate(bound.slots):
        if slot.fixed is None:
            met = bound.met[:, at]
            log_prior[:, met] += _log_density(slot.prior, values[:, met, at])
    fixed = {slot.name for slot in bound.slots if slot.fixed is not None}
    posterior = result["posterior"].to_dataset().sel(subject=subjects)
    draws = {
        n: of for n, of in flattened(posterior, (*_SAMPLE, "subject")).items() if n not in fixed
    }

    def measure(at: int) -> Floats:
        return _scaled([of[..., at] for of in draws.values()], log_prior[:, at], loglik[:, at])

    measured = np.array(list(map_subjects(measure, len(subjects), "Scaling", workers, progress)))
    found = _labelled(measured, {"subject": subjects, "parameter": pd.Index(draws, dtype=object)})
    found["problem"] = result["diagnostics"].to_dataset().problem.sel(subject=subjects)
    found["included"] = found.prior_sensitivity.notnull().any("parameter")
    named = failures(found.problem.to_series(), found.included.to_series(), "subject")
    return report_failures("Prior sensitivity", found, named)


def _of_hierarchy(model: Model, trials: Trials, result: xr.DataTree, loglik: Floats) -> xr.Dataset:
    posterior = result["posterior"].to_dataset()
    if posterior.sizes["subject"] != len(trials.subjects):
        raise InputError("A hierarchy's sensitivity needs all the subjects that it was fitted to.")
    formula, correlated = json.loads(str(result.attrs["formula"])), result.attrs["correlated"]
    _, population = bind_or_pool(model, trials, True, formula, bool(correlated))
    assert population is not None

    shown = [n for n in map(str, posterior) if n.endswith(("_group", "_sd")) or n == "correlation"]
    pooled = posterior[[name for name in shown if "subject" not in posterior[name].dims]]
    draws = flattened(pooled, _SAMPLE)
    if "contrasts" in result.children:
        contrasts = result["contrasts"].to_dataset().natural.transpose("contrast", *_SAMPLE)
        draws |= dict(zip(contrasts.contrast.to_numpy(), contrasts.to_numpy(), strict=True))
    draws = {name: values for name, values in draws.items() if np.ptp(values) > 0}
    measured = _scaled(list(draws.values()), _log_hyperprior(population, posterior), loglik)
    found = _labelled(measured, {"parameter": pd.Index(draws, dtype=object)})
    if not result.attrs["trusted"]:
        warn(f"Prior sensitivity uses the fit as it is. {result.attrs['verdict']}")
    return found.assign_attrs(failures="" if result.attrs["trusted"] else result.attrs["verdict"])


def _log_hyperprior(population: Population, posterior: xr.Dataset) -> Floats:
    """By draw, up to a constant. See `Population` for the standardised scale."""
    count = posterior.sizes["chain"] * posterior.sizes["draw"]
    total = np.zeros(count)
    for predictor in population.predictors:
        prior, design, name = predictor.prior, predictor.design, predictor.parameter
        at = dict(zip(population.axes(name), predictor.position, strict=True))
        own = {
            suffix: posterior[key].isel(at).transpose(*_SAMPLE, ...).to_numpy().reshape(count, -1)
            for suffix in ("mean", "sd", "effect")
            if (key := f"{name}_{suffix}") in posterior
        }
        total += _log_density(prior, prior.value((own["mean"][:, 0] - prior.origin) / prior.scale))
        total -= ((own["sd"] / prior.scale / design.varying_units) ** 2).sum(axis=1) / 2
        if "effect" in own:
            stated = design.effects.to_numpy()[:, 1:]
            total -= (np.linalg.solve(stated, own["effect"].T / prior.scale) ** 2).sum(axis=0) / 2
    if len(pairs := population.pairs):
        matrix = np.tile(np.eye(population.n_deviations), (count, 1, 1))
        values = posterior.correlation.transpose(*_SAMPLE, ...).to_numpy().reshape(count, -1)
        matrix[:, pairs[:, 0], pairs[:, 1]] = matrix[:, pairs[:, 1], pairs[:, 0]] = values
        total += (LKJ_SHAPE - 1) * np.linalg.slogdet(matrix)[1]
    return total


def _log_density(prior: Prior, values: Floats) -> Floats:
    """Up to a constant, on the scale on which the prior is stated."""
    if prior.distribution is not None:
        import pymc as pm

        return pm.logp(prior.distribution, values).eval(mode="FAST_COMPILE")
    if prior.truncated:
        return -(((np.log(values) - prior.origin) / prior.scale) ** 2) / 2
    return -(prior.standardise(values) ** 2) / 2


def _scaled(draws: list[Floats], log_prior: Floats, loglik: Floats) -> Floats:
    """Shape (prior and likelihood, variable), for variables of shape (chain, draw)."""
    from arviz_stats.base import array_stats

    found = np.full((2, len(draws)), np.nan)
    for row, component in zip(found, (log_prior, loglik), strict=True):
        if not np.isfinite(component).all():
            continue
        # ArviZ cannot smooth equal weights, which a flat prior gives. They move nothing.
        flat, shape = np.ptp(component) < 1e-9, draws[0].shape
        logs = [] if flat else [array_stats.power_scale_lw(component, power) for power in _POWERS]
        weights = [np.exp(of - of.max()).reshape(shape) for of in logs]
        for at, values in enumerate(draws):
            if np.isfinite(values).all():
                row[at] = 0 if flat else array_stats.power_scale_sense(values, *weights, *_POWERS)
    return found


def _labelled(measured: Floats, coords: dict[str, Any]) -> xr.Dataset:
    names, dims = ("prior_sensitivity", "likelihood_sensitivity"), tuple(coords)
    return xr.Dataset({name: (dims, measured[..., at, :]) for at, name in enumerate(names)}, coords)
