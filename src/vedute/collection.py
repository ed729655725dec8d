"""The one object that users hold. It only delegates."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING, Concatenate, Literal, ParamSpec, Self, TypeVar, Unpack, overload

from vedute.arguments import (
    AnyPhotos,
    ExportOptions,
    Member,
    Members,
    Queries,
    RouteOptions,
    SearchOptions,
    as_subset,
    as_texts,
    each_one,
    expanded,
    original_of,
    split_filters,
)
from vedute.errors import DamagedCollection
from vedute.exports.formats import Chosen, export, update_report
from vedute.paths import PathInput, as_path
from vedute.progress import Progress, as_progress
from vedute.queries import browse, curating
from vedute.queries.browse import CopyGroups, Edge, Overview, Scenes, overview
from vedute.queries.components import Components, components
from vedute.queries.curating import Marks
from vedute.queries.filters import Box, Filters
from vedute.queries.snapshot import Snapshot, Snapshots
from vedute.queries.themes import Theme, themes
from vedute.queries.views import Selection, Views, views
from vedute.settings import Settings
from vedute.store.folder import Store
from vedute.store.summary import Photo

if TYPE_CHECKING:
    from pandas import DataFrame
    from scipy.sparse import csr_array

    from vedute.exports.formats import Exported
    from vedute.mining.check import Checked
    from vedute.mining.compress import Compressed
    from vedute.queries.embeddings import Embeddings
    from vedute.queries.odd_photos import OddPhotos
    from vedute.queries.outliers import Outlier
    from vedute.queries.places.doubts import Doubt
    from vedute.queries.places.explore import Sight
    from vedute.queries.places.locate import Location
    from vedute.queries.places.route import Route
    from vedute.queries.places.scan import Scanned
    from vedute.queries.search.results import Searches
    from vedute.queries.stacks import Corrections, Stack

Answer = TypeVar("Answer")
Asked = ParamSpec("Asked")


class Collection:
    """A mined collection. Threads may share it, and it follows whatever is mined into it meanwhile.

    Methods that take photos of the collection accept their names, their paths, or records such as a `View`, singly
    or in lists. `len` counts the photos, copies included.

    Args:
        path: A folder made by `mine`.

    Attributes:
        path: That folder, absolute.

    Examples:
        >>> collection = vedute.open("venice.vedute")
        >>> len(collection)
        7
    """

    def __init__(self, path: PathInput) -> None:
        self._store = Store(as_path(path))
        self._snapshots = Snapshots(self._store)
        self.path = self._store.folder
        with suppress(DamagedCollection):  # or `check` could not be called
            self._store.catalogue.require_known_format()

    def snapshot(self) -> AbstractContextManager[Snapshot]:
        """Hold the collection still for a `with` block. Mining waits until the block ends.

        Returns:
            A context manager, within which every answer is from the same state.

        Examples:
            >>> with collection.snapshot():
            ...     photos, graph = collection.photos(), collection.graph()
        """
        return self._snapshots.latest()

    def ask(
        self, query: Callable[Concatenate[Snapshot, Asked], Answer], *arguments: Asked.args, **options: Asked.kwargs
    ) -> Answer:
        """Call a function whose first argument is a snapshot, as some experiments in `vedute.evaluation` are.

        Args:
            query: The function.
            *arguments: Its further arguments.
            **options: Its keyword arguments.

        Returns:
            What it returns.

        Examples:
            >>> collection.ask(lambda snapshot: len(snapshot.names()))
            7
        """
        with self.snapshot() as snapshot:
            return query(snapshot, *arguments, **options)

    @property
    def settings(self) -> Settings:
        """The settings that the collection was mined with.

        Examples:
            >>> collection.settings.max_side
            640
        """
        return self._store.settings

    def overview(self) -> Overview:
        """Count the photos, edges and scenes, and list the files that were skipped.

        Returns:
            The counts, with any warnings and the path of the report.

        Examples:
            >>> found = collection.overview()
            >>> found.photos, found.scenes, found.copies
            (7, 2, 1)
        """
        return self.ask(overview)

    def views(
        self,
        k: int | None = None,
        *,
        method: str | None = None,
        share: float | str | None = None,
        cover: float | None = None,
        connected: bool = False,
        **filters: Unpack[Filters],
    ) -> Views:
        """The few photos that stand for the collection, or for a subset of it.

        Args:
            k: How many views. It is 20, unless `share`, `cover` or `connected` decides.
            method: The ranking; the collection's own by default.
            share: This share of the photos, such as 0.1 or "10%", as a diverse subset. Copies count once.
            cover: As many views as cover this share of the matched photos, such as 0.9.
            connected: Few photos that keep each component's overlap, for 3D reconstruction.
            **filters: The subset, such as `tags`, `since` or `min_size`; see `Filters`.

        Returns:
            The views, best first. A notebook shows them as a contact sheet.

        Examples:
            >>> [view.covers for view in collection.views(2)]
            [3, 3]
            >>> [best] = collection.views(1, tags="bridge", min_size=300)
        """
        return self.ask(views, Selection(k, method, cover, connected, as_subset(filters), share))

    def photos(self, **filters: Unpack[Filters]) -> list[Photo]:
        """Every photo, or those of a subset.

        Args:
            **filters: The subset, such as `tags`, `since` or `min_size`; see `Filters`.

        Returns:
            The photos in input order, with their metadata. Copies are included.

        Examples:
            >>> [photo.photo for photo in collection.photos(tags="bridge")]
            ['bridge-1.jpg', 'bridge-2.jpg', 'bridge-3.jpg']
        """
        return self.ask(lambda snapshot: snapshot.photos(as_subset(filters).of(snapshot).nonzero()[0]))

    def dataframe(
        self, *, embeddings: bool = False, progress: bool | Progress = False, **filters: Unpack[Filters]
    ) -> "DataFrame":
        """The photos as a pandas table, with the columns of a Parquet export. It needs the `parquet` extra.

        Args:
            embeddings: Add the column `embedding`.
            progress: True for bars on the terminal while stacks are first found, or a `Progress` of your own.
            **filters: The subset, such as `tags`, `under` or `where`; see `Filters`.

        Returns:
            A row for each of `photos()`, with its rank, theme, component and stack, and your table's own columns.

        Examples:
            >>> collection.dataframe().groupby("component").size().tolist()
            [4, 3]
        """
        from vedute.exports.parquet import dataframe

        with self.snapshot() as snapshot:
            chosen = Chosen(snapshot, Selection(subset=as_subset(filters)))
            return dataframe(chosen, embeddings=embeddings, progress=as_progress(progress))

    def embeddings(self, **filters: Unpack[Filters]) -> "Embeddings":
        """The photos' embeddings: the model's, or your own at unit length.

        Args:
            **filters: The subset, such as `tags`, `under` or `where`; see `Filters`.

        Returns:
            The names and the vectors of those `photos()` that have one.

        Examples:
            >>> own = {photo.photo: [1, number] for number, photo in enumerate(collection.photos())}
            >>> names, vectors = vedute.mine([], collection.path, embeddings=own).embeddings(tags="bridge")
            >>> vectors.shape
            (3, 2)
        """
        from vedute.queries.embeddings import embeddings

        return self.ask(lambda snapshot: embeddings(snapshot, as_subset(filters).of(snapshot).nonzero()[0]))

    def scenes(self) -> Scenes:
        """The groups of photos that are gathered closely around one view.

        Returns:
            The scenes, in the order of their views.

        Examples:
            >>> sorted(scene.size for scene in collection.scenes())
            [3, 4]
        """
        return self.ask(browse.scenes)

    def components(self) -> Components:
        """The groups of photos that chains of matches join. Each can become one 3D model.

        Returns:
            The components, the largest first. A photo that matches nothing is in none.

        Examples:
            >>> [component.size for component in collection.components()]
            [4, 3]
        """
        return self.ask(components)

    def themes(self) -> list[Theme]:
        """The groups of photos that are alike in meaning. Only a collection with embeddings has any.

        Returns:
            The themes, the largest first.

        Examples:
            >>> for theme in collection.themes():
            ...     views = collection.views(5, theme=theme.theme)
        """
        return self.ask(themes)

    def copies(self) -> CopyGroups:
        """The groups of files that are the same photo.

        Returns:
            The groups, the largest first, each with the best file.

        Examples:
            >>> [group] = collection.copies()
            >>> len(group.copies)
            1
        """
        return self.ask(browse.copies)

    def stacks(
        self,
        *,
        up_to: Literal["copies", "edits", "retakes"] = "retakes",
        progress: bool | Progress = False,
        **filters: Unpack[Filters],
    ) -> "list[Stack]":
        """The files that are one picture to their owner, each group with its best. The first call compares photos.

        Args:
            up_to: The loosest tie that makes a stack. Edits take in copies, and retakes both.
            progress: True for bars on the terminal, or a `Progress` of your own.
            **filters: Only stacks with a photo in this subset, and only such photos among the rest; see `Filters`.

        Returns:
            The stacks, the one that would free most first.

        Examples:
            >>> [stack] = collection.stacks(up_to="copies")
            >>> stack.best in stack.rest
            False
        """
        from vedute.queries.stacks import stacks

        return self.ask(stacks, up_to, as_subset(filters), as_progress(progress))

    def restack(self, *, best: "Members" = (), apart: "Members" = (), undo: "Members" = ()) -> "Corrections":
        """Correct the stacks, from now on. With no argument, list the corrections.

        Args:
            best: Photos that become the best of their stacks.
            apart: Photos that do not belong in their stacks.
            undo: Photos whose corrections are dropped.

        Returns:
            The corrections as they now stand.

        Examples:
            >>> [stack] = collection.stacks(up_to="copies")
            >>> collection.restack(best=stack.rest[0]).best == stack.rest
            True
        """
        from vedute.queries.stacks import restack

        return self.ask(restack, *(each_one([photos]) for photos in (best, apart, undo)))

    def edges(self) -> list[Edge]:
        """The pairs of photos that match.

        Returns:
            Each pair once, in the order of its names.

        Examples:
            >>> strongest = max(collection.edges(), key=lambda edge: edge.inliers)
        """
        return self.ask(browse.edges)

    def graph(self) -> "csr_array":
        """The match graph, as a sparse matrix of similarities.

        Returns:
            A row and a column for each of `photos()`. Those of copies are empty.

        Examples:
            >>> collection.graph().shape
            (7, 7)
        """
        return self.ask(browse.matrix)

    def thumbnail(self, photo: Member) -> bytes:
        """A photo's thumbnail, which is there even while the original is not.

        Args:
            photo: A photo of the collection.

        Returns:
            A JPEG of at most 320 pixels.

        Examples:
            >>> from pathlib import Path
            >>> size = Path("small.jpg").write_bytes(collection.thumbnail("bridge-1.jpg"))
        """
        return self.ask(lambda snapshot: snapshot.thumbnail(snapshot.number_of(photo)))

    def export(
        self,
        format: str,
        path: PathInput,
        k: int | None = None,
        *,
        method: str | None = None,
        share: float | str | None = None,
        cover: float | None = None,
        connected: bool = False,
        progress: bool | Progress = False,
        **options: Unpack[ExportOptions],
    ) -> "Exported":
        """Write the collection, a subset or the chosen views in another format.

        Args:
            format: One of gallery, folder, report, xmp, csv, parquet, geojson, gpx, graphml, edges, split, rest,
                embeddings, colmap, colmap-model and pairs.
            path: The file to write, or for xmp, folder and colmap-model a folder. A gallery is a folder unless it ends
                in .html.
            k: Only this many views.
            method: The ranking; the collection's own by default.
            share: This share of the photos, such as 0.1 or "10%", as a diverse subset. Copies count once.
            cover: As many views as cover this share of the matched photos, such as 0.9.
            connected: Few photos that keep each component's overlap, for 3D reconstruction.
            progress: Whether a long export shows its progress, or a `Progress` of your own.
            **options: The subset, and the format's own options; see `ExportOptions`.

        Returns:
            What was written. Some formats add fields of their own.

        Examples:
            >>> collection.export("folder", "best", k=2).photos
            2
        """
        subset, own = split_filters(options)
        selection = Selection(k, method, cover, connected, subset, share)
        exported = self.ask(export, format, as_path(path), selection, as_progress(progress), **own)
        return exported() if callable(exported) else exported

    def search(
        self,
        *photos: "Queries",
        text: str | None = None,
        by: Literal["geometry", "meaning"] = "geometry",
        k: int = 20,
        box: str | Sequence[float] | None = None,
        output: PathInput | None = None,
        progress: bool | Progress = False,
        **options: Unpack[SearchOptions],
    ) -> "Searches":
        """Find the photos that show the same thing as each query, or that fit some words.

        Args:
            *photos: Paths, files' bytes, PIL images, arrays, or photos of the collection. A search by meaning takes
                vectors too. A folder, an archive, a list or another collection stands for all its photos.
            text: English words, in place of photos. That needs a collection mined with `text_search`. Only photos
                that fit are found, so there may be fewer than `k`, or none.
            by: With "meaning", find the same kind of thing. That needs a collection with embeddings.
            k: Results for each query.
            box: Search for one part: left, top, right and bottom in pixels of the upright photo.
            output: A CSV file to write `Searches.rows` to.
            progress: True for a bar on the terminal while a whole set is searched, or a `Progress` of your own.
            **options: How a search by geometry goes about it; see `SearchOptions`.

        Returns:
            An answer for each query. One that cannot be read has an `error` and no results.

        Examples:
            >>> [found] = collection.search("new.jpg")
            >>> sorted(result.photo for result in found.results if result.verified)
            ['bridge-1.jpg', 'bridge-2.jpg', 'bridge-3.jpg']
        """
        from vedute.exports.findings import saved_search

        file, asked = None if output is None else as_path(output), expanded(photos)
        return self.ask(saved_search, asked, file, as_progress(progress), text=text, by=by, k=k, box=box, **options)

    def locate(
        self, *photos: "AnyPhotos", gazetteer: PathInput | None = None, wikipedia: bool = False
    ) -> "list[Location]":
        """Tell where photos were taken, from the geotags of the photos that they match.

        Args:
            *photos: As for `search`. With none, the collection's photos that have no geotag.
            gazetteer: A table of places, with the columns title, lat and lon.
            wikipedia: Ask Wikipedia for nearby articles. This sends it rough positions.

        Returns:
            An estimate for each photo. One without a position has a `reason`.

        Examples:
            >>> [place] = collection.locate("new.jpg")
            >>> round(place.lat, 2), round(place.lon, 2)
            (45.44, 12.34)
        """
        from vedute.queries.places.locate import locate

        return self.ask(locate, expanded(photos), gazetteer=gazetteer, wikipedia=wikipedia)

    def doubts(self) -> "list[Doubt]":
        """The geotags that the photos' own matches contradict.

        Returns:
            Each such photo, with where its matches were taken.

        Examples:
            >>> collection.doubts()
            []
        """
        from vedute.queries.places.doubts import doubts

        return self.ask(doubts)

    def explore(
        self,
        *,
        bbox: Box | None = None,
        zoom: float | None = None,
        k: int = 30,
        gazetteer: PathInput | None = None,
        wikipedia: bool = False,
    ) -> "list[Sight]":
        """The most photographed scenes of a map area, named from tags and articles.

        Args:
            bbox: West, south, east and north in degrees; the whole world by default.
            zoom: A web map's zoom level, at which a scene hides the smaller ones next to it.
            k: How many scenes.
            gazetteer: A table of places, with the columns title, lat and lon.
            wikipedia: Ask Wikipedia for nearby articles. This sends it rough positions.

        Returns:
            The scenes that have a position, the most photographed first.

        Examples:
            >>> len(collection.explore(bbox=(12.3, 45.4, 12.4, 45.5)))
            2
        """
        from vedute.queries.places.explore import explore

        return self.ask(explore, bbox=bbox, zoom=zoom, k=k, gazetteer=gazetteer, wikipedia=wikipedia)

    def route(
        self,
        *trip: PathInput | Iterable[PathInput],
        outputs: PathInput | Iterable[PathInput] = (),
        **options: Unpack[RouteOptions],
    ) -> "Route":
        """Find a trip's route: its photos located, ordered by time and merged into stops.

        Args:
            *trip: Folders or files. With none, the collection's own photos, or a subset of them.
            outputs: Files to write, ending in .geojson or .gpx.
            **options: The subset, and how stops are made and named; see `RouteOptions`.

        Returns:
            The legs with their stops, and the photos that were left out.

        Examples:
            >>> route = collection.route(since=2024, outputs="walk.gpx")
            >>> stops = [stop for leg in route.legs for stop in leg.stops]
        """
        from vedute.exports.geo import saved_route

        files, (subset, own) = [as_path(path) for path in as_texts(outputs)], split_filters(options)
        return self.ask(saved_route, each_one(trip), outputs=files, subset=subset, **own)

    @overload
    def outliers(self, *, by: Literal["scene"] = ...) -> "list[Outlier]": ...
    @overload
    def outliers(self, *, by: Literal["look"] = ..., label: str | None = ...) -> "OddPhotos": ...
    @overload
    def outliers(self, *, by: Literal["scene", "look"] | None, label: str | None) -> "list[Outlier] | OddPhotos": ...
    def outliers(self, *, by: str | None = None, label: str | None = None) -> "list[Outlier] | OddPhotos":
        """The scenes that lie far from the rest in position or tags, or the photos that look out of place.

        Args:
            by: "scene", or "look", which needs embeddings. It is "scene" unless a `label` is given.
            label: Also find the photos that sit among another label's: "folder", or a column of your table.

        Returns:
            Each such scene, with the tags that would exclude it, or each such photo, with the reasons.

        Examples:
            >>> collection.outliers()
            []
        """
        from vedute.queries.outliers import outliers

        return self.ask(outliers, by, label)

    def compress(
        self,
        path: PathInput,
        *,
        located: bool = False,
        method: str = "expected",
        support: int | None = None,
        keep: float | None = None,
        progress: bool | Progress = False,
    ) -> "Compressed":
        """Make a small collection of only the views, to locate photos with.

        Args:
            path: A new or empty folder.
            located: Choose among the photos that have a position.
            method: How to choose: "expected", for what new photos would match, or a ranking.
            support: Other photos that a view must stand for: 2, or 0 if `keep` is given.
            keep: Keep at most this share of the photos, such as 0.1.
            progress: True for bars on the terminal, or a `Progress` of your own.

        Returns:
            How many views were kept, and where.

        Examples:
            >>> collection.compress("small.vedute", support=1).views
            2
        """
        from vedute.mining.compress import compress

        return compress(
            self, path, located=located, method=method, support=support, keep=keep, progress=as_progress(progress)
        )

    def scan(self, *photos: "AnyPhotos") -> "list[Scanned]":
        """Locate photos by trying the likeliest views, as far as the first match. It suits a compressed collection.

        Args:
            *photos: Paths, files' bytes, PIL images, arrays or records.

        Returns:
            For each photo, the view that matched and its position.

        Examples:
            >>> [found] = collection.scan("new.jpg")
            >>> round(found.lat, 2)
            45.44
        """
        from vedute.queries.places.scan import scan

        return self.ask(scan, original_of(photos))

    def marks(self) -> Marks:
        """The photos that are pinned, excluded or swapped in.

        Returns:
            Their names, and those of any that have since gone.

        Examples:
            >>> collection.marks().pinned
            ()
        """
        return self.ask(curating.marks)

    def pin(self, *photos: "Members", place: int | None = None) -> Marks:
        """Put photos first among the views, from now on.

        Args:
            *photos: Photos of the collection.
            place: Where they go among the pinned photos, from 1. By default they come last.

        Returns:
            The marks as they now stand.

        Examples:
            >>> marks = collection.pin("bridge-3.jpg")
            >>> collection.views(1)[0].photo
            'bridge-3.jpg'
        """
        return self._curate(curating.mark, each_one(photos), "pinned", place=place)

    def exclude(self, *photos: "Members") -> Marks:
        """Leave photos out of the views, from now on.

        Args:
            *photos: Photos of the collection.

        Returns:
            The marks as they now stand.

        Examples:
            >>> collection.exclude("bridge-3.jpg").excluded
            ('bridge-3.jpg',)
        """
        return self._curate(curating.mark, each_one(photos), "excluded")

    def swap(self, view: Member, photo: Member) -> Marks:
        """Show another photo in the place of a view, from now on, in every ranking and subset that holds it.

        Args:
            view: The view.
            photo: A photo of its subject, such as one of its `members` or `alike`.

        Returns:
            The marks as they now stand.

        Examples:
            >>> [view] = collection.views(1)
            >>> marks = collection.swap(view, view.members[1])
            >>> collection.views(1)[0].photo == view.members[1]
            True
        """
        return self._curate(curating.swap, view, photo)

    def unmark(self, *photos: "Members") -> Marks:
        """Undo `pin`, `exclude` or `swap`.

        Args:
            *photos: Photos of the collection.

        Returns:
            The marks as they now stand.

        Examples:
            >>> marks = collection.pin("bridge-3.jpg")
            >>> collection.unmark("bridge-3.jpg").pinned
            ()
        """
        return self._curate(curating.mark, each_one(photos), None)

    def _curate(
        self, change: Callable[Concatenate[Snapshot, Asked], None], *arguments: Asked.args, **options: Asked.kwargs
    ) -> Marks:
        with self.snapshot() as snapshot:
            change(snapshot, *arguments, **options)
            update_report(snapshot)
            return curating.marks(snapshot)

    def forget(self, *photos: "Members", deleted: bool = False, progress: bool | Progress = False) -> int:
        """Erase photos and their copies from the collection: rows, features and thumbnails. The originals stay.

        Args:
            *photos: Photos, folders, whole sources, tables or tracks.
            deleted: Also erase what is still kept of photos that their sources no longer hold.
            progress: True for bars on the terminal, or a `Progress` of your own.

        Returns:
            How many photos were erased.

        Examples:
            >>> collection.forget("bridge-3.jpg")
            1
        """
        from vedute.mining.forget import forget

        self.close()  # Windows cannot delete a shard that is mapped
        return forget(self.path, each_one(photos), deleted=deleted, progress=as_progress(progress))

    def relocate(self, old: PathInput, new: PathInput, *, progress: bool | Progress = False) -> None:
        """Point a source at its new place.

        Args:
            old: Where the source was.
            new: Where it is now.
            progress: True for bars on the terminal, or a `Progress` of your own.

        Examples:
            >>> import os
            >>> os.rename("photos", "archive")
            >>> collection.relocate("photos", "archive")
        """
        from vedute.mining.mine import relocate

        relocate(self.path, os.fspath(old), os.fspath(new), progress=as_progress(progress))

    def check(self, *, progress: bool | Progress = False) -> "Checked":
        """Verify the catalogue and every shard, and rebuild the damaged ones from the originals.

        Args:
            progress: True for bars on the terminal, or a `Progress` of your own.

        Returns:
            How many shards were checked, and which were rebuilt.

        Examples:
            >>> collection.check().damaged
            ()
        """
        from vedute.mining.check import check

        self.close()
        return check(self.path, progress=as_progress(progress))

    def close(self) -> None:
        """Let go of the collection's files. Using it again opens them again.

        Examples:
            >>> collection.close()
        """
        self._store.close()
        self._snapshots = Snapshots(self._store)

    def __len__(self) -> int:
        return self.ask(lambda snapshot: len(snapshot.columns.node))

    def __bool__(self) -> bool:
        """An empty collection is a collection still."""
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Collection({str(self.path)!r})"
