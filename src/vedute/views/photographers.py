"""Who took which photos and on what occasion, as far as the metadata tells.

Every array has shape (photos,). Unknown codes are -1; unknown times and positions are NaN.
"""

import numpy as np

from vedute.views.graph import FloatArray, IntArray, MatchGraph

# Many people own one camera model, so it stands for one person only while the shots keep coming.
SAME_CAMERA_SECONDS = 30 * 60
# With no camera either, only a quick run of shots is likely to be one person's.
BURST_SECONDS = 60
# A night's sleep or a journey to another town ends an event.
EVENT_SECONDS = 6 * 3600
EVENT_DEGREES = 0.2


def guess_photographers(owner: IntArray, camera: IntArray, seconds: FloatArray) -> IntArray:
    """Label photos by owner, else by unbroken runs of one camera. Any other photo has a label to itself."""
    by_time = np.lexsort((seconds, camera, owner))
    owner, camera, seconds = owner[by_time], camera[by_time], seconds[by_time]
    pause = np.where(camera[1:] >= 0, SAME_CAMERA_SECONDS, BURST_SECONDS)
    same_run = (camera[1:] == camera[:-1]) & (np.diff(seconds) <= pause)
    continues = (owner[1:] == owner[:-1]) & ((owner[1:] >= 0) | same_run)
    labels = np.zeros(len(owner), np.int64)
    labels[by_time[1:]] = np.cumsum(~continues)
    return labels


def damp_bursts(graph: MatchGraph, photographer: IntArray) -> FloatArray:
    """Weigh photos so that one photographer's m shots of a thing count as 1 + ln m photos in all."""
    own = photographer[graph.neighbours] == photographer[graph.sources]
    shots = 1 + graph.reduce_links(np.add, own.astype(np.int32))
    # Not every pair in a long burst is matched; its best-connected shot tells the true length.
    shots = np.maximum(shots, graph.reduce_links(np.maximum, shots[graph.neighbours] * own))
    return (1 + np.log(shots)) / shots


def find_events(seconds: FloatArray, lat: FloatArray, lon: FloatArray) -> IntArray:
    """Label runs of photos close in time and place, from 0. Undated photos are grouped by place alone."""
    events = np.zeros(len(seconds), np.int64)
    dated = np.isfinite(seconds)
    located = np.isfinite(lat) & np.isfinite(lon)

    by_time = np.flatnonzero(dated)[np.argsort(seconds[dated], kind="stable")]
    starts = np.diff(seconds[by_time], prepend=-np.inf) > EVENT_SECONDS
    fixes = np.flatnonzero(located[by_time])
    track_lat, track_lon = lat[by_time[fixes]], lon[by_time[fixes]]
    eastward = ((np.diff(track_lon) + 180) % 360 - 180) * np.cos(np.radians(track_lat[1:]))
    journeys = np.hypot(np.diff(track_lat), eastward) > EVENT_DEGREES
    # A pause between the two fixes has already started the new event.
    starts[fixes[1:][journeys & (np.diff(np.cumsum(starts)[fixes]) == 0)]] = True
    events[by_time] = np.cumsum(starts)

    placed = located & ~dated
    cells = np.floor(np.c_[lat[placed], lon[placed]] / EVENT_DEGREES) @ [10_000, 1]
    events[placed] = starts.sum() + 1 + np.unique(cells, return_inverse=True)[1]
    return events


def weigh_events(event: IntArray, owner: IntArray, camera: IntArray, seconds: FloatArray) -> FloatArray:
    """How many photos each one is worth as the only view of its event.

    In one person's library an event counts like a burst, although its photos do not match. In a crowd,
    one visitor's afternoon is of no interest, so the worth fades with the photographer's share of the photos.
    """
    _, author, output = np.unique(np.where(owner >= 0, owner, -2 - camera), return_inverse=True, return_counts=True)
    # Squared, the shares of a crowd vanish, while a library shot on two cameras still counts in full.
    personal = np.minimum(1, 2 * output[author] / len(event)) ** 2
    return 1 + np.isfinite(seconds) * personal * np.log(np.bincount(event)[event])
