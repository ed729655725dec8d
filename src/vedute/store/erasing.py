"""Erasing photos, so that nothing of them is left in the catalogue or the shards."""

from collections import defaultdict
from collections.abc import Set

from vedute.store import pairs
from vedute.store.catalogue import AMONG, listed
from vedute.store.channels import ChannelReader, channel_names, record_batch, write_batch
from vedute.store.folder import Store
from vedute.store.meaning import record_meaning


def erase(store: Store, contents: Set[int], *, kept_out: Set[int]) -> None:
    """Drop the contents' rows and rewrite the shards that held them. The old shards go at the next sweep.

    The hashes of those `kept_out` are remembered, so that mining does not bring them back.
    """
    batches = []
    for channel in channel_names(store):
        reader = ChannelReader.of(store, channel)
        tainted = {reader.places[content][0] for content in contents & reader.places.keys()}
        survivors = defaultdict(list)
        for content, (shard, _) in reader.places.items():
            if shard in tainted and content not in contents:
                survivors[shard].append(content)
        batches += [write_batch(store.shards, channel, {c: reader.row(c) for c in kept}) for kept in survivors.values()]

    these = listed(contents)
    with store.catalogue.writing():
        for batch in batches:
            record_batch(store, batch)
        pairs.drop_matching(store, contents)
        # Copies that were linked only through an erased one must be compared afresh.
        store.catalogue.rows(
            "UPDATE contents SET is_compared = 0 "
            "WHERE content IN (SELECT a FROM lookalikes UNION SELECT b FROM lookalikes)"
        )
        store.catalogue.rows(f"DELETE FROM lookalikes WHERE a {AMONG} OR b {AMONG}", these, these)
        for table in ("holdings", "contents", "files", "marks"):
            store.catalogue.rows(f"DELETE FROM {table} WHERE content {AMONG}", these)
        store.catalogue.put("index", None)
        record_meaning(store, None)
        store.catalogue.each("INSERT OR IGNORE INTO forgotten VALUES (?)", ((content,) for content in kept_out))


def readmit(store: Store) -> None:
    """Let every forgotten photo be mined again."""
    store.catalogue.rows("DELETE FROM forgotten")
