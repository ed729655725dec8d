import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import psutil
import pytest
from albums import album, results
from PIL import Image

import vedute
from vedute.errors import DamagedCollection, MissingExtra, UnreadablePhoto, VeduteError
from vedute.mining.executors import decoders, processes
from vedute.photos.decoding import decode, read_file
from vedute.photos.memory_budget import DECODING
from vedute.worker import Worker

pytestmark = pytest.mark.usefixtures("fresh_decoders")


@pytest.fixture
def worker():
    yield (started := Worker())
    started.close()


class Watcher(vedute.Progress):
    """Notes the most child processes there were at the start of a stage."""

    def __init__(self):
        self.before, self.most = set(psutil.Process().children()), 0

    def children(self):
        """Decoders are not counted."""
        children = set(psutil.Process().children()) - self.before
        return sum(decoders.__name__ not in child.cmdline() for child in children)

    def stage(self, title, total):
        self.most = max(self.most, self.children())
        return super().stage(title, total)


def test_processes_give_the_result_of_threads_and_end_with_the_run(mined_crowd, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "PHOTOS_A_PROCESS", 10)
    photos, watcher = mined_crowd.photos, Watcher()
    apart = vedute.mine(photos, tmp_path / "c", metadata=mined_crowd.metadata, workers=3, progress=watcher)
    assert (watcher.most, watcher.children()) == (3, 0)
    assert results(apart) == results(mined_crowd.collection)


def test_a_users_own_method_keeps_the_work_in_their_process(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "PHOTOS_A_PROCESS", 1)
    watcher = Watcher()
    collection = vedute.mine(
        album(tmp_path / "a"), tmp_path / "c", workers=2, progress=watcher, verifier=lambda pairs, _: list(range(16))
    )
    assert watcher.most == 0 and len(collection.edges()) == 15


def test_a_worker_sends_errors_back_and_carries_on(worker, tmp_path):
    with pytest.raises(UnreadablePhoto, match="it is a folder"):
        worker(read_file, tmp_path)
    assert worker(os.write, 1, b"noise from a codec\n") == 19
    assert worker(os.getpid) != os.getpid()


@pytest.mark.parametrize("error", [MissingExtra("RAW", "raw"), DamagedCollection("c", "a shard is lost")])
def test_an_error_says_the_same_after_the_journey(error):
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_workers_killed_in_every_stage_are_replaced(mined_crowd, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "PHOTOS_A_PROCESS", 10)
    before, killed = set(psutil.Process().children()), set()

    class Saboteur(vedute.Progress):
        def stage(self, title, total):
            if title in ("Describing photos", "Assigning words", "Verifying pairs"):
                for child in set(psutil.Process().children()) - before:
                    child.kill()
                    killed.add(child)
            return super().stage(title, total)

    mined = vedute.mine(
        mined_crowd.photos, tmp_path / "c", metadata=mined_crowd.metadata, workers=2, progress=Saboteur()
    )
    assert len(killed) >= 3 and results(mined) == results(mined_crowd.collection) and not mined.overview().skipped


def test_a_task_that_brings_every_worker_down_gives_a_message(worker):
    with pytest.raises(VeduteError, match="4 workers down, the last with status 7"):
        processes.persevere(worker, os._exit, 7)


def test_where_python_cannot_be_started_the_work_is_done_here(monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "no number")
    stillborn = Worker()
    assert stillborn(os.getpid) == os.getpid()
    stillborn.close()


def test_a_worker_waits_for_the_memory_that_others_have_borrowed(worker, tmp_path):
    Image.new("L", (2000, 2000)).save(tmp_path / "large.png")
    worker(partial(decode, max_side=200), tmp_path / "large.png")
    decoding = threading.Thread(target=worker, args=(partial(decode, max_side=200), tmp_path / "large.png"))
    with DECODING.borrow(2**40):
        decoding.start()
        decoding.join(0.5)
        assert decoding.is_alive()
    decoding.join()


def test_a_busy_worker_ends_when_its_parent_is_killed():
    script = "import os, time; from vedute.worker import Worker"
    script += "; w = Worker(); print(w(os.getpid), flush=True)"
    with subprocess.Popen([sys.executable, "-c", f"{script}; w(time.sleep, 600)"], stdout=subprocess.PIPE) as parent:
        orphan = psutil.Process(int(parent.stdout.readline()))
        time.sleep(0.1)
        parent.send_signal(signal.SIGTERM)
    for _ in range(300):
        if not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE:
            return
        time.sleep(0.1)
    pytest.fail("the worker is still there")
