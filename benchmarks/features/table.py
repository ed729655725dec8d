"""Every feature, as one entry: how to ask for it in Python, on the command line and over HTTP, and its peer.

A {blank} is an attribute of the input. A feature is left out for an input that has None there. In Python, `use` imports
by name, and `collection` is open. A request's third word is the file that is its body.

A command adds the same start-up to every method, so mining, search and vectors run only their default as one.
The deep model, Flickr and Wikipedia are not here, since they need the network; nor is Dask, timed in mining/cluster.py.
"""

import math
from dataclasses import dataclass, replace

from vedute.exports.formats import FORMATS
from vedute.features.local import EXTRACTORS
from vedute.matching.matcher import VERIFIERS
from vedute.queries.search.index import RERANKERS
from vedute.queries.views import METHODS
from vedute.retrieval.match_kernels import KERNELS
from vedute.vectors import CLUSTERERS, INDEXES

SMALL, MEDIUM = 200, 20_000  # photos


@dataclass(frozen=True)
class Python:
    statement: str
    setup: str = ""  # not timed
    result: tuple[str, str] = ("", "")  # a label, and a number worked out from `found`
    name: str = "Python"


@dataclass(frozen=True)
class Feature:
    name: str
    python: Python | str | None = None
    command: str | None = None
    http: str | None = None
    peer: Python | None = None
    needs: str = ""  # further blanks that the input must have
    most: float = math.inf  # photos; beyond that it is too slow to wait for
    seconds: float = 0.2  # for repeating it


def asked(name, http=True, **options):
    """A question with no arguments, which has one name everywhere."""
    return Feature(name, f"collection.{name}()", f"{name} {{path}}", f"GET /api/{name}" if http else None, **options)


def views(name, keyword, option, value):
    """`value` is a blank, or a literal."""
    bare = value.strip("'")
    calls = f"collection.views({keyword}={value})", f"views {{path}} --{option} {bare}"
    return Feature(f"views, {name}", *calls, f"GET /api/views?{option.replace('-', '_')}={bare}")


def search(option, value, http=True):
    return Feature(
        f"search, {option} {value}",
        f"collection.search({{query}}, {option}={value!r})",
        http=f"POST /api/search?{option}={value} {{query}}" if http else None,
        most=math.inf if http else MEDIUM,
    )


def mine(option, value):
    statement = f"vedute.mine({{source}}, {{out}}, {option}={value!r})"
    return Feature(f"mine, {option} {value}", statement, most=SMALL, seconds=0)


def export(name):
    needs = "{has_originals}" if name in ("colmap", "xmp", "folder", "gallery") else ""
    calls = f"collection.export({name!r}, {{out}})", f"export {{path}} --format {name} -o {{out}}"
    return Feature(f"export, {name}", *calls, needs=needs, most=MEDIUM if name in ("colmap", "xmp") else math.inf)


def evaluate(name, python, options="", **limits):
    python = python.replace("EVALUATE", f"use('vedute.evaluation.{name}:evaluate_{name}')")
    return Feature(f"evaluate, {name}", python, f"evaluate {name} {{path}} {options}", **limits)


def page(name, path, **options):
    return Feature(f"page, {name}", http=f"GET {path}", **options)


