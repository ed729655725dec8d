import shutil
from dataclasses import replace

import numpy as np
import pytest

import vedute
from vedute.evaluation.compression import evaluate_compression
from vedute.mining.compress import compress
from vedute.places.geodesy import points_of
from vedute.simulation.scenery import invented_picture
from vedute.views.compression import Compression, kept_views
from vedute.views.graph import MatchGraph
from vedute.views.ranking_inputs import gather_inputs


def kept(pinned=(), **options):
    """Stars around 0 (with 1 to 4) and 5 (with 6 and 7), the pair 8 and 9, and 10 alone."""
    graph = MatchGraph.from_edges(11, [0, 0, 0, 0, 5, 5, 8], [1, 2, 3, 4, 6, 7, 9], [0.2] * 7)
    return kept_of(gather_inputs(graph), pinned=pinned, **options)


def kept_of(inputs, lat=np.nan, pinned=(), **options):
    among, pinned = np.ones(inputs.graph.size, bool), np.array(pinned, int)
    points = points_of(lat * among, 12.0 * among)
    return kept_views(inputs, Compression(**options), among=among, pinned=pinned, points=points).tolist()


@pytest.mark.parametrize("method", ["expected", "canonical", "coverage"])
def test_repeats_go_and_then_views_that_stand_for_too_few(method):
    assert kept(method=method) == [0, 5]
    assert kept(method=method, support=0) == [0, 5, 8, 10]
    assert kept(method=method, support=5) == []
    assert kept(method=method, keep=0.3) == [0, 5, 8]
    assert kept(method=method, pinned=[10]) == [10, 0, 5]


@pytest.mark.parametrize(("lat", "is_kept"), [(45.0001, True), (45.02, False), (np.nan, False)])
def test_the_best_matched_photo_is_the_view_unless_its_geotag_is_wrong_or_missing(lat, is_kept):
    a, b = np.triu_indices(12, 1)
    inputs = gather_inputs(MatchGraph.from_edges(12, a, b, np.where(a == 0, 0.2, 0.05)))
    [view] = kept_of(inputs, lat=np.r_[lat, 45 + np.arange(11) * 1e-4])
    assert (view == 0) == is_kept


def test_of_photos_that_match_nothing_the_one_that_looks_like_those_that_do_is_kept():
    inputs = gather_inputs(MatchGraph.from_edges(6, [0, 0], [1, 2], [0.2, 0.2]))
    front, food = [127, 0], [0, 127]
    codes = np.array([front, front, front, food, food, front], np.int8)
    assert kept_of(replace(inputs, codes=codes), keep=0.34) == [0, 5]


def test_a_compressed_collection_is_made_without_the_originals_and_stands_alone(mined_crowd, tmp_path):
    photos, metadata = shutil.copytree(mined_crowd.photos, tmp_path / "photos"), tmp_path / "metadata.csv"
    for path in sorted(photos.iterdir())[40:]:
        path.unlink()
    whole = vedute.mine(photos, tmp_path / "whole.vedute", metadata=shutil.copy(mined_crowd.metadata, metadata))
    known, order = {photo.photo: photo for photo in whole.photos()}, whole.views(40, method="canonical")
    photos.rename(tmp_path / "away")
    metadata.unlink()
    made = compress(whole, tmp_path / "small.vedute", method="canonical")
    whole.close()
    shutil.rmtree(whole.path)

    small = vedute.open(made.path)
    names = [view.photo for view in small.views()]
    assert 2 < made.views == len(names) == len(small.photos()) <= 6
    assert names == [view.photo for view in order if view.photo in names]
    assert all((p.lat, p.tags) == (known[p.photo].lat, known[p.photo].tags) for p in small.photos())
    assert small.check().damaged == ()
    (tmp_path / "away").rename(photos)
    assert len(vedute.mine([], made.path).photos()) == made.views


