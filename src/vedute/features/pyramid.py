"""The Gaussian scale space in octaves (Yang 2011, eq. 3.1). It is 16-bit fixed point, for twice the lanes of floats."""

import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedute.simd.compiler import kernel, step
from vedute.simd.filters import SPAN, column_filter, row_filter
from vedute.simd.lanes import store

STEPS = 3  # scales searched in each octave
LEVELS = STEPS + 3
BASE_BLUR = 1.6  # sigma of an octave's first level, in that octave's pixels
WHITE = 255 * 128  # the sum of two pixels still fits 16 bits
_GIVEN_BLUR = 1.0  # what a photo is taken to have once doubled
_MIN_SAMPLED_BLUR = 0.75  # in the distance between taps; with less they would not make a Gaussian
_MIN_SIDE = 16
_ROW_UNIT = 64  # pixels
_MARGIN = 32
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


def _blurring(taps: list[int]) -> Callable[..., int]:
    down, across, reach = column_filter(taps), row_filter(taps), len(taps) - 1

    @step
    def blur(pixels: NDArray, source: int, target: int, octave: NDArray, done: int, ready: int, work: tuple) -> int:
        """Go on from row `done` as far as `ready` rows of the source allow, and return how far that is."""
        (_, width, height, stride), (rows, offsets) = octave, work
        stop = height if ready == height else ready - reach - 1
        while done < stop:
            for at in range(2 * reach + 2):
                offsets[at] = source + min(max(done - reach + at, 0), height - 1) * stride
            for x in range(0, width, SPAN):
                upper, lower = down(pixels, offsets, x)
                store(rows, _MARGIN + x, upper)
                store(rows, rows.shape[1] + _MARGIN + x, lower)
            for line in range(2):
                for tap in range(reach):
                    rows[line, _MARGIN - 1 - tap] = rows[line, _MARGIN]
                    rows[line, _MARGIN + width + tap] = rows[line, _MARGIN + width - 1]
            for line in range(min(2, height - done)):
                for x in range(0, width, SPAN):
                    store(pixels, target + done * stride + x, across(rows, line * rows.shape[1] + _MARGIN + x))
                done += 1
        return done

    return blur


_blur0, _blur1, _blur2, _blur3, _blur4, _blur5 = map(_blurring, TAPS)


@kernel
def _fill(grey: NDArray[np.uint8], pixels: NDArray[np.int16], octaves: NDArray) -> None:
    work = np.empty((2, octaves[0, 3] + _MARGIN), np.int16), np.empty(2 * _MARGIN, np.int64)
    source = source_stride = 0
    for number, octave in enumerate(octaves):
        start, width, height, stride = octave
        plane = height * stride
        row0 = row1 = row2 = row3 = row4 = row5 = 0
        for top in range(0, height, _STRIP):
            bottom = min(top + _STRIP, height)
            if number == 0:
                _double(grey, pixels, start + 5 * plane, stride, top, bottom)  # the last level lags far behind
                row0 = _blur0(pixels, start + 5 * plane, start, octave, row0, bottom, work)
            else:
                for y in range(top, bottom):
                    twos, out = pixels[source + 2 * y * source_stride :].view(np.int32), pixels[start + y * stride :]
                    for x in range(width):
                        out[x] = twos[x] & 0xFFFF
                row0 = bottom
            row1 = _blur1(pixels, start, start + plane, octave, row1, row0, work)
            row2 = _blur2(pixels, start + plane, start + 2 * plane, octave, row2, row1, work)
            row3 = _blur3(pixels, start + 2 * plane, start + 3 * plane, octave, row3, row2, work)
            row4 = _blur4(pixels, start + 3 * plane, start + 4 * plane, octave, row4, row3, work)
            row5 = _blur5(pixels, start + 4 * plane, start + 5 * plane, octave, row5, row4, work)
        source, source_stride = start + STEPS * plane, stride