ON_COLLECTIONS = [
    Feature(
        "mine",
        "vedute.mine({source}, {out}, metadata=[{labels}, {positions}])",
        "mine {source} -o {out} --metadata {labels} --metadata {positions}",
    ),
    Feature("mine, unchanged", "vedute.mine([], {copy})", "mine -o {copy}", needs="{has_originals}"),
    Feature("mine, an archive", "vedute.mine({archive}, {out})", "mine {archive} -o {out}"),
    mine("features", "medial"),
    mine("predictor", "exhaustive"),
    mine("predictor", "vocabulary-tree"),
    Feature("mine, 20 photos, preset yang2011", "vedute.mine({trip}, {out}, preset='yang2011')", most=SMALL),
    Feature(
        "mine, adding embeddings",
        "vedute.mine([], {copy}, embeddings={embeddings}, predictor='none')",
        "mine -o {copy} --embeddings {embeddings} --predictor none",
        most=MEDIUM,
    ),
    *map(asked, ["overview", "photos", "scenes", "copies", "marks", "components", "views"]),
    Feature(
        "rank all photos",
        "collection.ask(lambda at: use('vedute.views.subjects:Subjects')().order(at.ranking_inputs))",
    ),
    *(views(name, "method", "method", repr(name)) for name in METHODS if name != "coverage"),
    views("covering 90%", "cover", "cover", "0.9"),
    Feature(
        "views, connected", "collection.views(connected=True)", "views {path} --connected", "GET /api/views?connected=1"
    ),
    views("commonest tag", "tags", "tag", "{tag}"),
    views("rarest tag", "tags", "tag", "{rare_tag}"),
    views("an owner", "owner", "owner", "{owner}"),
    views("later half", "since", "since", "{since}"),
    views("western half", "bbox", "bbox", "{bbox}"),
    views("a scene", "scene", "scene", "1"),
    views("large photos", "min_size", "min-size", "600"),
    views("a tenth", "share", "share", "0.1"),
    Feature("stacks, first call", "vedute.open({copy}).stacks()", "stacks {copy}", needs="{has_originals}"),
    asked("stacks"),
    Feature("leaks, 20 photos", "vedute.leaks({source}, {trip})", "leaks {source} {trip}", most=SMALL),
    Feature("edges", "collection.edges()"),
    Feature("graph", "collection.graph()", http="GET /api/graph"),
    Feature("rank a matrix", Python("vedute.rank(matrix, k=20)", "matrix = collection.graph()")),
    Feature("thumbnail", "collection.thumbnail({name})", http="GET /api/thumbnail?photo={name}"),
    Feature("preview", http="GET /api/preview?photo={name}", needs="{has_originals}"),
    Feature("one photo", http="GET /api/photo?photo={name}"),
    Feature("facets", http="GET /api/facets"),
    Feature("zip of views", http="GET /api/selection.zip"),
    Feature("stored match", http="GET /api/match?a={a}&b={b}", needs="{has_originals}"),
    Feature("search", "collection.search({query})", "search {path} {query}", "POST /api/search {query}", seconds=2),
    Feature(
        "search, a stored photo",
        "collection.search({name})",
        "search {path} {name}",
        "GET /api/search?photo={name}",
        needs="{has_originals}",
    ),
    Feature(
        "search, no match", "collection.search({stranger})", "search {path} {stranger}", "POST /api/search {stranger}"
    ),
    Feature(
        "search, by words",
        "collection.search(text={words})",
        "search {path} --text {words}",
        "GET /api/search?text={words}",
    ),
    *(search("kernel", name, http=False) for name in KERNELS if name != "asmk*"),
    *(search("rerank", name) for name in RERANKERS),
    Feature(
        "search, by meaning",
        Python("other.search({name}, by='meaning')", "other = vedute.open({with_meaning})"),
        "search {with_meaning} {name} --by meaning",
        most=MEDIUM,
    ),
    Feature(
        "themes", Python("other.themes()", "other = vedute.open({with_meaning})"), "themes {with_meaning}", most=MEDIUM
    ),
    Feature("locate", "collection.locate({query})", "locate {path} {query}", "POST /api/locate {query}"),
    Feature(
        "locate, with articles",
        "collection.locate({query}, gazetteer={gazetteer})",
        "locate {path} {query} --gazetteer {gazetteer}",
        needs="{bbox}",
    ),
    Feature("locate, all without a geotag", "collection.locate()", "locate {path}", needs="{bbox}"),
    *(asked(name, needs="{bbox}") for name in ("doubts", "explore", "outliers")),
    Feature(
        "route, an owner's",
        "collection.route(owner={owner})",
        "route {path} --owner {owner}",
        "GET /api/route?owner={owner}",
        needs="{bbox}",
    ),
    Feature("route, 20 new photos", "collection.route({trip})", "route {path} {trip}", needs="{bbox}"),
    *(export(name) for name in FORMATS if name not in ("embeddings", "colmap-model")),
    Feature("pin", "vedute.open({copy}).pin({a})", "pin {copy} {a}", "PUT /api/marks?photo={a} {pin}"),
    Feature("check", "vedute.open({copy}).check()", "check {copy}"),
    Feature("forget", "vedute.open({copy}).forget({name})", "forget {copy} {name}", needs="{has_originals}"),
    Feature("relocate", "vedute.open({copy}).relocate({source}, {moved})", "relocate {copy} {source} {moved}"),
    Feature("compress", "collection.compress({out})", "compress {path} -o {out}", needs="{has_originals}"),
    Feature("scan", "collection.scan({query})", "scan {path} {query}", needs="{bbox}", most=MEDIUM),
    evaluate("views", "EVALUATE(collection)"),
    evaluate("location", "collection.ask(EVALUATE)", needs="{bbox}"),
    Feature(
        "evaluate, doubts",
        "collection.ask(use('vedute.evaluation.location:evaluate_doubts'))",
        "evaluate doubts {path}",
        needs="{bbox}",
    ),
    evaluate("compression", "EVALUATE(collection, against={edges})", "--against {edges}", needs="{bbox}", most=MEDIUM),
    evaluate("matching", "EVALUATE(collection, groups_of=4)", "--groups-of 4", most=SMALL),
    evaluate(
        "prediction", "EVALUATE(collection, 'asmk', against={edges})", "--predictor asmk --against {edges}", most=SMALL
    ),
    evaluate(
        "retrieval",
        "collection.ask(EVALUATE, collection.ask(use('vedute.evaluation.retrieval:groups_of'), 4))",
        "--groups-of 4",
        most=SMALL,
    ),
    page("views", "/"),
    *(
        page(name, f"/{name}")
        for name in ("photos", "scenes", "stacks", "graph", "selection", "map/doubts", "map/routes")
    ),
    page("map", "/map?bbox={bbox}&zoom=14"),
    page("a photo", "/photo?photo={name}"),
    page("search", "/search?photo={name}", needs="{has_originals}"),
]

