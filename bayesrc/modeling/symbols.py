"""The values that a model's methods compute with, and the functions that apply to them."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt


def _lift(function: Callable[..., Any], *, reflected: bool = False) -> Callable[..., Any]:
    def on_symbols(*arguments: Any) -> "Symbol":
        operands = [expression_of(argument) for argument in arguments]
        return Symbol(function(*(reversed(operands) if reflected else operands)))

    return on_symbols


def _test(function: Callable[..., Any]) -> Callable[..., Any]:
    """Truth as 1 or 0, so that it mixes with arithmetic."""
    return _lift(lambda *operands: function(*operands).astype("float64"))


class Symbol:
    """A number not known until the model runs.

    It wraps a PyTensor scalar, for which `==` would test identity and quietly be False.
    """

    def __init__(self, expression: Any, logarithm: "Symbol | None" = None) -> None:
        self.expression, self.logarithm = expression, logarithm

    def __bool__(self) -> bool:
        raise TypeError("a value that changes from trial to trial cannot be true or false")

    def __repr__(self) -> str:
        return "a symbol"

    # NumPy's scalars then defer to the reflected operators below.
    __array_ufunc__ = None
    __add__, __radd__ = _lift(pt.add), _lift(pt.add, reflected=True)
    __sub__, __rsub__ = _lift(pt.sub), _lift(pt.sub, reflected=True)
    __mul__, __rmul__ = _lift(pt.mul), _lift(pt.mul, reflected=True)
    __truediv__, __rtruediv__ = _lift(pt.true_div), _lift(pt.true_div, reflected=True)
    __pow__, __rpow__ = _lift(pt.pow), _lift(pt.pow, reflected=True)
    __neg__, __abs__ = _lift(operator.neg), _lift(operator.abs)
    __lt__, __le__, __gt__, __ge__ = map(_test, (pt.lt, pt.le, pt.gt, pt.ge))
    __eq__, __ne__ = _test(pt.eq), _test(pt.neq)
    __and__ = __rand__ = _test(lambda a, b: pt.neq(a, 0) & pt.neq(b, 0))
    __or__ = __ror__ = _test(lambda a, b: pt.neq(a, 0) | pt.neq(b, 0))
    __invert__ = _test(lambda a: pt.eq(a, 0))


def expression_of(value: Any) -> Any:
    """The PyTensor variable for a symbol or a plain number."""
    return value.expression if isinstance(value, Symbol) else pt.as_tensor(np.asarray(value, float))


def dot(left: Sequence[Any], right: Sequence[Any]) -> Any:
    """The sum of products of two values that have one entry for each lag."""
    if len(left) != len(right):
        raise TypeError(f"dot needs equal numbers of lags, not {len(left)} and {len(right)}.")
    return sum(a * b for a, b in zip(left, right, strict=True))


def log(value: Any) -> Any:
    """The natural logarithm. That of a softmax never underflows."""
    known = getattr(value, "logarithm", None)
    return Symbol(pt.log(expression_of(value))) if known is None else known


exp, sqrt, sigmoid = _lift(pt.exp), _lift(pt.sqrt), _lift(pt.sigmoid)
tanh = _lift(pt.tanh)
maximum, minimum, where = _lift(pt.maximum), _lift(pt.minimum), _lift(pt.switch)
