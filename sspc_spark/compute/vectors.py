"""Short vectors for kernels, which numba lacks, and sets of up to 64 lanes as bits of an int64.

`+`, `-`, `*`, `|` and `<=` work lane by lane and round exactly as they do on scalars. A scalar
operand stands for itself in every lane. LLVM maps the vectors to whatever the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

CACHE_LINE = 64

intrinsic: Any = extending.intrinsic  # numba's stubs would have callers pass the typing context


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def aligned_empty(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An array that starts on a cache line: a vector that straddles two loads at half speed."""
    size = np.dtype(dtype).itemsize
    for extent in shape:
        size *= extent
    memory = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)


def _as(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
    if isinstance(given, Lanes):
        return value
    if not isinstance(wanted, Lanes):
        return context.cast(builder, value, given, wanted)
    blank = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    scalar = context.cast(builder, value, given, wanted.dtype)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), wanted.count)(None))


def _lanewise(emit: Callable[..., Any], *operands: Any, compares: bool = False) -> Any:
    """What an intrinsic returns: `emit` on the operands, all brought to the first vector's type."""
    common = next((given for given in operands if isinstance(given, Lanes)), operands[0])

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as(context, builder, *pair, common) for pair in pairs))

    return (Lanes(types.boolean, common.count) if compares else common)(*operands), generate


def _define(symbol: Any, emit: Callable[..., Any], compares: bool = False) -> None:
    @intrinsic
    def apply(_: Any, one: Any, other: Any) -> Any:
        return _lanewise(emit, one, other, compares=compares)

    @overload(symbol, inline="always")
    def on_lanes(one, other):  # type: ignore[no-untyped-def]  # must match the lambda
        if isinstance(one, Lanes) or isinstance(other, Lanes):
            return lambda one, other: apply(one, other)
        return None


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.or_, ir.IRBuilder.or_)
_define(operator.le, lambda builder, a, b: builder.fcmp_ordered("<=", a, b), compares=True)


@intrinsic
def larger(_: Any, one: Any, other: Any) -> Any:
    return _lanewise(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y), one, other)


@intrinsic
def smaller(_: Any, one: Any, other: Any) -> Any:
    return _lanewise(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y), one, other)


@intrinsic
def plus_square(_: Any, total: Any, value: Any) -> Any:
    """total + value², with one rounding or two as suits the processor. Never for deciding."""
    fused = ["contract"]
    return _lanewise(
        lambda b, t, v: b.fadd(t, b.fmul(v, v, flags=fused), flags=fused), total, value
    )


@intrinsic(prefer_literal=True)
def repeated(_: Any, value: Any, count: Any) -> Any:
    """`value` in each of a constant number of lanes."""
    lanes = Lanes(types.unliteral(value), count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as(context, builder, values[0], value, lanes)

    return lanes(value, count), generate


@intrinsic
def only_where(_: Any, chosen: Any, value: Any) -> Any:
    """`value` in the chosen lanes and zero in the others."""
    lanes = Lanes(value, chosen.count)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        everywhere = _as(context, builder, values[1], value, lanes)
        return builder.select(values[0], everywhere, everywhere.type(None))

    return lanes(chosen, value), generate


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: Lanes) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    given = zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    index = [context.cast(builder, *pair, types.intp) for pair in given]
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(first, context.get_value_type(lanes).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    """A constant number of consecutive items, from the one at the tuple `index`."""
    lanes = Lanes(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, lanes)
        return builder.load(address, align=1, typ=context.get_value_type(lanes))

    return lanes(array, index, count), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values, lanes), align=1)

    return types.void(array, index, lanes), generate


@intrinsic
def as_bits(_: Any, chosen: Any) -> Any:
    """The lanes in which a comparison holds."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(chosen.count)), ir.IntType(64))

    return types.int64(chosen), generate


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return _lanewise(ir.IRBuilder.ctpop, bits)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""
    return _lanewise(lambda builder, value: builder.cttz(value, cgutils.false_bit), bits)


@intrinsic
def without_lowest(_: Any, bits: Any) -> Any:
    """`bits & (bits - 1)`, which numba leaves undefined when only the sign bit is set."""
    return _lanewise(lambda b, value: b.and_(value, b.sub(value, value.type(1))), bits)
