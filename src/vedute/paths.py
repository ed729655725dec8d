"""Paths as users write them."""

import os
from pathlib import Path
from typing import TypeAlias

PathInput: TypeAlias = str | os.PathLike[str]


def as_path(path: PathInput) -> Path:
    """With ~ read as a shell does. `Path.expanduser` would raise for a file with a name such as "~old.jpg"."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
