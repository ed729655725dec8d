import csv
import itertools
import subprocess
import sys

import numpy as np
import pytest
from albums import album, names, results, shot
from PIL import Image
from scipy.sparse import csr_array

import vedute
from vedute.simulation.overlays import OVERLAYS


def test_the_graph_of_a_crowd_is_true_and_nearly_whole(mined_crowd):
    scene = mined_crowd.truth.scene_of
    true = {pair for pair in itertools.combinations(sorted(scene), 2) if scene[pair[0]] == scene[pair[1]] is not None}
    found = {(edge.a, edge.b) for edge in mined_crowd.collection.edges()}
    assert found <= true and len(found) > 0.9 * len(true)


def test_the_first_views_show_each_scene_once_and_stand_for_its_photos(mined_crowd):
    scene, views = mined_crowd.truth.scene_of, mined_crowd.collection.views(6)
    assert sorted(scene[view.photo] for view in views) == list(range(6))
    for view in views:
        assert view.members[0] == view.photo and view.covers == len(view.members) > 1
        assert {scene[member] for member in view.members} == {scene[view.photo]}


@pytest.mark.parametrize("method", ["coverage", "canonical", "representative", "simon", "input"])
def test_every_ranking_holds_every_photo_once(mined_crowd, method):
    views = mined_crowd.collection.views(10**6, method=method)
    assert sorted(view.photo for view in views) == names(mined_crowd.collection)
    assert [view.rank for view in views] == list(range(1, 91))


def test_the_number_of_workers_changes_nothing(mined_crowd, tmp_path):
    again = vedute.mine(mined_crowd.photos, tmp_path / "c", metadata=mined_crowd.metadata, workers=5)
    assert results(again) == results(mined_crowd.collection)


def test_the_commands_agree_with_each_other(mined_crowd, command, tmp_path):
    path = mined_crowd.collection.path
    mined = command.json("mine", mined_crowd.photos, "-o", path)
    photos, scenes = command.json("photos", path), command.json("scenes", path)
    command("export", path, "--format", "edges", "-o", tmp_path / "edges.csv")
    rows = list(csv.DictReader((tmp_path / "edges.csv").read_text().splitlines()))
    assert (mined["photos"], mined["edges"], mined["scenes"], mined["skipped"]) == (90, len(rows), len(scenes), [])
    assert list(rows[0]) == ["a", "b", "inliers", "similarity"]
    assert {"path", "width", "height", "lat", "lon", "taken", "owner", "tags", "duplicate_of"} < photos[0].keys()
    for scene in scenes:
        assert sorted(scene["photos"]) == [photo["photo"] for photo in photos if photo["scene"] == scene["scene"]]
    first = command.json("views", path, "-k", 1)[0]
    assert (first["photo"], first["rank"], first["scene"]) == (scenes[0]["view"], 1, 1)
    for_people = command("mine", "-o", path).stdout
    assert first["photo"] in for_people and str(path / "report.html") in for_people


def test_the_report_holds_no_path_or_position(mined_crowd):
    page = (mined_crowd.collection.path / "report.html").read_text(encoding="utf-8")
    view = mined_crowd.collection.views(1)[0]
    lat = next(photo.lat for photo in mined_crowd.collection.photos() if photo.lat)
    assert view.photo in page and str(mined_crowd.photos.parent) not in page and f"{lat:.4f}" not in page


@pytest.mark.parametrize("arguments", [["--help"], ["views", "{}"], ["mine", "-o", "{}"]])
def test_quick_commands_import_nothing_slow(mined_crowd, arguments):
    arguments = [argument.format(mined_crowd.collection.path) for argument in arguments]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "vedute", *arguments], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in imported and not imported & {"numba", "scipy", "cv2"}


@pytest.mark.parametrize(("scenes", "shots", "edges"), [([0], 1, 0), ([0], 2, 1), ([0, 1, 2], 1, 0)])
def test_the_smallest_collections_make_sense(tmp_path, scenes, shots, edges):
    collection = vedute.mine(album(tmp_path / "a", scenes, shots), tmp_path / "c")
    assert (len(collection.edges()), len(collection.scenes())) == (edges, edges)
    assert len(collection.views()) == len(scenes) * shots


def test_blank_and_tiny_photos_match_nothing(tmp_path):
    for number in range(70):  # enough to be predicted
        Image.new("RGB", (1 + 5 * number, 1 + 3 * number), (3 * number, 250 - 3 * number, 90 * (number % 3))).save(
            tmp_path / f"{number}.png"
        )
    collection = vedute.mine(tmp_path, tmp_path / "inside.vedute")
    assert (collection.overview().photos, collection.edges()) == (70, [])
    assert vedute.mine(tmp_path, tmp_path / "inside.vedute").overview().photos == 70


def test_an_unreadable_file_is_skipped_with_its_reason(command_here, tmp_path):
    (album(tmp_path / "a") / "broken.jpg").write_text("not a picture")
    for _ in range(2):
        mined = command_here.json("mine", tmp_path / "a", "-o", tmp_path / "c")
        assert mined["photos"] == 6
        assert mined["skipped"] == [
            {"path": str(tmp_path / "a/broken.jpg"), "reason": "not a picture in a supported format"}
        ]


