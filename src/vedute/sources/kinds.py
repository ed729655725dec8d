"""The kinds of source: the `Source` protocol, a class for each kind, and their table.

A source is stored as its location, whose form tells the kind even while the source is out of reach.

| Kind | Its location | A photo's path |
|---|---|---|
| web address | `https://host/b.jpg` | the same |
| object store | `s3://bucket/trip/` | `s3://bucket/trip/a/b.jpg` |
| list | `/chosen.txt!list` | whatever its line says |
| archive | `/takeout.zip!/` | `/takeout.zip!/a/b.jpg` |
| folder | `/photos/` | `/photos/a/b.jpg` |
| single file | `/photos/b.jpg` | the same |

A folder takes in the parts of a Google Takeout that it holds, so a photo's path may lead into an archive there.

A photo's path is a location too: `source_at(path).read(limit)` gives its bytes. What does the reading is imported
only then, since every command loads this module.
"""

import os
import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol, Self
from urllib.parse import unquote, urlsplit

from vedute.errors import UnreadablePhoto, VeduteError
from vedute.paths import as_path
from vedute.photos.formats import PHOTO_SUFFIXES, SIGNATURE_BYTES, sniff
from vedute.sources.exclusions import ARCHIVE_ENDING, excludes
from vedute.sources.folders import Found, Listing, SidecarsIn, find_photos, inode_stamp, list_sidecars, photos_among

if TYPE_CHECKING:
    from vedute.sources.takeout import TakeoutParts

_DRIVE = re.compile(r"[A-Za-z]:")


@dataclass(frozen=True)
class ListingRules:
    """What a listing leaves out, and how it finds sidecars. `find_photos` describes each."""

    exclude: Sequence[str]
    pass_over: Callable[[Path], bool]
    sidecars_in: SidecarsIn = list_sidecars
    parts: "TakeoutParts | None" = None  # where an archive's photos may have their records

    def find_photos(self, path: str) -> Listing:
        return find_photos(Path(path), exclude=self.exclude, pass_over=self.pass_over, sidecars_in=self.sidecars_in)


class Source(Protocol):
    """A place that photos come from. A kind subclasses this, overrides what does not fit, and joins `KINDS`."""

    location: str  # as it is stored: absolute, and without secrets
    is_remote: ClassVar[bool] = False  # reading takes a request, so a photo is fetched only when it must be
    is_local_tree: ClassVar[bool] = False  # other disks and other sources can lie within it

    def __init__(self, location: str) -> None:
        self.location = location

    @classmethod
    def named(cls, written: str) -> Self | None:
        """The source that a user's words name, if it is of this kind."""

    @staticmethod
    def owns(location: str) -> bool:
        """Whether a stored location, or a photo's path, is of this kind. It looks at no disk."""

    def listing(self, rules: ListingRules) -> Listing:
        """The photos, in order of relative path. Raises `VeduteError` if the source is out of reach."""

    @property
    def given(self) -> str:
        """The source as a user would name it."""
        return self.location

    @property
    def is_cheap_to_open(self) -> bool:
        """Whether a worker process can read it without building an index or a connection of its own."""
        return False

    @property
    def local_file(self) -> Path | None:
        """The file on this machine that holds the photo at this location, if one does."""
        return None if self.is_remote else Path(self.location)

    def path_of(self, relative: str) -> str:
        """The path of a file in the listing."""
        return self.location + relative if self.location.endswith("/") else self.location

    def name_of(self, relative: str) -> str:
        """The name of a file in the listing: what users see, and what their patterns are matched with."""
        return relative

    def read(self, max_bytes: int) -> bytes:
        """The photo or sidecar at this location. Raises `UnreadablePhoto`."""
        from vedute.photos.decoding import read_file

        return read_file(self.location, max_bytes=max_bytes)


class WebAddress(Source):
    """One photo on a web server. It is taken never to change."""

    is_remote = True

    def __init__(self, location: str, address: str | None = None) -> None:
        self.location = location
        self._address = address or location  # with any secret that the location lacks

    @classmethod
    def named(cls, written: str) -> Self | None:
        if not cls.owns(written):
            return None
        from vedute.sources.remote import web_address_without_secrets

        return cls(web_address_without_secrets(written), written)

    @staticmethod
    def owns(location: str) -> bool:
        return location[:8].lower().startswith(("http://", "https://"))

    def listing(self, rules: ListingRules) -> Listing:
        parts = urlsplit(self.location)
        name = posixpath.basename(unquote(parts.path).rstrip("/")) or parts.netloc
        return Listing([_unfetched(name)], [], {self.location: self._address})

    def path_of(self, relative: str) -> str:
        return self.location

    def read(self, max_bytes: int) -> bytes:
        from vedute.sources.remote import MAX_DOWNLOAD_BYTES, download

        max_bytes = min(max_bytes, MAX_DOWNLOAD_BYTES)
        return _within_limit(download(self._address, max_bytes), max_bytes)


