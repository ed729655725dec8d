"""Latitudes and longitudes, however they are written."""

import re
from typing import Literal

from vedute.photos.metadata import Metadata

Axis = Literal["latitude", "longitude"]

_HEMISPHERES = {
    "latitude": {"n": 1, "north": 1, "s": -1, "south": -1},
    "longitude": {"e": 1, "east": 1, "w": -1, "west": -1},
}
_NUMBER = r"\d+(?:\.\d*)?"
_DECIMAL = re.compile(r"-?\d{1,3}\.\d{1,20}")
_ANGLE = re.compile(
    rf"""(?P<before>[a-z]*) \s* (?P<sign>[-+]?) \s*
    (?P<degrees>(?:{_NUMBER}|\.\d+)(?:e[-+]?\d+)?)
    (?: [\s:°]+ (?P<minutes>{_NUMBER}) (?: [\s:']+ (?P<seconds>{_NUMBER}) )? )?
    [\s°'"]* (?P<after>[a-z]*)""",
    re.VERBOSE,
)
# Decimal commas, and the dashes and marks that word processors put in.
_PLAIN_MARKS = str.maketrans(",\u2212\u2013º\u2032\u2019\u2033\u201d", ".--°''\"\"")
_LONGEST_ANGLE = 64


def parse_degrees(text: str, axis: Axis, hemisphere: str = "") -> float:
    """Read decimal degrees, or degrees, minutes and seconds, with a sign or a hemisphere. Raises ValueError."""
    if not hemisphere and _DECIMAL.fullmatch(text):  # nearly every cell of a table, and every point of a track
        return float(text)
    plain = text.strip().lower().translate(_PLAIN_MARKS).replace("deg", "°")
    angle = _ANGLE.fullmatch(plain) if len(plain) <= _LONGEST_ANGLE else None
    if angle is None:
        raise ValueError(f"is not a {axis}; write degrees such as -12.3456")
    minutes, seconds = float(angle["minutes"] or 0), float(angle["seconds"] or 0)
    if max(minutes, seconds) > 60 or (angle["minutes"] and not angle["degrees"].isdigit()):
        raise ValueError(f"is not a {axis} in degrees, minutes and seconds; write degrees such as -12.3456")
    letters = [letter for letter in (angle["before"], angle["after"], hemisphere.strip().lower()) if letter]
    if any(letter not in _HEMISPHERES[axis] for letter in letters):
        raise ValueError(f"does not name a hemisphere of {axis}; write degrees such as -12.3456")
    # "-33.9 S" says south twice; it does not mean north.
    negative = angle["sign"] == "-" or any(_HEMISPHERES[axis][letter] < 0 for letter in letters)
    degrees = float(angle["degrees"]) + minutes / 60 + seconds / 3600
    return -degrees if negative else degrees


def is_place(lat: float, lon: float) -> bool:
    """False for impossible values, and for (0, 0), which is what devices write when they have no fix."""
    return abs(lat) <= 90 and abs(lon) <= 180 and (lat != 0 or lon != 0)


def positioned(lat: float | None, lon: float | None) -> Metadata:
    """A layer that holds this position, or nothing if it is not a place."""
    if lat is None or lon is None or not is_place(lat, lon):
        return Metadata()
    return Metadata(lat=lat + 0.0, lon=lon + 0.0)  # adding zero turns -0.0 into 0.0
