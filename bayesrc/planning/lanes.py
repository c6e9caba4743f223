"""A few floats that numba keeps in one vector register, with arithmetic lane by lane.

numba vectorises only long loops, and a layer of values that wide would overflow the caches.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model


class Lanes(types.Type):
    """The numba type of `count` floats."""

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes({count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.DoubleType(), kind.count))


@intrinsic
def pack(typing: Any, numbers: Any) -> Any:
    """A tuple of floats as lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _vector(builder, cgutils.unpack_tuple(builder, values[0]))

    return Lanes(len(numbers))(numbers), generate


@intrinsic
def load(typing: Any, array: Any, row: Any, like: Any) -> Any:
    """A row of a contiguous array that has a column for each lane of `like`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return like(array, types.intp, like), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, lanes: Any) -> Any:
    """Write a row of such an array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return types.void(array, types.intp, lanes), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    (array, row, lanes), count = values, signature.args[2].count
    start = context.make_array(signature.args[0])(context, builder, array).data
    first = builder.gep(start, [builder.mul(row, row.type(count))])
    return builder.bitcast(first, lanes.type.as_pointer())


def _vector(builder: Any, numbers: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(ir.DoubleType(), len(numbers)), ir.Undefined)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, ir.IntType(32)(lane))
    return vector


def _lane_by_lane(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """An operation on two sets of lanes, where either may be a number that all lanes share."""

    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        result = left if isinstance(left, Lanes) else right

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = [
                value if kind == result else _vector(builder, [value] * result.count)
                for kind, value in zip(signature.args, values, strict=True)
            ]
            return emit(builder, *operands)

        kinds = [kind if kind == result else types.float64 for kind in (left, right)]
        return result(*kinds), generate

    return operation


def _define(symbol: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    operation = _lane_by_lane(emit)

    @overload(symbol)
    def choose(left, right):  # type: ignore[no-untyped-def]  # numba matches it to the lambda's.
        if isinstance(left, Lanes) or isinstance(right, Lanes):
            return lambda left, right: operation(left, right)
        return None


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
larger = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
smaller = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
