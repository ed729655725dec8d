"""SIMD vectors for Numba. `Lanes` is a fixed number of values that kernels compute on with Python's operators.

A number beside a `Lanes` is repeated in every lane. LLVM splits wide vectors over whatever registers the CPU has,
so code written with these is portable. Offsets count elements from the start of a C-contiguous array, whatever
its shape, and are never checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, models, register_model

Vector = Any  # what annotations call a `Lanes` value: it exists only inside compiled code

_INT32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")

    @property
    def real(self) -> bool:
        return isinstance(self.dtype, types.Float)

    @property
    def machine(self) -> ir.VectorType:
        return ir.VectorType(
            ir.FloatType() if self.real else ir.IntType(getattr(self.dtype, "bitwidth", 1)), self.count
        )

    @property
    def suffix(self) -> str:
        """How LLVM spells this type in the name of an intrinsic."""
        return f"v{self.count}{'f' if self.real else 'i'}{self.dtype.bitwidth}"


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.machine)


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emit a call to one of LLVM's intrinsics."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def shuffle(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, picks: list[int]) -> ir.Value:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(picks)), picks))


def broadcast(builder: ir.IRBuilder, value: ir.Value, count: int) -> ir.Value:
    """Emit a vector with one value in every lane."""
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), ir.Undefined), value, _INT32(0))
    return shuffle(builder, single, single, [0] * count)


def _as_lanes(context: Any, builder: ir.IRBuilder, value: ir.Value, kind: Any, lanes: Lanes) -> ir.Value:
    if isinstance(kind, Lanes):
        return value
    return broadcast(builder, context.cast(builder, value, kind, lanes.dtype), lanes.count)


def _shared_lanes(*kinds: Any) -> Lanes | None:
    found = {kind for kind in kinds if not isinstance(kind, types.Number)}
    lanes = found.pop() if len(found) == 1 else None
    return lanes if isinstance(lanes, Lanes) else None


def element_pointer(
    context: Any, builder: ir.IRBuilder, kind: Any, array: ir.Value, offset: ir.Value, to: ir.Type
) -> Any:
    """Emit the address of an array's element, as a pointer to the type `to`."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), to.as_pointer())


def _contiguous(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C"


def _lanewise(function: Any, emit: Callable[..., ir.Value], *, compares: bool = False) -> None:
    """Teach Numba a function of two operands, of which at least one is `Lanes`."""

    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, kinds: Any, _: Any) -> Any:
            lanes = _shared_lanes(*kinds) if len(kinds) == 2 else None
            return lanes and signature(Lanes(types.boolean, lanes.count) if compares else lanes, *kinds)

    def lower(context: Any, builder: ir.IRBuilder, typed: Any, values: Any) -> ir.Value:
        lanes = _shared_lanes(*typed.args)
        assert lanes
        operands = (_as_lanes(context, builder, *pair, lanes) for pair in zip(values, typed.args, strict=True))
        return emit(builder, lanes, *operands)

    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *kinds)(lower)


def _arithmetic(whole: str, real: str = "") -> Callable[..., ir.Value]:
    def emit(builder: ir.IRBuilder, lanes: Lanes, a: ir.Value, b: ir.Value) -> ir.Value:
        return getattr(builder, real)(a, b, flags=("contract",)) if lanes.real else getattr(builder, whole)(a, b)

    return emit


def _comparison(symbol: str) -> Callable[..., ir.Value]:
    def emit(builder: ir.IRBuilder, lanes: Lanes, a: ir.Value, b: ir.Value) -> ir.Value:
        if lanes.real:
            return builder.fcmp_ordered(symbol, a, b)
        return (builder.icmp_signed if lanes.dtype.signed else builder.icmp_unsigned)(symbol, a, b)

    return emit


def _extreme(symbol: str) -> Callable[..., ir.Value]:
    return lambda builder, lanes, a, b: builder.select(_comparison(symbol)(builder, lanes, a, b), a, b)


def maximum(a: Vector, b: Vector) -> Vector:
    """The greater value in each lane."""


def minimum(a: Vector, b: Vector) -> Vector:
    """The lesser value in each lane."""


_lanewise(maximum, _extreme(">"))
_lanewise(minimum, _extreme("<"))
for _name, _emit in {
    "add": _arithmetic("add", "fadd"),
    "sub": _arithmetic("sub", "fsub"),
    "mul": _arithmetic("mul", "fmul"),
    "truediv": _arithmetic("sdiv", "fdiv"),
    "and": _arithmetic("and_"),
    "or": _arithmetic("or_"),
    "lshift": _arithmetic("shl"),
    "rshift": _arithmetic("ashr"),
}.items():
    _lanewise(getattr(operator, f"__{_name}__"), _emit)
    _lanewise(getattr(operator, f"__i{_name}__"), _emit)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _lanewise(getattr(operator, _name), _comparison(_symbol), compares=True)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, count: Any) -> Any:
    """`count` neighbouring elements of an array. `count` is a constant."""
    if not (_contiguous(array) and isinstance(count, types.IntegerLiteral)):
        return None
    lanes = Lanes(array.dtype, count.literal_value)

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
        return builder.load(element_pointer(context, builder, array, values[0], values[1], lanes.machine), align=1)

    return lanes(array, types.intp, count), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    if not (_contiguous(array) and array.dtype == lanes.dtype):
        return None

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> None:
        builder.store(values[2], element_pointer(context, builder, array, values[0], values[1], lanes.machine), align=1)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start bringing an element into the cache. An offset outside the array does no harm."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> None:
        address = element_pointer(context, builder, array, values[0], values[1], ir.IntType(8))
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1))

    return types.void(array, types.intp), emit


