import numpy as np
import pytest
from hypothesis import given
from sketches import clique, graph_of, graphs, seeded

from vedute.views.simon import greedy_k_means, simon_order, track_graph

# Photos 0 and 1 share two points. Photo 2 sees the second of them, and one more that it shares with 1.
PAIRS = np.array([[0, 1], [1, 2]])
INLIERS = [np.array([[0, 5], [1, 6]]), np.array([[6, 0], [7, 1]])]


def test_tracks_join_photos_that_never_matched_directly():
    near = 2 / np.sqrt(6)
    expected = np.array([[0, near, 0.5], [near, 0, near], [0.5, near, 0]])
    assert track_graph(3, PAIRS, INLIERS).to_sparse().toarray() == pytest.approx(expected)


def test_the_order_starts_with_the_photo_that_sees_most_and_ends_with_the_unmatched():
    order = simon_order(4, PAIRS, INLIERS).tolist()
    assert (order[0], sorted(order[1:3]), order[3]) == (1, [0, 2], 3)


def test_a_subset_forms_its_own_tracks():
    assert simon_order(4, PAIRS, INLIERS, among=np.array([True, False, True, True])).tolist() == [0, 2, 3]


def test_without_matches_the_order_is_the_input():
    assert simon_order(3, np.empty((0, 2), int), []).tolist() == [0, 1, 2]


def test_a_scene_gets_a_view_only_if_it_repays_alpha():
    # Twenty photos gain 1 + 19 / 4 = 5.75, which only equals alpha.
    assert greedy_k_means(graph_of(41, clique(0, 20) + clique(20, 41))).tolist() == [20]


@seeded
@given(graphs())
def test_the_views_are_those_of_a_literal_greedy_search_of_the_objective(graph):
    similarity = graph.to_sparse().toarray() + np.eye(graph.size)

    def objective(views):
        likeness = np.triu(similarity[np.ix_(views, views)], 1).sum()
        return similarity[:, views].max(axis=1, initial=0).sum() - 1.25 * len(views) - 2 * likeness

    views = []
    while objective([*views, best := max(range(graph.size), key=lambda c: objective([*views, c]))]) > objective(views):
        views.append(best)
    assert greedy_k_means(graph, alpha=1.25, beta=2).tolist() == views
