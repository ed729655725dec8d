import threading

import pytest
from albums import album

import vedute
from vedute.mining.stages import extract


@pytest.mark.parametrize("room", [2**20, 0])
def test_the_next_file_is_read_while_a_photo_is_described_if_there_is_room(room, tmp_path, monkeypatch):
    read, describe = extract.read_original, extract.tiling_of
    paths, second_read, overlaps = [], threading.Event(), []

    def counted_read(path):
        paths.append(path)
        if len(paths) == 2:
            second_read.set()
        return read(path)

    def slow_describe(*arguments):
        overlaps.append(second_read.wait(30 if room else 0.05))
        return describe(*arguments)

    monkeypatch.setattr(extract, "read_original", counted_read)
    monkeypatch.setattr(extract, "tiling_of", slow_describe)
    monkeypatch.setattr(extract, "_BYTES_AHEAD", room)
    with vedute.mine(album(tmp_path / "a", shots=2), tmp_path / "c", workers=1, deep=False) as collection:
        assert len(collection) == len(paths) == 4
    assert overlaps[0] == bool(room)
