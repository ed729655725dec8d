import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from albums import again, album, all_bytes, names, shot
from PIL import ExifTags, Image

import vedute
from vedute.store.thumbnails import measure_thumbnail


@pytest.fixture
def mined(tmp_path):
    return vedute.mine(album(tmp_path / "a"), tmp_path / "c")


def left_of(collection, *traces):
    return [trace for trace in traces if trace in all_bytes(collection)]


def thumbnail_of(collection, name):
    return collection.thumbnail(name)[700:900]


def owned_by(owner):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = owner
    return exif


@pytest.mark.parametrize("were_ever_together", [True, False])
def test_a_copy_that_was_deleted_earlier_goes_too(mined, tmp_path, were_ever_together):
    picture = shot(2)
    picture.save(tmp_path / "a/gone.jpg", quality=60, exif=owned_by("a private owner"))
    if were_ever_together:
        picture.save(tmp_path / "a/kept.jpg", quality=95)
    again(mined)
    traces = [thumbnail_of(mined, "gone.jpg"), b"a private owner", b"gone.jpg"]
    (tmp_path / "a/gone.jpg").unlink()
    picture.save(tmp_path / "a/kept.jpg", quality=95)
    again(mined)
    assert left_of(mined, *traces) == traces
    mined.forget("kept.jpg")
    assert not left_of(mined, *traces) and len(names(mined)) == 6


@pytest.mark.parametrize("written", ["trip/s2-0.jpg", "{a}/trip/s2-0.jpg", "trip", "{a}"])
def test_a_deleted_photo_is_forgotten_by_its_name_path_folder_or_source(mined, tmp_path, written):
    album(tmp_path / "a/trip", [2], 1)
    again(mined)
    mined.pin("trip/s2-0.jpg")
    traces = [thumbnail_of(mined, "trip/s2-0.jpg"), b"s2-0.jpg"]
    shutil.rmtree(tmp_path / "a/trip")
    again(mined)
    assert mined.forget(written.format(a=tmp_path / "a")) == (7 if written == "{a}" else 1)
    assert not left_of(mined, *traces)


def test_a_photo_that_moved_out_of_a_folder_is_not_forgotten_with_it(mined, tmp_path):
    album(tmp_path / "a/trip", [2], 2)
    again(mined)
    (tmp_path / "a/trip/s2-0.jpg").rename(tmp_path / "a/moved.jpg")
    again(mined)
    assert mined.forget("trip") == 1 and "moved.jpg" in names(mined)


def test_no_later_run_records_a_forgotten_name(mined, tmp_path):
    (tmp_path / "table.csv").write_text("file,owner\ns0-0.jpg,a private owner\ns0-1.jpg,second\n")
    again(mined, metadata=tmp_path / "table.csv")
    mined.forget("s0-0.jpg")
    assert again(mined).steps == {} and not left_of(mined, b"s0-0", b"a private owner")
    (tmp_path / "a/s0-0.jpg").rename(tmp_path / "a/renamed.jpg")
    assert "1 forgotten" in again(mined).notes[-1] and not left_of(mined, b"s0-0", b"renamed")
    assert "1 of 2 rows matched no photo" in mined.overview().warnings[0]


def test_a_photo_named_as_a_source_leaves_no_name(tmp_path):
    collection = vedute.mine(sorted(album(tmp_path / "a").iterdir()), tmp_path / "c")
    assert collection.forget("s0-0.jpg") == 1 and not left_of(collection, b"s0-0") and len(names(collection)) == 5


@pytest.mark.parametrize("settings", [{}, {"max_side": 256}])
def test_other_bytes_around_the_same_pixels_do_not_bring_a_photo_back(mined, tmp_path, settings):
    mined.forget("s0-0.jpg")
    data = (tmp_path / "a/s0-0.jpg").read_bytes()
    (tmp_path / "a/s0-0.jpg").write_bytes(data + b"\0")
    (tmp_path / "a/commented.jpg").write_bytes(data[:2] + b"\xff\xfe\0\x04hi" + data[2:])
    again(mined, **settings)
    assert len(names(mined)) == 5 and not left_of(mined, b"s0-0", b"commented")


