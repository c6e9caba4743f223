"""The paper's analyses with the library's defaults, laid out as the author's way lays them out."""

from typing import Any

import xarray as xr

import bayesrc as brc
from bayesrc.modeling import Model
from bayesrc.models import DeltaRule, KnownValues

from .authors_fits import TAUS


def default_model(task: brc.Task, **options: Any) -> Model:
    """The model that `bayesrc analyze` takes for a task."""
    if task.practised:
        return KnownValues(**options)
    return DeltaRule(beta=brc.By(task.condition), **options)


def default_models(task: brc.Task) -> dict[str, Model]:
    """M0, M1 and M2."""
    return {name: default_model(task, tau=tau) for name, tau in TAUS.items()}


def default_tradeoff(trials: brc.Trials) -> xr.Dataset:
    """`brc.tradeoff`, by subject and level."""
    condition = trials.task.condition
    result = brc.tradeoff(trials, by=condition, progress=False).drop_vars("problem")
    result = result.rename({condition: "level"}) if condition else result.expand_dims(level=["all"])
    return result.transpose("subject", "level", "point")


def default_fits(trials: brc.Trials) -> xr.Dataset:
    """M1's `tau` at the posterior's mode, and each model's marginal likelihood."""
    models = default_models(trials.task)
    compared = brc.compare(models, trials, progress=False)
    return xr.Dataset(
        {"log_evidence": compared.log_evidence, "tau": mode(models["M1"], trials).tau}
    )


def mode(model: Model, trials: brc.Trials, restarts: int = 5) -> xr.Dataset:
    """Each subject's MAP estimates."""
    fit = brc.fit(model, trials, method="map", restarts=restarts, progress=False)
    return fit["posterior"].to_dataset().isel(chain=0, draw=0, drop=True)
