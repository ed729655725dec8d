"""The photos as points on a map."""

from typing import Any

from vedute.exports import geography
from vedute.exports.formats import Export, Exported
from vedute.exports.photo_table import photo_rows
from vedute.queries.articles import Articles
from vedute.queries.locate import Location, locate_members


def write_geojson(export: Export, *, estimates: bool = False) -> Exported:
    points = _points(export, estimates)
    geography.write_geojson(export.path, points)
    return _done(export, points)


def write_gpx(export: Export, *, estimates: bool = False) -> Exported:
    points = _points(export, estimates)
    geography.write_gpx(export.path, points)
    return _done(export, points)


def estimated_positions(export: Export) -> dict[str, Location]:
    """By name, for the chosen photos that have no position and can be located."""
    untagged = export.chosen.numbers[[photo.lat is None for photo in export.chosen.photos]]
    locations = locate_members(export.snapshot, untagged, Articles())
    return {location.query: location for location in locations if location.lat is not None}


def _points(export: Export, estimates: bool) -> list[geography.Point]:
    located = estimated_positions(export) if estimates else {}
    points = (_point(row, located.get(row["photo"])) for row in photo_rows(export))
    return [point for point in points if point]


def _point(row: dict[str, Any], estimate: Location | None) -> geography.Point | None:
    lat, lon, description = row.pop("lat"), row.pop("lon"), row["title"]
    if estimate:
        lat, lon = estimate.lat, estimate.lon
        description = f"Position estimated to within {estimate.radius_m:.0f} m. {description or ''}".strip()
    if lat is None:
        return None
    properties = row | {"estimated": estimate is not None, "radius_m": estimate and estimate.radius_m}
    return geography.Point(lat, lon, row["photo"], description, row["taken_utc"], properties)


def _done(export: Export, points: list[geography.Point]) -> Exported:
    missing = len(export.chosen.photos) - len(points)
    return export.done(len(points), *[f"Left out {missing:,} of the photos, for lack of a position."] * (missing > 0))
