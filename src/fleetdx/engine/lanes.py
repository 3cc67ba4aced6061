"""Vectors for kernels: a fixed number of values, called lanes, on which one instruction works at once.

numba finds vector instructions only for long, plain loops, so this module gives it LLVM's vector type. LLVM
compiles that to whatever the processor has. Lanes have the operators `+`, `-`, `*` and `/`, with each other
and with numbers. `==`, `<=` and `>` give a mask: an integer with a bit for each lane, set where it holds.
Nothing here checks an index, and nothing can be called from Python.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from fleetdx.engine.compiled import CACHE_LINE, Array, compiled

LANES = 64  # the most that a mask holds
_intrinsic: Callable[[Any], Any] = intrinsic(prefer_literal=True)


class _Lanes(types.Type):
    def __init__(self, dtype: Any, size: int) -> None:
        self.dtype, self.size = dtype, size
        super().__init__(f"{size} lanes of {dtype}")


@register_model(_Lanes)
class _Vector(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        vector = ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.size)
        super().__init__(manager, lanes, vector)


@compiled
def lane_rows(rows: int, dtype: Any, size: int = LANES) -> Array:
    """Room for so many rows of lanes, which starts a cache line."""
    room = np.empty(rows * size + CACHE_LINE, dtype)
    start = -np.int64(room.ctypes.data) % CACHE_LINE // room.itemsize
    return room[start : start + rows * size].reshape(rows, size)


def _pointer(context: Any, builder: Any, signature: Any, values: Any, lanes: _Lanes) -> Any:
    array, index = signature.args[:2]
    at = zip(cgutils.unpack_tuple(builder, values[1]), index, strict=True)
    indices = [context.cast(builder, value, kind, types.intp) for value, kind in at]
    made = context.make_array(array)(context, builder, values[0])
    first = cgutils.get_item_pointer(context, builder, array, made, indices)
    return builder.bitcast(first, context.get_value_type(lanes).as_pointer())


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: _Lanes) -> Any:
    """Lanes as they are, lanes of unsigned numbers as floats, or a number in every lane."""
    if isinstance(kind, _Lanes):
        return value if kind == lanes else builder.uitofp(value, context.get_value_type(lanes))
    vector, number = context.get_value_type(lanes)(None), context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(vector, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(ir.IntType(32), lanes.size)(None))


@_intrinsic
def load(_: Any, array: Any, index: Any, size: Any) -> Any:
    """So many values along the last axis, from the tuple `index` on. `size` must be a constant."""
    lanes = _Lanes(array.dtype, size.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values, lanes), align=1)

    return lanes(array, index, size), emit


@_intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, signature, values, lanes), align=1)

    return types.void(array, index, lanes), emit


@_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring this item into the processor's cache. The index may be out of range."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first = _pointer(context, builder, signature, values, _Lanes(types.uint8, 1))
        to_read_data_soon = [ir.IntType(32)(hint) for hint in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [first.type, *(hint.type for hint in to_read_data_soon)])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), [first, *to_read_data_soon]
        )

    return types.void(array, index), emit


@_intrinsic
def full(_: Any, size: Any, number: Any) -> Any:
    lanes = _Lanes(number, size.literal_value)
    return lanes(size, number), lambda at, builder, _, values: _spread(at, builder, values[1], number, lanes)


@_intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """The lanes of `chosen` that the mask has, and elsewhere those of `other`, which may be a number."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        # Each lane tests its bit in a copy of a word of the mask. LLVM's own way costs twice as much.
        bits, lanes = chosen.dtype.bitwidth, range(chosen.size)
        words = builder.bitcast(values[0], ir.VectorType(ir.IntType(bits), LANES // bits))
        whose = ir.VectorType(ir.IntType(32), chosen.size)([lane // bits for lane in lanes])
        own = ir.VectorType(ir.IntType(bits), chosen.size)([1 << lane % bits for lane in lanes])
        flags = builder.icmp_unsigned(
            "==", builder.and_(builder.shuffle_vector(words, words, whose), own), own
        )
        return builder.select(flags, values[1], _spread(context, builder, values[2], other, chosen))

    return chosen(types.uint64, chosen, other), emit


def _extreme(order: str) -> Any:
    def typer(_: Any, lanes: Any, other: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            test = builder.fcmp_ordered if isinstance(lanes.dtype, types.Float) else builder.icmp_unsigned
            both = values[0], _spread(context, builder, values[1], other, lanes)
            return builder.select(test(order, *both), *both)

        return lanes(lanes, other), emit

    return _intrinsic(typer)


# Lane by lane, of floats or unsigned numbers. The second may be a number, and is the answer if either is NaN.
larger, smaller = _extreme(">"), _extreme("<")


@_intrinsic
def with_bits(_: Any, lanes: Any, field: Any, bits: Any) -> Any:
    """Lanes of floats, each of which has these `bits` in place of its own in the mask `field`."""
    whole = _Lanes(types.Integer.from_bitwidth(lanes.dtype.bitwidth), lanes.size)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kept = builder.not_(_spread(context, builder, values[1], field, whole))
        own = builder.and_(builder.bitcast(values[0], context.get_value_type(whole)), kept)
        changed = builder.or_(own, _spread(context, builder, values[2], bits, whole))
        return builder.bitcast(changed, values[0].type)

    return lanes(lanes, field, bits), emit


@_intrinsic
def count(_: Any, mask: Any) -> Any:
    """How many lanes a mask has."""
    return types.uint64(types.uint64), lambda _, builder, __, values: builder.ctpop(values[0])


@_intrinsic
def first(_: Any, mask: Any) -> Any:
    """The first lane of a mask that has any."""
    return types.int64(types.uint64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


@_intrinsic
def summed(_: Any, lanes: Any) -> Any:
    """The sum of lanes of floats."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        one = values[0].type.element
        name = f"llvm.vector.reduce.fadd.v{lanes.size}f{lanes.dtype.bitwidth}"
        reduce = builder.module.declare_intrinsic(name, fnty=ir.FunctionType(one, [one, values[0].type]))
        return builder.call(reduce, [one(-0.0), values[0]], fastmath=["reassoc"])

    return lanes.dtype(lanes), emit


@_intrinsic
def greatest(_: Any, lanes: Any) -> Any:
    """The greatest of lanes of floats, none of which is NaN."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        name = f"llvm.vector.reduce.fmax.v{lanes.size}f{lanes.dtype.bitwidth}"
        kind = ir.FunctionType(values[0].type.element, [values[0].type])
        return builder.call(builder.module.declare_intrinsic(name, fnty=kind), values, fastmath=["nnan"])

    return lanes.dtype(lanes), emit


def _define(symbol: Callable[..., Any], on_floats: str, on_unsigned: str = "", test: str = "") -> None:
    """`on_floats` and `on_unsigned` name LLVM's instruction. A comparison also has its `test`."""

    def typer(left: Any, right: Any) -> Any:
        return (types.uint64 if test else left) if isinstance(left, _Lanes) else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, other = signature.args
        floats = isinstance(lanes.dtype, types.Float)
        instruction = getattr(builder, on_floats if floats else on_unsigned)
        both = values[0], _spread(context, builder, values[1], other, lanes)
        if not test:
            return instruction(*both, flags=["contract"] * floats)  # with a flag, numba adds none of its own
        return builder.zext(builder.bitcast(instruction(test, *both), ir.IntType(lanes.size)), ir.IntType(64))

    type_callable(symbol)(lambda _: typer)
    lower_builtin(symbol, _Lanes, types.Any)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
_define(operator.eq, "fcmp_ordered", "icmp_unsigned", "==")
_define(operator.le, "fcmp_ordered", "icmp_unsigned", "<=")
_define(operator.gt, "fcmp_ordered", "icmp_unsigned", ">")
