"""What every kind of local feature has in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedute.errors import UsageError


@dataclass(frozen=True)
class LocalFeatures:
    """The features of one picture.

    A frame `[A | t]` maps the unit circle onto the feature's region, and the x axis onto its direction. It is in
    pixels of the picture as it was described, with the centre of the top left pixel at (0, 0).

    A dark blob is dark in every photo of it. So the first `dark` features are compared only with each other, and so
    are the rest, which halves the cost of matching.
    """

    frames: NDArray[np.float32]  # (features, 2, 3)
    descriptors: NDArray[np.uint8]  # (features, dimensions), each byte in 0..127
    masked: NDArray[np.bool_] | None = None  # (features,): those that keep their number but take no part in matching
    dark: int = 0

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def positions(self) -> NDArray[np.float32]:
        return self.frames[:, :, 2]

    @property
    def unmasked_descriptors(self) -> NDArray[np.uint8]:
        return self.descriptors if self.masked is None else self.descriptors[~self.masked]


NO_FEATURES = LocalFeatures(np.empty((0, 2, 3), np.float32), np.empty((0, 64), np.uint8))  # any length would do


def joined(kinds: Sequence[LocalFeatures]) -> LocalFeatures:
    """Several kinds of feature of one picture, to be indexed and matched as one."""
    kinds = [kind for kind in kinds if len(kind)] or kinds[:1]
    if len(kinds) == 1:
        return kinds[0]
    if len({kind.descriptors.shape[1] for kind in kinds}) > 1:
        raise UsageError("kinds of feature can be combined only if their descriptors have the same length")
    frames, descriptors = np.concatenate([k.frames for k in kinds]), np.concatenate([k.descriptors for k in kinds])
    return LocalFeatures(frames, descriptors, dark=kinds[0].dark)
