"""A photo as a match kernel sees it: its words, each with a code for what the word leaves unsaid."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.retrieval.kernels import ASMK_STAR, BITS, UNIT, MatchKernel
from vedute.retrieval.vocabulary import ProductVocabulary
from vedute.simd.compiler import kernel

_LARGEST_SUM = 2**15 - 1


class Signatures(NamedTuple):
    words: NDArray[np.int32]  # ascending; each once if the kernel aggregates
    codes: NDArray  # uint64 signs, shape (words,), or int16 vectors, shape (words, dimensions)


def sign(
    descriptors: NDArray[np.uint8], vocabulary: ProductVocabulary, *, words: int = 1, kernel: MatchKernel = ASMK_STAR
) -> Signatures:
    """Encode a photo's descriptors, each assigned to its `words` nearest words."""
    return sign_rows(descriptors, vocabulary, words, kernel)[0]


def sign_rows(
    descriptors: NDArray[np.uint8], vocabulary: ProductVocabulary, words: int, kernel: MatchKernel
) -> tuple[Signatures, NDArray[np.int64]]:
    """The signatures, and the descriptor that each came from if the kernel does not aggregate."""
    if not len(descriptors):
        descriptors = descriptors.reshape(0, 2 * vocabulary.centres.shape[2])
    assigned = vocabulary.assign(descriptors, words)
    ordered = np.sort(assigned.astype(np.int64) << 32 | np.arange(len(descriptors))[:, None], axis=None)
    word, rows = (ordered >> 32).astype(np.int32), ordered & 0xFFFFFFFF
    word, residuals = _residuals(word, descriptors.take(rows, axis=0), vocabulary.meanings(word), kernel.aggregated)
    return Signatures(word, _encode(residuals, kernel)), rows


def _encode(residuals: NDArray[np.int16], kernel: MatchKernel) -> NDArray:
    if kernel.code == "signs":
        return np.packbits(residuals[:, :BITS] > 0).view(np.uint64)
    if kernel.code == "residual":
        return residuals
    vectors = residuals.astype(np.float32)
    return np.rint(vectors * (UNIT / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1))).astype(np.int16)


@kernel
def _residuals(words: NDArray[np.int32], descriptors: NDArray, centres: NDArray, summed: bool) -> tuple:
    dimensions = descriptors.shape[1]
    kept = np.empty(len(words), np.int32)
    residuals = np.zeros((len(words), max(dimensions, BITS)), np.int16)
    total = np.zeros(dimensions, np.int32)
    count = 0
    for row in range(len(words)):
        for column in range(dimensions):
            total[column] += np.int32(descriptors[row, column]) - np.int32(centres[row, column])
        if not summed or row + 1 == len(words) or words[row + 1] != words[row]:
            kept[count] = words[row]
            for column in range(dimensions):
                residuals[count, column] = min(max(total[column], -_LARGEST_SUM), _LARGEST_SUM)
                total[column] = 0
            count += 1
    return kept[:count], residuals[:count]
