"""Writing a file that no fault can leave half done."""

import contextlib
import os
import uuid
from pathlib import Path

from vedute.errors import VeduteError


def write_whole(path: Path, *parts: bytes | memoryview) -> None:
    """Write a file so that, whatever happens, it is either complete or as it was."""
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise VeduteError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
