"""The choices that decide what mining finds. A collection remembers its own."""

from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any

from vedute.errors import UsageError
from vedute.methods import choose

DEFAULT_MODEL = "facebook/dinov2-small"
OWN_EMBEDDINGS = "own"

_RANGES = {
    "max_side": (128, 4096),
    "max_features": (32, 16384),
    "candidates": (1, 1000),
    "rounds": (0, 20),
    "ratio": (0.1, 1.0),
    "tolerance": (0.1, 50.0),
    "min_inliers": (8, 10000),
    "memory_limit": (1000, 10**10),
}


@dataclass(frozen=True)
class Settings:
    features: tuple[str, ...] = ("sift",)
    max_side: int = 640  # pixels; larger photos are reduced to this before they are described
    max_features: int = 1500  # of each kind, in each photo

    clusterer: str = "kmeans"  # trains the vocabulary
    predictor: str = "asmk"
    candidates: int = 12  # predicted pairs that are verified for each photo
    rounds: int = 4  # of verifying neighbours of neighbours
    memory_limit: int = 2_000_000  # the large kd-tree's omega: descriptors held in memory while it is built

    neighbours: str = "exact"  # how a descriptor's nearest are found
    verifier: str = "epipolar"
    ratio: float = 0.9  # of the distances to the nearest and second nearest descriptor
    tolerance: float = 2.0  # pixels of the reduced photo
    min_inliers: int = 16
    mask: str = ""  # the part of every photo to ignore, from `encode_mask`

    deep: str = ""  # where embeddings come from: a model's name or absolute folder, `OWN_EMBEDDINGS`, or nowhere

    ranking: str = "coverage"  # what `views` and the report use unless told otherwise

    def __post_init__(self) -> None:
        names = [self.features] if isinstance(self.features, str) else self.features
        object.__setattr__(self, "features", tuple(dict.fromkeys(names)))
        if not self.features:
            raise UsageError("features must name at least one kind")
        for name, (low, high) in _RANGES.items():
            object.__setattr__(self, name, within(name, getattr(self, name), low, high))

    @property
    def model(self) -> str | None:
        """The deep model, if the embeddings come from one."""
        return None if self.deep in ("", OWN_EMBEDDINGS) else self.deep

    def changed(self, preset: str | None = None, **options: Any) -> "Settings":
        """These settings, or a preset's, with every option that is not None applied."""
        known = {field.name: field for field in fields(self)}
        for name in options:
            choose("option", name, known)
        # Presets are ways of matching. Choosing one must not throw the embeddings away.
        start = self if preset is None else replace(choose("preset", preset, PRESETS), deep=self.deep)
        return replace(start, **{name: value for name, value in options.items() if value is not None})


def within(name: str, value: Any, low: float, high: float) -> Any:
    """Check that an option is a number in range, and a whole one if its bounds are."""
    whole = isinstance(low, int)
    if not isinstance(value, Integral if whole else Real) or not low <= value <= high:  # type: ignore[operator]
        bounds = f"of at least {low:,}" if high == float("inf") else f"from {low:,} to {high:,}"
        raise UsageError(f"{name.replace('_', '-')} must be a {'whole ' * whole}number {bounds}, not {value!r}")
    return int(value) if whole else float(value)  # type: ignore[call-overload]


PRESETS = {
    "default": Settings(),
    "yang2011": Settings(
        predictor="kdtree",
        rounds=0,
        neighbours="kdtree",
        verifier="ransac",
        ratio=0.6,
        tolerance=4,
        ranking="canonical",
    ),
}
