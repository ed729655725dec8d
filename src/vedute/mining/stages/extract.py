"""The stage that hashes each file, decodes it once, and extracts its thumbnail and local features."""

import math
import shutil
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from PIL import Image

from vedute.errors import MissingExtra, UnreadablePhoto
from vedute.features.local import EXTRACTORS, Extractor
from vedute.features.tiles import Tiling, extract_tiles, tiling_of
from vedute.ids import ContentId, FileId
from vedute.mining.executors.decoders import Decoders, FatalPhoto
from vedute.mining.run import Run, Task
from vedute.photos.decoding import Picture
from vedute.photos.formats import HEIF_ENDINGS
from vedute.settings import Settings
from vedute.sources.kinds import source_at
from vedute.sources.originals import content_of, read_original
from vedute.store import file_table, pair_table
from vedute.store.channels import THUMBNAILS, Batch, held_contents, record_batch, write_batch
from vedute.store.features import pack_features
from vedute.store.file_table import Content, File, dump_metadata
from vedute.store.forgotten import Forgotten, keep_out_files, keep_out_pixels, pixel_hashes
from vedute.store.shards import Arrays, Shards
from vedute.store.thumbnails import measure_thumbnail

Job = tuple[File, str]  # a file, and the path or full address to read it from

_DOWNLOADS_AT_ONCE = 4
_FILES_AHEAD, _BYTES_AHEAD = 3, 128 * 2**20  # for each reader, and for each task

_PHOTOS_A_SHARD = 64
_SHORTEST_TASK_S = 0.12
_LONG_RUN_S = 10


class Channel(NamedTuple):
    name: str
    measure: Callable[[Tiling], Arrays]  # it must pickle, to reach a cluster


def default_channels(settings: Settings) -> list[Channel]:
    local = (Channel(kind, partial(_local, EXTRACTORS[kind], settings.max_features)) for kind in settings.features)
    return [Channel(THUMBNAILS, _thumbnail), *local]


def _thumbnail(tiling: Tiling) -> Arrays:
    return measure_thumbnail(tiling.image)


def _local(extractor: Extractor, max_features: int, tiling: Tiling) -> Arrays:
    return pack_features(extract_tiles(extractor, tiling, max_features), tiling.size)


class ReadOutcome(NamedTuple):
    file: File
    content: ContentId | None  # None if the file could not even be read
    problem: str | None = None
    is_fatal: bool = False


class Described(NamedTuple):
    outcomes: list[ReadOutcome]
    contents: list[Content]
    batches: list[Batch]
    forgotten: list[tuple[File, int]]  # with their pixel hashes


def identify(jobs: Sequence[Job]) -> list[ReadOutcome]:
    return [outcome for outcome, _ in _read_all(jobs)]


def _read_all(jobs: Sequence[Job]) -> Iterator[tuple[ReadOutcome, bytes]]:
    """In order. The next files are read meanwhile, so that a slow disk and the CPU do not take turns."""
    is_remote = any(source_at(path).is_remote for _, path in jobs)
    readers = _DOWNLOADS_AT_ONCE if is_remote else 1  # more would make a disk seek to and fro
    pool, ahead = ThreadPoolExecutor(readers), deque[tuple[int, Future[tuple[ReadOutcome, bytes]]]]()
    try:
        for job in jobs:
            ahead.append((job[0].size, pool.submit(_read, job)))
            while len(ahead) > _FILES_AHEAD * readers or sum(size for size, _ in ahead) > _BYTES_AHEAD:
                yield ahead.popleft()[1].result()
        while ahead:
            yield ahead.popleft()[1].result()
    finally:
        pool.shutdown(cancel_futures=True)


def _read(job: Job) -> tuple[ReadOutcome, bytes]:
    file, path = job
    try:
        data = read_original(path)
    except UnreadablePhoto as error:
        return ReadOutcome(file, None, str(error)), b""
    return ReadOutcome(file, content_of(data)), data


def describe_photos(
    jobs: Sequence[Job],
    channels: Sequence[Channel],
    max_side: int,
    shards: Shards,
    decoders: Decoders,
    forgotten: Forgotten,
) -> Described:
    described = Described([], [], [], [])
    rows: dict[str, dict[ContentId, Arrays]] = {channel.name: {} for channel in channels}
    for outcome, data in _read_all(jobs):
        if (content := outcome.content) is not None:
            try:
                picture, embedded = decoders.decode_with_metadata(data, max_side)
                pixels = _forgotten_pixels(content, data, picture, max_side, decoders, forgotten)
                tiling = tiling_of(picture.image, (picture.width, picture.height), partial(_enlarged, decoders, data))
            except (UnreadablePhoto, MissingExtra) as error:
                outcome = outcome._replace(problem=str(error), is_fatal=isinstance(error, FatalPhoto))
            else:
                if pixels is not None:
                    described.forgotten.append((outcome.file._replace(content=content), pixels))
                    continue
                facts = len(data), picture.width, picture.height, picture.lossless, picture.raw, dump_metadata(embedded)
                described.contents.append(Content(content, *facts))
                for channel in channels:
                    rows[channel.name][content] = channel.measure(tiling)
        described.outcomes.append(outcome)
    described.batches.extend(write_batch(shards, channel, photos) for channel, photos in rows.items() if photos)
    return described


def _enlarged(decoders: Decoders, data: bytes, side: int) -> Image.Image:
    return decoders.decode(data, side).image


