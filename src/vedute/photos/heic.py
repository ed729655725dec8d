"""The HEIC files that cameras write (ISO/IEC 23008-12), decoded by FFmpeg, which is twice as fast at it as libheif.

Each tile is reduced as soon as it is decoded. FFmpeg's own reader of the container refuses some phones' files,
so the boxes are read here. Any file that is unusual or damaged is left to libheif.
"""

import io
import itertools
import math
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np

from vedute.photos.formats import boxes
from vedute.photos.planes import LUMA_WEIGHTS, Coding, Plane

_UNDERSTOOD = {b"hvcC", b"ispe", b"pixi", b"colr", b"clli", b"mdcv", b"pasp"}
_TRANSFORMS = {b"clap", b"irot", b"imir"}
_PIXEL_FORMATS = {f"yuv{kind}p{depth}" for kind in (420, 422, 444) for depth in ("", "10le", "12le")}
_PIXEL_FORMATS |= {"yuvj420p", "yuvj422p", "yuvj444p"}
_FULL_RANGE = 2  # in FFmpeg
_MAX_THREADS = 8
# What each EXIF orientation makes of [[0, 1], [2, 3]].
_CORNERS = (
    (0, 1, 2, 3),
    (1, 0, 3, 2),
    (3, 2, 1, 0),
    (2, 3, 0, 1),
    (0, 2, 1, 3),
    (2, 0, 3, 1),
    (3, 1, 2, 0),
    (1, 3, 0, 2),
)

Properties = list[tuple[bytes, bytes]]  # names and contents, in the order in which they apply


class Heic(NamedTuple):
    """The main picture of a file, not yet decoded or turned."""

    size: tuple[int, int]
    orientation: int | None  # as in EXIF; None if the container names no turn
    tile_size: tuple[int, int]
    columns: int
    tiles: list[bytes]
    configuration: bytes  # of the decoder, which all tiles share
    coding: Coding | None  # None if only the tiles name it


def read_heic(data: bytes) -> Heic | None:
    """None unless the main picture is in HEVC, whole or as a grid of like tiles."""
    try:
        return _main_picture(data)
    except (LookupError, ValueError, struct.error):
        return None


def _main_picture(data: bytes) -> Heic | None:
    meta = dict(boxes(dict(boxes(data))[b"meta"][4:]))
    main, kinds, properties = int.from_bytes(meta[b"pitm"][4:]), _kinds(meta[b"iinf"]), _properties(meta[b"iprp"])
    contents, own = _contents(meta[b"iloc"], memoryview(data), meta.get(b"idat", memoryview(b""))), properties[main]
    size, tiles, rows, columns = struct.unpack(">4xII", dict(own)[b"ispe"]), [main], 1, 1
    if kinds[main] == b"grid":
        grid, tiles = b"".join(contents[main]), _inputs(meta[b"iref"])[main]
        rows, columns = grid[2] + 1, grid[3] + 1
        if size != struct.unpack_from(">II" if grid[1] & 1 else ">HH", grid, 4):
            return None
        if _TRANSFORMS & dict(properties[tiles[0]]).keys():
            return None
    shared = properties[tiles[0]]
    tile_size = struct.unpack(">4xII", dict(shared)[b"ispe"])
    if len(tiles) != rows * columns or any((kinds[tile], properties[tile]) != (b"hvc1", shared) for tile in tiles):
        return None
    codes = [colour for name, colour in own + shared if name == b"colr" and colour.startswith(b"nclx")]
    coding = Coding(int.from_bytes(codes[0][8:10]), codes[0][10] >= 128) if codes else None
    coded = [b"".join(contents[tile]) for tile in tiles]
    size, orientation = _transformed(size, own)
    if 0 in tile_size or (columns, rows) != (math.ceil(size[0] / tile_size[0]), math.ceil(size[1] / tile_size[1])):
        return None
    return Heic(size, orientation, tile_size, columns, coded, dict(shared)[b"hvcC"], coding)


