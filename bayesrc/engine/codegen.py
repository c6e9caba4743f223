"""Write a model's steps, and their derivatives from PyTensor, as one small numba function.

This is the only code compiled for each model. Everything around it is compiled once.
"""

import hashlib
import math
import textwrap
from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from numba import types
from pytensor.graph.basic import Constant
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors
from pytensor.link.numba.cache import compile_numba_function_src

from bayesrc.engine.tracing import merged
from bayesrc.errors import ModelError

# In PARTIAL mode a NaN stands for an unknown value, and the result is NaN if it depends on one.
FORWARD, BACKWARD, PARTIAL = range(3)

_FLOATS, _INTS = types.CPointer(types.float64), types.CPointer(types.int32)
_HEADER = "def run_steps(mode, runs, n_runs, code, value, adjoint):"
_RUN = "step, first, count, at = runs[r], runs[r + 1], runs[r + 2], runs[r + 3]"
_COSTLY = {"Exp", "Log", "Pow", "Sigmoid", "Sqrt", "Tanh", "Reciprocal"}
_SIGNATURE = types.int64(types.int64, _INTS, types.int64, _INTS, _FLOATS, _FLOATS)

_OPERATORS = {"Add": "+", "Mul": "*", "Sub": "-", "TrueDiv": "/"}
_FORMS = {
    "Switch": "({1} if {0} else {2})",
    "Second": "{1}",
    "Reciprocal": "1.0 / {0}",
    "Identity": "{0}",
    "Clip": "min(max({0}, {1}), {2})",
    "Sigmoid": "1.0 / (1.0 + np.exp(-{0}))",
    "Softplus": "np.logaddexp(0.0, {0})",
    "AND": "1.0 * ({0} != 0 and {1} != 0)",
    "OR": "1.0 * ({0} != 0 or {1} != 0)",
    "Invert": "1.0 * ({0} == 0)",
}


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


def steps_source(steps: list[Step], model_name: str) -> str:
    """Code that applies some runs of steps, in any of the three modes.

    A run is (step, first, count, at). Its node n has its operands listed in `code` from `at`, and
    its value goes to `value[first + n]`.
    """
    try:
        loops = [_loops(step) for step in steps]
    except NotImplementedError as error:
        raise ModelError(
            f"{model_name} uses {error}, which is not an elementary function of single numbers."
        ) from error
    modes = []
    for mode in FORWARD, BACKWARD, PARTIAL:
        cases = [
            f"if step == {i}:\n{_indent(of[mode])}" for i, of in enumerate(loops) if mode in of
        ]
        runs = "4 * n_runs - 4, -1, -4" if mode == BACKWARD else "0, 4 * n_runs, 4"
        body = _indent(f"{_RUN}\n{'\nel'.join(cases)}")
        modes.append(f"if mode == {mode}:\n{_indent(f'for r in range({runs}):\n{body}')}")
    return f"{_HEADER}\n{_indent('\n'.join([*modes, 'return 0']))}\n"


@cache
def compiled(source: str) -> Any:
    """The source as a C function, cached on disk beside PyTensor's own."""
    key = hashlib.sha256(f"{source}{_SIGNATURE}".encode()).hexdigest()
    function = compile_numba_function_src(
        source, "run_steps", {"np": np, "math": math, "__name__": __name__}, cache_key=key
    )
    cached = pytensor.config.numba__cache
    return numba.cfunc(_SIGNATURE, cache=cached, error_model="numpy")(function)


def _loops(step: Step) -> dict[int, str]:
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
        nodes = _indent("\n".join([*loads, *body]))
        return "\n".join([*before, f"for n in range({order}):", nodes, *after])

    loops = {}
    for mode in FORWARD, PARTIAL:
        body: list[str] = []
        body.append(f"value[first + n] = {_print(result, dict(names), body, mode)}")
        loops[mode] = loop("count", body, [])
    if step.fitted:
        names[seed := pt.dscalar()] = "seed"
        fitted = [inputs[k] for k in step.fitted]
        slopes = pytensor.grad(
            None, fitted, known_grads={result: seed}, disconnected_inputs="ignore"
        )
        result, *slopes = merged([result, *slopes])
        names.setdefault(result, "value[first + n]")
        # A branch not taken may be NaN, and its zero share of the gradient must stay zero.
        branches = any(_kind(variable) == "Switch" for variable in ancestors([result]))
        care = BACKWARD if branches else FORWARD
        body = ["seed = adjoint[first + n]"]
        for k, slope in zip(step.fitted, slopes, strict=True):
            target = f"sum{k}" if k in step.parameters else f"adjoint[i{k}]"
            body.append(f"{target} += {_print(slope, names, body, care)}")
        sums = [f"adjoint[i{k}] += sum{k}" for k in step.parameters]
        # A node may read an earlier one of its own run.
        loops[BACKWARD] = loop("count - 1, -1, -1", body, sums)
    return loops


def _print(variable: Any, names: dict[Any, str], lines: list[str], mode: int) -> str:
    """Append the lines that compute a variable, all in double precision, and return its name."""
    if variable in names:
        return names[variable]
    if isinstance(variable, Constant) and variable.ndim == 0:
        return f"({float(variable.data)!r})".replace("inf", "math.inf").replace("nan", "math.nan")
    operation = getattr(variable.owner and variable.owner.op, "scalar_op", None)
    if operation is None or variable.ndim:
        raise NotImplementedError(str(variable.owner.op if variable.owner else variable))
    operands = [_print(operand, names, lines, mode) for operand in variable.owner.inputs]
    kind, numpy_name = _kind(variable), getattr(operation, "nfunc_spec", ("",))[0]
    if kind in _OPERATORS:
        expression = f" {_OPERATORS[kind]} ".join(operands)
    elif kind in _FORMS:
        expression = _FORMS[kind].format(*operands)
    elif kind == "Cast":
        whole = "1.0 * ({} != 0)" if variable.dtype == "bool" else "np.trunc({})"
        expression = ("{}" if variable.dtype.startswith("float") else whole).format(*operands)
    elif isinstance(getattr(np, numpy_name, None), np.ufunc):
        expression = f"1.0 * np.{numpy_name}({', '.join(operands)})"
    else:
        raise NotImplementedError(str(operation))
    if (mode != FORWARD and kind == "Mul") or (mode == BACKWARD and kind == "TrueDiv"):
        factors = operands if kind == "Mul" else operands[:1]
        expression = f"0.0 if {' or '.join(f'{x} == 0' for x in factors)} else {expression}"
    elif mode == PARTIAL and kind not in _OPERATORS:
        deciding = operands[:1] if kind == "Switch" else operands
        expression = f"math.nan if {' or '.join(f'{x} != {x}' for x in deciding)} else {expression}"
    names[variable] = f"v{len(names)}"
    lines.append(f"{names[variable]} = {expression}")
    return names[variable]


def is_costly(variable: Any) -> bool:
    """Whether the operation that gives a variable takes much longer than arithmetic."""
    return _kind(variable) in _COSTLY


def _kind(variable: Any) -> str:
    return type(getattr(variable.owner and variable.owner.op, "scalar_op", None)).__name__


def _indent(code: str) -> str:
    return textwrap.indent(code, "    ")
