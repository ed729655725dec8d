"""The fast routes for cameras' JPEG and HEIC files show what libjpeg and libheif do, and leave odd ones to those."""

import io
import struct
from contextlib import closing

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms
from PIL.ExifTags import Base

from vedute.errors import UnreadablePhoto
from vedute.mining.executors.decoders import Decoders
from vedute.photos import decoding
from vedute.photos.decoding import decode, skim_jpeg
from vedute.photos.heic import read_heic


def scenery(width, height, grain=6):
    random = np.random.default_rng(0)
    smooth = cv2.resize(random.uniform(30, 225, (5, 6, 3)), (width, height), interpolation=cv2.INTER_LINEAR)
    return Image.fromarray((smooth + random.normal(0, grain, (height, width, 1))).clip(0, 255).astype(np.uint8))


def tags(orientation):
    exif = Image.Exif()
    exif.update({Base.Orientation: orientation, Base.Artist: "Ada"})
    return exif.tobytes()


def jpeg(image, **options):
    image.save(stream := io.BytesIO(), "JPEG", **options)
    return stream.getvalue()


def heic(image, **options):
    file = image if isinstance(image, pillow_heif.HeifFile) else pillow_heif.from_pillow(image)
    file.save(stream := io.BytesIO(), quality=60, enc_params={"preset": "ultrafast"}, **options)
    return stream.getvalue()


def outcome(data, side):
    try:
        picture = decode(data, max_side=side)
    except UnreadablePhoto as error:
        return str(error), np.zeros(1)
    return (picture.width, picture.height, picture.image.size), np.asarray(picture.image, int)


def difference_from_plain_route(data, side):
    """The mean, in levels."""
    facts, pixels = outcome(data, side)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "skim_jpeg", lambda *_: None)
        patch.setattr(decoding, "read_heic", lambda _: None)
        plain_facts, plain_pixels = outcome(data, side)
    assert facts == plain_facts
    return np.abs(pixels - plain_pixels).mean()


@pytest.fixture
def small_jpegs_too(monkeypatch):
    monkeypatch.setattr(decoding, "_PIXELS_TO_SKIM", range(1, 10**7))


JPEGS = [
    {},
    {"quality": 100, "subsampling": "4:4:4"},  # blocks that have no end mark, and long codes
    {"quality": 93, "subsampling": "4:2:2", "exif": tags(6)},
    {"quality": 30, "optimize": True},
    {"quality": 98, "optimize": True, "restart_marker_blocks": 7},
    {"restart_marker_rows": 1, "exif": tags(3)},
]


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_skimmed_jpeg_has_libjpegs_block_means_and_its_look(mode, options, small_jpegs_too):
    data = jpeg(scenery(515, 387).convert(mode), **options)
    eighth = Image.open(io.BytesIO(data))
    eighth.draft("L", (64, 48))
    assert np.array_equal(skim_jpeg(data, 64).planes[0].samples[:49, :65], eighth)
    assert skim_jpeg(data, 82).planes[0].across == 4
    assert max(difference_from_plain_route(data, side) for side in (50, 82, 128)) < 2


def test_skimming_keeps_detail_as_well_as_libjpeg_does(small_jpegs_too):
    image = Image.fromarray(cv2.resize(np.random.default_rng(0).integers(0, 256, (60, 80), np.uint8), (512, 384)))
    truth, reduced = np.asarray(image.resize((80, 60)), int), Image.open(io.BytesIO(data := jpeg(image, quality=95)))
    reduced.draft(None, (80, 60))
    skimmed, plain = (np.asarray(decode(photo, max_side=80).image)[..., 0] for photo in (data, reduced))
    assert np.abs(skimmed - truth).mean() < 1.05 * np.abs(plain - truth).mean()


@pytest.mark.parametrize(("mode", "options"), [("CMYK", {}), ("RGB", {"keep_rgb": True}), ("RGB", {"progressive": 1})])
def test_other_kinds_of_jpeg_are_left_to_libjpeg(mode, options, small_jpegs_too):
    assert difference_from_plain_route(jpeg(scenery(256, 192).convert(mode), **options), 40) == 0


@pytest.mark.parametrize("options", JPEGS[1::3])
def test_a_damaged_jpeg_fares_as_with_libjpeg(options, small_jpegs_too):
    random, whole = np.random.default_rng(0), jpeg(scenery(128, 96), **options)
    first_scan = whole.index(b"\xff\xda") + 14
    for _ in range(20):
        at = random.integers(first_scan, len(whole) - 40)
        assert difference_from_plain_route(whole[:at], 16) == 0
        assert difference_from_plain_route(whole[:at] + b"\xff\xd9" + whole[at + 2 :], 16) == 0
        garbled = np.frombuffer(whole, np.uint8).copy()
        garbled[random.integers(2, first_scan + 100, 2)] = random.integers(256, size=2)
        skim_jpeg(garbled.tobytes(), 20)  # outside the decoders, so it must not even raise


