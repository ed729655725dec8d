import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest
import typer
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage
from typer.testing import CliRunner

from vedute.cli.shapes import shape
from vedute.drawing.decomposition import STEPS
from vedute.errors import UsageError, VeduteError
from vedute.evaluation.partitions import compare_partitions
from vedute.shapes import as_mask, decompose

Y, X = np.indices((200, 240))
TEE = [(20, 20), (220, 20), (220, 70), (140, 70), (140, 190), (100, 190), (100, 70), (20, 70)]


def box(left, top, right, bottom):
    return (left <= X) & (right > X) & (top <= Y) & (bottom > Y)


def disc(x, y, radius):
    return np.hypot(X - x, Y - y) < radius


def polygon(vertices):
    image = Image.new("1", (240, 200))
    ImageDraw.Draw(image).polygon(vertices, 1)
    return np.array(image)


TABLE = box(20, 30, 220, 110) | box(45, 110, 65, 190) | box(110, 110, 130, 190) | box(175, 110, 195, 190)
MUG = box(30, 30, 150, 180) | (disc(150, 105, 55) & ~disc(150, 105, 40))


def run(*arguments):
    app = typer.Typer()
    app.command()(shape)
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("mask", "parts"),
    [
        pytest.param(box(0, 0, 0, 0), 0, id="empty"),
        pytest.param(box(0, 0, 240, 200), 1, id="full"),
        pytest.param(np.ones((1, 1), bool), 1, id="one pixel"),
        pytest.param(box(0, 9, 240, 10), 1, id="line"),
        pytest.param(X == Y, 1, id="diagonal"),
        pytest.param(disc(50, 50, 7), 1, id="small disc"),
        pytest.param(disc(0, 0, 150), 1, id="quarter disc at the border"),
        pytest.param(disc(120, 100, 90) & ~disc(120, 100, 30), 1, id="washer"),
        pytest.param(disc(120, 100, 90) & ~disc(120, 100, 60), 1, id="ring"),
        pytest.param(disc(120, 100, 90) & ~box(100, 60, 115, 75), 1, id="disc with an eye"),
        pytest.param(disc(60, 60, 40) | box(130, 20, 200, 180), 2, id="two pieces"),
        pytest.param(disc(60, 60, 40) | box(200, 20, 201, 21), 1, id="disc and a speck"),
    ],
)
def test_a_shape_with_nothing_to_cut_is_left_whole(mask, parts):
    found = decompose(mask)
    assert (found.parts, found.cuts.shape) == (parts, (0, 4))
    assert np.array_equal(found.labels > 0, mask)


@pytest.mark.parametrize(
    ("mask", "parts"),
    [
        pytest.param(polygon(TEE), 2, id="T"),
        pytest.param(box(20, 20, 70, 180) | box(20, 130, 200, 180), 2, id="L"),
        pytest.param(box(100, 10, 140, 190) | box(30, 80, 210, 120), 5, id="cross"),
        pytest.param(disc(50, 100, 40) | disc(190, 100, 40) | box(50, 92, 190, 108), 3, id="dumbbell"),
        pytest.param(disc(80, 100, 50) | disc(170, 100, 50), 2, id="two discs"),
        pytest.param(TABLE, 4, id="table"),
        pytest.param(TABLE[30:170, 20:220], 4, id="table at the border"),
        pytest.param(MUG, 2, id="mug"),
    ],
)
def test_parts_come_off_however_the_shape_is_turned_or_scaled(mask, parts):
    assert decompose(mask).parts == parts
    changed = ndimage.rotate(ndimage.zoom(np.pad(mask, 3) * 1.0, 1.4, order=1), 31, order=1) > 0.5
    assert decompose(changed).parts == parts


@pytest.mark.parametrize("turn", [0, 0.3, 0.8])
def test_petals_come_off_though_only_narrow_slits_part_them(turn):
    y, x = np.indices((700, 700)) - 350
    radius, petal = np.hypot(x, y), np.abs(np.cos(3 * (np.arctan2(y, x) + turn)))
    assert decompose((radius < 60) | ((radius < 330 * np.sqrt(petal)) & (radius * petal > 3))).parts == 7


