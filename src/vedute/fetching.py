"""Gathering a folder of photos from Wikimedia Commons or Flickr, ready to be mined."""

import json
import os
import re
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from vedute.errors import VeduteError
from vedute.exports.staging import files_below
from vedute.exports.tables import joined_tags, write_csv
from vedute.paths import as_path
from vedute.progress import Progress, as_progress
from vedute.queries.browse import Skipped
from vedute.services.commons import CommonsQuery, CommonsSearch, commons
from vedute.services.flickr import Flickr, FlickrQuery
from vedute.services.flickr_search import FlickrSearch
from vedute.services.http import Busy, ServiceError
from vedute.services.searches import Numbers, Search, SearchHit, open_journal
from vedute.settings import within
from vedute.writing import prepare_output, starts_with, write_whole

DEFAULT_LIMIT = 12_000  # for each keyword in Yang 2011, section 5.1

_TABLE = "metadata.csv"
_DIGITS = 7
_BATCH = 32
_COLUMNS = ("id", "owner", "owner_name", "title", "lat", "lon", "taken", "licence", "page", "url")
_HEADER = ("photo", "search_rank", "tags", *_COLUMNS)


@dataclass(frozen=True)
class Fetched:
    """What `fetch_commons` or `fetch_flickr` gathered.

    Attributes:
        path: The folder's absolute path.
        photos: Photos in the folder, from this run and earlier ones.
        downloaded: Photos downloaded in this run.
        total: Photos that match the query, as the site counts.
        skipped: Downloads that failed. They are tried again next time.
        warnings: What could not be reached.

    Examples:
        >>> fetched = vedute.fetch_flickr("venice", "flickr", limit=5)
        >>> fetched.photos
        5
    """

    path: str
    photos: int
    downloaded: int
    total: int
    skipped: tuple[Skipped, ...]
    warnings: tuple[str, ...]


def fetch_commons(
    text: str | None,
    folder: str | os.PathLike,
    *,
    category: str | None = None,
    bbox: Numbers | None = None,
    near: Numbers | None = None,
    radius: float | None = None,
    limit: int = DEFAULT_LIMIT,
    contact: str | None = None,
    progress: bool | Progress = False,
) -> Fetched:
    """Download the photos that a search of Wikimedia Commons finds, or carry on doing so. It needs no account.

    Args:
        text: What the name or the description must hold.
        folder: The folder to fill. Its files are numbered in the order of the results.
        category: Only photos in this category or its subcategories.
        bbox: Only photos inside west, south, east and north, in degrees.
        near: Only photos around this latitude and longitude.
        radius: How far around, in kilometres; 5 by default.
        limit: The most photos to gather.
        contact: Your email or web address, which Wikimedia asks for. By default, that in VEDUTE_CONTACT.
        progress: True for bars on the terminal, or a `Progress` of your own.

    Returns:
        The counts, and the downloads that failed.

    Examples:
        >>> fetched = vedute.fetch_commons("venice", "commons", limit=5, contact="you@example.org")
        >>> fetched.photos
        5
    """
    wanted, progress = CommonsQuery.of(text, category, bbox, near, radius), as_progress(progress)
    wiki = commons(contact, progress.note)
    return _fetch(".commons.sqlite", lambda journal: CommonsSearch(wiki, wanted, journal), folder, limit, progress)


def fetch_flickr(
    text: str | None,
    folder: str | os.PathLike,
    *,
    tags: str | Sequence[str] = (),
    bbox: Numbers | None = None,
    near: Numbers | None = None,
    radius: float | None = None,
    licences: Sequence[int] = (),
    limit: int = DEFAULT_LIMIT,
    progress: bool | Progress = False,
) -> Fetched:
    """Download the photos that a search of Flickr finds, or carry on doing so. The key comes from FLICKR_API_KEY.

    Args:
        text: What the title, the description or the tags must hold.
        folder: The folder to fill. Its files are numbered in the order of the results.
        tags: Only photos with all these tags.
        bbox: Only photos inside west, south, east and north, in degrees.
        near: Only photos around this latitude and longitude.
        radius: How far around, in kilometres; 5 by default.
        licences: Only these licences, by Flickr's numbers.
        limit: The most photos to gather.
        progress: True for bars on the terminal, or a `Progress` of your own.

    Returns:
        The counts, and the downloads that failed.

    Examples:
        >>> fetched = vedute.fetch_flickr("venice", "flickr", limit=5)
        >>> fetched.photos
        5
    """
    wanted, progress = FlickrQuery(text, tags, bbox, near, radius, licences), as_progress(progress)
    wanted.parameters()
    flickr, note = Flickr.from_environment(), progress.note
    return _fetch(
        ".flickr.sqlite", lambda journal: FlickrSearch(flickr, wanted, journal, note), folder, limit, progress
    )


