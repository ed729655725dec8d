"""Lists of pairs of photos: a table with a header, or two names a line as hloc and COLMAP write them."""

import re
from pathlib import Path

from vedute.errors import VeduteError
from vedute.photos.user_tables import has_header, read_table, text_of

_PREFIXES = ("", "photo", "image", "file", "name")
_COLUMNS = {
    "a": [*(prefix + "a" for prefix in _PREFIXES), *(prefix + "1" for prefix in _PREFIXES[1:]), "first", "source"],
    "b": [*(prefix + "b" for prefix in _PREFIXES), *(prefix + "2" for prefix in _PREFIXES[1:]), "second", "target"],
}


def read_pairs_table(path: Path) -> list[tuple[str, str]]:
    """Each pair's names as written. Raises `VeduteError`, naming the line."""
    text = text_of(path)
    if "json" in path.suffix.lower() or has_header(text, _COLUMNS):
        lines = [(row.where, list(row.cells.values())) for row in read_table(path, _COLUMNS, required=["a", "b"])]
    else:
        lines = [(f"{path}, line {number}", _names(line)) for number, line in enumerate(text.splitlines(), 1)]
    pairs = []
    for where, names in lines:
        if len(names) == 2:
            pairs.append((names[0], names[1]))
        elif names:
            raise VeduteError(f"{where}: expected two names, not {len(names)}; or use a table with the columns a and b")
    if not pairs:
        raise VeduteError(f"{path} lists no pairs")
    return pairs


def _names(line: str) -> list[str]:
    if line.startswith("#"):
        return []
    parts = re.split(r"[,;\t]", line) if re.search(r"[,;\t]", line) else line.split()
    return [name for part in parts if (name := part.strip().strip('"'))]
