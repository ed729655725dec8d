"""The command that cuts a shape into parts."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from vedute.cli.output import Json, counted, print_json, print_table, say
from vedute.errors import UnreadablePhoto, UsageError, VeduteError
from vedute.pipeline.progress import TerminalProgress

if TYPE_CHECKING:
    from PIL import Image

_MAX_PIXELS = 50_000_000
_MAX_POLYGON_BYTES = 32 * 2**20

Step = Literal["exterior-axis", "corners", "interior-axis", "raw-cuts", "distinct-cuts", "parts", "all"]


def shape(
    image: Annotated[Path, typer.Argument(help="A mask, a cut-out with transparency, or a polygon in JSON or CSV.")],
    labels: Annotated[Path | None, typer.Option(metavar="PNG", help="Save each pixel's part number.")] = None,
    svg: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the parts, or a step, as SVG.")] = None,
    step: Annotated[Step, typer.Option(help="What the SVG shows.")] = "parts",
    foreground: Annotated[Literal["auto", "light", "dark"], typer.Option(help="Which tone is the shape.")] = "auto",
    salience: Annotated[str, typer.Option(help="How cuts are chosen: limbs or short-cut.")] = "limbs",
    tolerance: Annotated[float, typer.Option(help="Degrees of concavity that a part may keep.")] = 35.0,
    json: Json = False,
) -> None:
    """Cut a silhouette into its parts."""
    from vedute.drawing.decomposition import decomposition_svg, label_image
    from vedute.drawing.saving import save_drawing
    from vedute.photos.decoding import read_file
    from vedute.pipeline.run import announcing_compilation
    from vedute.shapes.decomposition import decompose
    from vedute.shapes.masks import as_mask, fill_polygon
    from vedute.shapes.polygon_files import SUFFIXES, parse_rings
    from vedute.store.shards import write_whole

    _check_outputs(image, labels, svg, step)
    try:
        data = read_file(image)
        is_polygon = image.suffix.lower() in SUFFIXES
        if is_polygon and len(data) > _MAX_POLYGON_BYTES:
            raise VeduteError(f"a polygon's file can have at most {_MAX_POLYGON_BYTES // 2**20} MiB")
        polygon = fill_polygon(parse_rings(data)) if is_polygon else None
        mask = polygon.mask if polygon else as_mask(_decoded(data), foreground=foreground)
    except VeduteError as error:
        raise VeduteError(f"{image}: {error}") from error
    with announcing_compilation(TerminalProgress()):
        found = decompose(mask, salience=salience, tolerance=tolerance)
        if labels:
            save_drawing(label_image(found), labels)
        if svg:
            write_whole(svg, decomposition_svg(found, step).encode())
    cuts = (polygon.to_polygon(found.cuts) if polygon else found.cuts.round(2)).tolist()
    if json:
        print_json({"parts": found.parts, "cuts": cuts})
        return
    say(f"{counted(found.parts, 'part')}, {counted(len(cuts), 'cut')}." if found.parts else "The mask is empty.")
    if cuts:
        print_table(["x0", "y0", "x1", "y1"], ([float(f"{value:.8g}") for value in cut] for cut in cuts))


def partitions(
    first: Annotated[Path, typer.Argument(help="A label image, as `vedute shape --labels` saves it.")],
    second: Annotated[Path, typer.Argument(help="Another of the same size. 0 is off the shape in both.")],
    json: Json = False,
) -> None:
    """Measure how far two partitions of a shape differ: the Hamming and Rand errors."""
    import numpy as np

    from vedute.evaluation.partitions import compare_partitions
    from vedute.photos.decoding import read_file

    def labels(path: Path) -> np.ndarray:
        try:
            picture = _decoded(read_file(path))
        except VeduteError as error:
            raise VeduteError(f"{path}: {error}") from error
        if len(picture.getbands()) == 1:
            return np.asarray(picture)
        return np.asarray(picture.convert("RGB")) @ [2**16, 2**8, 1]  # each colour is a part

    errors = compare_partitions(labels(first), labels(second))
    print_json(errors) if json else say(f"Hamming {errors.hamming:.3f}, Rand {errors.rand:.3f}")


def _check_outputs(image: Path, labels: Path | None, svg: Path | None, step: str) -> None:
    from vedute.drawing.decomposition import SVG_OPENING
    from vedute.drawing.saving import check_drawing_path

    if step != "parts" and not svg:
        raise UsageError("--step says what the SVG shows, so it needs --svg FILE")
    for path, suffix in ((labels, ".png"), (svg, ".svg")):
        if path and path.suffix.lower() != suffix:
            raise UsageError(f"the name {path.name} must end in {suffix}")
        if path and path.exists() and image.exists() and path.samefile(image):
            raise UsageError(f"{path} is the input; name another file")
    if labels:
        check_drawing_path(labels)
    if svg and svg.exists() and not (svg.is_file() and svg.read_bytes().startswith(SVG_OPENING.encode())):
        raise VeduteError(f"{svg} exists and was not drawn by vedute; name another file")


def _decoded(data: bytes) -> "Image.Image":
    """The picture as stored: decoding it as a photo would flatten its transparency and its 16-bit values."""
    from vedute.photos.formats import sniff
    from vedute.photos.opening import open_header

    kind = sniff(data)
    if kind is None or kind == "RAW":
        raise UnreadablePhoto("not a mask in a supported format, or a polygon named .json, .geojson, .csv or .txt")
    try:
        picture = open_header(data, kind)
        if picture.width * picture.height <= _MAX_PIXELS:
            picture.load()
    except Exception as error:  # codecs raise nearly every built-in exception on damaged input
        raise UnreadablePhoto(f"damaged or of an unsupported kind ({error})") from error
    if picture.width * picture.height > _MAX_PIXELS:
        raise UnreadablePhoto(f"a mask can have at most {_MAX_PIXELS // 10**6} megapixels; reduce it first")
    if getattr(picture, "damaged", False):
        raise UnreadablePhoto("the JPEG is cut short or damaged")
    return picture
