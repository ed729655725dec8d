"""The colour gist: one vector for a whole picture, compared by L1 distance (Yang 2011, ch. 3)."""

import functools

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import fft, ndimage

DIMENSIONS = 368
_SIDE, _MARGIN, _CELLS = 128, 16, 4  # the margin keeps opposite borders from meeting in the Fourier transform
# Oliva and Torralba's frequencies in cycles a pixel, from coarse to fine, each with its number of orientations.
_SCALES = ((0.3 / 1.85**2, 8), (0.3 / 1.85, 8), (0.3, 4))
_NEIGHBOURHOOD = 6.0  # pixels over which brightness and contrast are evened out


def colour_gist(image: Image.Image) -> NDArray[np.float32]:
    """Shape (DIMENSIONS,): 20 Gabor filters' energy in 4 x 4 cells, then the cells' colours. Each part sums to 1."""
    square = image.convert("RGB").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
    padded = np.pad(_evened_out(np.asarray(square.convert("L"), np.float32)), _MARGIN, mode="symmetric")
    energy = np.abs(fft.ifft2(fft.fft2(padded) * _filters()))[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    edges = energy.reshape(-1, _CELLS, _SIDE // _CELLS, _CELLS, _SIDE // _CELLS).mean(axis=(2, 4))
    colours = np.asarray(square.reduce(_SIDE // _CELLS), np.float32)
    return np.concatenate([part.ravel() / max(part.sum(), 1e-3) for part in (edges, colours)])


def _evened_out(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    detail = np.log1p(grey)
    detail -= ndimage.gaussian_filter(detail, _NEIGHBOURHOOD)
    return detail / (0.2 + np.sqrt(ndimage.gaussian_filter(detail**2, _NEIGHBOURHOOD)))


@functools.cache
def _filters() -> NDArray[np.float32]:
    """Transfer functions, shape (20, side, side): each is Gaussian in frequency and in angle."""
    frequencies = fft.fftfreq(_SIDE + 2 * _MARGIN)
    plane = frequencies + 1j * frequencies[:, None]
    exponents = [
        3.5 * (np.abs(plane) / centre - 1) ** 2 + np.pi / 32 * (count * np.angle(plane * np.exp(1j * angle))) ** 2
        for centre, count in _SCALES
        for angle in np.arange(count) * np.pi / count
    ]
    return np.exp(-np.array(exponents)).astype(np.float32)
