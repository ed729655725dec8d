import cv2
import numpy as np
import pytest
from PIL import Image

from vedute.drawing.regions import draw_regions
from vedute.errors import VeduteError
from vedute.evaluation.detectors import score_detector
from vedute.features.local import LocalFeatures
from vedute.features.medial import REGION_RADIUS, medial
from vedute.features.sift import sift


def poster():
    random = np.random.default_rng(0)
    grey = np.full((300, 400), 128, np.uint8)
    for _ in range(400):
        corners = random.uniform((0, 0), (400, 300)) + random.uniform(-14, 14, (4, 2))
        cv2.fillConvexPoly(grey, cv2.convexHull(corners.astype(np.int32)), int(random.integers(256)), cv2.LINE_AA)
    return grey


def sequence(folder, *homographies):
    Image.fromarray(poster()).save(folder / "img1.png")
    for number, homography in enumerate(homographies, 2):
        Image.fromarray(cv2.warpPerspective(poster(), homography, (400, 300))).save(folder / f"img{number}.png")
        np.savetxt(folder / f"H1to{number}.txt", homography)
    return folder


@pytest.mark.parametrize("grey", [np.full((90, 120), 77, np.uint8), poster()[:1], poster()[:5, :5]])
def test_a_blank_or_tiny_picture_has_no_features(grey):
    features = medial(grey)
    assert (features.frames.shape, features.descriptors.shape) == ((0, 2, 3), (0, 64))


def test_one_straight_edge_encloses_nothing():
    assert not len(medial(np.repeat(np.uint8([[0, 255]] * 60), 40, axis=1)))


@pytest.mark.parametrize("gap", [0, 15, 40])
def test_a_ring_with_a_gap_is_found(gap):
    grey = cv2.ellipse(np.full((200, 260), 230, np.uint8), (120, 90), (40, 40), 0, gap, 360, 20, 3, cv2.LINE_AA)
    features = medial(grey)
    radii = REGION_RADIUS * np.linalg.svd(features.frames[:, :, :2], compute_uv=False)
    assert ((np.hypot(*(features.positions - (120, 90)).T) < 3) & (abs(radii - 38) < 4).all(axis=1)).any()


def test_fewer_features_are_the_first_of_more():
    few, many = medial(poster(), max_features=50), medial(poster())
    assert len(few) == 50 < len(many)
    assert np.array_equal(few.frames, many.frames[:50])
    assert np.array_equal(few.descriptors, many.descriptors[:50])


def test_a_slanted_poster_matches_better_than_with_sift(tmp_path):
    sequence(tmp_path, np.array([[0.45, 0.1, 90], [-0.1, 0.95, 20], [0, 0, 1]]))
    (ours,), (theirs,) = score_detector(medial, tmp_path), score_detector(sift, tmp_path)
    assert ours.correct_matches > max(30, theirs.correct_matches)
    assert ours.repeatability > theirs.repeatability


@pytest.mark.parametrize(("radius", "shift", "expected"), [(4, 0, 1), (5, 0, 1), (5.4, 0, 0), (4, 10, 1), (4, 14, 0)])
def test_regions_repeat_when_they_overlap_by_60_percent_at_a_radius_of_30(tmp_path, radius, shift, expected):
    frames = iter([[[4, 0, 100], [0, 4, 100]], [[radius, 0, 120 + shift], [0, radius, 100]]])

    def detect(_):
        return LocalFeatures(np.float32([next(frames)]), np.zeros((1, 64), np.uint8))

    (score,) = score_detector(detect, sequence(tmp_path, np.array([[1.0, 0, 20], [0, 1, 0], [0, 0, 1]])))
    assert (score.repeatability, score.matching_score) == (expected, expected)


def test_a_sequence_without_its_homography_says_so(tmp_path):
    (sequence(tmp_path, np.eye(3)) / "H1to2.txt").unlink()
    with pytest.raises(VeduteError, match="H1to2"):
        score_detector(medial, tmp_path)


def test_a_frame_is_drawn_as_its_ellipse():
    drawn = np.array(draw_regions(Image.new("L", (100, 80)), [[[10, 0, 50], [0, 5, 40]]])).max(axis=2) > 100
    assert np.allclose(np.ptp(np.nonzero(drawn), axis=1), np.multiply(REGION_RADIUS, (10, 20)), atol=2)
    assert not drawn[40, 50]
