"""Where a photo's stored features lie. Unlike the features themselves, that is read without loading Numba."""

import numpy as np
from numpy.typing import NDArray

from vedute.ids import ContentId
from vedute.store.channels import ChannelReader
from vedute.store.folder import Store


def read_keypoints(store: Store, content: ContentId, kinds: tuple[str, ...]) -> tuple[NDArray, tuple[int, int]]:
    """The positions of the features of these kinds, shape (n, 2), and the size of the picture that was described."""
    positions = []
    for channel in (ChannelReader.of(store, kind, [content]) for kind in kinds):
        width, height, unit, *_ = channel.field(content, "geometry").tolist()  # see `features.pack_features`
        positions.append(channel.field(content, "positions") * np.float32(unit))
    return np.concatenate(positions), (int(width), int(height))
