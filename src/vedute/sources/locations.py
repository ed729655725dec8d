"""How sources and the photos in them are written down.

| Source | Its location | A photo's path |
|---|---|---|
| folder | `/photos/` | `/photos/a/b.jpg` |
| archive | `/takeout.zip!/` | `/takeout.zip!/a/b.jpg` |
| object store | `s3://bucket/trip/` | `s3://bucket/trip/a/b.jpg` |
| list | `/chosen.txt!list` | whatever its line says |
| one file or URL | its path | the same |

The ending tells the kind even while a source is out of reach.
"""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit, urlunsplit

from vedute.errors import UsageError

IN_ARCHIVE = "!/"
LISTED = "!list"

_ARCHIVE_NAME = r"\.(?:zip|tar|tgz|tar\.gz)"
_LIST_SUFFIXES = (".txt", ".lst", ".list")
# The parameters by which S3, Google Cloud, Azure and CloudFront sign an address, and the usual names for a secret.
_SECRET_PARAMETER = re.compile(
    r"x-amz-.*|x-goog-.*|.*(token|secret|signature|password|credential|key|key-?pair-?id|accessid|keyid).*"
    r"|auth.*|jwt|pass|pwd|policy|expires|session.*|sig|s[eptvr]|spr|sip|srt|ss|sk(oid|tid|[tesv])",
    re.IGNORECASE,
)


def is_url(path: str) -> bool:
    return "://" in path and re.match(r"[A-Za-z][A-Za-z0-9+.-]+://", path) is not None


def is_web_address(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def without_secrets(url: str) -> str:
    """An address as it may be stored or shown."""
    try:
        parts = urlsplit(url)
    except ValueError:
        raise UsageError("a source starts like an address, but is not a valid one") from None
    parts = parts._replace(netloc=parts.netloc.rpartition("@")[2])
    if not is_web_address(url):
        return f"{parts.scheme}://{parts.netloc}/{url.partition('://')[2].partition('/')[2].partition('?')[0]}"
    kept = [pair for pair in parts.query.split("&") if not _SECRET_PARAMETER.fullmatch(unquote(pair.partition("=")[0]))]
    return urlunsplit(parts._replace(query="&".join(kept), fragment=""))


def location_of(source: str) -> str:
    if is_url(source):
        address = without_secrets(source)
        return address if is_web_address(source) or _has_photo_name(address) else address.rstrip("/") + "/"
    path = Path(source).expanduser()
    if path.is_dir():
        return str(path.resolve()).rstrip(os.sep) + os.sep
    location = str(path.parent.resolve() / path.name)
    if re.search(f"{_ARCHIVE_NAME}$", location, re.IGNORECASE):
        return location + IN_ARCHIVE
    return location + LISTED if path.suffix.lower() in _LIST_SUFFIXES else location


def _has_photo_name(address: str) -> bool:
    from vedute.photos.formats import PHOTO_SUFFIXES

    return address.rpartition(".")[2].lower() in PHOTO_SUFFIXES


def as_given(location: str) -> str:
    """The source as a user would name it."""
    if is_web_address(location):
        return location
    bare = location.removesuffix(LISTED)
    return bare.removesuffix(IN_ARCHIVE) if split_member(bare) else bare.rstrip("/" + os.sep) or bare


def path_of(location: str, relative: str) -> str:
    if location.endswith(LISTED):
        return relative
    if is_web_address(location) or not location.endswith(("/", os.sep)):
        return location
    return location + (relative.replace("/", os.sep) if location.endswith(os.sep) else relative)


def name_of(location: str, relative: str) -> str:
    """A photo's path below its source. In a list, that is below the list's folder, a host or the root."""
    if not location.endswith(LISTED):
        return relative
    if is_url(relative):
        return unquote(relative.partition("://")[2])
    path, folder = Path(relative), Path(location).parent
    return path.relative_to(folder if path.is_relative_to(folder) else path.anchor).as_posix()


def split_member(path: str) -> tuple[str, str] | None:
    """The archive and the name in it, if a path leads into one."""
    parts = re.fullmatch(f"(.*?{_ARCHIVE_NAME}){IN_ARCHIVE}(.*)", path, re.IGNORECASE | re.DOTALL)
    return (parts[1], parts[2]) if parts and not is_url(path) else None


def local_file_of(path: str) -> Path | None:
    """The file on this machine that holds a photo, if one does."""
    member = split_member(path)
    return None if is_url(path) else Path(member[0] if member else path)
