import numpy as np
import pytest
from PIL import Image

from vedute.photos.decoding import decode
from vedute.simulation.scenery import invented_picture


@pytest.mark.parametrize("seed", range(12))
def test_a_reduced_photo_is_close_to_pillows_at_any_size(seed, tmp_path):
    random = np.random.default_rng(seed)
    size, side = tuple(random.integers(300, 1400, 2).tolist()), int(random.integers(128, 300))
    invented_picture(seed, size).save(path := tmp_path / ("a.png", "a.jpg")[seed % 2], quality=95)
    reduced = decode(path, max_side=side).image
    assert max(reduced.size) == side
    expected = np.asarray(Image.open(path).resize(reduced.size, Image.Resampling.LANCZOS), int)
    one_pixel_off = np.abs(np.diff(expected, axis=1)).mean()
    assert np.abs(np.asarray(reduced) - expected).mean() < 0.5 * one_pixel_off


@pytest.mark.parametrize("size", [(5000, 1), (2, 3000), (641, 3), (1281, 1279)])
def test_a_sliver_keeps_its_colour(size):
    reduced = decode(Image.new("RGB", size, (200, 90, 10)), max_side=640).image
    assert reduced.getcolors() == [(640 * max(1, round(640 * min(size) / max(size))), (200, 90, 10))]


@pytest.mark.parametrize("side", [700, 1000, 1250, 1900])
def test_fine_stripes_do_not_become_coarse_ones(side):
    stripes = np.tile(np.uint8([0, 255]), (side, side // 2))
    assert np.asarray(decode(stripes, max_side=320).image)[5:-5, 5:-5].std() < 16
