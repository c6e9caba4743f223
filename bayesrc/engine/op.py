"""The likelihood as a differentiable PyTensor operation."""

import hashlib
from pathlib import Path
from typing import Any

import llvmlite.binding
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

from bayesrc.engine.codegen import compiled
from bayesrc.engine.likelihood import study_loglik
from bayesrc.engine.native import symbol_address


class LogLikelihood(Op):
    """From slots of shape (subject, slot) and tapes, to each subject's total and its gradient."""

    __props__ = ("source",)

    def __init__(self, source: str) -> None:
        self.source = source

    def __str__(self) -> str:
        return type(self).__name__

    def make_node(self, slots: Any, *tapes: Any) -> Any:
        slots = pt.as_tensor(slots, ndim=2).astype("float64")
        return Apply(self, [slots, *tapes], [pt.dvector(), pt.dmatrix()])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        slots, *tapes = map(np.ascontiguousarray, inputs)
        outputs[0][0], outputs[1][0] = study_loglik(compiled(self.source).address, *tapes, slots)

    def infer_shape(self, node: Any, shapes: Any) -> Any:
        return [shapes[0][:1], shapes[0]]

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[True, True], *[[False, False]] * 3]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        if isinstance(cotangents[1].type, DisconnectedType):
            slope = cotangents[0][:, None] * outputs[1]
        else:
            slope = grad_not_implemented(self, 0, inputs[0], "Only first derivatives exist.")
        return [slope, *(DisconnectedType()() for _ in inputs[1:])]


@register_funcify_default_op_cache_key(LogLikelihood)
def _funcify(op: LogLikelihood, node: Any, **kwargs: Any) -> Any:
    symbol = f"bayesrc_{hashlib.sha256(op.source.encode()).hexdigest()}"
    llvmlite.binding.add_symbol(symbol, compiled(op.source).address)

    @numba_njit
    def log_likelihood(slots: Any, code: Any, numbers: Any, starts: Any) -> Any:
        code, numbers = np.ascontiguousarray(code), np.ascontiguousarray(numbers)
        slots = np.ascontiguousarray(slots)
        return study_loglik(symbol_address(symbol), code, numbers, starts, slots)

    # PyTensor's cache does not see the kernels' source, so its version is a hash of that.
    engine = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return log_likelihood, int.from_bytes(hashlib.sha256(engine).digest()[:8])
