"""A subject's marginal likelihood, by adaptive importance sampling."""

from dataclasses import dataclass

import numpy as np

from bayesrc.inference.density import Density
from bayesrc.inference.optimise import find_modes
from bayesrc.inference.proposal import MODES_WITHIN, adapt, normalise

TOLERANCE = 0.01
_BATCH = 2000, 100_000
_MOST_DRAWS = 1_000_000


@dataclass(frozen=True)
class Evidence:
    """In nats, with the Monte Carlo standard error. NaN if the density was nowhere finite."""

    log_evidence: float
    error: float


def log_evidence(density: Density, rng: np.random.Generator, tolerance: float) -> Evidence:
    """Draw until the standard error is below `tolerance`, or the limit on draws is reached.

    The draws that shaped the proposal are not reused, so the estimate rests on independent ones.
    """
    modes = find_modes(density, rng, within=MODES_WITHIN)
    if not modes:
        return Evidence(np.nan, np.nan)
    if density.size == 0:
        return Evidence(modes[0].height, 0.0)

    proposal, efficiency = adapt(density, modes, rng)
    log_weights = np.empty(0)
    wanted = 1.2 * (1 / efficiency - 1) / tolerance**2
    while True:
        x = proposal.draw(int(np.clip(wanted - len(log_weights), *_BATCH)), rng)
        log_weights = np.append(log_weights, density(x) - proposal.assess(x)[0])
        weights, log_total = normalise(log_weights)
        error = np.sqrt(max((weights**2).sum() - 1 / len(weights), 0))
        if not error > tolerance or len(weights) >= _MOST_DRAWS:
            return Evidence(float(log_total - np.log(len(weights))), float(error))
        wanted = 1.2 * len(weights) * (error / tolerance) ** 2
