"""The 1x1 convolution: a matrix product, in floats or in 16-bit integers."""

from typing import Any

import numpy as np

from mmgp.arrays import Floats
from mmgp.runtime.engine.abi import Call, Pointer, inlined, kernel, template
from mmgp.runtime.engine.integers import LEAST_LENGTH, PIXEL_LENGTH, paired
from mmgp.runtime.engine.tiles import FLOAT_VECTORS, INTEGER_VECTORS, TILE_OUTPUTS, float_tile, integer_tile
from mmgp.runtime.simd import CACHE_LINE, LANES, Vector, load, pointer, prefetch, splat, square_root, store

_LARGEST_WEIGHT = 32767


def _tiled(rows: Floats) -> Floats:
    return rows.reshape(-1, TILE_OUTPUTS, rows.shape[1]).transpose(0, 2, 1)


def float_weights(weights: Floats, biases: Floats) -> Floats:
    return _tiled(np.column_stack([weights, biases]))


def integer_weights(weights: Floats, biases: Floats, length: float) -> Floats:
    """Converts weights of the shape (outputs, an even number of inputs) to 16-bit integers.

    Each output gets the finest unit with which no sum can overflow.
    """
    peaks, lengths = np.abs(weights).max(1), np.linalg.norm(weights, axis=1)
    units = np.maximum(peaks / _LARGEST_WEIGHT, lengths / length).clip(LEAST_LENGTH)
    with np.errstate(invalid="ignore"):  # a damaged weight shows in its unit
        pairs = np.rint(weights / units[:, None]).astype(np.int16, order="C").view(np.float32)
    return _tiled(np.column_stack([pairs, units.astype(np.float32), biases.astype(np.float32)]))


@inlined
def _squares(x: Pointer, y: Pointer, at: int) -> Vector:
    a, b = load(x, at), load(y, at)
    return a * a + b * b


@inlined
def _pack(call: Call, start: int, count: int) -> None:
    """INTEGER_VECTORS vectors of pixels into the scratch space, as `integer_tile` of `count` vectors takes them.

    Each pixel gets a unit of its own, from the length of its channels. So nothing is calibrated, and nothing clips.
    """
    pairs = call.channels // 2
    a = b = c = splat(LEAST_LENGTH**2)
    for pair in range(pairs):
        x = pointer(call.memory, call.source[2 * pair] + start)
        y = pointer(call.memory, call.source[2 * pair + 1] + start)
        a, b, c = a + _squares(x, y, 0), b + _squares(x, y, LANES), c + _squares(x, y, 2 * LANES)
    lengths = square_root(a), square_root(b), square_root(c)
    scales = PIXEL_LENGTH / lengths[0], PIXEL_LENGTH / lengths[1], PIXEL_LENGTH / lengths[2]
    for pair in range(pairs):
        x = pointer(call.memory, call.source[2 * pair] + start)
        y = pointer(call.memory, call.source[2 * pair + 1] + start)
        for i, scale in enumerate(scales[:INTEGER_VECTORS]):
            prefetch(x, (count + i) * LANES)  # the next tile's: the CPU cannot follow so many planes by itself
            prefetch(y, (count + i) * LANES)
            both = paired(load(x, i * LANES) * scale, load(y, i * LANES) * scale)
            store(
                call.scratch, (pair * count + i) * LANES, both
            )  # with a count of 1, the next pair overwrites the rest
    for i, length in enumerate(lengths[:INTEGER_VECTORS]):
        store(call.scratch, (pairs * count + i) * LANES, length * (1 / PIXEL_LENGTH))


def _products(wide_tile: Any, narrow_tile: Any, wide_vectors: int, packs: bool = False) -> Any:
    """Returns the loop over the tiles. The number of outputs must be a multiple of TILE_OUTPUTS.

    It takes the number of `rows` of inputs, and how many rows of weights each output has.
    """

    @template
    def products(call: Call, rows: int, weight_rows: int) -> None:
        size, start = call.height * call.width, 0
        adds, floor = call.settings.adds, 0.0 if call.settings.relu else -np.inf
        while start < size:
            wide = size - start > (wide_vectors - 1) * LANES
            pixels = pointer(call.memory, start)
            if packs:
                _pack(call, start, wide_vectors if wide else 1)
            for output in range(0, call.settings.outputs, TILE_OUTPUTS):
                weights = pointer(call.weights, output * weight_rows)
                target, plus = pointer(call.target, output), pointer(call.extra, output)
                if not start:  # the weights of a whole network are too large to stay in the core's cache
                    for at in range(0, TILE_OUTPUTS * weight_rows, CACHE_LINE):
                        prefetch(weights, 2 * TILE_OUTPUTS * weight_rows + at)
                if wide:
                    wide_tile(pixels, weights, call.source, call.scratch, rows, target, plus, adds, floor)
                else:
                    narrow_tile(pixels, weights, call.source, call.scratch, rows, target, plus, adds, floor)
            start += wide_vectors * LANES if wide else LANES

    return products


_of_floats = _products(float_tile(FLOAT_VECTORS), float_tile(1), FLOAT_VECTORS)
_of_packed = _products(integer_tile(INTEGER_VECTORS, True), integer_tile(1, True), INTEGER_VECTORS, packs=True)
_of_pairs = _products(integer_tile(INTEGER_VECTORS, False), integer_tile(1, False), INTEGER_VECTORS)


@kernel
def pointwise(call: Call) -> None:
    _of_floats(call, call.channels, call.channels + 1)


@kernel
def integer_pointwise(call: Call) -> None:
    """Uses 16-bit products, for an even number of inputs. The maps stay float32."""
    _of_packed(call, call.channels // 2, call.channels // 2 + 2)


@kernel
def paired_pointwise(call: Call) -> None:
    """Uses 16-bit products of planes that already hold pairs of integers. The last plane has their units."""
    _of_pairs(call, call.channels - 1, call.channels + 1)
