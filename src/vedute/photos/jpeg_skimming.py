"""A baseline JPEG (ITU-T T.81) at a quarter or an eighth of its size, from each block's lowest frequencies alone.

At those scales libjpeg spends nearly all its time on Huffman codes, which it decodes one by one. Here a block's first
five coefficients are decoded, and the rest are stepped over several at a time. Any file that is unusual or damaged is
left to libjpeg.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from vedute.photos.formats import BASELINE_FRAMES, START_OF_SCAN, jpeg_segments
from vedute.photos.planes import Plane, Skimmed
from vedute.simd.compiler import kernel, step
from vedute.simd.lanes import bits, element_pointer, load, store

Bytes = NDArray[np.uint8]
Table = tuple[int, int]  # where a Huffman table starts among the codes, and its shift
Reader = tuple[int, int, int]  # the next bits, from the top; how many they are; and the byte after them

_HUFFMAN_TABLES, _FIRST_RESTART, _QUANTISATION_TABLES, _RESTART_INTERVAL = 0xC4, 0xD0, 0xDB, 0xDD
_METADATA, _ADOBE = range(0xE0, 0xFF), 0xEE

_KEPT = 5  # coefficients in zigzag order, which include the lowest 2 x 2
_SKIP_BITS = 12  # with more, the tables would not stay in the first-level cache
_MAX_VALUE_BITS = 11
_PADDING = 256  # bytes; no block is longer
_ENDS_BLOCK = 128  # added to a skip's count of coefficients
_INVALID = 1 << 12  # the count of coefficients of a code that no table has
# What a coefficient adds to the mean of half a block, in 4096ths: DC, a first frequency in one direction, and in both.
_DC_GAIN, _EDGE_GAIN, _CORNER_GAIN = 512, 464, 420


class _Header(NamedTuple):
    size: tuple[int, int]  # height and width
    sampling: NDArray[np.int64]  # each component's blocks in a unit, down and across
    steps: NDArray[np.int64]  # of quantisation, for each component's kept coefficients
    huffman: list[tuple[NDArray[np.int32], int]]  # each component's `_codes` for DC, then those for AC
    interval: int  # units between restarts; 0 without them
    length: int


def skim(data: bytes, scale: int) -> Skimmed | None:
    """`scale` is 4 or 8. Mining calls this outside its decoders, so no bytes may crash or hang it."""
    try:
        size, sampling, steps, huffman, interval, start = _header(data)
    except (LookupError, ValueError):
        return None
    rows, columns = units = -(size // (-8 * sampling[0]))
    interval = interval or rows * columns
    stream = np.empty(len(data) - start + _PADDING, np.uint8)
    starts = np.zeros(math.ceil(rows * columns / interval) + 1, np.int64)
    if not _unstuff(np.frombuffer(data, np.uint8, offset=start), stream, starts):
        return None

    sides = np.where((sampling == sampling[0]).all(axis=1), 8 // scale, 2)  # in samples, of what a block yields
    unit_shapes = sampling * sides[:, None]
    firsts = np.cumsum([0, *(units * unit_shapes).prod(axis=1)])
    samples, components = np.empty(firsts[-1], np.uint8), np.column_stack([sampling, sides, firsts[:-1]])
    parts, shifts = zip(*huffman, strict=True)
    codes, tables = np.concatenate(parts), np.column_stack([np.cumsum([0, *map(len, parts[:-1])]), shifts])
    skips = _skips(codes, tables)
    if not _skim(stream, starts, interval, rows, columns, components, steps, codes, tables, skips, samples):
        return None
    planes = [
        Plane(plane.reshape(units * shape), *(8 * sampling[0] // shape)[::-1].tolist())
        for plane, shape in zip(np.split(samples, firsts[1:-1]), unit_shapes, strict=True)
    ]
    return Skimmed(data[:start], planes)


def _header(data: bytes) -> _Header:
    """Raises `ValueError` or `LookupError`, unless one scan holds all of a grey or YCbCr picture."""
    frame, scan, interval, huffman = b"", b"", 0, {}
    quantisation: dict[int, bytes] = {}
    for marker, start, end in jpeg_segments(data):
        segment = data[start:end]
        if marker == START_OF_SCAN and end < len(data):
            scan = segment
        elif marker in BASELINE_FRAMES and not frame:
            frame = segment
        elif marker == _RESTART_INTERVAL:
            interval = int.from_bytes(segment[:2])
        elif marker == _HUFFMAN_TABLES:
            while segment:
                length = 17 + sum(segment[1:17])
                huffman[segment[0]], segment = (segment[1:17], segment[17:length]), segment[length:]
        elif marker == _QUANTISATION_TABLES and all(name < 16 for name in segment[::65]):  # of 8 bits
            quantisation |= {segment[at]: segment[at + 1 : at + 1 + _KEPT] for at in range(0, len(segment) - 64, 65)}
        elif marker == _ADOBE and segment.startswith(b"Adobe") and segment[11] == 0:
            raise ValueError("it may be in RGB")
        elif marker not in _METADATA:
            raise ValueError("an unusual segment")
    count, names = frame[5], frame[6::3]
    if count not in (1, 3) or (len(frame), len(scan)) != (6 + 3 * count, 4 + 2 * count) or names == b"RGB":
        raise ValueError("unusual components")
    sampling = np.array([(both % 16, both // 16) if count > 1 else (1, 1) for both in frame[7::3]])
    if scan[1:-3:2] != names or scan[-3:] != b"\0\x3f\0" or {*sampling[0]} - {1, 2} or (sampling[1:] != 1).any():
        raise ValueError("an unusual scan")
    steps = np.array([list(quantisation[name]) for name in frame[8::3]])
    tables = (name for both in scan[2:-3:2] for name in (both // 16, 16 + both % 16))
    codes = [_codes(*huffman[name], is_dc=name < 16) for name in tables]
    return _Header((int.from_bytes(frame[1:3]), int.from_bytes(frame[3:5])), sampling, steps, codes, interval, end)


def _codes(counts: bytes, symbols: bytes, *, is_dc: bool) -> tuple[NDArray[np.int32], int]:
    """The table in which `_first_code` looks, and its shift. Codes of up to 10 bits come first, and need less room."""
    lengths = np.repeat(np.arange(1, 17), list(counts))
    zeros, value_bits = np.divmod(np.frombuffer(symbols, np.uint8).astype(int), 16)
    coefficients = zeros + 1 if is_dc else np.where((value_bits > 0) | (zeros == 15), zeros + 1, 64)
    entries = (lengths + value_bits) | value_bits << 8 | coefficients << 16
    invalid = 1 | _INVALID << 16
    entries[(value_bits > _MAX_VALUE_BITS) | (is_dc & (zeros > 0))] = invalid
    spans = 2 ** (16 - lengths)  # the codes are in counting order, so each takes the next span of 16-bit numbers
    rest, is_short = 2**16 - spans.sum(), lengths <= 10
    spans[is_short] //= 64
    table = np.repeat(np.append(entries, invalid).astype(np.int32), np.append(spans, rest))
    return table, 63 * spans[is_short].sum()


@step
def _first_code(codes: NDArray[np.int32], table: Table, word: int) -> tuple[int, int, int]:
    """Of the code that starts a 16-bit word: its bits with its value's, the value's, and the coefficients it covers."""
    code = codes[np.uint64(table[0] + max(word >> 6, word - table[1]))]
    return code & 63, code >> 8 & 255, code >> 16


@kernel
def _skips(codes: NDArray[np.int32], tables: NDArray[np.int64]) -> NDArray[np.uint16]:
    """For each component and any few bits, how many bits and coefficients all their whole AC codes cover."""
    skips = np.empty((len(tables) // 2, 1 << _SKIP_BITS), np.uint16)
    for component in range(len(skips)):
        table = tables[2 * component + 1, 0], tables[2 * component + 1, 1]
        for index in range(1 << _SKIP_BITS):
            taken = passed = 0
            while taken < _SKIP_BITS and passed < _ENDS_BLOCK:
                length, value_bits, coefficients = _first_code(codes, table, index << 16 - _SKIP_BITS + taken & 0xFFFF)
                if taken + length - value_bits > _SKIP_BITS or (coefficients != 64 and passed + coefficients > 63):
                    break
                taken, passed = taken + length, passed + (_ENDS_BLOCK if coefficients == 64 else coefficients)
            skips[component, index] = taken | (passed if taken else 64) << 8
    return skips


@kernel
def _unstuff(coded: Bytes, stream: Bytes, starts: NDArray[np.int64]) -> bool:
    """Copy the scan without its markers and the zero after each 0xFF. `starts` gets each interval's, and the end."""
    read = written = restarts = 0
    while read + 1 < len(coded):
        if read + 32 < len(coded):
            chunk = load(coded, read, 32)
            store(stream, written, chunk)
            plain = trailing_zeros(bits(chunk == 0xFF) | 1 << 32)
            read, written = read + plain, written + plain
            if plain == 32:
                continue
        byte, marker = coded[read], coded[read + 1]
        if byte != 0xFF or marker == 0:
            stream[written] = byte
            read, written = read + 1 + (byte == 0xFF), written + 1
        elif marker == 0xFF:  # padding
            read += 1
        else:
            starts[restarts + 1] = written
            if restarts + 2 == len(starts):
                return True
            if marker != _FIRST_RESTART + restarts % 8:
                return False
            read, restarts = read + 2, restarts + 1
    return False


