"""The two facts about a HEIF or AVIF container that its decoders do not pass on."""


def turns_its_picture(data: bytes) -> bool:
    """Whether the container has a rotation or mirroring, which the decoder applies and EXIF only repeats."""
    properties = _item_properties(data)
    return b"\tirot" in properties or b"\timir" in properties  # both boxes are nine bytes long


def colour_primaries(data: bytes) -> int:
    """The code from ITU-T H.273 that stands in for a colour profile; 0 if there is none."""
    return int.from_bytes(_item_properties(data).partition(b"colrnclx")[2][:2], "big")


def _item_properties(data: bytes) -> bytes:
    start = data.find(b"ipco")
    return data[start : start + int.from_bytes(data[start - 4 : start], "big")] if start >= 4 else b""
