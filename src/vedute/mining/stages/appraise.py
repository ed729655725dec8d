"""The stage that measures each thumbnail, and judges from that whether a photo would make a good view."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vedute.features.appraisal import Appraisal, appraise, measure
from vedute.ids import ContentId
from vedute.mining.run import Run, Task
from vedute.store.channels import STATISTICS, THUMBNAILS, Batch, ChannelReader, held_contents, record_batch, write_batch
from vedute.store.folder import Store
from vedute.store.thumbnails import thumbnail_pixels

_PHOTOS_A_TASK = 1024


def measure_photos(run: Run, unique_ids: Sequence[ContentId]) -> None:
    store, thumbnails = run.store, ChannelReader.of(run.store, THUMBNAILS)
    missing = sorted(set(unique_ids) - held_contents(store, STATISTICS), key=thumbnails.places.__getitem__)
    tasks = (Task(len(batch), (batch, thumbnails.only(batch))) for batch in run.batches(missing, _PHOTOS_A_TASK))
    for batch in run.perform("Judging quality", len(missing), _measure, tasks):
        with store.catalogue.writing():
            record_batch(store, batch)


def _measure(contents: Sequence[ContentId], thumbnails: ChannelReader) -> Batch:
    rows = {content: {"measures": measure(thumbnail_pixels(thumbnails, content))} for content in contents}
    return write_batch(thumbnails.shards, STATISTICS, rows)


def appraisal_of(store: Store, contents: Sequence[ContentId], embeddings: NDArray[np.float32] | None) -> Appraisal:
    """`embeddings` are the built-in model's, if any, with zeros for a photo that has none yet."""
    if not contents:
        return Appraisal(*np.empty((3, 0), np.float32))
    measures = ChannelReader.of(store, STATISTICS).stacked(contents, "measures")
    plain = appraise(measures)
    if embeddings is None:
        return plain
    return Appraisal(*np.where(embeddings.any(axis=1), appraise(measures, embeddings), plain))
