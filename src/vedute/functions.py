"""What users call before they hold a collection: making one, opening one, matching two photos, and finding leaks."""

import os
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Unpack

from vedute.arguments import AnyPhoto, OwnMethods, as_texts, original_of, with_mask
from vedute.collection import Collection
from vedute.errors import UsageError
from vedute.methods import choose
from vedute.paths import PathInput, as_path
from vedute.progress import Progress, as_progress
from vedute.settings import MatchingOptions, Method, MiningOptions, Settings
from vedute.store.folder import is_collection

if TYPE_CHECKING:
    from vedute.metadata.times import DateOrder
    from vedute.mining.given_embeddings import EmbeddingsInput
    from vedute.mining.predictors.given import PairsInput
    from vedute.queries.leaks import Leak, LeakKind
    from vedute.queries.match import Match


def open(collection: PathInput, **methods: Unpack[OwnMethods]) -> Collection:
    """Open a collection.

    Args:
        collection: A folder made by `mine`.
        **methods: Any methods of your own that it was mined with, as in `features=extractor`.

    Returns:
        The collection. A `with` block closes it.

    Examples:
        >>> with vedute.open("venice.vedute") as collection:
        ...     len(collection)
        7
    """
    for name in methods:
        choose("kind of method", name, OwnMethods.__annotations__)
    opened = Collection(collection)
    if methods:
        from vedute.mining.outdated import supply_methods

        supply_methods(opened.settings, methods)
    return opened


def mine(
    sources: PathInput | Iterable[PathInput],
    collection: PathInput,
    *,
    metadata: PathInput | Iterable[PathInput] = (),
    date_order: "DateOrder | None" = None,
    utc_offset: timedelta | str | None = None,
    exclude: str | Sequence[str] | None = None,
    pairs: "PairsInput | None" = None,
    embeddings: "EmbeddingsInput | None" = None,
    readmit: bool = False,
    simulated: bool = False,
    preset: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool | Progress = False,
    **settings: Unpack[MiningOptions],
) -> Collection:
    """Mine photos into a collection, or bring one up to date. Only new work is done.

    Args:
        sources: Folders, files, archives, lists or addresses of photos. With none, all that the collection knows are
            looked at again.
        collection: The folder to make or update.
        metadata: Workbooks, CSV, TSV or JSON tables, and GPX tracks.
        date_order: How a table means 01/02/2024: "dmy" or "mdy".
        utc_offset: The camera's time zone for a track, such as "+02:00".
        exclude: Patterns of files or folders to leave out.
        pairs: Pairs of names to verify, or a file of them. A new collection then predicts no others, unless a
            `predictor` is named.
        embeddings: Your own, in place of a model's: an .npz file of `names` and `vectors`, or a mapping from photos'
            names to vectors.
        readmit: Let forgotten photos back in.
        simulated: Make the report say that the photos are simulated.
        preset: A named set of settings: "default" or "yang2011".
        workers: Cores to use; all by default.
        scheduler: The address of a Dask cluster to run on.
        progress: True for bars on the terminal, or a `Progress` of your own.
        **settings: Fields of `Settings`. Those not given stay as they were. `mask` takes boxes or pictures, and `deep`
            takes True, False, or a model's name or folder.

    Returns:
        The collection, open.

    Examples:
        >>> collection = vedute.mine("photos", "venice.vedute", metadata="photos.csv", min_inliers=20)
        >>> collection.overview().scenes
        2
    """
    from vedute.mining.given_embeddings import read_embeddings
    from vedute.mining.mine import Request, mine
    from vedute.mining.predictors.given import read_pairs

    if pairs is not None and preset is None and "predictor" not in settings and not is_collection(as_path(collection)):
        settings = {"predictor": "none", "rounds": 0, **settings}
    request = Request(
        sources=as_texts(sources),
        exclude=None if exclude is None else list(filter(None, as_texts(exclude))),
        metadata=[as_path(path) for path in as_texts(metadata)],
        date_order=date_order,
        utc_offset=utc_offset,
        pairs=[] if pairs is None else read_pairs(pairs),
        embeddings=None if embeddings is None else read_embeddings(embeddings),
        readmit=readmit,
        simulated=simulated,
        preset=preset,
        options=with_mask(settings),
    )
    folder = as_path(collection).resolve()  # the working folder may be gone by the end
    mine(as_path(collection), request, workers=workers, scheduler=scheduler, progress=as_progress(progress))
    return Collection(folder)


def leaks(
    train: PathInput | Collection,
    test: PathInput | Collection,
    *,
    output: PathInput | None = None,
    up_to: "LeakKind" = "matches",
    collection: PathInput | None = None,
    progress: bool | Progress = False,
) -> "list[Leak]":
    """Find the test photos that are copies, edits or retakes of training photos, or that show the same thing.

    Args:
        train: The training set: a folder, an archive, a list or a collection, which is not changed.
        test: The test set.
        output: A CSV file to write the table to.
        up_to: The loosest tie that counts: "copies", "edits", "retakes" or "matches".
        collection: Mine both sets into this collection and keep it, so that a second call is quick.
        progress: True for bars on the terminal, or a `Progress` of your own.

    Returns:
        Every such pair, the closest kind first.

    Examples:
        >>> vedute.leaks("photos", "new.jpg", up_to="edits")
        []
    """
    from vedute.mining.leaks import find_leaks

    return find_leaks(
        lambda sources, folder, **settings: mine(sources, folder, progress=progress, **settings).close(),
        *(os.fspath(given.path if isinstance(given, Collection) else given) for given in (train, test)),
        up_to=up_to,
        output=None if output is None else as_path(output),
        collection=None if collection is None else as_path(collection),
        progress=as_progress(progress),
    )


def match(
    a: "AnyPhoto",
    b: "AnyPhoto",
    *,
    method: Method | None = None,
    preset: str | None = None,
    **settings: Unpack[MatchingOptions],
) -> "Match":
    """Tell whether two photos show the same thing.

    Args:
        a: A path, a file's bytes, a PIL image, an array or a record such as a `View`.
        b: Another.
        method: The geometric check, which `verifier` names too.
        preset: A named set of settings: "default" or "yang2011".
        **settings: The fields of `Settings` that bear on matching.

    Returns:
        The verdict, which is true if they match, with the points that agree.

    Examples:
        >>> bool(vedute.match("photos/bridge-1.jpg", "photos/bridge-2.jpg"))
        True
        >>> vedute.match("photos/bridge-1.jpg", "photos/tower-1.jpg").inliers
        0
    """
    from vedute.mining.outdated import with_method_names
    from vedute.queries.match import match

    if method is not None and settings.setdefault("verifier", method) != method:
        raise UsageError("method and verifier name the same choice; give one of the two")
    options = with_method_names(with_mask(settings))
    return match(original_of(a), original_of(b), Settings().changed(preset, **options))
