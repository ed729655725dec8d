"""Pairs of contents: those waiting to be verified, those tried, and the edges among them. Always a < b."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vedute.ids import ContentId
from vedute.store.catalogue import AMONG, listed
from vedute.store.folder import Store

_HEADER = struct.Struct("<3H")
_ROWS_AT_ONCE = 2**16  # as Python objects, a pair takes nine times the room

Pairs = NDArray[np.int64]  # (pairs, 2)
_PAIR = np.dtype((np.int64, 2))


def pack_inliers(inliers: NDArray[np.integer]) -> bytes:
    """About 14 bits an inlier, since a crowded scene has more of them than of features.

    `inliers` has shape (inliers, 2), and no feature is in it twice. After three 16-bit numbers (the inliers, the bits
    in the mask, and the bits in a number) come a mask of the first photo's features that match, and then their
    partners' numbers, one plane of bits after another.
    """
    firsts, seconds = inliers.T
    partner = np.zeros(firsts.max() + 1, np.uint16)
    partner[firsts] = seconds + 1
    is_matched = partner > 0
    partners, width = partner[is_matched] - 1, int(seconds.max()).bit_length()
    planes = partners & _place_values(width) > 0
    return _HEADER.pack(len(partners), len(partner), width) + np.packbits(np.append(is_matched, planes)).tobytes()


def count_inliers(packed: bytes) -> int:
    return _HEADER.unpack_from(packed)[0]


def unpack_inliers(packed: bytes) -> NDArray[np.intp]:
    """Shape (inliers, 2), in the order of the first photo's features."""
    count, features, width = _HEADER.unpack_from(packed)
    bits = np.unpackbits(np.frombuffer(packed, np.uint8, offset=_HEADER.size), count=features + width * count)
    partners = (bits[features:].reshape(width, count) * _place_values(width)).sum(axis=0, dtype=np.uint16)
    return np.column_stack([np.flatnonzero(bits[:features]), partners])


def _place_values(width: int) -> NDArray[np.uint16]:
    return np.left_shift(1, np.arange(width, dtype=np.uint16))[:, None]


class StoredEdge(NamedTuple):
    a: ContentId
    b: ContentId
    similarity: float
    extent: int  # a `matching.watermarks.Extent`
    packed: bytes  # from `pack_inliers`
    likeness: float
    overlaps: tuple[float, float] = (1, 1)  # the share of the other's frame that each shows; only written

    @property
    def features(self) -> NDArray[np.intp]:
        """Shape (inliers, 2): feature numbers in a and in b."""
        return unpack_inliers(self.packed)


class EdgeTable(NamedTuple):
    """Every edge, without its features."""

    pairs: Pairs
    inliers: NDArray[np.int64]
    similarity: NDArray[np.float64]
    round: NDArray[np.int64]
    likeness: NDArray[np.float64]

    def numbered(self, contents: ArrayLike) -> "EdgeTable":
        """The edges among some contents, each named by its place in `contents`."""
        pairs, kept = number_pairs(self.pairs, contents)
        return EdgeTable._make([pairs, *(column[kept] for column in self[1:])])


def number_pairs(pairs: Pairs, contents: ArrayLike) -> tuple[Pairs, NDArray[np.bool_]]:
    """The pairs among some contents, as places in `contents`, and which of the pairs those are."""
    keys = np.append(np.asarray(contents, np.int64), -1)
    order = np.argsort(keys)
    places = order[np.minimum(np.searchsorted(keys[order], pairs), len(keys) - 1)]
    kept = (keys[places] == pairs).all(axis=1)
    return places[kept], kept


def ends(edges: Iterable[StoredEdge]) -> Pairs:
    return np.fromiter(((edge.a, edge.b) for edge in edges), _PAIR)


def propose(store: Store, pairs: Pairs) -> None:
    """Queue the pairs that are neither queued nor tried."""
    ordered = np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1)
    ordered = ordered[np.lexsort(ordered.T[::-1])]
    for start in range(0, len(ordered), _ROWS_AT_ONCE):
        rows = ordered[start : start + _ROWS_AT_ONCE].tolist()
        store.catalogue.each("INSERT OR IGNORE INTO pairs VALUES (?, ?, 0)", rows)


def propose_again(store: Store, pairs: Pairs) -> None:
    """Queue the pairs, even if they have failed before."""
    propose(store, pairs)
    failed = "NOT EXISTS (SELECT 1 FROM edges WHERE a = ?1 AND b = ?2)"
    query = f"UPDATE pairs SET is_tried = 0 WHERE a = ?1 AND b = ?2 AND {failed}"
    store.catalogue.each(query, np.sort(pairs, axis=1).tolist())


def waiting(store: Store) -> Pairs:
    return store.catalogue.array("SELECT a, b FROM pairs WHERE NOT is_tried ORDER BY a, b", _PAIR)


def known(store: Store) -> Pairs:
    return store.catalogue.array("SELECT a, b FROM pairs", _PAIR)


def record(store: Store, tried: Pairs, found: Iterable[StoredEdge], *, round: int) -> None:
    store.catalogue.each("UPDATE pairs SET is_tried = 1 WHERE a = ? AND b = ?", tried.tolist())
    store.catalogue.each(
        "INSERT OR REPLACE INTO edges VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (e.a, e.b, count_inliers(e.packed), e.similarity, e.extent, round, e.likeness, e.packed, *e.overlaps)
            for e in found
        ),
    )


def replace_edges(store: Store, old: Pairs, new: Iterable[StoredEdge], *, round: int) -> None:
    store.catalogue.each("DELETE FROM edges WHERE a = ? AND b = ?", old.tolist())
    record(store, old, new, round=round)


