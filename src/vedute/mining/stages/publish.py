"""The last stage: name the photos, rank them, gather the scenes, and show readers the result."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedute.features.appraisal import Appraisal
from vedute.ids import ContentId
from vedute.metadata.record import Metadata, clock_reading, merged, names_a_day
from vedute.mining.precedence import best_name
from vedute.mining.stages.appraise import appraisal_of
from vedute.mining.stages.metadata import gather_metadata
from vedute.settings import BUILT_IN_MODEL
from vedute.sources.folders import display_name
from vedute.store import file_table, pair_table
from vedute.store.channels import THUMBNAILS, ChannelReader, held_contents
from vedute.store.duplicates import shown_names
from vedute.store.embeddings import load_embeddings
from vedute.store.file_table import File
from vedute.store.folder import Store
from vedute.store.pair_table import edge_table, number_pairs
from vedute.store.state import Outcome
from vedute.store.summary import Columns, Photo, Summary, label_codes, label_key, publish, seconds_of
from vedute.views.graph import MatchGraph
from vedute.views.members import find_scenes
from vedute.views.ranking_inputs import EdgeFacts, RankingInputs, gather_inputs
from vedute.views.rankings import BY_GEOMETRY, RANKINGS


def named_photos(store: Store) -> dict[str, File]:
    """The readable files by name, in input order. A file that two sources both reach is listed once."""
    # A photo can lack a channel when a shard was damaged and its original is out of reach.
    described = set.intersection(*(held_contents(store, name) for name in (THUMBNAILS, *store.settings.features)))
    by_path: dict[str, File] = {}
    for file in file_table.files(store):
        if file.content in described and not file.problem:
            by_path.setdefault(file.path, file)
    # Of two files whose names are shown alike, the one that is spelled just so gets the name.
    named: dict[str, File] = {}
    for file in sorted(by_path.values(), key=lambda f: (f.source.source, display_name(f.relative) != f.relative)):
        named[_free_name(file, named)] = file
    name_of_file = {file.file: name for name, file in named.items()}
    return {name_of_file[file.file]: file for file in by_path.values()}


def _free_name(file: File, taken: dict[str, File]) -> str:
    name = display_name(file.source.kind.name_of(file.relative))
    if name in taken and taken[name].source != file.source:
        source = PurePath(file.source.given)
        folder = source.parent if file.source.location == file.path else source
        name = posixpath.join(display_name(folder.name), name)
    stem, suffix = posixpath.splitext(name)
    number = 1
    while name in taken:
        number += 1
        name = f"{stem} ({number}){suffix}"
    return name


def publish_results(store: Store, files: Mapping[str, File], original_of: Mapping[ContentId, ContentId]) -> None:
    metadata, warnings = gather_metadata(store, files)
    contents = [file.content_id for file in files.values()]
    copies = _copies(store, files, original_of)
    shown = [group[0] for group in copies]
    node = np.zeros(len(files), np.int32)
    node[list(chain.from_iterable(copies))] = np.arange(len(copies)).repeat([len(group) for group in copies])

    unique_ids = [contents[number] for number in shown]
    known = [merged(*(metadata[i] for i in group)) if len(group) > 1 else metadata[group[0]] for group in copies]
    vectors = _embeddings(store, unique_ids)
    appraisal = appraisal_of(store, unique_ids, vectors if store.settings.deep == BUILT_IN_MODEL else None)
    inputs = _ranking_inputs(store, unique_ids, known, vectors, appraisal)
    del vectors  # a quarter of all that is held
    orders = {name: ranking.order(inputs).astype(np.int32) for name, ranking in RANKINGS.items()}
    scenes = find_scenes(inputs, orders[BY_GEOMETRY])
    columns = Columns(
        node=node,
        content=np.array(contents, np.int64),
        **_measures(metadata),
        owner=np.array([label_key(m.owner) for m in metadata], np.int64),
        **_uses_of_tags(metadata),
        photo_of_node=np.array(shown, np.int32),
        scene=scenes.of_photo + 1,
        scene_views=scenes.views,
    )
    outcome = Outcome(skipped=skipped_files(store), warnings=warnings)
    publish(
        store, Summary(columns, inputs, orders), _records(store, files, metadata, columns, appraisal.quality), outcome
    )


def _copies(store: Store, files: Mapping[str, File], original_of: Mapping[ContentId, ContentId]) -> list[list[int]]:
    """For each node, the numbers of its photos, with the original first."""
    groups: dict[int, dict[str, int]] = defaultdict(dict)
    for number, (name, file) in enumerate(files.items()):
        groups[original_of[file.content_id]][name] = number
    shown_before, ordered = shown_names(store), []
    for original, numbers in groups.items():
        best = best_name({name: files[name] for name in numbers if files[name].content == original}, shown_before)
        names = sorted(numbers, key=lambda name: (name != best, files[name].content != original, len(name)))
        ordered.append([numbers[name] for name in names])
    return sorted(ordered)


def _embeddings(store: Store, contents: Sequence[ContentId]) -> NDArray[np.float32] | None:
    if not (table := load_embeddings(store)):
        return None
    rows = table.rows_of(contents)
    vectors = table.vectors[rows]
    vectors[rows < 0] = 0
    return vectors


def _ranking_inputs(
    store: Store,
    contents: Sequence[ContentId],
    metadata: Sequence[Metadata],
    embeddings: NDArray[np.float32] | None,
    appraisal: Appraisal,
) -> RankingInputs:
    """What the rankings know of the nodes, given each one's content and metadata."""
    edges, described, masks = edge_table(store), file_table.contents(store), pair_table.masks(store)
    pairs, kept = number_pairs(edges.pairs, contents)
    return gather_inputs(
        MatchGraph.from_edges(len(contents), pairs[:, 0], pairs[:, 1], edges.similarity[kept]),
        edges=EdgeFacts(pairs, edges.likeness[kept], pair_table.edge_overlaps(store)[kept]),
        embeddings=embeddings,
        quality=appraisal.quality,
        marked=np.maximum(appraisal.marked, [content in masks for content in contents]),
        graphic=appraisal.graphic,
        side=[max(described[content].width, described[content].height) for content in contents],
        appearance=ChannelReader.of(store, THUMBNAILS).stacked(contents, "appearance") if contents else None,
        **photographers_of(metadata),
    )


