import csv
import itertools
import json
import os
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vedute
from vedute.errors import MissingExtra, UsageError, VeduteError
from vedute.exports.formats import FORMATS
from vedute.queries.browse import NoSuchPhoto, photo_details
from vedute.simulation.scenery import invented_picture
from vedute.views.splitting import choose_groups

TITLE = '=HYPERLINK("x") <&> ✓'
SELECTIONS = [{}, {"scene": 2}, {"k": 7}, {"cover": 0.9}, {"connected": True}, {"k": 3, "method": "input", "scene": 1}]


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def names_chosen_by(collection, selection):
    is_views = selection.keys() & {"k", "cover", "connected"}
    return [record.photo for record in (collection.views if is_views else collection.photos)(**selection)]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Two shots of one picture under one name, a copy in an album, and a photo that matches nothing."""
    folder = tmp_path_factory.mktemp("awkward")
    wide = invented_picture(1)
    left, right = wide.crop((0, 0, 480, 360)), wide.crop((140, 100, 620, 460))
    pictures = {"a/x.jpg": left, "b & c/x.jpg": right, "album/again.jpg": left, "=1+1.jpg": invented_picture(2)}
    for name, picture in pictures.items():
        (folder / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(folder / "photos" / name)
    table = [
        {"photo": "a/x.jpg", "lat": -33.5, "lon": -70.25, "title": TITLE, "taken": "2024-06-01T12:00:00-04:00"},
        {"photo": "b & c/x.jpg", "tags": "album; Venice, Italy"},
        {"photo": "album/again.jpg", "tags": "album"},
    ]
    (folder / "table.json").write_text(json.dumps(table))
    return vedute.mine(folder / "photos", folder / "c", metadata=folder / "table.json")


@pytest.mark.parametrize("selection", SELECTIONS, ids=str)
def test_tables_edges_and_pairs_hold_what_the_selection_chooses(mined_crowd, tmp_path, selection):
    collection = mined_crowd.collection
    names = names_chosen_by(collection, selection)
    assert [row["photo"] for row in rows_of(collection.export("csv", tmp_path / "a", **selection).path)] == names
    expected = [(edge.a, edge.b) for edge in collection.edges() if {edge.a, edge.b} <= set(names)]
    edges = rows_of(collection.export("edges", tmp_path / "b", **selection).path)
    assert [(row["a"], row["b"]) for row in edges] == expected
    collection.export("pairs", tmp_path / "c", **selection)
    copies = {photo.photo for photo in collection.photos() if photo.duplicate_of}
    pairs = [tuple(line.split()) for line in (tmp_path / "c").read_text().splitlines()]
    assert pairs == [pair for pair in expected if copies.isdisjoint(pair)]


def test_the_table_ranks_photos_as_views_does_and_can_be_mined_again(mined_crowd, crowd_copy, tmp_path):
    rows = rows_of(crowd_copy.export("csv", tmp_path / "all.csv", method="canonical").path)
    ranked = sorted((int(row["rank"]), row["photo"], int(row["covers"])) for row in rows if row["rank"])
    assert ranked[:20] == [(view.rank, view.photo, view.covers) for view in crowd_copy.views(method="canonical")]
    again = vedute.mine([], crowd_copy.path, metadata=tmp_path / "all.csv")
    assert again.photos() == mined_crowd.collection.photos()


def test_a_spreadsheet_runs_none_of_the_users_text_and_still_gets_negative_numbers(awkward, tmp_path):
    rows = {row["photo"]: row for row in rows_of(awkward.export("csv", tmp_path / "a.csv").path)}
    assert "'=1+1.jpg" in rows
    assert (rows["a/x.jpg"]["title"], rows["a/x.jpg"]["lat"]) == (f"'{TITLE}", "-33.5")


def test_a_copy_that_is_chosen_without_its_original_takes_over_its_edges(awkward, tmp_path):
    edges = rows_of(awkward.export("edges", tmp_path / "a.csv", tags="album").path)
    assert [(row["a"], row["b"]) for row in edges] == [("album/again.jpg", "b & c/x.jpg")]


def test_an_identical_file_is_joined_to_its_original_and_to_what_that_matches(awkward, tmp_path):
    edges = rows_of(awkward.export("edges", tmp_path / "a.csv").path)
    assert [(row["a"], row["b"]) for row in edges] == list(
        itertools.combinations(["a/x.jpg", "album/again.jpg", "b & c/x.jpg"], 2)
    )


def test_naming_every_copy_of_a_photo_makes_one_group(awkward):
    names = ["album/again.jpg", "b & c/x.jpg", "a/x.jpg"]
    groups = awkward.ask(lambda snapshot: [snapshot.names(group) for group in snapshot.copies_of(names)])
    assert groups == [["a/x.jpg", "album/again.jpg"], ["b & c/x.jpg"]]


def test_a_name_that_is_not_text_is_no_photo(awkward):
    with pytest.raises(NoSuchPhoto):
        awkward.ask(lambda snapshot: photo_details(snapshot, "caf\udce9.jpg"))


def test_a_name_with_a_space_cannot_be_written_as_a_pair(awkward, tmp_path):
    with pytest.raises(VeduteError, match=r'names with a space, such as "b & c/x\.jpg"'):
        awkward.export("pairs", tmp_path / "pairs.txt")
    assert not list(tmp_path.iterdir())


def test_pyarrow_reads_typed_columns(awkward, tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet", reason='needs the "parquet" extra')
    rows = {row["photo"]: row for row in parquet.read_table(awkward.export("parquet", tmp_path / "a").path).to_pylist()}
    first, second = rows["a/x.jpg"], rows["b & c/x.jpg"]
    assert (first["title"], first["lon"], second["lon"], second["tags"]) == (
        TITLE,
        -70.25,
        None,
        ["album", "Venice, Italy"],
    )
    assert first["taken"].isoformat() == "2024-06-01T12:00:00"
    assert first["taken_utc"].isoformat() == "2024-06-01T16:00:00+00:00"


def test_a_missing_extra_is_named(awkward, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "vedute.exports.parquet", raising=False)
    with pytest.raises(MissingExtra, match='"parquet" extra'):
        awkward.export("parquet", tmp_path / "a")


def test_networkx_reads_the_graph(awkward, tmp_path):
    networkx = pytest.importorskip("networkx", reason="needs networkx")
    graph = networkx.read_graphml(awkward.export("graphml", tmp_path / "a.graphml").path)
    assert set(graph) == {photo.photo for photo in awkward.photos()}
    assert (graph.nodes["a/x.jpg"]["title"], graph.nodes["a/x.jpg"]["lat"]) == (TITLE, -33.5)
    assert graph.number_of_edges() == len(awkward.edges()) == 3
    for edge in awkward.edges():
        assert graph[edge.a][edge.b] == dict(inliers=edge.inliers, similarity=edge.similarity, weight=edge.similarity)  # noqa: C408


def test_maps_show_recorded_positions_and_mark_the_estimates_that_are_asked_for(awkward, tmp_path):
    def features(**options):
        awkward.export("geojson", tmp_path / "a.json", **options)
        return {f["properties"]["photo"]: f for f in json.loads((tmp_path / "a.json").read_text())["features"]}

    [recorded] = features().values()
    assert (recorded["geometry"]["coordinates"], recorded["properties"]["estimated"]) == ([-70.25, -33.5], False)
    estimated = features(estimates=True)["b & c/x.jpg"]
    assert (estimated["geometry"], estimated["properties"]["estimated"]) == (recorded["geometry"], True)

    exported = awkward.export("gpx", tmp_path / "a.gpx")
    [point] = ElementTree.parse(exported.path).getroot()
    assert [float(point.get("lat")), *(child.text for child in point)] == [
        -33.5,
        "2024-06-01T16:00:00Z",
        "a/x.jpg",
        TITLE,
    ]
    assert "3 of the photos" in exported.warnings[0]


@pytest.mark.parametrize("links", [False, True])
def test_a_folder_of_views_keeps_equal_names_apart_and_in_order(awkward, tmp_path, links):
    if links and os.name == "nt":
        pytest.skip("links need a privilege on Windows")
    awkward.export("folder", tmp_path / "new" / "views", links=links)
    files = sorted((tmp_path / "new" / "views").iterdir())
    assert [file.read_bytes() for file in files] == [Path(view.path).read_bytes() for view in awkward.views()]
    assert {file.is_symlink() for file in files} == {links}
    with pytest.raises(VeduteError, match="already holds"):
        awkward.export("folder", tmp_path / "new" / "views")


def test_a_folder_gets_the_usual_twenty_views_or_none_at_all(mined_crowd, tmp_path):
    assert mined_crowd.collection.export("folder", tmp_path).photos == len(list(tmp_path.iterdir())) == 20
    photos = tmp_path / "photos"
    photos.mkdir()
    for seed in range(3):
        invented_picture(seed, (200, 150)).save(photos / f"{seed}.jpg")
    collection = vedute.mine(photos, tmp_path / "c")
    Path(collection.views()[-1].path).unlink()
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(VeduteError, match="cannot read"):
        collection.export("folder", tmp_path / "views")
    assert sorted(tmp_path.rglob("*")) == before


def test_photos_in_an_archive_are_exported_by_name_and_the_archive_is_never_overwritten(awkward, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(awkward.path.parent / "photos" / "a" / "x.jpg", "in/one.jpg")
        archive.write(awkward.path.parent / "photos" / "b & c" / "x.jpg", "in/two.jpg")
    collection = vedute.mine(tmp_path / "a.zip", tmp_path / "c")
    assert collection.export("pairs", tmp_path / "pairs").image_path is None
    assert (tmp_path / "pairs").read_text() == "in/one.jpg in/two.jpg\n"
    assert collection.export("folder", tmp_path / "views").photos == 2
    collection.export("xmp", tmp_path / "sidecars")
    assert (tmp_path / "sidecars" / "in" / "two.jpg.xmp").is_file()
    with pytest.raises(VeduteError, match="no link"):
        collection.export("folder", tmp_path / "links", links=True)
    with pytest.raises(VeduteError, match="never overwritten"):
        collection.export("csv", tmp_path / "a.zip")


def test_a_split_keeps_matches_and_copies_on_one_side_and_reports_its_ratio(mined_crowd, tmp_path):
    collection = mined_crowd.collection

    def sides(**options):
        exported = collection.export("split", tmp_path / "split.csv", test=0.3, **options)
        return exported, {row["photo"]: row["split"] for row in rows_of(exported.path)}

    exported, side = sides()
    assert (
        exported.ratio == list(side.values()).count("test") / len(collection.photos()) == pytest.approx(0.3, abs=0.01)
    )
    assert all(side[edge.a] == side[edge.b] for edge in collection.edges())
    assert all(side[photo.photo] == side[photo.duplicate_of or photo.photo] for photo in collection.photos())
    assert sides()[1] == side != sides(seed=1)[1]


def test_a_split_that_cannot_reach_its_ratio_says_so(awkward, tmp_path):
    exported = awkward.export("split", tmp_path / "a.csv", test=0.5)
    assert exported.ratio in (0.25, 0.75)
    assert "not 50.0%" in exported.warnings[0]
    with pytest.raises(VeduteError, match="any split would leak"):
        awkward.export("split", tmp_path / "a.csv", scene=1)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 30), min_size=2, max_size=8), st.floats(0.01, 0.99))
def test_no_other_choice_of_groups_comes_closer_to_the_share(sizes, share):
    chosen = choose_groups(np.array(sizes), share, np.random.default_rng(0))
    sums = (sum(some) for count in range(1, len(sizes)) for some in itertools.combinations(sizes, count))
    assert 0 < chosen.sum() < len(sizes)
    wanted = share * sum(sizes)
    assert abs(np.dot(sizes, chosen) - wanted) == pytest.approx(min(abs(total - wanted) for total in sums))


@pytest.mark.parametrize(
    "format", [name for name in FORMATS if name not in ("colmap", "colmap-model", "embeddings", "parquet")]
)
def test_no_format_overwrites_a_photo_or_stumbles_over_an_empty_subset(awkward, tmp_path, format):
    photo = Path(awkward.photos()[0].path)
    before = {path: path.read_bytes() for path in photo.parent.rglob("*.*")}
    for target in photo, photo.parent:
        with pytest.raises(VeduteError):
            awkward.export(format, target)
    assert {path: path.read_bytes() for path in photo.parent.rglob("*.*")} == before
    if format == "gallery":
        with pytest.raises(VeduteError, match="would be empty"):
            awkward.export(format, tmp_path / "none", tags="absent")
    elif format != "split":
        assert awkward.export(format, tmp_path / "none", tags="absent").photos == 0


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("geojsn", {}, 'did you mean "geojson"'),
        ("csv", {"links": True}, 'no option "links"'),
        ("edges", {"method": "best"}, "unknown ranking"),
        ("split", {"test": 20}, "test must be"),
        ("split", {"test": 0}, "test must be"),
    ],
)
def test_wrong_options_are_refused(awkward, tmp_path, format, options, message):
    with pytest.raises(UsageError, match=message):
        awkward.export(format, tmp_path / "a", **options)


def test_the_command_passes_options_on_and_prints_the_record(awkward, command, command_here, tmp_path):
    record = command.json("export", awkward.path, "--format", "split", "-o", tmp_path / "a.csv", "--test", "0.7")
    assert (record["format"], record["test"], record["ratio"]) == ("split", 3, 0.75)
    assert "ratio: 0.25" in command_here("export", awkward.path, "--format", "split", "-o", tmp_path / "a.csv").stdout