def test_a_photo_that_an_earlier_decoder_saw_otherwise_is_still_known_by_its_pixels(tmp_path, monkeypatch):
    def as_in_format_1(image):
        row = measure_thumbnail(image.point(lambda tone: tone + 2))
        return {field: values for field, values in row.items() if field != "digest"}

    with monkeypatch.context() as earlier:
        earlier.setattr("vedute.mining.stages.extract.measure_thumbnail", as_in_format_1)
        collection = vedute.mine(album(tmp_path / "a", [0], 2), tmp_path / "c")
    collection.forget("s0-0.jpg")
    (tmp_path / "a/s0-0.jpg").write_bytes((tmp_path / "a/s0-0.jpg").read_bytes() + b"\0")
    again(collection)
    assert names(collection) == ["s0-1.jpg"]


def test_a_page_is_not_kept_out_for_having_a_forgotten_ones_thumbnail(tmp_path):
    (tmp_path / "a").mkdir()
    for name, shade in (("first.png", 255), ("second.png", 0)):
        page = Image.new("L", (2560, 1920), 255)
        page.putpixel((1000, 700), shade)
        page.save(tmp_path / "a" / name)
    first, second = (vedute.mine(path, tmp_path / path.stem) for path in sorted((tmp_path / "a").iterdir()))
    assert first.thumbnail("first.png") == second.thumbnail("second.png")
    first.forget("first.png")
    again(first, [tmp_path / "a"])
    assert [Path(name).name for name in names(first)] == ["second.png"]


def test_another_photo_may_take_a_forgotten_ones_name(mined, tmp_path):
    mined.forget("s0-0.jpg")
    shot(0, 5).save(tmp_path / "a/s0-0.jpg")
    again(mined)
    assert len(names(mined)) == 6


def test_a_forgotten_folder_stays_forgotten_as_it_grows_and_moves(mined, tmp_path):
    album(tmp_path / "a/private", [2], 1)
    (tmp_path / "a/private/broken.jpg").write_bytes(b"no picture")
    again(mined)
    mined.forget("private")
    album(tmp_path / "a/private/later", [3], 1)
    album(tmp_path / "a/private too", [4], 1)
    again(mined, (tmp_path / "a").rename(tmp_path / "b"))
    assert len(names(mined)) == 7 and not left_of(mined, b"private/", b"s2-0", b"s3-0", b"broken")
    again(mined, readmit=True)
    assert len(names(mined)) == 9


def test_excluded_photos_leave_nothing_behind(mined, tmp_path):
    album(tmp_path / "a/private", [2], 2)
    (tmp_path / "table.csv").write_text("file,owner\nprivate/s2-0.jpg,a private owner\n")
    again(mined, metadata=tmp_path / "table.csv")
    mined.pin("private/s2-0.jpg")
    traces = [thumbnail_of(mined, f"private/s2-{n}.jpg") for n in (0, 1)] + [b"s2-0", b"s2-1", b"a private owner"]
    (tmp_path / "a/private/s2-1.jpg").unlink()
    again(mined)
    again(mined, exclude="private")
    assert not left_of(mined, *traces) and len(names(mined)) == 6


def test_excluding_a_backup_keeps_the_photos_that_it_repeats(mined, tmp_path):
    shutil.copytree(tmp_path / "a", tmp_path / "backup")
    (tmp_path / "backup").rename(tmp_path / "a/backup")
    again(mined)
    mined.pin("s0-0.jpg")
    assert "Describing photos" not in again(mined, exclude="backup").steps
    assert len(names(mined)) == 6 and mined.marks().pinned == ("s0-0.jpg",) and not left_of(mined, b"backup/")


def test_forget_fails_while_a_shard_cannot_be_deleted(mined, monkeypatch):
    def refuse(path, **options):
        if path.suffix == ".npy":
            raise PermissionError("mapped by another process")
        unlink(path, **options)

    trace, unlink = thumbnail_of(mined, "s0-0.jpg"), Path.unlink
    with monkeypatch.context() as patched:
        patched.setattr(Path, "unlink", refuse)
        for _ in range(2):
            with pytest.raises(vedute.VeduteError, match="cannot be deleted"):
                mined.forget("s0-0.jpg")
    mined.forget("s0-0.jpg")
    assert not left_of(mined, trace)


def test_a_replaced_embedding_is_erased_with_its_photo(tmp_path):
    vectors = {f"s{s}-{n}.jpg": np.random.default_rng([s, n]).normal(size=8) for s in (0, 1) for n in range(3)}
    collection = vedute.mine(album(tmp_path / "a"), tmp_path / "c", embeddings=vectors)
    first = vectors["s0-0.jpg"]
    trace = (first / np.linalg.norm(first)).astype(np.float32).tobytes()
    again(collection, embeddings=vectors | {"s0-0.jpg": first + 0.01})
    assert left_of(collection, trace)
    collection.forget("s0-0.jpg")
    assert not left_of(collection, trace)


