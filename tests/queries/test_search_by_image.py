import io
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import vedute
from vedute.retrieval.match_kernels import KERNELS
from vedute.simulation.overlays import logo
from vedute.simulation.scenery import invented_picture
from vedute.store.index import StoredIndex

STREET = invented_picture(40, (1600, 400))
BETWEEN = STREET.crop((520, 0, 880, 400))  # seen by the second and third photo alone


def save(folder, pictures):
    folder.mkdir(exist_ok=True)
    for name, picture in pictures.items():
        picture.save(folder / name, quality=92)
    return folder


def stretch(left):
    return STREET.crop((left, 0, left + 500, 400))


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """Four photos along a street, each overlapping the next, at twice the size; a copy; and two of other things."""
    folder = tmp_path_factory.mktemp("street")
    pictures = {f"{n}.jpg": stretch(300 * n).resize((1000, 800)) for n in range(4)}
    pictures |= {"small.jpg": pictures["0.jpg"].resize((500, 400))}
    pictures |= {f"other-{n}.jpg": invented_picture(41 + n, (400, 300)) for n in range(2)}
    return vedute.mine(save(folder / "photos", pictures), folder / "street.vedute")


@pytest.fixture
def street_copy(street, tmp_path):
    return vedute.open(shutil.copytree(street.path, tmp_path / "copy.vedute"))


def verified(search):
    return [result.photo for result in search.results if result.verified]


def test_a_match_comes_first_with_its_region_in_both_originals(street):
    [found] = street.search(STREET.crop((40, 100, 260, 300)))
    first = found.results[0]
    assert (found.query, found.error, verified(found)) == ("<photo 1>", None, ["0.jpg"])
    assert first.inliers > 50
    assert first.query_region == pytest.approx((0, 0, 220, 200), abs=25)
    assert first.region == pytest.approx(2 * np.add(first.query_region, (40, 100) * 2), abs=15)
    assert "small.jpg" not in [result.photo for result in found.results]


def test_the_graph_leads_on_to_views_that_the_query_does_not_match(street):
    query = STREET.crop((0, 0, 280, 400))
    [expanded], [plain] = street.search(query), street.search(query, expand=False)
    assert [(r.photo, r.verified, r.via) for r in expanded.results[:3]] == [
        ("0.jpg", True, None),
        ("1.jpg", False, "0.jpg"),
        ("2.jpg", False, "0.jpg"),
    ]
    assert [r.score for r in expanded.results] == sorted((r.score for r in expanded.results), reverse=True)
    assert not any(result.via for result in plain.results)


def test_photos_beyond_the_shortlist_are_checked_where_the_graph_leads(street):
    assert sorted(verified(street.search(BETWEEN, shortlist=1)[0])) == ["1.jpg", "2.jpg"]
    assert len(verified(street.search(BETWEEN, shortlist=1, further_checks=0)[0])) == 1


@pytest.mark.parametrize("given", ["name", "file", "turned file"])
def test_a_box_searches_for_that_part_alone(street, tmp_path, given):
    path = next(photo.path for photo in street.photos() if photo.photo == "1.jpg")
    if given == "turned file":
        exif = Image.Exif()
        exif[0x0112] = 6
        Image.open(path).transpose(Image.Transpose.ROTATE_90).save(path := tmp_path / "turned.jpg", exif=exif)
    [found] = street.search("1.jpg" if given == "name" else path, box=(620, 100, 1000, 700))
    assert sorted(verified(found)) == ["1.jpg", "2.jpg"]
    next_door = next(result for result in found.results if result.photo == "2.jpg")
    assert next_door.query_region == pytest.approx((620, 100, 1000, 700), abs=50)
    assert next_door.region == pytest.approx(np.subtract(next_door.query_region, (600, 0) * 2), abs=25)


