"""Mining 12-megapixel files by geometry alone, beside version 0.1.0, and from a slow disk.

    python -m benchmarks.mining.camera_files PHOTOS RELEASED [--work FOLDER] [--row TEXT]...

The files are made from the JPEGs in PHOTOS. RELEASED is the folder `src` of a checkout of commit ecf55ac.
"""

import argparse
import sys
import tempfile
from operator import truediv
from pathlib import Path

import vedute
from benchmarks.harness.timing import cost_of
from benchmarks.harness.workbench import Table, Workbench
from benchmarks.mining.odd_inputs import INPUTS
from benchmarks.mining.whole_job import JOBS

# The input, and the seconds that each read of a file waits.
ROWS = {"HEIC": ("12 MP HEIC", 0), "JPEG": ("12 MP JPEG", 0), "Slow disk": ("12 MP JPEG", 0.04)}

# Jobs of this size read all files in the first process, so only its disk has to be slowed.
COMMAND = """
import runpy, sys, time

source, wait = sys.argv.pop(1), float(sys.argv.pop(1))
if wait:
    sys.addaudithook(lambda event, details: event == "open" and str(details[0]).endswith(".jpg") and time.sleep(wait))
sys.path.insert(0, source)
runpy.run_module("vedute", run_name="__main__")
"""


def mine(bench, source, options, photos, wait=0):
    path = bench.vacant("camera.vedute")
    cost = cost_of(sys.executable, "-c", COMMAND, source, wait, "mine", *photos, "-o", path, *options)
    with vedute.open(path) as collection:
        return cost, collection.overview()


def run(bench, released):
    versions = {"0.1.0": (released, []), "This": (Path(vedute.__file__).parents[1], JOBS["geometry alone"])}
    first_files = [sorted(INPUTS[title].folder(bench).iterdir())[0] for title in ("12 MP JPEG", "12 MP HEIC")]
    for version in versions.values():  # enough photos to be predicted, so that every kernel is compiled
        mine(bench, *version, [*first_files, *bench.files[-130:]])
    start_up = {name: mine(bench, *version, bench.files[:2])[0].cpu for name, version in versions.items()}
    table = Table(
        "Camera files",
        "Whole processes. Only the time a photo leaves out start-up, which is what mining two small photos takes.",
        ["Input", "Version"],
        ["Photos", "Pairs", "Wall s", "CPU s", "Peak MB", "CPU ms a photo", "Gain: wall", "CPU", "CPU a photo"],
    )
    for row in filter(bench.wants, ROWS):
        (title, wait), times = ROWS[row], []
        for name, version in versions.items():
            cost, found = mine(bench, *version, [INPUTS[title].folder(bench)], wait)
            times.append((cost.wall, cost.cpu, each := 1000 * (cost.cpu - start_up[name]) / found.photos))
            table.row(row, name, found.photos, found.edges, *cost, each, *map(truediv, times[0], times[-1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, metavar="PHOTOS")
    parser.add_argument("released", type=Path, metavar="RELEASED")
    parser.add_argument("--work", type=Path, help="keep the files here, for the next run on these PHOTOS")
    parser.add_argument("--row", action="append", default=[], help="run the rows whose names hold this text")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (options.work or Path(temporary)).resolve()
        run(Workbench(options.photos.resolve(), work, rows=tuple(options.row)), options.released.resolve())


if __name__ == "__main__":
    main()
