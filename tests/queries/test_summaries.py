"""Rankings, from the files to the views."""

from datetime import datetime, timedelta

import numpy as np
from albums import again, album
from PIL import Image

import vedute
from vedute.simulation.crowd import simulate_library
from vedute.simulation.scenery import invented_picture


def test_one_persons_library_is_summed_up_by_its_events(tmp_path):
    truth = simulate_library(tmp_path, events=30, photos=600, side=240)
    collection = vedute.mine(tmp_path / "photos", tmp_path / "c", metadata=tmp_path / "metadata.csv", max_features=300)
    assert len({truth.event_of[view.photo] for view in collection.views(60)}) >= 27


def test_a_scene_too_popular_to_match_in_full_gets_one_view_which_comes_second_if_it_is_one_burst(tmp_path):
    album(tmp_path / "a", [2], 200)
    collection = vedute.mine(album(tmp_path / "a", [1], 20), tmp_path / "c", max_features=300)
    assert [view.photo[:2] for view in collection.views(2)] == ["s2", "s1"]
    assert collection.overview().edges < 50 * 200

    start = datetime(2020, 5, 1)
    rows = [f"s2-{n}.jpg,Model 0,{start + timedelta(seconds=3 * n)}" for n in range(200)]
    rows += [f"s1-{n}.jpg,Model {n % 7 + 1},{start + timedelta(days=n + 1)}" for n in range(20)]
    (tmp_path / "table.csv").write_text("\n".join(["photo,camera,taken", *rows]))
    again(collection, metadata=tmp_path / "table.csv")
    assert [view.photo[:2] for view in collection.views(2)] == ["s1", "s2"]


def test_the_first_views_of_a_flight_are_spread_along_it(tmp_path):
    strip = Image.fromarray(np.hstack([invented_picture(seed, (400, 240)) for seed in range(20)]))
    for frame in range(128):
        strip.crop((60 * frame, 0, 60 * frame + 320, 240)).save(tmp_path / f"{frame:03}.jpg", quality=90)
    frames = [int(view.photo[:3]) for view in vedute.mine(tmp_path, tmp_path / "c", max_features=300).views(8)]
    for k in (3, 5, 8):
        assert np.diff(sorted(frames[:k])).min() >= 128 / (2.5 * k)
