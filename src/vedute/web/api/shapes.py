"""Describing records to OpenAPI as `as_json` writes them."""

from dataclasses import dataclass, fields, is_dataclass, make_dataclass
from functools import cache
from typing import Any, get_args, get_origin

from fastapi.responses import JSONResponse

from vedute.queries.records import as_json


@dataclass(frozen=True)
class Problem:
    detail: str  # the cause


PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request cannot be answered, and `detail` says why."}
}


@cache
def shape(kind: Any) -> Any:
    """The type of a record, or of a list of them, without the private fields."""
    if is_dataclass(kind) and isinstance(kind, type):
        return make_dataclass(kind.__name__, [(f.name, shape(f.type)) for f in fields(kind) if f.name[0] != "_"])
    if get_origin(kind) is list or get_args(kind)[1:] == (...,):
        return list[shape(get_args(kind)[0])]  # type: ignore[misc]
    return kind


def answer(value: Any) -> JSONResponse:
    return JSONResponse(as_json(value))
