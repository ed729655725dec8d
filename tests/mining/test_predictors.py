import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageEnhance

import vedute
from vedute.features.gist import colour_gist
from vedute.mining.predictors import asmk
from vedute.mining.run import Run, threads
from vedute.mining.stages.index import update_index
from vedute.simulation.render import take_shot
from vedute.simulation.scenery import invented_picture
from vedute.store.folder import open_for_writing
from vedute.store.index import StoredIndex


def shoot(folder, scene, shots):
    folder.mkdir(exist_ok=True)
    for shot in shots:
        take_shot(invented_picture(100 + scene, (320, 240)), shot, side=320).save(folder / f"{scene}-{shot}.jpg")


def joined_scenes(collection):
    return {(edge.a[0], edge.b[0]) for edge in collection.edges()}


def shard_kinds(collection):
    return {path.name.rpartition("-")[0] for path in (collection.path / "shards").iterdir()}


@pytest.fixture
def photos(tmp_path):
    for scene in range(3):
        shoot(tmp_path / "photos", scene, range(3 * scene, 3 * scene + 3))
    return tmp_path / "photos"


def test_the_preset_joins_the_shots_of_each_scene_whatever_the_workers(photos, tmp_path):
    one, two = (vedute.mine(photos, tmp_path / f"{n}.vedute", preset="yang2011", workers=n) for n in (1, 2))
    assert joined_scenes(one) == {("0", "0"), ("1", "1"), ("2", "2")}
    assert one.edges() == two.edges()
    assert one.views() == one.views(method="canonical")


@pytest.mark.parametrize("predictor", ["kdtree", "vocabulary-tree"])
def test_a_photo_that_is_added_later_finds_its_scene(photos, tmp_path, predictor):
    options = {"predictor": predictor, "rounds": 0, "candidates": 2, "memory_limit": 2000}
    vedute.mine(photos, tmp_path / "c.vedute", **options)
    shoot(photos, 1, [20])
    Image.new("RGB", (3, 2)).save(photos / "speck.png")
    collection = vedute.mine(photos, tmp_path / "c.vedute")
    assert joined_scenes(collection) == {("0", "0"), ("1", "1"), ("2", "2")}
    assert any("1-20.jpg" in (edge.a, edge.b) for edge in collection.edges())
    assert not shard_kinds(collection) & {"kd-tree", "kd-points", "vocabulary-tree", "bags"}


@pytest.mark.parametrize("predictor", ["kdtree", "vocabulary-tree"])
def test_a_photo_without_features_is_mined_alone(tmp_path, predictor):
    Image.new("RGB", (64, 64), "grey").save(tmp_path / "blank.png")
    overview = vedute.mine(tmp_path / "blank.png", tmp_path / "c.vedute", predictor=predictor).overview()
    assert (overview.photos, overview.edges) == (1, 0)


def test_pca_sift_is_measured_again_when_the_features_change(photos, tmp_path):
    def channels(**options):
        kinds = shard_kinds(vedute.mine(photos, tmp_path / "c.vedute", predictor="kdtree", **options))
        return [kind for kind in kinds if kind.startswith("pca-sift")]

    [before], [after] = channels(max_features=200), channels(max_features=300)
    assert before != after


def test_switching_to_the_kdtree_while_the_originals_are_offline_loses_nothing(photos, tmp_path):
    before = vedute.mine(photos, tmp_path / "c.vedute").edges()
    shutil.rmtree(photos)
    with pytest.raises(vedute.VeduteError, match="out of reach"):
        vedute.mine([], tmp_path / "c.vedute", predictor="kdtree")
    assert vedute.mine([], tmp_path / "c.vedute", predictor="asmk").edges() == before


def test_the_gist_survives_resizing_and_dimming_but_not_a_quarter_turn():
    picture = invented_picture(1)
    same = ImageEnhance.Brightness(picture.resize((200, 150))).enhance(0.7)
    gist, *others = map(colour_gist, (picture, same, picture.rotate(90, expand=True), invented_picture(2)))
    near, turned, unlike = np.abs(others - gist).sum(axis=1)
    assert 3 * near < min(turned, unlike)
    assert np.allclose([gist[:320].sum(), gist[320:].sum()], 1)
    assert np.isfinite(colour_gist(Image.new("RGB", (1, 1)))).all()


def test_a_large_collection_gets_the_same_pairs_from_segments_and_waves(crowd_copy, monkeypatch):
    class Stopping(vedute.Progress):
        def stage(self, title, total):
            if title == "Assigning words" and len(StoredIndex.of(store).segments) == 2:
                raise KeyboardInterrupt
            return super().stage(title, total)

    with threads(2) as pool, open_for_writing(crowd_copy.path) as store:
        run = Run(store, store.settings, *pool, vedute.Progress())
        contents = sorted(store.catalogue.column("SELECT content FROM contents WHERE is_searched"))
        kept = contents[5:]  # as if the others had been deleted since
        usual = sorted(asmk.by_asmk(run, kept[3:], kept).tolist())

        monkeypatch.setattr("vedute.mining.stages.index.SEGMENT_PHOTOS", 20)
        for name, limit in {"MAX_UNJOINED_PHOTOS": 0, "MAX_UNJOINED_QUERIES": 0, "MIN_WAVE": 30}.items():
            monkeypatch.setattr(asmk, name, limit)
        replace(StoredIndex.of(store), segments=[], weights=None).record(store)
        with pytest.raises(KeyboardInterrupt):
            update_index(replace(run, progress=Stopping()), contents)
        finished = StoredIndex.of(store).segments
        update_index(run, contents)
        assert set(finished) < set(StoredIndex.of(store).segments)
        assert sorted(asmk.by_asmk(run, kept[3:], kept).tolist()) == usual

    assert {a for a, _ in usual} == set(kept[3:]) and all(b in kept and a != b for a, b in usual)
    assert shard_kinds(crowd_copy).isdisjoint({"signatures", "queries", "hits"})
