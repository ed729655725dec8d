"""Trying a suspect file in a process of its own, where a crash or a hang does no harm."""

import os
import subprocess
import sys
from contextlib import suppress

from vedute.errors import UnreadablePhoto, VeduteError

# Several times what the largest pictures within the limits take.
TIME_LIMIT_S = 120.0

_STARTED = b"started"


def python_running(module: str, *arguments: str) -> tuple[list[str], dict[str, str]]:
    """The command and the environment of a process that finds the same modules as this one."""
    # -P keeps the current folder, which may be anybody's, off the import path.
    command = [sys.executable, "-P", "-m", module, *arguments]
    return command, os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}


def probe(data: bytes, *, max_side: int, time_limit_s: float = TIME_LIMIT_S) -> str | None:
    """The reason to skip a file that crashes or hangs its decoder; None if it is read, or is refused in good order."""
    command, environment = python_running(__name__, str(max_side))
    try:
        child = subprocess.run(
            command, input=data, capture_output=True, env=environment, timeout=time_limit_s, check=False
        )
    except subprocess.TimeoutExpired:
        return f"the decoder did not finish within {time_limit_s:g} seconds"
    except OSError as error:
        raise VeduteError(f"cannot start Python to check a file: {error.strerror}") from error
    if _STARTED not in child.stdout:  # not the photo's fault, so it must not be skipped for it
        last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise VeduteError(f"cannot start Python to check a file: {last_words}")
    return f"it crashes the decoder (exit status {child.returncode})" if child.returncode else None


def _read(max_side: int) -> None:
    from vedute.photos.decoding import decode
    from vedute.photos.embedded import read_embedded

    os.write(sys.stdout.fileno(), _STARTED)
    with suppress(UnreadablePhoto):
        data = sys.stdin.buffer.read()
        read_embedded(data)
        decode(data, max_side=max_side)


if __name__ == "__main__":
    _read(int(sys.argv[1]))