def put_near_misses(store: Store, supports: Iterable[tuple[ContentId, ContentId, int]]) -> None:
    """For tried pairs, `is_tried` is 1 plus the support that they had."""
    store.catalogue.each("UPDATE pairs SET is_tried = 1 + ?3 WHERE a = ?1 AND b = ?2", supports)


def tried(store: Store) -> tuple[Pairs, NDArray[np.int64]]:
    """The pairs that have been verified, and the support of each that was a near miss."""
    table = store.catalogue.array("SELECT a, b, is_tried - 1 FROM pairs WHERE is_tried", np.dtype((np.int64, 3)))
    return table[:, :2], table[:, 2]


def edge_table(store: Store) -> EdgeTable:
    query = "SELECT a, b, inliers, similarity, round, likeness FROM edges"
    table = store.catalogue.array(query, "i8,i8,i8,f8,i8,f8")
    table = table[np.lexsort((table["f1"], table["f0"]))]  # SQLite would read the rows in this order, all over the file
    a, b, *rest = (table[f"f{column}"] for column in range(6))
    return EdgeTable(np.column_stack([a, b]), *rest)


def edge_overlaps(store: Store) -> NDArray[np.float32]:
    """Shape (edges, 2), in the order of `edge_table`."""
    return store.catalogue.array("SELECT a_shows, b_shows FROM edges ORDER BY a, b", np.dtype((np.float32, 2)))


def stored_edges(store: Store, touching: Iterable[ContentId] | None = None) -> list[StoredEdge]:
    """Edges with their inliers: all of them, or those with an end among some contents."""
    query = "SELECT a, b, similarity, extent, features, likeness FROM edges"
    if touching is None:
        rows = store.catalogue.rows(f"{query} ORDER BY a, b")
    else:
        rows = store.catalogue.rows(f"{query} WHERE a {AMONG} OR b {AMONG} ORDER BY a, b", *[listed(touching)] * 2)
    return [StoredEdge(*row) for row in rows]


def ends_of_edges(store: Store, *, least_extent: int, touched_in: int) -> set[ContentId]:
    """The ends of the edges of some extent or more, where one end has gained an edge in the given round."""
    gained = "EXISTS (SELECT 1 FROM edges AS other WHERE other.{} IN (edges.a, edges.b) AND other.round = ?2)"
    touched = f"{gained.format('a')} OR {gained.format('b')}"
    query = f"SELECT a, b FROM edges WHERE extent > 0 AND extent >= ?1 AND ({touched})"
    return {end for row in store.catalogue.rows(query, least_extent, touched_in) for end in row}


def unsearched(store: Store) -> set[ContentId]:
    return set(store.catalogue.column("SELECT content FROM contents WHERE NOT is_searched"))


def awaiting_second_look(store: Store) -> set[ContentId]:
    """`is_searched` is 1 once a content's candidates are proposed, and 2 once its near misses have been looked at."""
    return set(store.catalogue.column("SELECT content FROM contents WHERE is_searched = 1"))


def set_looked_again(store: Store, contents: Iterable[ContentId]) -> None:
    store.catalogue.rows(f"UPDATE contents SET is_searched = 2 WHERE content {AMONG}", listed(contents))


def set_searched(store: Store, contents: Iterable[ContentId], is_searched: bool) -> None:
    store.catalogue.rows(f"UPDATE contents SET is_searched = ? WHERE content {AMONG}", is_searched, listed(contents))


def retire(store: Store, *, but: Iterable[ContentId]) -> None:
    """Deleted photos and copies miss the searches from now on, so they must search again if they come back."""
    store.catalogue.rows(f"UPDATE contents SET is_searched = 0 WHERE is_searched AND content NOT {AMONG}", listed(but))


def masks(store: Store) -> dict[ContentId, str]:
    return dict(store.catalogue.rows("SELECT content, mask FROM contents WHERE mask != ''"))


def put_masks(store: Store, changed: dict[ContentId, str]) -> None:
    """Mask more of some photos, and queue their edges to be verified again without those parts."""
    store.catalogue.each("UPDATE contents SET mask = ? WHERE content = ?", [item[::-1] for item in changed.items()])
    touching, both = f"WHERE a {AMONG} OR b {AMONG}", [listed(changed)] * 2
    store.catalogue.rows(f"UPDATE pairs SET is_tried = 0 WHERE (a, b) IN (SELECT a, b FROM edges {touching})", *both)
    store.catalogue.rows(f"DELETE FROM edges {touching}", *both)
    set_searched(store, changed, False)


def drop_matching(store: Store, contents: Iterable[ContentId]) -> None:
    """Lose all that matching has found out about some contents."""
    these = listed(contents)
    for table in ("pairs", "edges"):
        store.catalogue.rows(f"DELETE FROM {table} WHERE a {AMONG} OR b {AMONG}", these, these)
    store.catalogue.rows(f"UPDATE contents SET is_searched = 0, mask = '' WHERE content {AMONG}", these)


def inliers_between(store: Store, a: ContentId, b: ContentId) -> NDArray[np.integer] | None:
    """Shape (inliers, 2): feature numbers in content a and in content b. None if they have no edge."""
    found = store.catalogue.column("SELECT features FROM edges WHERE a = ? AND b = ?", min(a, b), max(a, b))
    return unpack_inliers(found[0])[:, :: 1 if a < b else -1] if found else None


def inlier_counts(store: Store, content: ContentId) -> dict[ContentId, int]:
    """The inliers of each edge of a content, by the content at its other end."""
    query = "SELECT b, inliers FROM edges WHERE a = ?1 UNION ALL SELECT a, inliers FROM edges WHERE b = ?1"
    return dict(store.catalogue.rows(query, content))