class ObjectStore(Source):
    """A prefix or one object, at any address that fsspec can open."""

    is_remote = True

    @classmethod
    def named(cls, written: str) -> Self | None:
        if not cls.owns(written):
            return None
        from vedute.sources.remote import store_address_without_secrets

        address = store_address_without_secrets(written)
        return cls(address if address.rpartition(".")[2].lower() in PHOTO_SUFFIXES else address.rstrip("/") + "/")

    @staticmethod
    def owns(location: str) -> bool:
        return "://" in location and re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", location) is not None

    def listing(self, rules: ListingRules) -> Listing:
        from vedute.sources.remote import list_objects

        return photos_among(list_objects(self.location), self.path_of, rules.exclude, lambda name: False)

    @property
    def given(self) -> str:
        return self.location.rstrip("/")

    def read(self, max_bytes: int) -> bytes:
        from vedute.sources.remote import MAX_DOWNLOAD_BYTES, read_object

        max_bytes = min(max_bytes, MAX_DOWNLOAD_BYTES)
        return _within_limit(read_object(self.location, max_bytes + 1), max_bytes)


class PathList(Source):
    """A text file with one path or address a line. A relative path starts from the list's own folder."""

    @classmethod
    def named(cls, written: str) -> Self | None:
        path = as_path(written)
        is_list = path.suffix.lower() in (".txt", ".lst", ".list") and not path.is_dir()
        return cls(f"{_absolute(path)}!list") if is_list else None

    @staticmethod
    def owns(location: str) -> bool:
        return location.endswith("!list")

    def listing(self, rules: ListingRules) -> Listing:
        from vedute.metadata.table_rows import text_of

        path, is_excluded = Path(self.given), excludes(rules.exclude)
        files, unreadable, addresses = {}, [], {}
        sidecars_in = cache(list_sidecars)
        for line in text_of(path).splitlines():
            written = line.strip().strip('"')
            if not written or written.startswith("#"):
                continue
            if source_at(written).is_remote:
                relative, address = _listed_address(written)
                files[relative], addresses[relative] = _unfetched(relative), address
                continue
            photo = path.parent / as_path(written)
            relative = _absolute(photo)
            try:
                if photo.is_dir():
                    raise VeduteError("a list names photos; give a folder as a source of its own")
                [listed] = find_photos(photo, pass_over=bool, sidecars_in=sidecars_in).files
                files[relative] = replace(listed, relative=relative)
            except VeduteError as error:
                unreadable.append((relative, str(error).removeprefix(f"cannot read {photo}: ")))
        return Listing(
            [files[key] for key in sorted(files) if not is_excluded(self.name_of(key))], unreadable, addresses
        )

    @property
    def given(self) -> str:
        return self.location.removesuffix("!list")

    def path_of(self, relative: str) -> str:
        return relative

    def name_of(self, relative: str) -> str:
        """The path below the list's folder, a host or the root."""
        if source_at(relative).is_remote:
            return unquote(relative.partition("://")[2])
        path, folder = Path(relative), Path(self.location).parent
        return path.relative_to(folder if path.is_relative_to(folder) else path.anchor).as_posix()


class Archive(Source):
    """A zip or tar file, read in place."""

    _MEMBER = re.compile(f"(.*?{ARCHIVE_ENDING})!/(.*)", re.IGNORECASE | re.DOTALL)

    @classmethod
    def named(cls, written: str) -> Self | None:
        path = as_path(written)
        is_archive = re.search(f"{ARCHIVE_ENDING}$", path.name, re.IGNORECASE) and not path.is_dir()
        return cls(f"{_absolute(path)}!/") if is_archive else None

    @staticmethod
    def owns(location: str) -> bool:
        return Archive.split(location)[1] is not None

    @staticmethod
    def split(path: str) -> tuple[str, str | None]:
        """The archive and its member, or the whole path and None."""
        parts = Archive._MEMBER.fullmatch(path) if "!/" in path else None
        return (parts[1], parts[2]) if parts else (path, None)

    def listing(self, rules: ListingRules) -> Listing:
        from vedute.sources.archives import open_archive

        archive = open_archive(self.given)

        def is_picture(name: str) -> bool:
            with suppress(UnreadablePhoto):
                return sniff(archive.read(name, SIGNATURE_BYTES)) is not None
            return False

        stamp = inode_stamp(Path(self.given).stat())
        entries = list(archive.entries())
        records = rules.parts.records_for(self.given, entries) if rules.parts else ()
        listing = photos_among(entries, self.path_of, rules.exclude, is_picture, records)
        files = [replace(found, inode_stamp=stamp) for found in listing.files]
        return replace(listing, files=files, unreadable=[(".", archive.damage)] if archive.damage else [])

    @property
    def given(self) -> str:
        return self.location.removesuffix("!/")

    @property
    def local_file(self) -> Path:
        return Path(self.split(self.location)[0])

    def read(self, max_bytes: int) -> bytes:
        if Path(self.location).exists():  # in a folder that is only named like an archive
            return super().read(max_bytes)
        from vedute.sources.archives import open_archive

        archive, member = self.split(self.location)
        try:
            return _within_limit(open_archive(archive).read(member or "", max_bytes + 1), max_bytes)
        except VeduteError as error:
            raise UnreadablePhoto(str(error)) from None


