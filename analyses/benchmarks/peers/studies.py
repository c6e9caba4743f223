"""A model with its data and priors, stated once for bayesrc and for every peer.

Peers work in standard units: a parameter's log, logit or own scale, less its prior's mean, over
its prior's SD. A hierarchy's point is the means, the log spreads, and then a row of subjects for
each slot. A row holds their values if that slot is centred, and else their z-scores.
"""

from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Literal

import numpy as np
import xarray as xr
from scipy import special, stats

import bayesrc as brc
from peers import layout


@dataclass(frozen=True)
class Parameter:
    """A normal prior on some scale. With a dimension, it has a slot for each of the labels."""

    name: str
    scale: Literal["log", "logit", "own"]
    mean: float
    sd: float
    dimension: str | None = None
    labels: tuple[Any, ...] = (None,)

    def natural(self, standard: Any, xp: ModuleType = np) -> Any:
        value = self.mean + self.sd * standard
        if self.scale == "logit":
            return 1 / (1 + xp.exp(-value))
        return xp.exp(value) if self.scale == "log" else value

    def standard(self, natural: np.ndarray) -> np.ndarray:
        link = {"log": np.log, "logit": special.logit, "own": np.asarray}[self.scale]
        return (link(natural) - self.mean) / self.sd


@dataclass(frozen=True)
class Study:
    """`model` is a class in bayesrc.models, and `likelihood` is the peers' name for it."""

    model: str
    likelihood: Literal["delta_rule", "regression", "actor_critic"]
    trials: brc.Trials
    lanes: layout.Lanes
    parameters: tuple[Parameter, ...]
    fixed: dict[str, float] = field(default_factory=dict)

    @property
    def n_slots(self) -> int:
        return sum(len(parameter.labels) for parameter in self.parameters)

    @property
    def n_subjects(self) -> int:
        return len(self.trials.subjects)

    def natural(self, standard: Any, xp: ModuleType = np) -> dict[str, Any]:
        """Parameters by name, from an array with slots in its first axis."""
        values, start = {}, 0
        for parameter in self.parameters:
            stop = start + len(parameter.labels)
            rows = standard[start:stop] if parameter.dimension else standard[start]
            values[parameter.name], start = parameter.natural(rows, xp), stop
        return values

    def our_model(self) -> Any:
        from bayesrc import models

        conditions = {
            parameter.name: brc.By(parameter.dimension)
            for parameter in self.parameters
            if parameter.dimension not in (None, "lag")
        }
        return getattr(models, self.model)(**conditions)

    def our_loglik(self, standard: np.ndarray) -> np.ndarray:
        """bayesrc's log-likelihood of each subject, at values by (slot, subject)."""
        values, labelled = self.natural(standard), {}
        for parameter in self.parameters:
            coords = {parameter.dimension: list(parameter.labels)} if parameter.dimension else {}
            coords["subject"] = self.trials.subjects.to_numpy()
            labelled[parameter.name] = xr.DataArray(values[parameter.name], coords, list(coords))
        return brc.loglik(self.our_model(), self.trials, labelled).to_numpy()


@dataclass(frozen=True)
class Posterior:
    """A hierarchy if it says which slots are centred, and else a posterior for each subject."""

    study: Study
    centred: np.ndarray | None = None

    @property
    def pooled(self) -> bool:
        return self.centred is not None

    @property
    def size(self) -> int:
        return self.study.n_slots * (self.study.n_subjects + 2 if self.pooled else 1)

    def parts(self) -> list[layout.Lanes]:
        """The data of each density that is to be sampled."""
        return [self.study.lanes] if self.pooled else self.study.lanes.by_subject()

    def start(self, seed: int) -> np.ndarray:
        """Near the priors' centres, which saves warm-up over a sampler's own wide starts."""
        point = np.random.default_rng(seed).normal(0, 0.1, self.size)
        if self.pooled:
            point[self.study.n_slots : 2 * self.study.n_slots] -= 0.5
        return point

    def unpack(self, point: Any, xp: ModuleType = np) -> tuple[Any, Any, Any]:
        """A hierarchy's means and spreads as columns, and subjects' values by (slot, subject)."""
        n = self.study.n_slots
        mean, spread = point[:n, None], xp.exp(point[n : 2 * n, None])
        rows = point[2 * n :].reshape((n, self.study.n_subjects))
        return mean, spread, xp.where(self.centred[:, None], rows, mean + spread * rows)

    def quantities(self, point: np.ndarray) -> np.ndarray:
        """What is compared between the sides, whichever slots are centred."""
        return np.concatenate(self.unpack(point), axis=None) if self.pooled else point

    def log_prior(self, point: np.ndarray) -> float:
        """By SciPy, to check the peers' own statements of it."""
        if not self.pooled:
            return stats.norm.logpdf(point).sum()
        mean, spread, values = self.unpack(point)
        subjects = stats.norm.logpdf(values, mean, spread) + ~self.centred[:, None] * np.log(spread)
        group = stats.norm.logpdf(mean) + stats.halfnorm.logpdf(spread) + np.log(spread)
        return group.sum() + subjects.sum()

    def our_log_density(self, point: np.ndarray) -> float:
        """That of the first part, with bayesrc's likelihood."""
        if self.pooled:
            return self.log_prior(point) + self.study.our_loglik(self.unpack(point)[2]).sum()
        everyone = np.repeat(point[:, None], self.study.n_subjects, axis=1)
        return self.log_prior(point) + self.study.our_loglik(everyone)[0]


# The priors below are bayesrc's defaults, as the manual states them.
_TAU = Parameter("tau", "own", 0.5, 1)


def delta_rule(trials: brc.Trials, beta_by: str | None = None) -> Study:
    low, high = trials.task.reward_range
    levels = (beta_by, tuple(trials.levels(beta_by)[1])) if beta_by else ()
    parameters = (
        Parameter("beta", "log", 1 - np.log(high - low), 1, *levels),
        Parameter("learning_rate", "logit", 0, 1.5),
        _TAU,
    )
    fixed = {"initial_value": 0.0}
    if trials.task.graded:
        start = Parameter("initial_value", "own", (low + high) / 2, (high - low) / 2)
        parameters, fixed = (*parameters, start), {}
    lanes = layout.visits(trials, beta_by)
    return Study("DeltaRule", "delta_rule", trials, lanes, parameters, fixed)


def known_values(trials: brc.Trials, merged: bool = False) -> Study:
    parameters = Parameter("beta", "log", 1, 1), _TAU
    lanes = layout.known_values(trials, merged)
    return Study("KnownValues", "regression", trials, lanes, parameters)


def lagged_regression(trials: brc.Trials) -> Study:
    lags = tuple(range(1, layout.LAGS + 1))
    weights = tuple(
        Parameter(name, "own", 0, 2, "lag", lags) for name in ("reward_weight", "choice_weight")
    )
    return Study("LaggedRegression", "regression", trials, layout.lagged(trials), weights)


def actor_critic(trials: brc.Trials) -> Study:
    parameters = (
        Parameter("beta", "log", 0.5, 0.5),
        Parameter("actor_rate", "logit", -1.5, 1),
        Parameter("critic_rate", "logit", 0, 1.5),
        Parameter("marginal_rate", "logit", -3, 1.5),
    )
    return Study("ActorCritic", "actor_critic", trials, layout.blocks(trials), parameters)
