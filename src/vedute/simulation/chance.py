"""The random draws that simulated crowds and libraries share."""

from datetime import datetime, timedelta

import numpy as np

from vedute.errors import UsageError

_FIRST_DAY = datetime(2024, 1, 1)
_METRES_PER_DEGREE = 111_320
TOWN = (43.7731, 11.2560)


def split_off(photos: int, share: float, *, option: str) -> int:
    """Count the photos that a share stands for, refusing either number by name if it is out of range."""
    if photos < 1:
        raise UsageError(f"photos must be at least 1, not {photos}")
    if not 0 <= share <= 1:
        raise UsageError(f"{option} must be between 0 and 1, not {share}")
    return round(photos * share)


def unequal_sizes(total: int, groups: int, *, least: int) -> list[int]:
    """Share a total among groups by a Zipf law, largest first. Each gets `least` if there is enough to go round."""
    if groups == 0:
        return []
    least = min(least, total // groups)
    shares = np.cumsum(np.arange(1, groups + 1) ** -0.8)
    bounds = np.round(shares / shares[-1] * (total - least * groups)).astype(int)
    return sorted((least + np.diff(bounds, prepend=0)).tolist(), reverse=True)


def new_seed(random: np.random.Generator) -> int:
    """Draw a seed so large that no two pictures, even of different simulations, will share it."""
    return int(random.integers(2**63))


def near(random: np.random.Generator, position: tuple[float, float], metres: float) -> tuple[float, float]:
    """Scatter a (latitude, longitude) with this standard deviation."""
    north, east = random.normal(0, metres / _METRES_PER_DEGREE, 2)
    latitude, longitude = position
    return float(latitude + north), float(longitude + east / np.cos(np.radians(latitude)))


def daytime(random: np.random.Generator, day: int) -> datetime:
    """Draw a local time between morning and evening, `day` days into the simulation."""
    return _FIRST_DAY + timedelta(days=day, seconds=int(random.integers(8 * 3600, 19 * 3600)))
