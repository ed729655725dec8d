"""Telling when two names are one, however they are spelled."""

import re
import unicodedata
from functools import lru_cache

_LONGEST_NAME = 100
_ACCENTS = re.compile("[\u0300-\u036f]")  # of European scripts only: in others, marks are vowels or change the word


def words_of(text: str) -> list[str]:
    """Without case, accents or punctuation."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
    return "".join(c if unicodedata.category(c)[0] in "LMN" else "" if c in "'\u2019" else " " for c in plain).split()


@lru_cache(2**16)
def folded(name: str) -> str:
    """As Flickr writes tags: "St Mark's Basilica" is "stmarksbasilica"."""
    return "".join(words_of(name))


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