def _fetch(
    journal_name: str,
    start: Callable[[sqlite3.Connection], Search],
    folder: str | os.PathLike,
    limit: int,
    progress: Progress,
) -> Fetched:
    folder, limit = as_path(folder).absolute(), within("limit", limit, 1, 10**_DIGITS - 1)
    _prepare(folder, journal_name)
    with open_journal(folder / journal_name) as journal:
        search = start(journal)
        with progress.stage(f"Searching {search.site}", limit) as advance:
            results = search.gather(limit, advance)
        # Those that failed before go last, so that they cannot hold up the rest.
        missing = sorted((r for r in results if not (folder / _name(r)).exists()), key=lambda r: r.failures)
        skipped = _download(search, missing, folder, progress)
        present = [result for result in search.results() if (folder / _name(result)).exists()]
        _write_table(folder / _TABLE, present)
    warnings = tuple(search.warnings)
    return Fetched(str(folder), len(present), len(missing) - len(skipped), search.total, tuple(skipped), warnings)


def _prepare(folder: Path, journal_name: str) -> None:
    if not (folder / journal_name).is_file() and (other := next(files_below(folder), None)):
        raise VeduteError(f"{folder} already holds {other.name}; name a new or empty folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise VeduteError(f"cannot make the folder {folder}: {error.strerror}") from error
    prepare_output(folder / _TABLE, "a table written", starts_with(",".join(_HEADER).encode() + rb"\r?\n"))


def _name(result: SearchHit) -> str:
    suffix = re.search(r"(?i)\.(png|gif|webp)(\?|$)", result.photo.url or "")
    return f"{result.number:0{_DIGITS}}-{result.photo.id}.{suffix[1].lower() if suffix else 'jpg'}"


def _download(search: Search, results: Sequence[SearchHit], folder: Path, progress: Progress) -> list[Skipped]:
    def fetch(result: SearchHit) -> VeduteError | None:
        try:
            data = search.download(result.photo)
        except VeduteError as error:
            return error
        # The photo comes last, since it is what marks the result as done.
        write_whole(folder / f"{_name(result)}.json", _sidecar(result))
        write_whole(folder / _name(result), data)
        return None

    skipped = []
    with (
        ThreadPoolExecutor(search.connections) as threads,
        progress.stage("Downloading photos", len(results)) as advance,
    ):
        for start in range(0, len(results), _BATCH):
            batch, errors = results[start : start + _BATCH], []
            for result, error in zip(batch, threads.map(fetch, batch), strict=True):
                advance(1)
                if error:
                    errors.append(error)
                    search.record_failure(result)
                    skipped.append(Skipped(str(folder / _name(result)), str(error)))
            if sum(map(_may_pass, errors)) == _BATCH:
                raise VeduteError(f"{_BATCH} downloads in a row failed ({errors[-1]}); run it again later to carry on")
    return sorted(skipped, key=lambda entry: entry.path)


def _may_pass(error: VeduteError) -> bool:
    return isinstance(error, Busy) or (isinstance(error, ServiceError) and error.status is None)


def _sidecar(result: SearchHit) -> bytes:
    """A record like those of Flickr's own data export, which mining reads without being told."""
    photo = result.photo
    record = {
        "id": photo.id,
        "name": photo.title,
        "date_taken": photo.taken,
        "photopage": photo.page,
        "owner_name": photo.owner_name,
        "license": photo.licence,
        "tags": [{"tag": tag} for tag in photo.tags],
        "geo": [] if photo.lat is None else [{"latitude": photo.lat, "longitude": photo.lon}],
        "search_rank": result.search_rank,
    }
    return json.dumps(record, indent=1).encode()


def _write_table(path: Path, results: Sequence[SearchHit]) -> None:
    rows = (
        (_name(r), r.search_rank, joined_tags(r.photo.tags), *(getattr(r.photo, column) for column in _COLUMNS))
        for r in results
    )
    write_csv(path, _HEADER, rows)
