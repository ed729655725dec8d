"""Tables, embeddings, shares, outliers by look, splits, leaks and searches of whole sets."""

import csv
import json
import shutil
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from albums import Log, all_bytes, shot
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from typer.testing import CliRunner

import vedute
from vedute.cli import app
from vedute.queries.records import as_json
from vedute.views.splitting import stratified_groups

KINDS = ["cat", "dog", "owl"]


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    """Twelve photos of each kind that match nothing, and a few that do not belong. Vectors say what each shows."""
    folder, random, vectors = tmp_path_factory.mktemp("crawl"), np.random.default_rng(0), {}
    shows = {f"{kind}/{n:02}.png": code for code, kind in enumerate(KINDS) for n in range(12)}
    for name, code in (shows | {"cat/a-dog.png": 1, "owl/stray.png": 3, "owl/blank.png": 2, "owl/bare.png": 2}).items():
        (path := folder / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        cells = random.integers(0, 256, (4, 4, 3), np.uint8) * ("blank" not in name)
        Image.fromarray(cells).resize((48, 48)).save(path)
        vectors[name] = np.eye(48)[code] + 0.3 * np.eye(48)[4 + len(vectors)]
    del vectors["owl/bare.png"]
    shutil.copy(folder / "photos/cat/00.png", folder / "photos/owl/a-copy.png")
    table = [f"{name},{KINDS[code]},{code - 1.5},00{code},{code}" for name, code in shows.items()]
    (folder / "table.csv").write_text("\n".join(["file,kind,score,code,scene", *table]))
    return vedute.mine(folder / "photos", folder / "c", metadata=folder / "table.csv", embeddings=vectors)


def test_embeddings_come_back_as_given_and_can_be_given_again(crawl, tmp_path):
    names, vectors = crawl.embeddings(under="owl")
    assert names == [photo.photo for photo in crawl.photos(under="owl") if "bare" not in photo.photo]
    assert dict(zip(names, vectors.argmax(axis=1), strict=True)).items() >= {("owl/a-copy.png", 0), ("owl/00.png", 2)}
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)
    for _ in range(2):
        assert "1 of the photos" in crawl.export("embeddings", tmp_path / "a.npz", under="owl").warnings[0]
    with np.load(tmp_path / "a.npz") as saved:
        assert saved["names"].tolist() == names and np.array_equal(saved["vectors"], vectors)
    np.savez(tmp_path / "own.npz", names=names, vectors=vectors)
    with pytest.raises(vedute.VeduteError, match="never overwritten"):
        crawl.export("embeddings", tmp_path / "own.npz")


def test_a_dataframe_has_the_groups_the_users_columns_and_the_embeddings(crawl, tmp_path):
    pandas = pytest.importorskip("pandas", reason='needs the "parquet" extra')
    table = crawl.dataframe(embeddings=True).set_index("photo")
    first, copy = table.loc["cat/00.png"], table.loc["owl/a-copy.png"]
    assert (first["kind"], first["score"], first["code"], first["table_scene"]) == ("cat", -1.5, "000", 0)
    assert first["stack"] == copy["stack"] == 1 and table["stack"].count() == 2
    assert np.array_equal(first["embedding"], crawl.embeddings().vectors[0])
    assert table.loc["owl/bare.png", "embedding"] is None
    assert set(table.index[table.theme == 1]) == {photo.photo for photo in crawl.photos(theme=1)}
    for _ in range(2):
        crawl.export("parquet", tmp_path / "a.parquet", embeddings=True)
    saved = pandas.read_parquet(tmp_path / "a.parquet").set_index("photo")
    assert list(saved) == list(table) and np.array_equal(saved.embedding.iloc[0], first["embedding"])


def test_a_csv_table_keeps_negative_numbers_and_is_replaced_until_a_column_is_added(crawl, tmp_path):
    for _ in range(2):
        [first, *_] = rows_of(crawl.export("csv", path := tmp_path / "a.csv").path)
    assert (first["score"], first["kind"]) == ("-1.5", "cat")
    path.write_text(path.read_text().replace("\n", ",notes\n", 1))
    with pytest.raises(vedute.VeduteError, match="never overwritten"):
        crawl.export("csv", path)