def test_an_unusable_query_is_reported_in_its_place_and_the_others_are_answered(street, tmp_path):
    (tmp_path / "text.jpg").write_text("not a photo")
    queries = [tmp_path / "text.jpg", "2.jpg", tmp_path / "2.jpg", None, np.asarray(stretch(0))]
    found = street.search(queries, k=1)
    assert [bool(search.error) for search in found] == [True, False, True, True, False]
    assert [verified(search) for search in found] == [[], ["2.jpg"], [], [], ["0.jpg"]]
    assert found[0].query == str(queries[0])
    assert "none of its 500 x 400 pixels" in street.search(stretch(0), box=(600, 0, 700, 50))[0].error


@pytest.mark.parametrize(
    "options", [{}, {"rerank": "hpm"}, {"rerank": "spectral", "kernel": "vlad"}, {"box": "0,0,1,1"}]
)
def test_a_query_that_matches_nothing_has_no_verified_results(street, options):
    for found in street.search(invented_picture(99), Image.new("L", (300, 300)), Image.new("L", (1, 1)), **options):
        assert found.error is None
        assert not any(result.verified or result.via for result in found.results)


@pytest.mark.parametrize(
    "options",
    [
        {"k": 0},
        {"box": (5, 5, 1, 9)},
        {"box": "1,2"},
        {"kernel": "x"},
        {"rerank": "x"},
        {"verifier": "x"},
        {"words": 5},
        {"kk": 1},
    ],
)
def test_an_option_that_makes_no_sense_is_refused(street, options):
    with pytest.raises(vedute.UsageError):
        street.search("0.jpg", **options)


@pytest.mark.parametrize(
    "options", [*({"kernel": name} for name in KERNELS), *({"rerank": name} for name in ("hpm", "fsm", "spectral"))]
)
def test_every_kernel_and_reranking_puts_the_overlapping_photos_first(street, options):
    [found] = street.search(BETWEEN, shortlist=0, k=2, **options)
    assert sorted(result.photo for result in found.results) == ["1.jpg", "2.jpg"]
    assert all(0 < result.score <= 1 and not result.verified for result in found.results)


@pytest.mark.parametrize("rerank", ["hpm", "fsm", "spectral"])
def test_reranking_prefers_the_right_arrangement_to_more_of_the_same_pieces(tmp_path, rerank):
    query, half = stretch(0).crop((0, 0, 400, 400)), invented_picture(50, (400, 400))
    half.paste(query.crop((0, 0, 190, 400)))
    tiles = np.asarray(query).reshape(4, 100, 4, 100, 3)
    jumbled = Image.fromarray(tiles[::-1, :, ::-1].reshape(400, 400, 3))
    others = {f"{n}.jpg": invented_picture(51 + n, (300, 300)) for n in range(3)}
    collection = vedute.mine(save(tmp_path / "p", {"half.jpg": half, "jumbled.jpg": jumbled} | others), tmp_path / "c")
    assert collection.search(query, shortlist=0)[0].results[0].photo == "jumbled.jpg"
    assert collection.search(query, shortlist=0, rerank=rerank)[0].results[0].photo == "half.jpg"


def test_threads_batches_and_single_calls_give_the_same_answers(mined_crowd):
    collection, scene_of = mined_crowd.collection, mined_crowd.truth.scene_of
    photos = collection.photos()[:12]
    together = collection.search(photos)
    with ThreadPoolExecutor(4) as pool:
        assert [search for [search] in pool.map(collection.search, photos)] == together
    for search in together:
        assert verified(search)[0] == search.query
        assert {scene_of[name] for name in verified(search)} == {scene_of[search.query]}


def test_names_work_with_the_originals_offline_and_deleted_photos_are_not_found(tmp_path):
    photos = save(tmp_path / "photos", {f"{n}.jpg": stretch(100 * n) for n in range(3)})
    collection = vedute.mine(photos, tmp_path / "c")
    assert len(verified(collection.search("0.jpg")[0])) == 3
    (photos / "1.jpg").unlink()
    vedute.mine(photos, tmp_path / "c")
    shutil.rmtree(photos)
    for query in "0.jpg", photos / "0.jpg":
        assert [result.photo for result in collection.search(query)[0].results] == ["0.jpg", "2.jpg"]


