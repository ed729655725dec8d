"""Product quantisers of residuals, one for all cells or one for each: distance tables, encoding and training.

A vector's distance tables come from subtracting a centre, rotating, and measuring against every codeword. Four vectors
that share a model go through together, which makes both steps small matrix products. Models (Kalantidis and Avrithis
2014) are stored as signed bytes with a scale for each row, and widened in registers, so that one fits the first cache.
"""

import enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.simd.compiler import kernel, step
from vedute.simd.dot import WIDTH
from vedute.simd.lanes import absolute, as_bits, load, minimum, smallest, splat, store, to_float
from vedute.vectors.batches import Floats, floats, on_all_cores, rows_by_label, sample
from vedute.vectors.indexes.rotation import balanced_rotation
from vedute.vectors.kmeans import cluster_means

CODEWORDS = 256
TOGETHER = 4

_ITERATIONS = 10
_MAX_SAMPLES = 256 * CODEWORDS

Model = tuple[NDArray, ...]  # one row of each of the last four fields of `Quantisers`


class Quantisers(NamedTuple):
    """A product quantiser for the residuals of each centre. Several centres may share one model."""

    centres: Floats  # (centres, dimensions)
    model_of: NDArray[np.int32]  # (centres,)
    rotations: NDArray[np.int8]  # (models, dimensions, padded(dimensions)), or with no columns for no rotation
    rotation_scales: Floats  # (models, dimensions)
    codewords: NDArray[np.int8]  # (models, dimensions, 256): the rows of one block after those of another
    codeword_scales: Floats  # (models, dimensions)


