"""What editors and type checkers are told is what the code does. `make lint` checks user_script.py against it."""

import ast
import dataclasses
import inspect
import re
import typing

import pytest

import vedute
import vedute.shapes
import vedute.vectors
from vedute.evaluation.prediction import evaluate_prediction
from vedute.evaluation.retrieval import evaluate_retrieval
from vedute.evaluation.views import evaluate_views
from vedute.exports.formats import FORMATS
from vedute.queries.places.route import route
from vedute.queries.search.index import Options
from vedute.vectors.clustering.estimator import ClustererOptions

PACKAGES = [vedute, vedute.vectors, vedute.shapes]


def public_functions():
    things = [getattr(package, name) for package in PACKAGES for name in package.__all__]
    methods = [method for kind in filter(inspect.isclass, things) for _, method in inspect.getmembers(kind)]
    functions = filter(inspect.isfunction, [*things, *methods, evaluate_views, evaluate_prediction, evaluate_retrieval])
    return [f for f in functions if f.__module__.startswith("vedute") and not f.__name__.startswith("_")]


def options_of(typed, but=()):
    return typed.__annotations__.keys() - set(but)


def keywords_of(function):
    return {name for name, p in inspect.signature(function).parameters.items() if p.kind is p.KEYWORD_ONLY}


def test_no_public_function_takes_any():
    parameters = [(f.__qualname__, p) for f in public_functions() for p in inspect.signature(f).parameters.values()]
    assert len(parameters) > 200
    assert [(name, p.name) for name, p in parameters if p.annotation in (typing.Any, "Any")] == []


@pytest.mark.parametrize("package", PACKAGES)
def test_editors_see_the_names_that_are_there(package):
    [block] = [node for node in ast.parse(inspect.getsource(package)).body if isinstance(node, ast.If)]
    imported = [name.name for node in block.body if isinstance(node, ast.ImportFrom) for name in node.names]
    assert sorted(imported) == sorted(package.__all__) == dir(package)


def test_every_type_of_result_is_exported():
    apart = ("vedute.vectors", "vedute.shapes", "vedute.evaluation")
    own = [function for function in public_functions() if not function.__module__.startswith(apart)]
    written = [str(inspect.signature(f).return_annotation) for f in own]
    records = filter(dataclasses.is_dataclass, (getattr(vedute, name) for name in vedute.__all__))
    written += [str(f.type) for record in records if record is not vedute.Settings for f in dataclasses.fields(record)]
    kinds = set(re.findall(r"\b[A-Z][a-z]\w+\b(?!\.)", " ".join(written)))
    others = (
        "AbstractContextManager Answer Any Callable DataFrame Image Iterator Literal None NoneType Optional Snapshot"
    )
    assert "Waypoint" in kinds and kinds - set(others.split()) <= set(vedute.__all__)


def test_typed_options_are_those_that_are_taken():
    filters = options_of(vedute.Filters)
    assert options_of(vedute.SearchOptions) == {field.name for field in dataclasses.fields(Options)}
    assert options_of(vedute.RouteOptions, but=filters) == keywords_of(route) - {"subset", "max_undated_stops"}
    clusterers = vedute.vectors.CLUSTERERS.values()
    assert options_of(ClustererOptions) == {field.name for kind in clusterers for field in dataclasses.fields(kind)}
    pytest.importorskip("pycolmap", reason="one format needs the colmap extra")
    assert options_of(vedute.ExportOptions, but=filters) == set().union(*map(keywords_of, FORMATS.values()))
