import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from vedute.features.pyramid import BASE_BLUR, LEVELS, STEPS, build_pyramid
from vedute.features.sift import sift
from vedute.simulation.scenery import invented_picture
from vedute.vectors.nearest import Points


def grey(seed, size=(320, 240)):
    return np.asarray(invented_picture(seed, size).convert("L"))


def test_the_pyramid_agrees_with_scipy_to_a_fraction_of_a_grey_level():
    picture = grey(0, (150, 101))
    pixels, octaves = build_pyramid(picture)
    start, width, height, stride = octaves[0]
    levels = pixels[start : start + LEVELS * height * stride].reshape(LEVELS, height, stride)[:, :, :width] / 128
    doubled = np.asarray(Image.fromarray(picture.astype(np.float32)).resize((width, height), Image.Resampling.BILINEAR))
    for level, blurred in enumerate(levels):
        expected = gaussian_filter(doubled, np.sqrt((BASE_BLUR * 2 ** (level / STEPS)) ** 2 - 1), mode="nearest")
        assert np.abs(blurred - expected)[20:-20, 20:-20].max() < 0.5


@pytest.mark.parametrize("deviation", [2.0, 5.0, 11.0])
def test_a_blob_is_found_at_its_centre_and_size(deviation):
    y, x = np.mgrid[:200, :240]
    picture = np.rint(20 + 200 * np.exp(-((x - 120.3) ** 2 + (y - 90.6) ** 2) / (2 * deviation**2))).astype(np.uint8)
    [frame] = sift(picture, max_features=1).frames
    assert frame[:, 2] == pytest.approx([120.3, 90.6], abs=0.04 * deviation + 0.05)
    assert np.hypot(*frame[:, 0]) == pytest.approx(0.89 * deviation, rel=0.1)  # a difference peaks a sixth octave low


@pytest.mark.parametrize("seed", range(3))
def test_features_turn_with_the_picture(seed):
    picture = grey(seed)
    upright, turned = sift(picture, max_features=300), sift(np.rot90(picture), max_features=300)
    partner = turned.frames[Points(turned.descriptors).nearest(upright.descriptors).index[:, 0]]
    expected = np.float32([[0, 1], [-1, 0]]) @ upright.frames + [[0, 0, 0], [0, 0, picture.shape[1] - 1]]
    assert (np.abs(partner - expected).max(axis=(1, 2)) < 1.5).mean() > 0.75


@pytest.mark.parametrize("shape", [(1, 1), (7, 900), (900, 9), (8, 8), (64, 64), (129, 65)])
def test_any_size_of_picture_gives_features_inside_it(shape):
    features = sift(np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8), max_features=50)
    assert features.descriptors.shape == (len(features), 64)
    assert len(features) <= 50 and (len(features) > 0 or min(shape) < 64)
    assert ((features.positions >= 0) & (features.positions < shape[::-1])).all()
    assert features.descriptors.max(initial=0) <= 127


def test_a_blank_picture_has_no_features():
    assert len(sift(np.full((100, 100), 200, np.uint8))) == 0


def test_what_was_described_before_leaves_no_trace():
    first = sift(grey(1))
    sift(grey(2, (500, 333)))
    again = sift(grey(1))
    assert np.array_equal(first.frames, again.frames) and np.array_equal(first.descriptors, again.descriptors)


def test_dark_blobs_come_first():
    picture = np.full((160, 240), 128.0)
    y, x = np.mgrid[:160, :240]
    for centre, depth in (60, 100), (180, -100):
        picture += depth * np.exp(-((x - centre) ** 2 + (y - 80) ** 2) / 50)
    features = sift(picture.astype(np.uint8), max_features=4)
    assert 0 < features.dark < len(features)
    assert features.positions[:, 0].round().tolist() == [180] * features.dark + [60] * (len(features) - features.dark)
