import gc
import io
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

import vedute
from vedute.cli import main
from vedute.features.deep import built_in_weights
from vedute.features.weights import ModelUnavailable
from vedute.mining.executors.decoders import Decoders
from vedute.simulation.crowd import simulate_crowd
from vedute.simulation.render import Truth

os.environ["VEDUTE_NO_DEEP"] = "1"  # only the tests that take `default_model` depend on a download


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk through every library that the tests import
    gc.set_threshold(10_000)


class KeptDecoders(Decoders):
    """On Linux a worker ends with the thread that started it, so these are started by one that outlasts each mine."""

    starter = ThreadPoolExecutor(1)

    def _grow(self):
        self.starter.submit((worker := super()._grow()).start).result()
        return worker

    def start(self):
        pass

    _shrink = close = start


@pytest.fixture(scope="session", autouse=True)
def kept_decoders():
    """Mines in this process share their decoders, since starting one takes longer than most of them do."""
    decoders = KeptDecoders()
    with mock.patch("vedute.mining.update.Decoders", lambda: decoders):
        yield
    Decoders.close(decoders)


@pytest.fixture
def fresh_decoders(monkeypatch):
    """Each mine starts and ends its own, as it does for users."""
    monkeypatch.setattr("vedute.mining.update.Decoders", Decoders)


@pytest.fixture
def default_model(monkeypatch):
    """New collections use the real model, as they do for users."""
    try:
        built_in_weights()
    except ModelUnavailable as error:
        pytest.skip(str(error))
    monkeypatch.delenv("VEDUTE_NO_DEEP")


@pytest.fixture(scope="module")
def text_model(tmp_path_factory):
    """In this process, search by words has a model that knows red, green and blue."""
    from tiny_siglip import colour_model

    model = colour_model(tmp_path_factory.getbasetemp() / "text-model")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vedute.features.text_model._loaded", lambda _: model)
        yield model


@dataclass(frozen=True)
class MinedCrowd:
    photos: Path
    metadata: Path
    truth: Truth
    collection: vedute.Collection


@pytest.fixture(scope="session")
def mined_crowd(tmp_path_factory):
    """Ninety simulated photos of six scenes, with metadata. Tests that change it take `crowd_copy`."""
    folder = tmp_path_factory.mktemp("crowd")
    truth = simulate_crowd(folder, photos=90, sources=[], scenes=6, side=400)
    collection = vedute.mine(folder / "photos", folder / "crowd.vedute", metadata=folder / "metadata.csv")
    return MinedCrowd(folder / "photos", folder / "metadata.csv", truth, collection)


@pytest.fixture
def crowd_copy(mined_crowd, tmp_path):
    """The same collection in a folder of its own. Its photos are still the shared ones."""
    return vedute.open(shutil.copytree(mined_crowd.collection.path, tmp_path / "copy.vedute"))


class Command:
    """The real command, in a process of its own."""

    def __call__(self, *arguments, status=0, env=None, **options):
        done = subprocess.run(
            [sys.executable, "-m", "vedute", *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            env=os.environ | {"PYTHONUTF8": "1"} | (env or {}),
            **options,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


class CommandHere(Command):
    """The same in this process, which saves a second. Each command should also run once in its own."""

    def __call__(self, *arguments, status=0):
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with (
            mock.patch.multiple(sys, argv=["vedute", *map(str, arguments)], stdout=out, stderr=err),
            mock.patch.dict(os.environ),
            mock.patch("warnings.formatwarning"),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        printed = (stream.buffer.getvalue().decode() for stream in (out, err))
        done = subprocess.CompletedProcess(arguments, ended.value.code, *printed)
        assert done.returncode == status, done.stderr
        return done


@pytest.fixture(scope="session")
def command():
    return Command()


@pytest.fixture(scope="session")
def command_here():
    return CommandHere()
