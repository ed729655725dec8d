"""The map and the search page."""

from base64 import b64encode
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response

from vedute.errors import UsageError
from vedute.photos.decoding import decode
from vedute.queries.browse import named
from vedute.queries.filters import Subset
from vedute.queries.places.explore import explore, usual_area
from vedute.queries.places.route import Leg, Route
from vedute.queries.query_image import read_box
from vedute.queries.search.by_text import fit_of, search_by_text
from vedute.queries.snapshot import Snapshot, cached_per_snapshot
from vedute.store.summary import Photo
from vedute.web.api.pictures import jpeg_of
from vedute.web.pages import map_marks
from vedute.web.pages.rendering import Links, render
from vedute.web.parameters import Area, Box, By, Filtered, Upload, Zoom
from vedute.web.questions import (
    all_doubts,
    all_facets,
    has_meaning,
    located,
    own_route,
    place_name,
    similar,
    similar_and_located,
)
from vedute.web.site import Served, Site

_SIGHTS = 60
_MAX_LISTED = 200  # doubts, or legs
_MAX_UNDATED_STOPS = 300  # more is a crowd, whose names say nothing of order
_MAX_LOOKUPS = 10  # stops of a leg that Wikipedia is asked about
_CHECKED = 200  # a search's results, unless more are asked for
_MAX_CHECKED = 1000
_UNVERIFIED = 40
_QUERY_SIDE = 1024

Checked = Annotated[int, Query(ge=1, le=_MAX_CHECKED)]
Number = Annotated[int | None, Query(ge=1)]

router = APIRouter()


@router.get("/map")
def map_page(request: Request, site: Served, bbox: Area = None, zoom: Zoom = None) -> Response:
    with site.latest() as snapshot:
        # Which scenes fit is known only once the browser has said how large the map is.
        sights = explore(snapshot, bbox=bbox, zoom=zoom, k=_SIGHTS, **site.articles) if bbox else None
        marks = list(map_marks.sight_marks(Links.of(request, snapshot), sights or ()))
        return render(
            request, snapshot, "sights.html", sights=sights, bbox=bbox, marks=marks, area=usual_area(snapshot)
        )


@router.get("/map/doubts")
def doubts_page(request: Request, site: Served, photo: str | None = None) -> Response:
    with site.latest() as snapshot:
        doubts, links, area = all_doubts(snapshot), Links.of(request, snapshot), usual_area(snapshot)
        chosen = next((doubt for doubt in doubts if doubt.photo == photo), None)
        shown: dict[str, Any] = {"doubts": doubts[:_MAX_LISTED], "count": len(doubts), "chosen": chosen, "area": area}
        if chosen:
            evidence = named(snapshot, *chosen.evidence)
            belongs, recorded = (chosen.lat, chosen.lon), (chosen.recorded_lat, chosen.recorded_lon)
            shown |= {
                "evidence": evidence,
                "belongs": place_name(site, snapshot, belongs, evidence),
                "recorded": place_name(site, snapshot, recorded, []),
                "marks": list(map_marks.doubt_marks(links, chosen, evidence)),
                "fit": [belongs, recorded],
            }
        else:
            marks = list(map_marks.doubts_marks(links, shown["doubts"]))
            shown |= {"marks": marks, "fit": [mark["at"] for mark in marks] or None}
        return render(request, snapshot, "doubts.html", 200, **shown)


@router.get("/map/routes")
def routes_page(request: Request, site: Served, subset: Filtered, leg: Number = None, stop: Number = None) -> Response:
    with site.latest() as snapshot:
        shown: dict[str, Any] = {"legs": [], "problem": None, "chosen": None, "marks": []}
        try:
            route = _latest_route(snapshot, subset, site.articles["gazetteer"])
        except UsageError as error:
            shown["problem"] = str(error)
        else:
            if legs := sorted(route.legs, key=lambda each: -len(each.stops))[:_MAX_LISTED]:
                leg = min(leg or 1, len(legs))
                chosen, warning = _looked_up(site, snapshot, legs[leg - 1], stop)
                near = chosen.stops[stop - 1 : stop] if stop else ()
                shown |= {
                    "legs": legs,
                    "leg": leg,
                    "stop": stop,
                    "chosen": chosen,
                    "left_out": len(route.left_out),
                    "warnings": [*route.warnings, *filter(None, [warning])],
                    "marks": list(map_marks.leg_marks(Links.of(request, snapshot), chosen, stop)),
                    "fit": [(photo.lat, photo.lon) for each in near or chosen.stops for photo in each.photos],
                }
        known, area = all_facets(snapshot), usual_area(snapshot)
        return render(request, snapshot, "routes.html", subset=subset, known=known, area=area, **shown)


