"""nutpie's NUTS on one of our C functions."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

import numba
import numpy as np
import nutpie
import pyarrow
from numba import types
from nutpie.compile_pymc import CompiledPyMCModel

from bayesrc.arrays import Floats
from bayesrc.inference.convergence import STATS, Sampling
from bayesrc.parallel import abandoned

# Our coordinates are nearly normal, and one of nutpie's integrators is exact for that part. It
# halves the steps where there are many. With few, its steps grow to half a period, and mix badly.
_MANY_COORDINATES = 50


class Sampled(Protocol):
    """A log density at a C address, with the memory that it reads."""

    address: int
    context: Any
    size: int

    def start(self, rng: np.random.Generator) -> Floats: ...


@dataclass(frozen=True)
class Chains:
    """Thinned positions of shape (chain, draw, size), and the divergences before thinning."""

    positions: Floats
    stats: dict[str, Any]
    divergences: int


def sample(
    density: Sampled,
    rng: np.random.Generator,
    settings: Sampling,
    cores: int = 1,
    progress: bool = False,
) -> Chains:
    """One run. The number of cores does not change its draws."""
    thinning, tune = settings.thinning, settings.tune * settings.thinning
    # Not blocking, because a blocking run would swallow Ctrl-C and return what it had.
    run = nutpie.sample(
        _for_nutpie(density),
        draws=settings.draws * thinning,
        tune=tune,
        chains=settings.chains,
        cores=cores,
        seed=int(rng.integers(2**63)),
        target_accept=settings.target_accept,
        exact_normal_trajectory=density.size >= _MANY_COORDINATES,
        progress_bar=progress,
        return_raw_trace=True,
        blocking=False,
    )
    try:
        trace = _wait(run).get_arrow_trace()
    except KeyboardInterrupt:
        run.cancel()
        raise

    def after_tuning(tables: Any, name: str) -> Any:
        return [pyarrow.array(table.column(name))[tune:] for table in tables]

    positions = [
        column.flatten().to_numpy().reshape(-1, density.size)[::thinning]
        for column in after_tuning(trace[0], "x")
    ]
    stats: dict[str, Any] = {
        name: np.array([column.to_numpy(False) for column in after_tuning(trace[1], name)], kind)
        for name, kind in STATS.items()
    }
    thinned = {name: values[:, ::thinning] for name, values in stats.items()}
    return Chains(np.stack(positions), thinned, int(stats["diverging"].sum()))


def _wait(run: Any) -> Any:
    while not abandoned():
        with suppress(TimeoutError):
            return run.wait(timeout=0.2)
    raise KeyboardInterrupt


def _for_nutpie(density: Sampled) -> Any:
    """Hand nutpie our cached C function. Its own route would compile one in every process."""
    return CompiledPyMCModel(
        compiled_logp_func=density,
        compiled_expand_func=_copy_point(),
        initial_point_func=lambda seed: density.start(np.random.default_rng(seed)),
        user_data=density.context,
        n_expanded=density.size,
        shape_info=(["x"], None, [(density.size,)]),
        _n_dim=density.size,
        _shapes={"x": (density.size,)},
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
