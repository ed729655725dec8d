import numpy as np
import pytest

from vedute.errors import UsageError
from vedute.retrieval.inverted_file import InvertedFile, invert, rarest
from vedute.retrieval.match_kernels import KERNELS, Signatures, match_kernel, sign
from vedute.retrieval.vocabulary import ProductVocabulary

RANDOM = np.random.default_rng(0)
VOCABULARY = ProductVocabulary(RANDOM.integers(50, 78, (2, 5, 32), np.uint8))
THINGS = RANDOM.integers(20, 108, (30, 64))
PHOTOS = [
    (THINGS[RANDOM.integers(30, size=n)] + RANDOM.integers(-15, 16, (n, 64))).astype(np.uint8) for n in range(4, 24, 2)
]


def selective(u):
    return np.where(u > 0.25, u**3, 0)


def cosines(x, y):
    return (x / np.linalg.norm(x, axis=1, keepdims=True)) @ (y / np.linalg.norm(y, axis=1, keepdims=True)).T


def hamming(x, y):
    return ((x > 0)[:, None] != (y > 0)).sum(axis=2)


def summed(x):
    return x.sum(axis=0, keepdims=True)


BY_THE_BOOK = {
    "bow": lambda x, y: len(x) * len(y),
    "he": lambda x, y: (np.exp(-((hamming(x, y) / 16) ** 2)) * (hamming(x, y) <= 24)).sum(),
    "vlad": lambda x, y: x.sum(axis=0) @ y.sum(axis=0),
    "smk": lambda x, y: selective(cosines(x, y)).sum(),
    "smk*": lambda x, y: selective(1 - hamming(x, y) / 32).sum(),
    "asmk": lambda x, y: selective(cosines(summed(x), summed(y))).sum(),
    "asmk*": lambda x, y: selective(1 - hamming(summed(x), summed(y)) / 32).sum(),
}


def residuals_by_word(descriptors, words):
    assigned = VOCABULARY.assign(descriptors, words)
    left, right = VOCABULARY.centres
    return {
        word: descriptors[(assigned == word).any(axis=1)].astype(float) - np.r_[left[word // 5], right[word % 5]]
        for word in np.unique(assigned)
    }


def index_of(kernel):
    signed = [sign(photo, VOCABULARY, kernel=kernel) for photo in PHOTOS]
    halves = [invert(signed[at : at + 5], range(at, at + 5), words=len(VOCABULARY)) for at in (0, 5)]
    return InvertedFile(halves, None, kernel)


@pytest.mark.parametrize("words", [1, 3])
@pytest.mark.parametrize("name", KERNELS)
def test_each_kernel_scores_as_its_formula_does(name, words):
    photos, query = [residuals_by_word(photo, 1) for photo in PHOTOS], residuals_by_word(PHOTOS[-1], words)

    def similarity(x, y):
        idf = {word: np.log((len(photos) + 1) / max(1, sum(word in photo for photo in photos))) for word in x}
        return sum(idf[word] ** 2 * BY_THE_BOOK[name](x[word], y[word]) for word in x.keys() & y.keys())

    expected = [similarity(query, p) / np.sqrt(similarity(query, query) * similarity(p, p)) for p in photos]
    scores = index_of(KERNELS[name]).scores(sign(PHOTOS[-1], VOCABULARY, words=words, kernel=KERNELS[name]))
    assert np.count_nonzero(expected) > 5
    assert scores == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("name", KERNELS)
def test_a_query_without_features_scores_nothing(name):
    assert not index_of(KERNELS[name]).scores(sign(PHOTOS[0][:0], VOCABULARY, kernel=KERNELS[name])).any()


def test_signs_are_packed_as_released_indexes_have_them():
    residuals = residuals_by_word(PHOTOS[-1], 1)
    assert {len(rows) > 1 for rows in residuals.values()} == {True, False}
    expected = np.packbits([rows.sum(axis=0) > 0 for rows in residuals.values()]).view(np.uint64)
    assert sign(PHOTOS[-1], VOCABULARY).codes.tolist() == expected.tolist()


def test_a_quarter_of_the_bits_apart_weighs_an_eighth_and_half_of_them_nothing():
    assert match_kernel("ASMK-star", tau=0).selectivity[[0, 16, 32]].tolist() == [1, 0.125, 0]
    assert match_kernel("smk*", alpha=1, tau=0.5).selectivity[[8, 16]].tolist() == [0.75, 0]


@pytest.mark.parametrize(
    ("name", "options"),
    [("asmq", {}), ("bow", {"tau": 0.1}), ("vlad", {"alpha": 2}), ("he", {"alpha": 2}), ("asmk", {"tau": 1})],
)
def test_a_kernel_refuses_what_it_has_no_use_for(name, options):
    with pytest.raises(UsageError):
        match_kernel(name, **options)


def test_a_query_on_a_budget_keeps_its_rarest_words():
    # Word w is in w + 1 of the 50 photos.
    photos = [Signatures(np.arange(n, 50, dtype=np.int32), np.zeros(50 - n, np.uint64)) for n in range(50)]
    weights = InvertedFile([invert(photos, range(50), words=50)]).weights
    assert rarest(photos[0], weights, entries=50).words.tolist() == list(range(10))
    assert rarest(photos[0], weights, entries=2000).words.tolist() == list(range(50))
