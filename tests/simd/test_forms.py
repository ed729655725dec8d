import os
import shutil
import subprocess
import sys

import llvmlite.binding as llvm
import pytest
from llvmlite import ir

import vedute
from vedute.simd.compiler import CPU_FEATURES
from vedute.simd.dot import FORMS, best_form

CHECK = """
import numpy as np
from vedute.simd.dot import FORM
from vedute.vectors.nearest import Points

q, p = np.split(np.random.default_rng(0).choice(np.uint8([0, 1, 90, 127]), (2500, 64)), [50])
squared = ((q[:, None].astype(int) - p) ** 2).sum(axis=2)
nearest = Points(p).nearest(q)
assert (nearest.index == np.argsort(squared, axis=1, kind="stable")[:, :2]).all()
assert (nearest.squared_distance == np.sort(squared, axis=1)[:, :2]).all()
print(FORM.name)
"""
FILTER = """
from vedute.simd.filters import SPAN, row_filters
import numba

taps, row = [30000, 0, 12000, 0, 0, 5768], np.random.default_rng(0).integers(32640, size=128, dtype=np.int16)
across, out = row_filters([[65535], taps]), np.empty(SPAN, np.int16)
numba.njit(lambda row, out: across(1, row, 32, out, 0, SPAN))(row, out)
assert np.abs(out - np.convolve(row, taps[:0:-1] + taps, "same")[32 : 32 + SPAN] / 2**16).max() < 2.01
"""


def run(code, **env):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.name)
def test_every_form_that_this_cpu_can_run_is_exact(form):
    if not form.needs <= set(CPU_FEATURES.split(",")):
        pytest.skip(f"this CPU has no {form.name}")
    assert run(CHECK + FILTER, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=",".join(sorted(form.needs))) == form.name


def test_the_neon_form_compiles_to_udot_for_aarch64():
    neon = best_form("apple-m1", "+neon")
    words = ir.VectorType(ir.IntType(32), neon.lanes)
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(words, [words] * 3), "dot")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(neon.emit(builder, *function.args))
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine(features="+dotprod")
    assert "udot" in machine.emit_assembly(llvm.parse_assembly(str(module)))


def test_arms_dot_product_is_used_though_llvm_does_not_report_it():
    code = "from numpy._core._multiarray_umath import __cpu_features__ as found; found['ASIMDDP'] = True\n"
    code += "from vedute.simd.compiler import CPU_FEATURES; print(CPU_FEATURES)"
    assert "+dotprod" in run(code).split(",")


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert run(CHECK, VEDUTE_CACHE=str(tmp_path / "file" / "cache"))


def test_a_kernel_is_compiled_again_when_a_module_that_it_imports_changes(tmp_path):
    package = shutil.copytree(vedute.__path__[0], tmp_path / "vedute")
    header = "import numpy as np\nfrom vedute.simd.compiler import kernel\n"
    # The second time, this one comes from the cache, and the other is compiled against it.
    (package / "steady.py").write_text(f"{header}@kernel\ndef empty(n):\n    return np.empty(n)\n")
    (package / "outer.py").write_text(
        f"from vedute.inner import value\nfrom vedute.steady import empty\n{header}"
        "@kernel\ndef answer():\n    return len(empty(value()))\n"
    )
    for value in ("1", "22"):
        (package / "inner.py").write_text(
            f"from vedute.simd.compiler import step\n@step\ndef value():\n    return {value}\n"
        )
        code = "from vedute.outer import answer, empty; empty(0); print(answer())"
        assert run(code, PYTHONPATH=str(tmp_path), VEDUTE_CACHE=str(tmp_path / "cache")) == value
    assert list((tmp_path / "cache").rglob("*.nbc"))
