"""What every peer's sampler offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from peers.studies import Posterior


@dataclass(frozen=True)
class Settings:
    """The lengths are bayesrc's defaults, and `programs` keeps compiled Stan models."""

    programs: Path
    cores: int = 2
    tune: int = 400
    draws: int = 1000
    chains: int = 4
    finalists: int = 2
    empty_caches: bool = True


@dataclass(frozen=True)
class Chains:
    """Points by (chain, draw, coordinate). `gradients` counts those of the kept draws."""

    points: np.ndarray
    gradients: int
    divergences: int


@dataclass(frozen=True)
class Probe:
    """The log density of the first part at a point, and the fastest form's time for a gradient."""

    log_density: float
    gradient_seconds: float
    form: int = 0


class Sampler(ABC):
    """NUTS on one core, at a target acceptance of 0.8."""

    def __init__(self, posterior: Posterior, settings: Settings) -> None:
        self.posterior, self.settings = posterior, settings
        self.study, self.parts = posterior.study, posterior.parts()

    @abstractmethod
    def probe(self, point: np.ndarray) -> Probe: ...

    @abstractmethod
    def compile(self, form: int) -> float:
        """Get ready to sample, and return the seconds that compiling took."""

    @abstractmethod
    def sample(self, part: int, seeds: list[int]) -> Chains:
        """A chain for each seed, one after another."""


class NutpieSampler(Sampler):
    @abstractmethod
    def model_of(self, part: int) -> Any:
        """A compiled model whose one variable is `point`."""

    def sample(self, part: int, seeds: list[int]) -> Chains:
        import nutpie

        trace = nutpie.sample(
            self.model_of(part),
            tune=self.settings.tune,
            draws=self.settings.draws,
            chains=len(seeds),
            seed=seeds[0],
            cores=1,
            # A subject's parameters are correlated, and this takes a fraction of the gradients.
            adaptation="low_rank",
            save_warmup=False,
            progress_bar=False,
        )
        stats, points = trace["sample_stats"], trace["posterior"]["point"].to_numpy()
        return Chains(points, int(stats["n_steps"].sum()), int(stats["diverging"].sum()))
