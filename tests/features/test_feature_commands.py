import numpy as np
import pytest
from PIL import Image, ImageDraw

import vedute
from vedute.simulation.render import take_shot
from vedute.simulation.scenery import invented_picture


@pytest.mark.parametrize("features", ["medial", ["sift", "medial"]])
def test_medial_features_serve_mining_and_search(tmp_path, features):
    for scene, shot in np.ndindex(2, 2):
        take_shot(invented_picture(scene), shot).save(tmp_path / f"{scene}-{shot}.jpg")
    collection = vedute.mine(tmp_path, tmp_path / "c", features=features)
    assert [(edge.a, edge.b) for edge in collection.edges()] == [("0-0.jpg", "0-1.jpg"), ("1-0.jpg", "1-1.jpg")]
    [found] = collection.search(take_shot(invented_picture(1), 2))
    assert {result.photo for result in found.results if result.verified} == {"1-0.jpg", "1-1.jpg"}


def test_features_are_drawn_and_a_shifted_picture_repeats_them(command, tmp_path):
    picture = invented_picture(0)
    picture.crop((0, 0, 600, 440)).save(tmp_path / "img1.png")
    picture.crop((16, 8, 616, 448)).save(tmp_path / "img2.png")
    np.savetxt(tmp_path / "H1to2.txt", [[1, 0, -16], [0, 1, -8], [0, 0, 1]])
    found = command.json("features", tmp_path / "img1.png", "--max-features", 50, "--draw", tmp_path / "drawn.png")
    assert len(found["points"]) == found["features"] == 50 and (tmp_path / "drawn.png").is_file()
    [score] = command.json("evaluate", "detectors", tmp_path)
    assert score["repeatability"] > 0.8 and score["correct_matches"] > 500


def test_a_shapes_parts_are_compared_with_leaving_it_whole(command, command_here, tmp_path):
    mask = Image.new("L", (300, 140))
    for box in (20, 20, 120, 120), (180, 20, 280, 120), (120, 62, 180, 78):
        ImageDraw.Draw(mask).rectangle(box, 255)
    mask.convert("RGB").save(whole := tmp_path / "whole.png")
    assert command.json("shape", whole, "--labels", parts := tmp_path / "parts.png")["parts"] >= 2
    assert command.json("evaluate", "partitions", parts, parts) == {"hamming": 0, "rand": 0}
    assert command_here.json("evaluate", "partitions", parts, whole)["rand"] == pytest.approx(0.52, abs=0.04)
