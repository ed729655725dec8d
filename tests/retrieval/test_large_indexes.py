import numpy as np
import pytest

from vedute.retrieval.inverted_file import InvertedFile, invert
from vedute.retrieval.join import add_up, find_hits, split_queries, word_ranges
from vedute.retrieval.match_kernels import ASMK_STAR, Signatures
from vedute.retrieval.vocabulary import ProductVocabulary
from vedute.vectors.nearest import Points


def photos_of(words, seed):
    """Sixty photos that draw on a few hundred words, the first and the last among them. One has none."""
    random = np.random.default_rng(seed)
    used = np.unique(np.r_[0, words - 1, random.integers(words, size=300)]).astype(np.int32)
    chosen = [used[random.random(len(used)) < share] for share in np.r_[0, random.uniform(0.1, 1, 59)]]
    return [Signatures(own, np.bitwise_and(*random.integers(2**64, size=(2, len(own)), dtype="u8"))) for own in chosen]


def index_of(photos, words):
    return InvertedFile([invert(photos[a:b], range(a, b), words=words) for a, b in [(0, 1), (1, 3), (3, 60)]])


@pytest.mark.parametrize("words", [700, 1024, 3_000_001])
def test_scores_follow_the_formula_whatever_the_size_of_the_vocabulary(words):
    photos = photos_of(words, seed=words)
    index, query = index_of(photos, words), photos[5]
    used, holders = np.unique(np.concatenate([photo.words for photo in photos]), return_counts=True)

    def similarity(x, y):
        shared, a, b = np.intersect1d(x.words, y.words, return_indices=True)
        idf = np.log(61 / holders[np.searchsorted(used, shared)])
        return idf**2 @ ASMK_STAR.selectivity[np.bitwise_count(x.codes[a] ^ y.codes[b])]

    expected = [similarity(query, p) / np.sqrt(similarity(query, query) * similarity(p, p)) for p in photos[1:]]
    assert index.scores(query) == pytest.approx([0, *expected], abs=1e-5)
    for segment in index.segments:
        assert segment.is_sound(words) and not segment.is_sound(words + 256)
        assert segment.starts.nbytes + segment.remainders.nbytes <= len(segment.photos) + words / 64 + 8


@pytest.mark.parametrize(("words", "parts", "are_alike"), [(700, 1, True), (700, 9, False), (3_000_001, 4, False)])
def test_a_join_gives_the_scores_of_queries_asked_one_by_one(words, parts, are_alike):
    photos = [photo._replace(codes=photo.codes >> 48 * are_alike) for photo in photos_of(words, seed=parts)]
    index, ranges = index_of(photos, words), word_ranges(words, parts)
    batches = [split_queries(photos[first : first + 20], first, ranges) for first in (40, 0, 20)]
    hits = [find_hits(batches, *part, index.segments, index.weights, queries=60) for part in enumerate(ranges)]
    added = [*add_up(hits, range(7), index.weights), *add_up(hits, range(7, 60), index.weights)]
    for query, norm, (places, scores) in zip(photos, index.weights.norms, added, strict=True):
        assert np.bincount(places, scores, 60) / norm == pytest.approx(index.scores(query), abs=1e-5)


def test_a_large_vocabulary_finds_nearly_always_the_nearest_word_and_alike_in_any_batch():
    random = np.random.default_rng(0)
    centres, descriptors = np.split(random.normal(64, 40 / np.arange(2, 18), (3000, 2, 16)).clip(0, 127), [2000])
    centres, descriptors = centres.astype(np.uint8).swapaxes(0, 1), descriptors.astype(np.uint8)
    vocabulary = ProductVocabulary(centres)
    left, right = (Points(centres[side]).nearest(descriptors[:, side]).index[:, 0] for side in (0, 1))
    words = vocabulary.assign(descriptors.reshape(-1, 32), 3)
    assert np.mean(words[:, 0] == 2000 * left + right) > 0.98
    assert vocabulary.assign(descriptors[7:9].reshape(-1, 32), 3).tolist() == words[7:9].tolist()