_READ_METADATA = ("views", "facets", "locate, all", "doubts", "explore", "outliers", "route, an", "page, map")
ON_CATALOGUES = [feature for feature in ON_COLLECTIONS if feature.name.startswith(_READ_METADATA)]

INLIERS = "inliers", "found.inliers"
MASK = "import vedute.shapes as shapes; from PIL import Image; mask = shapes.as_mask(Image.open({shape}))"
DESCRIBE = "use('vedute.queries.query_image:QueryImage').describe({a}, vedute.Settings().changed(features=KIND))"

ON_PICTURES = [
    Feature(
        "match",
        Python("vedute.match({a}, {b})", result=INLIERS),
        "match {a} {b}",
        peer=Python(
            "use('benchmarks.peers.opencv_match:inliers')({a}, {b})", result=("inliers", "found"), name="OpenCV"
        ),
    ),
    *(
        Feature(
            f"match, {option} {name}",
            Python(f"vedute.match({{a}}, {{b}}, {option}={name!r})", result=INLIERS),
            f"match {{a}} {{b}} --{option} {name}",
        )
        for option, names in {"method": list(VERIFIERS)[1:], "neighbours": ["kdtree"]}.items()
        for name in names
    ),
    *(
        Feature(
            f"features, {name}",
            DESCRIBE.replace("KIND", repr(name)),
            f"features {{a}} --features {name}",
            peer=Python("use('benchmarks.peers.opencv_match:describe')({a})", name="OpenCV")
            if name == "sift"
            else None,
        )
        for name in EXTRACTORS
    ),
    Feature("shape", Python("shapes.decompose(mask)", MASK, ("parts", "found.parts")), "shape {shape}"),
    Feature(
        "distance map",
        Python("shapes.distance_map(mask)", MASK),
        peer=Python("use('scipy.ndimage:distance_transform_edt')(mask)", MASK, name="SciPy"),
        seconds=2,
    ),
    Feature(
        "medial axis",
        Python("shapes.medial_axis(mask)", MASK),
        peer=Python("use('skimage.morphology:medial_axis')(mask)", MASK, name="scikit-image"),
        seconds=2,
    ),
]

