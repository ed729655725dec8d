"""Index entries for any number of photos, made from those of a real collection.

Each "city" is the real collection again with other words and other codes, so that within it photos share words, and
their codes differ, exactly as the real ones do. Between cities, words and codes meet by chance:

- Words are ranked by how many scenes have them, and a city shuffles each block of ranks. Common words therefore stay
  common. A word seen once may be rarer than that suggests, so noise is added to the counts, as much as makes a query
  meet as many unrelated photos as it really does.
- A city moves all the codes of a word together, so that the first falls on a random code. How closely those random
  codes crowd is fitted to the Hamming distances between real, unrelated photos.

What it lacks is look-alikes across cities, such as two pages of text.
"""

import itertools
from typing import NamedTuple

import numba
import numpy as np

from vedute.retrieval.inverted_file import InvertedFile, invert
from vedute.retrieval.match_kernels import Signatures

DISTANCES = 16, 20, 23  # in bits; codes further apart than the last count for nothing
_BLOCK = 1024  # ranks
_SPREAD = 2**31 - 1  # a prime, which turns ranks into words without putting the common ones together
_RANDOM_CODES = 2**16
_CALIBRATING_QUERIES = 300


class Entries(NamedTuple):
    starts: np.ndarray  # of each photo
    words: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, photos):
        return cls(np.cumsum([0, *(len(p.words) for p in photos)]), *map(np.concatenate, zip(*photos, strict=True)))

    def owners(self):
        return np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))

    def photo(self, number):
        own = slice(self.starts[number], self.starts[number + 1])
        return Signatures(self.words[own], self.codes[own])


class Cities(NamedTuple):
    """The entries have ranks for words, and codes that are relative to their word's first."""

    indexed: Entries
    asked: Entries
    words: int
    random_codes: np.ndarray

    def save(self, path):
        np.savez(path, *self.indexed, *self.asked, *self[2:])

    @classmethod
    def load(cls, path):
        with np.load(path) as file:
            arrays = list(file.values())
        return cls(Entries(*arrays[:3]), Entries(*arrays[3:6]), int(arrays[6]), arrays[7])

    def moved(self, city, entries):
        words, codes = _move(entries.words, entries.codes, self.words, self.random_codes, np.uint64(city))
        return entries._replace(words=words, codes=codes)

    def signatures(self, number, *, is_query):
        city, photo = divmod(number, len(self.indexed.starts) - 1)
        words, codes = self.moved(city, (self.asked if is_query else self.indexed).photo(photo))
        order = np.argsort(words) if is_query else slice(None)  # building a segment needs no order
        return Signatures(words[order], codes[order])


