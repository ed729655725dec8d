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
from vedute.simd.lanes import bits, element_pointer, load, maximum, minimum, store, to_bytes

Bytes = NDArray[np.uint8]
Table = tuple[int, int]  # where a Huffman table starts among the codes, and its shift
Reader = tuple[int, int, int]  # the next bits, from the top; how many they are; and the byte after them

_HUFFMAN_TABLES, _FIRST_RESTART, _QUANTISATION_TABLES, _RESTART_INTERVAL = 0xC4, 0xD0, 0xDB, 0xDD
_METADATA, _ADOBE = range(0xE0, 0xFF), 0xEE

_KEPT = 5  # coefficients in zigzag order, which include the lowest 2 x 2
_SKIP_BITS = 12  # of a skip's index; with more, the tables would not stay in the first-level cache
_SKIPS_IN_A_ROW, _MAX_SKIPPED_BITS = 3, 18  # which a topped-up reader holds
_MAX_VALUE_BITS = 11
_PADDING = 256  # bytes; no block is longer
_ENDS_BLOCK = 128  # added to a skip's count of coefficients
_INVALID = 1 << 12  # the count of coefficients of a code that no table has
# What each kept coefficient adds to the mean of each quarter of a block. The last row is for any other coefficient.
_HALF = 0.9061  # the mean of the first cosine over half a block, over that of the constant
_GAINS = np.outer([1, _HALF, _HALF, 0, _HALF**2, 0], [1 / 8] * 4)
_GAINS *= [[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [0] * 4, [1, -1, -1, 1], [0] * 4]


class _Header(NamedTuple):
    size: tuple[int, int]  # height and width
    sampling: NDArray[np.int64]  # each component's blocks in a unit, down and across
    steps: NDArray[np.int64]  # of quantisation, for each component and each row of `_GAINS`
    huffman: list[tuple[NDArray[np.int32], int]]  # each component's `_codes` for DC, then those for AC
    interval: int  # units between restarts; 0 without them
    length: int


def skim(data: bytes, scale: int) -> Skimmed | None:
    """`scale` is 4 or 8. Mining calls this outside its decoders, so no bytes may crash or hang it."""
    try:
        size, sampling, steps, huffman, interval, start = _header(data)
    except (LookupError, ValueError):
        return None
    rows, columns = -(size // (-8 * sampling[0]))
    interval = interval or rows * columns
    stream = np.empty(len(data) - start + _PADDING, np.uint8)
    starts = np.zeros(math.ceil(rows * columns / interval) + 1, np.int64)
    if not _unstuff(np.frombuffer(data, np.uint8, offset=start), stream, starts):
        return None

    is_quartered = (sampling < sampling[0]).any(axis=1) | (scale == 4)  # other blocks give one sample
    gains = (steps[..., None] * _GAINS).astype(np.float32)
    parts, shifts = zip(*huffman, strict=True)
    codes, tables = np.concatenate(parts), np.column_stack([np.cumsum([0, *map(len, parts[:-1])]), shifts])
    owners = np.repeat(np.arange(len(sampling)), sampling.prod(axis=1))
    blocks = np.empty((rows, columns, len(owners), 2, 2), np.uint8)
    skips = _skips(codes, tables)
    if not _skim(stream, starts, interval, owners, is_quartered, gains, codes, tables, skips, blocks.reshape(-1)):
        return None
    own_blocks = np.split(blocks, np.flatnonzero(np.diff(owners)) + 1, axis=2)
    planes = zip(own_blocks, sampling.tolist(), is_quartered, strict=True)
    return Skimmed(data[:start], [_plane(*each, 8 * sampling[0]) for each in planes])


def _plane(blocks: Bytes, sampling: list[int], is_quartered: bool, unit: NDArray[np.int64]) -> Plane:
    """Lay out one component's blocks, of shape (rows of units, columns of units, blocks in a unit, 2, 2)."""
    (rows, columns), (down, across) = blocks.shape[:2], sampling
    lines = blocks.view(np.uint16)[..., 0] if is_quartered else blocks[..., :1, 0]  # a line of a block is one number
    laid = np.empty((rows, down, lines.shape[3], columns, across), lines.dtype)
    for row, line, column in np.ndindex(down, lines.shape[3], across):
        laid[:, row, line, :, column] = lines[:, :, row * across + column, line]
    samples = laid.reshape(-1, columns * across).view(np.uint8)
    return Plane(samples, int(unit[1]) * columns // samples.shape[1], int(unit[0]) * rows // len(samples))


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
            quantisation |= {segment[at]: segment[at + 1 : at + 2 + _KEPT] for at in range(0, len(segment) - 64, 65)}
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
                if taken + length > min(_SKIP_BITS + value_bits, _MAX_SKIPPED_BITS):
                    break
                if coefficients != 64 and passed + coefficients > 63:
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
def _topped_up(stream: Bytes, reader: Reader) -> Reader:
    """It then holds 56 bits or more, which is enough for two codes with their values."""
    window, held, at = reader
    window |= np.int64(_big_endian(stream, at) >> np.uint64(held))  # type: ignore[assignment]
    return window, held | 56, at + ((held ^ 63) >> 3)


@step
def _past(reader: Reader, count: int) -> Reader:
    return reader[0] << count, reader[1] - count, reader[2]


@step
def _peek(reader: Reader, count: int) -> int:
    return reader[0] >> 64 - count & (1 << count) - 1


@step
def _next_value(reader: Reader, codes: NDArray[np.int32], table: Table) -> tuple[Reader, int, int]:
    """Decode one code. Also returns its value, and the coefficients that it covers."""
    length, value_bits, coefficients = _first_code(codes, table, _peek(reader, 16))
    largest = (1 << value_bits) - 1
    value = reader[0] >> 64 - length & largest
    return _past(reader, length), value - largest * (2 * value < largest), coefficients


@kernel
def _skim(
    stream: Bytes,
    starts: NDArray[np.int64],
    interval: int,
    owners: NDArray[np.int64],
    is_quartered: NDArray[np.bool],
    gains: NDArray[np.float32],
    codes: NDArray[np.int32],
    tables: NDArray[np.int64],
    skips: NDArray[np.uint16],
    blocks: Bytes,
) -> bool:
    """Write four samples for each block, in the order of the scan. `owners` are the components of a unit's blocks."""
    dc, reader, end, restarts = np.empty(len(gains), np.int64), (0, 0, 0), 0, 0
    for unit in range(len(blocks) // (4 * len(owners))):
        if unit == restarts * interval:
            reader, end, restarts, dc[:] = (0, 0, starts[restarts]), starts[restarts + 1], restarts + 1, 0
        for block in range(len(owners)):
            component = np.uint32(owners[block])
            dc_table = tables[2 * component, 0], tables[2 * component, 1]
            table = tables[2 * component + 1, 0], tables[2 * component + 1, 1]
            first_gain = component * 4 * (_KEPT + 1)

            reader, change, position = _next_value(_topped_up(stream, reader), codes, dc_table)
            dc[component] += change
            quarters = load(gains, first_gain, 4) * dc[component] + 128.5
            for turn in range(1, _KEPT):
                if position >= _KEPT or not is_quartered[component]:
                    break
                reader = reader if turn % 2 else _topped_up(stream, reader)
                reader, value, coefficients = _next_value(reader, codes, table)
                position += coefficients
                quarters += load(gains, first_gain + 4 * min(position - 1, _KEPT), 4) * value
            store(blocks, 4 * (unit * len(owners) + block), to_bytes(minimum(maximum(quarters, 0), 255)))

            while position < 64:
                reader = _topped_up(stream, reader)
                for _ in range(_SKIPS_IN_A_ROW):
                    skip: Any = np.int64(skips[component, _peek(reader, _SKIP_BITS)])
                    reach = position + (skip >> 8)
                    if reach >= 64:
                        break
                    reader, position = _past(reader, skip & 63), reach
                if _ENDS_BLOCK <= reach < _ENDS_BLOCK + 64:
                    reader, position = _past(reader, skip & 63), 64
                elif reach >= 64:  # a long code, or the skip may reach into the next block
                    reader, _, coefficients = _next_value(_topped_up(stream, reader), codes, table)
                    position += coefficients
            if position >= _INVALID or 8 * reader[2] - reader[1] > 8 * end:
                return False
    return True
