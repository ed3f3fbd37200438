"""The 1x1 convolution: a matrix product, in tiles that stay in registers."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from mmgp.runtime.engine.abi import Call, kernel
from mmgp.runtime.simd import FUSABLE, LANES, REGISTERS, broadcast, pointer, primitive, vector_address

TILE_OUTPUTS = 8 if REGISTERS == 32 else 4
_TILE_VECTORS = 3


def _tile(vectors: int) -> Any:
    """Unrolled here, since Numba cannot keep an array of vectors in registers."""

    def emit(
        builder: Any, pixels: Any, weights: Any, source: Any, inputs: Any, target: Any, plus: Any, adds: Any, floor: Any
    ) -> None:
        index = inputs.type

        def addresses(table: Any, channel: Any) -> list[Any]:
            plane = builder.gep(pixels, [builder.load(builder.gep(table, [channel]))])
            return [vector_address(builder, plane, index(vector * LANES)) for vector in range(vectors)]

        def weight(row: Any, output: int) -> Any:
            at = builder.add(builder.mul(row, index(TILE_OUTPUTS)), index(output))
            return broadcast(builder, builder.load(builder.gep(weights, [at])))

        def add_to(total: Any, value: Any) -> None:
            builder.store(builder.fadd(builder.load(total), value, flags=FUSABLE), total)

        # The biases are the row after the last input's.
        totals = [
            [cgutils.alloca_once_value(builder, weight(inputs, o)) for _ in range(vectors)] for o in range(TILE_OUTPUTS)
        ]
        with cgutils.for_range(builder, inputs) as loop:
            values = [builder.load(address, align=4) for address in addresses(source, loop.index)]
            for output, row in enumerate(totals):
                factor = weight(loop.index, output)
                for total, value in zip(row, values, strict=True):
                    add_to(total, builder.fmul(factor, value, flags=FUSABLE))
        with builder.if_then(builder.icmp_signed("!=", adds, index(0))):
            for output, row in enumerate(totals):
                for total, address in zip(row, addresses(plus, index(output)), strict=True):
                    add_to(total, builder.load(address, align=4))
        floor = broadcast(builder, floor)
        for output, row in enumerate(totals):
            for total, address in zip(row, addresses(target, index(output)), strict=True):
                value = builder.load(total)
                builder.store(builder.select(builder.fcmp_ordered(">", floor, value), floor, value), address, align=4)

    emit.__name__ = f"tile_of_{vectors}"
    return primitive(types.none)(emit)


_wide_tile, _narrow_tile = _tile(_TILE_VECTORS), _tile(1)


@kernel
def pointwise(call: Call) -> None:
    """The number of outputs is a multiple of TILE_OUTPUTS."""
    size, inputs, start = call.height * call.width, call.channels, 0
    floor = 0.0 if call.settings.relu else -np.inf
    adds = call.settings.adds
    while start < size:
        wide = size - start > (_TILE_VECTORS - 1) * LANES
        pixels = pointer(call.memory, start)
        for tile in range(call.settings.outputs // TILE_OUTPUTS):
            output = tile * TILE_OUTPUTS
            weights = pointer(call.weights, output * (inputs + 1))
            target, plus = pointer(call.target, output), pointer(call.extra, output)
            if wide:
                _wide_tile(pixels, weights, call.source, inputs, target, plus, adds, floor)
            else:
                _narrow_tile(pixels, weights, call.source, inputs, target, plus, adds, floor)
        start += _TILE_VECTORS * LANES if wide else LANES
