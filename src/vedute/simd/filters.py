"""Symmetric filters on 16-bit pixels, written out tap by tap for weights that are known when compiling.

`taps` are the half of a filter, centre first, as fractions of 2**16. Zeros cost nothing.
The sum of two pixels must fit 16 bits. Widths are rounded up to `SPAN`.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core.cgutils import for_range_slice
from numba.extending import intrinsic

from vedute.simd.dot import FORM
from vedute.simd.lanes import Lanes, element_pointer, shuffle

SPAN = 2 * FORM.lanes  # the pixels in one register

Taps = Sequence[int]
Filters = Sequence[Taps]

_PIXELS = Lanes(types.int16, SPAN)


def _weighted(builder: ir.IRBuilder, pixels: Sequence[ir.Value], taps: Taps) -> ir.Value:
    """Emit the filter's sum over `2 * len(taps) - 1` vectors."""
    centre, wide = len(taps) - 1, ir.VectorType(ir.IntType(32), SPAN)
    total = ir.Constant(_PIXELS.machine, [sum(map(bool, taps)) // 2] * SPAN)  # each product rounds down by a half
    for tap, weight in enumerate(taps):
        both = builder.add(pixels[centre - tap], pixels[centre + tap]) if tap else pixels[centre]
        product = builder.mul(builder.zext(both, wide), ir.Constant(wide, [weight] * SPAN))
        high = builder.trunc(builder.lshr(product, ir.Constant(wide, [16] * SPAN)), _PIXELS.machine)
        total = builder.add(total, high)
    return total


class _Row(NamedTuple):
    """A place in an array, while code is being emitted."""

    builder: ir.IRBuilder
    start: ir.Value

    @classmethod
    def at(cls, context: Any, builder: ir.IRBuilder, kind: Any, array: ir.Value, offset: ir.Value) -> "_Row":
        return cls(builder, element_pointer(context, builder, kind, array, offset, ir.IntType(16)))

    def _address(self, x: ir.Value, further: int) -> ir.Value:
        address = self.builder.gep(self.start, [self.builder.add(x, x.type(further))])
        return self.builder.bitcast(address, _PIXELS.machine.as_pointer())

    def load(self, x: ir.Value, further: int = 0) -> ir.Value:
        return self.builder.load(self._address(x, further), align=1)

    def store(self, x: ir.Value, pixels: ir.Value) -> None:
        self.builder.store(pixels, self._address(x, 0), align=1)


def _cases(builder: ir.IRBuilder, number: ir.Value, filters: Filters) -> Iterator[Taps]:
    """Emit a switch to one of the filters. A kernel for each would take several times as long to compile."""
    after = builder.append_basic_block()
    switch = builder.switch(number, after)
    for at, taps in enumerate(filters):
        switch.add_case(at, case := builder.append_basic_block())
        builder.position_at_end(case)
        yield taps
        builder.branch(after)
    builder.position_at_end(after)


def column_filters(filters: Filters) -> Any:
    """Makes `down(number, pixels, offsets, out, first, second, width)`, which writes two neighbouring rows of a
    filter's result at `first` and `second`. `offsets` are those of the `2 * len(taps)` rows that it reads."""

    @intrinsic
    def down(_: Any, number: Any, pixels: Any, offsets: Any, out: Any, first: Any, second: Any, width: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> None:
            index, written = values[6].type, [_Row.at(context, builder, out, values[3], at) for at in values[4:6]]
            for taps in _cases(builder, values[0], filters):
                numbers = map(index, range(2 * len(taps)))
                starts = (
                    builder.load(element_pointer(context, builder, offsets, values[2], n, index)) for n in numbers
                )
                rows = [_Row.at(context, builder, pixels, values[1], start) for start in starts]
                with for_range_slice(builder, index(0), values[6], index(SPAN)) as (x, _):
                    read = [row.load(x) for row in rows]
                    for skipped, row in enumerate(written):
                        row.store(x, _weighted(builder, read[skipped:], taps))

        return types.void(types.intp, pixels, offsets, out, types.intp, types.intp, types.intp), emit

    return down


def row_filters(filters: Filters) -> Any:
    """Makes `across(number, pixels, start, out, target, width)`. It reads up to 16 pixels beyond each end."""

    @intrinsic
    def across(_: Any, number: Any, pixels: Any, start: Any, out: Any, target: Any, width: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> None:
            row, written = _Row.at(context, builder, pixels, *values[1:3]), _Row.at(context, builder, out, *values[3:5])
            for taps in _cases(builder, values[0], filters):
                with for_range_slice(builder, values[5].type(0), values[5], values[5].type(SPAN)) as (x, _):
                    read, ahead = [row.load(x, by) for by in range(1 - len(taps), 1)], range(1, len(taps))
                    if SPAN == 16:  # AVX2 has too few ports for so many unaligned loads, so shuffles take over half
                        here, after = read[-1], row.load(x, SPAN)
                        read += [shuffle(builder, here, after, list(range(by, by + SPAN))) for by in ahead]
                    else:
                        read += [row.load(x, by) for by in ahead]
                    written.store(x, _weighted(builder, read, taps))

        return types.void(types.intp, pixels, types.intp, out, types.intp, types.intp), emit

    return across
