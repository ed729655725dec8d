import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from vedute.matching.copies import candidate_copies, fingerprint, group_copies, is_copy
from vedute.simulation.scenery import invented_picture


def resaved(picture, quality=80, side=None):
    buffer = io.BytesIO()
    (ImageOps.contain(picture, (side, side)) if side else picture).save(buffer, "JPEG", quality=quality)
    return Image.open(buffer)


def thumbnail(picture):
    return resaved(picture, side=min(320, max(picture.size)))


def all_candidates(fingerprints):
    return candidate_copies(fingerprints, np.ones(len(fingerprints), bool))


def originals(*pictures):
    """Run the whole detection, with the earlier pictures as the better ones."""
    small = [thumbnail(picture) for picture in pictures]
    candidates = all_candidates(np.array([fingerprint(picture) for picture in small]))
    return group_copies(np.zeros(len(small)), candidates, lambda a, b: is_copy(small[a], small[b])).tolist()


def page_of_text(seed, lines):
    random = np.random.default_rng(seed)
    page = Image.new("RGB", (620, 877), "white")
    for line in range(lines):
        words = "".join(random.choice(list("etaoinshrdlu  "), 95))
        ImageDraw.Draw(page).text((60, 60 + 15 * line), words, "black", ImageFont.load_default(11))
    return page


def scattered_fingerprints(count, spread, seed=0):
    centre = fingerprint(thumbnail(invented_picture(0)))
    return (centre + np.random.default_rng(seed).normal(0, spread, (count, len(centre)))).round().astype(centre.dtype)


@pytest.fixture(scope="module")
def photo():
    return invented_picture(1)


@pytest.mark.parametrize("turn", Image.Transpose)
def test_a_turned_or_mirrored_photo_is_a_copy(photo, turn):
    assert originals(photo, invented_picture(2), resaved(photo.transpose(turn))) == [0, 1, 0]


@pytest.mark.parametrize(("quality", "side"), [(30, None), (75, 400), (85, 200), (90, 1500)])
def test_a_resaved_or_resized_photo_is_a_copy(photo, quality, side):
    assert originals(photo, resaved(photo, quality, side)) == [0, 0]


def test_a_preview_with_slightly_other_edges_and_tone_is_a_copy(photo):
    preview = photo.resize((539, 405), box=(0.5, 0, 639.5, 480)).point(lambda level: level * 1.02 + 1)
    assert originals(photo, preview) == [0, 0]


def test_the_next_shot_of_a_burst_is_no_copy(photo):
    assert not is_copy(thumbnail(photo.crop((0, 0, 636, 480))), thumbnail(photo.crop((4, 0, 640, 480))))


def test_a_tripod_shot_in_which_someone_moved_is_no_copy(photo):
    shots = [photo.copy(), photo.copy()]
    for shot, x in zip(shots, (300, 330), strict=True):
        ImageDraw.Draw(shot).ellipse((x, 350, x + 10, 376), "black")
    assert not is_copy(*map(thumbnail, shots))


@pytest.mark.parametrize("box", [(8, 6, 632, 474), (0, 0, 640, 440)])
def test_a_crop_is_no_copy(photo, box):
    assert not is_copy(thumbnail(photo), thumbnail(photo.crop(box)))


def test_a_black_and_white_version_is_no_copy(photo):
    assert not is_copy(thumbnail(photo), thumbnail(photo.convert("L")))


def test_faded_prints_on_one_mount_are_no_copies():
    prints = [ImageOps.colorize(invented_picture(seed, (160, 120)).convert("L"), "#876", "#cba") for seed in (1, 2)]
    assert not is_copy(*(thumbnail(ImageOps.expand(faded, 200, "#cba")) for faded in prints))


@pytest.mark.parametrize("lines", [2, 40])
def test_a_page_of_text_is_a_copy_only_of_itself(lines):
    page = page_of_text(1, lines)
    assert originals(page, page_of_text(2, lines), resaved(page, side=500)) == [0, 1, 0]


@pytest.mark.parametrize("colours", [("white", "#fafafa"), ("black", "#000008"), ("#804040", "#406040")])
def test_blank_pictures_of_different_colours_are_no_copies(colours):
    assert not is_copy(*(thumbnail(Image.new("RGB", (320, 240), colour)) for colour in colours))


@pytest.mark.parametrize("size", [(1, 1), (320, 1), (2, 300)])
def test_the_smallest_pictures_can_be_compared(size):
    red, blue = (Image.new("RGB", size, colour) for colour in ("red", "blue"))
    assert originals(red, blue, red) == [0, 1, 0]


def test_fifty_resaves_end_in_one_group(photo):
    copies = [resaved(photo, quality, side) for quality in range(50, 100, 5) for side in (240, 320, 400, 500, None)]
    assert originals(photo, *copies) == [0] * 51


def test_thousands_of_resaves_in_tight_clumps_end_in_one_group_from_few_candidates():
    clumps = np.repeat(scattered_fingerprints(6, spread=4), [1024, 700, 256, 12, 7, 1], axis=0)
    candidates = all_candidates(clumps)
    assert len(candidates) < 7 * len(clumps)
    assert set(group_copies(np.arange(2000), candidates, lambda a, b: True)) == {1999}


def test_every_close_pair_is_found_among_thousands():
    distinct = scattered_fingerprints(3000, spread=100)
    jitter = np.random.default_rng(1).integers(-12, 13, distinct.shape, dtype=distinct.dtype)
    assert all_candidates(np.vstack([distinct, distinct + jitter])).tolist() == [[i, i + 3000] for i in range(3000)]


def test_only_pairs_with_a_new_photo_are_candidates():
    fingerprints = np.repeat(scattered_fingerprints(3, spread=100), 2, axis=0)
    assert candidate_copies(fingerprints, np.arange(6) == 3).tolist() == [[2, 3]]
    assert candidate_copies(fingerprints, np.zeros(6, bool)).shape == (0, 2)


def test_candidates_do_not_depend_on_the_order_of_the_photos():
    fingerprints = scattered_fingerprints(1500, spread=5)
    order = np.random.default_rng(0).permutation(1500)
    shuffled = order[all_candidates(fingerprints[order])]
    assert sorted(map(sorted, shuffled.tolist())) == all_candidates(fingerprints).tolist()


def test_the_best_photo_is_the_original_and_ties_go_to_the_first():
    candidates = np.array([[0, 1], [1, 2], [2, 3]])
    assert group_copies(np.array([1, 2, 5, 5, 9]), candidates, lambda a, b: True).tolist() == [2, 2, 2, 2, 4]


def test_a_slow_pan_is_not_chained_into_one_group():
    asked = []

    def adjacent(first, second):
        asked.append((first, second))
        return abs(first - second) == 1

    chain = np.column_stack([np.arange(999), np.arange(1, 1000)])
    assert group_copies(np.zeros(1000), chain, adjacent).tolist() == [frame // 2 * 2 for frame in range(1000)]
    assert len(asked) <= 2 * len(chain)
