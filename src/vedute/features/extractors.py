"""The kinds of local feature, by name."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vedute.features.local import LocalFeatures
from vedute.features.sift import sift


class Extractor(Protocol):
    def __call__(self, grey: NDArray[np.uint8], *, max_features: int) -> LocalFeatures:
        """The strongest features of a (height, width) picture."""


EXTRACTORS: dict[str, Extractor] = {"sift": sift}
