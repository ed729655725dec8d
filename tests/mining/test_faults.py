import ast
import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import sys

import numpy as np
import pytest
from albums import album, names, results

import vedute

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

# Dies without cleaning up, as under kill -9, at a seeded count of statements and file operations.
DYING = """
import os, sqlite3, sys
import vedute

left = int(sys.argv[1])

def tick(*_):
    global left
    left -= 1
    if left < 0:
        os._exit(9)

def audit(event, arguments):
    if event in ("os.rename", "os.remove") or (event == "open" and str(arguments[0]).endswith((".partial", ".jpg"))):
        tick()

connect = sqlite3.connect
def traced(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(lambda statement: statement.startswith(("BEGIN I", "COMMIT")) and tick())
    return connection

sqlite3.connect = traced
sys.addaudithook(audit)
vedute.mine(sys.argv[2], sys.argv[3], metadata=sys.argv[4])
"""


def test_kills_at_any_moment_end_in_the_result_of_one_clean_run(mined_crowd, tmp_path):
    random, kills = np.random.default_rng(0), 0
    arguments = [mined_crowd.photos, tmp_path / "c", mined_crowd.metadata]
    for budget in (3, *random.integers(30, 90, 3), *range(16, 200, 3)):
        done = subprocess.run([sys.executable, "-c", DYING, str(budget), *arguments], capture_output=True, text=True)
        if done.returncode == 0:
            break
        assert done.returncode == 9, done.stderr
        kills += 1
        if budget > 3:
            vedute.open(tmp_path / "c").views()
    collection = vedute.open(tmp_path / "c")
    assert kills >= 5 and collection.overview().finished and collection.overview().skipped == ()
    assert results(collection) == results(mined_crowd.collection)
    assert not list(collection.path.rglob("*.partial"))


@posix_only
def test_a_full_disk_gets_a_message_and_the_run_resumes(command, command_here, tmp_path):
    import resource

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (120_000, 120_000))

    collection = vedute.mine(album(tmp_path / "a", [0]), tmp_path / "c")
    album(tmp_path / "a", [1, 2, 3], 4)
    assert "cannot" in command("mine", "-o", tmp_path / "c", preexec_fn=limit, status=1).stderr
    assert len(names(collection)) == 3 and not collection.overview().finished
    assert command_here.json("mine", "-o", tmp_path / "c")["photos"] == 15


