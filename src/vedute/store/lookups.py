"""Small readings, which load no table whole."""

import numpy as np
from numpy.typing import NDArray

from vedute.store.folder import Store
from vedute.store.inliers import unpack_inliers


def inliers_between(store: Store, a: int, b: int) -> NDArray[np.integer] | None:
    """Shape (inliers, 2): feature numbers in content a and in content b. None if they have no edge."""
    found = store.catalogue.column("SELECT features FROM edges WHERE a = ? AND b = ?", min(a, b), max(a, b))
    return unpack_inliers(found[0])[:, :: 1 if a < b else -1] if found else None


def inlier_counts(store: Store, content: int) -> dict[int, int]:
    """The inliers of each edge of a content, by the content at its other end."""
    query = "SELECT b, inliers FROM edges WHERE a = ?1 UNION ALL SELECT a, inliers FROM edges WHERE b = ?1"
    return dict(store.catalogue.rows(query, content))


def work_done(store: Store) -> tuple[int, int, int]:
    """How many files have been found, how many of them read, and how many edges verified, published or not."""
    query = "SELECT count(*), count(coalesce(content, problem)), (SELECT count(*) FROM edges) FROM files"
    return store.catalogue.rows(query)[0]


def photos_to_mine(store: Store) -> int:
    """About how many photos an update has to read, or to find pairs for."""
    unread = "SELECT count(*) FROM files WHERE content IS NULL AND problem IS NULL"
    unsearched = "SELECT count(DISTINCT content) FROM files JOIN contents USING (content) WHERE NOT is_searched"
    [(count,)] = store.catalogue.rows(f"SELECT ({unread}) + ({unsearched})")
    return count