@cached_per_snapshot
def _latest_route(snapshot: Snapshot, subset: Subset, gazetteer: Path | None) -> Route:
    """Choosing a leg or a stop asks for the same route again."""
    return own_route(snapshot, subset, gazetteer=gazetteer, max_undated_stops=_MAX_UNDATED_STOPS)


def _looked_up(site: Site, snapshot: Snapshot, leg: Leg, chosen: int | None) -> tuple[Leg, str | None]:
    """A leg with Wikipedia's names for the chosen stop and the longest, and why they are missing, if they are."""
    stops = list(leg.stops)
    longest = sorted(range(len(stops)), key=lambda at: -len(stops[at].photos))[:_MAX_LOOKUPS]
    asked = [*longest, chosen - 1] if chosen and chosen <= len(stops) else longest
    for at in asked if site.wikipedia else ():
        photos = named(snapshot, *(photo.photo for photo in stops[at].photos))
        found = place_name(site, snapshot, (stops[at].lat, stops[at].lon), photos)
        if found.warning:
            return replace(leg, stops=tuple(stops)), found.warning
        stops[at] = replace(stops[at], name=found.name or stops[at].name)
    return replace(leg, stops=tuple(stops)), None


@router.get("/search")
def search_page(
    request: Request,
    site: Served,
    photo: str | None = None,
    text: str = "",
    box: Box = None,
    by: By = "geometry",
    k: Checked = _CHECKED,
) -> Response:
    with site.latest() as snapshot:
        if text and not photo:
            results, count = search_by_text(snapshot, text, k=k)[0].results, int(fit_of(snapshot, text).fits.sum())
            photos = named(snapshot, *(result.photo for result in results))
            return render(request, snapshot, "words.html", text=text, photos=photos, count=count)
        if not photo:
            return render(request, snapshot, "search.html", query=None)
        [record] = named(snapshot, photo)
        source = Links.of(request, snapshot).preview(photo)
        query = {"name": photo, "source": source, "width": record.width, "height": record.height}
        return render(
            request, snapshot, "search.html", query=query, **_answer(request, site, snapshot, record, box, by, k)
        )


@router.post("/search")
def upload_page(
    request: Request, site: Served, photo: Upload, box: Box = None, by: By = "geometry", k: Checked = _CHECKED
) -> Response:
    # The browser may not be able to show the file itself, as with HEIC or RAW.
    picture = decode(photo, max_side=_QUERY_SIDE)
    source = "data:image/jpeg;base64," + b64encode(jpeg_of(picture.image)).decode()
    query = {"name": None, "source": source, "width": picture.width, "height": picture.height}
    with site.latest() as snapshot:
        return render(
            request, snapshot, "search.html", query=query, **_answer(request, site, snapshot, photo, box, by, k)
        )


def _answer(
    request: Request,
    site: Site,
    snapshot: Snapshot,
    photo: Photo | bytes,
    box: str | None,
    by: Literal["geometry", "meaning"],
    k: int,
) -> dict[str, Any]:
    own = photo.photo if isinstance(photo, Photo) else None
    if by == "geometry":
        search, place = similar_and_located(site, snapshot, photo, k, box or None)
    else:
        search, place = similar(site, photo, k=k, box=box or None, by=by), located(site, photo)
    found = search.results
    others = [result for result in found if result.photo != own]
    verified = [result for result in others if result.verified]
    results = verified + [result for result in others if not result.verified][:_UNVERIFIED]
    evidence, outvoted = named(snapshot, *place.evidence), named(snapshot, *place.outvoted)
    return {
        "results": list(zip(results, named(snapshot, *(result.photo for result in results)), strict=True)),
        "is_cut": len(found) == k and found[-1].verified,
        "more": _MAX_CHECKED if k < _MAX_CHECKED else None,
        "box": read_box(box) if box else None,
        "by": by,
        "has_meaning": has_meaning(snapshot) and bool(own or snapshot.store.settings.model),
        "place": place,
        "outvoted": outvoted,
        "marks": list(map_marks.location_marks(Links.of(request, snapshot), place, evidence, outvoted)),
    }
