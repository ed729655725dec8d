"""A file's name starts with the picture that it is, so `a.jpg` and `a-crop.jpg` belong together."""

import json
import os
import shutil
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from albums import Log, again, all_bytes, photograph
from PIL import ExifTags, Image, ImageDraw, ImageFilter, ImageFont, ImageOps
from typer.testing import CliRunner

import vedute
from vedute.cli import app
from vedute.features.sift import sift
from vedute.matching.registration import mirror_features
from vedute.matching.retakes import judge_kinship
from vedute.queries.query_image import QueryImage
from vedute.queries.records import as_json
from vedute.queries.sparing import Candidate, spare
from vedute.queries.stacks import stack_of_photos
from vedute.simulation.printed import PRINTED, Style
from vedute.sources.originals import content_of
from vedute.store.file_table import File

EDITS = ["a-border.jpg", "a-crop.jpg", "a-grey.jpg", "a-mirrored.jpg"]
BURST = ["b-1.jpg", "b-2.jpg", "b-shaken.jpg"]


def frame(picture, left, top, tilt=0):
    plane = 1, 0, left, 0, 1, top, 6e-5 * tilt, 0
    return picture.transform((400, 300), Image.Transform.PERSPECTIVE, plane, Image.Resampling.BICUBIC)


def with_child(picture, coat):
    ImageDraw.Draw(picture).ellipse((140, 70, 260, 240), coat)
    return picture


def save(picture, path, seconds=None):
    exif = Image.Exif()
    if seconds is not None:
        moment = datetime(2024, 6, 1, 12) + timedelta(seconds=seconds)
        exif[ExifTags.Base.Model] = "Camera"
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{moment:%Y:%m:%d %H:%M:%S}"
    picture.save(path, quality=90, exif=exif)


@pytest.fixture(scope="module")
def shoot(tmp_path_factory):
    photos = tmp_path_factory.mktemp("shoot") / "photos"
    photos.mkdir()
    a, b, bed, wide = photograph(1), photograph(2), photograph(3), photograph(4, (800, 320))
    edits = ImageOps.expand(a, 25, "white"), a.crop((0, 0, 340, 260)), a.convert("L")
    for name, picture in zip(["a.jpg", *EDITS], [a, *edits, ImageOps.mirror(a.crop((130, 80, 480, 360)))], strict=True):
        save(picture, photos / name)
    shutil.copy(photos / "a.jpg", photos / "a-twin.jpg")
    shots = frame(b, 30, 20), frame(b, 45, 30, 1), frame(b, 38, 35, -1).filter(ImageFilter.GaussianBlur(1.3))
    for second, (name, picture) in enumerate(zip(BURST, shots, strict=True)):
        save(picture, photos / name, second)
    save(shots[2].crop((40, 30, 340, 270)), photos / "b-shaken-crop.jpg")
    save(frame(b, 20, 30, 0.5), photos / "later.jpg", 3600)
    save(with_child(frame(bed, 30, 20), "red"), photos / "child1.jpg", 600)
    save(with_child(frame(bed, 40, 30, 1), "navy"), photos / "child2.jpg", 605)
    for number in 0, 1:
        desk = photograph(6).copy()
        desk.paste(PRINTED["prose"](number, Style(None, 1, False)).resize((150, 210)), (160, 70))
        save(frame(desk, 30 + 9 * number, 20, number), photos / f"page{number}.jpg", 900 + number)
    for step in range(6):
        save(frame(wide, 70 * step, 10), photos / f"pan{step}.jpg", 1200 + step)
    return vedute.mine(photos, photos.parent / "shoot.vedute", workers=1)


@pytest.fixture
def own(shoot, tmp_path):
    """The same, with photos of its own."""
    shoot.stacks()
    shutil.copytree(shoot.path.parent, tmp_path, dirs_exist_ok=True)
    collection = vedute.open(tmp_path / "shoot.vedute")
    collection.relocate(shoot.path.parent / "photos", tmp_path / "photos")
    return collection


def stack_with(collection, name, **options):
    return next((stack for stack in collection.stacks(**options) if name in stack.photos), None)


