"""The record that Google Takeout, a Flickr export or a WebDataset writes for each photo."""

import json
import re
from typing import Any

from vedute.photos.coordinates import positioned
from vedute.photos.metadata import Metadata, clean_number, clean_tags, clean_text, merged
from vedute.photos.tables import record_metadata
from vedute.photos.times import at_unix_time, first_valid_time


def json_sidecar_metadata(data: bytes) -> Metadata:
    """Raises ValueError if the data is not JSON. Any other object, as in a WebDataset, is read like a table's row."""
    try:
        record = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON ({error})") from None
    if not isinstance(record, dict):
        return Metadata()
    if "photoTakenTime" in record or "geoData" in record:
        return _takeout(record)
    if "photopage" in record or ("date_taken" in record and "geo" in record):
        return _flickr(record)
    return record_metadata(record)


def _takeout(record: dict[str, Any]) -> Metadata:
    # geoData is where the owner put the photo; geoDataExif is where the camera did.
    places = (positioned(*map(clean_number, _position(record.get(key)))) for key in ("geoData", "geoDataExif"))
    time = at_unix_time(clean_number(_field(record.get("photoTakenTime"), "timestamp")) or 0)
    # Takeout's "title" is only the name of the file.
    return merged(Metadata(title=clean_text(record.get("description")), tags=_tags(record)), time, *places)


def _flickr(record: dict[str, Any]) -> Metadata:
    geo = record.get("geo")
    written = _position(geo[0] if isinstance(geo, list) and geo else geo)
    lat, lon = map(clean_number, written)
    if lat is not None and lon is not None and "." not in str(written) and max(abs(lat), abs(lon)) > 180:
        lat, lon = lat / 1e6, lon / 1e6  # exports give millionths of a degree, with no decimal point
    account = re.search(r"/photos/([^/]+)/", str(record.get("photopage")))
    return merged(
        Metadata(owner=clean_text(account and account[1]), title=clean_text(record.get("name")), tags=_tags(record)),
        first_valid_time(record.get("date_taken")),
        positioned(lat, lon),
    )


def _position(place: object) -> list[object]:
    return [_field(place, "latitude"), _field(place, "longitude")]


def _tags(record: dict[str, Any]) -> tuple[str, ...]:
    tags = record.get("tags")
    return clean_tags(_field(tag, "tag") or tag for tag in tags) if isinstance(tags, list) else ()


def _field(record: object, key: str) -> object:
    return record.get(key) if isinstance(record, dict) else None