class Folder(Source):
    """A folder on this machine, and all below it."""

    is_local_tree = True

    @classmethod
    def named(cls, written: str) -> Self | None:
        path = as_path(written)
        return cls(str(path.resolve()).rstrip(os.sep) + os.sep) if path.is_dir() else None

    @staticmethod
    def owns(location: str) -> bool:
        return location.endswith(("/", "\\") if is_from_windows(location) or os.sep == "\\" else "/")

    def listing(self, rules: ListingRules) -> Listing:
        listing = rules.find_photos(self.location)
        return self._with_takeouts(listing, rules) if listing.takeouts else listing

    def _with_takeouts(self, listing: Listing, rules: ListingRules) -> Listing:
        from vedute.sources.takeout import TakeoutParts

        def tail(found: Found) -> tuple[object, ...]:
            return *found.relative.split("/")[-2:], found.size

        unpacked, is_excluded = set(map(tail, listing.files)), excludes(rules.exclude)
        parts = TakeoutParts(lambda: map(self.path_of, listing.takeouts))
        for part in sorted(listing.takeouts):
            try:
                inner = Archive(f"{self.path_of(part)}!/").listing(ListingRules((), rules.pass_over, parts=parts))
            except VeduteError as error:
                listing.unreadable.append((part, str(error)))
                continue
            members = (replace(f, relative=f"{part}!/{f.relative}") for f in inner.files if tail(f) not in unpacked)
            listing.files.extend(found for found in members if not is_excluded(self.name_of(found.relative)))
            listing.unreadable.extend((part, reason) for _, reason in inner.unreadable)
            listing.videos.extend(inner.videos)
            listing.archives.extend(inner.archives)
        listing.files.sort(key=lambda found: found.relative)
        return listing

    @property
    def given(self) -> str:
        trimmed = self.location[:-1]
        return trimmed if trimmed and not _DRIVE.fullmatch(trimmed) else self.location  # "E:" is not the drive's root

    @property
    def is_cheap_to_open(self) -> bool:
        return True

    def path_of(self, relative: str) -> str:
        outside, member = Archive.split(relative)
        return self.location + outside.replace("/", os.sep) + ("" if member is None else f"!/{member}")

    def name_of(self, relative: str) -> str:
        """A photo in a Takeout has the name that it would have if its part were unpacked."""
        outside, member = Archive.split(relative)
        is_packed = member is not None and member.startswith("Takeout/")
        return posixpath.join(posixpath.dirname(outside), member or "") if is_packed else relative


class SingleFile(Source):
    """One photo on this machine, or whatever no other kind owns."""

    @classmethod
    def named(cls, written: str) -> Self:
        return cls(_absolute(as_path(written)))

    @staticmethod
    def owns(location: str) -> bool:
        return True

    def listing(self, rules: ListingRules) -> Listing:
        return rules.find_photos(self.location)

    @property
    def is_cheap_to_open(self) -> bool:
        return os.path.isfile(self.location)  # noqa: PTH113 (Path's raises in a closed folder)


# The first kind that accepts a name or a location has it, so the more particular come first.
KINDS: tuple[type[Source], ...] = (WebAddress, ObjectStore, PathList, Archive, Folder, SingleFile)


def source_named(written: str) -> Source:
    """The source that a user means by a path or an address."""
    source = next(source for kind in KINDS if (source := kind.named(written)))
    stored = source_at(source.location)
    return source if type(source) is type(stored) else stored  # or it would change kind once it was stored


def source_at(location: str) -> Source:
    """The source with a stored location, or with a photo's path."""
    return next(kind for kind in KINDS if kind.owns(location))(location)


def is_from_windows(location: str) -> bool:
    return location[1:3] == ":\\" or location.startswith("\\\\")


def _absolute(path: Path) -> str:
    """Links are followed on the way to a file, but a file that is a link keeps its name."""
    return str(path.parent.resolve() / path.name)


def _unfetched(relative: str) -> Found:
    """A remote photo's size and time are not asked for, so it never seems to change."""
    return Found(relative, 0, 0, (), "")


def _listed_address(written: str) -> tuple[str, str]:
    """An address in a list as it is stored, and as it is fetched. An object store's client has its own credentials."""
    from vedute.sources.remote import store_address_without_secrets

    if web := WebAddress.named(written):
        return web.location, written
    return (address := store_address_without_secrets(written)), address


def _within_limit(data: bytes, max_bytes: int) -> bytes:
    if len(data) > max_bytes:
        raise UnreadablePhoto(f"it is larger than the limit of {max_bytes // 2**20:,} MiB")
    return data
