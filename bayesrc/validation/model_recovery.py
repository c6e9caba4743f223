"""`recover_models`: whether the evidence picks the model that simulated subjects played."""

import json
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bayesrc.comparison.compare import compare
from bayesrc.comparison.selection import group_selection
from bayesrc.engine.binding import bind
from bayesrc.errors import InputError, listing, require_count
from bayesrc.modeling import Model
from bayesrc.modeling.model import rescalings
from bayesrc.parallel import Workers
from bayesrc.validation.refitting import accounted_for, failures, report_failures, shares
from bayesrc.validation.study import Agents, Design, Study, own_seed, specimen
from bayesrc.validation.truths import Truths, by_parameter

# Log evidence that differs by less is a tie, which the order of the models must not break.
_TIE = 1e-9


def recover_models(
    models: Mapping[str, Model],
    design: Design,
    truths: Mapping[str, Any] | None = None,
    *,
    replicates: int = 50,
    method: Literal["marginal", "bic"] = "marginal",
    tolerance: float = 0.05,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = True,
) -> xr.Dataset:
    """Let each model play, and count how often each has the highest evidence.

    Parameters
    ----------
    models
        Two or more, by name.
    design
        See `recover_parameters`.
    truths
        Under a model's name, its truths as for `recover_parameters`, which may be its fit. Under a
        parameter's name, a value or distribution for every model in which it is free. The rest are
        drawn from the priors.
    replicates
        The number of simulated subjects for each model.
    method, tolerance, seed, workers
        See `compare`.

    Returns
    -------
    Dataset
        By `true_model` and `model`: `confusion`, the share of the true model's subjects for whom
        that model wins, with its 95% Monte Carlo interval; `inversion`, the share of a model's wins
        that came from that true model; and `pxp`, with the true model's subjects as one group.
        By replicate too, `log_evidence` and any `problem`. A replicate that lacks some model's
        evidence is not `included`, and a warning names it.
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError("Give two or more models by name: {'M0': DeltaRule(tau=0), 'M1': ...}.")
    require_count("replicates", replicates)
    own = _by_model(models, design, {} if truths is None else truths)
    agents = {
        name: Agents.draw(
            model, design, own[name], replicates, own_seed(seed, name), fitted_by=models.values()
        )
        for name, model in models.items()
    }
    options: dict[str, Any] = {"method": method, "tolerance": tolerance}

    def score(study: Study, seed: int) -> xr.Dataset:
        with accounted_for():
            found = compare(
                models, study.trials, **options, seed=seed, workers=workers, progress=progress
            )
        problem = found.problem.dims, study.problems(found.problem.T).T
        scores = found[["log_evidence", "included"]].assign(problem=problem)
        return scores.drop_vars("scored").drop_attrs()

    rows = []
    for name, players in agents.items():
        own_luck = own_seed(seed, name)
        scores = [score(study, own_luck) for study in players.in_batches(own_luck)]
        rows.append(xr.concat(scores, "subject"))
    result = xr.concat(rows, "true_model").assign_coords(true_model=rows[0].model.to_numpy())
    result = result.assign(_confusion(result)).rename(subject="replicate")

    described = [players.describe() for players in agents.values()]
    result.attrs = {key: value for key, value in described[0].items() if key != "simulated_by"}
    result.attrs |= options | {
        "models": json.dumps({str(name): repr(model) for name, model in models.items()}),
        "truths": ". ".join(f"{name}: {of.origin}" for name, of in agents.items()),
        "seed": seed,
    }
    return report_failures("Model recovery", result, _failures(result))


def _by_model(
    models: Mapping[str, Model], design: Design, truths: Mapping[str, Any]
) -> dict[str, Truths]:
    if isinstance(truths, xr.DataTree) or not isinstance(truths, Mapping):
        raise InputError("Give each model's truths, or its fit, under its name: {'M1': ...}.")
    trials, shared = specimen(design), {n: of for n, of in truths.items() if n not in models}
    found: dict[str, Truths] = {}
    unused = set(shared)
    for name, model in models.items():
        free = bind(model, trials).free_parameters
        free = [*free, *(derived for derived, source, _ in rescalings(model) if source in free)]
        given, applies = truths.get(name), {n: of for n, of in shared.items() if n in free}
        if isinstance(given, xr.DataTree):
            found[name] = given
        else:
            found[name] = applies | by_parameter({} if given is None else given)
            unused -= set(applies)
    if unused:
        raise InputError(
            f"truths has {listing(sorted(unused))}, which is neither one of the models "
            f"({listing(models)}) nor a parameter that one of them needs a value for."
        )
    return found


def _confusion(scores: xr.Dataset) -> dict[str, Any]:
    evidence = scores.log_evidence.where(scores.included)
    best = evidence >= evidence.max("model") - _TIE
    wins = (best / best.sum("model").clip(1)).sum("subject")
    found = shares("confusion", wins, scores.included.sum("subject"))
    column = found["confusion"].sum("true_model")
    pxp = xr.full_like(wins, np.nan)
    for at, own in enumerate(evidence.drop_vars("true_model")):
        if len(complete := own.dropna("subject")):
            pxp[at] = group_selection(complete).pxp.to_numpy()
    return found | {"inversion": found["confusion"] / column.where(column > 0), "pxp": pxp}


def _failures(result: xr.Dataset) -> str:
    sentences = []
    for at, name in enumerate(result.true_model.to_numpy()):
        own = result.isel(true_model=at)
        reasons = [
            "; ".join(f"{model}: {problem}" for model, problem in row.items() if problem)
            for _, row in own.problem.to_pandas().iterrows()
        ]
        included = own.included.to_series()
        if named := failures(pd.Series(reasons, included.index), included):
            sentences.append(f"Simulated by {name}: {named}")
    return " ".join(sentences)
