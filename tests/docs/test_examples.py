"""Every `sh` and `python` block of the manual is run, in order within its page, in a folder of `example_inputs`."""

import contextlib
import glob
import json
import pkgutil
import re
import shlex
import shutil
import subprocess
import threading
import tomllib
from functools import partial
from pathlib import Path

import pytest
import typer
from example_inputs import COLLECTIONS, MeanColours, answer_as_flickr_and_wikipedia, make_inputs, mine_inputs
from loopback import serving
from typer.testing import CliRunner

from vedute.cli import app
from vedute.services.wikipedia import Wikipedia
from vedute.simulation.crowd import simulate_crowd

ROOT = Path(__file__).parents[2]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
COMMAND = typer.main.get_command(app)

# The lines that are not run. What they name must still exist, and a `vedute` line must still parse.
NOT_RUN = {
    r"pip install ": "it changes the environment",
    r"make |pytest ": "it installs, or runs these very tests",
    r"python -m benchmarks\.": "it needs public data sets, and minutes",
    r"dask |vedute .*(://|--scheduler|--host)": "it needs other machines",
    r"colmap ": "it is another program; the export's own tests run its mapper",
}


def blocks_of(page):
    return re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```$", PAGES[page])


def command_of(words):
    """The command that some words after `vedute` name, and the rest of them."""
    command = COMMAND
    while words and not words[0].startswith("-") and hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def check_without_running(program, *words):
    if program == "vedute":
        command, rest = command_of(list(words))
        command.make_context("vedute", rest)
    elif program == "make":
        assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text(encoding="utf-8")
    elif program == "pip":
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        assert set(re.findall(r"\w+", words[-1])) <= extras["optional-dependencies"].keys()
    elif program == "python":
        assert (ROOT / f"{words[1].replace('.', '/')}.py").exists()
    elif program == "pytest":
        assert (ROOT / words[0]).exists()


class Reader:
    """Types a page's examples. Commands run in this process, and `serve` stays running behind the later ones."""

    def __init__(self, monkeypatch, stack):
        self.monkeypatch, self.stack, self.names, self.address = monkeypatch, stack, {}, None
        monkeypatch.setattr("vedute.web.server.DEFAULT_PORT", 0)
        from vedute.web.server import Server

        monkeypatch.setattr(Server, "run", lambda server, run=Server.run: self.start(server, run))

    def start(self, server, run):
        thread = threading.Thread(target=run, args=[server])
        thread.start()
        self.stack.callback(thread.join)
        self.stack.callback(server.stop)
        self.address = server.address

    def python(self, block):
        assert not re.search(r"://|[\"']/", block), "examples stay on this machine, in their own folder"
        self.provide_collections(block)
        exec(compile(block.replace("~/", ""), "example", "exec"), self.names)

    def sh(self, block):
        for line in block.replace("\\\n", " ").replace("~/", "").splitlines():
            words = shlex.split(re.sub(r"^(\w+=\S* +)+| &$", "", line), comments=True)
            if any(re.match(pattern, " ".join(words)) for pattern in NOT_RUN):
                check_without_running(*words)
            elif words:
                print("$", line)
                assert not any(word.startswith("/") for word in words), "examples stay in their own folder"
                self.provide_collections(line)
                {"vedute": self.vedute, "curl": self.curl, "export": self.export}[words[0]](words[1:])

    def provide_collections(self, example):
        for name in COLLECTIONS:
            is_mined_here = re.search(rf"\bmine\b.*{name}", example)
            if name in example and not is_mined_here and not Path(name).exists():
                mine_inputs(Path.cwd(), name)

    def vedute(self, words):
        words = [match for word in words for match in sorted(glob.glob(word)) or [word]]  # noqa: PTH207
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        print(done.output)
        assert done.exit_code == 0
        assert json.loads(done.stdout) if "--json" in words else done.stdout
        for option, value in zip(words, words[1:], strict=False):  # noqa: RUF007
            if option in ("-o", "--draw", "--plot", "--svg", "--labels"):
                assert Path(value).exists()

    def curl(self, words):
        address, *options = words
        usual, _, path = address.partition("/")
        assert usual == "localhost:8765" and self.address, "curl asks the server that the page has started"
        asked = ["curl", "--silent", "--show-error", "--fail", "--noproxy", "*", self.address + path, *options]
        assert json.loads(subprocess.run(asked, stdout=subprocess.PIPE, check=True).stdout)

    def export(self, words):
        for word in words:
            self.monkeypatch.setenv(*word.split("=", 1))


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    make_inputs(folder, tmp_path_factory.mktemp("crowd"))
    return folder


@pytest.fixture
def reader(inputs, tmp_path, monkeypatch, text_model):
    """Nothing that it types reaches beyond loopback, or the user's own files."""
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "home"))
    with contextlib.ExitStack() as stack:
        services = stack.enter_context(serving(partial(answer_as_flickr_and_wikipedia, sorted(inputs.glob("new/*")))))
        monkeypatch.setenv("VEDUTE_FLICKR_API", f"{services.url}/flickr")
        monkeypatch.setenv("VEDUTE_COMMONS_API", f"{services.url}/commons")
        monkeypatch.setenv("VEDUTE_WIKIPEDIA", f"{services.url}/wikipedia")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("VEDUTE_TOKEN", raising=False)
        # VEDUTE_CACHE would move the compiled kernels too.
        monkeypatch.setattr(Wikipedia, "_folder", property(lambda _: tmp_path, lambda *_: None), raising=False)
        monkeypatch.setattr("vedute.features.deep._loaded", lambda *_: MeanColours())
        monkeypatch.setattr("vedute.simulation.crowd.simulate_crowd", partial(simulate_crowd, photos=60, side=320))
        yield Reader(monkeypatch, stack)


@pytest.mark.parametrize("page", [page for page in PAGES if {"sh", "python"} & dict(blocks_of(page)).keys()])
def test_the_examples_run(reader, page):
    if page == "docs/guide/colmap.md":
        pytest.importorskip("pycolmap")
    for language, block in blocks_of(page):
        if language in ("sh", "python"):
            getattr(reader, language)(block)


@pytest.mark.parametrize("page", PAGES)
def test_no_block_escapes_by_its_language(page):
    assert dict(blocks_of(page)).keys() <= {"sh", "python", "text", "csv", "json"}


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_and_benchmarks_named_in_sentences_exist(page):
    for quoted in re.findall(r"`vedute ([^`|]+)`", PAGES[page]):
        command, rest = command_of(quoted.split())
        known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert {word for word in rest if word.startswith("-")} <= known | {"--help"}, quoted
    for module in re.findall(r"\bbenchmarks(?:\.\w+)+", PAGES[page]):
        check_without_running("python", "-m", module)


@pytest.mark.parametrize("page", PAGES)
def test_the_python_names_and_files_named_in_sentences_exist(page):
    for name in re.findall(r"`(vedute(?:\.\w+)+)", PAGES[page]):
        if name != "vedute.sqlite":
            pkgutil.resolve_name(name)
    for package, rows in re.findall(r"(?m)below `(vedute[\w.]+)` \|\n\|-.*\n((?:\|.*\n)+)", PAGES[page]):
        for name in re.findall(r"(?m)`([\w.]+)` \|$", rows):
            pkgutil.resolve_name(f"{package}.{name}")
    for path in re.findall(r"`([\w/]+\.py)`", PAGES[page]):
        assert (ROOT / path).exists() or (ROOT / "src" / "vedute" / path).exists(), path


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    here = ROOT / page
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = here.parent / name if name else here
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
