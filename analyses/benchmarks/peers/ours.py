"""bayesrc's side: whole calls of the public API, with default settings."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

import bayesrc as brc
from peers.clock import Timed, timed
from peers.studies import Study

# A fit that fails a check is run again for longer, so its time depends on the seed.
_MOST_SEEDS, _PATIENCE = 5, 10.0


@dataclass(frozen=True)
class Runs:
    """Timed calls, and how much longer the first was before anything had been compiled."""

    calls: list[Timed]
    compile_seconds: float | None = None


@dataclass(frozen=True)
class Draws:
    """Quantities in standard units, by (part, chain, draw, quantity)."""

    quantities: np.ndarray
    divergences: int


def posterior(study: Study, pooled: bool) -> Runs:
    return _repeated(
        lambda seed: _fit(study, seed, hierarchical=pooled),
        lambda result: _draws(study, result, pooled),
    )


def maxima(study: Study) -> Runs:
    return _repeated(
        lambda seed: _fit(study, seed, method="mle"),
        lambda result: result["diagnostics"]["loglik"].to_numpy(),
    )


def frontiers(tasks: list[tuple[np.ndarray, np.ndarray]]) -> Runs:
    return _repeated(lambda _: [brc.frontier(*task) for task in tasks], lambda curves: curves)


def command(study: Study, name: str) -> Runs:
    """`bayesrc analyze`, from start to exit."""
    with tempfile.TemporaryDirectory() as out:
        words = [sys.executable, "-m", "bayesrc", "analyze", name, "--out", out]
        call = timed(subprocess.run, words, check=True, stdout=subprocess.DEVNULL)
        with xr.open_datatree(f"{out}/results.nc") as result:
            return Runs([Timed(_draws(study, result, False), call.seconds, call.cpu_seconds)])


def _fit(study: Study, seed: int, **options: Any) -> xr.DataTree:
    # A new selection holds nothing that an earlier call worked out from the trials.
    trials = study.trials.select(study.trials.subjects)
    return brc.fit(study.our_model(), trials, seed=seed, progress=False, **options)


def _repeated(call: Callable[[int], Any], keep: Callable[[Any], Any]) -> Runs:
    first, calls = timed(call, 0).seconds, []
    while len(calls) < _MOST_SEEDS and sum(done.seconds for done in calls) < _PATIENCE:
        done = timed(call, len(calls))
        calls.append(Timed(keep(done.value), done.seconds, done.cpu_seconds))
    return Runs(calls, max(first - calls[0].seconds, 0))


def _draws(study: Study, result: xr.DataTree, pooled: bool) -> Draws:
    found, means, spreads, values = result["posterior"], [], [], []
    shape = found.sizes["chain"], found.sizes["draw"], -1
    for parameter in study.parameters:
        natural = found[parameter.name].transpose("chain", "draw", ..., "subject").to_numpy()
        values.append(parameter.standard(natural).reshape(shape))
        if pooled:
            mean, spread = (
                found[f"{parameter.name}_{part}"].to_numpy().reshape(shape)
                for part in ("mean", "sd")
            )
            means.append((mean - parameter.mean) / parameter.sd)
            spreads.append(spread / parameter.sd)
    joined = np.concatenate(means + spreads + values, axis=2)
    by_subject = joined.reshape(*shape, study.n_subjects) if not pooled else joined[..., None]
    return Draws(np.moveaxis(by_subject, 3, 0), int(result["diagnostics"]["divergences"].sum()))
