import functools

import numpy as np
import pytest

from vedute.errors import UsageError, VeduteError
from vedute.vectors import INDEXES, ITQ, LOPQ, OPQ, PQ, Flat, MultiIndex, MultiLOPQ, SpectralHashing, batches, load
from vedute.vectors.indexes.hashing import rotation_to_corners
from vedute.vectors.indexes.index import _write_index, read_index
from vedute.vectors.indexes.rotation import allocate, balanced_rotation


def flattened_clusters(count, seed):
    """Bytes in four clusters, each stretched along axes of its own."""
    shapes, random = np.random.default_rng(0), np.random.default_rng(seed)
    stretches = shapes.normal(size=(4, 32, 32)) * 0.8 ** np.arange(32)[:, None] * 12
    which = random.integers(4, size=count)
    offsets = np.einsum("ni,nij->nj", random.normal(size=(count, 32)), stretches[which])
    return np.clip(shapes.uniform(60, 200, (4, 32))[which] + offsets, 0, 255).astype(np.uint8)


BASE, QUERIES = flattened_clusters(4000, 1), flattened_clusters(200, 2)
DISTANCES = ((QUERIES[:, None].astype(np.float32) - BASE) ** 2).sum(axis=2)


def make(name, **options):
    return INDEXES[name](**options) if name == "flat" else INDEXES[name](code_bytes=4, **options)


@functools.cache
def built(name):
    return make(name).fit(BASE).add(BASE)


def recall(ids):
    return (ids == DISTANCES.argmin(axis=1)[:, None]).any(axis=1).mean()


def assert_same(first, second):
    np.testing.assert_array_equal(first.ids, second.ids)
    np.testing.assert_array_equal(first.distances, second.distances)


@pytest.mark.parametrize("name", INDEXES)
def test_an_index_finds_most_nearest_neighbours_in_order(name):
    distances, ids = built(name).search(QUERIES, 50)
    assert recall(ids) > (0.3 if name in ("itq", "spectral-hashing") else 0.95)  # by chance, about 0.01
    assert (np.diff(distances) >= 0).all()


def test_local_rotations_beat_one_rotation_on_vectors_that_they_never_saw():
    other = flattened_clusters(4000, 3)
    plain, local = (recall(kind(4, cells=4).fit(other).add(BASE).search(QUERIES, 1).ids) for kind in (OPQ, LOPQ))
    assert local > plain + 0.05


@pytest.mark.parametrize("name", INDEXES)
def test_asking_for_few_gives_the_start_of_asking_for_all(name):
    # Asking for all leaves byte tables nothing to rule out, so this holds them to the float tables.
    few, everything = (built(name).search(QUERIES[:21], k, probes=10**6) for k in (5, len(BASE)))
    np.testing.assert_array_equal(few.ids, everything.ids[:, :5])
    assert (np.sort(everything.ids) == np.arange(len(BASE))).all()


@pytest.mark.parametrize(("kind", "code_bytes"), [(PQ, 1), (LOPQ, 16), (MultiIndex, 32), (MultiLOPQ, 16)])
def test_byte_tables_lose_no_result_with_codes_of_other_lengths_and_many_cells(kind, code_bytes):
    index = kind(code_bytes, cells=6).fit(BASE[:800]).add(BASE)
    few, everything = (index.search(QUERIES[:21], k, probes=36) for k in (20, len(BASE)))
    np.testing.assert_array_equal(few.ids, everything.ids[:, :20])


@pytest.mark.parametrize("name", ["lopq", "multi-lopq", "imi", "opq", "pq"])
def test_distances_from_codes_are_close_to_the_true_ones(name):
    distances, ids = built(name).search(QUERIES[:20], len(BASE))
    assert np.median(np.abs(distances / np.take_along_axis(DISTANCES[:20], ids, 1) - 1)) < 0.04


@pytest.mark.parametrize("name", INDEXES)
def test_reranking_returns_exact_distances(name):
    distances, ids = make(name, rerank=40).fit(BASE[:1000]).add(BASE).search(QUERIES, 5)
    np.testing.assert_array_equal(distances, np.take_along_axis(DISTANCES, ids, 1))
    assert recall(ids[:, :1]) > 0.8


@pytest.mark.parametrize("name", INDEXES)
def test_saving_loading_and_adding_in_pieces_change_nothing(name, tmp_path):
    make(name).fit(BASE).save(tmp_path / "empty")
    load(tmp_path / "empty").add(BASE[:1]).add(BASE[1:1234]).save(tmp_path / "part")
    before = (tmp_path / "part").read_bytes()
    load(tmp_path / "part").add(BASE[1234:]).save(tmp_path / "whole")
    assert_same(load(tmp_path / "whole").search(QUERIES), built(name).search(QUERIES))
    assert (tmp_path / "part").read_bytes() == before


@pytest.mark.parametrize("name", ["lopq", "multi-lopq"])
def test_results_depend_on_neither_cores_nor_batch_nor_type(name, monkeypatch):
    expected = built(name).search(QUERIES)
    monkeypatch.setattr(batches, "usable_cores", lambda: 5)
    index = make(name).fit(np.asfortranarray(BASE, float)).add(BASE.astype(np.float32))
    assert_same(index.search(QUERIES.tolist()), expected)
    assert index.search(QUERIES[7:8]).ids.tolist() == expected.ids[7:8].tolist()


