"""With a tiny model that knows colours. `red-1.jpg` is shot 1 of a scene seen through red glass."""

import contextlib
import json
import shutil
from functools import cache

import numpy as np
import pytest
from albums import Log, again, all_bytes, shot
from PIL import Image
from tiny_siglip import LENGTH, tinted
from typer.testing import CliRunner

import vedute
from vedute.cli import app
from vedute.features.text_model import TextModel
from vedute.features.weights import ModelUnavailable
from vedute.queries.records import as_json
from vedute.store.channels import ChannelReader
from vedute.store.text_table import TEXT

STAGE = "Preparing search by words"
RED, GREEN = ({f"{colour}-{number}.jpg" for number in range(4)} for colour in ("red", "green"))


@pytest.fixture(scope="module")
def mined(tmp_path_factory, text_model):
    (photos := tmp_path_factory.mktemp("words") / "photos").mkdir()
    vectors = {}
    for scene, colour in enumerate(["red", "green", "grey"]):
        for number in range(4):
            picture, name = shot(scene, number), f"{colour}-{number}.jpg"
            (picture.convert("L") if colour == "grey" else tinted(picture, colour)).save(photos / name, quality=90)
            vectors[name] = np.eye(32)[scene] + 0.1 * np.eye(32)[3 + len(vectors)]
    shutil.copy(photos / "red-0.jpg", photos / "red-0 again.jpg")
    return vedute.mine(photos, photos.with_name("c"), text_search=True, embeddings=vectors, workers=1)


@pytest.fixture
def copy(mined, tmp_path):
    return vedute.open(shutil.copytree(mined.path, tmp_path / "c"))


@pytest.fixture
def without_the_model(monkeypatch):
    def unavailable(_):
        raise ModelUnavailable("cannot download the model")

    @contextlib.contextmanager
    def offline():
        with monkeypatch.context() as patch:
            patch.setattr("vedute.features.text_model._loaded", unavailable)
            yield

    return offline


def found(collection, text, **options):
    [search] = collection.search(text=text, **options)
    return {result.photo for result in search.results}


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def client_of(collection):
    testclient = pytest.importorskip("fastapi.testclient", reason="HTTP needs the web extra")
    from vedute.web.app import create_app
    from vedute.web.site import Site

    return testclient.TestClient(create_app(Site(collection)), base_url="http://localhost")


def test_words_find_what_fits_them_whether_that_is_all_some_or_none(mined):
    assert found(mined, "RED") == RED and found(mined, "green") == GREEN
    assert len(found(mined, "anything")) == 12
    assert found(mined, "blue") == set() and mined.views(about="blue") == []


def test_the_best_come_first_and_nothing_is_called_verified(mined):
    [search], [two] = mined.search(text="red"), mined.search(text="red", k=2)
    scores = [result.score for result in search.results]
    assert scores == sorted(scores, reverse=True) and two.results == search.results[:2]
    assert search.query == "red" and not any(result.verified for result in search.results)


def test_views_about_some_words_are_of_those_photos_alone(mined):
    assert {name for view in mined.views(about="red") for name in view.members} == RED
    assert {photo.photo for photo in mined.photos(about="red")} == RED | {"red-0 again.jpg"}
    assert [photo.photo for photo in mined.photos(about="red", only=["red-1.jpg", "green-1.jpg"])] == ["red-1.jpg"]


def test_the_command_and_http_answer_as_python_does(mined):
    answer, client = as_json(mined.search(text="red", k=3)), client_of(mined)
    assert json.loads(run("search", mined.path, "--text", "red", "-k", 3, "--json").stdout) == answer
    assert client.get("/api/search", params={"text": "red", "k": 3}).json() == answer
    assert run("search", mined.path, "--text", "blue").stdout == 'No photo fits "blue".\n'
    for wrong in {}, {"text": "red", "photo": "red-0.jpg"}, {"text": "red", "box": "0,0,9,9"}, {"text": "?!"}:
        assert client.get("/api/search", params=wrong).status_code == 400


def test_pages_have_the_box_and_show_words_as_text(mined):
    client, words = client_of(mined), 'red "><b>'
    for page in "/", "/scenes", "/photos", "/map", "/graph", "/search", "/selection", "/nowhere":
        assert 'id="words"' in client.get(page).text
    for page, name in ("/", "about"), ("/photos", "about"), ("/search", "text"):
        html = client.get(page, params={name: words}).text
        assert "red-" in html and "green-" not in html and '"><b>' not in html.replace('class="caption"><b>', "")
    assert '<input type="hidden" name="scene" value="1">' in client.get("/photos?scene=1&about=red").text


@pytest.mark.parametrize("wrong", ["", " ?! ", "red " * LENGTH, "x" * 10**6, ["red", "green"], 5])
def test_what_is_not_a_few_words_is_refused(mined, wrong):
    with pytest.raises(vedute.UsageError, match="words"):
        mined.search(text=wrong)
    with pytest.raises(vedute.UsageError, match="words"):
        mined.views(about=wrong)


def test_bytes_that_are_not_text_are_passed_over(mined):
    assert found(mined, "red \udcff") == RED


