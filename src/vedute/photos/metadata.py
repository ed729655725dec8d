"""What is known about a photo beside its pixels."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

# No two time zones are further apart than this from UTC.
LARGEST_UTC_OFFSET = timedelta(hours=14)


@dataclass(frozen=True)
class Metadata:
    """One source's account of a photo. What it does not know is None, or no tags."""

    lat: float | None = None  # WGS 84 degrees
    lon: float | None = None
    taken: str | None = None  # the local wall clock, ISO 8601 without a zone
    taken_utc: str | None = None  # ISO 8601 ending in Z
    owner: str | None = None
    title: str | None = None
    camera: str | None = None  # make, model and serial number
    tags: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "tags", tuple(self.tags))  # JSON hands them back as a list


def merged(*layers: Metadata) -> Metadata:
    """Combine accounts of one photo, the earlier winning field by field.

    A position comes whole from one layer. So does a time, though a later layer that tells of the same moment may
    add the local or UTC reading that the first one lacks.
    """
    result = Metadata()
    for layer in layers:
        if result.lat is None and layer.lat is not None and layer.lon is not None:
            result = replace(result, lat=layer.lat, lon=layer.lon)
        taken, taken_utc = _merged_time(result, layer)
        result = replace(
            result,
            taken=taken,
            taken_utc=taken_utc,
            owner=result.owner or layer.owner,
            title=result.title or layer.title,
            camera=result.camera or layer.camera,
            tags=result.tags or layer.tags,
        )
    return result


def utc_offset_between(local: datetime, utc: datetime, *, slack: timedelta) -> timedelta | None:
    """The time zone in which two clock readings are one moment, give or take `slack`, if there is such a zone."""
    quarter_hour = timedelta(minutes=15)
    offset = round((local - utc) / quarter_hour) * quarter_hour
    return offset if abs(offset) <= LARGEST_UTC_OFFSET and abs(local - utc - offset) <= slack else None


def clock_reading(text: str) -> datetime:
    """`taken` or `taken_utc` as a datetime without a zone."""
    return datetime.fromisoformat(text.removesuffix("Z"))


def _merged_time(first: Metadata, second: Metadata) -> tuple[str | None, str | None]:
    if not (first.taken or first.taken_utc):
        return second.taken, second.taken_utc
    second_of = timedelta(seconds=1)
    taken, taken_utc = first.taken or second.taken, first.taken_utc or second.taken_utc
    for ours, theirs in ((first.taken, second.taken), (first.taken_utc, second.taken_utc)):
        if ours and theirs and abs(clock_reading(ours) - clock_reading(theirs)) >= second_of:
            return first.taken, first.taken_utc
    if taken and taken_utc:
        offset = utc_offset_between(clock_reading(taken), clock_reading(taken_utc), slack=2 * second_of)
        if offset is None:
            return first.taken, first.taken_utc
    return taken, taken_utc
