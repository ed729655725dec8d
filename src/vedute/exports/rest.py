"""The paths of what stacks leave over, for the user to move or delete."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vedute.errors import UsageError
from vedute.exports.formats import Export, Exported
from vedute.queries.stacking import StackKind
from vedute.queries.stacks import Stack, stacks
from vedute.wording import counted
from vedute.writing import write_whole


@dataclass(frozen=True)
class Rest(Exported):
    frees: int | None  # bytes; None if some paths were left out


def listing(found: Sequence[Stack], *, null: bool) -> tuple[bytes, int]:
    """Also says how many were left out. A line break in a name would pass for a second path, however it is escaped."""
    paths = [os.fsencode(file.path) for stack in found for file in stack.files if not file.kept]
    safe = paths if null else [path for path in paths if b"\n" not in path and b"\r" not in path]
    return b"".join(path + (b"\0" if null else b"\n") for path in safe), len(paths) - len(safe)


def write(export: Export, *, null: bool = False, up_to: StackKind = "retakes") -> Rest:
    if export.chosen.is_views:
        raise UsageError("the format rest is of stacks, so it takes no k, share, cover or connected")
    found = stacks(export.snapshot, up_to, export.selection.subset, export.progress)
    data, left_out = listing(found, null=null)
    write_whole(Path(os.path.realpath(export.path)), data)
    notes = [f"Left out {counted(left_out, 'path')} with a line break; --null lists those too."] if left_out else []
    record: dict[str, Any] = vars(export.done(sum(len(stack.rest) for stack in found) - left_out, *notes))
    return Rest(**record, frees=None if left_out else sum(stack.frees for stack in found))
