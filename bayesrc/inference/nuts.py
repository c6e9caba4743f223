"""Sample one subject's posterior with nutpie's NUTS."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np
import nutpie
from arviz_stats.base import array_stats
from numba import types
from nutpie.compile_pymc import CompiledPyMCModel

from bayesrc.arrays import Floats
from bayesrc.inference.density import Density
from bayesrc.inference.optimise import find_modes
from bayesrc.inference.proposal import MODES_WITHIN, Mixture, adapt

LARGEST_R_HAT = 1.01
LEAST_ESS = 400
# (least target acceptance, times the warm-up and draws), tried in turn until the checks pass.
_ATTEMPTS = ((0.0, 1), (0.95, 2), (0.99, 5))
_JUMPS = 15
STATS = {"diverging": np.bool_, "energy": np.float32, "n_steps": np.int16}


@dataclass(frozen=True)
class Sampling:
    """The sampler's settings."""

    draws: int
    tune: int
    chains: int
    target_accept: float


@dataclass(frozen=True)
class Chains:
    """Draws of x with shape (chain, draw, free), and their worst diagnostics."""

    x: Floats
    stats: dict[str, Any]
    r_hat: float
    ess_bulk: float
    divergences: int
    target_accept: float
    thinning: int
    modes: int

    @property
    def problem(self) -> str:
        """Why these draws should not be trusted, or an empty string."""
        faults = {
            f"R-hat {self.r_hat:.3f}": not self.r_hat <= LARGEST_R_HAT,
            f"bulk ESS {self.ess_bulk:.0f}": not self.ess_bulk >= LEAST_ESS,
            f"{self.divergences} divergent": self.divergences > 0,
        }
        return ", ".join(fault for fault, found in faults.items() if found)


def sample(density: Density, rng: np.random.Generator, settings: Sampling) -> Chains:
    """Run NUTS, and run it again for longer, thinned to the same size, if a check fails."""
    modes = find_modes(density, rng, within=MODES_WITHIN)
    proposal = adapt(density, modes, rng)[0] if len(modes) > 1 else None
    for least_accept, thinning in _ATTEMPTS:
        target_accept = max(least_accept, settings.target_accept)
        x, stats, divergences = _run(density, rng, settings, target_accept, thinning)
        if proposal is not None:
            x = _jump(x, density, proposal, rng)
        with np.errstate(all="ignore"):
            r_hat = array_stats.rhat(x, chain_axis=0, draw_axis=1).max()
            ess = array_stats.ess(x, chain_axis=0, draw_axis=1, method="bulk").min()
        chains = Chains(x, stats, r_hat, ess, divergences, target_accept, thinning, len(modes))
        if not chains.problem:
            break
    return chains


def _jump(x: Floats, density: Density, proposal: Mixture, rng: np.random.Generator) -> Floats:
    """Follow each draw with Metropolis steps that can cross between modes, as NUTS cannot."""
    current = x.reshape(-1, density.size).copy()
    weight = density(current) - proposal.assess(current)[0]
    for _ in range(_JUMPS):
        proposed = rng.permutation(proposal.draw(len(current), rng))
        new_weight = density(proposed) - proposal.assess(proposed)[0]
        accepted = -rng.standard_exponential(len(current)) < new_weight - weight
        current[accepted], weight[accepted] = proposed[accepted], new_weight[accepted]
    return current.reshape(x.shape)


def _run(
    density: Density,
    rng: np.random.Generator,
    settings: Sampling,
    target_accept: float,
    thinning: int,
) -> tuple[Floats, dict[str, Any], int]:
    """The thinned draws and their statistics, and the divergences before thinning."""
    # Not blocking, because a blocking run would swallow Ctrl-C and return what it had.
    run = nutpie.sample(
        _for_nutpie(density),
        draws=settings.draws * thinning,
        tune=settings.tune * thinning,
        chains=settings.chains,
        cores=1,
        seed=int(rng.integers(2**63)),
        target_accept=target_accept,
        progress_bar=False,
        return_raw_trace=True,
        blocking=False,
    )
    draws, stats = run.wait().get_arrow_trace()

    def after_tuning(tables: Any, name: str) -> Any:
        columns = [table.column(name) for table in tables]
        return np.stack([column.to_numpy()[settings.tune * thinning :] for column in columns])

    x = np.stack([after_tuning(draws, f"x{i}") for i in range(density.size)], axis=-1)[
        :, ::thinning
    ]
    kept = {name: after_tuning(stats, name) for name in STATS}
    divergences = int(kept["diverging"].sum())
    kept = {name: kept[name][:, ::thinning].astype(kind) for name, kind in STATS.items()}
    return x, kept, divergences


def _for_nutpie(density: Density) -> Any:
    """Hand nutpie our cached C function. Its own route would compile one in every process."""
    names = [f"x{i}" for i in range(density.size)]
    return CompiledPyMCModel(
        compiled_logp_func=density,
        compiled_expand_func=_copy_point(),
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-1, 1, density.size),
        user_data=density.context,
        n_expanded=density.size,
        shape_info=(names, None, [()] * density.size),
        _n_dim=density.size,
        _shapes=dict.fromkeys(names, ()),
        _coords={},
        dims={},
        shared_data={},
        shared_var_keys={},
        logp_func=None,
        expand_func=None,
    )


@cache
def _copy_point() -> Any:
    floats = types.CPointer(types.float64)
    signature = types.int64(types.int64, types.int64, floats, floats, types.voidptr)
    return numba.cfunc(signature, cache=True)(_copy)


def _copy(size: int, n_out: int, x: Any, out: Any, context: Any) -> int:
    for i in range(size):
        out[i] = x[i]
    return 0