def test_edits_gather_around_the_original_and_retakes_around_a_sharp_shot(shoot):
    edits, burst = stack_with(shoot, "a.jpg"), stack_with(shoot, "b-1.jpg")
    assert (edits.kind, edits.best, sorted(edits.rest)) == ("edits", "a.jpg", [*EDITS, "a-twin.jpg"])
    assert edits.frees == sum(os.stat(file.path).st_size for file in edits.files[1:])  # noqa: PTH116
    assert (burst.kind, set(burst.photos)) == ("retakes", {*BURST, "b-shaken-crop.jpg"})
    assert burst.best in BURST[:2]
    assert [stack.photos for stack in shoot.stacks(up_to="copies")] == [("a.jpg", "a-twin.jpg")]
    assert stack_with(shoot, "b-shaken.jpg", up_to="edits").photos == ("b-shaken.jpg", "b-shaken-crop.jpg")
    labels = dict(zip([photo.photo for photo in shoot.photos()], shoot.ask(stack_of_photos), strict=True))
    assert {name for name in labels if labels[name] == labels["a.jpg"]} == set(edits.photos)


def test_another_subject_page_or_hour_is_another_picture_and_a_pan_is_no_chain(shoot):
    assert {("child1.jpg", "child2.jpg"), ("b-1.jpg", "later.jpg"), ("page0.jpg", "page1.jpg")} <= {
        (edge.a, edge.b) for edge in shoot.edges()
    }
    assert [stack_with(shoot, name) for name in ("child1.jpg", "child2.jpg", "later.jpg", "page0.jpg")] == [None] * 4
    steps = [[int(name[3]) for name in stack.photos] for stack in shoot.stacks() if stack.best.startswith("pan")]
    assert steps
    assert all(max(own) - min(own) <= 2 for own in steps)


def are_edits(*pictures):
    first, second = (QueryImage.describe(picture, vedute.Settings()).described for picture in pictures)
    colours = {
        own.key: np.asarray(picture.convert("RGB").resize(own.picture().shape[::-1]))
        for own, picture in zip((first, second), pictures, strict=True)
    }
    return judge_kinship(first, second, colours.get, vedute.Settings()).is_edit


def test_a_collage_a_closer_shot_and_another_page_of_a_template_are_no_edits():
    a = photograph(1)
    collage = photograph(5, (720, 360)).copy()
    collage.paste(a)
    closer = a.transform(
        a.size, Image.Transform.PERSPECTIVE, (0.6, 0, 90, 0, 0.6, 70, 1e-4, 0), Image.Resampling.BICUBIC
    )
    pictures = {"crop": ImageOps.mirror(a.crop((90, 70, 380, 290))), "collage": collage, "closer": closer}
    assert [name for name, other in pictures.items() if are_edits(a, other)] == ["crop"]
    assert not are_edits(*(PRINTED["table"](number, Style(None, 1, False)) for number in (0, 1)))
    titled = [a.copy(), a.copy()]
    for picture, words in zip(titled, ("Sales in May", "Costs of June"), strict=True):
        ImageDraw.Draw(picture).text((150, 160), words, "white", ImageFont.load_default(30))
    assert not are_edits(*titled)


def test_mirrored_features_are_those_of_the_mirrored_picture():
    grey = np.asarray(photograph(1, (321, 241)).convert("L"))
    ours, real = mirror_features(sift(grey, max_features=200), 321), sift(grey[:, ::-1].copy(), max_features=200)
    apart = np.abs(ours.frames[:, None] - real.frames).max(axis=(2, 3))
    rows, columns = np.nonzero(apart < 0.3)
    assert len(rows) > 80
    assert np.median(np.abs(ours.descriptors[rows].astype(int) - real.descriptors[columns])) <= 1


def test_pairs_are_compared_once_and_a_damaged_cache_is_made_again(own):
    expected, log = own.stacks(), Log()
    assert vedute.open(own.path).stacks(progress=log) == expected
    assert not log.steps
    (own.path / "comparisons.npz").write_bytes((own.path / "comparisons.npz").read_bytes()[:900])
    assert vedute.open(own.path).stacks(progress=log) == expected
    assert log.steps


