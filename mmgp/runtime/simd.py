"""A float32 vector of this CPU's width, for Numba kernels.

LLVM's own vectoriser gives up on loops of 20 channels and cannot hold a tile in registers, so
the kernels spell their vectors out. The width is read when they are compiled, on the user's
machine. Vectors take + - * /, and `a * b + c` becomes one instruction. Memory is addressed as
a C-contiguous array, or a pointer, and a flat index; nothing is bounds-checked.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, overload, register_jitable, register_model

FEATURES = (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
LANES = 16 if "+avx512f" in FEATURES else 8 if "+avx" in FEATURES else 4
CACHE_LINE = 16  # in floats
REGISTERS = 32 if "+avx512f" in FEATURES or "+neon" in FEATURES else 16

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT, LANES)
FUSABLE = ("contract", "nsz")

Vector = Any  # for annotations: the real type exists only inside compiled code


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


VECTOR = _VectorType()


def primitive(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, *values)` into a function that compiled code can call.

    Arrays arrive as pointers to their data, integers as 64 bits and floats as 32.
    """

    def wrap(emit: Callable[..., Any]) -> Any:
        def typer(_: Any, *kinds: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
                values = []
                for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True):
                    if isinstance(kind, types.Array):
                        value = context.make_array(kind)(context, builder, value).data
                    elif isinstance(kind, types.Integer | types.Float):
                        wanted = types.int64 if isinstance(kind, types.Integer) else types.float32
                        value = context.cast(builder, value, kind, wanted)
                    values.append(value)
                emitted = emit(builder, *values)
                return context.get_dummy_value() if result is types.none else emitted

            return result(types.StarArgTuple.from_types(kinds)), generate

        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return wrap


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, fastmath=flags)


def _shuffle(builder: Any, a: Any, b: Any, lanes: Iterable[int]) -> Any:
    return builder.shuffle_vector(a, b, _INTS(list(lanes)))


def broadcast(builder: Any, value: Any) -> Any:
    """Returns a vector with the scalar in every lane. A vector is returned unchanged."""
    if isinstance(value.type, ir.VectorType):
        return value
    empty = ir.VectorType(value.type, LANES)(ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, value, _INT(0)), empty, [0] * LANES)


def _first_lanes(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _INTS(list(range(LANES))), broadcast(builder, builder.trunc(count, _INT)))


def vector_address(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), _FLOATS.as_pointer())


@primitive(VECTOR)
def splat(builder: Any, value: Any) -> Any:
    return broadcast(builder, value)


@primitive(VECTOR)
def load(builder: Any, data: Any, index: Any, count: Any = None, fill: Any = None) -> Any:
    """Reads a vector. With a `count`, the lanes past it are not read, and hold `fill` or zero."""
    address = vector_address(builder, data, index)
    if count is None:
        return builder.load(address, align=4)
    rest = broadcast(builder, _FLOAT(0) if fill is None else fill)
    return call_llvm(
        builder, f"llvm.masked.load.v{LANES}f32.p0", _FLOATS, address, _INT(4), _first_lanes(builder, count), rest
    )


@primitive(types.none)
def store(builder: Any, data: Any, index: Any, value: Any, count: Any = None) -> None:
    """Writes a vector. With a `count`, the lanes past it are not written."""
    address = vector_address(builder, data, index)
    if count is None:
        builder.store(value, address, align=4)
    else:
        call_llvm(
            builder,
            f"llvm.masked.store.v{LANES}f32.p0",
            ir.VoidType(),
            value,
            address,
            _INT(4),
            _first_lanes(builder, count),
        )


@primitive(VECTOR)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """Returns the larger value in each lane. Where `a` is NaN, so is the result."""
    b = broadcast(builder, b)
    return builder.select(builder.fcmp_ordered(">", b, a), b, a)


@primitive(VECTOR)
def minimum(builder: Any, a: Any, b: Any) -> Any:
    b = broadcast(builder, b)
    return builder.select(builder.fcmp_ordered("<", b, a), b, a)


@primitive(VECTOR)
def where_equal(builder: Any, a: Any, b: Any, value: Any) -> Any:
    """`value` where a equals b, and zero elsewhere."""
    equal = builder.fcmp_ordered("==", a, broadcast(builder, b))
    return builder.select(equal, broadcast(builder, value), _FLOATS([0.0] * LANES))


@primitive(VECTOR)
def first(builder: Any, value: Any, count: Any, fill: Any) -> Any:
    """The first `count` lanes, then `fill`. Unlike a load with a count, it is fast on every CPU."""
    return builder.select(_first_lanes(builder, count), value, broadcast(builder, fill))


@primitive(VECTOR)
def between(builder: Any, value: Any, start: Any, stop: Any, fill: Any) -> Any:
    """The lanes from `start` up to `stop`, and `fill` in the others."""
    inside = builder.and_(builder.not_(_first_lanes(builder, start)), _first_lanes(builder, stop))
    return builder.select(inside, value, broadcast(builder, fill))


