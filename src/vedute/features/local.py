"""What every kind of local feature has in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedute.errors import UsageError


@dataclass(frozen=True)
class LocalFeatures:
    """The features of one picture, strongest first.

    A frame `[A | t]` maps the unit circle onto the feature's region, and the x axis onto its direction. It is in
    pixels of the picture as it was described, with the centre of the top left pixel at (0, 0).
    """

    frames: NDArray[np.float32]  # (features, 2, 3)
    descriptors: NDArray[np.uint8]  # (features, dimensions), each byte in 0..127
    masked: NDArray[np.bool_] | None = None  # (features,): those that keep their number but take no part in matching

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def positions(self) -> NDArray[np.float32]:
        return self.frames[:, :, 2]

    @property
    def unmasked_descriptors(self) -> NDArray[np.uint8]:
        return self.descriptors if self.masked is None else self.descriptors[~self.masked]


def joined(kinds: Sequence[LocalFeatures]) -> LocalFeatures:
    """Several kinds of feature of one picture, to be indexed and matched as one."""
    if len(kinds) == 1:
        return kinds[0]
    if len({kind.descriptors.shape[1] for kind in kinds}) > 1:
        raise UsageError("kinds of feature can be combined only if their descriptors have the same length")
    return LocalFeatures(np.concatenate([k.frames for k in kinds]), np.concatenate([k.descriptors for k in kinds]))
