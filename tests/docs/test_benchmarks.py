"""CI does not run the benchmarks, which need data sets and peers. It can still tell when the code moves under them."""

import ast
import pkgutil
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def names_taken_from_vedute(source):
    nodes = list(ast.walk(ast.parse(source)))
    imported = {"vedute": "vedute"} | {
        alias.asname or alias.name: f"{node.module}.{alias.name}"
        for node in nodes
        if isinstance(node, ast.ImportFrom) and node.module.startswith("vedute")
        for alias in node.names
    }
    attributes = [
        f"{imported[node.value.id]}.{node.attr}"
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in imported
    ]
    return [*imported.values(), *attributes, *re.findall(r"use\('(vedute[\w.:]+)'\)", source)]


@pytest.mark.parametrize("path", sorted(ROOT.glob("benchmarks/**/*.py")), ids=lambda path: path.stem)
def test_what_a_benchmark_takes_from_vedute_exists(path):
    for name in names_taken_from_vedute(path.read_text(encoding="utf-8")):
        if name.startswith("vedute.exports.colmap."):
            pytest.importorskip("pycolmap")
        pkgutil.resolve_name(name)