def test_a_decoder_gives_the_pixels_and_the_metadata_of_a_skimmed_jpeg():
    data = jpeg(scenery(64, 48).resize((2560, 1600)), exif=tags(6))
    with closing(Decoders()) as decoders:
        picture, metadata = decoders.decode_with_metadata(data, 640)
    assert skim_jpeg(data, 640) and (picture.width, picture.height, metadata.owner) == (1600, 2560, "Ada")
    assert picture.image == decode(data, max_side=640).image


def deep(image):
    return pillow_heif.from_bytes("RGB;16", image.size, (np.asarray(image, "<u2") * 257).tobytes())


def without_colour_box(data):
    return data.replace(b"colrnclx", b"freenclx")


def with_range_in_container(data, flag):
    at = data.index(b"colrnclx") + 14
    return data[:at] + bytes([flag << 7]) + data[at + 1 :]


@pytest.mark.parametrize(
    "write",
    [
        lambda image: heic(image, tile_size=128, exif=tags(6), color_primaries=12),
        lambda image: heic(image, chroma=444, exif=tags(7), matrix_coefficients=1, full_range_flag=0),
        lambda image: heic(deep(image), chroma=422, tile_size=128, matrix_coefficients=9),
        lambda image: heic(image.resize((251, 131)), exif=tags(2)),
        lambda image: with_range_in_container(heic(image, full_range_flag=0), 1),
        lambda image: without_colour_box(heic(image, matrix_coefficients=1, full_range_flag=0)),
        lambda image: without_colour_box(heic(image, tile_size=128, matrix_coefficients=1, full_range_flag=0)),
    ],
)
def test_ffmpeg_shows_a_heic_as_libheif_does(write):
    data = write(scenery(250, 134))
    assert all(0 < difference_from_plain_route(data, side) < 1.5 for side in (20, 40, 250))


@pytest.mark.parametrize(
    ("mode", "options"), [("RGBA", {}), ("L", {}), ("RGB", {"matrix_coefficients": 0, "chroma": 444})]
)
def test_other_kinds_of_heic_are_left_to_libheif(mode, options):
    data = heic(scenery(64, 64).convert(mode), **options)
    assert decode(data, max_side=16).width == 64 and difference_from_plain_route(data, 16) == 0


def test_a_full_range_that_the_container_calls_limited_stays_full():
    data = heic(scenery(64, 64))
    assert decode(with_range_in_container(data, 0), max_side=64).image == decode(data, max_side=64).image


def test_a_heic_with_a_missing_or_garbled_tile_fares_as_with_libheif():
    whole = heic(scenery(128, 64), tile_size=64)
    tile = read_heic(whole).tiles[1]
    for data in whole[:-50], whole.replace(tile, bytes(len(tile))), whole.replace(tile, b"\xff" * len(tile)):
        assert difference_from_plain_route(data, 32) == 0


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_preview_that_an_edit_left_stale_is_never_shown(mode):
    original = heic(scenery(128, 96).convert(mode), thumbnails=[64])
    [before], [after] = (read_heic(data).tiles for data in (original, heic(Image.new(mode, (128, 96)))))
    spare = len(before) - len(after) - 4
    edited = original.replace(
        before, after + struct.pack(">I", spare) + b"\x4c\x01".ljust(spare - 1, b"\xff") + b"\x80"
    )
    assert np.asarray(pillow_heif.open_heif(edited)[0].get_thumbnail(0)).mean() > 100
    assert np.asarray(decode(edited, max_side=48).image).max() < 4


@pytest.mark.parametrize("red", [0.5151, 0.48])
def test_a_profile_is_followed_whether_or_not_it_is_display_p3(red):
    profile = bytearray(ImageCms.ImageCmsProfile(srgb := ImageCms.createProfile("sRGB")).tobytes())
    colorants = {b"rXYZ": (red, 0.2412, -0.0011), b"gXYZ": (0.292, 0.6922, 0.0419), b"bXYZ": (0.1571, 0.0666, 0.7841)}
    for tag, xyz in colorants.items():
        [start] = struct.unpack_from(">I", profile, profile.index(tag, 128) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(value * 2**16) for value in xyz))
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8))
    image.info["icc_profile"] = bytes(profile).replace("sRGB".encode("utf-16-be"), "Wide".encode("utf-16-be"))
    expected = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb)
    assert np.abs(np.asarray(decode(image, max_side=300).image, int) - expected).max() <= 2