@pytest.mark.skipif(sys.platform != "linux", reason="others refuse such names")
def test_names_that_differ_only_in_encoding_are_told_apart(tmp_path):
    spellings = [os.fsdecode(b"caf\xe9.jpg"), "caf%E9.jpg", "caf\u00e9.jpg", "cafe\u0301.jpg"]
    (tmp_path / "a").mkdir()
    for scene, spelling in enumerate(spellings):
        shot(scene).save(tmp_path / "a" / spelling)
    collection = vedute.mine(tmp_path / "a", tmp_path / "c")
    for gone, spelling in enumerate(spellings, 1):
        [photo] = [photo for photo in collection.photos() if photo.path.endswith(spelling)]
        assert collection.forget(photo.path if gone % 2 else photo.photo) == 1
        assert {Path(photo.path).name for photo in collection.photos()} == set(spellings[gone:])


def test_a_forgotten_photo_leaves_no_trace_and_stays_out(mined, tmp_path):
    shutil.copy(tmp_path / "a/s0-0.jpg", tmp_path / "a/secret twin.jpg")
    (tmp_path / "a/s0-0.jpg.json").write_text('{"geoData": {}, "description": "a private title"}')
    again(mined)
    traces = [mined.thumbnail("s0-0.jpg")[700:900], b"s0-0.jpg", b"secret twin", b"a private title"]
    assert all(trace in all_bytes(mined) for trace in traces)
    mined.forget("s0-0.jpg")
    assert not any(trace in all_bytes(mined) for trace in traces)
    assert "forgotten" in again(mined).notes[-1] and len(names(mined)) == 5 and len(mined.edges()) == 4
    again(mined, readmit=True)
    assert len(names(mined)) == 7


def test_deleted_photos_and_whole_sources_can_be_erased(mined, command, tmp_path):
    trace = mined.thumbnail("s0-0.jpg")[700:900]
    (tmp_path / "a/s0-0.jpg").unlink()
    again(mined)
    assert command.json("forget", mined.path, "--deleted") == {"forgotten": 1} and trace not in all_bytes(mined)
    assert mined.forget(tmp_path / "a") == 5
    assert (mined.photos(), mined.views(), mined.scenes()) == ([], [], [])
    again(mined, tmp_path / "a")
    assert len(names(mined)) == 5


def test_forgetting_a_photo_erases_its_earlier_versions_but_not_deleted_photos(mined, tmp_path):
    earlier, deleted = (mined.thumbnail(name)[700:900] for name in ("s0-0.jpg", "s1-0.jpg"))
    shot(0, 0).crop((0, 0, 200, 200)).save(tmp_path / "a/s0-0.jpg")
    (tmp_path / "a/s1-0.jpg").unlink()
    again(mined)
    assert mined.forget("s0-0.jpg") == 1
    assert earlier not in all_bytes(mined) and deleted in all_bytes(mined)


def test_forget_erases_no_photo_whose_name_is_only_alike(mined, tmp_path, monkeypatch):
    for alike in ("s0-0", tmp_path / "elsewhere/s0-0.jpg"):
        with pytest.raises(vedute.VeduteError, match="did you mean"):
            mined.forget(alike)
    monkeypatch.chdir(tmp_path)
    assert mined.forget("a/s0-0.jpg", tmp_path / "a/s0-1.jpg", mined.photos()[-1]) == 3


def test_forgetting_a_source_within_another_erases_its_photos(mined, tmp_path):
    again(mined, [album(tmp_path / "a/private", [2]), tmp_path / "a"])
    assert mined.forget(tmp_path / "a/private") == 3
    again(mined)
    assert len(names(mined)) == 6


def test_a_table_given_by_mistake_can_be_forgotten(mined, tmp_path, monkeypatch):
    table = tmp_path / "table.csv"
    table.write_text("file,owner\ns0-0.jpg,wrong owner\n")
    again(mined, metadata=table)
    monkeypatch.setattr("os.path.expanduser", lambda path: str(path).replace("~", str(tmp_path), 1))
    assert mined.forget("~/table.csv") == 0
    again(mined)
    assert len(names(mined)) == 6 and b"wrong owner" not in all_bytes(mined)
