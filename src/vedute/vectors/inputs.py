"""Checks on what users pass in, made once at the door because kernels check nothing."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vedute.errors import UsageError
from vedute.vectors.batches import batches

MAX_DIMENSIONS = 2**15
MAX_VECTORS = 2**31 - 2  # an id shares 64 bits with a distance
_MAX_VALUE = 1e15  # squared distances must fit float32


def checked(vectors: ArrayLike, dimensions: int | None = None) -> NDArray:
    """The vectors as an array of shape (vectors, dimensions). A memory map is neither copied nor converted."""
    try:
        array = np.asarray(vectors)
    except ValueError as error:
        raise UsageError("vectors must all have the same length") from error
    if array.dtype.kind not in "uif":
        raise UsageError(f"vectors must be a dense array of bytes or floats, not of {array.dtype}")
    if array.ndim != 2:
        advice = "; for one vector, pass vector[None]" if array.ndim == 1 else ""
        raise UsageError(f"vectors must have shape (vectors, dimensions), not {array.shape}{advice}")
    if dimensions is not None and array.shape[1] != dimensions:
        raise UsageError(f"these vectors have {array.shape[1]} dimensions, but the fitted ones had {dimensions}")
    if not 1 <= array.shape[1] <= MAX_DIMENSIONS or len(array) > MAX_VECTORS:
        raise UsageError(
            f"shape {array.shape} is outside the limits: {MAX_VECTORS:,} vectors of 1 to {MAX_DIMENSIONS:,} dimensions"
        )
    if array.dtype != np.uint8:
        for rows in batches(len(array)):
            if not -_MAX_VALUE <= float(array[rows].min()) <= float(array[rows].max()) <= _MAX_VALUE:
                row = rows.start + np.argmin((np.abs(array[rows].astype(float)) <= _MAX_VALUE).all(axis=1))
                raise UsageError(f"vector {row} holds NaN, infinity or a value beyond {_MAX_VALUE:g}")
    return array


def require_whole(least: int, **options: Any) -> None:
    for name, value in options.items():
        if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < least:
            raise UsageError(f"{name} must be a whole number of at least {least}, not {value!r}")


def require_vectors(vectors: NDArray, least: int, purpose: str) -> None:
    if len(vectors) < least:
        raise UsageError(f"too few vectors to fit {purpose}: there are {len(vectors):,}, and it takes {least:,}")
