"""`calibrate`: simulation-based calibration of a model's posterior."""

import numpy as np
import xarray as xr

from bayesrc.arrays import Floats
from bayesrc.errors import listing, require_count, require_probability, warn
from bayesrc.inference.draws import in_slots
from bayesrc.modeling import Model
from bayesrc.parallel import Workers, subject_rng
from bayesrc.validation.refitting import Refit, failures, joined, report_failures, subject_logliks
from bayesrc.validation.study import Agents, Design
from bayesrc.validation.uniformity import rank_test

# Of 4,000 draws with an effective size of at least 400, this many are close to independent.
THINNED = 99
LOG_LIKELIHOOD = "log-likelihood"
# Log-likelihoods that differ by less are tied.
_TIE = 1e-9


def calibrate(
    model: Model,
    design: Design,
    *,
    simulated_by: Model | None = None,
    replicates: int = 200,
    level: float = 0.01,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = True,
) -> xr.Dataset:
    """Test whether simulator, likelihood, priors and sampler all describe the same model.

    If they do, a truth drawn from the prior has a uniform rank among thinned posterior draws. The
    log-likelihood is ranked too, since a posterior that ignored the choices would otherwise pass.

    Parameters
    ----------
    design, replicates, seed, workers
        See `recover_parameters`.
    simulated_by
        Another model to draw the truths and play, to see whether the test would notice.
    level
        The most that the chance of any false alarm may be, over all quantities together.

    Returns
    -------
    Dataset
        By `replicate` and `quantity`, the `rank` among 99 draws. By quantity, the `ecdf` of the
        ranks with its simultaneous band, `lower` to `upper`; the exact `p_value`; Bonferroni's
        `adjusted_p_value`; and whether it `passed`. The attribute `passed` is 1 if all did.

        A replicate without draws is not `included`. Draws that fail a convergence check are kept,
        since they are what a user would get. A warning names both kinds.
    """
    require_count("replicates", replicates, least=20)
    require_probability("level", level)
    agents = Agents.draw(simulated_by or model, design, None, replicates, seed, fitted_by=[model])
    batches = []
    for study in agents.in_batches(seed):
        refit = Refit.of(model, study, seed=seed, workers=workers, progress=progress)
        batches.append(_ranks(refit, seed, workers, progress))

    result = joined(batches, "quantity")
    result["included"] = result["rank"].notnull().any("quantity")
    named = failures(result.problem.to_series(), result.included.to_series())
    result = report_failures("Calibration", result, named).dropna("quantity", how="all")
    result = result.assign(_tests(result["rank"], level))
    if not (passed := bool(result.passed.all())):
        faulty = listing(result.quantity[~result.passed].to_numpy())
        warn(f"{model!r} is not calibrated: the ranks of {faulty} are not uniform.")
    attrs = {"model": repr(model), "level": level, "passed": int(passed), "seed": seed}
    return result.assign_attrs(agents.describe() | attrs)


def _ranks(refit: Refit, seed: int, workers: Workers, progress: bool) -> xr.Dataset:
    draws, names = refit.draws, refit.names
    kept = np.linspace(0, len(draws) - 1, THINNED).round().astype(int)
    excess = draws[kept] - refit.truth
    if set(refit.bound.free_parameters) <= set(refit.truths):
        truth = in_slots(refit.bound, refit.truths.expand_dims(("chain", "draw")))[0]
        slots = in_slots(refit.bound, refit.result["posterior"].to_dataset())
        values = np.concatenate([truth, slots.reshape(-1, *slots.shape[2:])[kept]])
        loglik = subject_logliks(refit.bound, values, workers, progress)
        gain = np.where(np.abs(loglik[1:] - loglik[0]) < _TIE, 0, loglik[1:] - loglik[0])
        gain[:, np.isnan(excess).all(axis=(0, 2))] = np.nan
        excess, names = np.dstack([excess, gain]), [*names, LOG_LIKELIHOOD]

    labels = refit.study.trials.subjects
    luck = np.array([subject_rng(seed, label, "ties").random(len(names)) for label in labels])
    return refit.dataset("quantity", names, rank=_rank(excess, luck))


def _rank(excess: Floats, luck: Floats) -> Floats:
    """How many draws lie below the truth, which takes a random place among any that equal it."""
    rank = (excess < 0).sum(axis=0) + np.floor(luck * ((excess == 0).sum(axis=0) + 1))
    return np.where(np.isnan(excess).any(axis=0), np.nan, rank)


def _tests(rank: xr.DataArray, level: float) -> xr.Dataset:
    columns = rank.transpose("quantity", ...).to_numpy()
    tests = [
        rank_test(own[~np.isnan(own)].astype(int), THINNED + 1, level / len(columns))
        for own in columns
    ]
    p_value = np.array([test.p_value for test in tests])
    adjusted = np.minimum(1, p_value * len(columns))
    curves = {
        name: (("quantity", "fraction"), np.array([getattr(test, name) for test in tests]))
        for name in ("ecdf", "lower", "upper")
    }
    return xr.Dataset(
        {
            **curves,
            "n": rank.count("replicate"),
            "p_value": ("quantity", p_value),
            "adjusted_p_value": ("quantity", adjusted),
            "passed": ("quantity", adjusted > level),
        },
        {"fraction": np.arange(1, THINNED + 1) / (THINNED + 1)},
    )
