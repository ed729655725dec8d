"""Choosing the kind of search that a call asks for. Each kind is imported when chosen: they share few kernels."""

import errno
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from vedute.arguments import each_one
from vedute.errors import UsageError
from vedute.methods import Methods, choose
from vedute.progress import Progress
from vedute.queries.naming import preparing_words
from vedute.queries.search.results import Search, Searches
from vedute.queries.snapshot import Snapshot

_WAYS: Methods[Callable[..., Searches]] = Methods(
    "way to search",
    {
        "geometry": "vedute.queries.search.by_image:search",
        "meaning": "vedute.queries.search.by_meaning:search_by_meaning",
    },
)


def search(
    snapshot: Snapshot, photos: Sequence[Any], progress: Progress, *, text: str | None, by: str, k: int, **options: Any
) -> Searches:
    """`Collection.search` describes the arguments. `options` are those of a search by geometry, with its box."""
    choose("way to search", by, dict.fromkeys(_WAYS))
    given = [name.replace("_", "-") for name, value in options.items() if value is not None]
    if text is not None:
        if given := ["photo"] * bool(each_one(photos)) + given:
            raise UsageError(f"a search by words takes no {given[0]}")
        from vedute.queries.search.by_text import search_by_text

        return search_by_text(snapshot, text, k=k)
    if by == "meaning" and given:
        raise UsageError(f"a search by meaning takes no {given[0]}")
    from vedute.queries.search.query_sets import search_sets

    # Most photos of a set match nothing, and a full second look would take most of the time on those.
    is_open = by == "geometry" and options.get("second_look") is None and snapshot.store.settings.looks_again
    for_sets = {"second_look": "quick"} if is_open else {}
    way = partial(_WAYS[by], k=k, **(options if by == "geometry" else {}))
    return _with_advice(snapshot, search_sets(snapshot, way, photos, progress, **for_sets))


def _with_advice(snapshot: Snapshot, found: Searches) -> Searches:
    """Say what to do where words were given in place of a photo."""
    advice = 'to search by words, use --text "boats at night", or text= in Python'
    if not snapshot.store.settings.text_search:
        advice += f", after {preparing_words(snapshot)}"
    return Searches(
        replace(search, error=f"no file or photo has this name; {advice}") if _is_words(search) else search
        for search in found
    )


def _is_words(search: Search) -> bool:
    """Whether it failed for a query that has neither a folder nor a file's ending."""
    if not search.error or re.search(r"[/\\<]|\.\w{2,5}$", search.query):
        return False
    return search.error == os.strerror(errno.ENOENT)