@pytest.mark.parametrize("holds", [None, "notes.txt", "broken.jpg"])
def test_a_folder_without_photos_leaves_nothing_behind(command_here, tmp_path, holds):
    if holds:
        (tmp_path / "a").mkdir()
        (tmp_path / "a" / holds).write_text("words")
    assert str(tmp_path / "a") in command_here("mine", tmp_path / "a", "-o", tmp_path / "new" / "c", status=1).stderr
    assert not (tmp_path / "new").exists()


def test_a_folder_that_holds_something_else_is_left_alone(tmp_path):
    photos = album(tmp_path / "a")
    before = sorted(photos.iterdir())
    for output in (photos, before[0]):
        with pytest.raises(vedute.VeduteError, match="new or empty folder"):
            vedute.mine(photos, output)
    assert sorted(photos.iterdir()) == before


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (["--ratio", "2"], "ratio must be"),
        (["--workers", "0"], "workers must be"),
        (["--predictor", "asmc"], 'did you mean "asmk"'),
        (["--preset", "other"], "yang2011"),
        (["--utc-offset", "soon"], "+02:00"),
    ],
)
def test_a_wrong_option_is_refused_by_name(command_here, tmp_path, option, message):
    assert message in command_here("mine", album(tmp_path / "a"), "-o", tmp_path / "c", *option, status=2).stderr
    assert not (tmp_path / "c").exists()


@pytest.mark.parametrize("overlay", OVERLAYS)
def test_an_overlay_joins_no_unrelated_photos(tmp_path, overlay):
    random = np.random.default_rng(0)
    for scene, number in [*((scene, 0) for scene in range(30, 38)), (30, 1)]:
        OVERLAYS[overlay](shot(scene, number).resize((640, 480)), random).save(tmp_path / f"s{scene}-{number}.jpg")
    assert [(edge.a, edge.b) for edge in vedute.mine(tmp_path, tmp_path / "c").edges()] == [("s30-0.jpg", "s30-1.jpg")]


def test_copies_count_once_and_the_best_one_is_shown(tmp_path):
    photos = album(tmp_path / "a")
    dull = shot(9)
    dull.save(photos / "dull.jpg", quality=92)
    for number in range(10):
        (photos / f"dull copy {number}.jpg").write_bytes((photos / "dull.jpg").read_bytes())
        dull.save(photos / f"again{number}.jpg", quality=40 + number)
    dull.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(photos / "mirrored.png")
    dull.rotate(90, expand=True).resize((dull.height * 2 // 3, dull.width * 2 // 3)).save(photos / "small.webp")
    collection = vedute.mine(photos, tmp_path / "c")
    [group] = collection.copies()
    assert (group.photo, len(group.copies)) == ("dull.jpg", 22)
    views = [view.photo for view in collection.views(100)]
    assert len(views) == 7 and views.index("dull.jpg") >= 2
    assert collection.overview().edges == len(collection.edges())


def test_a_burst_is_not_copies_even_where_only_the_clock_differs(tmp_path):
    for second in (1, 2):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"2020:01:01 10:00:0{second}"
        shot(0).save(tmp_path / f"{second}.jpg", exif=exif)
    assert vedute.mine(tmp_path, tmp_path / "c").copies() == []


def test_users_can_bring_pairs(tmp_path):
    (tmp_path / "pairs.txt").write_text("s0-0.jpg s0-1.jpg\n\ns0-0.jpg s1-0.jpg\n")
    collection = vedute.mine(album(tmp_path / "a"), tmp_path / "c", pairs=tmp_path / "pairs.txt")
    assert [(edge.a, edge.b) for edge in collection.edges()] == [("s0-0.jpg", "s0-1.jpg")]
    assert len(vedute.mine([], tmp_path / "c", pairs=[("s1-2.jpg", "s1-1.jpg")]).edges()) == 2


def test_users_can_bring_an_extractor(command, tmp_path):
    import cv2

    def opencv_sift(grey, *, max_features):
        found, descriptors = cv2.SIFT_create(max_features).detectAndCompute(grey, None)
        return [(*point.pt, point.size / 2, np.radians(point.angle)) for point in found], descriptors

    Image.new("L", (200, 200), 99).save(album(tmp_path / "a") / "blank.jpg")  # for which OpenCV gives None
    collection = vedute.mine(tmp_path / "a", tmp_path / "c", features=opencv_sift)
    assert collection.search(tmp_path / "a/blank.jpg")[0].results == ()
    assert sorted(scene.size for scene in collection.scenes()) == [3, 3]
    album(tmp_path / "a", [2])
    assert "your own" in command("mine", "-o", tmp_path / "c", status=2).stderr


def test_any_matrix_can_be_ranked(mined_crowd):
    stars = csr_array(([5.0, 5, 5, 9, 9], ([1, 1, 1, 5, 5], [0, 2, 3, 4, 6])), shape=(8, 8))
    assert vedute.rank(stars, 2).tolist() == [1, 5]
    collection = mined_crowd.collection
    first = vedute.rank(collection.graph(), 6, method="canonical")
    assert [names(collection)[row] for row in first] == [view.photo for view in collection.views(6, method="canonical")]
    for wrong in (np.ones((2, 3)), -np.ones((2, 2)), [[0, np.nan], [1, 0]], "text"):
        with pytest.raises(vedute.UsageError):
            vedute.rank(wrong)
