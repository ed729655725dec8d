import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest
from albums import names, shot

import vedute


def test_a_query_below_the_home_folder_is_that_file_and_not_its_namesake(mined_crowd, tmp_path, monkeypatch):
    collection = mined_crowd.collection
    first, other = collection.views(2)
    shutil.copy(first.path, tmp_path / other.photo)
    monkeypatch.setattr("os.path.expanduser", lambda path: str(path).replace("~", str(tmp_path), 1))
    query = f"~/{other.photo}"
    assert collection.search([query])[0].results[0].photo == first.photo
    assert collection.locate(query)[0].scene == first.scene
    assert collection.scan(query)[0].photo in first.members
    assert vedute.match(query, first.path)


def test_a_name_that_only_starts_with_a_tilde_is_an_ordinary_name(mined_crowd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(vedute.VeduteError, match="does not exist"):
        vedute.open("~old.vedute")
    assert mined_crowd.collection.search("~old.jpg")[0].error
    with pytest.raises(vedute.VeduteError, match="~places"):
        mined_crowd.collection.explore(gazetteer="~places.csv")
    shot(0).save("~new.jpg")
    (tmp_path / "~list.txt").write_text("~new.jpg\n")
    assert names(vedute.mine("~list.txt", "~c")) == ["~new.jpg"]


def test_records_serve_wherever_photos_do(crowd_copy):
    first, other = crowd_copy.views(2)
    assert vedute.match(first, first) and not vedute.match(first, other)
    assert crowd_copy.scan([first])[0].photo in first.members
    assert crowd_copy.exclude(view for view in (first, other)).excluded == (first.photo, other.photo)
    assert crowd_copy.forget([first, other]) == 2


def test_an_option_that_would_have_no_effect_is_refused(crowd_copy, mined_crowd):
    [view] = crowd_copy.views(1)
    with pytest.raises(vedute.UsageError, match="ratio"):
        vedute.open(crowd_copy.path, ratio=0.5)
    with pytest.raises(vedute.UsageError, match="one of the two"):
        vedute.match(view, view, method="ransac", verifier="hpm")
    with pytest.raises(vedute.UsageError, match="dmy, mdy"):
        vedute.mine([], crowd_copy.path, metadata=mined_crowd.metadata, date_order="ymd")


def test_the_collections_ranking_is_what_views_use(command_here, crowd_copy):
    assert crowd_copy.views() != crowd_copy.views(method="input")
    command_here("mine", "-o", crowd_copy.path, "--ranking", "input")
    assert crowd_copy.views() == crowd_copy.views(method="input")


@pytest.mark.skipif(not find_spec("pycolmap"), reason="needs pycolmap")
@pytest.mark.parametrize("imports", ["pycolmap, vedute", "pycolmap, gzip, numba, vedute", "vedute, pycolmap"])
def test_kernels_compile_and_masks_compress_beside_pycolmap(imports):
    script = f"""import {imports}, gzip, numba, numpy
from vedute.features.masks import GRID, encode_mask
assert numba.njit(lambda x: x + 1)(1) == 2 and encode_mask(numpy.ones((GRID, GRID), bool))
assert gzip.decompress(gzip.compress(text := str(list(range(99999))).encode())) == text"""
    subprocess.run([sys.executable, "-c", script], check=True)
