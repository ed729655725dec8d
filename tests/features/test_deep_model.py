import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

import vedute
from vedute.errors import VeduteError
from vedute.features.deep import Embedder, load_model
from vedute.features.local import EXTRACTORS
from vedute.simulation.render import take_shot
from vedute.simulation.scenery import invented_picture
from vedute.store.folder import open_for_writing

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.deep

MODEL = "facebook/dinov2-small"


def shot(scene, number):
    return take_shot(invented_picture(scene, (480, 360)), 100 * scene + number, side=360)


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for scene in range(3):
        for number in range(2):
            shot(scene, number).save(tmp_path / f"photos/s{scene}-{number}.jpg")
    return tmp_path / "photos"


@pytest.fixture
def tiny_model(tmp_path):
    torch.manual_seed(0)
    config = transformers.Dinov2Config(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, image_size=56)
    transformers.Dinov2Model(config).save_pretrained(tmp_path / "model")
    preparation = {"image_processor_type": "BitImageProcessor", "crop_size": {"height": 56, "width": 56}}
    (tmp_path / "model/preprocessor_config.json").write_text(json.dumps(preparation))
    return tmp_path / "model"


def scores(collection):
    return collection.search("s0-0.jpg", by="meaning")[0].results


def test_the_real_model_finds_a_scene_from_a_new_shot_and_is_remembered(photos, tmp_path):
    collection = vedute.mine(photos, tmp_path / "c", deep=MODEL)
    assert vedute.mine([], collection.path, deep=True).settings.deep == MODEL
    for scene, search in enumerate(collection.search([shot(scene, 5) for scene in range(3)], by="meaning", k=1)):
        assert search.results[0].photo.startswith(f"s{scene}")
        assert not search.results[0].verified

    shot(3, 0).save(photos / "later.jpg")
    [search] = vedute.mine([], collection.path).search(photos / "later.jpg", by="meaning", k=1)
    assert (search.results[0].photo, search.results[0].score) == ("later.jpg", pytest.approx(1, abs=1e-5))


def test_a_vector_does_not_depend_on_the_other_photos_of_its_batch():
    pictures = [shot(0, 0), Image.new("L", (320, 1)), Image.new("RGB", (3, 3)), shot(1, 0)]
    together = load_model(MODEL)(pictures)
    assert np.array_equal(together, np.vstack([load_model(MODEL)([picture]) for picture in pictures]))
    assert np.linalg.norm(together, axis=1) == pytest.approx(np.ones(4))


@pytest.mark.skipif(not torch.accelerator.is_available(), reason="there is no GPU")
def test_a_gpu_is_used_and_agrees_with_the_cpu():
    pictures, model = [shot(scene, 0) for scene in range(3)], load_model(MODEL)
    assert model.device.type != "cpu"
    assert np.vecdot(model(pictures), Embedder(MODEL, device="cpu")(pictures)).min() > 0.995


def test_a_model_in_a_folder_needs_no_originals_and_gives_the_same_on_any_workers(photos, tiny_model, tmp_path):
    at_once = vedute.mine(photos, tmp_path / "a", deep=tiny_model, workers=1)
    later = vedute.mine(photos, tmp_path / "b")
    for photo in photos.iterdir():  # the same size and time, so that only reading them would tell
        stat = photo.stat()
        photo.write_bytes(bytes(stat.st_size))
        os.utime(photo, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    vedute.mine([], later.path, deep=tiny_model, workers=3)
    assert len(scores(later)) == 6
    assert scores(later) == scores(at_once)

    assert vedute.mine([], later.path, deep=True).settings.deep == str(tiny_model.resolve())

    next(later.path.glob("shards/embeddings*")).unlink()
    assert later.check().damaged
    assert scores(later) == scores(at_once)


def test_a_folder_that_is_no_safe_and_whole_model_is_refused_before_any_work(photos, tiny_model, tmp_path):
    def refused(name, reason, config=None, spoil=lambda weights: None):
        folder = shutil.copytree(tiny_model, tmp_path / name)
        spoil(folder / "model.safetensors")
        changed = json.loads((folder / "config.json").read_text()) | (config or {})
        (folder / "config.json").write_text(json.dumps(changed))
        (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
        with pytest.raises(VeduteError, match=reason):
            vedute.mine(photos, tmp_path / "c", deep=folder)
        assert not (tmp_path / "c").exists()

    refused("pickled", "pickled weights", spoil=lambda weights: weights.rename(weights.with_name("pytorch_model.bin")))
    refused("cut", "cannot describe", spoil=lambda weights: weights.write_bytes(weights.read_bytes()[:999]))
    refused("deeper", "weights lack", {"num_hidden_layers": 2})
    refused("coded", "custom code", {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}})
    assert not (tmp_path / "ran").exists()
    with pytest.raises(VeduteError, match="is not a folder"):
        vedute.mine(photos, tmp_path / "c", deep="./absent")


def test_a_model_that_cannot_be_downloaded_says_how_to_supply_it(photos, command, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    model = "--deep-model", "facebook/dinov2-small"
    message = command("mine", photos, "-o", tmp_path / "c", *model, status=1, env=offline).stderr
    assert "cannot download" in message
    assert "--deep-model" in message
    assert not (tmp_path / "c").exists()


@pytest.mark.parametrize("has_digest", [True, False])
def test_a_model_whose_weights_have_changed_embeds_every_photo_again(photos, tiny_model, tmp_path, has_digest):
    collection = vedute.mine(photos, tmp_path / "c", deep=tiny_model)
    before = scores(collection)
    transformers.Dinov2Model(transformers.Dinov2Config.from_pretrained(tiny_model)).save_pretrained(tiny_model)
    assert "has changed" in collection.search(shot(0, 5), by="meaning")[0].error
    if not has_digest:
        with open_for_writing(collection.path) as store, store.catalogue.writing(outdates=False):
            store.state.model = None
    assert before != scores(vedute.mine([], collection.path))
    assert scores(collection) == scores(vedute.mine(photos, tmp_path / "new", deep=tiny_model))


def test_a_network_that_is_passed_as_a_method_is_known_by_its_weights():
    def name(seed):
        torch.manual_seed(seed)
        network = torch.nn.Sequential(torch.nn.Conv2d(1, 4, 3), torch.nn.ReLU()).eval()
        before = EXTRACTORS.name_of(method := lambda grey, max_features: network(grey))
        method(torch.ones(1, 1, 8, 8), 9)
        assert EXTRACTORS.name_of(method) == before
        return before

    assert name(0) == name(0) != name(1)
