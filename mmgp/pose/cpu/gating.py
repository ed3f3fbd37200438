"""Products and sums with a smaller tensor, which is never expanded, and their gradients."""

import numpy as np
from numba import prange

from mmgp.arrays import Floats
from mmgp.pose.cpu.jit import kernel
from mmgp.runtime.simd import LANES, accumulate, lane_sum, load, splat, store


@kernel
def combine_windows(x: Floats, small: Floats, out: Floats, multiply: bool, weight: float) -> None:
    """`x * small`, or `weight * x + small`, where one pixel of `small` covers a window of `x`."""
    batch, height, width, channels = x.shape
    rows, columns = small.shape[1:3]
    tall, wide = height // rows, width // columns
    for index in prange(batch):
        b = np.int64(index)
        for y in range(height):
            for column in range(columns):
                for c in range(0, channels, LANES):
                    n = channels - c
                    value = load(small, ((b * rows + y // tall) * columns + column) * channels + c, n)
                    scale, shift = (value, splat(0.0)) if multiply else (splat(weight), value)
                    for z in range(column * wide, (column + 1) * wide):
                        at = ((b * height + y) * width + z) * channels + c
                        store(out, at, load(x, at, n) * scale + shift, n)


@kernel
def gate_windows_backward(x: Floats, gate: Floats, grad: Floats, grad_x: Floats, grad_gate: Floats) -> None:
    batch, height, width, channels = x.shape
    rows, columns = gate.shape[1:3]
    tall, wide = height // rows, width // columns
    for index in prange(batch):
        b = np.int64(index)
        for y in range(height):
            for column in range(columns):
                for c in range(0, channels, LANES):
                    n, gate_at = channels - c, ((b * rows + y // tall) * columns + column) * channels + c
                    value, total = load(gate, gate_at, n), splat(0.0)
                    for z in range(column * wide, (column + 1) * wide):
                        at = ((b * height + y) * width + z) * channels + c
                        g = load(grad, at, n)
                        total += g * load(x, at, n)
                        store(grad_x, at, g * value, n)
                    accumulate(grad_gate, gate_at, total, n)


@kernel
def gate_three_ways(x: Floats, pixels: Floats, columns: Floats, rows: Floats, out: Floats) -> None:
    """The gates are (B, H, W), (B, W, C) and (B, H, C)."""
    batch, height, width, channels = x.shape
    for index in prange(batch):
        b = np.int64(index)
        for y in range(height):
            for c in range(0, channels, LANES):
                n = channels - c
                row = load(rows, (b * height + y) * channels + c, n)
                for z in range(width):
                    at = ((b * height + y) * width + z) * channels + c
                    gate = row + load(columns, (b * width + z) * channels + c, n) + pixels[b, y, z]
                    store(out, at, load(x, at, n) * gate * (1 / 3), n)


@kernel
def gate_three_ways_backward(
    x: Floats, pixels: Floats, columns: Floats, rows: Floats, grad: Floats,
    grad_x: Floats, grad_pixels: Floats, grad_columns: Floats, grad_rows: Floats,
) -> None:  # fmt: skip
    batch, height, width, channels = x.shape
    for index in prange(batch):
        b = np.int64(index)
        for y in range(height):
            for c in range(0, channels, LANES):
                n, row_at = channels - c, (b * height + y) * channels + c
                row, total = load(rows, row_at, n), splat(0.0)
                for z in range(width):
                    at, column_at = ((b * height + y) * width + z) * channels + c, (b * width + z) * channels + c
                    g = load(grad, at, n) * (1 / 3)
                    store(grad_x, at, g * (row + load(columns, column_at, n) + pixels[b, y, z]), n)
                    product = g * load(x, at, n)
                    total += product
                    accumulate(grad_columns, column_at, product, n)
                    grad_pixels[b, y, z] += lane_sum(product)
                store(grad_rows, row_at, total, n)


@kernel
def combine_lines(x: Floats, rows: Floats, columns: Floats, out: Floats, multiply: bool) -> None:
    """`x * rows * columns`, or `rows + columns`, for (B, H, 1, C) rows and (B, W, 1, C) columns."""
    batch, height, width, channels = out.shape
    for index in prange(batch):
        b = np.int64(index)
        for y in range(height):
            for c in range(0, channels, LANES):
                n = channels - c
                row = load(rows, (b * height + y) * channels + c, n)
                for z in range(width):
                    at = ((b * height + y) * width + z) * channels + c
                    column = load(columns, (b * width + z) * channels + c, n)
                    store(out, at, load(x, at, n) * row * column if multiply else row + column, n)


@kernel
def gate_lines_backward(
    x: Floats, rows: Floats, columns: Floats, grad: Floats, grad_x: Floats, grad_rows: Floats, grad_columns: Floats
) -> None:
    batch, height, width, channels = x.shape
    for index in prange(batch):
        b = np.int64(index)
        for y in range(height):
            for c in range(0, channels, LANES):
                n, row_at = channels - c, (b * height + y) * channels + c
                row, total = load(rows, row_at, n), splat(0.0)
                for z in range(width):
                    at, column_at = ((b * height + y) * width + z) * channels + c, (b * width + z) * channels + c
                    g, column = load(grad, at, n), load(columns, column_at, n)
                    store(grad_x, at, g * row * column, n)
                    product = g * load(x, at, n)
                    total += product * column
                    accumulate(grad_columns, column_at, product * row, n)
                store(grad_rows, row_at, total, n)