def test_a_long_scratch_does_not_cut_a_shape_in_two():
    mask = np.ones((280, 460), bool)
    mask[15:-15, 228:233] = False
    assert decompose(mask).parts == 1


@pytest.mark.parametrize("seed", range(3))
def test_quarter_turns_and_mirrors_give_the_same_parts(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(90, 120)), 5) > 0
    pieces = ndimage.label(noise)[0]
    mask = pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()
    found = decompose(mask)
    assert found.parts > 1
    for face, labels in (mask, found.labels), (mask.T, found.labels.T):
        for turns in range(4):
            turned = decompose(np.rot90(face, turns))
            assert turned.parts == found.parts
            assert np.allclose(cut_lengths(turned), cut_lengths(found), rtol=0, atol=1e-9)
            assert compare_partitions(turned.labels, np.rot90(labels, turns)).hamming < 0.01


def cut_lengths(found):
    return np.linalg.norm(found.cuts[:, :2] - found.cuts[:, 2:], axis=1)


def test_legs_that_share_a_root_come_off_with_no_sliver_between_them_and_the_body():
    legs = [box(left, 100, left + 14, 190) for left in (75, 101, 127, 153)]
    found = decompose(disc(120, 70, 65) | np.any(legs, axis=0))
    assert found.parts == 5 and len({found.labels[leg][-1] for leg in legs}) == 4


def test_a_combs_teeth_come_off_though_each_is_a_small_share_of_it():
    y, x = np.indices((280, 648))
    assert decompose((y > 200) | (x % 16 < 8)).parts >= 40  # of 41 teeth; an outer one may stay on the spine


def test_only_cuts_make_parts_however_thin_the_teeth():
    y, x = np.indices((750, 750))
    found = decompose((y > 675) | (x % 8 < 4))
    assert found.parts == len(found.cuts) + 1


def test_a_tolerance_leaves_shallower_corners_alone():
    assert [decompose(TABLE, tolerance=degrees).parts for degrees in (35, 120)] == [4, 1]


def test_a_salience_is_told_the_measures_worked_out_on_paper():
    seen = []
    decompose(polygon(TEE), salience=lambda cuts: seen.append(cuts) or cuts.length)
    [cuts] = seen
    stem = np.where(cuts.double, cuts.pinch, 0).argmax()
    assert cuts.area[stem] == pytest.approx(4800 / 14800, abs=0.02)
    assert cuts.protrusion[stem] == pytest.approx(40 / 280, abs=0.04)
    assert (cuts.notch[stem], cuts.pinch[stem]) == pytest.approx((np.pi / 2, np.pi / 2), abs=0.15)


def test_a_tables_legs_are_cut_where_they_meet_its_top():
    found = decompose(TABLE)
    assert np.allclose(found.cuts[:, 1::2], 110, atol=5)
    truth = np.where(Y < 110, 1, 2 + X // 80) * TABLE
    assert compare_partitions(found.labels, truth).hamming < 0.01
    assert found.labels[50, 100] == 1


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("salience", ["limbs", "short-cut"])
def test_parts_are_numbered_by_size_and_cover_any_shape(seed, salience):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(70, 90)), 1 + seed) > 0
    found = decompose(mask, salience=salience)
    areas = np.bincount(found.labels.ravel())[1:]
    assert np.array_equal(found.labels > 0, mask)
    assert len(areas) == found.parts and areas.min() > 0 and (np.diff(areas) <= 0).all()


def test_the_salience_measure_can_be_swapped():
    assert decompose(TABLE, salience=lambda cuts: np.zeros_like(cuts.length)).parts == 1
    with pytest.raises(UsageError, match="limbs"):
        decompose(TABLE, salience="longest")


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return Image.open(file)


