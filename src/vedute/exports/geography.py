"""Points and lines on a map, as GeoJSON (RFC 7946) and GPX 1.1."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from vedute.exports.xml_text import allowed_in_xml
from vedute.writing import write_whole


@dataclass(frozen=True)
class Point:
    lat: float  # WGS 84 degrees
    lon: float
    name: str | None = None
    description: str | None = None
    utc: str | None = None  # ISO 8601 ending in Z. GPX has no place for a local time
    properties: Mapping[str, Any] = field(default_factory=dict)  # for GeoJSON only


@dataclass(frozen=True)
class Line:
    points: Sequence[Point]
    name: str | None = None
    properties: Mapping[str, Any] = field(default_factory=dict)


def geojson(points: Iterable[Point], lines: Iterable[Line] = ()) -> dict[str, Any]:
    """A feature collection. A line of one point is left out, since GeoJSON has none."""
    features = [
        _feature(_line_geometry(line.points), {"name": line.name}, line.properties)
        for line in lines
        if len(line.points) > 1
    ]
    for point in points:
        known = {"name": point.name, "description": point.description, "time": point.utc}
        features.append(_feature({"type": "Point", "coordinates": _position(point)}, known, point.properties))
    return {"type": "FeatureCollection", "features": features}


def gpx(points: Iterable[Point], lines: Iterable[Line] = ()) -> bytes:
    """Points become waypoints, and lines tracks."""
    root = Element("gpx", version="1.1", creator="vedute", xmlns="http://www.topografix.com/GPX/1/1")
    for point in points:
        _add_point(root, "wpt", point)
    for line in lines:
        track = SubElement(root, "trk")
        _add_texts(track, name=line.name)
        segment = SubElement(track, "trkseg")
        for point in line.points:
            _add_point(segment, "trkpt", point)
    indent(root)
    return tostring(root, "utf-8", xml_declaration=True)


def write_geojson(path: Path, points: Iterable[Point], lines: Iterable[Line] = ()) -> None:
    write_whole(path, json.dumps(geojson(points, lines), allow_nan=False).encode())


def write_gpx(path: Path, points: Iterable[Point], lines: Iterable[Line] = ()) -> None:
    write_whole(path, gpx(points, lines))


def _feature(geometry: dict[str, Any], known: Mapping[str, Any], properties: Mapping[str, Any]) -> dict[str, Any]:
    named = {key: value for key, value in known.items() if value is not None}
    return {"type": "Feature", "geometry": geometry, "properties": {**named, **properties}}


def _position(point: Point) -> list[float]:
    return [round(point.lon, 7), round(point.lat, 7)]


def _line_geometry(points: Sequence[Point]) -> dict[str, Any]:
    """A line is cut where it crosses the 180th meridian, or maps would draw it around the world (section 3.1.9)."""
    parts = [[_position(points[0])]]
    for lon, lat in map(_position, points[1:]):
        last_lon, last_lat = parts[-1][-1]
        if abs(lon - last_lon) > 180:
            edge = 180.0 if last_lon > 0 else -180.0
            share = (edge - last_lon) / (lon + 2 * edge - last_lon or 1)
            crossing = round(last_lat + share * (lat - last_lat), 7)
            parts[-1].append([edge, crossing])
            parts.append([[-edge, crossing]])
        parts[-1].append([lon, lat])
    if len(parts) > 1:
        return {"type": "MultiLineString", "coordinates": parts}
    return {"type": "LineString", "coordinates": parts[0]}


def _add_point(parent: Element, tag: str, point: Point) -> None:
    lon, lat = _position(point)
    # The schema wants plain decimals, longitudes below 180, and the children in this order.
    element = SubElement(parent, tag, lat=f"{lat:.7f}", lon=f"{-180 if lon == 180 else lon:.7f}")
    _add_texts(element, time=point.utc, name=point.name, desc=point.description)


def _add_texts(parent: Element, **texts: str | None) -> None:
    for tag, text in texts.items():
        if text:
            SubElement(parent, tag).text = allowed_in_xml(text)