def test_words_in_place_of_a_photo_get_advice_and_a_missing_file_gets_none(mined, mined_crowd):
    words, file = mined.search("St. Mark's at night", "missing.jpg")
    assert "--text " in words.error and "--text-search" not in words.error and "--text" not in file.error
    unquoted = run("search", mined_crowd.collection.path, "boats", "at", "night")
    assert "--text " in str(unquoted.exception) and "--text-search" in str(unquoted.exception)
    with pytest.raises(vedute.VeduteError, match="--text-search"):
        mined_crowd.collection.views(about="boats")


def test_scenes_and_themes_get_a_plain_name_only_where_one_suits_them(mined, without_the_model):
    names = {"red": "Fire", "green": "Grass", "grey": None}
    with without_the_model():
        assert {scene.view.partition("-")[0]: scene.name for scene in mined.scenes()} == names
        assert {theme.views[0].partition("-")[0]: theme.name for theme in mined.themes()} == names
        assert "Fire" in client_of(mined).get("/scenes").text and "Fire" in run("themes", mined.path).stdout
        assert "Fire" in (mined.path / "report.html").read_text(encoding="utf-8")


def test_a_scenes_own_tag_is_a_better_name(copy, tmp_path):
    (tmp_path / "tags.csv").write_text("file,tags\n" + "".join(f"{name},bonfire night\n" for name in RED))
    again(copy, metadata=tmp_path / "tags.csv")
    assert {scene.name for scene in copy.scenes()} == {"bonfire night", "Grass", None}


def test_an_update_shows_the_model_only_new_photos_and_a_preset_keeps_its_work(copy, tmp_path):
    tinted(shot(5), "blue").save(tmp_path / "blue.jpg")
    log = again(copy, tmp_path / "blue.jpg", preset="default")
    assert log.steps[STAGE] == 1 and any("under a minute to prepare for 1 photo" in note for note in log.notes)
    assert found(copy, "blue") == {"blue.jpg"} and found(copy, "red") == RED


def test_a_stopped_run_says_so_and_is_resumed(copy):
    class Stopping(Log):
        @contextlib.contextmanager
        def stage(self, title, total):
            def advance(steps):
                if title == STAGE:
                    self.done = steps
                    raise KeyboardInterrupt

            yield advance

    again(copy, text_search=False)
    assert not any(copy.path.glob(f"shards/{TEXT}-*")) and not any(copy.path.glob("shards/text-*"))
    with pytest.raises(KeyboardInterrupt):
        vedute.mine([], copy.path, text_search=True, workers=1, progress=(stopped := Stopping()))
    with pytest.raises(vedute.VeduteError, match="not ready"):
        copy.search(text="red")
    assert 0 < again(copy).steps[STAGE] == 12 - stopped.done
    assert found(copy, "red") == RED


def test_forgetting_erases_the_vector_and_needs_no_model(copy, without_the_model):
    with copy.snapshot() as snapshot:
        content = snapshot.content_of(snapshot.number_of("red-1.jpg"))
        code = ChannelReader.of(snapshot.store, TEXT).field(content, "cosines").tobytes()
    assert code in all_bytes(copy)
    with without_the_model():
        copy.forget("red-1.jpg")
    assert code not in all_bytes(copy) and found(copy, "red") == RED - {"red-1.jpg"}


def test_a_compressed_collection_keeps_its_words_and_needs_no_model(mined, tmp_path, without_the_model):
    with without_the_model():
        mined.compress(tmp_path / "small", support=1)
    assert len(found(vedute.open(tmp_path / "small"), "red") & RED) == 1


@pytest.mark.parametrize("kind", [TEXT, "text"])
def test_a_damaged_shard_is_rebuilt(copy, mined, kind):
    shard = next(copy.path.glob(f"shards/{kind}-*"))
    shard.write_bytes(b"spoilt")
    assert copy.check().damaged == (shard.name,)
    assert as_json(copy.search(text="anything")) == as_json(mined.search(text="anything"))


def test_without_the_model_nothing_is_begun(mined_crowd, crowd_copy, tmp_path, without_the_model):
    for collection in tmp_path / "new", crowd_copy.path:
        with without_the_model(), pytest.raises(ModelUnavailable):
            vedute.mine(mined_crowd.photos, collection, text_search=True)
    assert not (tmp_path / "new").exists() and not crowd_copy.settings.text_search


@pytest.mark.deep
def test_the_real_model_finds_a_cat_and_no_elephant(tmp_path, monkeypatch):
    data = pytest.importorskip("skimage.data")
    monkeypatch.setattr("vedute.features.text_model._loaded", cache(TextModel))
    (tmp_path / "photos").mkdir()
    for name in "astronaut", "chelsea", "coffee", "rocket":
        Image.fromarray(getattr(data, name)()).save(tmp_path / "photos" / f"{name}.jpg")
    collection = vedute.mine(tmp_path / "photos", tmp_path / "c", text_search=True)
    assert found(collection, "a cat") == {"chelsea.jpg"} and found(collection, "a cup of coffee") == {"coffee.jpg"}
    assert found(collection, "an elephant") == set()


def test_a_report_names_the_words_that_chose_its_photos(mined, tmp_path):
    mined.export("report", tmp_path / "red.html", about="red")
    assert "that fit “red”" in (tmp_path / "red.html").read_text(encoding="utf-8")