def photographers_of(metadata: Sequence[Metadata | Photo]) -> dict[str, Any]:
    """The arguments of `gather_inputs` that say who took each photo, where and when."""
    owner, camera = (label_codes(label_key(getattr(m, name)) for m in metadata) for name in ("owner", "camera"))
    measures = _measures(metadata)
    # The scans of one year are neither one event nor one burst.
    measures["seconds"][[bool(m.taken and not names_a_day(m.taken)) for m in metadata]] = np.nan
    return {"owner": owner, "camera": camera, **measures}


def _measures(metadata: Sequence[Metadata | Photo]) -> dict[str, np.ndarray]:
    times = (m.taken or m.taken_utc for m in metadata)
    return {
        "lat": np.array([m.lat for m in metadata], np.float64),
        "lon": np.array([m.lon for m in metadata], np.float64),
        "seconds": np.array([time and seconds_of(clock_reading(time)) for time in times], np.float64),
    }


def _uses_of_tags(metadata: Sequence[Metadata]) -> dict[str, np.ndarray]:
    keys_of_each = [set(map(label_key, m.tags)) for m in metadata]
    keys = np.fromiter(chain.from_iterable(keys_of_each), np.int64)
    photos = np.arange(len(metadata), dtype=np.int64).repeat([len(own) for own in keys_of_each])
    order = np.argsort(keys, kind="stable")
    return {"tag_keys": keys[order], "tag_photos": photos[order]}


def _records(
    store: Store,
    files: Mapping[str, File],
    metadata: Sequence[Metadata],
    columns: Columns,
    quality: NDArray[np.float32],
) -> list[Photo]:
    names, described = list(files), file_table.contents(store)
    numbers = (
        column.tolist()
        for column in (columns.scene[columns.node], columns.photo_of_node[columns.node], quality[columns.node])
    )
    return [
        Photo(
            photo=name,
            path=file.path,
            width=described[file.content_id].width,
            height=described[file.content_id].height,
            **vars(known),
            scene=scene or None,
            duplicate_of=None if names[original] == name else names[original],
            quality=round(score, 3),
        )
        for (name, file), known, scene, original, score in zip(files.items(), metadata, *numbers, strict=True)
    ]


def skipped_files(store: Store) -> list[tuple[str, str]]:
    """The path and the reason of each file or folder that could not be read."""
    unreadable = store.state.unreadable
    skipped = {
        source.given if relative == "." else source.path_of(relative): reason
        for source in file_table.sources(store)
        for relative, reason in unreadable.get(str(source.source), [])
    }
    return list((skipped | {file.path: file.problem or "" for file in file_table.failed_files(store)}).items())
