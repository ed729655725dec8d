"""Match kernels in one model: bag of words, Hamming embedding, VLAD, SMK and ASMK (Tolias, Avrithis and Jegou 2013).

    K(X, Y) = gamma(X) gamma(Y) sum over words c of idf(c)^2 M(X_c, Y_c),  with gamma such that K(X, X) = 1

A photo's signatures are its visual words, each with its residual's code. M sums a selectivity over all pairs of the two
photos' codes for a word. Kernels differ only in how a residual becomes a code, in the selectivity, and in whether a
word's residuals are aggregated first, which removes burstiness.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.errors import UsageError
from vedute.methods import choose
from vedute.retrieval.vocabulary import ProductVocabulary
from vedute.settings import within
from vedute.simd.compiler import kernel, read_only, step
from vedute.simd.lanes import bits, load

BITS = 64
UNIT = 2**12  # the length of a direction, whose entries are 16-bit integers

# Weights by Hamming distance for signs; for vectors, alpha, tau and the factor that turns a dot product into u.
Selectivity = NDArray[np.float32] | tuple[float, float, float]

_HALF = BITS // 2
_MAX_SUM = 2**15 - 1


@dataclass(frozen=True)
class MatchKernel:
    code: Literal["signs", "direction", "residual"]
    aggregated: bool
    alpha: float = 3.0  # the selectivity is sign(u) |u|^alpha where u > tau, and else 0
    tau: float = 0.25
    width: float | None = None  # in bits; if given, exp(-(h / width)^2) of the Hamming distance h replaces the power

    @property
    def selectivity(self) -> Selectivity:
        if self.code != "signs":
            return 1 / UNIT**2 if self.code == "direction" else 1.0, self.alpha, self.tau
        distance = np.arange(BITS + 1, dtype=np.float32)
        u = 1 - 2 * distance / BITS
        power = np.sign(u) * np.abs(u) ** self.alpha
        return np.where(u > self.tau, power if self.width is None else np.exp(-((distance / self.width) ** 2)), 0)

    @property
    def matches_itself_by_one(self) -> bool:
        """Whether M(X_c, X_c) is 1 for every word that a photo has."""
        return self.aggregated and self.code != "residual"


ASMK_STAR = MatchKernel("signs", aggregated=True)
KERNELS = {
    "bow": MatchKernel("signs", aggregated=False, tau=-math.inf, width=math.inf),  # tf-idf: every pair counts 1
    "he": MatchKernel("signs", aggregated=False, tau=1 - 2 * 24.5 / BITS, width=16),  # Hamming embedding, 24 bits
    "vlad": MatchKernel("residual", aggregated=True, alpha=1.0, tau=-math.inf),
    "smk": MatchKernel("direction", aggregated=False),
    "smk*": MatchKernel("signs", aggregated=False),
    "asmk": MatchKernel("direction", aggregated=True),
    "asmk*": ASMK_STAR,
}


def match_kernel(name: str, *, alpha: float | None = None, tau: float | None = None) -> MatchKernel:
    """A kernel by name, with its selectivity changed if asked. "-star" may stand for "*", which shells expand."""
    kernel = choose("kernel", str(name).lower().replace("-star", "*"), KERNELS)
    if (alpha is not None and (kernel.width or kernel.code == "residual")) or (tau is not None and kernel.tau < -1):
        raise UsageError(f"the kernel {name} has no {'alpha' if alpha is not None else 'tau'}")
    if alpha is not None:
        kernel = replace(kernel, alpha=within("alpha", alpha, 0.0, 20.0))
    return kernel if tau is None else replace(kernel, tau=within("tau", tau, -1.0, 0.99))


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
    return encode(descriptors, vocabulary.assign(descriptors, words), vocabulary, kernel)


def encode(
    descriptors: NDArray[np.uint8],
    assigned: NDArray[np.int32],
    vocabulary: ProductVocabulary,
    kernel: MatchKernel = ASMK_STAR,
) -> tuple[Signatures, NDArray[np.int64]]:
    """As `sign_rows`, for descriptors whose words are known."""
    ordered = np.sort(assigned.astype(np.int64) << 32 | np.arange(len(descriptors))[:, None], axis=None)
    centres = vocabulary.centres
    halves = read_only(np.ascontiguousarray(descriptors).reshape(len(descriptors), 2, centres.shape[2]))
    words, signs, residuals = _residuals(ordered, halves, centres, kernel.aggregated, kernel.code == "signs")
    if kernel.code == "direction":
        vectors = residuals.astype(np.float32)
        lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)
        residuals = np.rint(vectors * (UNIT / lengths)).astype(np.int16)
    return Signatures(words, signs if kernel.code == "signs" else residuals), ordered & 0xFFFFFFFF


@step
def _as_code(low: int, high: int) -> np.uint64:
    """Two halves' signs, with each byte's first in its highest bit, as `np.packbits` has them."""
    signs = low | high << _HALF
    for width, mask in (1, 0x5555555555555555), (2, 0x3333333333333333), (4, 0x0F0F0F0F0F0F0F0F):
        signs = (signs >> width) & mask | (signs & mask) << width
    return np.uint64(signs)


@kernel
def _residuals(ordered: NDArray[np.int64], halves: NDArray, centres: NDArray, summed: bool, as_signs: bool) -> tuple:
    """`ordered` has each word above the row of its descriptor. Returns the words, and their signs or residuals."""
    per_half, half = np.uint32(centres.shape[1]), centres.shape[2]
    words, signs = np.empty(len(ordered), np.int32), np.empty(len(ordered), np.uint64)
    total = np.zeros(max(2 * half, BITS), np.int32)
    residuals = np.empty((0 if as_signs else len(ordered), len(total)), np.int16)
    count, is_first = 0, True
    for entry in range(len(ordered)):
        word, row = ordered[entry] >> 32, ordered[entry] & 0xFFFFFFFF
        is_last = not summed or entry + 1 == len(ordered) or ordered[entry + 1] >> 32 != word
        left = np.int64(np.uint32(word) // per_half)
        right = word - left * per_half
        if as_signs and is_first and is_last and half == _HALF:  # nearly always; there is nothing to add up
            low = load(halves, row * BITS, _HALF) > load(centres, left * _HALF, _HALF)
            high = load(halves, row * BITS + _HALF, _HALF) > load(centres, (per_half + right) * _HALF, _HALF)
            signs[count] = _as_code(bits(low), bits(high))
        else:
            for side, centre in enumerate((left, right)):
                sums, values, origin = total[side * half :], halves[row, side], centres[side, centre]
                for column in range(half):
                    sums[column] += np.int32(values[column]) - np.int32(origin[column])
            if is_last:
                signs[count] = _as_code(bits(load(total, 0, _HALF) > 0), bits(load(total, _HALF, _HALF) > 0))
                for column in range(0 if as_signs else len(total)):
                    residuals[count, column] = min(max(total[column], -_MAX_SUM), _MAX_SUM)
                total[:] = 0
        words[count] = word
        count, is_first = count + is_last, is_last
    return words[:count], signs[:count], residuals[:count]