@primitive(VECTOR)
def evens(builder: Any, a: Any, b: Any) -> Any:
    """Every second lane of `a`, then of `b`."""
    return _shuffle(builder, a, b, range(0, 2 * LANES, 2))


@primitive(VECTOR)
def odds(builder: Any, a: Any, b: Any) -> Any:
    return _shuffle(builder, a, b, range(1, 2 * LANES, 2))


@primitive(VECTOR)
def alternating(builder: Any, a: Any, b: Any) -> Any:
    """The even lanes of `a`, and the odd lanes of `b`."""
    return _shuffle(builder, a, b, (lane + lane % 2 * LANES for lane in range(LANES)))


@primitive(VECTOR)
def doubled(builder: Any, value: Any) -> Any:
    """Each lane of the first half, twice."""
    return _shuffle(builder, value, value, (lane // 2 for lane in range(LANES)))


@primitive(VECTOR)
def shifted_in(builder: Any, before: Any, value: Any) -> Any:
    """The last lane of `before`, then all of `value` but its last."""
    return _shuffle(builder, before, value, range(LANES - 1, 2 * LANES - 1))


@primitive(VECTOR)
def shifted_out(builder: Any, value: Any, after: Any) -> Any:
    """All of `value` but its first lane, then the first lane of `after`."""
    return _shuffle(builder, value, after, range(1, LANES + 1))


@intrinsic
def pointer(_: Any, data: Any, index: Any) -> Any:
    """The address of an element. Indexing it costs no check for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = (
            context.make_array(data)(context, builder, values[0]).data if isinstance(data, types.Array) else values[0]
        )
        return builder.gep(start, [context.cast(builder, values[1], index, types.int64)])

    return types.CPointer(data.dtype)(data, index), generate


@primitive(types.CPointer(types.float32))
def registers(builder: Any) -> Any:
    """Room for 32 vectors. Where loops of a constant length index it, LLVM unrolls them and keeps it in registers."""
    return builder.bitcast(cgutils.alloca_once(builder, ir.ArrayType(_FLOATS, 32)), _FLOAT.as_pointer())


@primitive(types.none)
def prefetch(builder: Any, data: Any, index: Any) -> None:
    """Start to fetch an element's cache line, for reading. Any address will do."""
    address = builder.bitcast(builder.gep(data, [index]), ir.IntType(8).as_pointer())
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))


@primitive(types.float32)
def lane_sum(builder: Any, value: Any) -> Any:
    return call_llvm(
        builder, f"llvm.vector.reduce.fadd.v{LANES}f32", _FLOAT, _FLOAT(0), value, flags=("reassoc", "nsz")
    )


@primitive(types.float32)
def lane_max(builder: Any, value: Any) -> Any:
    return call_llvm(builder, f"llvm.vector.reduce.fmax.v{LANES}f32", _FLOAT, value, flags=("nnan", "nsz"))


@primitive(VECTOR)
def square_root(builder: Any, value: Any) -> Any:
    return call_llvm(builder, f"llvm.sqrt.v{LANES}f32", _FLOATS, value)


@primitive(VECTOR)
def exp(builder: Any, x: Any) -> Any:
    """exp(x) for x in [-87, 87], to a few parts in ten million: a polynomial times a power of two."""

    def constant(value: float) -> Any:
        return _FLOATS([value] * LANES)

    def product_plus(a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=FUSABLE), c, flags=FUSABLE)

    magic = constant(1.5 * 2**23)  # adding it rounds to an integer, which lands in the low bits
    shifted = product_plus(x, constant(1.4426950408889634), magic)
    power = builder.fsub(shifted, magic)
    for part_of_ln2 in (0.693359375, -2.12194440e-4):
        x = product_plus(power, constant(-part_of_ln2), x)
    # The Taylor series is summed in pairs of terms, because the CPU can compute those side by side.
    series, square = constant(1 / 720), builder.fmul(x, x)
    for even, odd in (24, 120), (2, 6), (1, 1):
        series = product_plus(series, square, product_plus(x, constant(1 / odd), constant(1 / even)))
    exponent = builder.shl(builder.bitcast(shifted, _INTS), _INTS([23] * LANES))
    return builder.bitcast(builder.add(builder.bitcast(series, _INTS), exponent), _FLOATS)


def _define_operator(operators: Iterable[Any], instruction: str) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, instruction)(broadcast(builder, a), broadcast(builder, b), flags=FUSABLE)

    emit.__name__ = instruction
    compiled = primitive(VECTOR)(emit)
    for symbol in operators:
        overload(symbol)(lambda a, b: (lambda a, b: compiled(a, b)) if VECTOR in (a, b) else None)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv,), "fdiv")


@register_jitable(_nrt=False)
def accumulate(data: Any, index: int, value: Vector, count: int) -> None:
    store(data, index, load(data, index, count) + value, count)
