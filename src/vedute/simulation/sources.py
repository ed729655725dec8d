"""The pictures that a simulated crowd photographs."""

from importlib.util import find_spec
from pathlib import Path

from PIL import Image, ImageOps

from vedute.errors import MissingExtra, VeduteError

# The wheel's other pictures are too bare (moon, clock), too repetitive (brick) or show a scene again (the right half
# of the motorcycle's stereo pair).
_SAMPLES = (
    "motorcycle_left.png",
    "astronaut.png",
    "coffee.png",
    "chelsea.png",
    "rocket.jpg",
    "camera.png",
    "hubble_deep_field.jpg",
    "coins.png",
    "ihc.png",
)


def sample_sources() -> list[Path]:
    """List the photos inside scikit-image's wheel, one for each scene. Nothing is imported or downloaded."""
    package = find_spec("skimage")
    if package is None or package.origin is None:
        raise MissingExtra("Simulating a crowd from sample photos", "demo")
    paths = (Path(package.origin).parent / "data" / name for name in _SAMPLES)
    return [path for path in paths if path.is_file()]


def load_source(path: Path, side: int) -> Image.Image:
    """Read a picture upright, and small enough that shots of `side` pixels can be sampled from it without aliasing."""
    try:
        with Image.open(path, formats=("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF")) as picture:
            picture.thumbnail((side * 3 // 2, side * 3 // 2))
            return ImageOps.exif_transpose(picture).convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        raise VeduteError(f"Cannot simulate shots of {path}: {error}") from error
