"""The IPTC records (IIM) that newsrooms and older photo managers write."""

from collections.abc import Mapping

from vedute.photos.metadata import Metadata, clean_tags, merged
from vedute.photos.times import first_valid_time

_CHARACTER_SET = (1, 90)
_OBJECT_NAME = (2, 5)
_KEYWORDS = (2, 25)
_DATE_CREATED = (2, 55)
_TIME_CREATED = (2, 60)
_BY_LINE = (2, 80)
_HEADLINE = (2, 105)
_DECLARES_UTF8 = b"\x1b%G"


def iptc_metadata(records: Mapping[tuple[int, int], bytes | list[bytes]]) -> Metadata:
    """Read the records as Pillow's `getiptcinfo` gives them."""
    encoding = "utf-8" if records.get(_CHARACTER_SET) in (_DECLARES_UTF8, [_DECLARES_UTF8]) else "cp1252"

    def texts(key: tuple[int, int]) -> tuple[str, ...]:
        value = records.get(key, [])
        values = value if isinstance(value, list) else [value]
        return clean_tags(item.decode(encoding, "replace") for item in values if item)

    def first(key: tuple[int, int]) -> str | None:
        return next(iter(texts(key)), None)

    date = first(_DATE_CREATED)
    return merged(
        Metadata(owner=first(_BY_LINE), title=first(_OBJECT_NAME) or first(_HEADLINE), tags=texts(_KEYWORDS)),
        first_valid_time(f"{date} {first(_TIME_CREATED)}", date),
    )
