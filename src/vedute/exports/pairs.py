"""The matching pairs as hloc and COLMAP read them: two names a line."""

from dataclasses import dataclass

from vedute.errors import VeduteError
from vedute.exports.formats import Export, Exported
from vedute.exports.image_names import image_names
from vedute.store.shards import write_whole


@dataclass(frozen=True)
class PairsFile(Exported):
    pairs: int
    image_path: str | None  # the folder that the names are below


def write(export: Export) -> PairsFile:
    photos = list(export.chosen.distinct.values())
    folder, written = image_names(export.snapshot, photos)
    names = {photo.photo: name for photo, name in zip(photos, written, strict=True)}
    # COLMAP skips a line that starts with "#".
    pairs = [
        sorted((names[edge.a], names[edge.b]), key=lambda name: name.startswith("#"))
        for edge in export.chosen.edges
        if edge.a in names and edge.b in names
    ]
    used = {name for pair in pairs for name in pair}
    _refuse({name for name in used if name.split() != [name]}, "with a space")
    _refuse({name for pair in pairs if pair[0].startswith("#") for name in pair}, 'that both start with "#"')
    write_whole(export.path, "".join(f"{a} {b}\n" for a, b in pairs).encode())
    return PairsFile(**vars(export.done(len(used))), pairs=len(pairs), image_path=folder)


def _refuse(names: set[str], fault: str) -> None:
    if names:
        more = f" and {len(names) - 1:,} more" * (len(names) > 1)
        raise VeduteError(
            f'a pairs file cannot hold names {fault}, such as "{min(names)}"{more}; '
            "rename them and mine again, or use the format colmap or edges"
        )
