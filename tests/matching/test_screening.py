import itertools

import numpy as np
import pytest

import vedute
from vedute.features.local import LocalFeatures
from vedute.features.sift import sift
from vedute.matching.screening import Screen
from vedute.mining.stages import match
from vedute.simulation.render import take_shot
from vedute.simulation.scenery import invented_picture


def shot(scene, number):
    return take_shot(invented_picture(scene, (400, 300)), number, side=400)


@pytest.fixture(scope="module")
def greys():
    return {(scene, n): np.asarray(shot(scene, 2 * scene + n).convert("L")) for scene in range(5) for n in range(2)}


@pytest.mark.parametrize("turns", [0, 1])
def test_other_scenes_are_rejected_and_the_same_scene_is_not_however_it_is_turned(greys, turns):
    features = {key: sift(np.rot90(grey, turns * key[1])) for key, grey in greys.items()}
    rejected = {(a, b): Screen(features[a]).rejects(features[b]) for a, b in itertools.permutations(features, 2)}
    assert not any(is_rejected for (a, b), is_rejected in rejected.items() if a[0] == b[0])
    assert np.mean([is_rejected for (a, b), is_rejected in rejected.items() if a[0] != b[0]]) > 0.8


@pytest.mark.parametrize(("count", "dark"), [(0, 0), (499, 200), (500, 1), (513, 512), (700, 0), (4100, 2050)])
@pytest.mark.parametrize("values", [range(50, 78), [64]])
def test_no_set_of_features_rejects_itself(count, dark, values):
    random = np.random.default_rng(count)
    frames = np.tile(np.float32([[2, 0, 0], [0, 2, 0]]), (count, 1, 1))
    frames[:, :, 2] = random.uniform(0, 640, (count, 2))
    features = LocalFeatures(frames, random.choice(np.uint8(values), (count, 64)), dark=dark)
    # Descriptors that are all alike match nothing, and only have to do no harm.
    assert Screen(features).rejects(features) == (len(values) == 1 and count >= 500 and dark > 0)


def test_only_predicted_pairs_are_screened(tmp_path, monkeypatch):
    monkeypatch.setattr(match, "_MIN_SCREENED_PHOTOS", 0)
    monkeypatch.setattr(Screen, "rejects", lambda *_, **__: True)
    (photos := tmp_path / "photos").mkdir()
    for number in range(3):
        shot(0, number).save(photos / f"{number}.jpg")

    def edges(name, **options):
        return len(vedute.mine(photos, tmp_path / name, deep=False, second_look="off", **options).edges())

    assert edges("predicted") == 0
    assert edges("predicted", pairs=[("0.jpg", "1.jpg")]) == 1
    assert edges("given", pairs=[("0.jpg", "1.jpg")]) == 1
    assert edges("exhaustive", predictor="exhaustive") == edges("lenient", min_inliers=10) == 3
