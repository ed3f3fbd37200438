"""Kernels that prepare a map so that a dense convolution of any size becomes a 1x1 convolution."""

from mmgp.runtime.engine.abi import Call, kernel, vectors
from mmgp.runtime.engine.integers import LEAST_LENGTH, WINDOW_LENGTH, paired
from mmgp.runtime.simd import (
    LANES,
    between,
    evens,
    first,
    lane_max,
    lane_sum,
    load,
    maximum,
    pointer,
    splat,
    square_root,
    store,
)


@kernel
def to_pairs(call: Call) -> None:
    """Turns each two channels into a plane of pairs of 16-bit integers. The target's last plane gets their unit.

    A window's pixels are summed together, so the whole map has one unit. It is taken from the longest pixel.
    """
    size, pairs, squares = call.height * call.width, call.channels // 2, call.scratch
    for i in range(vectors(size)):
        store(squares, i * LANES, splat(LEAST_LENGTH**2))
    for pair in range(pairs):
        x, y = pointer(call.memory, call.source[2 * pair]), pointer(call.memory, call.source[2 * pair + 1])
        for i in range(vectors(size)):
            a, b = load(x, i * LANES), load(y, i * LANES)
            store(squares, i * LANES, load(squares, i * LANES) + a * a + b * b)
    largest = damage = splat(0.0)
    for i in range(vectors(size)):
        square = first(load(squares, i * LANES), size - i * LANES, 0.0)
        largest, damage = maximum(largest, square), damage + square * 0.0  # a maximum would hide a NaN
    unit = square_root(splat(lane_max(largest) + lane_sum(damage))) * (max(2, call.settings.window) / WINDOW_LENGTH)
    scale = 1.0 / unit
    for pair in range(pairs):
        x, y = pointer(call.memory, call.source[2 * pair]), pointer(call.memory, call.source[2 * pair + 1])
        out = pointer(call.memory, call.target[pair])
        for i in range(vectors(size)):
            store(out, i * LANES, paired(load(x, i * LANES) * scale, load(y, i * LANES) * scale))
    for i in range(vectors(size)):
        store(call.memory, call.target[pairs] + i * LANES, unit)


@kernel
def spread(call: Call) -> None:
    """Copies each channel once for each column of a `window`, moved sideways and padded with zeros.

    The rows of the window then differ only in their addresses. With a stride of 2, there is one copy of the even rows
    and one of the odd rows. It only moves bits, so it serves floats and pairs of integers alike.
    """
    size, stride = call.settings.window, call.settings.stride
    reach, width, rows = size // 2, (call.width + stride - 1) // stride, (call.height + size + stride - 2) // stride
    for plane in range(call.channels * stride):
        x, phase = pointer(call.memory, call.source[plane // stride]), plane % stride
        for column in range(size):
            out, shift = pointer(call.memory, call.target[plane * size + column]), column - reach
            start, stop = (stride - 1 - shift) // stride, (call.width + stride - 1 - shift) // stride
            for row in range(rows):
                y = stride * row + phase - reach
                line = pointer(x, y * call.width + shift)
                for strip in range(vectors(width)):
                    left, value = strip * LANES, splat(0.0)
                    if 0 <= y < call.height:
                        value = (
                            load(line, left)
                            if stride == 1
                            else evens(load(line, 2 * left), load(line, 2 * left + LANES))
                        )
                    store(out, row * width + left, between(value, start - left, stop - left, 0.0))
