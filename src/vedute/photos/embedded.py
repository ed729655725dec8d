"""The metadata inside a photo's own file."""

from contextlib import suppress
from dataclasses import replace

from vedute.photos.exif import digitised_time, exif_metadata
from vedute.photos.iptc import iptc_metadata
from vedute.photos.metadata import Metadata, merged
from vedute.photos.metadata_blocks import metadata_blocks
from vedute.photos.xmp import holds_estimate, xmp_metadata, xmp_properties


def read_embedded(data: bytes) -> Metadata:
    """Read EXIF, XMP and IPTC from a file's bytes. What is missing or damaged is unknown; nothing is raised.

    What the camera measured comes from EXIF first. What people typed comes from XMP first, then IPTC, because
    editors keep those up to date and they hold any script at any length.
    """
    blocks = metadata_blocks(data)
    if not (blocks.exif or blocks.xmp or blocks.iptc):
        return Metadata()
    xmp, is_estimate = Metadata(), False
    if blocks.xmp and isinstance(blocks.xmp, bytes):
        with suppress(ValueError):
            xmp = xmp_metadata(blocks.xmp)
            is_estimate = b"EstimatedLatitude" in blocks.xmp and holds_estimate(xmp_properties(blocks.xmp))
    exif = exif_metadata(blocks.exif, blocks.gps)
    if is_estimate:  # an editor has exported the photo, and copied our sidecar's position into its EXIF
        exif = replace(exif, lat=None, lon=None)
    measured = replace(exif, owner=None, title=None, tags=())
    known = merged(measured, xmp, iptc_metadata(blocks.iptc), exif)
    return known if known.taken or known.taken_utc else merged(known, digitised_time(blocks.exif, blocks.gps))
