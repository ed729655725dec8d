"""The formats that a collection can be exported in, by name."""

import importlib
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from vedute.errors import VeduteError
from vedute.methods import choose
from vedute.queries.snapshot import Snapshot
from vedute.queries.views import Selection


@dataclass(frozen=True)
class Export:
    snapshot: Snapshot
    path: Path
    selection: Selection


class Format(Protocol):
    def write(self, export: Export) -> None:
        """Write the whole export, or nothing."""


# Modules, imported only when asked for, since most have a library of their own.
FORMATS = {"edges": "vedute.exports.edges", "report": "vedute.exports.report_file"}


def export(snapshot: Snapshot, format: str, path: Path, selection: Selection) -> None:
    writer: Format = importlib.import_module(choose("format", format, FORMATS))
    check_target(snapshot, path)
    writer.write(Export(snapshot, path, selection))


def check_target(snapshot: Snapshot, path: Path) -> None:
    if path.is_file():
        target = path.resolve()
        if target.parent.is_relative_to(snapshot.store.folder) and target.suffix in (".sqlite", ".npy", ".lock"):
            raise VeduteError(f"{path} is part of the collection; name another file")
        refuse_picture(path)


def refuse_picture(path: Path) -> None:
    """A slip of the shell must not cost the user a photo."""
    from vedute.photos.formats import SIGNATURE_BYTES, sniff

    if path.is_file():
        with path.open("rb") as file:
            if sniff(file.read(SIGNATURE_BYTES)):
                raise VeduteError(f"{path} is a picture, and is never overwritten; name another file")
