"""Pairs of 16-bit integers in a vector's lanes. An x86 CPU multiplies them twice as fast as it does floats.

The vectors keep the type of `mmgp.runtime.simd`; only their bits are read in another way.
"""

from typing import Any

from llvmlite import ir

from mmgp.runtime.simd import FEATURES, FUSABLE, LANES, VECTOR, call_llvm, primitive

# With AVX-512 but no VNNI, the product and its sum take as long as the two products of floats.
HAS_FAST_INTEGERS = "+avx512vnni" in FEATURES if LANES == 16 else "+avx2" in FEATURES

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)
# The inputs and the weights of one sum are scaled to these Euclidean lengths. By the Cauchy-Schwarz inequality, the sum
# is at most their product, which fits in 32 bits with room for the rounding.
PIXEL_LENGTH, WEIGHT_LENGTH = 32000.0, 64000.0
# A window of several pixels is usually much shorter than its bound, so it gets the larger share.
WINDOW_LENGTH, WINDOW_WEIGHT_LENGTH = 64000.0, 32000.0
LEAST_LENGTH = 1e-12  # of inputs or weights that are all zeros; far from the denormal numbers
_ROUNDER = 1.5 * 2**23  # adding it rounds a float to an integer, which lands in the low bits


@primitive(VECTOR)
def paired(builder: Any, a: Any, b: Any) -> Any:
    """Rounds the lanes of `a` and `b` to 16-bit integers, and puts them side by side."""
    a, b = (builder.fadd(value, _FLOATS([_ROUNDER] * LANES), flags=FUSABLE) for value in (a, b))
    low = builder.and_(builder.bitcast(a, _INTS), _INTS([0xFFFF] * LANES))
    high = builder.shl(builder.bitcast(b, _INTS), _INTS([16] * LANES))
    return builder.bitcast(builder.or_(low, high), _FLOATS)


def emit_pair_products(builder: Any, total: Any, a: Any, b: Any) -> Any:
    """A 32-bit `total`, plus both products in each lane. With VNNI, LLVM makes one instruction of this."""
    if not HAS_FAST_INTEGERS:  # never called then, but it has to compile
        return total
    name = "llvm.x86.avx512.pmaddw.d.512" if LANES == 16 else "llvm.x86.avx2.pmadd.wd"
    return builder.add(total, call_llvm(builder, name, _INTS, builder.bitcast(a, _SHORTS), builder.bitcast(b, _SHORTS)))
