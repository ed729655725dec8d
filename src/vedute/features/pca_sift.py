"""PCA-SIFT: a feature's gradients, projected onto their principal axes (Ke and Sukthankar; Yang 2011, ch. 7)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh

from vedute.features.patches import GROUP, place_patches, sample_patches
from vedute.features.pyramid import build_pyramid

DIMENSIONS = 36
UNIT = 127  # a descriptor's length, in steps of its bytes
# Ke's patch is 20 scales wide. It is blurred by one scale, so a sample each scale holds nearly all that his 41 do.
_SIDE = 19
_SPACING = _BLUR = 1.0


def gradient_patches(grey: NDArray[np.uint8], frames: NDArray[np.float32]) -> NDArray[np.float32]:
    """Shape (frames, 722): the x and y gradients in each frame, scaled to unit length."""
    if not len(frames):
        return np.empty((0, 2 * _SIDE**2), np.float32)
    pyramid = build_pyramid(grey)
    maps, levels = place_patches(pyramid, frames, spacing=_SPACING, blur=_BLUR)
    sampled = np.empty((len(maps), _SIDE + 1, _SIDE + 1, GROUP), np.float32)
    for group, out in enumerate(sampled):
        sample_patches(pyramid.pixels, maps[group], levels[group], out)
    patches = sampled.transpose(0, 3, 1, 2).reshape(-1, _SIDE + 1, _SIDE + 1)[: len(frames)]
    falling, rising = patches[:, 1:, 1:] - patches[:, :-1, :-1], patches[:, :-1, 1:] - patches[:, 1:, :-1]
    gradients = np.hstack([falling + rising, falling - rising]).reshape(len(frames), -1)
    return gradients / np.maximum(np.linalg.norm(gradients, axis=1, keepdims=True), 1e-9)


class Eigenspace(NamedTuple):
    mean: NDArray[np.float32]  # (722,)
    axes: NDArray[np.float32]  # (722, DIMENSIONS), the one of most variance first, each divided by its deviation

    @classmethod
    def train(cls, patches: NDArray[np.float32]) -> "Eigenspace":
        size = patches.shape[1]
        variance, axes = eigh(np.cov(patches.T), subset_by_index=(size - DIMENSIONS, size - 1))
        # A fixed sign and few digits, so that the result does not depend on how the solver rounds.
        axes = (axes * np.sign(axes.sum(axis=0)) / np.sqrt(variance))[:, ::-1]
        return cls(*((part.round(3) + 0.0).astype(np.float32) for part in (patches.mean(axis=0), axes)))

    def describe(self, patches: NDArray[np.float32]) -> NDArray[np.uint8]:
        """Shape (patches, DIMENSIONS), as bytes around 128. Whitened and of one length, so one radius suits all."""
        projected = patches @ self.axes - self.mean @ self.axes
        projected /= np.maximum(np.linalg.norm(projected, axis=1, keepdims=True), 1e-9)
        return np.rint(128 + UNIT * projected).astype(np.uint8)
