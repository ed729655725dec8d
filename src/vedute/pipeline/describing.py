"""The tasks that open photos: they hash files, and measure every channel in one decoding."""

import hashlib
from collections.abc import Sequence, Set
from pathlib import Path
from typing import NamedTuple

from vedute.errors import MissingExtra, UnreadablePhoto
from vedute.photos.decoding import decode, read_file
from vedute.photos.embedded import read_embedded
from vedute.pipeline.channels import Channel
from vedute.pipeline.suspects import leaving_notes
from vedute.store.channels import Batch, write_batch
from vedute.store.files import Content, File, dump_metadata
from vedute.store.shards import Arrays, Shards


class Outcome(NamedTuple):
    file: File
    content: int | None  # None if the file could not even be read
    problem: str | None = None


class Described(NamedTuple):
    outcomes: list[Outcome]
    contents: list[Content]
    batches: list[Batch]


def identify(files: Sequence[File]) -> list[Outcome]:
    return [_read(file)[0] for file in files]


def _read(file: File) -> tuple[Outcome, bytes]:
    try:
        data = read_file(Path(file.path))
    except UnreadablePhoto as error:
        return Outcome(file, None, str(error)), b""
    return Outcome(file, int.from_bytes(hashlib.sha256(data).digest()[:8]) >> 1), data


def describe(
    files: Sequence[File], channels: Sequence[Channel], max_side: int, shards: Shards, notes: Path, forgotten: Set[int]
) -> Described:
    described = Described([], [], [])
    rows: dict[str, dict[int, Arrays]] = {channel.name: {} for channel in channels}
    with leaving_notes(notes) as opening:
        for file in files:
            outcome, data = _read(file)
            if outcome.content is not None and outcome.content not in forgotten:
                opening(file.file)
                try:
                    picture, embedded = decode(data, max_side=max_side), dump_metadata(read_embedded(data))
                except (UnreadablePhoto, MissingExtra) as error:
                    outcome = outcome._replace(problem=str(error))
                else:
                    facts = len(data), picture.width, picture.height, picture.lossless, picture.raw, embedded
                    described.contents.append(Content(outcome.content, *facts))
                    for channel in channels:
                        rows[channel.name][outcome.content] = channel.measure(picture.image)
            described.outcomes.append(outcome)
    described.batches.extend(write_batch(shards, channel, photos) for channel, photos in rows.items() if photos)
    return described