@pytest.mark.parametrize("name", INDEXES)
def test_identical_vectors_are_all_found(name):
    same = np.full((800, 32), 7, np.uint8)
    distances, ids = make(name).fit(same).add(same).search(same[:2], 800)
    assert (np.sort(ids) == np.arange(800)).all()
    assert distances.max() == 0


@pytest.mark.parametrize("kind", [LOPQ, MultiLOPQ])
def test_a_search_goes_on_past_empty_cells_until_it_has_k(kind):
    ids = kind(4, cells=50).fit(BASE).add(BASE[:3]).search(QUERIES, 3, probes=1).ids
    assert (np.sort(ids) == [0, 1, 2]).all()


@pytest.mark.parametrize("name", INDEXES)
def test_no_queries_get_no_results(name):
    assert built(name).search(QUERIES[:0], 3).ids.shape == (0, 3)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: LOPQ().search(QUERIES), "call fit"),
        (lambda: Flat().fit(BASE).search(QUERIES), "call add"),
        (lambda: LOPQ(5).fit(BASE), "choose from 1, 2, 4, 8, 16, 32"),
        (lambda: MultiIndex(1).fit(BASE), "be even"),
        (lambda: PQ().fit(BASE[:255]), "too few vectors"),
        (lambda: LOPQ(cells=500).fit(BASE[:300]), "500 cells"),
        (lambda: ITQ(8).fit(BASE), "a bit a dimension"),
        (lambda: LOPQ(0), "code_bytes must be a whole number"),
        (lambda: built("pq").search(QUERIES, 4001), "holds 4,000"),
        (lambda: built("pq").search(QUERIES, 2.5), "k must be a whole number"),
        (lambda: built("pq").search(QUERIES, probes=0), "probes must be"),
        (lambda: built("pq").search(QUERIES[0]), "for one vector"),
        (lambda: built("pq").search(QUERIES[:, :16]), "16 dimensions"),
        (lambda: built("pq").add([[0] * 32, [np.nan] * 32]), "vector 1 holds NaN"),
        (lambda: built("pq").add(np.full((1, 32), 1e200)), "beyond"),
        (lambda: built("pq").add([["a"] * 32]), "bytes or floats"),
        (lambda: built("pq").add([[1], [1, 2]]), "same length"),
    ],
)
def test_a_mistake_gets_a_clear_error(mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake()


def test_a_file_that_is_cut_short_or_is_no_index_is_refused(tmp_path):
    built("lopq").save(tmp_path / "index")
    whole = (tmp_path / "index").read_bytes()
    for length, message in (0, "not an index"), (40, "damaged"), (len(whole) - 1, "cut short"):
        (tmp_path / f"{length}").write_bytes(whole[:length])
        with pytest.raises(VeduteError, match=message):
            load(tmp_path / f"{length}")


@pytest.mark.parametrize(
    "damage",
    [
        {"ids": lambda ids: ids + 1},
        {"offsets": lambda offsets: offsets[::-1]},
        {"model_of": lambda models: models + 99},
        {"codes": lambda codes: codes[:-1]},
        {"codewords": lambda words: words.astype(np.float32)},
    ],
)
def test_arrays_that_would_lead_a_kernel_astray_are_refused(damage, tmp_path):
    built("lopq").save(tmp_path / "index")
    header, arrays = read_index(tmp_path / "index")
    _write_index(tmp_path / "bad", header, arrays | {name: harm(arrays[name]) for name, harm in damage.items()})
    with pytest.raises(VeduteError, match="damaged"):
        load(tmp_path / "bad")


@pytest.mark.parametrize("scale", [1, 0.01])
@pytest.mark.parametrize("buckets", [[[16, 2], [8, 4]], [[32, 4, 2], [16, 8, 1]]])
def test_eigenvalues_are_dealt_as_worked_out_on_paper(buckets, scale):
    variances = np.sort(np.ravel(buckets))[::-1]
    assert [variances[bucket].tolist() for bucket in allocate(variances * scale, 2)] == buckets


@pytest.mark.parametrize("vectors", [BASE, BASE[:5], np.zeros((99, 32))])
def test_the_balancing_rotation_is_a_rotation(vectors):
    rotation = balanced_rotation(vectors, 4)
    np.testing.assert_allclose(rotation.T @ rotation, np.eye(32), atol=1e-9)


def test_the_loss_of_iterative_quantisation_never_rises():
    vectors = (np.random.default_rng(0).normal(size=(500, 8)) * np.arange(1, 9) / 4).astype(np.float32)
    turned = (vectors @ rotation_to_corners(vectors, rounds, 0) for rounds in range(12))
    losses = [np.linalg.norm(np.sign(points) - points) for points in turned]
    assert max(np.diff(losses)) < 1e-4
    assert losses[-1] < losses[0]


def test_spectral_hashing_of_a_line_takes_the_signs_of_its_first_cosines():
    line = np.linspace(0, 1, 98)[:, None]
    bits = np.cos(np.pi * line * np.arange(1, 9)) > 0
    distances, ids = SpectralHashing(1).fit(line).add(line).search(line[[30]], 98)
    assert distances[0].tolist() == (bits[ids[0]] != bits[30]).sum(axis=1).tolist()