def padded_columns(columns: int) -> int:
    return -(-columns // 32) * 32  # a whole number of `WIDTH` on any CPU, since files move between them


@step
def _rotate(residuals: Floats, quantisers: Quantisers, model: int) -> None:
    """Rotate the first four rows into the next four."""
    _, dimensions, columns = quantisers.rotations.shape
    for row in range(TOGETHER):
        for at in range(dimensions):
            residuals[row, at] *= quantisers.rotation_scales[model, at]
    for column in range(0, columns, WIDTH):
        sum0 = sum1 = sum2 = sum3 = splat(np.float32(0), WIDTH)
        for at in range(dimensions):
            weights = to_float(load(quantisers.rotations, (model * dimensions + at) * columns + column, WIDTH))
            sum0 += weights * residuals[0, at]
            sum1 += weights * residuals[1, at]
            sum2 += weights * residuals[2, at]
            sum3 += weights * residuals[3, at]
        for row, sums in enumerate((sum0, sum1, sum2, sum3)):
            store(residuals, (TOGETHER + row) * residuals.shape[1] + column, sums)


class Scratch(NamedTuple):
    residuals: Floats  # four rows, then the same four rotated
    lengths: Floats  # (blocks, 256): the squared lengths of one model's codewords
    model: NDArray[np.int64]  # (1,): which model that is


@step
def scratch_for(quantisers: Quantisers, blocks: int) -> Scratch:
    residuals = np.empty((2 * TOGETHER, quantisers.centres.shape[1] + 32), np.float32)
    return Scratch(residuals, np.empty((blocks, CODEWORDS), np.float32), np.full(1, -1))


@step
def _measure_codewords(quantisers: Quantisers, model: int, lengths: Floats) -> None:
    dimensions = quantisers.codewords.shape[1]
    width = dimensions // len(lengths)
    for block in range(len(lengths)):
        for column in range(0, CODEWORDS, 64):
            sums = splat(np.float32(0), 64)
            for at in range(block * width, (block + 1) * width):
                words = to_float(load(quantisers.codewords, (model * dimensions + at) * CODEWORDS + column, 64))
                words *= quantisers.codeword_scales[np.uint64(model), np.uint64(at)]
                sums += words * words
            store(lengths, block * CODEWORDS + column, sums)


@step
def _fold_scales(residuals: Floats, row: np.uint64, start: int, stop: int, scales: Floats, model: int) -> np.float32:
    """Make a block r of a residual into -2 r, for codewords as they are stored. Returns |r|^2."""
    length = np.float32(0)
    for at in range(np.uint64(start), np.uint64(stop)):
        value = residuals[row, at]
        length += value * value
        residuals[row, at] = np.float32(-2) * value * scales[np.uint64(model), at]
    return length


@step
def _tabulate(scratch: Scratch, top: int, quantisers: Quantisers, model: int, tables: Floats, first: np.int64) -> None:
    """|r - w|^2 as |r|^2 + |w|^2 - 2 r.w, which takes half the multiplications."""
    dimensions, blocks = quantisers.codewords.shape[1], tables.shape[1]
    width, residuals, scales = dimensions // blocks, scratch.residuals, quantisers.codeword_scales
    row0, row1, row2, row3 = np.uint64(top), np.uint64(top + 1), np.uint64(top + 2), np.uint64(top + 3)
    for block in range(blocks):
        start, stop = block * width, (block + 1) * width
        length0 = _fold_scales(residuals, row0, start, stop, scales, model)
        length1 = _fold_scales(residuals, row1, start, stop, scales, model)
        length2 = _fold_scales(residuals, row2, start, stop, scales, model)
        length3 = _fold_scales(residuals, row3, start, stop, scales, model)
        for column in range(0, CODEWORDS, WIDTH):
            lengths = load(scratch.lengths, block * CODEWORDS + column, WIDTH)
            sum0, sum1, sum2, sum3 = lengths + length0, lengths + length1, lengths + length2, lengths + length3
            for at in range(start, stop):
                words = to_float(load(quantisers.codewords, (model * dimensions + at) * CODEWORDS + column, WIDTH))
                axis = np.uint64(at)
                sum0 += words * residuals[row0, axis]
                sum1 += words * residuals[row1, axis]
                sum2 += words * residuals[row2, axis]
                sum3 += words * residuals[row3, axis]
            for row, sums in enumerate((sum0, sum1, sum2, sum3)):
                # Rounding may leave a tiny negative, and distances are compared by their bits.
                store(tables, ((first + row) * blocks + block) * CODEWORDS + column, absolute(sums))


@step
def _run_length(centres: NDArray[np.int64], start: np.int64, quantisers: Quantisers) -> int:
    """How many tasks from `start` on have the same model and can go together."""
    count, model = 1, quantisers.model_of[centres[start]]
    while count < min(TOGETHER, len(centres) - int(start)) and quantisers.model_of[centres[start + count]] == model:
        count += 1
    return count


@kernel
def fill_tables(
    vectors: Floats,
    rows: NDArray,
    centres: NDArray,
    task: np.int64,
    quantisers: Quantisers,
    scratch: Scratch,
    tables: Floats,
    first: np.int64,
) -> int:
    """Write `tables[first : first + 4]`, each (blocks, 256), for the next tasks. Returns how many, at most four.

    Task i is `vectors[rows[i]]` about `centres[i]`. The last task that goes stands in for any more.
    """
    count, model = _run_length(centres, task, quantisers), quantisers.model_of[centres[task]]
    for place in range(TOGETHER):
        row, centre = rows[task + min(place, count - 1)], centres[task + min(place, count - 1)]
        for at in range(vectors.shape[1]):
            scratch.residuals[place, at] = vectors[row, at] - quantisers.centres[centre, at]
    rotated = quantisers.rotations.shape[2] > 0
    if rotated:
        _rotate(scratch.residuals, quantisers, model)
    if scratch.model[0] != model:
        scratch.model[0] = model
        _measure_codewords(quantisers, model, scratch.lengths)
    _tabulate(scratch, TOGETHER if rotated else 0, quantisers, model, tables, first)
    return count


@kernel
def write_codes(vectors: Floats, rows: NDArray, centres: NDArray, quantisers: Quantisers, codes: NDArray) -> None:
    """Write `codes[rows]`: the nearest codeword in each block. Rows with the same centre should be neighbours."""
    blocks = codes.shape[1]
    scratch, tables = scratch_for(quantisers, blocks), np.empty((TOGETHER, blocks, CODEWORDS), np.float32)
    numbers = np.empty(CODEWORDS, np.int32)
    for word in range(CODEWORDS):
        numbers[word] = word
    start = np.int64(0)
    while start < len(rows):
        count = fill_tables(vectors, rows, centres, start, quantisers, scratch, tables, np.int64(0))
        for place in range(count):
            for block in range(blocks):
                # A codeword's number takes the place of its distance's last eight bits, so one minimum finds both.
                best = splat(np.int32(2**31 - 1), WIDTH)
                for word in range(0, CODEWORDS, WIDTH):
                    distances = as_bits(load(tables, (place * blocks + block) * CODEWORDS + word, WIDTH))
                    best = minimum(best, distances & -CODEWORDS | load(numbers, word, WIDTH))
                codes[rows[start + place], block] = smallest(best) & (CODEWORDS - 1)
        start += count


class Rotation(enum.Enum):
    NONE = enum.auto()
    GLOBAL = enum.auto()
    LOCAL = enum.auto()  # and local codewords


def train_quantisers(
    vectors: NDArray, centres: Floats, labels: NDArray[np.int32], blocks: int, rotation: Rotation, seed: int
) -> Quantisers:
    """Model 0 is trained on all cells, and serves those with too few vectors for a model of their own."""
    cells = rows_by_label(labels, len(centres))
    enough = 1.5 * max(CODEWORDS, vectors.shape[1])
    own = [cell for cell, rows in enumerate(cells) if rotation is Rotation.LOCAL and len(rows) >= enough]
    model_of = np.zeros(len(centres), np.int32)
    model_of[own] = 1 + np.arange(len(own))
    groups = [np.arange(len(vectors)), *(cells[cell] for cell in own)]

    def train(number: int) -> Model:
        random = np.random.default_rng([seed, number])
        rows = sample(groups[number], _MAX_SAMPLES, random)
        return _train_model(floats(vectors[rows]) - centres[labels[rows]], blocks, rotation, random)

    models = on_all_cores(train, range(len(groups)))
    return Quantisers(centres, model_of, *(np.stack(field) for field in zip(*models, strict=True)))


def concatenate_quantisers(parts: list[Quantisers]) -> Quantisers:
    """The quantisers of a multi-index's halves as one, with centres and models numbered on from part to part."""
    firsts = np.cumsum([0] + [len(part.codewords) for part in parts])
    renumbered = (
        part._replace(model_of=part.model_of + int(first)) for part, first in zip(parts, firsts, strict=False)
    )
    return Quantisers(*(np.concatenate(field) for field in zip(*renumbered, strict=True)))


def encode(vectors: Floats, centres: NDArray[np.integer], quantisers: Quantisers, blocks: int) -> NDArray[np.uint8]:
    """The code of each vector's residual from its centre, shape (vectors, blocks)."""
    order, codes = np.argsort(centres), np.empty((len(vectors), blocks), np.uint8)
    write_codes(vectors, order, centres[order].astype(np.int64), quantisers, codes)
    return codes


def _in_bytes(matrix: NDArray) -> tuple[NDArray[np.int8], Floats]:
    scales = floats(np.maximum(np.abs(matrix).max(axis=1, initial=0), 1e-30) / 127)
    return np.rint(matrix / scales[:, None]).astype(np.int8, order="C"), scales


def _train_model(residuals: Floats, blocks: int, rotation: Rotation, random: np.random.Generator) -> Model:
    dimensions = residuals.shape[1]
    turn = unturned = _in_bytes(np.zeros((dimensions, 0)))
    if rotation is not Rotation.NONE:
        axes = balanced_rotation(residuals, blocks)
        turn = _in_bytes(np.pad(axes, ((0, 0), (0, padded_columns(dimensions) - dimensions))))
        residuals = residuals @ (turn[0][:, :dimensions] * turn[1][:, None])

    # k-means in all blocks at once. Codewords have shape (blocks, 256, dimensions / blocks).
    pieces = residuals.reshape(len(residuals), blocks, -1)
    origin, zeros = np.zeros((1, dimensions), np.float32), np.zeros(len(residuals), np.int32)
    codewords = sample(pieces, CODEWORDS, random).transpose(1, 0, 2)
    for _ in range(_ITERATIONS):
        model: Model = (*unturned, *_in_bytes(codewords.transpose(0, 2, 1).reshape(dimensions, CODEWORDS)))
        codes = encode(residuals, zeros, Quantisers(origin, zeros[:1], *(field[None] for field in model)), blocks)
        labels = codes + np.arange(blocks, dtype=np.int32) * CODEWORDS
        means, counts = cluster_means(pieces.reshape(labels.size, -1), labels.ravel(), blocks * CODEWORDS)
        empty = np.flatnonzero(counts == 0)
        means[empty] = pieces[random.integers(len(pieces), size=len(empty)), empty // CODEWORDS]
        codewords = means.reshape(blocks, CODEWORDS, -1)
    return *turn, *_in_bytes(codewords.transpose(0, 2, 1).reshape(dimensions, CODEWORDS))
