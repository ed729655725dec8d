import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from albums import Log, again, album, all_bytes, names, results, shot

import vedute

needs_links = pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")


@pytest.fixture
def mined(tmp_path):
    return vedute.mine(album(tmp_path / "a"), tmp_path / "c")


def test_an_unchanged_collection_is_left_as_it_is(mined):
    before = all_bytes(mined)
    assert again(mined).steps == {} and all_bytes(mined) == before


def test_only_new_and_changed_photos_are_described(mined, tmp_path):
    shot(0, 3).save(tmp_path / "a/new.jpg")
    shot(1, 4).save(tmp_path / "a/s0-0.jpg")
    (tmp_path / "a/s1-0.jpg").rename(tmp_path / "a/moved.jpg")
    (tmp_path / "a/s1-1.jpg").unlink()
    os.utime(tmp_path / "a/s0-1.jpg", (5, 5))
    assert again(mined).steps["Describing photos"] == 2
    assert sorted(sorted(scene.photos) for scene in mined.scenes()) == [
        ["moved.jpg", "s0-0.jpg", "s1-2.jpg"],
        ["new.jpg", "s0-1.jpg", "s0-2.jpg"],
    ]


def test_a_collection_that_grows_in_steps_finds_what_one_run_does(mined_crowd, tmp_path):
    (tmp_path / "a").mkdir()
    photos, trainings = sorted(mined_crowd.photos.iterdir()), 0
    for stop in (10, 70, *range(74, 94, 4)):
        for photo in photos[:stop]:
            shutil.copy2(photo, tmp_path / "a")
        log = Log()
        grown = vedute.mine(tmp_path / "a", tmp_path / "c", progress=log)
        trainings += log.steps.get("Training the vocabulary", 0)
    whole = set(mined_crowd.collection.edges())
    assert trainings == 2 and len(whole & set(grown.edges())) >= 0.98 * len(whole)


def test_a_photo_that_comes_back_meets_those_added_meanwhile(mined, tmp_path):
    away = (tmp_path / "a/s0-0.jpg").rename(tmp_path / "away.jpg")
    again(mined)
    shot(0, 3).save(tmp_path / "a/new.jpg")
    again(mined)
    away.rename(tmp_path / "a/s0-0.jpg")
    assert "Describing photos" not in again(mined).steps
    assert ("new.jpg", "s0-0.jpg") in [(edge.a, edge.b) for edge in mined.edges()]


def test_edited_tables_and_sidecars_are_noticed_and_a_lost_table_is_remembered(mined, tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("file,owner\ns0-0.jpg,first\n")
    again(mined, metadata=table)
    table.write_text("file,owner\ns0-0.jpg,second\n")
    assert "Describing photos" not in again(mined).steps
    table.unlink()
    (tmp_path / "a/s0-0.jpg.json").write_text('{"geoData": {"latitude": -1.5, "longitude": -2.5}}')
    again(mined)
    photo = mined.photos()[0]
    assert (photo.owner, photo.lat, photo.lon) == ("second", -1.5, -2.5)


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_an_unplugged_disk_loses_nothing(mined, tmp_path, mount_point_stays):
    before = results(mined)
    (tmp_path / "a").rename(tmp_path / "unplugged")
    if mount_point_stays:
        (tmp_path / "a").mkdir()
    assert "is kept" in again(mined, tmp_path / "a").notes[0]
    with pytest.raises(vedute.VeduteError, match="out of reach"):
        again(mined, max_features=500)
    assert results(mined) == before and mined.views()[0].thumbnail().width > 100
    again(mined, album(tmp_path / "b", [0], 4))
    assert mined.overview().photos == 10 and "b/s0-0.jpg" in names(mined)


@pytest.mark.parametrize("told", [False, True])
def test_a_source_can_move(mined, tmp_path, told):
    before = results(mined)
    (tmp_path / "a").rename(tmp_path / "b")
    if told:
        mined.relocate(tmp_path / "a", tmp_path / "b")
    else:
        assert "Describing photos" not in again(mined, tmp_path / "b").steps
    assert results(mined) == before and mined.photos()[0].path == str(tmp_path / "b/s0-0.jpg")


def test_a_source_named_twice_or_within_another_is_read_once(tmp_path):
    inner = album(tmp_path / "a" / "inner")
    assert (
        len(names(vedute.mine([tmp_path / "a", inner, f"{inner}/../inner/", inner / "s0-0.jpg"], tmp_path / "c"))) == 6
    )


def test_exclusions_are_remembered_until_they_are_replaced(mined):
    again(mined, exclude="s1-*")
    again(mined)
    assert len(names(mined)) == 3
    assert again(mined, exclude=[]).steps["Describing photos"] == 3 and len(names(mined)) == 6


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_in_any_bytes_work_everywhere(command, command_here, tmp_path):
    photos = album(tmp_path / "a", [0], 3)
    for number, name in enumerate(
        [b"caf\xe9.jpg", "e\u0301 <b>\x1b[31m.jpg".encode(), "\u00e9 <b>\x1b[31m.jpg".encode()]
    ):
        (photos / f"s0-{number}.jpg").rename(photos / os.fsdecode(name))
    assert "\x1b" not in command("mine", photos, "-o", tmp_path / "c").stdout
    listed = command.json("photos", tmp_path / "c")
    assert len({photo["photo"] for photo in listed}) == 3 and all(os.path.lexists(photo["path"]) for photo in listed)
    command_here("export", tmp_path / "c", "--format", "edges", "-o", tmp_path / "edges.csv")


def test_a_source_that_moves_keeps_its_exclusions(mined, tmp_path):
    again(mined, exclude="s1-*")
    again(mined, (tmp_path / "a").rename(tmp_path / "b"))
    again(mined)
    assert names(mined) == ["s0-0.jpg", "s0-1.jpg", "s0-2.jpg"]


@needs_links
def test_a_link_left_in_a_sources_place_leads_to_the_same_source(mined, tmp_path):
    before = results(mined)
    (tmp_path / "a").symlink_to((tmp_path / "a").rename(tmp_path / "b"))
    again(mined)
    assert results(mined) == before and mined.photos()[0].path == str(tmp_path / "b/s0-0.jpg")
    (tmp_path / "b").rename(tmp_path / "unplugged")
    assert "is kept" in again(mined, tmp_path / "a").notes[0]


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="needs a second disk")
@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_a_disk_unplugged_below_a_source_loses_nothing_but_an_emptied_folder_does(mined, tmp_path, mount_point_stays):
    album(tmp_path / "a/emptied", [3], 1)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as disk:
        (tmp_path / "a/disk").symlink_to(album(Path(disk, "trip"), [2]).parent)
        again(mined)
    (tmp_path / "a/disk").unlink()
    if mount_point_stays:
        (tmp_path / "a/disk").mkdir()
    (tmp_path / "a/emptied/s3-0.jpg").unlink()
    for _ in range(2):
        assert "is kept" in again(mined).notes[0]
        assert len(names(mined)) == 9 and "disk/trip/s2-0.jpg" in names(mined)
    mined.forget("disk")
    assert not again(mined).notes and len(names(mined)) == 6


