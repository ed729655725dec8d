"""The parameters that pages and the API share. They are named after the commands' options."""

import inspect
import math
from collections.abc import Sequence
from itertools import starmap
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Depends, Query, Request
from pydantic import BeforeValidator

from vedute.matching.matcher import VERIFIERS
from vedute.options import Option
from vedute.queries.filters import FILTERS, Subset
from vedute.queries.filters import Name as OwnName
from vedute.queries.search.index import RERANKERS
from vedute.queries.search.results import DEFAULT_RESULTS
from vedute.queries.views import METHODS, Selection
from vedute.web.guard import MAX_BODY_BYTES

MAX_VIEWS = 1000
MAX_RESULTS = 200
_MAX_LABELS = 50
_MAX_CHECKS = 1000
_ONLY = "Only the photo with this name. Repeat it to allow several."

Name = Annotated[str, Query(description="A photo's id: the `photo` field of any answer. Paths are not accepted.")]
Text = Annotated[str | None, Query(description="Words, in place of a photo. It needs `mine --text-search`.")]
Box = Annotated[str | None, Query(description="Search for this part only: left,top,right,bottom in pixels.")]
Area = Annotated[str | None, Query(description="Only inside west,south,east,north, in degrees.")]
Zoom = Annotated[float | None, Query(ge=0, le=30, description="A web map's zoom level.")]
Results = Annotated[int, Query(ge=1, le=MAX_RESULTS, description="How many results.")]
By = Annotated[Literal["geometry", "meaning"], Query(description="`meaning` needs a collection with embeddings.")]


async def _subset(**given: Any) -> Subset:
    """A form sends its empty fields too."""
    labels: dict[str, Any] = {name: _filled(value) for name, value in given.items() if isinstance(value, list)}
    labels["under"] = tuple(map(OwnName, labels["under"]))
    labels["only"] = tuple(OwnName(name) for name in given["only"] if name) or None
    return Subset(**given | labels)


def _parameter(name: str, option: Option) -> inspect.Parameter:
    alias = option.flag.removeprefix("--").replace("-", "_")
    if option.kind in (list[str], list[Path], Path):  # a request cannot name a file, so it brings the list itself
        help, most = (_ONLY, MAX_VIEWS) if name == "only" else (option.help, _MAX_LABELS)
        kind: Any = Annotated[list[str], Query(alias=alias, description=help, max_length=most)]
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=[], annotation=kind)
    low, high = (limit if math.isfinite(limit) else None for limit in option.limits or (math.inf, math.inf))
    query = Query(alias=alias, description=option.help, ge=low, le=high)
    kind = Annotated[option.kind | None, query, BeforeValidator(lambda text: None if text == "" else text)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)


_subset.__signature__ = inspect.Signature([*starmap(_parameter, FILTERS.items())])  # type: ignore[attr-defined]
Filtered = Annotated[Subset, Depends(_subset)]


async def _selection(
    subset: Filtered,
    k: Annotated[int | None, Query(ge=1, le=MAX_VIEWS, description="How many views; 20 by default.")] = None,
    method: Annotated[str | None, Query(json_schema_extra={"enum": list(METHODS)}, description="The ranking.")] = None,
    cover: Annotated[float | None, Query(ge=0, le=1, description="Cover this share of the matched photos.")] = None,
    connected: Annotated[bool, Query(description="Few photos that keep each component's overlap.")] = False,
    share: Annotated[
        str | None, Query(description="This share of the photos, such as 0.1, as a diverse subset.")
    ] = None,
) -> Selection:
    return Selection(k, method or None, cover, connected, subset, share or None)


Selected = Annotated[Selection, Depends(_selection)]


Checks = Annotated[int | None, Query(ge=0, le=_MAX_CHECKS)]


async def _search(
    k: Results = DEFAULT_RESULTS,
    box: Box = None,
    by: By = "geometry",
    alpha: float | None = None,
    tau: float | None = None,
    words: int | None = None,
    rerank: Annotated[str | None, Query(json_schema_extra={"enum": list(RERANKERS)})] = None,
    rerank_depth: Checks = None,
    verifier: Annotated[str | None, Query(json_schema_extra={"enum": list(VERIFIERS)})] = None,
    shortlist: Checks = None,
    expand: bool | None = None,
    further_checks: Checks = None,
    second_look: Literal["off", "quick", "full"] | None = None,
) -> dict[str, Any]:
    """All but `kernel`, with which one request could make the server build an index of several GiB."""
    return {name: value for name, value in locals().items() if value != ""}


Searching = Annotated[dict[str, Any], Depends(_search)]


def _filled(labels: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(label.strip() for label in labels if label.strip()))


async def _upload(request: Request) -> bytes:
    """The bare body stays in memory, where a multipart form would be spooled to disk. `Guard` bounds its size."""
    return await request.body()


Upload = Annotated[bytes, Depends(_upload)]
UPLOAD_BODY: dict[str, Any] = {
    "requestBody": {
        "description": f"The photo's file, of at most {MAX_BODY_BYTES // 2**20} MiB. It is not kept.",
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
