"""A search's options, and the index that the searches of one snapshot share.

Once built, the index never opens the catalogue: a worker thread that did would queue behind a writer, which itself
waits for the caller's transaction to end.
"""

import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedute.errors import VeduteError
from vedute.features.local import LocalFeatures
from vedute.ids import ContentId, Node
from vedute.matching.matcher import VERIFIERS, Verifier
from vedute.matching.tentative import Tentative
from vedute.matching.verification import DescribedPhoto
from vedute.methods import Methods, choose
from vedute.queries.snapshot import Snapshot, cached_per_snapshot
from vedute.retrieval.inverted_file import InvertedFile, Segment, invert
from vedute.retrieval.match_kernels import ASMK_STAR, BITS, MatchKernel, match_kernel, sign
from vedute.retrieval.vocabulary import ProductVocabulary
from vedute.retrieval.word_pairs import Quantised, WordPairs, quantise_features
from vedute.settings import within
from vedute.simd.threads import usable_cores
from vedute.store.features import FeatureReader
from vedute.store.index import QUERY_WORDS, StoredIndex
from vedute.store.pair_table import number_pairs
from vedute.views.graph import IntArray

RERANKERS: Methods[Callable[[Tentative, NDArray[np.float32]], float]] = Methods(
    "re-ranking",
    {
        "hpm": "vedute.matching.hough_pyramid:hpm_score",
        "fsm": "vedute.matching.fast_spatial:fsm_score",
        "spectral": "vedute.matching.spectral:spectral_score",
    },
)

_MAX_BYTES = 4 * 2**30  # for an index that is built in memory
_PHOTOS_AT_ONCE = 1024  # of such an index; building takes a few times the memory of the result
_MAX_QUANTISED = 10_000  # photos kept ready for re-ranking, at 60 KB each


@dataclass(frozen=True)
class Options:
    kernel: str = "asmk*"
    alpha: float | None = None  # the kernel's own unless given
    tau: float | None = None
    words: int = QUERY_WORDS  # that each of the query's descriptors is assigned to

    rerank: str | None = None  # spatial matching on the index's correspondences, before anything is verified
    rerank_depth: int = 1000

    verifier: str | Verifier | None = None  # the collection's own unless given
    shortlist: int = 40  # the best scores, which are all checked
    expand: bool = True  # follow the match graph from the photos that match
    further_checks: int = 60  # of the photos to which it leads
    second_look: str | None = None  # off, quick or full; in full unless the collection has it off

    def __post_init__(self) -> None:
        if self.second_look is not None:
            choose("second look", self.second_look, dict.fromkeys(["off", "quick", "full"]))
        within("words", self.words, 1, 4)
        within("rerank_depth", self.rerank_depth, 1, 10_000)
        within("shortlist", self.shortlist, 0, math.inf)
        within("further_checks", self.further_checks, 0, math.inf)
        match_kernel(self.kernel, alpha=self.alpha, tau=self.tau)
        for name, methods in ("rerank", RERANKERS), ("verifier", VERIFIERS):
            if (method := getattr(self, name)) is not None:
                object.__setattr__(self, name, methods.name_of(method))

    @classmethod
    def given(cls, **options: Any) -> "Options":
        """With the default for each option that is None."""
        known = {field.name: field for field in fields(cls)}
        for name in options:
            choose("option", name, known)
        return cls(**{name: value for name, value in options.items() if value is not None})

    @property
    def match_kernel(self) -> MatchKernel:
        return match_kernel(self.kernel, alpha=self.alpha, tau=self.tau)


