"""A folder of the chosen views, as copies or symbolic links."""

import os
from dataclasses import replace

from vedute.errors import VeduteError
from vedute.exports.file_names import ranked_name
from vedute.exports.formats import Chosen, Export, Exported, original_bytes
from vedute.exports.staging import all_or_nothing, files_below
from vedute.queries.views import DEFAULT_VIEWS


def write(export: Export, *, links: bool = False) -> Exported:
    if other := next(files_below(export.path), None):
        raise VeduteError(f"{export.path} already holds {other.name}; name a new or empty folder")
    chosen = export.chosen
    if not chosen.is_views:
        chosen = Chosen(export.snapshot, replace(export.selection, k=DEFAULT_VIEWS))
    with all_or_nothing(export.path) as stage:
        if not export.path.exists():
            stage(export.path).mkdir()
        contents = export.snapshot.columns.content[chosen.numbers].tolist()
        for rank, (photo, content) in enumerate(zip(chosen.photos, contents, strict=True), 1):
            place = stage(export.path / ranked_name(photo.photo, rank, len(contents)))
            if not links:
                place.write_bytes(original_bytes(photo, content))
            elif os.path.isfile(photo.path):  # noqa: PTH113 (raises for no name)
                original_bytes(photo, content)  # a link must lead to the photo too
                place.symlink_to(photo.path)
            else:
                raise VeduteError(f"{photo.path} is not a file on disk, so no link can lead to it; export copies")
    return export.done(len(chosen.photos))
