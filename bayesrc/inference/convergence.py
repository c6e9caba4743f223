"""The sampler's settings, and the checks that its draws must pass."""

from dataclasses import dataclass, replace

import numpy as np

from bayesrc.errors import require_count, require_probability

LARGEST_R_HAT = 1.01
LEAST_ESS = 400
STATS = {"diverging": np.bool_, "energy": np.float64, "n_steps": np.int16}


@dataclass(frozen=True)
class Sampling:
    """The sampler's settings. It runs `thinning` times as long, and keeps `draws` of them."""

    draws: int = 1000
    tune: int = 400
    chains: int = 4
    target_accept: float = 0.8
    thinning: int = 1
    reruns: int = 2

    def __post_init__(self) -> None:
        for name, least in ("draws", 4), ("tune", 20), ("chains", 2):
            require_count(name, getattr(self, name), least)
        require_probability("target_accept", self.target_accept)

    def attempts(self) -> list["Sampling"]:
        """These settings, then ever more careful ones, to be tried until the checks pass."""
        return [
            replace(self, target_accept=max(least, self.target_accept), thinning=thinning)
            for least, thinning in ((0.0, 1), (0.95, 2), (0.99, 5))[: 1 + self.reruns]
        ]


def faults(r_hat: float, ess_bulk: float, divergences: int = 0) -> str:
    """The checks that fail, or an empty string."""
    checks = {
        f"R-hat {r_hat:.3f}": not r_hat <= LARGEST_R_HAT,
        f"bulk ESS {ess_bulk:.0f}": not ess_bulk >= LEAST_ESS,
        f"{divergences} divergent": divergences > 0,
    }
    return ", ".join(fault for fault, found in checks.items() if found)
