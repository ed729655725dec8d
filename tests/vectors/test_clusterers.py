import numpy as np
import pytest

from vedute.errors import UsageError
from vedute.vectors import CLUSTERERS, DRVQ, ApproximateKMeans, Flat, IQMeans, KMeans, RankedRetrieval, batches
from vedute.vectors.clustering.mixtures import own_shares

FINDING = [name for name, clusterer in CLUSTERERS.items() if clusterer.finds_count]
TOLD = [name for name in CLUSTERERS if name not in FINDING]


def blobs(clusters, dimensions, size=150):
    """Clusters of deviation 1 whose centres are at least 25 apart, and the cluster of each vector."""
    random = np.random.default_rng(clusters)
    centres = random.normal(size=(clusters, dimensions)) * 10
    centres[:, 0] = 25 * np.arange(clusters)
    truth = random.permutation(np.repeat(np.arange(clusters), size))
    return (centres[truth] + random.normal(size=(len(truth), dimensions))).astype(np.float32), truth


def squared_distances(vectors, centres):
    return ((vectors[:, None].astype(float) - centres) ** 2).sum(axis=2)


def lloyd(vectors, centres, iterations):
    for _ in range(iterations):
        labels = squared_distances(vectors, centres).argmin(axis=1)
        centres = np.array([vectors[labels == label].mean(axis=0) for label in range(len(centres))])
    return centres


NOISE = np.random.default_rng(0).integers(256, size=(1200, 6), dtype=np.uint8)


@pytest.mark.parametrize("clusterer", [KMeans(12, tol=0), RankedRetrieval(12, reach=12, index=Flat())])
def test_exact_assignment_equals_lloyds_algorithm(clusterer):
    for iterations in 1, 4:
        clusterer.set_params(init=NOISE[:12], max_iter=iterations).fit(NOISE)
        np.testing.assert_allclose(clusterer.cluster_centers_, lloyd(NOISE, NOISE[:12], iterations), rtol=1e-5)


def test_the_best_of_several_starts_is_kept():
    vectors, _ = blobs(9, 16)
    once, often = (KMeans(9, init="random", n_init=starts).fit(vectors).inertia_ for starts in (1, 20))
    assert often < once


def test_approximate_assignment_costs_little():
    exact = KMeans(100, max_iter=3, init="random").fit(NOISE)
    assert ApproximateKMeans(100, shortlist=16, init="random").fit(NOISE).inertia_ < exact.inertia_


CROWDED = np.random.default_rng(0).integers(
    256, size=(9000, 6), dtype=np.uint8
)  # enough for local steps, in two chunks


def test_local_steps_do_better_than_lloyds_algorithm_in_fewer_iterations_on_any_cores(monkeypatch):
    plain, hastened = KMeans(520, local_steps=0).fit(CROWDED), KMeans(520).fit(CROWDED)
    assert hastened.inertia_ < 0.97 * plain.inertia_
    assert hastened.n_iter_ <= 4 < plain.n_iter_
    monkeypatch.setattr(batches, "usable_cores", lambda: 5)
    np.testing.assert_array_equal(KMeans(520).fit(CROWDED).cluster_centers_, hastened.cluster_centers_)


def test_whether_to_go_on_is_not_judged_by_the_vectors_that_were_the_first_centres():
    vectors = np.random.default_rng(0).integers(256, size=(20_000, 16), dtype=np.uint8)
    assert KMeans(4096, max_iter=2, compute_labels=False).fit(vectors).n_iter_ == 2


def test_local_steps_end_where_no_single_move_would_lower_the_distortion():
    fitted = KMeans(520, shortlist=520, local_steps=99, tol=0).fit(NOISE)
    own, sizes = np.eye(520, dtype=bool)[fitted.labels_], np.bincount(fitted.labels_)
    np.testing.assert_allclose(fitted.cluster_centers_, own.T @ NOISE.astype(float) / sizes[:, None], atol=1e-4)
    prices = (
        squared_distances(NOISE, fitted.cluster_centers_) * sizes / np.where(own, np.maximum(sizes - 1, 1), sizes + 1)
    )
    assert (prices[own] <= prices.min(axis=1) * 1.0001).all()


def test_local_steps_give_every_different_vector_a_centre_when_there_are_enough():
    vectors = np.repeat(NOISE[:520], 4, axis=0)  # so that many first centres coincide, and restart
    assert KMeans(600).fit(vectors).inertia_ < 1e-3


@pytest.mark.parametrize("name", ["kmeans", "approximate-kmeans", "ranked-retrieval", "iqmeans"])
def test_separate_clusters_are_found_when_their_number_is_given(name):
    vectors, truth = blobs(9, 16)
    labels = CLUSTERERS[name](9).fit_predict(vectors)
    assert len(set(zip(labels, truth, strict=True))) == len(set(labels)) == 9


@pytest.mark.parametrize("name", FINDING)
@pytest.mark.parametrize(("clusters", "dimensions"), [(1, 8), (8, 2), (5, 16), (11, 128)])
def test_the_number_of_separate_clusters_is_found(name, clusters, dimensions):
    vectors, truth = blobs(clusters, dimensions)
    fitted = CLUSTERERS[name](200).fit(vectors)
    assert len(fitted.cluster_centers_) == len(set(zip(fitted.labels_, truth, strict=True))) == clusters


