"""The rings of a polygon that was saved as text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from vedute.errors import VeduteError

SUFFIXES = (".json", ".geojson", ".csv", ".txt")
_CONTAINERS = ("features", "geometries", "geometry", "coordinates", "points")


def parse_rings(data: bytes) -> list[list[list[float]]]:
    """Read GeoJSON, JSON lists of [x, y] or {"x", "y"}, or lines of x and y with a blank line between rings."""
    try:
        text = data.decode(json.detect_encoding(data)).strip()
        rings = list(_json_rings(json.loads(text)) if text.startswith(("[", "{")) else _text_rings(text))
    except (ValueError, TypeError, RecursionError) as error:
        raise VeduteError(f"not a polygon in JSON or in lines of x and y ({error})") from error
    if not rings:
        raise VeduteError("there is no polygon in it")
    return rings


def _json_rings(value: Any) -> Iterator[list[list[float]]]:
    if isinstance(value, dict):
        if value.get("type") not in ("Point", "MultiPoint"):
            yield from _json_rings([value[key] for key in _CONTAINERS if key in value])
    elif isinstance(value, list) and value:
        if all(isinstance(item, dict) and {"x", "y"} <= item.keys() for item in value):
            yield [[item["x"], item["y"]] for item in value]
        elif isinstance(value[0], list) and value[0] and isinstance(value[0][0], int | float):
            yield [vertex[:2] for vertex in value]  # GeoJSON may add a height
        else:
            for item in value:
                yield from _json_rings(item)


def _text_rings(text: str) -> Iterator[list[list[float]]]:
    without_header = re.sub(r'\A"?[A-Za-z#].*\n', "", text)
    for block in re.split(r"\n[\s,;]*\n", without_header):
        # Spreadsheets that put semicolons between cells put commas in numbers.
        lines = block.replace(",", "." if ";" in block else " ").replace(";", " ").replace('"', "").splitlines()
        if ring := [[float(number) for number in line.split()] for line in lines if line.strip()]:
            yield ring