def decoder_that(tmp_path, does):
    """An environment in which the HEIC library misbehaves, and a file that needs it."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/pillow_heif.py").write_text(f"import os, sys, time\n{does}\n")
    (tmp_path / "a/poison.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(99))
    return {"PYTHONPATH": str(tmp_path / "site")}


def test_a_file_that_crashes_a_decoder_is_skipped_from_then_on(command, tmp_path):
    album(tmp_path / "a")
    env = decoder_that(tmp_path, "os._exit(139)")
    for _ in range(2):
        mined = command.json("mine", tmp_path / "a", "-o", tmp_path / "c", env=env)
        assert mined["photos"] == 6 and "crashes the decoder" in mined["skipped"][0]["reason"]


@posix_only
def test_while_one_writer_works_readers_do_too_and_ctrl_c_stops_it(command, tmp_path):
    collection = vedute.mine(album(tmp_path / "a"), tmp_path / "c")
    env = decoder_that(tmp_path, "print('stuck', flush=True); time.sleep(600)")
    with subprocess.Popen(
        [sys.executable, "-m", "vedute", "mine", "-o", tmp_path / "c"],
        env=os.environ | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as writer:
        try:
            assert "stuck\n" in writer.stderr
            assert "another vedute" in command("mine", "-o", tmp_path / "c", status=1).stderr
            assert len(command.json("views", tmp_path / "c")) == 6
            writer.send_signal(signal.SIGINT)
            assert writer.wait(30) == 1 and "Traceback" not in writer.stderr.read()
        finally:
            writer.kill()
    (tmp_path / "a/poison.heic").unlink()
    assert vedute.mine([], collection.path).overview().finished


def test_readers_write_nothing(crowd_copy, command):
    def state():
        return {path: path.stat().st_mtime_ns for path in (crowd_copy.path, *crowd_copy.path.rglob("*"))}

    before = state()
    for reader in ("views", "scenes", "photos", "copies"):
        command(reader, crowd_copy.path)
    assert state() == before


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    collection = vedute.mine(album(folder / "a"), folder / "c")
    assert collection.check().damaged == ()
    return collection


@pytest.mark.parametrize("kind", ["sift", "thumbnails", "vocabulary", "segment", "weights", "summary"])
@pytest.mark.parametrize("harm", ["flip", "cut", "delete"])
def test_check_rebuilds_a_damaged_shard(sound, tmp_path, kind, harm):
    collection, before = vedute.open(shutil.copytree(sound.path, tmp_path / "c")), results(sound)
    shard = min((tmp_path / "c/shards").glob(f"{kind}-*"))
    data = bytearray(shard.read_bytes())
    data[-9] ^= 1
    shard.unlink() if harm == "delete" else shard.write_bytes(data if harm == "flip" else data[: len(data) // 2])
    assert collection.check().damaged == (shard.name,)
    assert results(collection) == before and collection.check().damaged == ()


def test_a_damaged_shard_is_named_and_never_followed(command, command_here, tmp_path):
    vedute.mine(album(tmp_path / "a"), tmp_path / "c").close()
    [segment] = (tmp_path / "c/shards").glob("segment-*")
    data = segment.read_bytes()
    segment.write_bytes(data[:1000] + b"\xff" * 4000 + data[5000:])
    album(tmp_path / "a", [2], 1)
    message = command_here("mine", "-o", tmp_path / "c", status=1).stderr
    assert segment.name in message and "vedute check" in message
    assert command.json("check", tmp_path / "c")["damaged"] == [segment.name]
    assert len(command_here.json("photos", tmp_path / "c")) == 7


def test_a_newer_format_is_refused_by_name(crowd_copy, command_here):
    with contextlib.closing(sqlite3.connect(crowd_copy.path / "vedute.sqlite")) as database:
        database.execute("PRAGMA user_version = 7")
    for arguments in (["views"], ["check"], ["mine", "-o"]):
        assert "format version 7" in command_here(*arguments, crowd_copy.path, status=1).stderr


@pytest.mark.parametrize("action", ["check", "views"])
def test_what_is_not_a_collection_is_refused_and_left_alone(command_here, tmp_path, action):
    assert "does not exist" in command_here(action, tmp_path / "c", status=1).stderr
    (tmp_path / "vedute.sqlite").write_text("not a database, and long enough for SQLite to say so " * 9)
    assert "not a database" in command_here(action, tmp_path, status=1).stderr


def test_a_clash_of_threads_in_pythons_parser_is_not_taken_for_damage(crowd_copy, monkeypatch):
    def clash(text):
        monkeypatch.undo()
        raise SystemError("AST constructor recursion depth mismatch")

    monkeypatch.setattr(ast, "literal_eval", clash)
    assert vedute.open(crowd_copy.path).views()


def test_check_fails_until_the_originals_are_back(tmp_path):
    with vedute.mine(album(tmp_path / "a"), tmp_path / "c") as collection:
        before = results(collection)
    min((tmp_path / "c/shards").glob("sift-*")).unlink()
    (tmp_path / "a").rename(tmp_path / "unplugged")
    for _ in range(2):
        with pytest.raises(vedute.VeduteError, match="out of reach"):
            collection.check()
    (tmp_path / "unplugged").rename(tmp_path / "a")
    collection.check()
    assert results(collection) == before


def test_a_read_only_collection_can_be_checked(crowd_copy, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # permissions do not bind root
    assert crowd_copy.check().damaged == ()
    shard = min((crowd_copy.path / "shards").glob("sift-*"))
    shard.unlink()
    with pytest.raises(vedute.VeduteError, match=f"read-only.*{shard.name}"):
        crowd_copy.check()


def test_check_does_not_wait_for_photos_that_were_deleted(tmp_path):
    collection = vedute.mine(album(tmp_path / "a"), tmp_path / "c")
    (tmp_path / "a/s0-0.jpg").unlink()
    shutil.copy(tmp_path / "a/s0-1.jpg", tmp_path / "a/twin.jpg")
    vedute.mine([], collection.path)
    (tmp_path / "a/s0-1.jpg").unlink()
    for shard in (tmp_path / "c/shards").glob("sift-*"):
        shard.unlink()
    assert collection.check().damaged and len(collection.views()) == 5