@pytest.mark.parametrize("name", FINDING)
def test_the_number_is_found_among_fewer_vectors_than_starting_clusters(name):
    assert len(CLUSTERERS[name]().fit(blobs(3, 2, size=70)[0]).cluster_centers_) == 3


def test_a_mixture_measures_the_weights_and_variances_of_its_clusters():
    fitted = CLUSTERERS["expanding-mixture"](50).fit(blobs(4, 8)[0])
    np.testing.assert_allclose(fitted.weights_, 0.25, rtol=1e-3)
    np.testing.assert_allclose(fitted.variances_, 1, rtol=0.15)


@pytest.mark.parametrize(("distance", "share"), [(0, 0.5), (1, 0.5622), (2, 0.7311)])
def test_two_equal_components_overlap_as_worked_out_on_paper(distance, share):
    shares = own_shares(np.ones(2), np.ones(2), np.full((2, 1), distance**2), np.array([[1], [0]]), 0.55)
    assert shares == pytest.approx([1, share], abs=1e-4)


@pytest.mark.parametrize("name", CLUSTERERS)
def test_labels_are_nearest_centres_and_a_memory_map_on_other_cores_gives_the_same(name, tmp_path, monkeypatch):
    fitted = CLUSTERERS[name](30, max_iter=4).fit(NOISE)
    distances = squared_distances(NOISE, fitted.cluster_centers_)
    np.testing.assert_allclose(distances[np.arange(len(NOISE)), fitted.labels_], distances.min(axis=1), rtol=1e-5)
    assert fitted.inertia_ == -fitted.score(NOISE) == pytest.approx(distances.min(axis=1).sum())
    np.save(tmp_path / "vectors.npy", NOISE)
    monkeypatch.setattr(batches, "usable_cores", lambda: 5)
    again = type(fitted)(**fitted.get_params()).fit(np.load(tmp_path / "vectors.npy", mmap_mode="r"))
    np.testing.assert_array_equal(again.cluster_centers_, fitted.cluster_centers_)


@pytest.mark.parametrize("name", CLUSTERERS)
def test_another_seed_gives_other_centres(name):
    first, second = (CLUSTERERS[name](30, max_iter=1, random_state=seed).fit(NOISE) for seed in (0, 1))
    assert not np.array_equal(first.cluster_centers_, second.cluster_centers_)


@pytest.mark.parametrize(("clusterer", "excess"), [(IQMeans(60), 1.15), (DRVQ(60), 1.5)])
def test_clustering_a_grid_comes_near_to_clustering_the_vectors(clusterer, excess):
    assert clusterer.fit(NOISE).inertia_ < excess * KMeans(60).fit(NOISE).inertia_


@pytest.mark.parametrize("dimensions", [1, 5, 6])
def test_distances_summed_up_the_tree_equal_brute_force_and_look_ups_come_close(dimensions):
    vectors = NOISE[:, :dimensions]
    fitted = DRVQ(40).fit(vectors)
    distances = squared_distances(vectors, fitted.cluster_centers_)
    np.testing.assert_allclose(fitted.distances(vectors), distances, rtol=1e-4, atol=1e-3)
    assert distances[np.arange(len(vectors)), fitted.quantise(vectors)].sum() < 1.3 * fitted.inertia_


@pytest.mark.parametrize("name", CLUSTERERS)
@pytest.mark.parametrize("vectors", [np.ones((1, 1)), np.ones((50, 4)), np.repeat(np.eye(3), 20, axis=0)])
def test_fewer_different_vectors_than_clusters_are_each_given_a_centre(name, vectors):
    fitted = CLUSTERERS[name](min(len(vectors), 20)).fit(vectors)
    assert np.isfinite(fitted.cluster_centers_).all()
    assert fitted.inertia_ < 1e-3
    assert fitted.finds_count or len(fitted.cluster_centers_) == fitted.n_clusters


@pytest.mark.parametrize("name", TOLD)
def test_more_clusters_than_vectors_are_refused(name):
    with pytest.raises(UsageError, match="too few vectors to fit 11 clusters"):
        CLUSTERERS[name](11).fit(NOISE[:10])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: KMeans().predict(NOISE), "call fit"),
        (lambda: KMeans(0).fit(NOISE), "n_clusters must be"),
        (lambda: KMeans(2).fit([[0, 1], [1, np.inf]]), "vector 1 holds"),
        (lambda: KMeans(2, init=NOISE[:3]).fit(NOISE), "init must have shape"),
        (lambda: KMeans(2, init="best").fit(NOISE), "init must be"),
        (lambda: KMeans().set_params(clusters=3), "no option clusters"),
        (lambda: KMeans().fit(NOISE).predict(NOISE[:, :2]), "2 dimensions"),
        (lambda: CLUSTERERS["expanding-mixture"](overlap=2).fit(NOISE), "overlap must be a number from"),
    ],
)
def test_a_mistake_gets_a_clear_error(mistake, message):
    with pytest.raises(UsageError, match=message):
        mistake()
