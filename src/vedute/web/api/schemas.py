"""Describing records to OpenAPI as `json_text` writes them."""

from dataclasses import fields, is_dataclass, make_dataclass
from typing import Any, get_args, get_origin

from fastapi import Response

from vedute.queries.records import json_text

_PROBLEM = {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}
PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "description": "The request cannot be answered, and `detail` says why.",
        "content": {"application/json": {"schema": _PROBLEM}},
    }
}


_SHAPES: dict[type, type] = {}  # one for each record, or OpenAPI would list it under several names


def shape(kind: Any) -> Any:
    """The type of a record, or of a list of them, with only its fields."""
    if is_dataclass(kind) and isinstance(kind, type):
        public = [(field.name, shape(field.type)) for field in fields(kind)]
        return _SHAPES.setdefault(kind, make_dataclass(kind.__name__, public))
    if get_origin(kind) is list or get_args(kind)[1:] == (...,):
        return list[shape(get_args(kind)[0])]  # type: ignore[misc]
    return kind


def answer(value: Any) -> Response:
    """In ASCII, as the commands print it: a path that is not UTF-8 can be written only with escapes."""
    return Response(json_text(value, separators=(",", ":")), media_type="application/json")
