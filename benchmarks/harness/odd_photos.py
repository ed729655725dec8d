"""Seeded folders of photos that nothing was tuned on. Each function writes `count` of them, from real `files`."""

import shutil
import struct

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import IFD, Base

from vedute.simulation.render import take_shot
from vedute.simulation.scenery import invented_picture

SENSOR, SMALL = (4032, 3024), (640, 480)
_GRAIN = 5  # grey levels; it brings a JPEG to a phone's 4 to 5 MB
_FRAMES_A_PICTURE = 25
# Display P3's red, green and blue as XYZ, adapted to D50 as a profile holds them.
_P3 = {b"rXYZ": (0.5151, 0.2412, -0.0011), b"gXYZ": (0.2920, 0.6922, 0.0419), b"bXYZ": (0.1571, 0.0666, 0.7841)}


def originals(folder, files, count):
    for number, path in enumerate(files[:count]):
        shutil.copy(path, folder / f"{number:05}.jpg")


def camera_jpeg(folder, files, count):
    for number, (picture, tags) in enumerate(_exposures(files[:count], SENSOR)):
        picture.save(folder / f"{number:05}.jpg", quality=93, **tags)


def camera_heic(folder, files, count):
    """In tiles of 512 pixels, as an iPhone writes them."""
    pillow_heif.register_heif_opener()
    for number, (picture, tags) in enumerate(_exposures(files[:count], SENSOR)):
        picture.save(
            folder / f"{number:05}.heic", quality=50, tile_size=512, enc_params={"preset": "ultrafast"}, **tags
        )


def thumbnails(folder, files, count):
    for number, path in enumerate(files[:count]):
        picture = _upright(path)
        picture.thumbnail((256, 256))
        picture.save(folder / f"{number:05}.jpg", quality=85)


def strangers(folder, files, count):
    """Invented, since no set of real photos is sure to be free of matches."""
    for number in range(count):
        invented_picture(number).save(folder / f"{number:05}.jpg", quality=85)


def facade(folder, files, count):
    picture = detailed_picture(files)
    for number in range(count):
        take_shot(picture, number).save(folder / f"{number:05}.jpg", quality=85)


def copies(folder, files, count):
    originals(folder, [_by_size(files, 0.5)] * count, count)


def loop(folder, files, count):
    """A shaky camera that moves once around a ring of invented pictures."""
    pictures = [np.asarray(invented_picture(seed, (640, 560))) for seed in range(count // _FRAMES_A_PICTURE)]
    random = np.random.default_rng(0)
    for number in range(count):
        at, share = divmod(number / _FRAMES_A_PICTURE, 1)
        wall = np.hstack([pictures[(int(at) + step) % len(pictures)] for step in range(3)])
        centre = np.array([360 + 640 * share, 280 + random.uniform(-8, 8)])
        motion = cv2.getRotationMatrix2D(centre, random.uniform(-2, 2), random.uniform(0.97, 1.03))
        motion[:, 2] += np.divide(SMALL, 2) - centre
        Image.fromarray(cv2.warpAffine(wall, motion, SMALL)).save(folder / f"{number:05}.jpg", quality=85)


def detailed_picture(files):
    """A photo that is rich in detail, going by its file's size."""
    return _upright(_by_size(files, 0.95))


def _upright(path):
    return ImageOps.exif_transpose(Image.open(path)).convert("RGB")


def _cropped(path):
    picture = _upright(path)
    return ImageOps.fit(picture, SMALL if picture.width >= picture.height else SMALL[::-1])


def _by_size(files, quantile):
    return sorted(files, key=lambda path: path.stat().st_size)[int(quantile * len(files))]


def _exposures(files, size):
    """Each photo enlarged and grainy, with its tags. Tall ones lie on their side, and every other one is Display P3."""
    random, profile = np.random.default_rng(0), _display_p3()
    grain = random.normal(0, _GRAIN, (size[1] + 256, size[0], 1)).round().astype(np.int8).repeat(3, axis=2)
    for number, path in enumerate(files):
        picture = _cropped(path)
        exif, is_tall = Image.Exif(), picture.height > picture.width
        exif.update({Base.Orientation: 6 if is_tall else 1, Base.Make: "Simulated", Base.Model: "12 MP"})
        exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = f"2024:06:01 {number // 60 % 24:02}:{number % 60:02}:00"
        pixels = cv2.resize(np.rot90(picture, int(is_tall)), size, interpolation=cv2.INTER_CUBIC)
        pixels = cv2.add(pixels, grain[random.integers(256) :][: size[1]], dtype=cv2.CV_8U)
        yield Image.fromarray(pixels), {"exif": exif.tobytes(), "icc_profile": profile if number % 2 else None}


def _display_p3():
    """An sRGB profile, whose curves Display P3 shares, with other primaries and another name."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    struct.pack_into(">6H", profile, 24, 2024, 1, 1, 0, 0, 0)  # the time of making
    for tag, xyz in _P3.items():
        [start] = struct.unpack_from(">I", profile, profile.index(tag, 128) + 4)
        struct.pack_into(">3i", profile, start + 8, *(round(value * 2**16) for value in xyz))
    return bytes(profile).replace("sRGB built-in".encode("utf-16-be"), "Display P3   ".encode("utf-16-be"))
