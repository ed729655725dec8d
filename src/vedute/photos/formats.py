"""What a file's bytes say before any decoder runs: its format, and the boxes and segments that decoders hide."""

import re
from collections.abc import Iterator
from typing import Literal

PictureFormat = Literal["JPEG", "PNG", "WebP", "TIFF", "HEIF", "AVIF", "JPEG 2000", "JPEG XL", "GIF", "BMP", "RAW"]

SIGNATURE_BYTES = 64

BASELINE_FRAMES, START_OF_SCAN = (0xC0, 0xC1), 0xDA  # markers of JPEG
_MAX_SEGMENTS = 1000

HEIF_ENDINGS = ".heic", ".heif", ".hif"
RAW_SUFFIXES = frozenset(
    {"dng", "cr2", "cr3", "crw", "nef", "nrw", "arw", "sr2", "srf", "orf", "rw2", "rwl", "raf", "pef", "srw"}
    | {"mrw", "3fr", "erf", "iiq"}
)
PHOTO_SUFFIXES = frozenset(
    {"jpg", "jpeg", "jpe", "jfif", "mpo", "png", "webp", "tif", "tiff", "gif", "bmp"}
    | {"heic", "heif", "hif", "avif", "jp2", "j2k", "jpx", "jpf", "jxl"}
    | RAW_SUFFIXES
)

# The first match wins: AVIF files also carry HEIF's brands, and Canon's CR2 starts as a TIFF.
_SIGNATURES: tuple[tuple[PictureFormat, re.Pattern[bytes]], ...] = (
    ("JPEG", re.compile(rb"\xff\xd8\xff")),
    ("PNG", re.compile(rb"\x89PNG\r\n\x1a\n")),
    ("WebP", re.compile(rb"RIFF....WEBP", re.DOTALL)),
    ("RAW", re.compile(rb"II\*\0....CR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD|\0MRM|II....HEAPCCDR|....ftypcrx ", re.DOTALL)),
    ("TIFF", re.compile(rb"II[*+]\0|MM\0[*+]")),
    ("AVIF", re.compile(rb"....ftyp(....)*?avi[fs]", re.DOTALL)),
    ("HEIF", re.compile(rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)", re.DOTALL)),
    ("JPEG 2000", re.compile(rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51")),
    ("JPEG XL", re.compile(rb"\0\0\0\x0cJXL \r\n\x87\n|\xff\x0a")),
    ("GIF", re.compile(rb"GIF8[79]a")),
    ("BMP", re.compile(rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", re.DOTALL)),
)


def sniff(data: bytes) -> PictureFormat | None:
    """Name the format of a file from its first `SIGNATURE_BYTES`. Most camera RAW files pass for TIFF here."""
    head = data[:SIGNATURE_BYTES]
    return next((name for name, signature in _SIGNATURES if signature.match(head)), None)


def jpeg_segments(data: bytes) -> Iterator[tuple[int, int, int]]:
    """The marker of each segment up to the first scan's, and where its content starts and ends."""
    end = 2
    for _ in range(_MAX_SEGMENTS):
        if end + 4 >= len(data) or data[end] != 0xFF:
            return
        marker, start = data[end + 1], end + 4
        end += 2 + int.from_bytes(data[end + 2 : start])
        yield marker, start, end
        if marker == START_OF_SCAN:
            return


def baseline_jpeg_size(data: bytes) -> tuple[int, int]:
    """Width and height; zeros for any other file."""
    segments = jpeg_segments(data) if sniff(data) == "JPEG" else ()
    frame = next((data[start:end] for marker, start, end in segments if marker in BASELINE_FRAMES), b"")
    return int.from_bytes(frame[3:5]), int.from_bytes(frame[1:3])


def boxes(data: bytes | memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The name and the content of each box, in a HEIF or JPEG XL file or in another box."""
    start = 0
    while start + 8 <= len(data):
        length, header = int.from_bytes(data[start : start + 4]) or len(data) - start, 8
        if length == 1:
            length, header = int.from_bytes(data[start + 8 : start + 16]), 16
        yield bytes(data[start + 4 : start + 8]), memoryview(data)[start + header : start + length]
        start += max(length, header)


def turns_its_picture(data: bytes) -> bool:
    """Whether the container has a rotation or mirroring, which the decoder applies and EXIF only repeats."""
    properties = _item_properties(data)
    return b"\tirot" in properties or b"\timir" in properties  # both boxes are nine bytes long


def colour_codes(data: bytes) -> tuple[int, int]:
    """The codes from ITU-T H.273 of the primaries and the transfer curve; 0 if the file names none."""
    codes = _item_properties(data).partition(b"colrnclx")[2]
    return int.from_bytes(codes[:2]), int.from_bytes(codes[2:4])


def _item_properties(data: bytes) -> bytes:
    start = data.find(b"ipco")
    return data[start : start + int.from_bytes(data[start - 4 : start], "big")] if start >= 4 else b""
