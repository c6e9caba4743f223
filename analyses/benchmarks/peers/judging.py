"""What is recorded of each side, and whether its answers agree with bayesrc's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import stats

from peers.clock import Timed
from peers.ours import Draws, Runs

# The chance that two correct samplers are said to disagree, were Monte Carlo errors exact.
_FALSE_ALARM = 1e-3


@dataclass(frozen=True)
class Check:
    name: str
    found: float
    limit: float

    @property
    def passed(self) -> bool:
        return self.found <= self.limit


@dataclass
class Side:
    """`amount` is the work done in `seconds`: effective draws, or else the one whole job."""

    name: str
    seconds: float | None = None
    cpu_seconds: float | None = None
    amount: float | None = 1.0
    compile_seconds: float | None = None
    screening_seconds: float | None = None
    ess: float | None = None
    r_hat: float | None = None
    divergences: int | None = None
    gradients_a_draw: float | None = None
    checks: list[Check] = field(default_factory=list)
    note: str = ""
    calls: int = 1


def our_side(runs: Runs) -> Side:
    seconds, cpu = np.mean([(call.seconds, call.cpu_seconds) for call in runs.calls], axis=0)
    return Side("bayesrc", seconds, cpu, 1.0, runs.compile_seconds, calls=len(runs.calls))


def add_times(side: Side, shares: Sequence[Timed], compiling: Sequence[float]) -> None:
    """A peer is charged the mean over its cores, as if its work were perfectly balanced."""
    side.seconds = np.mean([share.seconds for share in shares])
    side.cpu_seconds = sum(share.cpu_seconds for share in shares)
    side.compile_seconds = np.mean(compiling)


def add_mixing(side: Side, runs: Sequence[Draws]) -> None:
    """ESS is the worst quantity's, as a median over separate subjects and a mean over runs."""
    from arviz_stats.base import array_stats

    worst = [_by_quantity(array_stats.ess, run, method="bulk").min(axis=1) for run in runs]
    side.ess = np.median(worst, axis=1).mean()
    side.r_hat = np.max([_by_quantity(array_stats.rhat, run).max() for run in runs])
    side.divergences = sum(run.divergences for run in runs)


def same_density(found: float, expected: float) -> Check:
    return Check("log density, relative error", abs(found / expected - 1), 1e-9)


def same_means(found: Draws, expected: Draws) -> Check:
    """The largest difference of means in Monte Carlo errors, against Bonferroni's limit."""
    from arviz_stats.base import array_stats

    errors = (_by_quantity(array_stats.mcse, draws, method="mean") for draws in (found, expected))
    difference = found.quantities.mean(axis=(1, 2)) - expected.quantities.mean(axis=(1, 2))
    z = np.abs(difference) / np.hypot(*errors)
    return Check("means, largest z", z.max(), stats.norm.isf(_FALSE_ALARM / 2 / z.size))


def _by_quantity(statistic: Callable, draws: Draws, **options: Any) -> np.ndarray:
    return statistic(draws.quantities, chain_axis=1, draw_axis=2, **options)
