"""The byte dot product modulo 2**16, which on AVX2 takes half the multiplications of the whole one.

AVX2 multiplies bytes into 16-bit sums, and needs a second multiplication to widen those. Where the answer is known to
lie in a range of 2**16, the sums may wrap around instead. VNNI and NEON have no need of this.
"""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from vedute.simd.compiler import step
from vedute.simd.dot import FORM, WIDTH, add_byte_products, as_integers
from vedute.simd.lanes import Vector, call, shuffle

IS_FASTER = FORM.name == "AVX2"


@intrinsic
def _add_wrapped_products(_: Any, total: Any, a: Any, b: Any) -> Any:
    def emit(_: Any, builder: ir.IRBuilder, __: Any, values: Any) -> ir.Value:
        halves, shorts = [], ir.VectorType(ir.IntType(16), 16)
        for start in 0, FORM.lanes:
            sums, *factors = (shuffle(builder, x, x, list(range(start, start + FORM.lanes))) for x in values)
            pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, *(as_integers(builder, x, 8) for x in factors))
            halves.append(builder.bitcast(builder.add(as_integers(builder, sums, 16), pairs), sums.type))
        return shuffle(builder, halves[0], halves[1], list(range(WIDTH)))

    return total(total, a, b), emit


# As `add_byte_products`, but what a lane has gained is the sum of its two halves, modulo 2**16.
add_wrapped_products = _add_wrapped_products if IS_FASTER else add_byte_products


@step
def in_high_half(total: Vector) -> Vector:
    """What `add_wrapped_products` has summed, times 2**16."""
    return (total << 16) + (total & -(2**16)) if IS_FASTER else total << 16
