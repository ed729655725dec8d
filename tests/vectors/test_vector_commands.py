import json

import numpy as np
import pytest
from typer.testing import CliRunner

from vedute.cli.vectors import app
from vedute.errors import UsageError, VeduteError
from vedute.vectors import read_vectors

VECTORS = np.random.default_rng(0).integers(256, size=(400, 16), dtype=np.uint8)


def records(vectors):
    return b"".join(len(vector).to_bytes(4, "little") + vector.tobytes() for vector in vectors)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("v.npy", VECTORS)
    (tmp_path / "v.bvecs").write_bytes(records(VECTORS))
    (tmp_path / "v.fvecs").write_bytes(records(VECTORS.astype("<f4")))


def run(command):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("name", ["v.npy", "v.bvecs", "v.fvecs"])
def test_an_indexed_file_finds_its_own_vectors(name):
    np.testing.assert_array_equal(read_vectors(name), VECTORS)
    assert json.loads(run(f"index {name} -o index --code-bytes 4 --json"))["vectors"] == 400
    results = json.loads(run("search index v.npy -k 2 --json"))
    assert [result["ids"][0] for result in results] == [result["query"] for result in results] == list(range(400))
    assert len(run("search index v.npy").splitlines()) == 401


def test_clustering_writes_centres_and_labels_with_the_distortion_that_it_reports():
    report = json.loads(run("cluster v.fvecs -k 5 -o centres --labels labels.npy --json"))
    errors = VECTORS - np.load("centres")[np.load("labels.npy")]
    assert report["clusters"] == 5
    assert report["distortion"] == pytest.approx((errors**2).sum(axis=1).mean(), rel=1e-5)
    assert "3 centres" in run("cluster v.npy -k 3 -o centres --force")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("index v.npy -o v.npy --force", "is an input"),
        ("index v.npy -o v.bvecs", "pass --force"),
        ("index v.npy -o missing/index", "folder that exists"),
        ("index v.npy -o index --method best", "choose from lopq"),
        ("index v.npy -o index --method itq --cells 4", "takes no --cells"),
        ("cluster v.npy -o centres", "needs -k"),
        ("cluster v.npy -k 2 -o same --labels same", "must differ"),
    ],
)
def test_wrong_usage_is_refused_and_changes_no_file(command, message, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(UsageError, match=message):
        run(command)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("bad.bvecs", records(VECTORS)[:-1], "not a whole number"),
        ("bad.bvecs", records([VECTORS[0, :2], VECTORS[0, :8]]), "differ in length"),
        ("bad.fvecs", b"", "empty"),
        ("bad.npy", b"1,2,3\n4,5,6\n", "cannot read"),
        ("bad.csv", b"1,2,3", "not a .npy"),
    ],
    ids=["cut short", "ragged", "empty", "text", "other format"],
)
def test_a_damaged_file_gets_a_message_that_names_the_cause(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(VeduteError, match=message):
        read_vectors(name)
