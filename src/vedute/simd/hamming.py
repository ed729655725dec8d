"""The Hamming distance between 64-bit words, in every lane at once."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from vedute.simd.lanes import broadcast, call


@intrinsic
def differing_bits(_: Any, words: Any, word: Any) -> Any:
    """In how many bits each int64 lane differs from `word`."""

    def emit(_: Any, builder: ir.IRBuilder, __: Any, values: Any) -> ir.Value:
        unequal = builder.xor(values[0], broadcast(builder, values[1], words.count))
        return call(builder, f"llvm.ctpop.{words.suffix}", words.machine, unequal)

    return words(words, words.dtype), emit


@intrinsic
def any_negative(_: Any, words: Any) -> Any:
    """Whether any int64 lane is below zero. On AVX2 this takes far less than gathering a comparison's bits."""

    def emit(_: Any, builder: ir.IRBuilder, __: Any, values: Any) -> ir.Value:
        union = call(builder, f"llvm.vector.reduce.or.{words.suffix}", ir.IntType(64), values[0])
        return builder.icmp_signed("<", union, union.type(0))

    return types.boolean(words), emit
