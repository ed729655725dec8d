"""Collections that released versions wrote; see `write_released.py`."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest

import vedute
from vedute.simulation.render import take_shot
from vedute.simulation.scenery import invented_picture
from vedute.views.rankings import RANKINGS, InputOrder


@pytest.fixture
def released(tmp_path):
    """Its source is out of reach until it is told of `tmp_path / "photos"`."""
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    return vedute.open(tmp_path / "c")


def assert_whole(collection):
    photos = {photo.photo: photo for photo in collection.photos()}
    assert len(photos) >= 14 and "s1-3.jpg" not in photos
    first = photos["s0-0.jpg"]
    assert (first.owner, first.tags, first.lat, first.lon) == ("owner-1", ("tower",), 45.5, 12.25)
    assert (collection.marks().pinned, collection.marks().excluded) == (("s1-1.jpg", "s0-2.jpg"), ("s0-1.jpg",))
    views = collection.views(100)
    assert [view.photo for view in views[:2]] == ["s1-1.jpg", "s0-2.jpg"] and views[0].thumbnail().width > 100
    assert "s0-1.jpg" not in [view.photo for view in views]
    assert {("s0-0.jpg", "s0-2.jpg"), ("s1-0.jpg", "s1-1.jpg")} <= {(e.a, e.b) for e in collection.edges()}
    with np.load(collection.path.parent / "embeddings.npz") as given:
        [found] = collection.search(given["vectors"][list(given["names"]).index("s1-2.jpg")], by="meaning")
    assert found.results[0].photo == "s1-2.jpg" and found.results[0].score > 0.999
    [found] = collection.search(take_shot(invented_picture(1, (480, 360)), 7, side=280))
    assert found.results[0].verified and found.results[0].photo.startswith("s1-")


def stored(collection):
    return {path: path.read_bytes() for path in collection.path.rglob("*") if path.is_file()}


def test_it_opens_whole_and_reading_changes_nothing(released):
    before = stored(released)
    assert_whole(released)
    assert stored(released) == before


def test_its_photos_can_be_chosen_by_size(released):
    sides = {photo.photo: max(photo.width, photo.height) for photo in released.photos()}
    largest = [name for name, side in sides.items() if side == max(sides.values())]
    assert [photo.photo for photo in released.photos(min_size=max(sides.values()))] == largest != list(sides)


def test_it_takes_more_photos(released, tmp_path):
    take_shot(invented_picture(0, (480, 360)), 9, side=280).save(tmp_path / "photos/new.jpg")
    vedute.mine(tmp_path / "photos", released.path)
    assert_whole(released)
    assert len(released.photos()) == 15 and "new.jpg" in {edge.a for edge in released.edges()}
    assert released.check().damaged == ()


def test_it_stays_whole_when_mined_while_its_originals_are_offline(released, tmp_path):
    vedute.mine([], released.path)
    assert_whole(released)
    vedute.mine(tmp_path / "photos", released.path)
    assert [(group.photo, group.copies) for group in released.copies()] == [("s0-0.jpg", ("resaved.jpg",))]


def test_the_next_mine_puts_its_wrong_results_right(released, tmp_path):
    def pairs():
        return {(edge.a, edge.b) for edge in released.edges()}

    assert len(released.copies()) == 3 and ("slide-0.png", "slide-1.png") in pairs()
    vedute.mine(tmp_path / "photos", released.path)
    assert [(group.photo, group.copies) for group in released.copies()] == [("s0-0.jpg", ("resaved.jpg",))]
    assert ("slide-0.png", "slide-1.png") not in pairs() and ("ten-bits-0.png", "ten-bits-1.png") in pairs()


def test_the_next_mine_keeps_the_further_columns_of_its_table(released, tmp_path):
    (table := tmp_path / "table.csv").write_text("file,label\ns0-0.jpg,tower\n")
    document = {"path": str(table), "date_order": None, "utc_offset_s": None}
    document["stamp"] = [table.stat().st_size, table.stat().st_mtime_ns]  # so that it does not look edited
    with contextlib.closing(sqlite3.connect(released.path / "vedute.sqlite")) as database, database:
        database.execute("UPDATE state SET value = ? WHERE name = 'documents'", (json.dumps([document]),))
    assert released.photos()[0].columns == {}
    assert [photo.photo for photo in vedute.mine([], released.path).photos(where="label=tower")] == ["s0-0.jpg"]


def test_forget_does_not_act_on_its_false_copies(released):
    assert released.forget("invoice-0.png") == 1
    assert "invoice-1.png" in [photo.photo for photo in released.photos()]


def test_what_it_forgot_comes_to_be_known_by_its_pixels(released, tmp_path):
    vedute.mine(tmp_path / "photos", released.path)
    with (tmp_path / "photos/s1-3.jpg").open("ab") as file:
        file.write(b"\0")
    assert_whole(vedute.mine([], released.path))


def test_it_can_be_marked_and_compressed(released, tmp_path):
    assert released.pin("s1-0.jpg").pinned == ("s1-1.jpg", "s0-2.jpg", "s1-0.jpg")
    released.compress(tmp_path / "small", keep=0.5)
    assert vedute.open(tmp_path / "small").views()[0].photo == "s1-1.jpg"


def test_check_salvages_its_damaged_catalogue(released, tmp_path):
    with contextlib.closing(sqlite3.connect(path := released.path / "vedute.sqlite")) as database, database:
        database.execute("UPDATE sources SET location = ?", (f"{tmp_path / 'photos'}/".encode(),))
        [(page, size)] = database.execute(
            "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = 'files'"
        )
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    assert released.check().damaged == ("vedute.sqlite",)
    assert released.marks().pinned == ("s1-1.jpg", "s0-2.jpg") and len(released.photos()) == 14
    assert released.search("s1-2.jpg", by="meaning")[0].results[0].photo == "s1-2.jpg"


def test_a_ranking_that_is_newer_than_the_collection_works(released, monkeypatch):
    monkeypatch.setitem(RANKINGS, "newer", InputOrder())
    assert released.views(method="newer") == released.views(method="input")


@pytest.mark.parametrize("stored", [{"from_the_future": 1}, {"ranking": "from_the_future"}])
def test_an_unknown_setting_or_ranking_is_named(released, command_here, stored):
    with contextlib.closing(sqlite3.connect(released.path / "vedute.sqlite")) as database, database:
        database.execute("UPDATE state SET value = ? WHERE name = 'settings'", (json.dumps(stored),))
    for arguments in (["views"], ["mine", "-o"]):
        message = command_here(*arguments, released.path, status=1).stderr
        assert '"from_the_future", which this vedute does not know' in message
