"""The command line. Commands parse, call the library and print; heavy imports wait until one needs them."""

import atexit
import copy
import gc
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

import vedute
from vedute.cli import (
    browse,
    datasets,
    dissertation,
    evaluate,
    exchange,
    manage,
    mine,
    places,
    search,
    serve,
    shapes,
    stacks,
    vectors,
)
from vedute.cli.options import Command
from vedute.cli.output import note, say
from vedute.cli.wildcards import as_a_shell_would
from vedute.errors import UsageError, VeduteError
from vedute.progress import printable

# How the loader, threads, the system and OpenCV say it.
_NO_MEMORY = re.compile(
    r"failed to map segment|can't start new thread|Cannot allocate memory|Insufficient memory|bad_alloc"
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_evaluate = typer.Typer(
    no_args_is_help=True, help="Measure rankings, matching, prediction, search, location and shapes."
)

_PANELS: dict[str, list[Command]] = {
    "Mine": [mine.mine, mine.demo, search.match],
    "Look": [
        browse.overview,
        browse.views,
        browse.scenes,
        browse.components,
        browse.themes,
        browse.photos,
        browse.copies,
        stacks.stacks,
        serve.serve,
    ],
    "Search and locate": [search.search, places.locate, places.doubts, places.explore, places.route],
    "Curate": [manage.pin, manage.exclude, manage.swap, manage.unmark, manage.marks, stacks.restack],
    "Check a data set": [datasets.leaks, datasets.outliers],
    "Exchange": [exchange.export, exchange.fetch],
    "Look after": [manage.forget, manage.relocate, manage.check],
    "Study": [dissertation.compress, dissertation.scan, shapes.features, shapes.shape],
}
_EXPERIMENTS: list[Command] = [
    *(evaluate.views, evaluate.matching, evaluate.prediction, evaluate.compression),
    *(evaluate.retrieval, evaluate.location, evaluate.doubts, evaluate.detectors, evaluate.partitions),
]
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(_command.__name__, rich_help_panel=_panel)(_command)
for _command in _EXPERIMENTS:
    _evaluate.command()(_command)
app.add_typer(_evaluate, name="evaluate", rich_help_panel="Study")
app.add_typer(vectors.app, name="vectors", rich_help_panel="Study")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        say(f"vedute {vedute.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find the scenes in a photo collection, and the few views that stand for all the rest."""


def _plain_cause(error: BaseException) -> str | None:
    """None for a fault of ours, which deserves its traceback."""
    if isinstance(error, VeduteError):
        return str(error)
    if any(isinstance(each, MemoryError) or _NO_MEMORY.search(str(each)) for each in (error, error.__context__)):
        return "there is not enough memory; raise its limit, or give `mine` fewer --workers. Finished work is kept"
    if isinstance(error, FileNotFoundError) and not error.filename and Path().stat().st_nlink == 0:
        return "the working folder has been deleted; change to another"
    return str(error) if isinstance(error, OSError) else None


def _only_for(arguments: list[str]) -> typer.Typer:
    """Typer would prepare every command before it looks which one is meant."""
    if not (meant := [command for command in app.registered_commands if command.name in arguments[:1]]):
        return app
    lean = copy.copy(app)
    lean.registered_commands, lean.registered_groups = meant, []
    return lean


def main() -> None:
    gc.set_threshold(10_000)  # imports make many objects and no garbage
    atexit.register(gc.freeze)  # a last collection would take a sixth of a search's time
    # Work runs on our own threads. BLAS would start one more for each core, and spin them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    warnings.filterwarnings("ignore", module="PIL")  # damaged EXIF is the photo's affair, and is read as unknown
    warnings.formatwarning = lambda message, *_, **__: f"{printable(str(message))}\n"
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        arguments = as_a_shell_would(app, sys.argv[1:]) if os.name == "nt" else sys.argv[1:]
        _only_for(arguments)(arguments, prog_name="vedute")
    except Exception as error:
        if not (cause := _plain_cause(error)):
            raise
        note(f"vedute: {cause}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except SystemExit as stop:
        if stop.code != 130:  # Typer's status after Ctrl-C
            raise
        note("Stopped. Run the same command again to carry on.")
        os._exit(1)  # without waiting for the workers, one of which may be stuck in a decoder
