import contextlib
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import vedute
from vedute.errors import DamagedCollection, MissingExtra, UsageError, VeduteError
from vedute.mining.predictors.neighbours import pairs_by_embedding
from vedute.mining.run import Run, threads
from vedute.simulation.render import take_shot
from vedute.simulation.scenery import invented_picture
from vedute.store.embeddings import load_embeddings
from vedute.store.folder import open_for_writing

SIZES = {"boats": 14, "masks": 10, "birds": 8}
NAMES = [f"{kind}/{number}.jpg" for kind, size in SIZES.items() for number in range(size)]


def vectors_of(names, dimensions=48):
    centres = dict(zip(SIZES, np.random.default_rng(0).normal(size=(len(SIZES), dimensions)), strict=True))
    noise = np.random.default_rng(1).normal(scale=0.3, size=(len(names), dimensions))
    return {name: centres[kind_of(name)] + shift for name, shift in zip(names, noise, strict=True)}


def kind_of(name):
    return name.partition("/")[0]


def found(search):
    return [result.photo for result in search.results]


VECTORS = vectors_of(NAMES)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Unrelated pictures, which only their embeddings sort into kinds. `plain.jpg` has none."""
    folder = tmp_path_factory.mktemp("photos")
    for seed, name in enumerate([*NAMES, "plain.jpg"]):
        (folder / name).parent.mkdir(exist_ok=True)
        invented_picture(seed, (160, 128)).save(folder / name)
    return folder


@pytest.fixture(scope="module")
def mined(photos, tmp_path_factory):
    return vedute.mine(photos, tmp_path_factory.mktemp("mined") / "c", embeddings=VECTORS)


@pytest.fixture
def copy(mined, tmp_path):
    return vedute.open(shutil.copytree(mined.path, tmp_path / "copy"))


class Log(vedute.Progress):
    def __init__(self, stop_at=None):
        self.titles, self.notes, self.stop_at = [], [], stop_at

    def note(self, message):
        self.notes.append(message)

    @contextlib.contextmanager
    def stage(self, title, total):
        if title == self.stop_at:
            raise KeyboardInterrupt
        self.titles.append(title)
        yield lambda steps: None


def test_each_kind_of_photo_is_one_theme_and_the_largest_comes_first(mined):
    assert [(theme.theme, theme.size) for theme in mined.themes()] == list(enumerate(SIZES.values(), 1))
    for theme, kind in zip(mined.themes(), SIZES, strict=True):
        assert {photo.photo for photo in mined.photos(theme=theme.theme)} == {n for n in NAMES if kind_of(n) == kind}
        assert {kind_of(name) for name in theme.views} == {kind}
        assert {kind_of(view.photo) for view in mined.views(theme=theme.theme)} == {kind}
    with pytest.raises(UsageError, match="from 1 to 3"):
        mined.views(theme=4)


def test_the_report_pictures_the_themes_of_its_subset(mined, tmp_path):
    def themes_part(page):
        return page.read_text(encoding="utf-8").partition('<ol class="themes">')[2]

    assert all(f'alt="{theme.views[0]}"' in themes_part(mined.path / "report.html") for theme in mined.themes())
    mined.export("report", tmp_path / "masks.html", theme=2)
    assert 'alt="masks/' in themes_part(tmp_path / "masks.html")
    assert "boats/" not in themes_part(tmp_path / "masks.html")


def test_a_themes_views_follow_pins_and_exclusions(copy):
    first, *_, last = copy.themes()[0].views
    copy.exclude(first)
    copy.pin(last)
    assert copy.themes()[0].views[0] == last
    assert first not in copy.themes()[0].views


def test_search_by_meaning_ranks_by_cosine_and_verifies_nothing(mined, photos):
    query = VECTORS["masks/3.jpg"]
    cosines = {name: v @ query / np.linalg.norm(v) / np.linalg.norm(query) for name, v in VECTORS.items()}
    expected = sorted(NAMES, key=cosines.get, reverse=True)
    searches = mined.search("masks/3.jpg", photos / "masks/3.jpg", 7 * query, query.tolist(), by="meaning", k=99)
    assert [found(search) for search in searches] == [expected] * 4
    for result in searches[0].results:
        assert result.score == pytest.approx(cosines[result.photo], abs=1e-5)
        assert (result.verified, result.inliers, result.region) == (False, 0, None)
    assert searches[0].draw().width


def test_an_unusable_query_says_why_and_leaves_the_others_their_results(mined):
    queries = "plain.jpg", np.ones(5), np.full(48, np.nan), invented_picture(99, (160, 128)), "birds/0.jpg"
    *refused, last = mined.search(*queries, by="meaning", k=1)
    for search, reason in zip(refused, ["no embedding", "5 dimensions", "NaN", "your own"], strict=True):
        assert reason in search.error
    assert found(last) == ["birds/0.jpg"]
    with pytest.raises(UsageError, match="no box"):
        mined.search("birds/0.jpg", by="meaning", box="0,0,9,9")


def test_embeddings_stay_until_they_are_turned_off(copy, mined):
    log = Log()
    vedute.mine([], copy.path, embeddings=VECTORS, progress=log)
    assert not {"Finding themes", "Pairing by meaning"} & set(log.titles)
    assert vedute.mine([], copy.path, preset="default").themes() == mined.themes()
    assert vedute.mine([], copy.path, deep=False).themes() == []
    assert not [*copy.path.glob("shards/meaning*"), *copy.path.glob("shards/embeddings*")]
    with pytest.raises(VeduteError, match="no embeddings"):
        copy.search("birds/0.jpg", by="meaning")
    with pytest.raises(UsageError, match="no themes"):
        copy.views(theme=1)


def test_later_embeddings_add_to_the_earlier_unless_their_length_differs(copy):
    log = Log()
    vedute.mine([], copy.path, embeddings={"plain.jpg": VECTORS["birds/0.jpg"], "typo.jpg": np.ones(48)}, progress=log)
    assert [theme.size for theme in copy.themes()] == [14, 10, 9]
    assert any('"typo.jpg"' in note for note in log.notes)
    vedute.mine([], copy.path, embeddings=vectors_of(NAMES[:2], dimensions=7))
    assert found(copy.search(NAMES[0], by="meaning")[0]) == NAMES[:2]


def test_an_original_takes_the_embedding_that_was_given_for_its_copy(photos, tmp_path):
    shutil.copytree(photos / "birds", tmp_path / "birds")
    shutil.copy(tmp_path / "birds/0.jpg", tmp_path / "birds/0 copy.jpg")
    collection = vedute.mine(tmp_path / "birds", tmp_path / "c", embeddings={"0 copy.jpg": [1, 0], "1.jpg": [0, 1]})
    assert found(collection.search([1, 0.1], by="meaning")[0]) == ["0.jpg", "1.jpg"]


def test_nearest_embeddings_are_verified_as_pairs_and_only_true_ones_become_edges(tmp_path):
    def predicts_nothing(run, fresh, originals):
        return np.empty((0, 2), np.int64)

    for name, (scene, seed) in {"a": (0, 1), "b": (0, 2), "c": (1, 3), "d": (2, 4)}.items():
        take_shot(invented_picture(scene, (480, 360)), seed, side=360).save(tmp_path / f"{name}.jpg")
    options = {"predictor": predicts_nothing, "candidates": 1}
    assert vedute.mine(tmp_path, tmp_path / "c", **options).edges() == []
    vectors = {"a": [1, 0], "b": [1, 0.1], "c": [0, 1], "d": [0.1, 1]}
    edges = vedute.mine([], tmp_path / "c", embeddings=vectors, **options).edges()
    assert [(edge.a, edge.b) for edge in edges] == [("a.jpg", "b.jpg")]


@pytest.mark.parametrize("stage", ["Finding themes", "Pairing by meaning"])
def test_an_interrupted_run_ends_in_the_same_themes(photos, mined, tmp_path, stage):
    with pytest.raises(KeyboardInterrupt):
        vedute.mine(photos, tmp_path / "c", embeddings=VECTORS, workers=1, progress=Log(stop_at=stage))
    assert vedute.mine([], tmp_path / "c", workers=3).themes() == mined.themes()


def test_a_forgotten_photo_leaves_no_vector_behind(copy):
    vector = VECTORS["birds/0.jpg"]
    trace = (vector / np.linalg.norm(vector)).astype(np.float32)[:4].tobytes()
    assert any(trace in path.read_bytes() for path in copy.path.glob("shards/*"))
    copy.forget("birds/0.jpg")
    assert not any(trace in path.read_bytes() for path in copy.path.glob("shards/*"))
    assert [theme.size for theme in copy.themes()] == [14, 10, 7]


def test_check_rebuilds_the_themes_and_asks_for_lost_embeddings(copy, mined):
    [shard] = copy.path.glob("shards/meaning*")
    shard.write_bytes(b"rot")
    with pytest.raises(DamagedCollection):
        copy.themes()
    assert copy.check().damaged == (shard.name,)
    assert copy.themes() == mined.themes()

    log = Log()
    next(copy.path.glob("shards/embeddings*")).unlink()
    copy.check(progress=log)
    assert any("your own embeddings" in note for note in log.notes)
    assert vedute.mine([], copy.path, embeddings=VECTORS).themes() == mined.themes()


def test_a_large_collection_is_searched_through_an_index_that_is_checked_and_swept(tmp_path, monkeypatch):
    monkeypatch.setattr("vedute.retrieval.embeddings.MAX_EXACT", 256)
    monkeypatch.setattr("vedute.mining.predictors.neighbours._QUERIES_A_TASK", 200)
    random = np.random.default_rng(0)
    (tmp_path / "photos").mkdir()
    vectors = {f"{number}.png": random.normal(size=160) for number in range(270)}
    for name in vectors:
        Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8)).save(tmp_path / "photos" / name)
    collection = vedute.mine(tmp_path / "photos", tmp_path / "c", embeddings=vectors, predictor="none")
    with threads(2) as pool, open_for_writing(collection.path) as store:
        run, table = Run(store, store.settings, *pool, vedute.Progress()), load_embeddings(store)
        pairs = table.rows_of(pairs_by_embedding(run, table.contents.tolist(), 1))
    nearest = np.argsort(table.vectors @ table.vectors.T)[:, -2]
    assert len(pairs) == 2 * 270 and np.count_nonzero(nearest[pairs[:, 0]] == pairs[:, 1]) > 250
    [index] = collection.path.glob("shards/*.index")
    with pytest.raises(VeduteError, match="never overwritten"):
        collection.export("csv", index)
    index.write_bytes(index.read_bytes()[:-9])
    with pytest.raises(DamagedCollection):
        collection.search("0.png", by="meaning")
    assert collection.check().damaged == (index.name,)
    assert [found(s) for s in collection.search(list(vectors), by="meaning", k=1)] == [[name] for name in vectors]
    collection.close()
    vedute.mine([], collection.path, deep=False)
    assert not index.exists()


@pytest.mark.parametrize(
    ("embeddings", "reason"),
    [
        ({}, "at least one"),
        (np.ones((3, 4)), "mapping"),
        ({"plain.jpg": [1, np.nan]}, "NaN"),
        ({"plain.jpg": [0, 0]}, "all zeros"),
        ({"plain.jpg": ["a", "b"]}, "numbers"),
        ({"plain.jpg": np.ones((2, 2))}, "shape"),
        ({"plain.jpg": np.ones(10_000)}, "8,192"),
        ({"plain.jpg": [1, 2], "birds/0.jpg": [1, 2, 3]}, "3 dimensions"),
        ({"names": ["a", "b"], "vectors": np.ones((3, 4))}, r"\(2,\) and \(3, 4\)"),
        ({"names": ["a", "a"], "vectors": np.eye(2)}, "two different"),
        ({"elsewhere.jpg": [1, 2]}, "no embedding names a photo"),
    ],
)
def test_bad_embeddings_are_refused_before_any_work(photos, tmp_path, embeddings, reason):
    with pytest.raises(UsageError, match=reason):
        vedute.mine(photos, tmp_path / "c", embeddings=embeddings)
    assert not (tmp_path / "c").exists()


def test_a_file_of_pickles_or_of_something_else_is_refused(photos, tmp_path):
    np.savez(tmp_path / "pickled.npz", names=np.array(["plain.jpg"], object), vectors=np.ones((1, 4)))
    np.save(tmp_path / "bare.npy", np.ones((1, 4)))
    for name, reason in {"pickled.npz": "pickled", "bare.npy": "numpy.savez", "absent.npz": "cannot read"}.items():
        with pytest.raises(VeduteError, match=reason):
            vedute.mine(photos, tmp_path / "c", embeddings=tmp_path / name)


def test_without_pytorch_a_model_is_refused_and_nothing_is_lost(copy, mined, photos, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    for collection in (tmp_path / "new", copy.path):
        with pytest.raises(MissingExtra, match="deep"):
            vedute.mine(photos, collection, deep="some/model")
    assert not (tmp_path / "new").exists()
    assert copy.themes() == mined.themes()
    with pytest.raises(UsageError, match="one of the two"):
        vedute.mine(photos, copy.path, deep=True, embeddings=VECTORS)


def test_the_commands_take_a_file_and_show_themes(copy, command, command_here, tmp_path):
    vectors = np.array([VECTORS["birds/0.jpg"]], np.float16)
    np.savez(tmp_path / "more.npz", names=np.array([b"PLAIN.JPG"]), vectors=vectors)
    assert "3 themes" in command_here("mine", "-o", copy.path, "--embeddings", tmp_path / "more.npz").stdout
    assert [theme["size"] for theme in command.json("themes", copy.path)] == [14, 10, 9]
    assert "plain.jpg" in [photo["photo"] for photo in command_here.json("photos", copy.path, "--theme", 3)]


def test_listing_themes_imports_nothing_heavy(mined):
    script = "import sys, vedute; assert vedute.open(sys.argv[1]).themes(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, mined.path], text=True).split()
    assert not {"numba", "scipy", "cv2", "torch"} & set(modules)


@pytest.mark.parametrize("offset", [0, 30], ids=["spread out", "close together"])
def test_photos_that_are_given_again_tell_another_model_from_noise(copy, offset):
    def after(vectors):
        vedute.mine(
            [], copy.path, embeddings={name: v + offset for name, v in vectors.items()}, progress=(log := Log())
        )
        return len(found(copy.search(NAMES[0], by="meaning", k=99)[0])), " ".join(log.notes)

    after(VECTORS)
    assert after({name: VECTORS[name] + 0.02 for name in NAMES[:5]}) == (32, "")
    count, said = after({"plain.jpg": VECTORS[NAMES[0]]})
    assert count == 33 and "on trust" in said
    count, said = after({NAMES[9]: VECTORS[NAMES[-1]]})
    assert count == 33 and "corrections" in said
    count, said = after({name: VECTORS[name][::-1] for name in NAMES[:5]})
    assert count == 5 and "another model" in said
