"""PQ fast scan: summing the table entries that byte codes point at, for a block of 64 codes at once.

A block is stored part by part: the first byte of all 64 codes, then the second, and so on. Each part has a table of
256 bytes. Shuffles do the look-ups, with a form for each instruction set, and all forms give the same sums.
"""

import functools
import platform
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from vedute.simd.compiler import CPU_FEATURES, step
from vedute.simd.lanes import Lanes, bits, call, element_pointer, load, shuffle, splat

BLOCK = 64

_BYTE = ir.IntType(8)
_QUARTERS = range(0, 256, 64)


def _bytes(count: int, value: int) -> ir.Constant:
    return ir.Constant(ir.VectorType(_BYTE, count), [value] * count)


def _read(builder: ir.IRBuilder, table: ir.Value, start: int, count: int) -> ir.Value:
    address = builder.gep(table, [ir.IntType(64)(start)])
    return builder.load(builder.bitcast(address, ir.VectorType(_BYTE, count).as_pointer()), align=1)


def _by_top_bit(builder: ir.IRBuilder, picks: ir.Value, low: ir.Value, high: ir.Value) -> ir.Value:
    return builder.select(builder.icmp_signed("<", picks, ir.Constant(picks.type, None)), high, low)


def _vbmi(builder: ir.IRBuilder, table: ir.Value, picks: ir.Value) -> ir.Value:
    """`vpermi2b` looks up half a table by a code's low seven bits, and the top bit chooses the half."""
    quarters = [_read(builder, table, start, 64) for start in _QUARTERS]
    name = "llvm.x86.avx512.vpermi2var.qi.512"
    low, high = (call(builder, name, picks.type, quarters[at], picks, quarters[at + 1]) for at in (0, 2))
    return _by_top_bit(builder, picks, low, high)


def _avx2(builder: ir.IRBuilder, table: ir.Value, picks: ir.Value) -> ir.Value:
    """`pshufb` looks up a row of 16 entries, and gives zero for a negative index.

    So an index that falls by 16 from row to row reads every row of a quarter up to its own, and since the rows hold
    differences, those add up to its entry. The top two bits choose the quarter.
    """
    within = builder.and_(picks, _bytes(32, 63))

    def row(quarter: int, start: int) -> ir.Value:
        entries = _read(builder, table, quarter + start, 16)
        twice, index = shuffle(builder, entries, entries, 2 * [*range(16)]), builder.sub(within, _bytes(32, start))
        return call(builder, "llvm.x86.avx2.pshuf.b", picks.type, twice, index)

    quarters = [functools.reduce(builder.add, (row(at, start) for start in range(0, 64, 16))) for at in _QUARTERS]
    low, high = (_by_top_bit(builder, builder.add(picks, picks), *quarters[at : at + 2]) for at in (0, 2))
    return _by_top_bit(builder, picks, low, high)


def _neon(builder: ir.IRBuilder, table: ir.Value, picks: ir.Value) -> ir.Value:
    """`tbl` looks up a quarter of a table for 16 codes, and gives zero for an index beyond it."""

    def quarter(start: int, some: ir.Value) -> ir.Value:
        rows = (_read(builder, table, start + row, 16) for row in range(0, 64, 16))
        return call(builder, "llvm.aarch64.neon.tbl4.v16i8", some.type, *rows, builder.sub(some, _bytes(16, start)))

    registers = (shuffle(builder, picks, picks, [*range(at, at + 16)]) for at in (0, 16))
    found = (functools.reduce(builder.or_, (quarter(at, some) for at in _QUARTERS)) for some in registers)
    return shuffle(builder, next(found), next(found), [*range(32)])


def _portable(builder: ir.IRBuilder, table: ir.Value, picks: ir.Value) -> ir.Value:
    entries = ir.Constant(picks.type, ir.Undefined)
    for lane in map(ir.IntType(32), range(picks.type.count)):
        address = builder.gep(table, [builder.zext(builder.extract_element(picks, lane), ir.IntType(64))])
        entries = builder.insert_element(entries, builder.load(address), lane)
    return entries


class Form(NamedTuple):
    name: str
    needs: frozenset[str]  # LLVM's names for CPU features
    lanes: int  # codes at a time; with more, the rows of a table would not stay in registers
    emit: Callable[[ir.IRBuilder, ir.Value, ir.Value], ir.Value]  # the entries that bytes pick from an arranged table
    reads_differences: bool = False

    def emit_arranged(self, builder: ir.IRBuilder, quarter: ir.Value) -> ir.Value:
        """Emit 64 entries of a table as this form reads them."""
        if not self.reads_differences:
            return quarter
        return builder.sub(quarter, shuffle(builder, _bytes(64, 0), quarter, [*range(48, 112)]))


FORMS = (
    Form("AVX-512 VBMI", frozenset({"+avx512vbmi"}), 64, _vbmi),
    Form("AVX2", frozenset({"+avx2"}), 32, _avx2, reads_differences=True),
    Form("NEON", frozenset({"+neon"}), 32, _neon),
    Form("portable", frozenset(), 16, _portable),
)

# Every 64-bit Arm has NEON, though LLVM may not list it, and the NEON of a 32-bit one has no such `tbl`.
_ARM = {"+neon"} if platform.machine().lower() in ("aarch64", "arm64") else set()
USABLE_FORMS = tuple(form for form in FORMS if form.needs <= set(CPU_FEATURES.split(",")) - {"+neon"} | _ARM)


_FORM = USABLE_FORMS[0]
_LANES = _FORM.lanes


@intrinsic
def as_levels(_: Any, quarter: Any) -> Any:
    """A quarter of a table, 64 int32, capped to bytes and stored as `sums_within` reads them."""

    def emit(_: Any, builder: ir.IRBuilder, __: Any, values: Any) -> ir.Value:
        words = values[0]
        for extreme, bound in ("smax", 0), ("smin", 255):
            words = call(builder, f"llvm.{extreme}.v64i32", words.type, words, ir.Constant(words.type, [bound] * 64))
        return _FORM.emit_arranged(builder, builder.trunc(words, ir.VectorType(_BYTE, 64)))

    return Lanes(types.uint8, 64)(quarter), emit


@intrinsic
def _add_entries(_: Any, sums: Any, picks: Any, tables: Any, offset: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
        entries = _FORM.emit(builder, element_pointer(context, builder, tables, values[2], values[3], _BYTE), values[1])
        return call(builder, f"llvm.uadd.sat.{sums.suffix}", sums.machine, values[0], entries)

    return sums(sums, picks, tables, offset), emit


@step
def sums_within(codes: NDArray, block: int, tables: NDArray, left: int, right: int, limit: int, wanted: int) -> int:
    """Of the codes whose bits are set in `wanted`, those whose sums, capped at 255, are at most `limit`.

    `tables` has shape (tables, parts, 256). Codes use `tables[left]`, and `tables[right]` for any parts beyond those.
    """
    parts, split, kept = codes.shape[1], tables.shape[1], 0
    for lane in range(0, BLOCK, _LANES):
        alive, sums, part = bits(splat(np.uint8(0), _LANES) == 0) & wanted >> lane, splat(np.uint8(0), _LANES), 0
        while alive and part < parts:
            # Most codes are ruled out well before their last part, but hardly any in the first few.
            stop = min(max(part + 4, parts // 2), parts)
            while part < stop:
                table = (left if part < split else right - 1) * split + part
                sums = _add_entries(
                    sums, load(codes, (block * parts + part) * BLOCK + lane, _LANES), tables, table * 256
                )
                part += 1
            alive &= bits(sums <= limit)
        kept |= alive << lane
    return kept
