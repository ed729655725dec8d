"""What every part of `benchmarks.everything` works with: the photos, a folder, and a table for its results."""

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
        return not self.rows or any(text.lower() in f"{row.lower()}$" for text in self.rows)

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


class Table:
    """A Markdown table that is printed a row at a time."""

    def __init__(self, title, remark, labels, figures):
        """The columns are `labels`, then `figures`, which align right, then one for notes."""
        self.failures, self._width = 0, len(labels) + len(figures)
        print(f"\n## {title}\n" + (remark and f"\n{remark}\n"))
        self.row(*labels, *figures, note="Note")
        print("|" + "---|" * len(labels) + "--:|" * len(figures) + "---|", flush=True)

    def row(self, *cells, note=""):
        cells = [*cells, *[None] * (self._width - len(cells)), note]
        print("|", " | ".join(map(_text, cells)), "|", flush=True)

    def failure(self, *cells, reason):
        self.failures += 1
        self.row(*cells, note=f"**Failed:** {(str(reason) or repr(reason)).splitlines()[-1]}")


def _text(cell):
    if isinstance(cell, float):
        return f"{cell:,.{0 if abs(cell) >= 100 else 1 if abs(cell) >= 10 else 2}f}"
    return f"{cell:,}" if isinstance(cell, int) else (cell or "").replace("|", "\\|")
