"""The choices that a search offers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedute.matching.matcher import VERIFIERS, Verifier
from vedute.matching.tentative import Tentative
from vedute.methods import Methods, choose
from vedute.pipeline.index import QUERY_WORDS
from vedute.retrieval.kernels import MatchKernel, match_kernel
from vedute.settings import within

RERANKERS: Methods[Callable[[Tentative, NDArray[np.float32]], float]] = Methods(
    "re-ranking",
    {
        "hpm": "vedute.matching.hough_pyramid:hpm_score",
        "fsm": "vedute.matching.fast_spatial:fsm_score",
        "spectral": "vedute.matching.spectral:spectral_score",
    },
)


@dataclass(frozen=True)
class Options:
    kernel: str = "asmk*"
    alpha: float | None = None  # the kernel's own unless given
    tau: float | None = None
    words: int = QUERY_WORDS  # that each of the query's descriptors is assigned to

    rerank: str | None = None  # spatial matching on the index's correspondences, before anything is verified
    rerank_depth: int = 1000

    verifier: str | Verifier | None = None  # the collection's own unless given
    shortlist: int = 40  # the best scores, which are all checked
    expand: bool = True  # follow the match graph from the photos that match
    further_checks: int = 60  # of the photos to which it leads

    def __post_init__(self) -> None:
        within("words", self.words, 1, 4)
        within("rerank_depth", self.rerank_depth, 1, 10_000)
        within("shortlist", self.shortlist, 0, math.inf)
        within("further_checks", self.further_checks, 0, math.inf)
        match_kernel(self.kernel, alpha=self.alpha, tau=self.tau)
        for name, methods in ("rerank", RERANKERS), ("verifier", VERIFIERS):
            if (method := getattr(self, name)) is not None:
                object.__setattr__(self, name, methods.name_of(method))

    @classmethod
    def given(cls, **options: Any) -> "Options":
        """With the default for each option that is None."""
        known = {field.name: field for field in fields(cls)}
        for name in options:
            choose("option", name, known)
        return cls(**{name: value for name, value in options.items() if value is not None})

    @property
    def match_kernel(self) -> MatchKernel:
        return match_kernel(self.kernel, alpha=self.alpha, tau=self.tau)
