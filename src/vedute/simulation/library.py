"""One photographer's library: events apart in time and place, most of whose photos match nothing."""

from datetime import timedelta
from pathlib import Path

import numpy as np

from vedute.errors import UsageError
from vedute.simulation.chance import TOWN, daytime, near, new_seed, split_off, unequal_sizes
from vedute.simulation.darkroom import Invention, Shot, Truth, develop

_SHOTS_PER_BURST = 4
_DAYS_PER_EVENT = 14


def simulate_library(
    folder: Path, *, events: int = 30, photos: int = 600, unmatched: float = 0.8, seed: int = 0, side: int = 640
) -> Truth:
    """Write one person's photos to `folder/photos`, with `metadata.csv` and `truth.csv` beside them.

    Each event has a day, a place and colours of its own, and event 0 has the most photos. The share `unmatched` of the
    photos match nothing. The others come in bursts of one scene, mostly at the large events, so matches alone miss
    the small ones.
    """
    strays = split_off(photos, unmatched, option="unmatched")
    if not 1 <= events <= photos:
        raise UsageError(f"events must be between 1 and the number of photos, not {events}")
    random = np.random.default_rng([seed, 4])
    sizes = unequal_sizes(photos, events, least=3)
    bursts = _bursts_by_event(random, sizes, photos - strays)
    shots: list[Shot] = []
    scenes = 0
    for event, fortnight in enumerate(random.permutation(events).tolist()):
        start = daytime(random, fortnight * _DAYS_PER_EVENT + int(random.integers(_DAYS_PER_EVENT - 2)))
        venue, palette = near(random, TOWN, 80_000), new_seed(random)
        for length in bursts[event] + [1] * (sizes[event] - sum(bursts[event])):
            subject = Invention(new_seed(random), palette)
            moment, spot = start + timedelta(seconds=int(random.integers(4 * 3600))), near(random, venue, 150)
            shots += [
                Shot(
                    subject=subject,
                    seed=new_seed(random),
                    scene=scenes if length > 1 else None,
                    owner="photographer-01",
                    taken=moment + timedelta(seconds=3 * frame),
                    position=near(random, spot, 5),
                    event=event,
                )
                for frame in range(length)
            ]
            scenes += length > 1
    return develop(shots, folder, side=side)


def _bursts_by_event(random: np.random.Generator, sizes: list[int], matched: int) -> list[list[int]]:
    """Place up to `matched` photos in bursts, each at an event drawn by the room it has left. Returns their lengths."""
    bursts: list[list[int]] = [[] for _ in sizes]
    room = np.array(sizes)
    while matched >= 2 and room.max() >= 2:
        weights = np.where(room >= 2, room, 0) ** 2
        event = random.choice(len(sizes), p=weights / weights.sum())
        # The last burst takes what remains, since a single photo left over could match nothing.
        length = int(min(room[event], matched if matched < _SHOTS_PER_BURST + 2 else _SHOTS_PER_BURST))
        bursts[event].append(length)
        room[event] -= length
        matched -= length
    return bursts