def test_a_search_during_a_mine_sees_the_collection_as_it_was(street_copy, tmp_path):
    seen = []

    class Searching(vedute.Progress):
        def stage(self, title, total):
            with ThreadPoolExecutor(1) as elsewhere:
                seen.append(verified(elsewhere.submit(street_copy.search, stretch(1100)).result()[0]))
            return super().stage(title, total)

    more = {f"new-{n}.jpg": invented_picture(60 + n, (200, 200)) for n in range(7)} | {"end.jpg": stretch(1080)}
    vedute.mine(save(tmp_path / "more", more), street_copy.path, progress=Searching())
    assert len(seen) > 4
    assert all(names == ["3.jpg"] for names in seen)
    assert verified(street_copy.search(stretch(1100))[0]) == ["end.jpg", "3.jpg"]


def test_an_index_that_was_left_unfinished_is_built_in_memory(street, street_copy):
    replace(StoredIndex.of(street_copy._store), segments=[], weights=None).record(street_copy._store)
    assert verified(street_copy.search("1.jpg")[0]) == verified(street.search("1.jpg")[0])


def test_the_mask_setting_applies_to_queries(tmp_path):
    collection = vedute.mine(save(tmp_path / "p", {"a.jpg": stretch(0)}), tmp_path / "c", mask=(0, 0, 0.5, 1))
    swapped = Image.fromarray(np.roll(stretch(0), 250, axis=1))
    assert verified(collection.search(stretch(20))[0]) == ["a.jpg"]
    assert verified(collection.search(swapped)[0]) == []
    assert verified(collection.search(swapped, box=(0, 0, 250, 400))[0]) == []


@pytest.mark.parametrize("carriers", [1, 5])
def test_a_shared_logo_is_no_match_and_does_not_fill_the_shortlist(tmp_path, carriers):
    pictures = {f"{n}.jpg": logo(invented_picture(70 + n, (500, 400)), None) for n in range(carriers)}
    sliver = invented_picture(80, (500, 400))
    sliver.paste(STREET.crop((0, 0, 200, 220)), (200, 100))
    collection = vedute.mine(save(tmp_path / "p", pictures | {"true.jpg": sliver}), tmp_path / "c")
    assert verified(collection.search(logo(stretch(0), None), shortlist=1)[0]) == ["true.jpg"]


def test_results_draw_themselves_with_the_region_outlined(street):
    found = street.search(STREET.crop((40, 100, 260, 300)), "missing.jpg")
    first = found[0].results[0]
    assert first.draw().getpixel([round(corner * 0.32) + 1 for corner in first.region[:2]]) == (255, 196, 0)
    for drawable in found, found[0], first:
        assert Image.open(io.BytesIO(drawable._repr_jpeg_())).size == drawable.draw().size
    assert found[1]._repr_jpeg_() is None


def test_the_command_prints_json_or_a_table(street, command, command_here, tmp_path):
    stretch(0).crop((0, 0, 280, 400)).save(query := tmp_path / "query.png")
    good, bad = command.json("search", street.path, query, tmp_path / "missing.jpg", "-k", 2)
    assert [(r["photo"], r["verified"], r["via"]) for r in good["results"]] == [
        ("0.jpg", True, None),
        ("1.jpg", False, "0.jpg"),
    ]
    assert (bad["query"], bad["results"], bool(bad["error"])) == (str(tmp_path / "missing.jpg"), [], True)
    assert "via 0.jpg" in command("search", street.path, query, "--draw", tmp_path / "sheet.png").stdout
    assert Image.open(tmp_path / "sheet.png").width == 1200
    assert "cannot use missing.jpg" in command_here("search", street.path, "missing.jpg", status=1).stderr
