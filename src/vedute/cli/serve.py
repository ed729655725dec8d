"""The command that serves the web app."""

import contextlib
import sys
import threading
from importlib.util import find_spec
from typing import Annotated, Any

import typer

import vedute
from vedute.cli.options import (
    CollectionPath,
    article_options,
)
from vedute.cli.output import (
    Json,
    note,
    print_json,
    say,
)
from vedute.errors import MissingExtra

_NEEDED = ("fastapi", "fastapi_offline", "uvicorn", "xstatic", "xstatic.pkg.leaflet")


@article_options
def serve(
    collection: CollectionPath,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8765, or any free port if that is busy.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, typer.Option(envvar="VEDUTE_TOKEN", help="The token to require, in place of a random one.")
    ] = None,
    tiles: Annotated[
        str | None,
        typer.Option(help="The map tiles to offer, as https://.../{z}/{x}/{y}.png; OpenStreetMap's if none."),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser, if run in a terminal.")] = True,
    json: Json = False,
    *,
    articles: dict[str, Any],
) -> None:
    """Explore a collection in the browser."""
    if not all(map(find_spec, _NEEDED)):
        raise MissingExtra("vedute serve", "web")
    opened = vedute.open(collection)
    from vedute.web.server import Server
    from vedute.web.site import OPENSTREETMAP, Site

    server = Server(Site(opened, tiles=tiles or OPENSTREETMAP, **articles), host, port, token)
    print_json({"url": server.address, "token": server.token}) if json else say(f"Serving at {server.link}")
    sys.stdout.flush()
    if server.token:
        note("Whoever has this address can see and curate the photos. It is not encrypted.")
    note("Press Ctrl-C to stop.")
    # A browser's command line, token and all, can be read by the machine's other users.
    if browser and sys.stdout.isatty() and not server.token:
        threading.Thread(target=typer.launch, args=[server.link], daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt):
        server.run()