def test_scanning_tries_the_likeliest_view_first_and_stops_at_a_match(mined_crowd, command, tmp_path):
    small, scene = tmp_path / "small.vedute", mined_crowd.truth.scene_of
    assert compress(mined_crowd.collection, small, located=True).without_position == 0
    views = [view.photo for view in vedute.open(small).views()]
    query = next(view for view in mined_crowd.collection.views() if scene[view.photo] == scene[views[2]]).members[1]
    invented_picture(12345).save(tmp_path / "elsewhere.jpg")
    found, unknown, unreadable = command.json(
        "scan", small, mined_crowd.photos / query, tmp_path / "elsewhere.jpg", tmp_path / "missing.jpg"
    )
    assert (found["photo"], found["tried"]) == (views[2], 1)
    assert found["lat"] == next(photo.lat for photo in mined_crowd.collection.photos() if photo.photo == views[2])
    assert unknown["lat"] is None and unknown["tried"] >= len(views)
    assert "missing.jpg" in unreadable["error"]


@pytest.mark.parametrize(("effort", "expected"), [("off", (None, 2)), ("auto", ("41.jpg", 3))])
def test_scanning_looks_again_when_nothing_matches_and_counts_that_as_a_try(tmp_path, effort, expected):
    for seed in 40, 41:
        invented_picture(seed).save(tmp_path / f"{seed}.jpg", quality=95)
    (table := tmp_path / "positions.csv").write_text("photo,lat,lon\n40.jpg,45.4,12.3\n41.jpg,45.5,12.3\n")
    collection = vedute.mine(tmp_path, tmp_path / "c.vedute", metadata=table, second_look=effort)
    found, unknown = collection.scan([invented_picture(seed).resize((224, 480)) for seed in (41, 42)])
    assert (found.photo, found.tried) == expected
    assert unknown.photo is None


def test_scanning_gives_up_after_the_likeliest_views(mined_crowd, monkeypatch):
    monkeypatch.setattr("vedute.queries.places.scan.MAX_VIEWS", 5)
    unknown, found = mined_crowd.collection.scan(invented_picture(12345), mined_crowd.collection.views(1)[0].path)
    assert unknown.photo is None and 5 <= unknown.tried <= 11
    assert found.tried == 1


def test_compressing_never_writes_into_a_collection_and_leaves_nothing_when_refused(mined_crowd, tmp_path):
    collection = mined_crowd.collection
    for path, options, message in [
        (collection.path, {}, "already a collection"),
        (collection.path / "small", {}, "inside the collection"),
        (tmp_path / "small", {"support": 1000}, "no view would be left"),
        (tmp_path / "small", {"keep": 10}, "keep must be"),
    ]:
        with pytest.raises(vedute.VeduteError, match=message):
            compress(collection, path, **options)
    assert not list(tmp_path.iterdir())


def test_views_locate_nearly_as_many_queries_with_far_fewer_matches(mined_crowd, monkeypatch):
    scores = evaluate_compression(mined_crowd.collection, [Compression()], queries=20)
    everything, views, by_scan, dissertation = scores.scans
    assert scores.queries == 20
    assert scores.photos + 20 <= sum(photo.lat is not None for photo in mined_crowd.collection.photos())
    assert 8 < everything.located <= by_scan.located < 20  # no query finds itself
    for small in views, dissertation:
        assert small.compression > 0.85
        for lost, whole in (small.lost, everything), (small.lost_to_scan, by_scan):
            kept_share = (small.located - small.misplaced) / (whole.located - whole.misplaced)
            assert lost == pytest.approx(1 - kept_share, abs=1e-4) and lost < 0.4
        assert small.matches_tried < everything.matches_tried / 3
        assert small.error_m[1] < 100
        assert small.missed >= max(small.lost, 0)
    assert scores.trade_offs[0].lost[-1] == scores.trade_offs[0].compression[-1] == 0

    # Looking the answers up changes nothing. Where no error is forgiven, no query counts as placed.
    monkeypatch.setattr("vedute.evaluation.compression.MISPLACED_METRES", -1)
    collection = mined_crowd.collection
    looked_up, none, *_ = evaluate_compression(
        collection, [Compression(support=99)], queries=20, against=collection
    ).scans
    assert looked_up.located == looked_up.misplaced == everything.located
    assert (none.photos, none.located, none.lost) == (0, 0, None)


def test_a_collection_without_positions_says_what_is_missing(tmp_path, command):
    invented_picture(1, (64, 48)).save(tmp_path / "one.jpg")
    collection = vedute.mine(tmp_path / "one.jpg", tmp_path / "c.vedute")
    with pytest.raises(vedute.VeduteError, match="no photo of the collection has a position"):
        evaluate_compression(collection)
    assert "no photo has either" in command("outliers", collection.path, status=1).stderr
