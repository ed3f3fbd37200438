"""A matrix product's innermost loop, written as LLVM code so that its sums are sure to stay in registers.

A tile is TILE_OUTPUTS channels of a few vectors of pixels. Its `weights` have one column an output.
In floats, their rows are each input's weights and then the biases. In integers, they are the weights of each pair
of inputs, then what a weight of 1 is worth, and then the biases.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from mmgp.runtime.engine.integers import emit_pair_products
from mmgp.runtime.simd import FUSABLE, LANES, REGISTERS, broadcast, primitive, vector_address

TILE_OUTPUTS = 8 if REGISTERS == 32 else 4
FLOAT_VECTORS = 3
INTEGER_VECTORS = 3 if REGISTERS == 32 else 2  # without VNNI, the products need registers too

_INDEX = ir.IntType(64)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


class _Tile:
    """The steps that both kinds of tile share. `pixels` is the memory from the tile's first pixel on."""

    def __init__(self, builder: Any, vectors: int, pixels: Any, weights: Any) -> None:
        self.builder = builder
        self.vectors = vectors
        self.pixels = pixels
        self.weights = weights
        self.totals: list[list[Any]] = []  # a variable for each output and vector

    def addresses(self, start: Any) -> list[Any]:
        return [vector_address(self.builder, start, _INDEX(vector * LANES)) for vector in range(self.vectors)]

    def loaded(self, start: Any) -> list[Any]:
        return [self.builder.load(address, align=4) for address in self.addresses(start)]

    def plane(self, table: Any, channel: Any) -> Any:
        return self.builder.gep(self.pixels, [self.builder.load(self.builder.gep(table, [channel]))])

    def weight(self, row: Any, output: int) -> Any:
        at = self.builder.add(self.builder.mul(row, _INDEX(TILE_OUTPUTS)), _INDEX(output))
        return broadcast(self.builder, self.builder.load(self.builder.gep(self.weights, [at])))

    def begin(self, value_of: Callable[[int, int], Any]) -> None:
        self.totals = [
            [cgutils.alloca_once_value(self.builder, value_of(output, vector)) for vector in range(self.vectors)]
            for output in range(TILE_OUTPUTS)
        ]

    def add_row(self, row: Any, values: list[Any], plus_product: Callable[[Any, Any, Any], Any]) -> None:
        for output, totals in enumerate(self.totals):
            weight = self.weight(row, output)
            for total, value in zip(totals, values, strict=True):
                self.builder.store(plus_product(self.builder.load(total), value, weight), total)

    def plus_float_product(self, total: Any, a: Any, b: Any) -> Any:
        return self.builder.fadd(total, self.builder.fmul(a, b, flags=FUSABLE), flags=FUSABLE)

    def write(self, target: Any, plus: Any, adds: Any, floor: Any) -> None:
        builder, floor = self.builder, broadcast(self.builder, floor)
        with builder.if_then(builder.icmp_signed("!=", adds, _INDEX(0))):
            for output, totals in enumerate(self.totals):
                for total, value in zip(totals, self.loaded(self.plane(plus, _INDEX(output))), strict=True):
                    builder.store(builder.fadd(builder.load(total), value), total)
        for output, totals in enumerate(self.totals):
            for total, address in zip(totals, self.addresses(self.plane(target, _INDEX(output))), strict=True):
                value = builder.load(total)
                builder.store(builder.select(builder.fcmp_ordered(">", floor, value), floor, value), address, align=4)


def float_tile(vectors: int) -> Any:
    """`source` is the table of `inputs` planes. The last four arguments are those of `_Tile.write`."""

    def emit(builder: Any, pixels: Any, weights: Any, source: Any, _: Any, inputs: Any, *result: Any) -> None:
        tile = _Tile(builder, vectors, pixels, weights)
        tile.begin(lambda output, _: tile.weight(inputs, output))
        with cgutils.for_range(builder, inputs) as loop:
            tile.add_row(loop.index, tile.loaded(tile.plane(source, loop.index)), tile.plus_float_product)
        tile.write(*result)

    emit.__name__ = f"float_tile_of_{vectors}"
    return primitive(types.none)(emit)


def integer_tile(vectors: int, is_packed: bool) -> Any:
    """The input has a row for each of the `pairs` of inputs, and then one with the pixels' units.

    The rows lie back to back in `packed`, or else they are the planes of the table `source`.
    """

    def emit(builder: Any, pixels: Any, weights: Any, source: Any, packed: Any, pairs: Any, *result: Any) -> None:
        def input_row(row: Any) -> list[Any]:
            if not is_packed:
                return tile.loaded(tile.plane(source, row))
            return tile.loaded(builder.gep(packed, [builder.mul(row, _INDEX(vectors * LANES))]))

        def in_floats(output: int, vector: int) -> Any:
            total = builder.fmul(builder.sitofp(builder.load(sums[output][vector]), _FLOATS), units[vector])
            bias = tile.weight(builder.add(pairs, _INDEX(1)), output)
            return tile.plus_float_product(bias, total, tile.weight(pairs, output))

        tile = _Tile(builder, vectors, pixels, weights)
        tile.begin(lambda *_: _INTS([0] * LANES))
        with cgutils.for_range(builder, pairs) as loop:
            tile.add_row(loop.index, input_row(loop.index), partial(emit_pair_products, builder))
        sums, units = tile.totals, input_row(pairs)
        tile.begin(in_floats)
        tile.write(*result)

    emit.__name__ = f"integer_tile_of_{vectors}_{is_packed}"
    return primitive(types.none)(emit)
