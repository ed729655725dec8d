"""Recognising a collection's sources, by name or after a move. A shell's `*.jpg` makes thousands of them."""

import os
from collections import Counter, defaultdict
from functools import cached_property

from vedute.errors import VeduteError
from vedute.photos.finding import Listing
from vedute.sources.listing import list_source
from vedute.sources.locations import as_given, is_url, location_of
from vedute.store import files as catalogue
from vedute.store.files import Source
from vedute.store.folder import Store, is_collection


class KnownSources:
    def __init__(self, store: Store | None) -> None:
        self._store = store
        self.numbered: dict[int, Source] = {}
        self._by_given: dict[str, Source] = {}
        self._by_place: dict[str, Source] = {}
        for source in catalogue.sources(store) if store else []:
            self._add(source)

    def named(self, written: str) -> Source | None:
        """Links are followed on both sides: one may lead to an unplugged disk, or stand where a source used to be."""
        given = as_given(location_of(written))
        source = self._by_given.get(given) or (None if is_url(given) else self._by_place.get(os.path.realpath(given)))
        return source if source and self.numbered[source.source] == source else None  # it may have moved since

    def moved_to(self, listing: Listing) -> Source | None:
        """A source that is gone from its place, and most of whose files are in this listing."""
        holders, sizes = self._files
        shared = Counter(number for found in listing.files for number in holders.get((found.relative, found.size), ()))
        likely = (self.numbered[number] for number in sorted(shared) if 2 * shared[number] > sizes[number])
        return next((source for source in likely if not holds_photos(source)), None)

    def put(self, old: Source | None, location: str, exclude: tuple[str, ...]) -> Source:
        """Replace a source, or add one. The catalogue is not changed."""
        source = Source(old.source if old else next(reversed(self.numbered), 0) + 1, location, exclude)
        self._add(source)
        return source

    def _add(self, source: Source) -> None:
        self.numbered[source.source] = self._by_given[source.given] = source
        if source.is_folder:
            self._by_place[os.path.realpath(source.given)] = source

    @cached_property
    def _files(self) -> tuple[dict[tuple[str, int], list[int]], Counter[int]]:
        """The sources that have a file of each path and size, and how many files each source has."""
        files, holders = catalogue.files(self._store) if self._store else [], defaultdict(list)
        for file in files:
            holders[file.relative, file.size].append(file.source.source)
        return holders, Counter(file.source.source for file in files)


def holds_photos(source: Source) -> bool:
    try:
        return bool(list_source(source.given, source.location, exclude=(), pass_over=is_collection).files)
    except VeduteError:
        return False
