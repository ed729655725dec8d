"""Each kernel of the main job as a share of what one core can do at best.

A peak is a loop of nothing but one instruction, or of nothing but loads. A kernel's work counts only what its
algorithm cannot do without: multiplications, or bytes read.
"""

from functools import partial

import numba
import numpy as np
from PIL import Image

from benchmarks.harness.timing import least_ms
from benchmarks.harness.workbench import Table
from vedute.features import descriptor, pyramid
from vedute.features.sift import detect_keypoints, sift
from vedute.retrieval.inverted_file import InvertedFile, invert
from vedute.retrieval.match_kernels import sign
from vedute.retrieval.vocabulary import ProductVocabulary, centres_for
from vedute.simd.dot import FORM, WIDTH
from vedute.simd.lanes import load, maximum, store
from vedute.simd.wrapped_dot import add_wrapped_products
from vedute.vectors.nearest import Points

PICTURES, TURNS = 40, 200_000
CHAINS = 6  # of two registers each: enough to hide an instruction's latency, and few enough not to spill


def product_peak(multiply, dtype):
    """How many lanes one instruction can work through in a millisecond."""
    multiply, count = numba.njit(multiply), WIDTH * 4 // np.dtype(dtype).itemsize

    @numba.njit
    def repeat(values):
        a, x = load(values, 0, count), load(values, count, count)
        b, c, d, e, f = a + 1, a + 2, a + 3, a + 4, a + 5
        for _ in range(TURNS):
            a, b, c = multiply(a, x), multiply(b, x), multiply(c, x)
            d, e, f = multiply(d, x), multiply(e, x), multiply(f, x)
        store(values, count, a + b + c + d + e + f)

    return TURNS * CHAINS * count / least_ms(lambda: repeat(np.ones(2 * count, dtype)))


@numba.njit
def _reading(values, greatest):
    lanes = load(values, 0, 128)
    for at in range(0, len(values) - 128, 128):
        lanes = maximum(lanes, load(values, at, 128))
    store(greatest, 0, lanes)


def reading_peak(size):
    return size / least_ms(partial(_reading, np.ones(size // 2, np.int16), np.empty(128, np.int16)))


def on_pictures(greys):
    """Shape (kernels, 2): the work and the milliseconds of one picture's blur, extrema, orientation and descriptors."""
    products = 2 * np.array([np.count_nonzero(taps) for taps in pyramid.TAPS])
    votes = descriptor._HISTOGRAM_BINS * descriptor._ORIENTATION_WINDOW.size**2
    pooling = 2 * descriptor._SIDE * (descriptor._SIDE + descriptor._CELLS) * descriptor._ORIENTATIONS
    projection = descriptor._BINS * descriptor._ORIENTATIONS + descriptor._BASIS[2].size
    rows = []
    for grey in greys:
        frames, built = sift(grey).frames, pyramid.build_pyramid(grey)
        pixels = built.octaves[:, 1] * built.octaves[:, 2]
        work = {
            partial(pyramid.build_pyramid, grey): pixels[0] * products[0] + pixels.sum() * products[1:].sum(),
            partial(detect_keypoints, built, contrast=0.003): 2 * pyramid.LEVELS * pixels.sum(),
            partial(descriptor.orient, built, frames): votes * len(frames),
            partial(descriptor.describe, built, frames): (pooling + projection) * len(frames),
        }
        rows.append([(amount, least_ms(call, 3)) for call, amount in work.items()])
    return np.mean(rows, axis=0)


def scoring(photos):
    """The bytes that a query reads, its milliseconds, and the size of the index."""
    pool = np.vstack(photos)
    vocabulary = ProductVocabulary.train(pool[:: 1 + len(pool) // 80_000], centres_for(len(pool)))
    segment = invert([sign(photo, vocabulary) for photo in photos], range(len(photos)), words=len(vocabulary))
    file, queries = InvertedFile([segment]), [sign(photo, vocabulary, words=3) for photo in photos[:200]]
    entries = np.mean([np.diff(segment.starts)[query.words].sum() for query in queries])
    milliseconds = least_ms(lambda: [file.scores(query) for query in queries], 3) / len(queries)
    return 10 * entries, milliseconds, 10 * len(segment.photos)


def run(bench):
    def grey(path):
        with Image.open(path) as picture:
            picture.thumbnail((640, 640))
            return np.asarray(picture.convert("L"))

    files = bench.files[: 20 if bench.quick else 3000]
    photos = [sift(grey(path)) for path in files]
    blur, extrema, orienting, describing = on_pictures(map(grey, files[:: 1 + len(files) // PICTURES]))
    *scored, index_bytes = scoring([photo.descriptors for photo in photos])
    first, second = (photo.descriptors[: photo.dark] for photo in sorted(photos, key=len)[-2:])
    nearest = len(first) * second.size, least_ms(partial(Points(first).nearest, second), 200)

    byte_peak = 4 * product_peak(lambda a, x: add_wrapped_products(a, a, x), np.int32)
    short_peak = product_peak(lambda a, x: a * a + x, np.int16)
    float_peak = product_peak(lambda a, x: a * x + x, np.float32)
    table = Table("Kernels", f"On one core, with {FORM.name}.", ["Kernel", "Work"], ["ms", "G/s", "Peak G/s", "%"])
    for title, unit, (work, milliseconds), peak in [
        ("Nearest descriptors", "Byte products", nearest, byte_peak),
        ("Pyramid", "16-bit products", blur, short_peak),
        ("Extrema", "Bytes read", extrema, reading_peak(int(extrema[0]))),
        ("Orientation", "Float products", orienting, float_peak),
        ("Descriptors", "Float products", describing, float_peak),
        ("Scoring", "Bytes read", scored, reading_peak(index_bytes)),
    ]:
        rate = work / milliseconds
        table.row(title, unit, float(milliseconds), float(rate / 1e6), peak / 1e6, float(100 * rate / peak))
    return table.failures
