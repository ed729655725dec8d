"""Named places near a position, and those among them that photos mention."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple
from urllib.parse import quote

import numpy as np

from vedute.places.geodesy import EARTH_RADIUS, metres_between
from vedute.places.tags import Tag, are_alike, spelling_key, words_of

NEARBY = 500.0  # metres

_LONGEST_NAME = 8  # words
_QUALIFIER = re.compile(r"(?:, | \()(.*?)\)?$")  # "Magdalen College, Oxford" and "Palazzo Moro Lin (San Marco)"

# Much that has a position is nothing to look at. A table has only titles to tell by, and these are Wikipedia's habits.
Kind = Literal["sight", "detail", "other", "area"]
_KINDS: dict[Kind, re.Pattern[str]] = {
    "area": re.compile(
        r"\b(province|county|borough|city|municipality|district|region|diocese|archdiocese|republic|kingdom) of\b"
        r"|\b(county|district|province|constituency|prefecture|arrondissement)$",
        re.IGNORECASE,
    ),
    "other": re.compile(  # events, lists, files, manuscripts by their numbers, and waters, which have no one spot
        r"^(\d{4}\b|(list|history|timeline|battle|siege|sack|treaty|council|assassination|murder|death) of\b)"
        r"|^(operation|codex|papyrus)\b|^\D+ \d+$|\.\w{3,4}$"
        r"|\b(festival|conference|summit|bombings?|attacks?|massacre|riots?|disaster|earthquake|shooting)$"
        r"|^river\b|\b(river|canal|basin|lagoon|bay|sea)$",
        re.IGNORECASE,
    ),
    "detail": re.compile(  # businesses, offices and works of art
        r"\b(bar|caf[eé]|caff[eè]|restaurant|hotel|inn|pub|club|school|institute|foundation|fondazione|embassy)\b"
        r"|\b(portrait|statue|bust|tomb) of\b",
        re.IGNORECASE,
    ),
}
_MIN_QUALIFIED = 2  # nearby titles that end in a name, before that is taken for their town's
_HANDICAP: dict[Kind, float] = {"sight": 0, "detail": 75, "other": NEARBY, "area": NEARBY}  # metres


class Place(NamedTuple):
    title: str
    lat: float
    lon: float
    url: str


@dataclass(frozen=True)
class Article:
    """A named place near some photos, from a gazetteer or from Wikipedia.

    Attributes:
        title: Its title.
        url: Its address on the web.
        lat: In WGS 84 degrees.
        lon: Likewise.
        distance_m: Metres from the position that was asked about.
        mentions: How often the photos' frequent tags and titles name it.
        kind: What kind of place it is, guessed from the title.

    Examples:
        >>> [place] = collection.locate("new.jpg", gazetteer="places.csv")
        >>> place.articles[0].title
        'Old Bridge'
    """

    title: str
    url: str
    lat: float
    lon: float
    distance_m: float
    mentions: int
    kind: Kind = "sight"

    @property
    def name(self) -> str:
        """The title without what only tells it from its namesakes.

        Examples:
            >>> [place] = collection.locate("new.jpg", gazetteer="places.csv")
            >>> place.articles[0].name
            'Old Bridge'
        """
        return _QUALIFIER.sub("", self.title)


def article_url(title: str, site: str = "https://en.wikipedia.org") -> str:
    return f"{site}/wiki/" + quote(title.replace(" ", "_"), safe="/:,()'", errors="replace")


class Gazetteer:
    def __init__(self, places: Iterable[Place]) -> None:
        self._places = sorted(places, key=lambda place: place.lat)
        self._lat, self._lon = np.array([(place.lat, place.lon) for place in self._places]).reshape(-1, 2).T.copy()

    def near(self, lat: float, lon: float) -> list[tuple[float, Place]]:
        """The places within `NEARBY`, with their distances in metres."""
        reach = np.degrees(NEARBY / EARTH_RADIUS)
        first, last = np.searchsorted(self._lat, [lat - reach, lat + reach])
        metres = metres_between(lat, lon, self._lat[first:last], self._lon[first:last])
        return [(float(metres[i]), self._places[first + i]) for i in np.flatnonzero(metres <= NEARBY)]


def rank_articles(near: Iterable[tuple[float, Place]], tags: Sequence[Tag], titles: Iterable[str]) -> list[Article]:
    """Each title once: those that are mentioned, by how often and how near, and then the others by distance.

    What is no sight counts as further away.
    """
    near = sorted(near)
    qualifiers = Counter(_read_title(title).qualifier for title in {place.title for _, place in near})
    phrases = Counter(phrase for title in titles for phrase in _phrases(title))
    keys = [(spelling_key(tag.name), tag.photos) for tag in tags]
    articles: dict[str, Article] = {}
    for metres, (title, lat, lon, url) in near:
        if title not in articles:
            names, _, kind = _read_title(title)
            tagged = sum(photos for key, photos in keys if any(are_alike(key, name) for name in names))
            mentions = tagged + max(phrases[name] for name in names)
            kind = "area" if qualifiers[title] >= _MIN_QUALIFIED else kind
            articles[title] = Article(title, url, lat, lon, round(metres, 1), mentions, kind)

    def rank(article: Article) -> tuple[float, float]:
        metres = article.distance_m + _HANDICAP[article.kind]
        return -article.mentions / (metres + NEARBY / 5), metres

    return sorted(articles.values(), key=rank)


class _Title(NamedTuple):
    names: frozenset[str]  # the spelling keys of the title, with its qualifier and without
    qualifier: str | None
    kind: Kind


@lru_cache(2**16)  # the places of a town are near each of its stops and scenes
def _read_title(title: str) -> _Title:
    name, qualified = _QUALIFIER.sub("", title), _QUALIFIER.search(title)
    kind: Kind = next((kind for kind, pattern in _KINDS.items() if pattern.search(name)), "sight")
    return _Title(frozenset(map(spelling_key, (title, name))), qualified[1] if qualified else None, kind)


def _phrases(title: str) -> set[str]:
    words = words_of(title[:200])
    return {"".join(words[start : start + 1 + more]) for start in range(len(words)) for more in range(_LONGEST_NAME)}
