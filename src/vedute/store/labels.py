"""Tags and owners as numbers, so that a subset is found by comparing arrays."""

import hashlib
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


@lru_cache(2**16)
def label_key(label: str | None) -> int:
    """The same for spellings that differ only in letter case, Unicode form or outer spaces; 0 for no label."""
    if not label:
        return 0
    folded = unicodedata.normalize("NFKC", label).casefold().strip()
    return int.from_bytes(hashlib.sha256(folded.encode(errors="surrogatepass")).digest()[:7])


def label_codes(keys: Iterable[int]) -> NDArray[np.intp]:
    """Small whole numbers, equal for equal keys, and -1 for no label."""
    return np.unique([0, *keys], return_inverse=True)[1][1:] - 1