def _forgotten_pixels(
    content: ContentId, data: bytes, picture: Picture, max_side: int, decoders: Decoders, forgotten: Forgotten
) -> int | None:
    """The best of the photo's `pixel_hashes` if it is a forgotten one, whether by its bytes or by its pixels."""

    def hashed(side: int) -> list[int]:
        image = picture.image if side == max_side else decoders.decode(data, side).image
        return pixel_hashes(picture.width, picture.height, measure_thumbnail(image))

    sides = () if content in forgotten.spared else forgotten.max_sides
    is_forgotten = content in forgotten.contents or any(forgotten.hashes & {*hashed(side)} for side in sides)
    return hashed(max_side)[0] if is_forgotten else None


def read_photos(run: Run, channels: list[Channel], scanned: Set[int] = frozenset()) -> None:
    """Files that failed before are tried once more, if their source was scanned: the cause may have passed."""
    tried: set[FileId] = set()

    def is_due(file: File) -> bool:
        return not file.problem or (not file.is_fatal and file.source.source in scanned and file.file not in tried)

    _identify_possible_repeats(run, list(filter(is_due, file_table.unread_files(run.store))))
    names = [channel.name for channel in channels]
    # A second turn is needed only for the twin of a file that turned out to have changed or gone.
    while work := _missing(run, channels, filter(is_due, file_table.files_lacking(run.store, names))):
        _describe(run, work)
        tried.update(file.file for files in work.values() for file in files)
        tried.update(file.file for file in file_table.failed_files(run.store))


def _identify_possible_repeats(run: Run, unread: list[File]) -> None:
    """A file can be a moved or repeated one only if another has its size. The rest are hashed as they are decoded."""
    if not unread:
        return
    sizes = Counter(item.size for items in (unread, file_table.contents(run.store).values()) for item in items)
    repeats = [file for file in unread if sizes[file.size] > 1 and not source_at(file.path).is_remote]
    tasks = (Task(len(batch), (_jobs(run, batch),)) for batch in run.batches(repeats, 256))
    for outcomes in run.perform("Recognising files", len(repeats), identify, tasks):
        with run.store.catalogue.writing():
            for outcome in outcomes:
                file_table.put_outcome(run.store, outcome.file, outcome.content, outcome.problem)


def _jobs(run: Run, files: Iterable[File]) -> list[Job]:
    return [(file, run.addresses.get(file.path, file.path)) for file in files]


def _missing(run: Run, channels: list[Channel], files: Iterable[File]) -> dict[tuple[Channel, ...], list[File]]:
    """One file for each content that lacks a channel, grouped by what is lacking."""
    held = {channel: held_contents(run.store, channel.name) for channel in channels}
    passed = set()
    work = defaultdict(list)
    for file in files:
        lacking = tuple(channel for channel in channels if file.content not in held[channel])
        if lacking and file.content not in passed:
            work[lacking].append(file)
            if file.content is not None:
                passed.add(file.content)
    return work


def _describe(run: Run, work: dict[tuple[Channel, ...], list[File]]) -> None:
    store, forgotten = run.store, Forgotten.of(run.store)
    files = [file for group in work.values() for file in group]
    seconds = _seconds_for(run.settings, files)
    _announce(run, files, seconds / run.workers)
    twins = defaultdict(list)
    for file in file_table.files_with(store, {file.content for file in files if file.content is not None}):
        twins[file.content].append(file)
    known = file_table.contents(store).keys()

    def task(batch: Sequence[File], lacking: tuple[Channel, ...]) -> Task:
        # A photo that is in the collection stays, however like a forgotten one it looks.
        kept_out = replace(forgotten, spared={file.content for file in batch if file.content in known})
        return Task(
            len(batch), (_jobs(run, batch), lacking, run.settings.max_side, store.shards, run.decoders, kept_out)
        )

    least = math.ceil(_SHORTEST_TASK_S * len(files) / seconds)
    tasks = (
        task(part, lacking) for lacking, group in work.items() for part in run.batches(group, _PHOTOS_A_SHARD, least)
    )
    for described in run.perform("Describing photos", len(files), describe_photos, tasks):
        with store.catalogue.writing():
            file_table.put_contents(store, described.contents)
            for batch in described.batches:
                if changed := record_batch(store, batch):
                    pair_table.drop_matching(store, changed)
            for file, content, problem, is_fatal in described.outcomes:
                # What became of these bytes holds for every file that has them.
                for twin in twins[content] if content is not None and content == file.content else [file]:
                    file_table.put_outcome(
                        store, twin, file.content if content is None else content, problem, is_fatal=is_fatal
                    )
            keep_out_pixels(store, (pixels for _, pixels in described.forgotten))
            for file, _ in described.forgotten:
                keep_out_files(store, [file, *twins[file.content]])


def _effort(settings: Settings) -> float:
    return len(settings.features) * settings.max_features / 1500


def _seconds_for(settings: Settings, files: list[File]) -> float:
    """Rough costs on a recent laptop's core: a fixed part for features and matching, and decoding by the byte."""
    heic_bytes = sum(file.size for file in files if file.relative.lower().endswith(HEIF_ENDINGS))
    return 0.015 * _effort(settings) * len(files) + 7e-9 * sum(file.size for file in files) + 70e-9 * heic_bytes


def _announce(run: Run, files: list[File], seconds: float) -> None:
    if seconds >= _LONG_RUN_S:
        needed, free = len(files) * (25e3 + 110e3 * _effort(run.settings)), shutil.disk_usage(run.store.folder).free
        time = f"{seconds / 60:,.0f} minutes" if seconds >= 90 else f"{round(seconds, -1):.0f} seconds"
        run.progress.note(
            f"{len(files):,} photos to mine: about {time}, and {needed / 1e9:,.1f} GB of the {free / 1e9:,.1f} GB free."
        )