class SearchIndex:
    def __init__(self, snapshot: Snapshot, record: StoredIndex) -> None:
        store = snapshot.store
        self.record, self.settings = record, store.settings
        self.graph, self.contents = snapshot.graph, snapshot.node_contents
        self.features = FeatureReader.of(store)
        # A mine or `forget` that is under way may have erased photos that the snapshot still lists.
        self.is_held = np.isin(self.contents, list(self.features.channels[0].places))
        self.vocabulary = record.load_vocabulary(store.shards)
        self.quantised = lru_cache(_MAX_QUANTISED)(partial(_quantised, self.features, self.vocabulary))
        self._stored = record.load_inverted_file(store.shards) if record.weights else None
        self._files: dict[MatchKernel, tuple[InvertedFile, IntArray]] = {}
        self._building = threading.Lock()

    @classmethod
    def of(cls, snapshot: Snapshot) -> "SearchIndex":
        if not snapshot.graph.size:
            raise VeduteError(f"{snapshot.store.folder} has no photos to search yet")
        record = StoredIndex.of(snapshot.store)
        if record is None:
            raise VeduteError(
                f"the index of {snapshot.store.folder} is being made again; "
                "wait for `vedute mine` to finish, or run it again if it was stopped"
            )
        return _opened(snapshot, record)

    def content_of(self, node: Node) -> ContentId:
        return ContentId(self.contents.item(node))

    def photo(self, node: Node) -> DescribedPhoto:
        return self.features.photo(self.content_of(node))

    def inverted_file(self, kernel: MatchKernel) -> tuple[InvertedFile, IntArray]:
        """A kernel's index, and each node's place in it: -1 if it has none. The default and the latest are kept."""
        if (ready := self._files.get(kernel)) is None:
            with self._building:
                if (ready := self._files.get(kernel)) is None:
                    self._files = {other: kept for other, kept in self._files.items() if other == ASMK_STAR}
                    file = self._open(kernel)
                    # The index may also hold contents that are deleted, copies, or newer than the snapshot.
                    found, is_indexed = number_pairs(self.contents[:, None], file.keys)
                    places = np.full(len(self.contents), -1)
                    places[is_indexed] = found[:, 0]
                    ready = self._files[kernel] = file, np.where(self.is_held, places, -1)
        return ready

    def scores(self, query: LocalFeatures, options: Options) -> NDArray[np.float32]:
        """Each node's similarity to the query, which is at most 1."""
        kernel = options.match_kernel
        file, places = self.inverted_file(kernel)
        signed = sign(query.unmasked_descriptors, self.vocabulary, words=options.words, kernel=kernel)
        scores = np.append(file.scores(signed), np.float32(0))[places].clip(max=1)
        if options.rerank and len(nodes := best(scores, options.rerank_depth)):
            score = RERANKERS[options.rerank]
            pairs = WordPairs(quantise_features(query, self.vocabulary, words=options.words), file.weights.words)
            spatial = np.array([score(*pairs.with_photo(self.quantised(c))) for c in self.contents[nodes].tolist()])
            spatial /= file.weights.norms[places[nodes]] * np.sqrt(file.weights.words[signed.words].sum())
            scores[nodes] = raised(scores[nodes[-1]], spatial + 1e-3 * scores[nodes])  # ties keep their order
        return scores

    def _open(self, kernel: MatchKernel) -> InvertedFile:
        if self._stored and (kernel.code, kernel.aggregated) == (ASMK_STAR.code, ASMK_STAR.aggregated):
            return InvertedFile(self._stored.segments, self._stored.weights, kernel)
        contents = self.features.in_stored_order(self.contents[self.is_held].tolist())
        code_bytes = BITS // 8 if kernel.code == "signs" else 2 * max(BITS, 2 * self.vocabulary.centres.shape[2])
        needed = len(contents) * len(self.settings.features) * self.settings.max_features * (code_bytes + 2)
        if needed > _MAX_BYTES:
            raise VeduteError(
                f"this kernel's index would take {needed / 2**30:.1f} GiB of memory, and the limit is "
                f"{_MAX_BYTES // 2**30} GiB; use asmk*, which is stored with the collection"
            )
        batches = [contents[start : start + _PHOTOS_AT_ONCE] for start in range(0, len(contents), _PHOTOS_AT_ONCE)]
        with ThreadPoolExecutor(usable_cores()) as pool:
            return InvertedFile([self._segment(batch, kernel, pool) for batch in batches], None, kernel)

    def _segment(self, contents: list[ContentId], kernel: MatchKernel, pool: ThreadPoolExecutor) -> Segment:
        signed = pool.map(
            lambda c: sign(self.features[c].unmasked_descriptors, self.vocabulary, kernel=kernel), contents
        )
        return invert(list(signed), contents, words=len(self.vocabulary))


@cached_per_snapshot
def _opened(snapshot: Snapshot, record: StoredIndex) -> SearchIndex:
    return SearchIndex(snapshot, record)


def _quantised(features: FeatureReader, vocabulary: ProductVocabulary, content: ContentId) -> Quantised:
    return quantise_features(features[content], vocabulary)


def best(scores: NDArray[np.floating], count: int) -> IntArray:
    """The places of the highest scores, best first, leaving out those of 0. Ties go to the lower place."""
    places = np.flatnonzero(scores)
    if 0 < count < len(places):
        places = places[scores[places] >= np.partition(scores[places], -count)[-count]]
    return places[np.argsort(-scores[places], kind="stable")[:count]]


def raised(scores: NDArray[np.floating], evidence: NDArray[np.floating]) -> NDArray[np.floating]:
    """Scores moved towards 1 by evidence of any size. With none they stay as they are."""
    return (scores + evidence) / (1 + evidence)
