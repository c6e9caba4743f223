"""Write a model's steps, and their derivatives from PyTensor, as one small numba function.

This is the only code compiled for each model. Everything around it is compiled once.
"""

import hashlib
import inspect
import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from numba import types
from pytensor.graph.replace import clone_replace
from pytensor.link.numba.cache import compile_numba_function_src

from bayesrc.engine import vector_math
from bayesrc.engine.native import onwards, stack
from bayesrc.engine.printing import BACKWARD, FORWARD, PARTIAL, has_branches, indent, printed
from bayesrc.engine.tracing import merged

_FLOATS, _INTS = types.CPointer(types.float64), types.CPointer(types.int32)
_HEADER = "def run_steps(mode, runs, n_runs, code, value, adjoint):"
_RUN = "step, first, count, at = runs[r], runs[r + 1], runs[r + 2], runs[r + 3]"
_NAMES = {"np": np, "math": math, "onwards": onwards, "stack": stack}
_NAMES |= {"lane_exp": vector_math.any_exp, "lane_log": vector_math.any_log}
_SIGNATURE = types.int64(types.int64, _INTS, types.int64, _INTS, _FLOATS, _FLOATS)


@dataclass(frozen=True)
class Step:
    """A scalar function of `inputs`.

    `parameters` are the positions of the inputs that are parameters, and `fitted` those of all
    that a parameter can influence.
    """

    inputs: list[Any]
    result: Any
    parameters: list[int]
    fitted: list[int]


def steps_source(loops: list[dict[int, str]]) -> str:
    """Code that applies some runs of steps, in any of the three modes.

    A run is (step, first, count, at). Its node n has its operands listed in `code` from `at`, and
    its value goes to `value[first + n]`.
    """
    modes = []
    for mode in FORWARD, BACKWARD, PARTIAL:
        cases = [f"if step == {i}:\n{indent(of[mode])}" for i, of in enumerate(loops) if mode in of]
        runs = "4 * n_runs - 4, -1, -4" if mode == BACKWARD else "0, 4 * n_runs, 4"
        body = indent(f"{_RUN}\n{'\nel'.join(cases)}")
        modes.append(f"if mode == {mode}:\n{indent(f'for r in range({runs}):\n{body}')}")
    return f"{_HEADER}\n{indent('\n'.join([*modes, 'return 0']))}\n"


@cache
def compiled(source: str) -> Any:
    """The source as a C function, cached on disk beside PyTensor's own."""
    key = hashlib.sha256(
        f"{source}{_SIGNATURE}{inspect.getsource(vector_math)}".encode()
    ).hexdigest()
    function = compile_numba_function_src(
        source, "run_steps", _NAMES | {"__name__": __name__}, cache_key=key
    )
    cached = pytensor.config.numba__cache
    return numba.cfunc(_SIGNATURE, cache=cached, error_model="numpy", fastmath={"contract"})(
        function
    )


def step_loops(step: Step) -> dict[int, str]:
    """The code that applies a step to a run, for each mode."""
    inputs = [pt.scalar(dtype=variable.dtype) for variable in step.inputs]
    result = clone_replace(step.result, dict(zip(step.inputs, inputs, strict=True)))
    names = {variable: f"x{position}" for position, variable in enumerate(inputs)}
    # The nodes of a run share their parameters, which therefore stay in registers.
    before, loads = [], []
    for k in range(len(inputs)):
        if k in step.parameters:
            before.append(f"i{k} = code[at + {k}]\nx{k} = value[i{k}]\nsum{k} = 0.0")
        else:
            loads.append(f"i{k} = code[at + n * {len(inputs)} + {k}]\nx{k} = value[i{k}]")

    def loop(order: str, body: list[str], after: list[str]) -> str:
        nodes = indent("\n".join([*loads, *body]))
        return "\n".join([*before, f"for n in range({order}):", nodes, *after])

    loops = {}
    for mode in FORWARD, PARTIAL:
        body: list[str] = []
        body.append(f"value[first + n] = {printed(result, dict(names), body, mode)}")
        loops[mode] = loop("count", body, [])
    if step.fitted:
        names[seed := pt.dscalar()] = "seed"
        fitted = [inputs[k] for k in step.fitted]
        slopes = pytensor.grad(
            None, fitted, known_grads={result: seed}, disconnected_inputs="ignore"
        )
        result, *slopes = merged([result, *slopes])
        names.setdefault(result, "value[first + n]")
        care = BACKWARD if has_branches([result]) else FORWARD
        body = ["seed = adjoint[first + n]"]
        for k, slope in zip(step.fitted, slopes, strict=True):
            target = f"sum{k}" if k in step.parameters else f"adjoint[i{k}]"
            body.append(f"{target} += {printed(slope, names, body, care)}")
        sums = [f"adjoint[i{k}] += sum{k}" for k in step.parameters]
        # A node may read an earlier one of its own run.
        loops[BACKWARD] = loop("count - 1, -1, -1", body, sums)
    return loops
