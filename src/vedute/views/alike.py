"""Which photos people would take for the same subject, by the cosine between their embeddings.

No one threshold serves: shots of a pyramid have cosines of 0.7, and those of a long wall 0.2. So each cosine is held
against the photo's *local scale*, the cosine of its tenth nearest neighbour (Zelnik-Manor and Perona 2004).
"""

import numpy as np
from numpy.typing import NDArray

from vedute.views.graph import BoolArray, FloatArray, IntArray

EmbeddingCodes = NDArray[
    np.int8
]  # (photos, dimensions): unit vectors times `_UNIT`; all zeros for a photo without an embedding

MAX_SAMPLE = 2000  # photos that stand for a larger set, so that the cost of ranking does not grow with its square

_UNIT = 127
_DIMENSIONS = 128
_MAX_NEIGHBOURS = 10
_MIN_USUAL_SCALE = 0.25  # where nothing is alike, the nearest neighbours must not pass for it
_MIN_SCALE = 0.75  # of the usual one
_SHOWN = 0.6, 1.0  # in local scales: a view begins to show a photo, and shows it in full
_SAME_VIEW = 0.55, 0.75  # cosines, whatever the scale
_CLOSE = 0.6, 0.8  # of the way from unrelated to equal
_ROWS_AT_ONCE = 4096


def encode_embeddings(embeddings: FloatArray) -> EmbeddingCodes:
    """Centre and shorten embeddings, whose rows are zeros where unknown. What all photos share tells none apart."""
    is_known = np.count_nonzero(embeddings, axis=1) > 0
    if is_known.sum() < 2:
        return np.zeros((len(embeddings), 0), np.int8)
    some = embeddings[sample_photos(np.flatnonzero(is_known))]
    mean = _mean_of_subjects(some)
    some = some - mean
    is_wide = len(some) < some.shape[1]
    axes = np.linalg.svd(some if is_wide else some.T @ some, full_matrices=False).Vh[:_DIMENSIONS].T
    reduced = (embeddings @ axes - mean @ axes) * is_known[:, None]
    return np.rint(_UNIT * reduced / np.linalg.norm(reduced, axis=1, keepdims=True).clip(1e-6)).astype(np.int8)


def _mean_of_subjects(vectors: FloatArray) -> FloatArray:
    """Each group of close photos counts once. Less the mean of one vast subject, all other photos would look alike."""
    table = vectors @ vectors.T
    unrelated = min(float(np.quantile(table[::7], 0.1)), 0.99)
    weights = 1 / ramp((table - unrelated) / (1 - unrelated), *_CLOSE).sum(axis=1).clip(1)
    return weights @ vectors / (weights.sum() + 1)  # the mean of only a few would push them all apart


def sample_photos(photos: IntArray) -> IntArray:
    """At most `MAX_SAMPLE` of them, in their order. Each one's turn is its own, so like subsets get like samples."""
    if len(photos) <= MAX_SAMPLE:
        return photos
    turns = photos.astype(np.uint32) * np.uint32(2_654_435_761)
    return photos[np.sort(np.argpartition(turns, MAX_SAMPLE)[:MAX_SAMPLE])]


def cosines(codes: EmbeddingCodes, rows: IntArray, columns: IntArray) -> NDArray[np.float32]:
    """Shape (rows, columns). The products are whole numbers that floats hold exactly, so every CPU agrees."""
    products = codes[rows].astype(np.float32) @ codes[columns].astype(np.float32).T
    products *= 1 / _UNIT**2
    return products


def cosines_to(codes: NDArray[np.float32], row: int) -> NDArray[np.float32]:
    """One column of `cosines`, from codes that are floats already."""
    return (codes @ codes[row]) * np.float32(1 / _UNIT**2)


def nearest(table: FloatArray, rows: IntArray, columns: IntArray) -> tuple[IntArray, FloatArray]:
    """From `cosines`, the places in `columns` of each row's nearest other photos and their cosines, nearest first.

    Small sets have small subjects, so they get fewer neighbours.
    """
    count = min(int(np.clip(len(columns) // 20, 2, _MAX_NEIGHBOURS)), len(columns))
    others, every = np.where(rows[:, None] == columns, np.float32(-1), table), np.arange(len(rows))
    places, values = np.empty((len(rows), count), np.int64), np.empty((len(rows), count), np.float32)
    for turn in range(count):  # several times faster than `argpartition`
        places[:, turn] = others.argmax(axis=1)
        values[:, turn], others[every, places[:, turn]] = others[every, places[:, turn]], -1
    return places, values


def nearest_in_sample(codes: EmbeddingCodes) -> tuple[IntArray, FloatArray]:
    """Every photo's nearest in a sample of all, and their cosines."""
    photos = np.arange(len(codes))
    some = sample_photos(np.flatnonzero(codes.any(axis=1)))
    batches = np.split(photos, range(_ROWS_AT_ONCE, len(photos), _ROWS_AT_ONCE))
    places, values = zip(*(nearest(cosines(codes, rows, some), rows, some) for rows in batches), strict=True)
    return some[np.concatenate(places)], np.concatenate(values)


def usual_scale(nearest_cosines: FloatArray) -> float:
    return max(float(np.median(nearest_cosines[:, -1])), _MIN_USUAL_SCALE)


def local_scales(nearest_cosines: FloatArray) -> FloatArray:
    return np.maximum(nearest_cosines[:, -1], _MIN_SCALE * usual_scale(nearest_cosines))


def ramp(values: FloatArray, low: float, high: float) -> FloatArray:
    """0 up to `low`, 1 from `high`, and in proportion between."""
    return ((values - low) * (1 / (high - low))).clip(0, 1)


def shown(cosine: FloatArray, scale: FloatArray) -> FloatArray:
    """From 0 to 1: how far a view stands for a photo that has this local scale."""
    return ramp(cosine / scale, *_SHOWN)


def stands_for(cosine: FloatArray, scale: FloatArray) -> BoolArray:
    return shown(cosine, scale) > 0.25


def sameness(cosine: FloatArray) -> FloatArray:
    """From 0 to 1: how surely two photos are the same view."""
    return ramp(cosine, *_SAME_VIEW)


def alike(codes: EmbeddingCodes, scales: FloatArray, views: IntArray, among: BoolArray) -> list[IntArray]:
    """For each view, the photos `among` that it stands for and that are more like it than like another, best first."""
    if not codes.size or not len(views):
        return [views[:0]] * len(views)
    photos = np.flatnonzero(among)
    batches = np.split(photos, range(_ROWS_AT_ONCE, len(photos), _ROWS_AT_ONCE))
    tables = (cosines(codes, rows, views) for rows in batches)
    best, cosine = map(np.concatenate, zip(*((t.argmax(axis=1), t.max(axis=1)) for t in tables), strict=True))
    kept = np.flatnonzero(stands_for(cosine, scales[photos]))
    kept = kept[np.lexsort((-cosine[kept], best[kept]))]
    return np.split(photos[kept], np.searchsorted(best[kept], np.arange(1, len(views))))
