"""Fit simulated subjects, set their draws beside the truth, and account for fits that fail."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import betaincinv

from bayesrc.arrays import Floats
from bayesrc.engine.binding import BoundModel, bind
from bayesrc.errors import InputError, ResultWarning, warn
from bayesrc.fitting.fit import fit
from bayesrc.fitting.log_likelihood import log_likelihood, points
from bayesrc.modeling import Model
from bayesrc.parallel import Workers
from bayesrc.results import flattened, name_problems
from bayesrc.validation.study import Study

SHARE_PROB = 0.95
_SAMPLE = "chain", "draw"


@dataclass(frozen=True)
class Refit:
    """A simulated study's fit.

    Attributes
    ----------
    truths
        Laid out as one draw of the posterior, for the parameters that have a true value.
    names
        Those of their values that are fitted, as in "beta[3]".
    """

    study: Study
    bound: BoundModel
    result: xr.DataTree
    truths: xr.Dataset
    names: list[str]

    @classmethod
    def of(cls, model: Model, study: Study, **options: Any) -> "Refit":
        """`options` go to `fit`."""
        with accounted_for():
            result = fit(model, study.trials, **options)
        bound, posterior = bind(model, study.trials), result["posterior"].to_dataset()
        truths = xr.Dataset()
        for name, truth in study.truths.items():
            if name in posterior and set(truth.dims) <= set(posterior[name].dims):
                like = posterior[name].isel(chain=0, draw=0, drop=True)
                truths[name] = truth.reindex_like(like).broadcast_like(like)
        fixed = {slot.name for slot in bound.slots if slot.fixed is not None}
        names = [name for name in flattened(truths, ("subject",)) if name not in fixed]
        if not names:
            raise InputError(f"{model!r} fits no parameter that the simulating model has.")
        return cls(study, bound, result, truths, names)

    @property
    def truth(self) -> Floats:
        """Shape (subject, name)."""
        return self._stacked(self.truths, ("subject",))

    @property
    def draws(self) -> Floats:
        """Shape (draw, subject, name), chain after chain."""
        draws = self._stacked(self.result["posterior"].to_dataset(), (*_SAMPLE, "subject"))
        return draws.reshape(-1, *draws.shape[2:])

    def dataset(self, dimension: str, names: list[str], **arrays: Any) -> xr.Dataset:
        """Arrays of shape (subject, name) by replicate, with each one's `problem`."""
        problem = self.study.problems(self.result["diagnostics"]["problem"])
        variables = {name: (("replicate", dimension), array) for name, array in arrays.items()}
        return xr.Dataset(
            variables | {"problem": ("replicate", problem)},
            {"replicate": self.study.trials.subjects, dimension: pd.Index(names, dtype=object)},
        )

    def _stacked(self, values: xr.Dataset, kept: tuple[str, ...]) -> Floats:
        arrays = flattened(values[list(self.truths)], kept)
        return np.stack([arrays[name] for name in self.names], axis=-1)


def subject_logliks(bound: BoundModel, values: Floats, workers: Workers, progress: bool) -> Floats:
    """From shape (draw, subject, slot) to (draw, subject), with NaN where nothing was answered."""
    point = points(bound.trials, "subject", len(values))
    found = log_likelihood(bound, values[None], point, workers, progress).choices.to_numpy()[0]
    logliks = np.full(values.shape[:2], np.nan)
    logliks[:, bound.trials.n_answered > 0] = found
    return logliks


def joined(batches: list[xr.Dataset], dimension: str) -> xr.Dataset:
    """One after the other. A batch may lack a rare level."""
    names = pd.unique(np.concatenate([batch[dimension].to_numpy() for batch in batches]))
    return xr.concat([batch.reindex({dimension: names}) for batch in batches], "replicate")


@contextmanager
def accounted_for() -> Iterator[None]:
    """Hold back the warnings of many fits, whose problems the result itself reports."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ResultWarning)
        yield


def failures(problem: pd.Series, included: pd.Series, noun: str = "replicate") -> str:
    """Sentences that count and name what was left out, and what was kept though in doubt."""
    problem = problem.mask(~included & (problem == ""), "the result is not finite")

    def named(which: Any) -> str:
        labels = {"subject": problem.index.to_numpy()}
        of = xr.DataArray(np.where(which, problem, "").astype(object), labels, "subject")
        return name_problems(of).replace("subject", noun, 1)

    left_out, kept = named(~included), named(included)
    sentences = left_out and f"Left out {left_out}.", kept and f"Kept, though in doubt, {kept}."
    return " ".join(filter(None, sentences))


def report_failures(what: str, result: xr.Dataset, sentences: str) -> xr.Dataset:
    """Record them and warn of them. A result with nothing in it is an error."""
    if not result.included.any():
        raise InputError(f"{what} has no fit to go on. {sentences}")
    if sentences:
        warn(f"{what}: {sentences}")
    return result.assign_attrs(failures=sentences, n_failed=int((~result.included).sum()))


def shares(name: str, hits: xr.DataArray, count: xr.DataArray) -> dict[str, xr.DataArray]:
    """A share of the replicates, and Clopper and Pearson's interval for its Monte Carlo error."""
    count, tail = count.where(count > 0), (1 - SHARE_PROB) / 2
    lower = xr.apply_ufunc(betaincinv, hits.clip(1), count - hits + 1, tail).where(hits > 0, 0)
    upper = xr.apply_ufunc(betaincinv, hits + 1, (count - hits).clip(1), 1 - tail)
    found = {
        name: hits / count,
        f"{name}_lower": lower,
        f"{name}_upper": upper.where(hits < count, 1),
    }
    return {key: values.where(count > 0) for key, values in found.items()}
