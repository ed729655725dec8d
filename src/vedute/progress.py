"""Where mining says what it is doing."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

Advance = Callable[[int], None]

_BRIEF_S = 0.5


class Progress:
    """Says nothing. Subclass it to follow a run.

    Examples:
        >>> class Notes(vedute.Progress):
        ...     def note(self, message):
        ...         print(message, file=log)
        >>> with open("mining.log", "w") as log:
        ...     collection = vedute.mine("photos", "venice.vedute", progress=Notes())
    """

    def note(self, message: str) -> None:
        """Called with something that the user should know.

        Args:
            message: A sentence or two.

        Examples:
            >>> vedute.Progress().note("The disk is nearly full.")
        """

    def warn(self, message: str) -> None:
        """A note that the result is poorer than usual. If nobody follows the run, it goes to standard error.

        Args:
            message: A sentence or two.

        Examples:
            >>> vedute.Progress().warn("The disk is nearly full.")
        """
        self.note(message) if type(self) is not Progress else print(printable(message), file=sys.stderr)

    @contextlib.contextmanager
    def stage(self, title: str, total: int) -> Iterator[Advance]:
        """Called around each stage of the work.

        Args:
            title: What the stage does.
            total: How many steps it has.

        Returns:
            A context manager. The stage reports finished steps to the function that it yields.

        Examples:
            >>> with vedute.Progress().stage("Describing photos", 10) as advance:
            ...     advance(10)
        """
        yield lambda steps: None


class TerminalProgress(Progress):
    """A bar with the time left for each stage, on standard error. In a log, a line for each stage."""

    @cached_property
    def _console(self) -> "Console":
        from rich.console import Console  # most commands never need it

        return Console(stderr=True, markup=False, highlight=False, emoji=False)

    def note(self, message: str) -> None:
        self._console.print(printable(message), soft_wrap=True)

    @contextlib.contextmanager
    def stage(self, title: str, total: int) -> Iterator[Advance]:
        from rich import progress as rich

        started = time.monotonic()
        columns = (
            rich.TextColumn("{task.description:<28}"),
            rich.BarColumn(24),
            rich.TextColumn("{task.completed:,.0f}/{task.total:,.0f}"),
            rich.TimeRemainingColumn(compact=True, elapsed_when_finished=True),
        )
        bar = rich.Progress(
            *columns, console=self._console, refresh_per_second=4, transient=True, redirect_stdout=False
        )
        task = bar.add_task(title, total=total)
        with bar if self._console.is_terminal else contextlib.nullcontext():
            yield lambda steps: bar.advance(task, steps)
        # Matching ends in many brief rounds, which would bury the stages that matter.
        if (seconds := time.monotonic() - started) >= _BRIEF_S:
            self.note(f"{title:<28}{total:>10,}{seconds:>8.1f} s")


def as_progress(progress: bool | Progress) -> Progress:
    """What callers pass: True for the terminal, False for silence, or their own."""
    return progress if isinstance(progress, Progress) else TerminalProgress() if progress else Progress()


def printable(text: str) -> str:
    """Users' text with nothing in it that a terminal would obey, or could not encode."""
    return text if text.isprintable() else "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
