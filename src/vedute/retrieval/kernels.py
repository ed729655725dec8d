"""Match kernels in one model (Tolias, Avrithis and Jegou 2013).

    K(X, Y) = gamma(X) gamma(Y) sum over words c of idf(c)^2 M(X_c, Y_c),  with gamma such that K(X, X) = 1

M sums a selectivity over all pairs of the two photos' codes for the word. Kernels differ only in how a residual
becomes a code, in whether a word's residuals are summed first, and in the selectivity.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from vedute.errors import UsageError
from vedute.methods import choose
from vedute.settings import within

BITS = 64
UNIT = 2**12  # the length of a direction, whose entries are 16-bit integers

# Weights by Hamming distance for signs; for vectors, alpha, tau and the factor that turns a dot product into u.
Selectivity = NDArray[np.float32] | tuple[float, float, float]


@dataclass(frozen=True)
class MatchKernel:
    code: Literal["signs", "direction", "residual"]
    aggregated: bool
    alpha: float = 3.0  # the selectivity is sign(u) |u|^alpha where u > tau, and else 0
    tau: float = 0.25
    width: float | None = None  # in bits; if given, exp(-(h / width)^2) of the Hamming distance h replaces the power

    @property
    def selectivity(self) -> Selectivity:
        if self.code != "signs":
            return 1 / UNIT**2 if self.code == "direction" else 1.0, self.alpha, self.tau
        distance = np.arange(BITS + 1, dtype=np.float32)
        u = 1 - 2 * distance / BITS
        power = np.sign(u) * np.abs(u) ** self.alpha
        return np.where(u > self.tau, power if self.width is None else np.exp(-((distance / self.width) ** 2)), 0)

    @property
    def matches_itself_by_one(self) -> bool:
        """Whether M(X_c, X_c) is 1 for every word that a photo has."""
        return self.aggregated and self.code != "residual"


ASMK_STAR = MatchKernel("signs", aggregated=True)
KERNELS = {
    "bow": MatchKernel("signs", aggregated=False, tau=-math.inf, width=math.inf),  # every pair counts 1
    "he": MatchKernel("signs", aggregated=False, tau=1 - 2 * 24.5 / BITS, width=16),  # up to 24 bits apart
    "vlad": MatchKernel("residual", aggregated=True, alpha=1.0, tau=-math.inf),
    "smk": MatchKernel("direction", aggregated=False),
    "smk*": MatchKernel("signs", aggregated=False),
    "asmk": MatchKernel("direction", aggregated=True),
    "asmk*": ASMK_STAR,
}


def match_kernel(name: str, *, alpha: float | None = None, tau: float | None = None) -> MatchKernel:
    """A kernel by name, with its selectivity changed if asked. "-star" may stand for "*", which shells expand."""
    kernel = choose("kernel", str(name).lower().replace("-star", "*"), KERNELS)
    if (alpha is not None and (kernel.width or kernel.code == "residual")) or (tau is not None and kernel.tau < -1):
        raise UsageError(f"the kernel {name} has no {'alpha' if alpha is not None else 'tau'}")
    if alpha is not None:
        kernel = replace(kernel, alpha=within("alpha", alpha, 0.0, 20.0))
    return kernel if tau is None else replace(kernel, tau=within("tau", tau, -1.0, 0.99))
