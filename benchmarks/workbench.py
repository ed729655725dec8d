"""What every part of everything.py is given: the photos, the options and a folder to work in."""

import shutil
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Workbench:
    photos: Path
    work: Path
    quick: bool = False
    collections: tuple[Path, ...] = ()  # mined already, and never changed
    rows: tuple[str, ...] = ()

    @property
    def files(self):
        return sorted(path for path in self.photos.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))

    def wants(self, row):
        return not self.rows or any(text.lower() in row.lower() for text in self.rows)

    def kept(self, name, fill):
        """A folder of inputs, which `fill(folder)` writes unless an earlier run finished doing so."""
        folder = self.work / "inputs" / name
        if not folder.exists():
            unfinished = self.vacant("unfinished")
            unfinished.mkdir()
            fill(unfinished)
            folder.parent.mkdir(exist_ok=True)
            unfinished.rename(folder)
        return folder

    def vacant(self, name):
        """A path for a folder, with whatever an earlier run left there removed."""
        path = self.work / "scratch" / name
        shutil.rmtree(path, ignore_errors=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path
