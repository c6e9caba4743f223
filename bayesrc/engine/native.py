"""Calls and bit casts that numba has no syntax for.

Calling by address is what lets a kernel be compiled and cached once, then serve every model.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at an address, which returns an int64.

    Arrays go as pointers, and integers as int64.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        passed = []
        for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[1]), strict=True):
            if isinstance(kind, types.Array):
                value = context.make_array(kind)(context, builder, value).data
            elif isinstance(kind, types.Integer):
                value = context.cast(builder, value, kind, types.int64)
            passed.append(value)
        function = ir.FunctionType(ir.IntType(64), [value.type for value in passed])
        return builder.call(builder.inttoptr(values[0], function.as_pointer()), passed)

    return types.int64(types.int64, arguments), generate


@intrinsic
def pointer(typing: Any, address: Any) -> Any:
    """An integer address as a void pointer, for `numba.carray`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), generate


@intrinsic
def onwards(typing: Any, array: Any, start: Any) -> Any:
    """`array[start:]` as a bare pointer, which is indexed without checks or reference counts.

    The array must outlive the pointer. An argument of the calling function always does. A pointer
    serves as the array too.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = values[0]
        if isinstance(array, types.Array):
            data = context.make_array(array)(context, builder, data).data
        return builder.gep(data, [values[1]])

    return types.CPointer(array.dtype)(array, types.int64), generate


@intrinsic(prefer_literal=True)
def stack(typing: Any, size: Any) -> Any:
    """A pointer to room for a fixed number of floats, which lasts until the caller returns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        room = cgutils.alloca_once(builder, ir.ArrayType(ir.DoubleType(), size.literal_value))
        return builder.bitcast(room, ir.DoubleType().as_pointer())

    return types.CPointer(types.float64)(size), generate


@intrinsic(prefer_literal=True)
def symbol_address(typing: Any, name: Any) -> Any:
    """The address of a function registered with LLVM. Unlike a number, a name can be cached."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [])
        function = cgutils.get_or_insert_function(builder.module, kind, name.literal_value)
        return builder.ptrtoint(function, ir.IntType(64))

    return types.int64(name), generate


@intrinsic
def bits_of(typing: Any, number: Any) -> Any:
    """A float64's bits as an int64."""
    return types.int64(types.float64), _reinterpret


@intrinsic
def from_bits(typing: Any, bits: Any) -> Any:
    """The float64 with these bits."""
    return types.float64(types.int64), _reinterpret


def _reinterpret(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(values[0], context.get_value_type(signature.return_type))
