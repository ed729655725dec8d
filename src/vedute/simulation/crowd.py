"""A crowd of photographers in one town, some of whose sights are far more popular than others."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vedute.errors import UsageError
from vedute.simulation.chance import TOWN, daytime, near, new_seed, split_off, unequal_sizes
from vedute.simulation.darkroom import Invention, Shot, Truth, develop
from vedute.simulation.sources import sample_sources

_FEWEST_SHOTS_PER_SCENE = 5
_MOST_SHOTS_PER_SCENE = 40
_PHOTOS_PER_OWNER = 4
_STAY_DAYS = 3
_COMMON_TAGS = ("holiday", "travel", "friends", "weekend", "city", "art")


def simulate_crowd(
    folder: Path,
    *,
    photos: int = 200,
    seed: int = 0,
    sources: Sequence[Path] | None = None,
    side: int = 640,
    noise: float = 0.3,
    scenes: int | None = None,
) -> Truth:
    """Write a crowd's photos to `folder/photos`, with `metadata.csv` and `truth.csv` beside them.

    Scene i shows `sources[i]`, by default scikit-image's sample photos, and scene 0 is the most popular. Scenes beyond
    the sources are invented. Unless `scenes` is given, there is one for each source, as far as that leaves an average
    of 5 to 40 shots to a scene. The share `noise` of the photos match nothing. Most photos have a position, and most
    shots of a scene have its tag: the source's name, or `scene-12`.
    """
    strays = split_off(photos, noise, option="noise")
    sources = sample_sources() if sources is None else sources
    if scenes is not None and scenes < 1:
        raise UsageError(f"scenes must be at least 1, not {scenes}")
    in_scenes = photos - strays
    if scenes is None:
        scenes = max(1, min(len(sources), in_scenes // _FEWEST_SHOTS_PER_SCENE), in_scenes // _MOST_SHOTS_PER_SCENE)
    random = np.random.default_rng([seed, 3])
    arrivals = random.integers(365, size=max(1, photos // _PHOTOS_PER_OWNER))
    # The town grows with its sights, which stay a few hundred metres apart.
    town_metres = 250 * np.sqrt(scenes)

    def visit(subject: Path | Invention, scene: int | None, place: tuple[float, float], tags: list[str]) -> Shot:
        owner = int(random.integers(len(arrivals)))
        return Shot(
            subject=subject,
            seed=new_seed(random),
            scene=scene,
            owner=f"photographer-{owner + 1:02d}",
            taken=daytime(random, int(arrivals[owner] + random.integers(_STAY_DAYS))),
            position=near(random, place, 20) if random.random() < 0.85 else None,
            tags=(*(tags if random.random() < 0.8 else []), _COMMON_TAGS[owner % len(_COMMON_TAGS)]),
        )

    shots = [visit(Invention(new_seed(random)), None, near(random, TOWN, town_metres), []) for _ in range(strays)]
    for scene, size in enumerate(unequal_sizes(in_scenes, scenes, least=3)):
        subject = Path(sources[scene]) if scene < len(sources) else Invention(new_seed(random))
        tag = subject.stem if isinstance(subject, Path) else f"scene-{scene}"
        place = near(random, TOWN, town_metres)
        shots += [visit(subject, scene, place, [tag]) for _ in range(size)]
    return develop(shots, folder, side=side)
