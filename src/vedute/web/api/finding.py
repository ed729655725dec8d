"""Search and places."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from vedute.errors import UsageError
from vedute.queries.browse import named
from vedute.queries.odd_photos import OddPhoto
from vedute.queries.outliers import Outlier
from vedute.queries.places.doubts import Doubt
from vedute.queries.places.explore import DEFAULT_SIGHTS, Positions, SceneName, Sight, positions, scene_names
from vedute.queries.places.locate import Location
from vedute.queries.places.route import DEFAULT_PAUSE, DEFAULT_REACH, Route
from vedute.queries.search.results import Search
from vedute.web.api.schemas import answer, shape
from vedute.web.parameters import UPLOAD_BODY, Area, Filtered, Name, Results, Searching, Text, Upload, Zoom
from vedute.web.questions import all_doubts, located, own_route, similar
from vedute.web.site import Served

router = APIRouter(tags=["Search and locate"])


@router.get("/search", response_model=shape(list[Search]), summary="Photos like one of the collection, or by words")
def search_by_name(site: Served, options: Searching, photo: Name = "", text: Text = None) -> Response:
    if (text is None) == (not photo):
        raise UsageError("give either a photo or a text")
    if text is not None:
        return answer(site.collection.search(text=text, **options))
    with site.latest() as snapshot:
        return answer([similar(site, *named(snapshot, photo), **options)])


@router.post("/search", response_model=shape(list[Search]), openapi_extra=UPLOAD_BODY, summary="Photos like an upload")
def search_by_upload(site: Served, photo: Upload, options: Searching) -> Response:
    return answer([similar(site, photo, **options)])


@router.get("/locate", response_model=shape(list[Location]), summary="Where a photo of the collection was taken")
def locate_by_name(site: Served, photo: Name) -> Response:
    with site.latest() as snapshot:
        return answer([located(site, *named(snapshot, photo))])


@router.post(
    "/locate", response_model=shape(list[Location]), openapi_extra=UPLOAD_BODY, summary="Where an upload was taken"
)
def locate_by_upload(site: Served, photo: Upload) -> Response:
    return answer([located(site, photo)])


@router.get("/explore", response_model=shape(list[Sight]), summary="The most photographed scenes of a map area")
def get_sights(site: Served, bbox: Area = None, zoom: Zoom = None, k: Results = DEFAULT_SIGHTS) -> Response:
    return answer(site.collection.explore(bbox=bbox or None, zoom=zoom, k=k, **site.articles))


@router.get("/scene-name", response_model=shape(SceneName), summary="A scene's name")
def get_scene_name(site: Served, scene: Annotated[int, Query(ge=1)]) -> Response:
    with site.latest() as snapshot:
        return answer(scene_names(snapshot, [scene], **site.articles)[scene])


@router.get("/doubts", response_model=shape(list[Doubt]), summary="Geotags that their photos' matches contradict")
def get_doubts(site: Served) -> Response:
    with site.latest() as snapshot:
        return answer(all_doubts(snapshot))


@router.get(
    "/outliers",
    response_model=shape(list[Outlier]) | shape(list[OddPhoto]),
    summary="Scenes or photos that are out of place",
)
def get_outliers(
    site: Served,
    by: Annotated[Literal["scene", "look"] | None, Query(description="`look` needs embeddings.")] = None,
    label: Annotated[str | None, Query(description="`folder`, or a column of the user's table.")] = None,
) -> Response:
    return answer(site.collection.outliers(by=by, label=label or None))


@router.get("/route", response_model=shape(Route), summary="A subset's photos as legs and stops")
def get_route(
    site: Served,
    subset: Filtered,
    reach: Annotated[float, Query(description="Photos within this many metres are one stop.")] = DEFAULT_REACH,
    pause: Annotated[float, Query(description="This many hours without a photo end a leg.")] = DEFAULT_PAUSE,
) -> Response:
    with site.latest() as snapshot:
        return answer(own_route(snapshot, subset, reach=reach, pause=pause, **site.articles))


@router.get("/positions", response_model=shape(Positions), summary="A subset's geotags")
def get_positions(site: Served, subset: Filtered) -> Response:
    with site.latest() as snapshot:
        return answer(positions(snapshot, subset))
