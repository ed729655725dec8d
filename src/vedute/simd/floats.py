"""Operations on float32 `Lanes` that searches need: sums, minima, and a float's bits."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from vedute.simd.lanes import Lanes, call, shuffle


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, added half to half so that it rounds alike on every CPU."""

    def emit(_: Any, builder: ir.IRBuilder, __: Any, values: Any) -> ir.Value:
        sums = values[0]
        while (half := sums.type.count // 2) > 0:
            sums = builder.fadd(*(shuffle(builder, sums, sums, list(range(at, at + half))) for at in (0, half)))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(lanes), emit


@intrinsic
def as_bits(_: Any, lanes: Any) -> Any:
    """Each float's bits as an int32. Floats that are not negative keep their order."""
    words = Lanes(types.int32, lanes.count)
    return words(lanes), lambda _, builder, __, values: builder.bitcast(values[0], words.machine)


@intrinsic
def smallest(_: Any, words: Any) -> Any:
    """The least of some int32 lanes."""

    def emit(_: Any, builder: ir.IRBuilder, __: Any, values: Any) -> ir.Value:
        return call(builder, f"llvm.vector.reduce.smin.{words.suffix}", ir.IntType(32), values[0])

    return types.int32(words), emit


@intrinsic
def to_bytes(_: Any, lanes: Any) -> Any:
    """Floats in 0..255, rounded down to bytes."""
    result, words = Lanes(types.uint8, lanes.count), Lanes(types.int32, lanes.count)

    def emit(_: Any, builder: ir.IRBuilder, __: Any, values: Any) -> ir.Value:
        return builder.trunc(builder.fptosi(values[0], words.machine), result.machine)

    return result(lanes), emit
