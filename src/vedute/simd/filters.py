"""Symmetric filters on 16-bit pixels, written out tap by tap for weights that are known when compiling.

`taps` are the half of a filter, centre first, as fractions of 2**16. Zeros cost nothing.
The sum of two pixels must fit 16 bits.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from vedute.simd.dot import FORM
from vedute.simd.lanes import Lanes, element_pointer, shuffle

SPAN = 2 * FORM.lanes  # the pixels in one register

_PIXELS = Lanes(types.int16, SPAN)


def _weighted(builder: ir.IRBuilder, pixels: Sequence[ir.Value], taps: Sequence[int]) -> ir.Value:
    """Emit the filter's sum over `2 * len(taps) - 1` vectors."""
    centre, wide = len(taps) - 1, ir.VectorType(ir.IntType(32), SPAN)
    total = ir.Constant(_PIXELS.machine, [sum(map(bool, taps)) // 2] * SPAN)  # each product rounds down by a half
    for tap, weight in enumerate(taps):
        both = builder.add(pixels[centre - tap], pixels[centre + tap]) if tap else pixels[centre]
        product = builder.mul(builder.zext(both, wide), ir.Constant(wide, [weight] * SPAN))
        high = builder.trunc(builder.lshr(product, ir.Constant(wide, [16] * SPAN)), _PIXELS.machine)
        total = builder.add(total, high)
    return total


def _load(context: Any, builder: ir.IRBuilder, kind: Any, array: ir.Value, offset: ir.Value) -> ir.Value:
    return builder.load(element_pointer(context, builder, kind, array, offset, _PIXELS.machine), align=1)


def column_filter(taps: Sequence[int]) -> Any:
    """Makes `down(pixels, rows, x)`: two neighbouring rows of the result, which share nearly all their loads.

    `rows` holds the offsets of the `2 * len(taps)` rows that are read.
    """

    @intrinsic
    def down(_: Any, pixels: Any, rows: Any, x: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, typed: Any, values: Any) -> ir.Value:
            index, read = values[2].type, []
            for row in range(2 * len(taps)):
                start = builder.load(element_pointer(context, builder, rows, values[1], index(row), index))
                read.append(_load(context, builder, pixels, values[0], builder.add(start, values[2])))
            both = _weighted(builder, read, taps), _weighted(builder, read[1:], taps)
            return context.make_tuple(builder, typed.return_type, both)

        return types.UniTuple(_PIXELS, 2)(pixels, rows, types.intp), emit

    return down


def row_filter(taps: Sequence[int]) -> Any:
    """Makes `across(row, x)`. It may read up to 16 pixels beyond each end of its own."""

    @intrinsic
    def across(_: Any, row: Any, x: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
            def shifted(by: int) -> ir.Value:
                return _load(context, builder, row, values[0], builder.add(values[1], values[1].type(by)))

            read = [shifted(by) for by in range(1 - len(taps), 1)]
            if SPAN == 16:  # AVX2 has too few ports for so many unaligned loads, so shuffles take over half
                here, after = read[-1], shifted(SPAN)
                read += [shuffle(builder, here, after, list(range(by, by + SPAN))) for by in range(1, len(taps))]
            else:
                read += map(shifted, range(1, len(taps)))
            return _weighted(builder, read, taps)

        return _PIXELS(row, types.intp), emit

    return across
