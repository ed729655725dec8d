"""What Windows does differently, imposed on Linux."""

import contextlib
import gc
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from albums import Log, again, album, names

import vedute.vectors
from vedute.cli import app
from vedute.cli.wildcards import as_a_shell_would
from vedute.sources.kinds import source_at
from vedute.store import file_table
from vedute.store.folder import open_for_writing
from vedute.worker import Worker

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def in_use():
    paths = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    for descriptor in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            paths.add(str(descriptor.readlink()))
    return paths


@pytest.fixture
def files_in_use_stay(monkeypatch, tmp_path):
    """A file that is open or mapped can be neither deleted, renamed nor replaced."""

    def strict(function):
        def call(*paths, **options):
            ours = {str(path) for path in paths if str(path).startswith(str(tmp_path))}
            if ours and ours & in_use():
                raise PermissionError(13, "The process cannot access the file", str(paths[-1]))
            return function(*paths, **options)

        return call

    for name in ("replace", "rename", "unlink", "remove"):
        monkeypatch.setattr(os, name, strict(getattr(os, name)))


@pytest.mark.parametrize("added", [0, 5])
def test_an_index_is_saved_over_the_file_that_it_came_from(files_in_use_stay, tmp_path, added):
    vectors = np.random.default_rng(0).normal(size=(300, 16)).astype(np.float32)
    vedute.vectors.ITQ(code_bytes=2).fit(vectors).add(vectors).save(path := tmp_path / "a.index")
    index = vedute.vectors.load(path)
    (index.add(vectors[:added]) if added else index).save(path)
    assert len(index) == len(vedute.vectors.load(path)) == 300 + added


def test_an_open_collection_is_updated_forgotten_and_repaired(files_in_use_stay, tmp_path, request):
    gc.disable()  # so that what an earlier query left in a reference cycle is still there
    request.addfinalizer(gc.enable)
    collection = vedute.mine(album(tmp_path / "a"), tmp_path / "c")
    collection.search(tmp_path / "a/s0-0.jpg")
    collection.locate(tmp_path / "a/s0-0.jpg")
    album(tmp_path / "a", [2])
    again(collection)
    collection.pin("s2-0.jpg")
    collection.forget(["s0-0.jpg"])
    collection.search(tmp_path / "a/s2-0.jpg")
    (collection.path / "vedute.sqlite").write_bytes(b"junk" * 2000)
    collection.check()
    assert len(collection) == 8


def test_a_worker_leaves_standard_input_alone():
    """Loading OpenBLAS waits for ever on a thread that is reading it."""
    with contextlib.closing(Worker()) as worker:
        assert worker(os.readlink, "/proc/self/fd/0") == os.devnull


def test_wildcards_are_expanded_in_sources_but_not_in_the_values_of_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "[1]").mkdir()
    for name in ("a.png", "[1]/b.jpg", "[1]/c.jpg"):
        (tmp_path / name).touch()
    typed = ["mine", "--no-deep", "[1]/*.jpg", "--exclude", "*.png", "--exclude=*.png", "$HOME", "none*"]
    assert as_a_shell_would(app, typed) == [*typed[:2], "[1]/b.jpg", "[1]/c.jpg", *typed[3:]]


def test_a_drives_root_keeps_its_slash():
    assert [source_at(location).given for location in ("E:\\", "E:\\DCIM\\", "/")] == ["E:\\", "E:\\DCIM", "/"]


@pytest.mark.parametrize(("stored", "typed"), [("D:\\Photos\\", "d:/photos"), ("\\\\nas\\pics\\", "\\\\nas\\pics")])
def test_a_source_from_windows_is_kept_and_can_be_relocated(crowd_copy, mined_crowd, tmp_path, stored, typed):
    with open_for_writing(crowd_copy.path) as store, store.catalogue.writing(outdates=False):
        [source] = file_table.sources(store)
        file_table.put_source(store, file_table.SourceRecord(source.source, stored, ()))
    vedute.mine([], crowd_copy.path, progress=(log := Log()))
    assert "What was mined from it is kept" in log.notes[0]
    crowd_copy.relocate(typed, moved := shutil.copytree(mined_crowd.photos, tmp_path / "moved"))
    assert names(crowd_copy) == names(mined_crowd.collection) and crowd_copy.photos()[0].path.startswith(str(moved))
