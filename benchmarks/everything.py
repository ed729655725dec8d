"""Wall time, CPU time and peak memory of every feature, and of inputs that nothing was tuned on, as Markdown tables.

    python -m benchmarks.everything PHOTOS [--work FOLDER] [--only PART]... [--row TEXT]... [--collection FOLDER]...
                                   [--quick]

PHOTOS is a folder of real JPEGs. A metadata.csv and a gazetteer.csv beside it are used if they are there.
A feature's row is named INPUT: FEATURE, so --row picks inputs too, and $ stands for the end of a name.
The exit status is 1 if any row failed.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.features import costs
from benchmarks.harness.workbench import Workbench
from benchmarks.matching import kernel_peaks
from benchmarks.mining import odd_inputs, scale, whole_job

# A part takes a Workbench, prints its tables, and returns how many of their rows failed.
PARTS = {
    "peers": whole_job.run,
    "kernels": kernel_peaks.run,
    "features": costs.run,
    "odd": odd_inputs.run,
    "scale": scale.run,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, metavar="PHOTOS")
    parser.add_argument("--work", type=Path, help="keep inputs and collections here, for the next run on these PHOTOS")
    parser.add_argument("--only", action="append", choices=PARTS, help="run this part")
    parser.add_argument("--row", action="append", default=[], help="run the rows whose names hold this text")
    parser.add_argument("--collection", action="append", default=[], type=Path, help="time features on this one too")
    parser.add_argument("--quick", action="store_true", help="few photos and few variants, to see that all works")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work, collections = options.work or Path(temporary), tuple(path.resolve() for path in options.collection)
        bench = Workbench(options.photos.resolve(), work.resolve(), options.quick, collections, tuple(options.row))
        if not bench.files:
            parser.error(f"there is no JPEG in {options.photos}")
        failures = [PARTS[name](bench) for name in options.only or PARTS]
    return int(any(failures))


if __name__ == "__main__":
    sys.exit(main())
