"""Scalar PyTensor expressions as lines of Python for numba."""

import textwrap
from typing import Any

import numpy as np
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import ancestors

# In PARTIAL mode a NaN stands for an unknown value, and the result is NaN if it depends on one.
FORWARD, BACKWARD, PARTIAL = range(3)

_COSTLY = {"Exp", "Log", "Pow", "Sigmoid", "Sqrt", "Tanh", "Reciprocal"}
_IN_LANES = {
    "Exp": "lane_exp({0})",
    "Log": "lane_log({0})",
    "Sigmoid": "1.0 / (1.0 + lane_exp(-{0}))",
}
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


def printed(
    variable: Any, names: dict[Any, str], lines: list[str], mode: int, in_lanes: bool = False
) -> str:
    """Append the lines that compute a variable, all in double precision, and return its name."""
    if variable in names:
        return names[variable]
    if isinstance(variable, Constant) and variable.ndim == 0:
        return f"({float(variable.data)!r})".replace("inf", "math.inf").replace("nan", "math.nan")
    operation = getattr(variable.owner and variable.owner.op, "scalar_op", None)
    if operation is None or variable.ndim:
        raise NotImplementedError(str(variable.owner.op if variable.owner else variable))
    operands = [printed(operand, names, lines, mode, in_lanes) for operand in variable.owner.inputs]
    kind, numpy_name = _kind(variable), getattr(operation, "nfunc_spec", ("",))[0]
    if kind in _OPERATORS:
        expression = f" {_OPERATORS[kind]} ".join(operands)
    elif in_lanes and kind in _IN_LANES:
        expression = _IN_LANES[kind].format(*operands)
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
        expression = f"0.0 if {' | '.join(f'({x} == 0)' for x in factors)} else {expression}"
    elif mode == PARTIAL and kind not in _OPERATORS:
        deciding = operands[:1] if kind == "Switch" else operands
        expression = f"math.nan if {' or '.join(f'{x} != {x}' for x in deciding)} else {expression}"
    names[variable] = f"v{len(names)}"
    lines.append(f"{names[variable]} = {expression}")
    return names[variable]


def is_costly(variable: Any) -> bool:
    """Whether the operation that gives a variable takes much longer than arithmetic."""
    return _kind(variable) in _COSTLY


def has_branches(results: list[Any]) -> bool:
    """A branch not taken may be NaN and a root infinitely steep, yet a zero slope must stay so."""
    return any(_kind(variable) in ("Switch", "Sqrt", "Pow") for variable in ancestors(results))


def _kind(variable: Any) -> str:
    return type(getattr(variable.owner and variable.owner.op, "scalar_op", None)).__name__


def indent(code: str) -> str:
    return textwrap.indent(code, "    ")
