"""pycolmap, loaded after Numba. In the other order, the process aborts when a kernel next compiles."""

import numba  # noqa: F401

from vedute.errors import MissingExtra

try:
    import pycolmap
except ImportError:
    raise MissingExtra("the format colmap", "colmap") from None

__all__ = ["pycolmap"]