@intrinsic
def _big_endian(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        word = context.get_value_type(types.uint64)
        address = element_pointer(context, builder, array, values[0], values[1], word)
        return builder.bswap(builder.load(address, align=1))

    return types.uint64(array, types.intp), emit


@step
def _past(stream: Bytes, reader: Reader, count: int) -> Reader:
    """Drop up to 27 bits, which leaves 29 or more. Topping up first lets that overlap with finding `count`."""
    window, held, at = reader
    window |= np.int64(_big_endian(stream, at) >> np.uint64(held))  # type: ignore[assignment]
    return window << count, (held | 56) - count, at + ((63 - held) >> 3)


@step
def _peek(reader: Reader, count: int) -> int:
    return reader[0] >> 64 - count & (1 << count) - 1


@step
def _next_value(stream: Bytes, reader: Reader, codes: NDArray[np.int32], table: Table) -> tuple[Reader, int, int]:
    """Decode one code. Also returns its value, and the coefficients that it covers."""
    length, value_bits, coefficients = _first_code(codes, table, _peek(reader, 16))
    largest = (1 << value_bits) - 1
    value = reader[0] >> 64 - length & largest
    return _past(stream, reader, length), value - largest * (2 * value < largest), coefficients


@step
def _level(sum_of_gains: int) -> int:
    return min(max((sum_of_gains + (128 << 12) + 2048) >> 12, 0), 255)


@kernel
def _skim(
    stream: Bytes,
    starts: NDArray[np.int64],
    interval: int,
    rows: int,
    columns: int,
    components: NDArray[np.int64],
    steps: NDArray[np.int64],
    codes: NDArray[np.int32],
    tables: NDArray[np.int64],
    skips: NDArray[np.uint16],
    samples: Bytes,
) -> bool:
    """Decode `rows` x `columns` units of blocks. A component has two `tables`, for DC and for AC."""
    dc, low = np.empty(len(components), np.int64), np.empty(_KEPT + 1, np.int64)
    reader, end = (0, 0, 0), 0
    for unit in range(rows * columns):
        if unit % interval == 0:
            reader, end = _past(stream, (0, 0, starts[unit // interval]), 0), starts[unit // interval + 1]
            dc[:] = 0
        for component in range(len(components)):
            down, across = components[component, 0], components[component, 1]
            side, first = components[component, 2], components[component, 3]
            dc_table = tables[2 * component, 0], tables[2 * component, 1]
            table, width = (tables[2 * component + 1, 0], tables[2 * component + 1, 1]), columns * across * side
            for row in range(unit // columns * down, (unit // columns + 1) * down):
                for column in range(unit % columns * across, (unit % columns + 1) * across):
                    reader, change, position = _next_value(stream, reader, codes, dc_table)
                    dc[component] += change
                    mean = _DC_GAIN * dc[component] * steps[component, 0]
                    at = np.uint64(first + (row * width + column) * side)
                    if side == 1:
                        samples[at] = _level(mean)
                    else:
                        low[1] = low[2] = low[4] = 0
                        while position < _KEPT:
                            reader, value, coefficients = _next_value(stream, reader, codes, table)
                            position += coefficients
                            low[np.uint64(min(position - 1, _KEPT))] = value
                        left, top = _EDGE_GAIN * low[1] * steps[component, 1], _EDGE_GAIN * low[2] * steps[component, 2]
                        corner, below = _CORNER_GAIN * low[4] * steps[component, 4], at + np.uint64(width)
                        samples[at] = _level(mean + top + left + corner)
                        samples[at + np.uint64(1)] = _level(mean + top - left - corner)
                        samples[below] = _level(mean - top + left - corner)
                        samples[below + np.uint64(1)] = _level(mean - top - left + corner)
                    while position < 64:
                        skip: Any = np.int64(skips[component, _peek(reader, _SKIP_BITS)])
                        reach = position + (skip >> 8)
                        if not reach & 64:
                            reader, position = _past(stream, reader, skip & 63), reach
                        else:  # a long code, or the skip may reach into the next block
                            reader, _, coefficients = _next_value(stream, reader, codes, table)
                            position += coefficients
                    if position >= _INVALID or 8 * reader[2] - reader[1] > 8 * end:
                        return False
    return True
