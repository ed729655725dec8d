"""Local features: keypoints with descriptors, and their extractors by name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vedute.errors import UsageError
from vedute.methods import Methods

_MAX_DIMENSIONS = 256


@dataclass(frozen=True)
class LocalFeatures:
    """The features of one picture.

    A frame `[A | t]` maps the unit circle onto the feature's region, and the x axis onto its direction. It is in
    pixels of the picture as it was described, with the centre of the top left pixel at (0, 0).

    The sign of the Laplacian is invariant: a dark blob is dark in every photo of it. So the first `dark` features are
    compared only with each other, and so are the rest, which halves the cost of matching.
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


def concatenate_features(kinds: Sequence[LocalFeatures]) -> LocalFeatures:
    """Several kinds of feature of one picture, to be indexed and matched as one."""
    kinds = [kind for kind in kinds if len(kind)] or kinds[:1]
    if len(kinds) == 1:
        return kinds[0]
    if len({kind.descriptors.shape[1] for kind in kinds}) > 1:
        raise UsageError("kinds of feature can be combined only if their descriptors have the same length")
    frames, descriptors = np.concatenate([k.frames for k in kinds]), np.concatenate([k.descriptors for k in kinds])
    return LocalFeatures(frames, descriptors, dark=kinds[0].dark)


class Extractor(Protocol):
    def __call__(self, grey: NDArray[np.uint8], *, max_features: int) -> LocalFeatures | tuple[ArrayLike, ArrayLike]:
        """The strongest features of a (height, width) picture. A plain pair is read by `as_features`."""


EXTRACTORS: Methods[Extractor] = Methods(
    "kind of feature", {"sift": "vedute.features.sift:sift", "medial": "vedute.features.medial:medial"}
)


def extract(extractor: Extractor, grey: NDArray[np.uint8], max_features: int) -> LocalFeatures:
    found = extractor(grey, max_features=max_features)
    if isinstance(found, LocalFeatures):
        return found
    keypoints, descriptors = found
    if not np.size(keypoints):  # OpenCV then gives None for descriptors, so not even their length is known
        return NO_FEATURES
    return as_features(np.asarray(keypoints)[:max_features], np.atleast_1d(descriptors)[:max_features])


def as_features(keypoints: NDArray, descriptors: NDArray) -> LocalFeatures:
    """Features from another library.

    `keypoints` has rows of x and y; of x, y, scale and angle in radians; or of 2 x 3 frames. `descriptors` are rows
    of any numbers, to be compared by Euclidean distance once scaled to unit length.
    """
    count = len(keypoints)
    if descriptors.ndim != 2 or len(descriptors) != count or not 0 < descriptors.shape[1] <= _MAX_DIMENSIONS:
        raise UsageError(
            f"an extractor must give each of its {count} keypoints a descriptor of up to {_MAX_DIMENSIONS} numbers, "
            f"not an array of shape {descriptors.shape}"
        )
    if keypoints.shape[1:] not in ((2,), (4,), (2, 3)):
        raise UsageError(f"keypoints must have shape (n, 2), (n, 4) or (n, 2, 3), not {keypoints.shape}")
    if not (np.isfinite(keypoints).all() and np.isfinite(descriptors).all()):
        raise UsageError("an extractor gave numbers that are not finite")
    if keypoints.ndim == 2:
        x, y, scale, angle = keypoints.T if keypoints.shape[1] == 4 else (*keypoints.T, np.full(count, 2.0), 0.0)
        along, across = scale * np.cos(angle), scale * np.sin(angle)
        keypoints = np.column_stack([along, -across, x, across, along, y])
    unit = descriptors / np.maximum(np.linalg.norm(descriptors, axis=1, keepdims=True), 1e-12)
    # A unit vector's entries are about 1 / sqrt(dimensions), so this leaves room for four times that.
    levels = np.clip(np.rint(64 + unit * 16 * np.sqrt(unit.shape[1])), 0, 127).astype(np.uint8)
    return LocalFeatures(np.float32(keypoints).reshape(-1, 2, 3), np.pad(levels, ((0, 0), (0, -levels.shape[1] % 8))))
