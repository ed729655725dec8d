import subprocess
import sys

import numpy as np
import pytest

from vedute.simd import lookup
from vedute.simd.compiler import kernel
from vedute.vectors import Flat
from vedute.vectors.multi_sequence import walk

KINDS = {
    "bytes": lambda random, shape: random.integers(256, size=shape, dtype=np.uint8),
    "two values": lambda random, shape: 255 * random.integers(2, size=shape, dtype=np.uint8),
    "tiny": lambda random, shape: random.normal(size=shape) * 1e-9,
    "far from the origin": lambda random, shape: random.normal(size=shape) + 1e4,
    "outliers": lambda random, shape: random.standard_cauchy(size=shape),
    "half precision": lambda random, shape: random.normal(size=shape).astype(np.float16),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("count", "dimensions"), [(1, 3), (700, 1), (33, 17), (600, 128), (70, 2100)])
def test_flat_search_equals_brute_force(kind, count, dimensions):
    random = np.random.default_rng(count)
    points, queries = KINDS[kind](random, (count, dimensions)), KINDS[kind](random, (9, dimensions))
    truth = ((queries.astype(np.float32).astype(float)[:, None] - points.astype(np.float32)) ** 2).sum(axis=2)
    for k in {1, min(count, 7), count}:
        distances, ids = Flat().fit(points).add(points).search(queries, k)
        np.testing.assert_allclose(distances, np.sort(truth)[:, :k], rtol=1e-4)
        np.testing.assert_allclose(distances, np.take_along_axis(truth, ids, 1), rtol=1e-4)


def test_flat_search_spans_blocks_and_gives_ties_to_the_lower_id():
    points = np.tile(np.random.default_rng(0).integers(256, size=(1500, 1024), dtype=np.uint8), (3, 1))
    assert Flat().fit(points).add(points).search(points[[1400]], 3).ids.tolist() == [[1400, 2900, 4400]]


@pytest.mark.parametrize("form", lookup.FORMS)
def test_every_form_of_the_table_scan_equals_numpy(form):
    sums_within = lookup.FORMS[form]

    def mask(codes, block, tables, limit):
        return sums_within(codes, block, tables, limit)

    compiled = kernel(mask)
    compiled._cache.disable()  # both forms would share one entry
    random = np.random.default_rng(0)
    for parts, most in (1, 256), (3, 256), (16, 30):
        codes = random.integers(256, size=(4, parts, 64), dtype=np.uint8)
        tables = random.integers(most, size=(parts, 256), dtype=np.uint8)
        sums = np.minimum(tables[np.arange(parts)[:, None], codes].sum(axis=1), 255)
        for block, limit in enumerate([0, 130, 230, 254]):
            found = compiled(codes, block, tables, limit)
            assert [bool(found >> lane & 1) for lane in range(64)] == (sums[block] <= limit).tolist()


def ranking(*distances):
    return np.array([distances], np.float32), np.arange(len(distances), dtype=np.int32)[None]


def test_the_multi_sequence_algorithm_lists_cells_as_worked_out_on_paper():
    distances, cells = walk(ranking(1, 4, 9), ranking(2, 3, 8), np.ones((3, 3), np.int64), cells=9, points=9)
    assert distances[0].tolist() == [3, 4, 6, 7, 9, 11, 12, 12, 17]
    order = [divmod(cell, 3) for cell in cells[0].tolist()]
    assert order == [(0, 0), (0, 1), (1, 0), (1, 1), (0, 2), (2, 0), (1, 2), (2, 1), (2, 2)]


def test_a_walk_passes_through_empty_cells_and_stops_with_enough_points():
    sizes = np.array([[0, 0, 9], [2, 5, 9], [9, 9, 9]], np.int64)
    assert walk(ranking(1, 4, 9), ranking(2, 3, 8), sizes, cells=6, points=3)[1].tolist() == [[0, 1, 3, 4, -1, -1]]


@pytest.mark.parametrize("seed", range(5))
def test_a_walk_equals_a_full_sort_of_the_sums(seed):
    random = np.random.default_rng(seed)
    a, b = (np.sort(random.integers(20, size=random.integers(1, 15))) for _ in range(2))
    distances, cells = walk(ranking(*a), ranking(*b), np.zeros((len(a), len(b)), np.int64), cells=999, points=1)
    sums = np.add.outer(a, b).ravel()
    assert distances[0].tolist() == sorted(sums) == sums[cells[0]].tolist()
    assert sorted(cells[0]) == list(range(len(sums)))


def test_importing_the_package_compiles_and_loads_nothing_heavy():
    code = "import sys, vedute.vectors; print({'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