@pytest.mark.parametrize(
    "picture",
    [
        Image.fromarray(TABLE),
        Image.fromarray(~TABLE),
        TABLE.astype(np.uint8),
        saved(Image.fromarray(TABLE.astype(np.uint16) * 900 + 300), "PNG"),
        saved(Image.fromarray(~TABLE).convert("RGB"), "JPEG", quality=40),
        Image.fromarray(TABLE).convert("L").filter(ImageFilter.GaussianBlur(1)),
        np.where(TABLE[..., None], (255, 0, 0), (0, 130, 0)),
        Image.fromarray(np.dstack([X, Y, X, TABLE * 255]).astype(np.uint8)),
    ],
    ids=["white", "black", "ones", "16-bit", "JPEG", "soft", "red on green", "alpha"],
)
def test_a_mask_reads_the_same_however_it_was_saved(picture):
    assert np.mean(as_mask(picture) != TABLE) < 0.001


def test_a_blank_picture_is_empty_if_black_and_full_if_white():
    assert not as_mask(Image.new("L", (9, 9))).any()
    assert as_mask(Image.new("RGB", (9, 9), "white")).all()
    assert not as_mask(Image.new("RGBA", (9, 9), (255, 255, 255, 0))).any()


def test_a_night_scene_is_not_taken_for_a_mask():
    with pytest.raises(VeduteError, match="photograph"):
        as_mask(np.where(disc(120, 100, 8), 255, np.maximum(120 - 3 * np.hypot(X - 120, Y - 100), 0)))


def test_the_command_writes_json_labels_and_every_step(tmp_path):
    Image.fromarray(~MUG).save(tmp_path / "mug.png")
    outputs = ["--labels", tmp_path / "parts.png", "--svg", tmp_path / "steps.svg", "--step", "all"]
    assert run(tmp_path / "mug.png", *outputs).startswith("2 parts, 2 cuts.")
    answer = json.loads(run(tmp_path / "mug.png", "--json", *outputs))
    assert (answer["parts"], np.shape(answer["cuts"])) == (2, (2, 4))
    assert np.array_equal(Image.open(tmp_path / "parts.png"), decompose(MUG).labels)
    panels = ElementTree.parse(tmp_path / "steps.svg").findall("{*}svg")
    assert tuple(panel.get("id") for panel in panels) == STEPS
    assert all(path.get("d") for panel in panels for path in panel)


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("t.json", json.dumps([[x / 100, y / 100] for x, y in TEE]), "utf-8"),
        ("t.geojson", json.dumps({"geometry": {"coordinates": [[[x / 100, y / 100, 7] for x, y in TEE]]}}), "utf-16"),
        ("t.csv", "x;y\r\n" + "\r\n".join(f"{x / 100};{y / 100}".replace(".", ",") for x, y in TEE), "utf-8-sig"),
    ],
    ids=["JSON", "GeoJSON", "spreadsheet"],
)
def test_a_polygons_cuts_are_in_its_own_units(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    (cut,) = json.loads(run(tmp_path / name, "--json"))["cuts"]
    assert np.allclose(sorted(np.reshape(cut, (2, 2)).tolist()), [(1, 0.7), (1.4, 0.7)], atol=0.04)


def test_bad_input_is_named_and_nothing_is_overwritten(tmp_path):
    Image.fromarray(((X + Y) / 2 + 30 * TABLE).astype(np.uint8)).save(tmp_path / "photo.jpg")
    Image.fromarray(TABLE).save(tmp_path / "table.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "table.png").read_bytes()[:90])
    (tmp_path / "line.txt").write_text("0 0\n1 1\n")
    (tmp_path / "mine.svg").write_text("<svg/>")
    for arguments, reason in [
        (["photo.jpg"], "photograph"),
        (["cut.png"], "damaged"),
        (["missing.png"], "missing.png"),
        (["line.txt"], "three vertices"),
        (["table.png", "--labels", tmp_path / "table.png"], "is the input"),
        (["table.png", "--svg", tmp_path / "mine.svg"], "not drawn by vedute"),
    ]:
        with pytest.raises(VeduteError, match=reason):
            run(tmp_path / arguments[0], *arguments[1:])


def test_partition_errors_match_those_worked_out_on_paper():
    errors = compare_partitions([[1, 1, 1, 1, 0]], [[5, 5, 5, 9, 0]])
    assert (errors.rand, errors.hamming) == (3 / 6, (1 / 4 + 0) / 2)
    assert compare_partitions([[1, 2, 2]], [[7, 3, 3]]).rand == 0
