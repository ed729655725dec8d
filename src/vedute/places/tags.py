"""The tags that photos of one thing have in common, however they are spelled."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

_LONGEST_NAME = 100
_ACCENTS = re.compile("[\u0300-\u036f]")  # of European scripts only: in others, marks are vowels or change the word

_MAX_COMPARED = 10  # commoner tags that a rarer spelling is compared with
_SAYS_NOTHING = re.compile(
    r"""\d* | \d+mm | (img|dsc[fn]?|pxl)\d* | iso\d+
    | (canon|nikon|sony|olympus|pentax|leica|panasonic|lumix|fujifilm|samsung|iphone|gopro|dji|eos|nikkor|tamron)
      (eos|powershot|coolpix|alpha|galaxy|ography|[a-z]{0,4}\d\w*)?
    | geotagged | flickr | instagram(app)? | square(format)? | hdr | raw | bw | blackandwhite | dslr | explored?
    | photos? | photography | pictures? | images? | camera | favou?rites? | holidays? | vacation | travel | trip
    | weekend | friends | family | me""",
    re.VERBOSE,
)
_MACHINE_TAG = re.compile(r"\w+:\w+=")


def words_of(text: str) -> list[str]:
    """Without case, accents or punctuation."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return "".join(c if unicodedata.category(c)[0] in "LMN" else "" if c in "'\u2019" else " " for c in plain).split()


@lru_cache(2**16)
def spelling_key(name: str) -> str:
    """As Flickr writes tags: "St Mark's Basilica" is "stmarksbasilica"."""
    return "".join(words_of(name))


@lru_cache(2**16)
def are_alike(a: str, b: str) -> bool:
    """Whether under a fifth of the letters of two folded names differ (Levenshtein), and none of their digits."""
    allowed = (max(len(a), len(b)) - 1) // 5
    if a == b or abs(len(a) - len(b)) > allowed or len(a) > _LONGEST_NAME or len(set(a) ^ set(b)) > 2 * allowed:
        return a == b
    return re.findall(r"\d+", a) == re.findall(r"\d+", b) and _edits(a, b) <= allowed


def _edits(a: str, b: str) -> int:
    row = list(range(len(b) + 1))
    for i, letter in enumerate(a, 1):
        above, row = row, [i]
        for j, other in enumerate(b):
            row.append(min(row[j] + 1, above[j + 1] + 1, above[j] + (letter != other)))
    return row[-1]


class Labelled(Protocol):
    @property
    def tags(self) -> Sequence[str]: ...
    @property
    def title(self) -> str | None: ...
    @property
    def owner(self) -> str | None: ...


@dataclass(frozen=True)
class Tag:
    spellings: tuple[str, ...]  # the commonest first
    photos: int
    owners: int  # a photo with no known owner counts as one more

    @property
    def name(self) -> str:
        return self.spellings[0]


def frequent_tags(photos: Sequence[Labelled]) -> list[Tag]:
    """The tags on two photos or more, with like spellings merged. Those that most people used come first."""
    uses: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for number, photo in enumerate(photos):
        for tag in filter(_is_telling, photo.tags):
            uses[spelling_key(tag)].append((number, tag))
    groups: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    heads: defaultdict[str, list[str]] = defaultdict(list)  # by first letter, which is seldom the one misspelt
    for key in sorted(uses, key=lambda key: (-len(uses[key]), key)):
        rivals = heads[key[0]]
        head = next((head for head in rivals[:_MAX_COMPARED] if are_alike(head, key)), key)
        if head == key:
            rivals.append(key)
        groups[head] += uses[key]
    tags = []
    for group in (group for group in groups.values() if len(group) > 1):
        numbers = {number for number, _ in group}
        spellings = tuple(spelling for spelling, _ in Counter(spelling for _, spelling in group).most_common())
        tags.append(Tag(spellings, len(numbers), len({photos[number].owner or number for number in numbers})))
    return sorted((tag for tag in tags if tag.photos > 1), key=lambda tag: (-tag.owners, -tag.photos, tag.name))


@lru_cache(2**16)
def _is_telling(tag: str) -> bool:
    return not (_MACHINE_TAG.match(tag) or _SAYS_NOTHING.fullmatch(spelling_key(tag)))
