"""The last stage: rank the photos, gather the scenes, and show readers the result."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from vedute.photos.metadata import Metadata, clock_reading, merged
from vedute.pipeline.annotating import gather_metadata
from vedute.store import files as catalogue
from vedute.store.channels import THUMBNAILS, ChannelReader
from vedute.store.files import File
from vedute.store.folder import Store
from vedute.store.labels import label_codes, label_key
from vedute.store.pairs import edge_table
from vedute.store.summary import Columns, Photo, Summary, publish, seconds_of
from vedute.views.crowd import Crowd, gather_crowd
from vedute.views.graph import MatchGraph
from vedute.views.rankings import DEFAULT_RANKING, RANKINGS
from vedute.views.scenes import find_scenes


def publish_results(store: Store, roster: Mapping[str, File], original_of: Mapping[int, int]) -> None:
    names, files = list(roster), list(roster.values())
    contents = [file.content or 0 for file in files]
    metadata, warnings = gather_metadata(store, roster)

    groups = defaultdict(list)
    for number, content in enumerate(contents):
        groups[original_of[content]].append(number)
    # Among identical files, the plain name is the original's: "IMG.jpg", not "IMG copy.jpg" or "backup/IMG.jpg".
    copies = sorted(
        sorted(group, key=lambda number: (contents[number] != original, len(names[number]), number))
        for original, group in groups.items()
    )
    shown = [group[0] for group in copies]
    node = np.zeros(len(files), np.int32)
    for number, group in enumerate(copies):
        node[group] = number

    known = [merged(*(metadata[i] for i in group)) if len(group) > 1 else metadata[group[0]] for group in copies]
    crowd = _gather(store, [contents[number] for number in shown], known)
    orders = {name: ranking.order(crowd).astype(np.int32) for name, ranking in RANKINGS.items()}
    scenes = find_scenes(crowd, orders[DEFAULT_RANKING])
    tagged = np.array(
        sorted({(label_key(tag), n) for n, m in enumerate(metadata) for tag in m.tags}), np.int64
    ).reshape(-1, 2)
    columns = Columns(
        node=node,
        content=np.array(contents, np.int64),
        **_measures(metadata),
        owner=np.array([label_key(m.owner) for m in metadata], np.int64),
        tag_keys=tagged[:, 0],
        tag_photos=tagged[:, 1],
        shown=np.array(shown, np.int32),
        scene=scenes.of_photo + 1,
        scene_views=scenes.views,
    )
    described, scene_of = catalogue.contents(store), columns.scene.tolist()
    photos = [
        Photo(
            photo=names[number],
            path=files[number].path,
            width=described[contents[number]].width,
            height=described[contents[number]].height,
            **vars(metadata[number]),
            scene=scene_of[its_node] or None,
            duplicate_of=None if shown[its_node] == number else names[shown[its_node]],
        )
        for number, its_node in enumerate(node.tolist())
    ]
    outcome = {"skipped": skipped_files(store), "warnings": warnings}
    publish(store, Summary(columns, crowd, orders), photos, outcome)


def _gather(store: Store, contents: Sequence[int], metadata: Sequence[Metadata]) -> Crowd:
    edges, thumbnails = edge_table(store).numbered(contents), ChannelReader.of(store, THUMBNAILS)
    a, b = edges.pairs.T
    return gather_crowd(
        MatchGraph.from_edges(len(contents), a, b, edges.similarity),
        likeness=MatchGraph.from_edges(len(contents), a, b, np.maximum(edges.likeness, 1e-9)),
        quality=thumbnails.stacked(contents, "quality").ravel(),
        appearance=thumbnails.stacked(contents, "appearance") if contents else None,
        owner=label_codes(label_key(m.owner) for m in metadata),
        camera=label_codes(label_key(m.camera) for m in metadata),
        **_measures(metadata),
    )


def _measures(metadata: Sequence[Metadata]) -> dict[str, np.ndarray]:
    times = (m.taken or m.taken_utc for m in metadata)
    return {
        "lat": np.array([m.lat for m in metadata], np.float64),
        "lon": np.array([m.lon for m in metadata], np.float64),
        "seconds": np.array([time and seconds_of(clock_reading(time)) for time in times], np.float64),
    }


def skipped_files(store: Store) -> list[tuple[str, str]]:
    """The path and the reason of each file or folder that could not be read."""
    unreadable = store.catalogue.get("unreadable", {})
    skipped = {
        source.given if relative == "." else source.path_of(relative): reason
        for source in catalogue.sources(store)
        for relative, reason in unreadable.get(str(source.source), [])
    }
    return list((skipped | {file.path: file.problem for file in catalogue.files(store) if file.problem}).items())
