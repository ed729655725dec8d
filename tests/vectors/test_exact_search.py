import ctypes
import subprocess
import sys

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir

from vedute.simd import lookup
from vedute.simd.compiler import CPU_FEATURES
from vedute.vectors import Flat
from vedute.vectors.multi_sequence import walk

KINDS = {
    "bytes": lambda random, shape: random.integers(256, size=shape, dtype=np.uint8),
    "two values": lambda random, shape: 255 * random.integers(2, size=shape, dtype=np.uint8),
    "tiny": lambda random, shape: random.normal(size=shape) * 1e-9,
    "far from the origin": lambda random, shape: random.normal(size=shape) + 1e4,
    "outliers": lambda random, shape: random.standard_cauchy(size=shape),
    "half precision": lambda random, shape: random.normal(size=shape).astype(np.float16),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("count", "dimensions"), [(1, 3), (700, 1), (33, 17), (600, 128), (70, 2100)])
def test_flat_search_equals_brute_force(kind, count, dimensions):
    random = np.random.default_rng(count)
    points, queries = KINDS[kind](random, (count, dimensions)), KINDS[kind](random, (13, dimensions))
    truth = ((queries.astype(np.float32).astype(float)[:, None] - points.astype(np.float32)) ** 2).sum(axis=2)
    index = Flat().fit(points).add(points)
    for k in {1, min(count, 7), count}:
        distances, ids = index.search(queries, k)
        np.testing.assert_allclose(distances, np.sort(truth)[:, :k], rtol=1e-4)
        np.testing.assert_allclose(distances, np.take_along_axis(truth, ids, 1), rtol=1e-4)
        np.testing.assert_array_equal(index.search(queries[:2], k).ids, ids[:2])  # a few take another road


@pytest.mark.parametrize("queries", [1, 13])
def test_flat_search_spans_blocks_and_gives_ties_to_the_lower_id(queries):
    points = np.tile(np.random.default_rng(0).integers(256, size=(1500, 1024), dtype=np.uint8), (3, 1))
    assert Flat().fit(points).add(points).search(points[[1400] * queries], 3).ids[0].tolist() == [1400, 2900, 4400]


def table_look_up(form):
    """A function of three pointers that arranges a table in place, and writes the entries that some codes pick."""
    module, byte = ir.Module(), ir.IntType(8)
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [byte.as_pointer()] * 3), "look_up")
    builder, (table, codes, out) = ir.IRBuilder(function.append_basic_block()), function.args

    def address(array, start, count):
        return builder.bitcast(builder.gep(array, [ir.IntType(64)(start)]), ir.VectorType(byte, count).as_pointer())

    for quarter in (address(table, start, 64) for start in range(0, 256, 64)):
        builder.store(form.emit_arranged(builder, builder.load(quarter, align=1)), quarter, align=1)
    entries = form.emit(builder, table, builder.load(address(codes, 0, form.lanes), align=1))
    builder.store(entries, address(out, 0, form.lanes), align=1)
    builder.ret_void()
    return llvm.parse_assembly(str(module))


@pytest.mark.parametrize("form", lookup.USABLE_FORMS, ids=lambda form: form.name)
def test_every_form_that_this_cpu_can_run_finds_every_entry_of_a_table(form):
    machine = llvm.Target.from_default_triple().create_target_machine(features=CPU_FEATURES, jit=True)
    engine = llvm.create_mcjit_compiler(table_look_up(form), machine)
    look_up = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(engine.get_function_address("look_up"))
    table, codes = np.random.default_rng(0).permuted(np.tile(np.arange(256, dtype=np.uint8), (2, 1)), axis=1)
    for some in codes.reshape(-1, form.lanes):
        arranged, found = table.copy(), np.empty_like(some)
        look_up(arranged.ctypes.data, some.ctypes.data, found.ctypes.data)
        assert found.tolist() == table[some].tolist()


@pytest.mark.parametrize(
    ("name", "cpu", "instruction"),
    [("AVX-512 VBMI", "x86_64", "vperm"), ("AVX2", "x86_64", "vpshufb"), ("NEON", "aarch64", "tbl")],
)
def test_every_form_of_the_table_scan_compiles_to_its_shuffle(name, cpu, instruction):
    [form] = (form for form in lookup.FORMS if form.name == name)
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(f"{cpu}-unknown-linux-gnu").create_target_machine(features=",".join(form.needs))
    assert instruction in machine.emit_assembly(table_look_up(form))


def ranking(*distances):
    return np.array([distances], np.float32), np.arange(len(distances), dtype=np.int32)[None]


def test_the_multi_sequence_algorithm_lists_cells_as_worked_out_on_paper():
    distances, cells = walk(ranking(1, 4, 9), ranking(2, 3, 8), np.ones((3, 3), np.int64), cells=9, points=9)
    assert distances[0].tolist() == [3, 4, 6, 7, 9, 11, 12, 12, 17]
    order = [divmod(cell, 3) for cell in cells[0].tolist()]
    assert order == [(0, 0), (0, 1), (1, 0), (1, 1), (0, 2), (2, 0), (1, 2), (2, 1), (2, 2)]


def test_a_walk_passes_through_empty_cells_and_stops_with_enough_points():
    sizes = np.array([[0, 0, 9], [2, 5, 9], [9, 9, 9]], np.int64)
    assert walk(ranking(1, 4, 9), ranking(2, 3, 8), sizes, cells=6, points=3)[1].tolist() == [[0, 1, 3, 4, -1, -1]]


@pytest.mark.parametrize("seed", range(5))
def test_a_walk_equals_a_full_sort_of_the_sums(seed):
    random = np.random.default_rng(seed)
    a, b = (np.sort(random.integers(20, size=random.integers(1, 15))) for _ in range(2))
    distances, cells = walk(ranking(*a), ranking(*b), np.zeros((len(a), len(b)), np.int64), cells=999, points=1)
    sums = np.add.outer(a, b).ravel()
    assert distances[0].tolist() == sorted(sums) == sums[cells[0]].tolist()
    assert sorted(cells[0]) == list(range(len(sums)))


def test_importing_the_package_compiles_and_loads_nothing_heavy():
    code = "import sys, vedute.vectors; print({'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