@intrinsic
def word_at(_: Any, array: Any, offset: Any) -> Any:
    """The 32 bits that start at an offset: one load fetches two neighbouring 16-bit pixels."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, values: Any) -> ir.Value:
        return builder.load(element_pointer(context, builder, array, values[0], values[1], _INT32), align=1)

    return types.int32(array, types.intp), emit


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, count: Any) -> Any:
    """One value in every lane."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    lanes = Lanes(types.unliteral(value), count.literal_value)
    return lanes(lanes.dtype, count), lambda _, builder, __, values: broadcast(builder, values[0], lanes.count)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    lanes = _shared_lanes(chosen, otherwise)
    assert lanes

    def emit(context: Any, builder: ir.IRBuilder, typed: Any, values: Any) -> ir.Value:
        sides = (_as_lanes(context, builder, values[side], typed.args[side], lanes) for side in (1, 2))
        return builder.select(values[0], *sides)

    return lanes(mask, chosen, otherwise), emit


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A comparison's result as an integer, with bit i set where lane i is true."""

    def emit(_: Any, builder: ir.IRBuilder, __: Any, values: Any) -> ir.Value:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), emit


def _unary(result: Callable[[Any], Any], emit: Callable[[ir.IRBuilder, Any, ir.Type, ir.Value], ir.Value]) -> Any:
    @intrinsic
    def unary(_: Any, kind: Any) -> Any:
        def lower(context: Any, builder: ir.IRBuilder, typed: Any, values: Any) -> ir.Value:
            return emit(builder, kind, context.get_value_type(typed.return_type), values[0])

        return result(kind)(kind), lower

    return unary


absolute = _unary(lambda lanes: lanes, lambda b, lanes, to, x: call(b, f"llvm.fabs.{lanes.suffix}", to, x))
square_root = _unary(lambda lanes: lanes, lambda b, lanes, to, x: call(b, f"llvm.sqrt.{lanes.suffix}", to, x))
to_float = _unary(lambda lanes: Lanes(types.float32, lanes.count), lambda b, _, to, x: b.sitofp(x, to))
truncate = _unary(lambda lanes: Lanes(types.int32, lanes.count), lambda b, _, to, x: b.fptosi(x, to))
largest = _unary(
    lambda ints: ints.dtype, lambda b, ints, to, x: call(b, f"llvm.vector.reduce.smax.{ints.suffix}", to, x)
)
count_bits = _unary(lambda _: types.int64, lambda b, _, __, x: b.ctpop(x))
lowest_bit = _unary(lambda _: types.int64, lambda b, _, __, x: b.cttz(x, cgutils.true_bit))


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, added half to half so that it rounds alike on every CPU."""

    def emit(_: Any, builder: ir.IRBuilder, __: Any, values: Any) -> ir.Value:
        sums = values[0]
        while (half := sums.type.count // 2) > 0:
            sums = builder.fadd(*(shuffle(builder, sums, sums, list(range(at, at + half))) for at in (0, half)))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(lanes), emit


@intrinsic
def greatest(_: Any, lanes: Lanes) -> Any:
    """The greatest of some float32 lanes."""

    def emit(_: Any, builder: ir.IRBuilder, __: Any, values: Any) -> ir.Value:
        best = values[0]
        while (half := best.type.count // 2) > 0:
            a, b = (shuffle(builder, best, best, list(range(at, at + half))) for at in (0, half))
            best = builder.select(builder.fcmp_ordered(">", a, b), a, b)
        return builder.extract_element(best, ir.IntType(32)(0))

    return types.float32(lanes), emit


@intrinsic
def as_bits(_: Any, lanes: Any) -> Any:
    """Each float's bits as an int32. Floats that are not negative keep their order."""
    words = Lanes(types.int32, lanes.count)
    return words(lanes), lambda _, builder, __, values: builder.bitcast(values[0], words.machine)


@intrinsic
def from_bits(_: Any, words: Any) -> Any:
    """The inverse of `as_bits`."""
    floats = Lanes(types.float32, words.count)
    return floats(words), lambda _, builder, __, values: builder.bitcast(values[0], floats.machine)


@intrinsic
def smallest(_: Any, words: Any) -> Any:
    """The least of some int32 lanes."""

    def emit(_: Any, builder: ir.IRBuilder, __: Any, values: Any) -> ir.Value:
        return call(builder, f"llvm.vector.reduce.smin.{words.suffix}", ir.IntType(32), values[0])

    return types.int32(words), emit


@intrinsic
def bytes_to_float(_: Any, lanes: Any) -> Any:
    """Unsigned lanes as float32. `to_float` takes them for signed."""
    floats = Lanes(types.float32, lanes.count)
    return floats(lanes), lambda _, builder, __, values: builder.uitofp(values[0], floats.machine)


@intrinsic
def to_bytes(_: Any, lanes: Any) -> Any:
    """Floats in 0..255, rounded down to bytes."""
    result, words = Lanes(types.uint8, lanes.count), Lanes(types.int32, lanes.count)

    def emit(_: Any, builder: ir.IRBuilder, __: Any, values: Any) -> ir.Value:
        return builder.trunc(builder.fptosi(values[0], words.machine), result.machine)

    return result(lanes), emit
