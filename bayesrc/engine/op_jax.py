"""The likelihood on PyTensor's JAX backend, which calls back into the numba kernel."""

from typing import Any

import jax
import numpy as np
from pytensor.link.jax.dispatch import jax_funcify

from bayesrc.engine.codegen import compiled
from bayesrc.engine.likelihood import study_loglik
from bayesrc.engine.op import LogLikelihood


@jax_funcify.register(LogLikelihood)
def _funcify(op: LogLikelihood, **kwargs: Any) -> Any:
    address = compiled(op.source).address

    def on_host(slots: Any, *tapes: Any) -> Any:
        # Copies, since JAX's arrays are read-only and numba would compile for that type too.
        return study_loglik(address, *map(np.array, tapes), np.array(slots))

    @jax.custom_jvp
    def log_likelihood(slots: Any, *tapes: Any) -> Any:
        shapes = [jax.ShapeDtypeStruct(at, slots.dtype) for at in (slots.shape[:1], slots.shape)]
        return jax.pure_callback(on_host, tuple(shapes), slots, *tapes, vmap_method="sequential")

    @log_likelihood.defjvp
    def _(primals: Any, tangents: Any) -> Any:
        totals, gradient = log_likelihood(*primals)
        # There are no second derivatives.
        slope = (gradient * tangents[0]).sum(axis=1)
        return (totals, gradient), (slope, jax.numpy.full_like(gradient, np.nan))

    return log_likelihood
