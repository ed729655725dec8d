"""Put one overlay on photos that match nothing, and count the edges that it adds.

python benchmarks/false_links.py COLLECTION
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import vedute
from vedute.photos.decoding import decode
from vedute.simulation.overlays import OVERLAYS

collection = vedute.open(sys.argv[1])
random = np.random.default_rng(1)
lone = [photo for photo in collection.photos() if photo.scene is None and not photo.duplicate_of]
chosen = [decode(lone[row].path, max_side=640).image for row in random.permutation(len(lone))[:200]]
for count in (30, 200):
    for name, overlay in {"none": lambda picture, _: picture, **OVERLAYS}.items():
        with tempfile.TemporaryDirectory() as folder:
            for number, picture in enumerate(chosen[:count]):
                overlay(picture, random).save(Path(folder, f"{number}.jpg"), quality=88)
            print(f"{name:13} on {count:3} photos: {vedute.mine(folder, Path(folder, 'c')).overview().edges} edges")
