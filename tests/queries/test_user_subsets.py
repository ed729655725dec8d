"""Subsets by folder, by a list and by the columns of a table."""

import shutil

import pytest
from albums import all_bytes, shot

import vedute

TABLE = """file;Label;score;subject;owner
train/cat/0.jpg;Cat;0,5;Petra, Jordan;Ann
train/cat/1.jpg;cat;3.0;;
train/cat food/0.jpg;tinned-secret;-1;;
test/cat/0.jpg;dog;NA;;
test/cat/0.jpg;cat;;;
"""
FILES = ["train/cat/0.jpg", "train/cat/1.jpg", "train/cat food/0.jpg", "test/cat/0.jpg", "test/cat/young/2.jpg"]


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """Two sources that both hold cat/0.jpg."""
    folder = tmp_path_factory.mktemp("sets")
    for number, name in enumerate(FILES):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shot(0, number).save(folder / name)
    (folder / "table.csv").write_text(TABLE)
    return vedute.mine([folder / "train", folder / "test"], folder / "c", metadata=folder / "table.csv")


def chosen(collection, **subset):
    paths = [str(collection.path.parent / name) for name in FILES]
    return sorted(paths.index(photo.path) for photo in collection.photos(**subset))


@pytest.mark.parametrize(
    ("subset", "expected"),
    [
        ({"under": "cat"}, [0, 1, 3, 4]),
        ({"under": "test"}, [3, 4]),
        ({"under": ".\\Train\\CAT\\"}, [0, 1]),
        ({"under": ["cat/young", "cat food/"]}, [2, 4]),
        ({"only": []}, []),
        ({"only": iter(["1.jpg", "CAT\\young\\2.JPG"])}, [1, 4]),
        ({"where": "label=CAT"}, [0, 1, 3]),
        ({"where": ["label = dog", "label=tinned-secret"]}, [2, 3]),
        ({"where": ["label=cat", "label!=dog"]}, [0, 1]),
        ({"where": "label="}, [4]),
        ({"where": ["score>-1", "score<=0.5"]}, [0]),
        ({"where": {"score": [3, -1]}}, [1, 2]),
        ({"where": "score=3,000"}, []),
        ({"where": {"subject": "Petra, Jordan", "owner": "ann"}}, [0]),
    ],
)
def test_a_subset_holds_just_its_photos(collection, subset, expected):
    assert chosen(collection, **subset) == expected


def test_a_folder_may_be_a_path_through_a_link(collection, tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(collection.path.parent / "test")
    monkeypatch.chdir(tmp_path / "link")
    assert chosen(collection, under=tmp_path / "link/cat") == chosen(collection, under="cat") == [3, 4]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", '\ufeff# chosen\r\ncat/1.jpg\r\n\r\n"cat food/0.jpg" \r\n'),
        ("a.txt", "./train/cat/1.jpg\0./train/cat food/0.jpg\0"),
        ("a.lst", "cat/1.jpg\0cat food/0.jpg"),
        ("a.csv", "Chosen;\n;\nrank;File name\n1;cat/1.jpg\n2;cat food/0.jpg\n"),
        ("a.csv", "cat/1.jpg,cat\ncat food/0.jpg,tin\n"),
        ("a.json", '[{"photo": "cat/1.jpg"}, {"photo": "cat food/0.jpg"}]'),
        ("a.json", '["cat/1.jpg", "cat food/0.jpg"]'),
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(collection, tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert chosen(collection, only=tmp_path / name) == [1, 2]


def test_a_list_may_be_piped_and_its_unknown_names_are_counted(collection, command):
    done = command("views", collection.path, "--only", "-", input="cat/1.jpg\nfilm.mov\n")
    assert "cat/1.jpg" in done.stdout and "0.jpg" not in done.stdout
    assert done.stderr == '1 of the 2 names in the list fit no single photo, such as "film.mov"\n'


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        ({"under": "ca"}, 'under a folder called "ca"'),
        ({"only": ["nothing.jpg"]}, "nothing.jpg"),
        ({"where": "cat"}, "such as label=cat"),
        ({"where": "kind=cat"}, "there are Label, score, subject"),
        ({"where": "label>1"}, 'Label holds "'),
        ({"where": "score=>2"}, "write >= instead"),
        ({"where": "score>1,234"}, "compares numbers"),
    ],
)
def test_a_subset_that_makes_no_sense_is_refused(collection, subset, message):
    with pytest.raises(vedute.UsageError, match=message):
        collection.photos(**subset)


def test_a_request_names_no_file_of_the_server(collection, tmp_path):
    testclient = pytest.importorskip("fastapi.testclient", reason="HTTP needs the web extra")
    from vedute.web.app import create_app
    from vedute.web.site import Site

    client = testclient.TestClient(create_app(Site(collection)), base_url="http://localhost")
    (tmp_path / "list.txt").write_text("cat/1.jpg")
    (tmp_path / "link").symlink_to(collection.path.parent / "test")
    for name, path in ("only", "list.txt"), ("only", "link/cat/0.jpg"), ("under", "link"):
        assert client.get("/api/photos", params={name: str(tmp_path / path)}).status_code == 400
    for facet, parameter in ("folders", "under"), ("conditions", "where"):
        offered = client.get("/api/facets").json()[facet]
        assert offered and all(client.get("/api/photos", params={parameter: f["value"]}).json() for f in offered)
    assert "tinned-secret" in client.get("/photo", params={"photo": "cat food/0.jpg"}).text


def test_forget_erases_a_photos_cells_and_then_the_tables(collection, tmp_path):
    own = vedute.open(shutil.copytree(collection.path, tmp_path / "c"))
    assert b"tinned-secret" in all_bytes(own)
    own.forget("cat food/0.jpg")
    assert b"tinned-secret" not in all_bytes(own) and own.photos(where="score=3")[0].columns["Label"] == "cat"
    own.forget(collection.path.parent / "table.csv")
    assert b"Petra" not in all_bytes(own) and not any(photo.columns for photo in own.photos())


def test_an_exported_table_is_read_back_without_its_guards_against_formulas(tmp_path):
    (tmp_path / "a/@ada").mkdir(parents=True)
    shot(0).save(tmp_path / "a/@ada/1.jpg")
    (tmp_path / "own.csv").write_text("photo,owner,title,+grade\n@ada/1.jpg,@ada,'tis the sea,-b\n")
    first = vedute.mine(tmp_path / "a", tmp_path / "c", metadata=tmp_path / "own.csv")
    first.export("csv", table := tmp_path / "table.csv")
    assert "'@ada/1.jpg" in table.read_text()
    [photo] = vedute.mine(tmp_path / "a", tmp_path / "d", metadata=table).photos(only=table)
    assert (photo.owner, photo.title, photo.columns) == ("@ada", "'tis the sea", {"+grade": "-b"})
