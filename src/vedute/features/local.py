"""What every kind of local feature has in common."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class LocalFeatures:
    """The features of one picture, strongest first.

    A frame `[A | t]` maps the unit circle onto the feature's region, and the x axis onto its direction. It is in
    pixels of the picture as it was described, with the centre of the top left pixel at (0, 0).
    """

    frames: NDArray[np.float32]  # (features, 2, 3)
    descriptors: NDArray[np.uint8]  # (features, dimensions), each byte in 0..127

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def positions(self) -> NDArray[np.float32]:
        return self.frames[:, :, 2]