@numba.njit
def _hash(number, city):
    """16 bits."""
    mixed = (np.uint64(number) + (city << np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64((mixed ^ mixed >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(48))


@numba.njit
def _move(ranks, codes, words, random_codes, city):
    moved, recoded = np.empty_like(ranks), np.empty_like(codes)
    for entry, rank in enumerate(ranks):
        moved[entry] = (rank ^ _hash(~(rank // _BLOCK), city) % _BLOCK) * _SPREAD % words
        recoded[entry] = codes[entry] ^ random_codes[_hash(rank, city)]
    return moved, recoded


class Chance(NamedTuple):
    """How some queries meet unrelated photos."""

    holders: np.ndarray  # of each of their entries' words
    entries: np.ndarray  # of each meeting
    apart: np.ndarray  # the bits in which its two codes differ

    @classmethod
    def of(cls, queries, indexed, is_unrelated):
        ours, theirs = _meetings(queries.words, indexed.words)
        kept = is_unrelated[queries.owners()[ours], indexed.owners()[theirs]]
        ours, theirs = ours[kept], theirs[kept]
        return cls(np.bincount(ours, minlength=len(queries.words)), ours, queries.codes[ours] ^ indexed.codes[theirs])

    @property
    def commonness(self):
        return np.log1p(self.holders).mean()

    def in_rarest(self, commonness, count):
        """`apart` for so many meetings in the least common words, which are the ones that prediction reads."""
        shuffled = np.random.default_rng(0).permutation(len(self.entries))
        return self.apart[shuffled[np.argsort(commonness[self.entries[shuffled]], kind="stable")[:count]]]


def fit_cities(indexed, asked, words, scenes, *, entries):
    """Fit to real photos' signatures, where those of different `scenes` are unrelated. Prints how well it went.

    `entries` is how many a query will be able to read in each city.
    """
    sample = np.arange(0, len(asked), max(1, len(asked) // _CALIBRATING_QUERIES))
    real_queries, real_index, asked = Entries.of([asked[n] for n in sample]), Entries.of(indexed), Entries.of(asked)
    is_unrelated, read = scenes[sample, None] != scenes, entries * len(sample)
    real = Chance.of(real_queries, real_index, is_unrelated)
    real_shares = _shares(real.in_rarest(real.holders, read))

    codes, split = np.r_[real_index.codes, asked.codes], [len(real_index.codes)]
    _, firsts, word = np.unique(np.r_[real_index.words, asked.words], return_index=True, return_inverse=True)
    relative = np.split(codes ^ codes[firsts[word]], split)
    in_scenes = np.sort(word[split[0] :] << 32 | scenes[asked.owners()])
    counts = np.bincount(in_scenes[np.diff(in_scenes, prepend=-1) > 0] >> 32, minlength=len(firsts))
    noise = np.random.default_rng(0).exponential(size=len(counts))

    def cities_with(blur, random_codes):
        keys = counts + blur * noise
        order, ranks = np.argsort(-keys), np.empty(len(keys), np.int32)
        # The words that no photo has get the same noise, and so many of them come first.
        ranks[order] = np.arange(len(keys)) + (words - len(keys)) * np.exp(-keys[order] / blur)
        parts = zip((real_index, asked), np.split(ranks[word], split), relative, strict=True)
        cities = Cities(*(Entries(entries.starts, *own) for entries, *own in parts), words, random_codes)
        ranked = Entries.of([cities.asked.photo(n) for n in sample])
        met = cities.moved(0, ranked), cities.moved(1, cities.indexed)
        return cities, met, Chance.of(*met, is_unrelated), -ranked.words

    low, high = 0.1, 10
    for _ in range(7):
        blur = np.sqrt(low * high)
        *_, plain, commonness = cities_with(blur, np.zeros(_RANDOM_CODES, np.uint64))
        low, high = (blur, high) if plain.commonness > real.commonness else (low, blur)
    apart = plain.in_rarest(commonness, read)[:: max(1, read // 200_000)]
    a, b = np.random.default_rng(0).integers(_RANDOM_CODES, size=(2, len(apart)))

    def misfit(table):
        """Codes that lie too far apart would flatter both recall and speed, so they count for more."""
        errors = np.log(_shares(apart ^ table[a] ^ table[b]) / real_shares)
        return np.maximum(errors, -8 * errors).sum()

    biases = itertools.product(np.linspace(0.35, 0.9, 12), (0, 0.25, 0.5, 1, 2))
    cities, met, chance, commonness = cities_with(blur, min(itertools.starmap(_random_codes, biases), key=misfit))
    _describe("Real", real_queries, real_index, words, is_unrelated, real, real_shares)
    _describe("Synthetic", *met, words, is_unrelated, chance, _shares(chance.in_rarest(commonness, read)))
    return cities


def _describe(title, queries, indexed, words, is_unrelated, chance, shares):
    photos = range(len(indexed.starts) - 1)
    index = InvertedFile([invert(list(map(indexed.photo, photos)), photos, words=words)])
    best = np.median([index.scores(queries.photo(n))[others].max() for n, others in enumerate(is_unrelated)])
    within = ", ".join(f"{share:.2%} within {bits}" for share, bits in zip(shares, DISTANCES, strict=True))
    print(
        f"{title}: unrelated photos share {chance.holders.sum() / is_unrelated.sum():.2f} words, and "
        f"{np.mean(chance.holders == 0):.1%} of a query's words meet none. Of the codes that it reads, {within} bits. "
        f"Its best unrelated score is {best:.5f}, in the median.",
        flush=True,
    )


def _meetings(ours, theirs):
    """The places of every two equal words."""
    order = np.sort(theirs.astype(np.int64) << 32 | np.arange(len(theirs)))
    by_word = np.argsort(ours)
    starts, ends = (np.searchsorted(order >> 32, ours[by_word], side) for side in ("left", "right"))
    counts = ends - starts
    return by_word.repeat(counts), order[(ends - counts.cumsum()).repeat(counts) + np.arange(counts.sum())] & 2**32 - 1


def _shares(apart):
    return (np.bincount(np.bitwise_count(apart), minlength=65).cumsum()[list(DISTANCES)] + 1) / (len(apart) + 1)


def _random_codes(most, power):
    """Each leans towards zero by a bias of its own."""
    random = np.random.default_rng(0)
    bias = most * random.random((_RANDOM_CODES, 1), np.float32) ** power
    return np.packbits(2 * random.random((_RANDOM_CODES, 64), np.float32) < 1 - bias).view(np.uint64)
