"""The simulated crowd with metadata of our own: scene i stands i kilometres north of the first."""

import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from loopback import serving
from PIL import Image, ImageOps

import vedute
from vedute.errors import UsageError
from vedute.places.geodesy import metres_between
from vedute.queries.places import locate
from vedute.queries.places.doubts import doubts
from vedute.queries.places.evidence import stored_evidence
from vedute.queries.places.explore import explore, scene_names
from vedute.queries.places.geotag_votes import geotags_in
from vedute.queries.places.route import route
from vedute.queries.snapshot import reading
from vedute.queries.subsets import Subset
from vedute.simulation.scenery import invented_picture

METRE = 1 / 111_195
TOWER, BRIDGE, POSTER, UNTAGGED = range(4)


def site(scene):
    return 45 + 1000 * scene * METRE, 12


@dataclass(frozen=True)
class Town:
    """The first photo of each scene has no geotag, and the tower's second has a wrong one."""

    collection: vedute.Collection
    photos: Path
    shots: dict
    gazetteer: Path

    def ask(self, query, **options):
        return self.collection.ask(partial(query, **options))

    def scene(self, subject):
        return next(scene.scene for scene in self.collection.scenes() if self.shots[subject][0] in scene.photos)


@pytest.fixture(scope="module")
def town(mined_crowd, tmp_path_factory):
    folder, shots = tmp_path_factory.mktemp("town"), {}
    matches = dict(
        zip(
            (p.photo for p in mined_crowd.collection.photos()),
            mined_crowd.collection.graph().count_nonzero(axis=1),
            strict=True,
        )
    )
    for name in sorted(matches, key=lambda name: -matches[name]):
        shots.setdefault(mined_crowd.truth.scene_of[name], []).append(name)
    rows = []
    for scene, names in shots.items():
        for turn, name in enumerate(names):
            position = site(scene or 0)[0] + turn * METRE, 12
            if turn == 0 or scene in (None, UNTAGGED):
                position = "", ""
            elif scene == POSTER or (scene, turn) == (TOWER, 1):
                position = 45, 12 + turn
            tags = {TOWER: "town;clocktower", BRIDGE: "town;footbridge"}.get(scene, "town")
            owner = "walker" if turn in (0, 2) and scene is not None else name
            rows.append((name, *position, owner, tags, f"2024-05-0{1 + (scene == 5)} {10 + (scene or 0)}:{turn:02}:00"))
    with (folder / "metadata.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("photo", "lat", "lon", "owner", "tags", "taken"), *rows])
    places = [("Kiosk", *site(TOWER)), ("Clock Tower (Town)", 45.001, 12), ("Town", 45.0002, 12), ("Well", *site(4))]
    with (folder / "places.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("title", "lat", "lon"), *places])
    collection = vedute.mine(mined_crowd.photos, folder / "town.vedute", metadata=folder / "metadata.csv")
    return Town(collection, mined_crowd.photos, shots, folder / "places.csv")


def test_a_new_photo_gets_a_position_tags_and_articles(town):
    with Image.open(town.photos / town.shots[TOWER][0]) as photo:
        [found] = town.collection.locate(photo.rotate(5), gazetteer=town.gazetteer)
    assert metres_between(found.lat, found.lon, *site(TOWER)) < 30 < found.radius_m < 250
    assert set(found.evidence) <= set(town.shots[TOWER][2:]) and found.outvoted == (town.shots[TOWER][1],)
    assert set(found.tags) == {"town", "clocktower"} and set(found.suggested_tags) == {"Town", "Clock Tower"}
    assert found.articles[-1].title == "Kiosk" and found.scene == town.scene(TOWER)


def test_each_photo_without_a_position_gets_its_reason_in_its_place(town, tmp_path):
    (tmp_path / "broken.jpg").write_text("no picture")
    known = [town.photos / town.shots[scene][0] for scene in (POSTER, UNTAGGED, BRIDGE)]
    broken, stranger, poster, untagged, bridge = town.collection.locate(
        [tmp_path / "broken.jpg", invented_picture(99), *known]
    )
    assert broken.error and broken.query == str(tmp_path / "broken.jpg")
    assert [p.reason for p in (stranger, poster, untagged)] == [locate.NO_MATCH, locate.WIDESPREAD, locate.NO_GEOTAG]
    assert {(p.lat, p.lon, p.radius_m, p.evidence) for p in (broken, stranger, poster, untagged)} == {
        (None, None, None, ())
    }
    assert bridge.lat == pytest.approx(site(BRIDGE)[0], abs=30 * METRE)
    assert town.collection.locate([]) == []


def test_untagged_photos_are_located_from_recorded_geotags_and_stay_untagged(town, command):
    done = command("locate", town.collection.path, "--json", "--gazetteer", town.gazetteer)
    found = {place["query"]: place for place in json.loads(done.stdout)}
    assert found.keys() == {photo.photo for photo in town.collection.photos() if photo.lat is None}
    located = {name for name, place in found.items() if place["lat"]}
    assert located == {town.shots[scene][0] for scene in (TOWER, BRIDGE, 4, 5)}
    assert not any(found.keys() & place["evidence"] for place in found.values())
    assert found[town.shots[4][0]]["articles"][0]["title"] == "Well"
    assert "1 photo contradict" in done.stderr


def test_a_wrong_geotag_is_doubted_and_a_posters_are_not(town, command):
    [doubt] = town.ask(doubts)
    assert (doubt.photo, doubt.recorded_lon) == (town.shots[TOWER][1], 13)
    assert metres_between(doubt.lat, doubt.lon, *site(TOWER)) < 30 and doubt.distance_m == pytest.approx(
        78_600, rel=0.01
    )
    assert doubt.photo in command("doubts", town.collection.path).stdout


def test_a_photo_does_not_confirm_its_own_geotag_however_it_is_given(town, tmp_path):
    name = town.shots[TOWER][1]
    with Image.open(town.photos / name) as photo:
        photo.resize((photo.width * 3 // 4, photo.height * 3 // 4)).save(tmp_path / "smaller.jpg", quality=80)
        forms = [name, town.photos / name, (town.photos / name).read_bytes(), photo.copy(), tmp_path / "smaller.jpg"]
    for found in town.collection.locate(forms):
        assert name not in found.evidence + found.outvoted and found.recorded == (45, 13)
        assert metres_between(found.lat, found.lon, *site(TOWER)) < 30 and found.name == "clocktower"


def mined(folder, pictures, north):
    """A collection of some pictures, of which those in `north` lie so many metres north of 45, 12."""
    (folder / "photos").mkdir()
    for name, picture in pictures.items():
        picture.save(folder / "photos" / f"{name}.jpg", quality=95)
    rows = [f"{name}.jpg,{45 + metres * METRE},12" for name, metres in north.items()]
    (folder / "metadata.csv").write_text("\n".join(["photo,lat,lon", *rows]))
    return vedute.mine(folder / "photos", folder / "c", metadata=folder / "metadata.csv", deep=False)


def test_a_copy_has_no_vote_but_lends_its_geotag_to_an_export(tmp_path):
    picture = invented_picture(3)
    collection = mined(tmp_path, {"original": picture, "copy": picture.reduce(2)}, {"original": 0})
    for query in (), ["copy.jpg"], ["original.jpg"]:
        [found] = collection.locate(*query)
        assert (found.lat, found.reason, found.recorded) == (None, locate.ONLY_ITSELF, (45, 12))
    exported = json.loads(Path(collection.export("geojson", tmp_path / "a.json", estimates=True).path).read_text())
    assert [feature["geometry"]["coordinates"] for feature in exported["features"]] == [[12, 45]] * 2


def test_evidence_two_steps_away_counts_unless_it_leads_through_a_collage(tmp_path):
    one, other = invented_picture(4, (640, 480)), invented_picture(5, (640, 480))
    collage = Image.new("RGB", (1280, 480))
    collage.paste(one), collage.paste(other, (640, 0))
    pictures = {"collage": collage, "tagged": one.rotate(8), "same": one.rotate(-8), "other": other.rotate(8)}
    collection = mined(tmp_path, pictures, {"tagged": 0})
    with reading(collection) as snapshot:
        evidence = stored_evidence(snapshot, np.array([snapshot.number_of(f"{n}.jpg") for n in ("same", "other")]))
        between = snapshot.node_of(snapshot.number_of("collage.jpg"))
        evidence = evidence._replace(links=evidence.links.where(evidence.links.node == between))
        assert evidence.links.query.tolist() == [0, 1]
        assert evidence.vote(snapshot.graph, geotags_in(snapshot)).is_located.tolist() == [True, False]
    assert collection.locate(other.rotate(-5))[0].reason == locate.NO_GEOTAG


def test_a_poster_in_a_room_is_not_placed_but_a_mounted_print_is(tmp_path):
    view = invented_picture(6, (640, 480))
    room, mount = invented_picture(8, (1000, 750)), Image.new("RGB", (1000, 750), "white")
    for around in room, mount:
        around.paste(ImageOps.expand(view.resize((520, 390)), 12, "black"), (300, 150))
    collection = mined(tmp_path, {"a": view.rotate(4), "b": view.rotate(-4), "room": room}, {"a": 0, "b": 10})
    (tmp_path / "places.csv").write_text("title,lat,lon\nChurch,45,12")
    for query in (), [room.rotate(3)]:
        [poster] = collection.locate(*query, gazetteer=tmp_path / "places.csv")
        assert (poster.lat, poster.reason, poster.name) == (None, locate.REPRODUCTION, "Near Church")
    assert collection.locate(mount)[0].lat == pytest.approx(45, abs=20 * METRE)


def test_articles_are_sought_where_the_close_ups_were_taken(tmp_path):
    (photos := tmp_path / "photos").mkdir()
    picture, rows = invented_picture(7, (1200, 900)), ["photo,lat,lon"]
    for name, zoom, north in [
        ("query", 1, None),
        ("far1", 1.1, 0),
        ("far2", 1.2, 9),
        ("near1", 1.9, 200),
        ("near2", 2.1, 209),
    ]:
        box = 600 - 600 / zoom, 450 - 450 / zoom, 600 + 600 / zoom, 450 + 450 / zoom
        picture.resize((400, 300), box=box).rotate(7 * len(rows)).save(photos / f"{name}.jpg", quality=95)
        rows += [f"{name}.jpg," + ("," if north is None else f"{45 + north * METRE},12")]
    (tmp_path / "metadata.csv").write_text("\n".join(rows))
    (tmp_path / "places.csv").write_text(f"title,lat,lon\nBench,45,12\nChurch,{45 + 230 * METRE},12")
    collection = vedute.mine(photos, tmp_path / "c", metadata=tmp_path / "metadata.csv")
    for query in (), [photos / "query.jpg"]:
        [found] = collection.locate(*query, gazetteer=tmp_path / "places.csv")
        assert (found.lat - 45) / METRE < 60 and [article.title for article in found.articles] == ["Church", "Bench"]
    assert [sight.name for sight in collection.explore(gazetteer=tmp_path / "places.csv")] == ["Near Church"]


def test_wikipedia_is_asked_only_on_request_and_its_failure_costs_only_articles(town, command, tmp_path):
    with serving(lambda request: request.reply(status=403)) as server:
        env = {"VEDUTE_WIKIPEDIA": server.url, "no_proxy": "127.0.0.1"}
        plain = command.json("locate", town.collection.path, env=env)
        assert not server.requests
        done = command("locate", town.collection.path, "--wikipedia", "--json", env=env)
    assert done.stderr.count("status 403") == len(server.requests) == 1
    assert [(p["lat"], p["tags"]) for p in json.loads(done.stdout)] == [(p["lat"], p["tags"]) for p in plain]


def test_a_scene_is_named_by_its_article_or_its_own_tag_but_not_by_the_towns(town):
    names = town.ask(scene_names, gazetteer=town.gazetteer)
    assert [names[town.scene(s)].name for s in (TOWER, BRIDGE, POSTER, 4)] == [
        "Clock Tower",
        "footbridge",
        None,
        "Near Well",
    ]
    assert town.ask(scene_names)[town.scene(TOWER)].name == "clocktower"


def test_explore_shows_the_largest_scenes_that_fit_the_map(town, command):
    with ThreadPoolExecutor(3) as pool:
        everywhere, street, country = pool.map(lambda zoom: town.ask(explore, zoom=zoom), (None, 16, 6))
    assert {town.scene(POSTER), town.scene(UNTAGGED)}.isdisjoint(sight.scene for sight in everywhere)
    assert [sight.size for sight in street] == sorted((sight.size for sight in street), reverse=True)
    assert [(sight.scene, sight.hides) for sight in country] == [(town.scene(TOWER), len(everywhere) - 1)]
    [bridge] = command.json("explore", town.collection.path, "--bbox", "11.9,45.005,12.1,45.013")
    assert bridge["name"] == "footbridge" and bridge["view"] in town.shots[BRIDGE]
    with pytest.raises(UsageError, match="zoom"):
        town.ask(explore, zoom=float("nan"))


def test_a_route_follows_one_person_in_time_and_breaks_at_night(town):
    found = town.ask(route, subset=Subset(owner="walker"))
    first, second = found.legs
    assert [stop.name for stop in first.stops[:2]] == ["clocktower", "footbridge"]
    assert [photo.source for photo in first.stops[0].photos] == ["matches", "recorded"]
    assert second.stops[0].arrived == "2024-05-02T15:00:00"
    assert {photo.photo for photo in found.left_out} == {town.shots[POSTER][0], *town.shots[UNTAGGED][0:3:2]}


def test_a_trips_folder_becomes_geojson_and_gpx(town, command, command_here, tmp_path):
    (trip := tmp_path / "trip").mkdir()
    for name, scene, minute in ("a", BRIDGE, 50), ("b", TOWER, 10), ("undated", TOWER, None):
        exif = Image.Exif()
        if minute:
            exif.get_ifd(0x8769).update({0x9003: f"2024:06:01 10:{minute}:00", 0x9011: "+02:00"})
        with Image.open(town.photos / town.shots[scene][0]) as photo:
            photo.save(trip / f"{name}.jpg", exif=exif)
    done = command("route", town.collection.path, trip, "-o", tmp_path / "r.gpx", "-o", tmp_path / "r.geojson")
    assert "undated.jpg: it has no time" in done.stderr
    line, *stops = json.loads((tmp_path / "r.geojson").read_text())["features"]
    assert [lat for _, lat in line["geometry"]["coordinates"]] == pytest.approx([45, site(BRIDGE)[0]], abs=30 * METRE)
    assert [stop["properties"]["name"] for stop in stops] == ["clocktower", "footbridge"]
    times = ElementTree.parse(tmp_path / "r.gpx").iterfind(".//{*}trkpt/{*}time")
    assert [time.text for time in times] == ["2024-06-01T08:10:00Z", "2024-06-01T08:50:00Z"]
    assert ".gpx" in command_here("route", town.collection.path, "-o", trip / "a.jpg", status=2).stderr


def test_a_trip_with_no_times_follows_its_names(town, tmp_path):
    for name, scene in ("10.jpg", TOWER), ("9.jpg", BRIDGE):
        shutil.copy(town.photos / town.shots[scene][0], tmp_path / name)
    found = town.ask(route, sources=[tmp_path])
    assert [stop.name for stop in found.legs[0].stops] == ["footbridge", "clocktower"] and "names" in found.warnings[0]
    assert town.ask(route, subset=Subset(tags="no such tag")).legs == ()


def test_the_evaluations_score_the_simulated_crowd(mined_crowd, command, command_here):
    score = command.json("evaluate", "location", mined_crowd.collection.path, "--every", 3)["all_photos"]
    assert 0.4 < score["answered"] < 0.9 and 1 < score["median_error_m"] < 50 and score["within_radius"] == 1
    score = command_here.json("evaluate", "doubts", mined_crowd.collection.path, "--share", 0.1)
    assert score["found"] >= 0.75 and score["unmoved_flagged"] == 0
