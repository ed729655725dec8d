"""Find the scenes in a photo collection and the few views that stand for all the rest."""

import importlib
from typing import TYPE_CHECKING

from vedute.methods import lazy_names
from vedute.zlib_clash import protect_zlib

# Names are imported on first use, so that the command starts without NumPy. Editors read the imports below instead.
_MODULES = {
    "arguments": ["ExportOptions", "OwnMethods", "RouteOptions", "SearchOptions"],
    "collection": ["Collection"],
    "errors": ["UsageError", "VeduteError"],
    "exports.formats": ["Exported"],
    "fetching": ["Fetched", "fetch_commons", "fetch_flickr"],
    "functions": ["leaks", "match", "mine", "open"],
    "mining.check": ["Checked"],
    "mining.compress": ["Compressed"],
    "places.gazetteer": ["Article"],
    "progress": ["Progress"],
    "queries.browse": ["Copies", "CopyGroups", "Edge", "Overview", "Scene", "Scenes", "Skipped"],
    "queries.components": ["Component", "Components"],
    "queries.curating": ["Marks", "Swap"],
    "queries.embeddings": ["Embeddings"],
    "queries.filters": ["Filters"],
    "queries.leaks": ["Leak"],
    "queries.match": ["Match"],
    "queries.odd_photos": ["OddPhoto", "OddPhotos"],
    "queries.outliers": ["Outlier"],
    "queries.places.doubts": ["Doubt"],
    "queries.places.explore": ["Sight"],
    "queries.places.locate": ["Location"],
    "queries.places.route": ["LeftOut", "Leg", "Route", "Stop", "Waypoint"],
    "queries.places.scan": ["Scanned"],
    "queries.search.results": ["Result", "Search", "Searches"],
    "queries.stacks": ["Corrections", "Stack", "StackedFile"],
    "queries.themes": ["Theme"],
    "queries.views": ["View", "Views"],
    "settings": ["MatchingOptions", "MiningOptions", "Settings"],
    "store.summary": ["Photo"],
    "views.rankings": ["rank"],
}

if TYPE_CHECKING:
    from vedute.arguments import ExportOptions, OwnMethods, RouteOptions, SearchOptions
    from vedute.collection import Collection
    from vedute.errors import UsageError, VeduteError
    from vedute.exports.formats import Exported
    from vedute.fetching import Fetched, fetch_commons, fetch_flickr
    from vedute.functions import leaks, match, mine, open
    from vedute.mining.check import Checked
    from vedute.mining.compress import Compressed
    from vedute.places.gazetteer import Article
    from vedute.progress import Progress
    from vedute.queries.browse import Copies, CopyGroups, Edge, Overview, Scene, Scenes, Skipped
    from vedute.queries.components import Component, Components
    from vedute.queries.curating import Marks, Swap
    from vedute.queries.embeddings import Embeddings
    from vedute.queries.filters import Filters
    from vedute.queries.leaks import Leak
    from vedute.queries.match import Match
    from vedute.queries.odd_photos import OddPhoto, OddPhotos
    from vedute.queries.outliers import Outlier
    from vedute.queries.places.doubts import Doubt
    from vedute.queries.places.explore import Sight
    from vedute.queries.places.locate import Location
    from vedute.queries.places.route import LeftOut, Leg, Route, Stop, Waypoint
    from vedute.queries.places.scan import Scanned
    from vedute.queries.search.results import Result, Search, Searches
    from vedute.queries.stacks import Corrections, Stack, StackedFile
    from vedute.queries.themes import Theme
    from vedute.queries.views import View, Views
    from vedute.settings import MatchingOptions, MiningOptions, Settings
    from vedute.store.summary import Photo
    from vedute.views.rankings import rank

    __version__: str
else:
    _find, __dir__ = lazy_names(__name__, _MODULES)

    def __getattr__(name: str) -> object:
        return importlib.import_module("importlib.metadata").version("vedute") if name == "__version__" else _find(name)


__all__ = [
    "Article",
    "Checked",
    "Collection",
    "Component",
    "Components",
    "Compressed",
    "Copies",
    "CopyGroups",
    "Corrections",
    "Doubt",
    "Edge",
    "Embeddings",
    "ExportOptions",
    "Exported",
    "Fetched",
    "Filters",
    "Leak",
    "LeftOut",
    "Leg",
    "Location",
    "Marks",
    "Match",
    "MatchingOptions",
    "MiningOptions",
    "OddPhoto",
    "OddPhotos",
    "Outlier",
    "Overview",
    "OwnMethods",
    "Photo",
    "Progress",
    "Result",
    "Route",
    "RouteOptions",
    "Scanned",
    "Scene",
    "Scenes",
    "Search",
    "SearchOptions",
    "Searches",
    "Settings",
    "Sight",
    "Skipped",
    "Stack",
    "StackedFile",
    "Stop",
    "Swap",
    "Theme",
    "UsageError",
    "VeduteError",
    "View",
    "Views",
    "Waypoint",
    "fetch_commons",
    "fetch_flickr",
    "leaks",
    "match",
    "mine",
    "open",
    "rank",
]

protect_zlib()
