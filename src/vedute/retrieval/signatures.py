"""A photo as ASMK* sees it: for each of its words, the signs of its descriptors' summed residuals (Tolias et al. 2013)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.retrieval.vocabulary import ProductVocabulary
from vedute.simd.compiler import kernel

BITS = 64


class Signatures(NamedTuple):
    words: NDArray[np.int32]  # ascending, each once
    codes: NDArray[np.uint64]


def sign(descriptors: NDArray[np.uint8], vocabulary: ProductVocabulary, *, words: int = 1) -> Signatures:
    """Aggregate a photo's descriptors, each assigned to its `words` nearest words."""
    assigned = vocabulary.assign(descriptors, words)
    ordered = np.sort(assigned.astype(np.int64) << 32 | np.arange(len(descriptors))[:, None], axis=None)
    word, rows = (ordered >> 32).astype(np.int32), ordered & 0xFFFFFFFF
    distinct, signs = _aggregate(word, descriptors.take(rows, axis=0), vocabulary.meanings(word))
    return Signatures(distinct, np.packbits(signs, axis=1).view(np.uint64).ravel())


@kernel
def _aggregate(words: NDArray[np.int32], descriptors: NDArray, centres: NDArray) -> tuple[NDArray, NDArray]:
    distinct = np.empty(len(words), np.int32)
    signs = np.zeros((len(words), BITS), np.bool_)
    dimensions = min(descriptors.shape[1], BITS)
    residual = np.zeros(dimensions, np.int32)
    count = 0
    for row in range(len(words)):
        for column in range(dimensions):
            residual[column] += np.int32(descriptors[row, column]) - np.int32(centres[row, column])
        if row + 1 == len(words) or words[row + 1] != words[row]:
            distinct[count] = words[row]
            for column in range(dimensions):
                signs[count, column] = residual[column] > 0
                residual[column] = 0
            count += 1
    return distinct[:count], signs[:count]
