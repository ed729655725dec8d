"""Records as JSON: the shapes that the commands print."""

import json
from dataclasses import fields
from functools import cache
from typing import Any


def json_text(value: Any, separators: tuple[str, str] | None = None) -> str:
    """A record becomes an object of its fields. The text is ASCII."""
    return json.dumps(value, default=_plain, allow_nan=False, separators=separators)


def as_json(value: Any) -> Any:
    """Lists and dicts of a record's fields."""
    return json.loads(json_text(value))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return {name: getattr(value, name) for name in _field_names(value.__class__)}


@cache
def _field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind))