def _transformed(size: tuple[int, ...], properties: Properties) -> tuple[tuple[int, int], int | None]:
    """The size without the encoder's padding, and the orientation."""
    (width, height), corners, is_turned = size, np.arange(4).reshape(2, 2), False
    for name, content in properties:
        if name == b"clap":
            fractions = struct.unpack(">IIIIiIiI", content)
            across, down, right, lower = (a / (b or 1) for a, b in zip(fractions[::2], fractions[1::2], strict=True))
            if is_turned or (across - 2 * right, down - 2 * lower) != (width, height) or max(right, lower) > 0:
                raise ValueError("a crop that does not start at the corner")
            width, height = int(across), int(down)
        elif name == b"irot":
            corners, is_turned = np.rot90(corners, content[0] & 3), True
        elif name == b"imir":
            corners, is_turned = np.flip(corners, content[0] & 1), True
    return (width, height), 1 + _CORNERS.index(tuple(corners.flat)) if is_turned else None


class _Fields(io.BytesIO):
    """The content of a box that starts with a version and flags."""

    def __init__(self, content: memoryview) -> None:
        super().__init__(content)
        self.version, self.flags = self.number(1), self.number(3)

    def number(self, length: int) -> int:
        if len(field := self.read(length)) < length:
            raise ValueError("a box is cut short")
        return int.from_bytes(field)


def _kinds(iinf: memoryview) -> dict[int, bytes]:
    entries = (entry for _, entry in boxes(iinf[8 if iinf[0] else 6 :]))
    return dict(struct.unpack_from(">4xI2x4s" if entry[0] > 2 else ">4xH2x4s", entry) for entry in entries)


def _inputs(iref: memoryview) -> dict[int, list[int]]:
    """The items that each derived one is made of."""
    width, inputs = 4 if iref[0] else 2, {}
    for name, content in boxes(iref[4:]):
        if name == b"dimg":
            inputs[int.from_bytes(content[:width])] = np.frombuffer(content[width + 2 :], f">u{width}").tolist()
    return inputs


def _properties(iprp: memoryview) -> dict[int, Properties]:
    """An item that cannot be shown without some other property is left out."""
    parts, found = dict(boxes(iprp)), {}
    listed, ipma = [(name, bytes(content)) for name, content in boxes(parts[b"ipco"])], _Fields(parts[b"ipma"])
    length, essential = (2, 0x8000) if ipma.flags & 1 else (1, 0x80)
    for _ in range(ipma.number(4)):
        item = ipma.number(4 if ipma.version else 2)
        links = [divmod(ipma.number(length), essential) for _ in range(ipma.number(1))]
        if {listed[place - 1][0] for is_essential, place in links if is_essential} <= _UNDERSTOOD | _TRANSFORMS:
            found[item] = [listed[place - 1] for _, place in links if place]
    return found


def _contents(iloc: memoryview, file: memoryview, idat: memoryview) -> dict[int, list[memoryview]]:
    """The pieces of each item that is all there."""
    fields, found = _Fields(iloc), {}
    (offset_bytes, length_bytes), (base_bytes, index_bytes) = divmod(fields.number(1), 16), divmod(fields.number(1), 16)
    item_bytes = 4 if fields.version > 1 else 2
    for _ in range(fields.number(item_bytes)):
        item, method = fields.number(item_bytes), fields.number(2) & 15 if fields.version else 0
        is_elsewhere, base, pieces = fields.number(2) or method > 1, fields.number(base_bytes), []
        for _ in range(fields.number(2)):
            fields.number(index_bytes if fields.version else 0)
            start, length = base + fields.number(offset_bytes), fields.number(length_bytes)
            pieces.append((idat if method else file)[start : start + length])
            is_elsewhere = is_elsewhere or not 0 < length == len(pieces[-1])
        if not is_elsewhere:
            found[item] = pieces
    return found


