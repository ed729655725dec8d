"""Asymmetric distance computation (ADC): scoring the PQ codes in the cells that queries probe.

Codes lie cell after cell, in blocks of shape (code bytes, 64); cell c has positions `offsets[c]` to `offsets[c + 1]`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.simd.compiler import kernel, step
from vedute.simd.lanes import as_bits, load, lowest_bit, minimum, prefetch, smallest, store, truncate
from vedute.simd.lookup import BLOCK, as_levels, sums_within
from vedute.vectors.batches import Floats
from vedute.vectors.heap import Heaps, distance_of, offer
from vedute.vectors.indexes.quantisers import CODEWORDS, TOGETHER, Quantisers, fill_tables, scratch_for

Codes = NDArray[np.uint8]

_LEVELS = 253  # in byte tables, the levels from the least possible distance to the one to beat
_MIN_ROOM = 1e-30  # between those two; with less, the scale would overflow


def in_blocks(codes: Codes) -> Codes:
    whole = np.pad(codes, ((0, -len(codes) % BLOCK), (0, 0)))
    return np.ascontiguousarray(whole.reshape(-1, BLOCK, codes.shape[1]).transpose(0, 2, 1))


def in_rows(blocks: Codes, count: int) -> Codes:
    return blocks.transpose(0, 2, 1).reshape(-1, blocks.shape[1])[:count]


class Tables(NamedTuple):
    """Distance tables in floats, and the same in bytes, which are made when a scan needs them."""

    entries: Floats  # (tables, parts, 256)
    floors: Floats  # (tables, parts): each part's least entry
    least: Floats  # (tables,): the sum of those, below which no code can score
    levels: Codes  # (tables, parts, 256): the entries above their floors, times the scale
    scales: NDArray[np.float64]  # (tables,): zero while there are no levels


@step
def _empty_tables(count: int, parts: int) -> Tables:
    shape = (count + TOGETHER - 1, parts, CODEWORDS)
    floors, least = np.empty(shape[:2], np.float32), np.empty(shape[0], np.float32)
    return Tables(np.empty(shape, np.float32), floors, least, np.empty(shape, np.uint8), np.empty(shape[0]))


@step
def _find_floors(tables: Tables, table: int) -> None:
    parts, least = tables.floors.shape[1], np.float32(0)
    for part in range(parts):
        start = (table * parts + part) * CODEWORDS
        lowest = as_bits(load(tables.entries, start, 32))
        for word in range(32, CODEWORDS, 32):
            lowest = minimum(lowest, as_bits(load(tables.entries, start + word, 32)))
        tables.floors[table, part] = np.int32(smallest(lowest)).view(np.float32)
        least += tables.floors[table, part]
    tables.least[table], tables.scales[table] = least * (1 - 1e-5), 0


@step
def _quantise(tables: Tables, table: int, scale: float) -> None:
    """Round down, so that a sum of bytes never overstates a distance."""
    parts, tables.scales[table] = tables.floors.shape[1], scale
    for part in range(parts):
        start, floor = (table * parts + part) * CODEWORDS, tables.floors[table, part] * scale
        for at in range(start, start + CODEWORDS, 64):
            store(tables.levels, at, as_levels(truncate(minimum(load(tables.entries, at, 64) * scale - floor, 256))))


@step
def _table_sum(entries: Floats, table: int, codes: Codes, position: int, first_byte: int) -> np.float32:
    block, lane, distance = np.uint64(position) // np.uint64(BLOCK), position & (BLOCK - 1), np.float32(0)
    for part in range(entries.shape[1]):
        distance += entries[np.uint64(table), part, codes[block, np.uint64(first_byte + part), lane]]
    return distance


@step
def _scan_cell(
    tables: Tables, left: int, right: int, codes: Codes, start: int, stop: int, heaps: Heaps, row: int, scale: float
) -> float:
    """Byte tables rule out nearly every code, and floats score the rest, so results are those of floats alone.

    A grid's cell has a table for each half of a code; in a list, `left` and `right` are the same. Cells that share
    tables must share `scale`, so this returns the one that it ends with.
    """
    split, halves = tables.entries.shape[1], left != right
    least = tables.least[left] + tables.least[right] * np.float32(halves)
    for block in range(start // BLOCK, (stop + BLOCK - 1) // BLOCK):
        room = distance_of(heaps[row, 0]) - least
        if room < 0:
            break
        before, after = max(start - block * BLOCK, 0), max((block + 1) * BLOCK - stop, 0)
        wanted = int(np.int64(~np.uint64(0) >> np.uint64(after))) & -1 << before
        if _MIN_ROOM < room < np.inf:
            span = float(distance_of(heaps[row, 0]) if halves else room)  # no cell of these tables has more room
            if span * scale < _LEVELS * 0.6:  # the distance to beat has fallen, and left too few levels in use
                scale = _LEVELS / span
            while tables.scales[left] != scale or tables.scales[right] != scale:
                _quantise(tables, left if tables.scales[left] != scale else right, scale)
            wanted = sums_within(codes, block, tables.levels, left, right, int(room * scale) + 1, wanted)
        while wanted:
            position = block * BLOCK + lowest_bit(wanted)
            wanted &= wanted - 1
            distance = _table_sum(tables.entries, left, codes, position, 0)
            if halves:
                distance += _table_sum(tables.entries, right, codes, position, split)
            offer(heaps, row, distance, position)
    return scale


@kernel
def scan_lists(
    queries: Floats,
    rows: NDArray,
    cells: NDArray,
    quantisers: Quantisers,
    codes: Codes,
    offsets: NDArray,
    heaps: Heaps,
) -> None:
    """Offer the codes of `cells[i]` to the heap of query `rows[i]`. Tasks with one cell should be neighbours."""
    scratch, tables, task = scratch_for(quantisers, codes.shape[1]), _empty_tables(1, codes.shape[1]), np.int64(0)
    while task < len(rows):
        for table in range(fill_tables(queries, rows, cells, task, quantisers, scratch, tables.entries, np.int64(0))):
            _find_floors(tables, table)
            start, stop = offsets[cells[task]], offsets[cells[task] + 1]
            _scan_cell(tables, table, table, codes, start, stop, heaps, rows[task], 0.0)
            task += 1


@step
def _write_tables(
    halves: Floats, rows: NDArray, centres: NDArray, quantisers: Quantisers, tables: Tables, heaps: Heaps
) -> None:
    scratch, task = scratch_for(quantisers, tables.floors.shape[1]), np.int64(0)
    while task < len(rows):
        for _ in range(fill_tables(halves, rows, centres, task, quantisers, scratch, tables.entries, task)):
            _find_floors(tables, int(task))
            to_beat = distance_of(heaps[rows[task] // 2, 0])
            if _MIN_ROOM < to_beat < np.inf:  # now, while the floats are in the cache
                _quantise(tables, int(task), _LEVELS / float(to_beat))
            task += 1


@kernel
def scan_grid(
    halves: Floats,
    rows: NDArray,
    centres: NDArray,
    quantisers: Quantisers,
    table_of: NDArray,
    codes: Codes,
    starts: NDArray,
    stops: NDArray,
    heaps: Heaps,
) -> None:
    """Offer the codes from `starts[i]` to `stops[i]`, by the two tables `table_of[:, i]`, to those tables' query.

    Table t is of `halves[rows[t]]` about `centres[t]`, and query q has the halves 2 q and 2 q + 1. A query's cells
    must be neighbours.
    """
    parts, query, scale = codes.shape[1], -1, 0.0
    tables = _empty_tables(len(rows), parts // 2)
    _write_tables(halves, rows, centres, quantisers, tables, heaps)
    for cell in range(len(starts)):
        left, right = table_of[0, cell], table_of[1, cell]
        if rows[left] // 2 != query:
            query, scale = rows[left] // 2, tables.scales[left]
        coming = starts[min(cell + 1, len(starts) - 1)] // BLOCK  # cells are short, and lie far apart
        for part in range(parts):
            prefetch(codes, (coming * parts + part) * BLOCK)
        scale = _scan_cell(tables, left, right, codes, starts[cell], stops[cell], heaps, query, scale)