def test_a_share_shows_each_kind_and_leaves_blanks_for_last(crawl):
    views = crawl.views(share="10%")
    assert len(views) == 4 and sorted(crawl.embeddings(only=views).vectors.argmax(axis=1)) == [0, 1, 2, 3]
    assert [view.photo for view in crawl.views(share=0.5)[:4]] == [view.photo for view in views]
    assert {view.photo for view in crawl.views(share=1)[-2:]} == {"owl/blank.png", "owl/bare.png"}
    assert json.loads(run("views", crawl.path, "--share", "0.1", "--json")) == as_json(views)
    with pytest.raises(vedute.UsageError, match=r"such as 0\.1 or 10%"):
        crawl.views(share=10)


@pytest.mark.parametrize("block", [2048, 32])
def test_outliers_by_look_are_the_strays_and_the_mislabelled(crawl, monkeypatch, block):
    for name in "views.blocks.MAX_BLOCK", "queries.odd_photos.MAX_BLOCK", "views.blocks._SAMPLE":
        monkeypatch.setattr(f"vedute.{name}", block)
    assert [(odd.photo, odd.reasons, odd.among) for odd in crawl.outliers(label="folder")] == [
        ("cat/a-dog.png", ("label",), "dog"),
        ("owl/a-copy.png", ("label", "copy"), "cat"),
        ("owl/blank.png", ("blank",), None),
        ("owl/stray.png", ("lone",), None),
    ]
    found = crawl.outliers(by="look")
    assert [odd.photo for odd in found] == ["owl/blank.png", "owl/stray.png"] and found.draw().height > 100
    assert json.loads(run("outliers", crawl.path, "--by", "look", "--json")) == as_json(found)


def test_a_stratified_split_gives_each_label_its_share(crawl, tmp_path):
    for seed in range(5):
        split = crawl.export("split", tmp_path / "a.csv", test="25%", stratify="kind", seed=seed)
        rows = {row["photo"]: row for row in rows_of(split.path)}
        tested = Counter(row["stratum"] for row in rows.values() if row["split"] == "test")
        assert [tested[kind] for kind in KINDS] == [each.test for each in split.labels[1:]] == [3, 3, 3]
        assert rows["cat/00.png"]["split"] == rows["owl/a-copy.png"]["split"] and not split.warnings
    printed = run(
        "export", crawl.path, "--format", "split", "-o", tmp_path / "a.csv", "--test", "25%", "--stratify", "kind"
    )
    assert ["dog", "9", "3"] in map(str.split, printed.splitlines())
    with pytest.raises(vedute.VeduteError, match="a column called"):
        crawl.export("split", tmp_path / "a.csv", stratify="absent")


def test_a_split_says_when_groups_keep_a_label_from_its_share(mined_crowd, crowd_copy, tmp_path):
    table = (f"{name},s{scene}" for name, scene in mined_crowd.truth.scene_of.items())
    (tmp_path / "labels.csv").write_text("\n".join(["file,kind", *table]))
    collection = vedute.mine([], crowd_copy.path, metadata=tmp_path / "labels.csv")
    assert "By kind, the split is lopsided" in collection.export("split", tmp_path / "a.csv", test=0.4).warnings[-1]
    assert "cannot reach the share" in collection.export("split", tmp_path / "a.csv", stratify="kind").warnings[-1]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 2), min_size=2, max_size=6), max_size=6), st.floats(0.1, 0.5))
def test_lone_photos_make_up_for_groups_that_mix_labels(groups, share):
    groups += [[label] for label in range(3) for _ in range(40)]
    group, label = np.repeat(np.arange(len(groups)), list(map(len, groups))), np.concatenate(groups)
    in_test = stratified_groups(group, label, share, np.random.default_rng(0))[group]
    assert np.abs(np.bincount(label, in_test) - share * np.bincount(label)).max() <= 1


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    """The test set holds two copies, a mirrored crop, another shot, a new photo and another shot in a mirror."""
    folder, pictures = tmp_path_factory.mktemp("leaks"), [shot(scene) for scene in (1, 2, 3, 4)]
    files = {f"train/{n}.jpg": picture for n, picture in enumerate([*pictures[:3], shot(0)])}
    tested = [pictures[0], ImageOps.scale(pictures[1], 0.8), ImageOps.mirror(ImageOps.crop(pictures[2], 20))]
    files |= {
        f"test/{n}.jpg": picture
        for n, picture in enumerate([*tested, shot(0, 1), pictures[3], ImageOps.mirror(shot(2, 1))])
    }
    for name, picture in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        picture.save(folder / name, quality=92)
    (folder / "test/broken.jpg").write_bytes(b"\xff\xd8\xff")
    return folder, vedute.mine(folder / "train", folder / "train.vedute")