def test_corrections_last_through_renames_and_recovery_until_they_are_forgotten(own, tmp_path):
    shutil.copy(tmp_path / "photos/a.jpg", tmp_path / "photos/a-triplet.jpg")
    own.restack(best="a-grey.jpg", apart=["b-shaken.jpg"])
    own.restack(best="a.jpg")
    own.restack(apart="a-twin.jpg")
    own.restack(best="a-grey.jpg")
    again(own)
    for old, new in ("a-grey.jpg", "mono.jpg"), ("a-twin.jpg", "z-twin.jpg"):
        (tmp_path / "photos" / old).rename(tmp_path / "photos" / new)
    again(own)
    expected = vedute.Corrections(("mono.jpg",), ("b-shaken.jpg", "z-twin.jpg"))
    assert own.restack() == expected
    (own.path / "stacks.json").write_text("[{")
    (own.path / "vedute.sqlite").unlink()
    assert "stacks.json" in own.check().damaged
    assert own.restack() == expected
    assert (stack_with(own, "a.jpg").best, stack_with(own, "z-twin.jpg")) == ("mono.jpg", None)
    assert stack_with(own, "b-shaken.jpg").photos == ("b-shaken.jpg", "b-shaken-crop.jpg")  # it took its crop along
    assert own.restack(undo="z-twin.jpg").apart == ("b-shaken.jpg",)

    key = content_of((tmp_path / "photos/mono.jpg").read_bytes())
    assert key.to_bytes(8, "little") in all_bytes(own)
    own.forget("mono.jpg")
    assert not any(trace in all_bytes(own) for trace in (b"mono.jpg", b"%d" % key, key.to_bytes(8, "little")))
    assert stack_with(own, "a.jpg").best == "a.jpg"


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"best": "later.jpg"}, "in no stack"),
        ({"best": ["a.jpg", "a-grey.jpg"]}, "only one best"),
        ({"best": "a.jpg", "apart": "a.jpg"}, "only one of"),
        ({"apart": ["a.jpg", "missing.jpg"]}, "missing.jpg"),
    ],
)
def test_a_correction_that_makes_no_sense_changes_nothing(shoot, asked, cause):
    with pytest.raises(vedute.VeduteError, match=cause):
        shoot.restack(**asked)
    assert shoot.restack() == vedute.Corrections((), ())


