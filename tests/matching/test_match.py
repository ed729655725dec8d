import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance

import vedute
from vedute.matching.epipolar import epipolar_inliers
from vedute.simulation.overlays import OVERLAYS
from vedute.simulation.render import take_shot
from vedute.simulation.scenery import invented_picture


def test_points_are_in_the_pixels_of_the_upright_originals(tmp_path):
    scene = invented_picture(1, (1500, 1000))
    exif = Image.Exif()
    exif[0x112] = 6
    scene.crop((200, 100, 1400, 900)).rotate(90, expand=True).save(tmp_path / "sideways.jpg", exif=exif, quality=95)
    found = vedute.match(scene, tmp_path / "sideways.jpg")
    assert found.matched and found.inliers == len(found.points) > 100
    assert np.median(found.points[:, :2] - found.points[:, 2:], axis=0) == pytest.approx([200, 100], abs=0.3)


@pytest.mark.parametrize("seed", range(4))
def test_shots_of_one_scene_match_and_shots_of_two_do_not(seed):
    scene, other = invented_picture(seed), invented_picture(seed + 100)
    assert vedute.match(take_shot(scene, 1), np.asarray(take_shot(scene, 2)))
    unrelated = vedute.match(take_shot(scene, 1), take_shot(other, 2))
    assert (unrelated.matched, unrelated.inliers, unrelated.points.shape) == (False, 0, (0, 4))


def test_a_photo_matches_itself_and_a_blank_one_nothing():
    scene, blank = invented_picture(0), Image.new("RGB", (300, 200), "white")
    assert vedute.match(scene, scene).inliers > 500
    assert not vedute.match(blank, blank) and not vedute.match(scene, blank) and not vedute.match(blank, scene)


@pytest.mark.parametrize("seed", range(5))
def test_ransac_keeps_a_deep_scene_and_drops_the_rest(seed):
    random = np.random.default_rng(seed)
    world = random.uniform([-2, -2, 4], [2, 2, 12], (150, 3))
    moved = world @ [[0.98, 0, -0.2], [0, 1, 0], [0.2, 0, 0.98]] + [1, 0.2, 0.5]
    points = np.hstack([500 * p[:, :2] / p[:, 2:] + 300 for p in (world, moved)]) + random.normal(0, 0.3, (150, 4))
    is_true = random.random(150) < 0.7
    points[~is_true, 2:] = random.uniform(0, 600, (np.sum(~is_true), 2))
    kept = epipolar_inliers(points.T.astype(np.float32), tolerance=2, samples=2000)
    assert kept[is_true].mean() > 0.97 and kept[~is_true].mean() < 0.12


@pytest.mark.parametrize("overlay", ["logo", "watermark", "frame", "screenshot"])
def test_an_overlay_alone_is_no_match_but_does_not_hide_one(overlay):
    def marked(scene, shot):
        return OVERLAYS[overlay](take_shot(invented_picture(scene), shot).resize((640, 480)), np.random.default_rng(0))

    assert not vedute.match(marked(20, 1), marked(21, 2))
    assert vedute.match(marked(20, 1), marked(20, 2))


def test_two_shots_from_a_tripod_match_though_a_bus_drives_past():
    scene = invented_picture(3)
    later = ImageEnhance.Brightness(scene).enhance(0.7)
    later.paste(invented_picture(4, (400, 220)), (100, 200))
    ImageDraw.Draw(later).ellipse((40, 30, 160, 90), "white")
    assert vedute.match(scene, later)


def test_a_mask_hides_the_only_part_in_common():
    first, second = invented_picture(5), invented_picture(6)
    second.paste(first.crop((0, 0, 400, 480)).rotate(4), (0, 0))
    assert vedute.match(first, second)
    assert not vedute.match(first, second, mask=(0, 0, 0.7, 1))


@pytest.mark.parametrize("mask", ["0.5,0.5,0.2,1", "10,10,200,200", "a,b", "0,0,1,1", "no-such-file.png"])
def test_a_mask_that_makes_no_sense_is_refused(mask):
    with pytest.raises(vedute.UsageError, match="mask"):
        vedute.match(invented_picture(0), invented_picture(0), mask=mask)


def test_the_command_draws_the_matches_but_never_over_a_photo(command, command_here, tmp_path):
    a, b, drawing = (tmp_path / name for name in ("a.png", "b.png", "matches.png"))
    for shot, path in enumerate((a, b)):
        take_shot(invented_picture(0), shot).save(path)
    before = b.read_bytes()
    for run in command, command_here:
        answer = run.json("match", a, b, "--draw", drawing)
    assert answer["matched"] and len(answer["points"]) == answer["inliers"]
    assert Image.open(drawing).width > 640
    assert "not drawn by vedute" in command_here("match", a, b, "--draw", b, status=1).stderr
    assert b.read_bytes() == before
    assert "missing.jpg" in command_here("match", a, tmp_path / "missing.jpg", status=1).stderr
