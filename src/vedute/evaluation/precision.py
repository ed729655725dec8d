"""Precision and recall of pairs (Yang 2011, eq. 3.17 and 3.18)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Curve:
    recall: tuple[float, ...]
    precision: tuple[float, ...]

    @classmethod
    def of(cls, correct: ArrayLike, accepted: ArrayLike, true_pairs: int) -> "Curve":
        """From the pairs that each of some thresholds accepts, and how many of those are true."""
        correct, accepted = np.array([correct, accepted])[:, np.flatnonzero(accepted)]
        return cls(tuple((correct / true_pairs).round(4).tolist()), tuple((correct / accepted).round(4).tolist()))


def share(part: float, whole: float) -> float | None:
    return round(float(part / whole), 4) if whole else None