@pytest.mark.parametrize("first", ["a/inner", "a"])
def test_changes_are_noticed_through_either_of_two_nested_sources(tmp_path, first):
    inner = album(tmp_path / "a/inner")
    second = inner if first == "a" else inner.parent
    collection = vedute.mine([tmp_path / first, second], tmp_path / "c")
    (inner / "s0-0.jpg").unlink()
    shot(0, 1).resize((200, 150)).save(inner / "s0-1.jpg")
    again(collection, second)
    assert len(names(collection)) == 5 and collection.photos()[0].width == 200


def test_a_table_that_is_spoilt_later_blocks_nothing(mined, tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("file,owner\ns0-0.jpg,first\n")
    again(mined, metadata=table)
    table.write_bytes(bytes(100))
    assert mined.forget("s1-0.jpg") == 1
    assert mined.photos()[0].owner == "first" and "table.csv" in mined.overview().warnings[0]


def test_the_table_named_last_wins(mined, tmp_path):
    for owner in ("first", "second"):
        (tmp_path / f"{owner}.csv").write_text(f"file,owner\ns0-0.jpg,{owner}\n")
    for owner in ("first", "second", "first"):
        again(mined, metadata=tmp_path / f"{owner}.csv")
        assert mined.photos()[0].owner == owner


def test_an_empty_name_is_not_taken_for_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(album(tmp_path / "a"))
    with pytest.raises(vedute.UsageError, match="empty name"):
        vedute.mine("", tmp_path / "c")


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="needs permissions that bind")
def test_a_source_that_is_closed_to_us_loses_nothing(mined, tmp_path):
    (tmp_path / "a").chmod(0)
    try:
        assert "is kept" in again(mined).notes[0] and len(names(mined)) == 6
    finally:
        (tmp_path / "a").chmod(0o700)


@pytest.mark.parametrize("in_a_tar", [False, True])
def test_files_of_one_size_and_time_that_swap_names_swap_results(tmp_path, in_a_tar):
    def mine():
        source = shutil.make_archive(tmp_path / "all", "tar", folder) if in_a_tar else folder
        return vedute.mine(source, tmp_path / "c")

    (folder := tmp_path / "a").mkdir()
    for scene, name in enumerate("ab"):
        shot(scene).resize((240, 180)).save(folder / f"{name}.bmp")
        os.utime(folder / f"{name}.bmp", (1e9, 1e9))
    collection = mine()
    collection.pin("a.bmp")
    first = collection.thumbnail("a.bmp")
    for old, new in ("ac", "ba", "cb"):
        (folder / f"{old}.bmp").rename(folder / f"{new}.bmp")
    assert mine().thumbnail("b.bmp") == first and collection.marks().pinned == ("b.bmp",)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take these for one name")
def test_files_whose_names_differ_only_in_unicode_form_share_neither_name_nor_sidecar(tmp_path):
    (folder := tmp_path / "a").mkdir()
    for scene, name in enumerate(["caf\u00e9.jpg", "cafe\u0301.jpg"]):
        shot(scene).save(folder / name)
    (folder / "caf\u00e9.jpg.json").write_text('{"geoData": {"latitude": -1.5, "longitude": -2.5}}')
    found = {Path(p.path).name: (p.photo, p.lat) for p in vedute.mine(folder, tmp_path / "c").photos()}
    assert found == {"caf\u00e9.jpg": ("caf\u00e9.jpg", -1.5), "cafe\u0301.jpg": ("caf\u00e9 (2).jpg", None)}