def decode_tiles(heic: Heic, block: int) -> tuple[list[Plane], Coding] | None:
    """Up to `block` x `block` pixels make one sample: the largest power of two that leaves none astride two tiles."""
    import av

    if len(heic.tiles) > 1:
        block = min(block, math.gcd(*heic.tile_size, 2**16))
    block = 2 ** max(0, block.bit_length() - 1)
    planes: list[Plane] = []
    missing, coding = set(range(len(heic.tiles))), Coding()
    try:
        for frame in _frames(heic, is_reduced=block > 1):
            # The container decides, but some of Sony's cameras call a full range limited there.
            named = heic.coding or Coding(frame.colorspace, False)
            coding = Coding(named.matrix, named.is_full_range or frame.color_range == _FULL_RANGE)
            if (frame.width, frame.height) != heic.tile_size or frame.is_corrupt or frame.pts not in missing:
                return None
            if frame.format.name not in _PIXEL_FORMATS or coding.matrix not in LUMA_WEIGHTS:
                return None
            missing.remove(frame.pts)
            planes = planes or [_empty_plane(heic.size, block, frame, number) for number in range(3)]
            row, column = divmod(frame.pts, heic.columns)
            for number, plane in enumerate(planes):
                _place(frame, number, plane, (column * frame.width, row * frame.height), heic.size)
    except (av.FFmpegError, ValueError):
        return None
    return None if missing else (planes, coding)


def _frames(heic: Heic, *, is_reduced: bool) -> Iterator[Any]:
    """Each has its tile's number as its time."""
    import av

    decoder = av.CodecContext.create("hevc", "r")
    decoder.extradata = heic.configuration
    # No sample is predicted from a filtered one, and averaging hides the blocks' edges as well as the filters do.
    decoder.options = {
        "skip_loop_filter": "all" if is_reduced else "none",
        "err_detect": "explode",
        "max_pixels": str((heic.tile_size[0] + 128) * (heic.tile_size[1] + 128)),
    }
    # Mining, whose workers fill every core, keeps OpenCV to one thread.
    decoder.thread_type, decoder.thread_count = "FRAME", min(cv2.getNumThreads(), len(heic.tiles), _MAX_THREADS)
    packets = [av.Packet(tile) for tile in heic.tiles]
    for number, packet in enumerate(packets):
        packet.pts = number
    return itertools.chain.from_iterable(map(decoder.decode, [*packets, None]))


def _subsampling(frame: Any, number: int) -> tuple[int, int]:
    return frame.width // frame.planes[number].width, frame.height // frame.planes[number].height


def _empty_plane(size: tuple[int, int], block: int, frame: Any, number: int) -> Plane:
    across, down = _subsampling(frame, number)
    factor = max(1, block // across)
    shape = math.ceil(size[1] / down / factor), math.ceil(size[0] / across / factor)
    return Plane(np.empty(shape, np.uint8), across * factor, down * factor)


def _place(frame: Any, number: int, plane: Plane, corner: tuple[int, int], size: tuple[int, int]) -> None:
    """Reduce one plane of a tile into the picture's. What lies beyond the picture's `size` may be anything."""
    (left, top), (across, down), bits = corner, _subsampling(frame, number), frame.format.components[0].bits
    width, height = min(frame.width, size[0] - left), min(frame.height, size[1] - top)
    samples = np.frombuffer(frame.planes[number], np.uint8 if bits == 8 else "<u2").reshape(frame.height // down, -1)
    samples, factor = samples[: math.ceil(height / down), : math.ceil(width / across)], plane.down // down
    below, beside = (-side % factor for side in samples.shape)
    if below or beside:
        samples = cv2.copyMakeBorder(samples, 0, below, 0, beside, cv2.BORDER_REPLICATE)
    for _ in range(factor.bit_length() - 1):  # halving has a fast path of its own
        samples = cv2.resize(samples, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    if bits > 8:
        samples = cv2.convertScaleAbs(samples, alpha=2.0 ** (8 - bits))
    plane.samples[top // plane.down :, left // plane.across :][: len(samples), : samples.shape[1]] = samples
