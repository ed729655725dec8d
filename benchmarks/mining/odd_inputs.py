"""Inputs that nothing was tuned on, each mined by a whole process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from scipy.sparse.csgraph import connected_components

import vedute
from benchmarks.harness import odd_photos
from benchmarks.harness.timing import VEDUTE, Failed, cost_of, kilobytes_on_disk, start_up_cost, warm_up
from benchmarks.harness.workbench import Table

ENDS = 5  # frames at each end of the loop, among which an edge closes it


def false_edges(collection):
    return f"{collection.overview().edges} false edges"


def matched(collection):
    return f"{collection.overview().matched:,} photos have a match"


def one_original(collection):
    if (originals := collection.overview().photos - collection.overview().copies) != 1:
        raise Failed(f"{originals:,} photos are not copies")
    return "One photo, and its copies"


def closed(collection):
    graph = collection.graph()
    if (components := connected_components(graph)[0]) != 1:
        raise Failed(f"the loop is in {components} components")
    if not (closing := graph[:ENDS, -ENDS:].nnz):
        raise Failed("no edge joins the last frames to the first")
    return f"One component; {closing} edges join the last {ENDS} frames to the first {ENDS}"


@dataclass(frozen=True)
class Input:
    write: Callable | None  # None for PHOTOS as it is
    count: int | None  # None for as many as PHOTOS has
    quick_count: int
    verdict: Callable = matched

    def folder(self, bench):
        if not self.write and not bench.quick:
            return bench.photos
        write, count = self.write or odd_photos.originals, self.quick_count if bench.quick else self.count
        count = count or len(bench.files)
        return bench.kept(f"{write.__name__}-{count}", partial(write, files=bench.files, count=count))


INPUTS = {
    "PHOTOS": Input(None, None, 70),
    "12 MP JPEG": Input(odd_photos.camera_jpeg, 120, 8),
    "12 MP HEIC": Input(odd_photos.camera_heic, 36, 2),
    "256 px thumbnails": Input(odd_photos.thumbnails, None, 70),
    "Nothing matches": Input(odd_photos.strangers, 2000, 70, false_edges),
    "One facade": Input(odd_photos.facade, 2000, 70),
    "Copies of one file": Input(odd_photos.copies, 20_000, 200, one_original),
    "A loop": Input(odd_photos.loop, 3000, 100, closed),
}


def run(bench):
    warm = bench.vacant("warm-up")
    warm_up(warm)
    start_up = start_up_cost(warm).cpu
    table = Table(
        "Odd inputs",
        f"The time a photo leaves out start-up: the {start_up:.2f} CPU s that mining two small photos takes.",
        ["Input"],
        ["Photos", "Wall s", "CPU s", "Peak MB", "CPU ms a photo", "x PHOTOS", "KB a photo", "Edges", "Scenes"],
    )
    each = {}
    for title in filter(bench.wants, INPUTS):
        cells = [title]
        try:
            path = bench.vacant("odd.vedute")
            cost = cost_of(*VEDUTE, "mine", INPUTS[title].folder(bench), "-o", path)
            with vedute.open(path) as collection:
                found = collection.overview()
                if found.skipped:
                    raise Failed(f"{len(found.skipped)} files were skipped: {found.skipped[0].reason}")
                each[title] = 1000 * (cost.cpu - start_up) / found.photos
                ratio = each[title] / each["PHOTOS"] if "PHOTOS" in each else None
                kilobytes = kilobytes_on_disk(path) / found.photos
                cells += [found.photos, *cost, each[title], ratio, kilobytes, found.edges, found.scenes]
                table.row(*cells, note=INPUTS[title].verdict(collection))
        except Failed as failure:
            table.failure(*cells, reason=failure)
    return table.failures