@pytest.mark.parametrize(
    ("name", "start", "reason"),
    [
        ("still.heic", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", None),
        ("film.HEIC", b"\0\0\0\x18ftypheic\0\0\0\0mif1msf1", "frames"),
        ("still.jxl", b"\xff\x0a\x4f\x06", None),
        ("turned.jxl", b"\xff\x0a\x4f\x2c\x00", None),
        ("film.jxl", b"\xff\x0a\x4f\x04\x01", "frames"),
    ],
)
def test_an_animation_is_told_by_its_header_and_kept(tmp_path, name, start, reason):
    def candidate(number, path, data, given):
        path.write_bytes(data)
        mined = SimpleNamespace(content=number, size=len(data), modified_ns=path.stat().st_mtime_ns)
        return Candidate(str(path), mined, False, 0, given)

    stack = [candidate(0, tmp_path / "best.jpg", b"best", "best"), candidate(1, tmp_path / name, start, None)]
    assert spare(stack, []).reasons == ["best", reason]


def test_the_rest_holds_only_what_can_go_and_counts_only_what_that_frees(own, tmp_path):
    photos = tmp_path / "photos"
    (photos / "a-link.jpg").symlink_to("a-crop.jpg")
    (photos / "a-hard.jpg").hardlink_to(photos / "a.jpg")
    (tmp_path / "elsewhere.jpg").hardlink_to(photos / "a-border.jpg")
    for name, size in ("a-pages.tif", (440, 330)), ("a-film.avif", (400, 300)):
        pages = [photograph(number).resize(size) for number in (1, 2)]
        pages[0].save(photos / name, save_all=True, append_images=pages[1:], speed=10)
    again(own)
    own.pin("a-grey.jpg")
    stack = stack_with(own, "a.jpg")
    assert {file.photo: file.kept for file in stack.files[1:] if file.kept} == {
        **dict.fromkeys(["a-link.jpg", "a-crop.jpg", "a-hard.jpg"], "linked"),
        "a-grey.jpg": "pinned",
        **dict.fromkeys(["a-pages.tif", "a-film.avif"], "frames"),
    }
    assert stack.frees == sum((photos / name).stat().st_size for name in ("a-twin.jpg", "a-mirrored.jpg"))
    assert stack_with(own, "a.jpg", min_size=500).rest == ("a-border.jpg",)

    save(photograph(9), photos / "a-mirrored.jpg")
    assert set(stack_with(own, "a.jpg").rest) == {"a-twin.jpg", "a-border.jpg"}
    (photos / "a.jpg").unlink()
    assert (stack_with(own, "a.jpg").rest, stack_with(own, "a.jpg").frees) == ((), 0)


@pytest.mark.parametrize(
    ("files", "rest"),
    [
        ("1.jpg 1.cr2 2.jpg 2.cr2", "2.jpg 2.cr2"),
        ("1.jpg 2.jpg 2.cr2", "2.jpg"),
        ("1.jpg 1.cr2 1-backup.cr2 1.dng", "1-backup.cr2"),
        ("1.jpg 1.cr2 2-pinned.jpg 2.cr2", ""),
    ],
)
def test_a_raw_file_goes_only_if_a_better_shot_or_its_twin_keeps_one(tmp_path, files, rest):
    def candidate(place, name):
        (path := tmp_path / name).write_bytes(b"data")
        mined = File(0, None, name, 4, path.stat().st_mtime_ns, "", "", name[0] + path.suffix, None, False, None, None)
        reason = "pinned" if "pinned" in name else None if place else "best"
        return Candidate(str(path), mined, path.suffix != ".jpg", int(name[0]), reason)

    reasons, frees = spare([candidate(*each) for each in enumerate(files.split())], [])
    assert [name for name, reason in zip(files.split(), reasons, strict=True) if not reason] == rest.split()
    assert frees == 4 * len(rest.split())


@pytest.mark.skipif(os.name == "nt", reason="no name holds a line break there")
def test_the_rest_is_exported_as_lists_and_keywords(own, tmp_path):
    (tmp_path / "photos/a-twin.jpg").rename(broken := tmp_path / "photos/a\ntwin.jpg")
    again(own)
    paths = {file.path for stack in own.stacks() for file in stack.files if not file.kept}
    listed = tmp_path / "rest.txt"
    assert "line break" in own.export("rest", listed).warnings[0]
    assert set(listed.read_text().splitlines()) == paths - {str(broken)}
    assert own.export("rest", listed, null=True).frees == sum(stack.frees for stack in own.stacks())
    assert set(listed.read_text().split("\0")) == {*paths, ""}
    listed.write_text(f"{tmp_path / 'photos/later.jpg'}\n")
    with pytest.raises(vedute.VeduteError, match="never overwritten"):
        own.export("rest", listed)

    def roles():
        texts = [(tmp_path / "photos" / f"{name}.xmp").read_text() for name in ("a.jpg", "a-crop.jpg", "later.jpg")]
        return [[role for role in ("Best", "Rest") if f"{role} of its stack" in text] for text in texts]

    own.export("xmp", tmp_path / "photos", beside=True, stacks=True)
    assert roles() == [["Best"], ["Rest"], []]
    own.restack(best="a-crop.jpg")
    own.export("xmp", tmp_path / "photos", beside=True, stacks=True)
    assert roles() == [["Rest"], ["Best"], []]


def test_the_commands_list_and_correct_the_stacks(own):
    def run(name, *arguments):
        return CliRunner().invoke(app, [name, str(own.path), *arguments], catch_exceptions=False).stdout

    assert json.loads(run("restack", "--apart", "a-crop.jpg", "--json")) == {"best": [], "apart": ["a-crop.jpg"]}
    assert json.loads(run("stacks", "--json")) == as_json(own.stacks())
    assert "a-crop.jpg" not in run("stacks", "--json")
    assert "1 stack. Deleting the rest, 1 file, would free" in run("stacks", "--up-to", "copies")


def test_what_the_first_version_took_for_copies_is_not_among_the_rest(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "store/format-1.zip", tmp_path)
    stack = stack_with(vedute.open(tmp_path / "c"), "invoice-0.png", up_to="copies")
    assert [file.kept for file in stack.files] == ["best", "unchecked"]
