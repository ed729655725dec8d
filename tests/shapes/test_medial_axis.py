import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage

from vedute.errors import UsageError
from vedute.shapes import axis_graph, distance_map, medial_axis, merge_regions, partition

Y, X = np.indices((101, 141))


def disc(x, y, radius):
    return np.hypot(X - x, Y - y) < radius


def blobs(seed):
    return np.pad(ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(90, 120)), 5) > 0, 1)


@pytest.mark.parametrize("size", [(1, 9), (9, 1), (37, 53), (120, 90)])
@pytest.mark.parametrize("background", [0.001, 0.05, 0.6])
def test_without_weights_the_distance_is_scipys(size, background):
    shape = np.random.default_rng(0).random(size) > background
    shape[-1, 0] = False
    for field in (distance_map(shape), distance_map(np.where(shape, np.inf, 0))):
        assert np.array_equal(field.distance, ndimage.distance_transform_edt(shape).astype(np.float32))
        assert not shape[tuple(field.source)].any()


@pytest.mark.parametrize("size", [(1, 20), (20, 1), (33, 47)])
@pytest.mark.parametrize("spread", [3, 50, 2000])
def test_the_weighted_distance_is_the_least_over_all_pixels(size, spread):
    weights = np.random.default_rng(1).random(size) * spread - 2
    y, x = np.indices(size).reshape(2, -1)
    least = (np.hypot(y[:, None] - y, x[:, None] - x) + weights.ravel()).min(axis=1).reshape(size)
    field = distance_map(weights)
    assert np.mean(np.isclose(field.distance, least, atol=1e-3)) > 0.99
    assert np.allclose(field.distance, least, atol=0.3)
    to_source = np.hypot(*(field.source - np.indices(size)))
    assert np.allclose(field.distance, to_source + weights[tuple(field.source)], atol=1e-3)


@pytest.mark.parametrize("weights", [np.zeros(3), np.zeros((0, 3)), [[np.nan, 1]], [["a"]]])
def test_weights_that_mean_nothing_are_refused(weights):
    with pytest.raises(UsageError):
        distance_map(weights)


@pytest.mark.parametrize("shape", [np.zeros((9, 9), bool), np.ones((9, 9), bool), np.pad([[True]], 3)])
def test_an_empty_full_or_one_pixel_shape_has_no_axis(shape):
    axis = medial_axis(shape)
    assert not axis.mask.any()
    assert (partition(axis, axis_graph(axis)) == -1).all()
    assert not len(merge_regions(axis).area)


def test_a_rectangles_axis_is_its_middle_line_and_pruning_shortens_its_diagonals():
    rectangle = (abs(X - 70) <= 60) & (abs(Y - 50) <= 20)
    assert set(medial_axis(rectangle, residue=30).points[:, 1]) == {50}
    x, y = medial_axis(rectangle).points.T
    assert np.abs(abs(y - 50) - np.maximum(abs(x - 70) - 40, 0)).max() <= 1
    assert abs(x - 70).max() > 55


@pytest.mark.parametrize("seed", range(5))
def test_the_axis_keeps_a_shapes_pieces_and_holes(seed):
    pieces, _ = ndimage.label(blobs(seed))
    largest = pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()
    shape = largest & ~np.pad(np.ones((2, 2), bool), ((45, 45), (60, 60)))
    axis = medial_axis(shape).mask
    assert ndimage.label(axis, np.ones((3, 3)))[1] == 1
    around, _ = ndimage.label(~axis)
    assert len(np.unique(around[~shape])) == ndimage.label(~shape, np.ones((3, 3)))[1]


def test_two_overlapping_discs_are_two_peaks_parted_at_their_saddle():
    axis = medial_axis(disc(45, 50, 30) | disc(95, 50, 30), residue=8)
    graph = axis_graph(axis)
    assert sorted(graph.peaks[:2] % 141) == [45, 95]
    assert abs(graph.saddles[-1] % 141 - 70) <= 1
    assert graph.heights[-1] == pytest.approx(np.sqrt(30**2 - 25**2), abs=1)
    labels = partition(axis, graph)
    assert labels[50, 25] == labels[30, 55] != labels[30, 85] == labels[50, 115]
    assert labels[0, 0] == -1


def test_a_ring_encloses_its_disc_less_well_as_its_gap_widens():
    fragmentation = []
    for gap in (0, 4, 8, 14):
        ring = disc(70, 50, 32) & ~disc(70, 50, 30) & ~((X > 70) & (abs(Y - 50) < gap))
        regions = merge_regions(medial_axis(~ring))
        like_the_disc = (np.hypot(*(regions.centre - (70, 50)).T) < 2) & (abs(regions.area / (900 * np.pi) - 1) < 0.1)
        fragmentation.append(regions.fragmentation[like_the_disc].min())
        assert fragmentation[-1] == pytest.approx(gap**2 / (900 * np.pi), rel=0.25, abs=1e-6)
    assert fragmentation == sorted(fragmentation)


def test_importing_the_package_does_not_import_numba():
    subprocess.run([sys.executable, "-c", "import sys, vedute.shapes; assert 'numba' not in sys.modules"], check=True)