ARRAYS = "import numpy as np; base, queries, truth = map(np.load, ({base}, {queries}, {truth}))\n"
OURS = ARRAYS + "from vedute import vectors\n"
FAISS = ARRAYS + "import faiss; base, queries = np.float32(base), np.float32(queries)\n"
RECALL = "recall@10", "(found[1] == truth[:, None]).any(axis=1).mean()"
DISTORTION = "distortion", "use('benchmarks.vectors.clustering:distortion')(base, found)"
# Faiss is slow to train OPQ and ITQ. vectors/search.py compares the first, and LSH scans codes as the second does.
FACTORIES = {"lopq": "IVF%d,PQ16np", "imi": "IMI2x6,PQ16np", "pq": "PQ16np", "itq": "LSHrt", "flat": "Flat"}
PROBES = {"lopq": 16, "imi": 128}  # vedute's defaults


def index_and_search(name):
    """The search loads what the first saved, and builds that itself if it is run alone."""
    ours, theirs = f"file = {{indexes}} + '/{name}'\n", f"file = {{indexes}} + '/faiss-{name}'\n"
    build = f"vectors.INDEXES[{name!r}]().fit(base).add(base).save(file)"
    factory = f"{FACTORIES.get(name)!r}.replace('%d', '{{cells}}')"
    train = f"index = faiss.index_factory(128, {factory}); index.train(base); index.add(base)"
    train += "; faiss.write_index(index, file)"
    unless_saved = "import os\nif not os.path.exists(file): "
    load = f"{unless_saved}{train}\nindex = faiss.read_index(file); "
    load += f"index.nprobe = {PROBES[name]}" if name in PROBES else ""
    building = Python(train, FAISS + theirs, name=f"Faiss {FACTORIES.get(name, '').replace('%d', '')}")
    searching = Python("index.search(queries, 10)", FAISS + theirs + load, RECALL, building.name)
    return [
        Feature(
            f"vectors index, {name}",
            Python(build, OURS + ours),
            f"vectors index {{base}} --method {name} -o {{out}}" if name == "lopq" else None,
            peer=building if name in FACTORIES else None,
        ),
        Feature(
            f"vectors search, {name}",
            Python(searching.statement, f"{OURS}{ours}{unless_saved}{build}\nindex = vectors.load(file)", RECALL),
            f"vectors search {{indexes}}/{name} {{queries}}" if name == "lopq" else None,
            peer=searching if name in FACTORIES else None,
        ),
    ]


def cluster(name):
    """Ten iterations, and a label for every vector."""
    ours = f"vectors.CLUSTERERS[{name!r}]({{clusters}}, max_iter=10).fit(base).cluster_centers_"
    theirs = "faiss.Kmeans(128, {clusters}, niter=10); found.train(base); found.assign(base); found = found.centroids"
    feature = Feature(f"vectors cluster, {name}", Python(ours, OURS, DISTORTION))
    command = "vectors cluster {base} -k {clusters} --iterations 10 -o {out}"
    return (
        replace(feature, command=command, peer=Python(theirs, FAISS, DISTORTION, "Faiss"))
        if name == "kmeans"
        else feature
    )


ON_VECTORS = [*(feature for name in INDEXES for feature in index_and_search(name)), *map(cluster, CLUSTERERS)]

QUICK = {
    "mine, unchanged",
    "views",
    "search",
    "locate",
    "export, csv",
    "match",
    "medial axis",
    "vectors cluster, kmeans",
}