def test_leaks_are_copies_edits_and_matches_and_a_split_keeps_them_together(sets, tmp_path):
    (folder, train), log = sets, Log()
    before = all_bytes(train)
    found = vedute.leaks(train, folder / "test", output=tmp_path / "a.csv", collection=tmp_path / "c", progress=log)
    expected = [(f"{n}.jpg", f"{n}.jpg", kind) for n, kind in enumerate(["copies", "copies", "edits", "matches"])]
    expected.append(("5.jpg", "1.jpg", "matches"))
    assert [(leak.test, leak.train, leak.kind) for leak in found] == expected and all_bytes(train) == before
    assert [(row["test"], row["train"], row["kind"]) for row in rows_of(tmp_path / "a.csv")] == expected
    assert any("1 file of" in note and "broken.jpg" in note for note in log.notes)

    again = "leaks", folder / "train", folder / "test", "--collection", tmp_path / "c", "-o", tmp_path / "a.csv"
    assert "3 test photos leaked, in 3 pairs: 2 as copies, 1 as edits." in run(*again, "--up-to", "edits")
    group = {
        row["path"]: row["group"] for row in rows_of(vedute.open(tmp_path / "c").export("split", tmp_path / "b").path)
    }
    assert all(group[leak.test_path] == group[leak.train_path] for leak in found) and len(set(group.values())) == 5


def test_a_set_that_is_empty_is_not_called_clean(sets, tmp_path):
    with pytest.raises(vedute.VeduteError, match="found no photo"):
        vedute.leaks(sets[0] / "train", tmp_path)


def test_a_folder_an_archive_or_a_collection_is_searched_photo_by_photo(sets, tmp_path):
    folder, train = sets
    run("search", train.path, folder / "test", "-k", "1", "-o", tmp_path / "a.csv")
    rows = {Path(row["query"]).name: row for row in rows_of(tmp_path / "a.csv")}
    assert [rows[f"{n}.jpg"]["photo"] for n in (0, 1, 3)] == ["0.jpg", "1.jpg", "3.jpg"] and len(rows) == 7
    assert rows["broken.jpg"]["error"] and rows["4.jpg"]["verified"] != "True"

    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(folder / "test/3.jpg", "3.jpg")
    [from_file] = train.search(tmp_path / "a.zip", k=1).rows()
    other = vedute.mine(tmp_path / "a.zip", tmp_path / "c")
    (tmp_path / "a.zip").unlink()
    assert train.search(other, k=1).rows() == [from_file | {"query": "3.jpg"}] and from_file["verified"]
    with pytest.raises(vedute.VeduteError, match="never overwritten"):
        train.search(other, output=shutil.copy(folder / "test/0.jpg", tmp_path / "own.csv"))


def test_a_collection_is_searched_by_its_stored_embeddings(crawl, tmp_path):
    found = {row["query"]: row for row in crawl.search(crawl.path, by="meaning", k=1).rows()}
    assert found["dog/03.png"]["photo"] == "dog/03.png" and found["owl/bare.png"]["error"]
    other = vedute.mine(crawl.photos()[0].path, tmp_path / "c", embeddings={crawl.photos()[0].path: [1, 2]})
    assert "it has 2 dimensions" in crawl.search(other, by="meaning")[0].error


def test_looking_for_leaks_prepares_no_photo_for_search_by_words(sets, text_model, tmp_path):
    train = vedute.mine(sets[0] / "train/0.jpg", tmp_path / "c", text_search=True)
    assert vedute.leaks(train, sets[0] / "test/3.jpg", up_to="copies", progress=(log := Log())) == []
    assert "Preparing search by words" not in log.steps and train.settings.text_search
