"""The Gaussian scale space in octaves (Yang 2011, eq. 3.1). It is 16-bit fixed point, for twice the lanes of floats."""

import math
import threading
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.simd.compiler import kernel, step
from vedute.simd.filters import column_filters, row_filters
from vedute.simd.lanes import splat, store

STEPS = 3  # scales searched in each octave
LEVELS = STEPS + 3
BASE_BLUR = 1.6  # sigma of an octave's first level, in that octave's pixels
WHITE = 255 * 128  # the sum of two pixels still fits 16 bits
_GIVEN_BLUR = 1.0  # what a photo is taken to have once doubled
_MIN_SAMPLED_BLUR = 0.75  # in the distance between taps; with less they would not make a Gaussian
_MIN_SIDE = 16
_ROW_UNIT = 64  # pixels
_MARGIN, _EDGE = 32, 16  # beside a row that is being blurred; and how much of that repeats its end
_STRIP = 32  # rows that pass through all levels together, and so stay in the cache

_scratch = threading.local()


class Pyramid(NamedTuple):
    """Octave 0 is the picture at twice its size. Each later one keeps the even pixels of the one before."""

    pixels: NDArray[np.int16]  # every level of every octave, end to end
    octaves: NDArray[np.int64]  # (octaves, 4): offset of level 0, width, height, row stride


def _taps() -> list[list[int]]:
    """The half of each level's filter, centre first, as fractions of 2^16.

    A level that is blurred already has no fine detail to alias, so the wider filters skip pixels (they are dilated).
    """
    blur, halves = np.array([_GIVEN_BLUR, *(BASE_BLUR * 2 ** (level / STEPS) for level in range(LEVELS))]), []
    for added in np.sqrt(np.diff(blur**2)):
        apart = np.arange(round(3.2 * added) + 1)
        is_used, variance = apart % int(added / _MIN_SAMPLED_BLUR) == 0, added**2
        for _ in range(8):  # so few taps have a variance of their own, and the DoG is in proportion to it
            half = np.exp(-0.5 * apart**2 / variance) * is_used
            half /= 2 * half.sum() - 1
            variance += added**2 - 2 * half @ apart**2
        halves.append(np.trim_zeros(np.round(half * 2**16).astype(int)).tolist())
    return halves


TAPS = _taps()
_REACH, _down, _across = tuple(len(taps) - 1 for taps in TAPS), column_filters(TAPS), row_filters(TAPS)


def build_pyramid(grey: NDArray[np.uint8]) -> Pyramid:
    """The scale space of a (height, width) picture. It is valid until this thread's next call."""
    height, width = 2 * grey.shape[0], 2 * grey.shape[1]
    octaves, size = [], 0
    while min(width, height) >= _MIN_SIDE:
        stride = math.ceil(width / _ROW_UNIT) * _ROW_UNIT + _MARGIN
        octaves.append((size, width, height, stride))
        size += LEVELS * height * stride
        width, height = width // 2, height // 2
    pyramid = Pyramid(_reused_pixels(size + _ROW_UNIT), np.array(octaves, np.int64).reshape(-1, 4))
    if octaves:
        _fill(np.require(grey, requirements=["C", "W"]), *pyramid)
    return pyramid


def _reused_pixels(size: int) -> NDArray[np.int16]:
    # Fresh pages would cost more than the blurring does.
    if len(getattr(_scratch, "pixels", ())) < size:
        spare = np.zeros(size + 32, np.int16)
        _scratch.pixels = spare[-(spare.ctypes.data // 2) % 32 :][:size]
    return _scratch.pixels


@step
def _double(
    grey: NDArray[np.uint8], pixels: NDArray[np.int16], target: int, stride: int, top: int, bottom: int
) -> None:
    """Enlarge bilinearly: new pixel i has its centre at old coordinate i / 2 - 1 / 4."""
    height, width = grey.shape
    row = np.empty(width + 2, np.int16)
    for y in range(top, bottom):
        near, far = grey[y // 2], grey[min(max(y // 2 + 2 * (y % 2) - 1, 0), height - 1)]
        for x in range(width):
            row[x + 1] = 24 * np.int16(near[x]) + 8 * np.int16(far[x])
        row[0], row[width + 1] = row[1], row[width]
        out = pixels[target + y * stride :]
        for x in range(width):
            out[2 * x] = 3 * row[x + 1] + row[x]
            out[2 * x + 1] = 3 * row[x + 1] + row[x + 2]


@step
def _blur(pixels: NDArray, octave: NDArray, level: int, done: int, ready: int, rows: NDArray, offsets: NDArray) -> int:
    """Go on from row `done` of a level as far as `ready` rows of the one before allow, and return how far that is."""
    start, width, height, stride = octave
    source, target = start + (level - 1) % LEVELS * height * stride, start + level * height * stride
    reach = _REACH[level]
    while done < (height if ready == height else ready - reach - 1):
        for at in range(2 * reach + 2):
            offsets[at] = source + min(max(done - reach + at, 0), height - 1) * stride
        _down(level, pixels, offsets, rows, _MARGIN, rows.shape[1] + _MARGIN, width)
        for line in range(min(2, height - done)):
            first = line * rows.shape[1] + _MARGIN
            store(rows, first - _EDGE, splat(rows[line, _MARGIN], _EDGE))
            store(rows, first + width, splat(rows[line, _MARGIN + width - 1], _EDGE))
            _across(level, rows, first, pixels, target + done * stride, width)
            done += 1
    return done


@kernel
def _fill(grey: NDArray[np.uint8], pixels: NDArray[np.int16], octaves: NDArray) -> None:
    rows, offsets = np.empty((2, octaves[0, 3] + _MARGIN), np.int16), np.empty(2 * _EDGE, np.int64)
    source = source_stride = 0
    for number, octave in enumerate(octaves):
        start, width, height, stride = octave
        done = np.zeros(LEVELS, np.int64)
        for top in range(0, height, _STRIP):
            ready = min(top + _STRIP, height)
            if number == 0:  # the last level lags far behind, so its room is free for now
                _double(grey, pixels, start + (LEVELS - 1) * height * stride, stride, top, ready)
            else:
                for y in range(top, ready):
                    twos, out = pixels[source + 2 * y * source_stride :].view(np.int32), pixels[start + y * stride :]
                    for x in range(width):
                        out[x] = twos[x] & 0xFFFF
            for level in range(min(number, 1), LEVELS):
                done[level] = ready = _blur(pixels, octave, level, done[level], ready, rows, offsets)
        source, source_stride = start + STEPS * height * stride, stride
